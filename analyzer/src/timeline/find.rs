//! From what a user typed to a run. Only an id that the index lacks costs a scan.

use callgauge_model::Time;
use callgauge_store::{NO_TEAM, Part};
use itertools::Itertools;

use crate::sql::quote;
use crate::{Engine, Error, Result, did_you_mean};
use callgauge_derive::assemble::{Run, assemble};

/// How many of the runs that share a prefix are named.
const NAMED: usize = 5;

/// A run borrows from its evidence, so `read` takes what is wanted of it and of its team.
pub async fn run<T>(engine: &Engine, id: &str, now: Time, read: impl Fn(&Run<'_>, Option<&str>) -> T) -> Result<T> {
    if id.is_empty() {
        return Err(Error::NotFound("the run's id is empty".into()));
    }
    if let Some(found) = exact(engine, id, now, &read).await? {
        return Ok(found);
    }
    let starts = ["run_id", "trace_id"].map(|column| format!("starts_with(lower({column}), lower({}))", quote(id)));
    let sql =
        format!("SELECT DISTINCT run_id FROM runs WHERE {} ORDER BY run_id LIMIT {}", starts.join(" OR "), NAMED + 1);
    let problem = match &engine.texts(&sql).await?[..] {
        [] => format!("there is no run `{id}`{}", nearest_id(engine, "run_id", id).await?),
        [only] => match exact(engine, only, now, &read).await? {
            Some(found) => return Ok(found),
            None => format!("there is no run `{id}`"),
        },
        several => {
            let more = if several.len() > NAMED { " and more" } else { "" };
            format!("several runs start with `{id}`: {}{more}", several.iter().take(NAMED).join(", "))
        }
    };
    Err(Error::NotFound(problem))
}

/// The run with this id as it was sent or as it is stored. It is an error if several teams have one.
async fn exact<T>(
    engine: &Engine,
    id: &str,
    now: Time,
    read: impl Fn(&Run<'_>, Option<&str>) -> T,
) -> Result<Option<T>> {
    let (mut found, mut stored_forms) = (Vec::new(), None);
    for part in engine.snapshot().parts() {
        let mut run = stored_as(part, id, now, &read).await?;
        if run.is_none() && stored_forms.is_none() {
            stored_forms = Some(engine.stored_ids().await.of(id));
        }
        for stored in stored_forms.iter().flatten() {
            if run.is_none() && stored != id {
                run = stored_as(part, stored, now, &read).await?;
            }
        }
        found.extend(run.map(|run| (part.team.as_deref().unwrap_or(NO_TEAM), run)));
    }
    if found.len() > 1 {
        let teams = found.iter().map(|(team, _)| format!("`{team}`")).join(", ");
        return Err(Error::NotFound(format!(
            "several teams have a run `{id}`; pick one of {teams} with the filter `team`"
        )));
    }
    Ok(found.pop().map(|(_, run)| run))
}

async fn stored_as<T>(
    part: &Part,
    id: &str,
    now: Time,
    read: impl Fn(&Run<'_>, Option<&str>) -> T,
) -> Result<Option<T>> {
    let groups = part.snapshot.groups_of(id).await?;
    let run = groups.iter().find_map(|group| assemble(group, part.snapshot.catalog(), now));
    Ok(run.map(|run| read(&run, part.team.as_deref())))
}

/// `; did you mean X?` with the value of a `column` of `runs` that `id` is most likely a slip for, or nothing.
pub async fn nearest_id(engine: &Engine, column: &str, id: &str) -> Result<String> {
    let literal = quote(id);
    // One slip leaves an end of the id as it was, so few ids need their distance measured.
    let same_end = |end| format!("lower({end}({column}, 2)) = lower({end}({literal}, 2))");
    let near = ["left", "right"].map(same_end).join(" OR ");
    // Tasks repeat, so the limit is wide. `DISTINCT` would hold every id that starts alike.
    let candidates = format!("SELECT {column} AS value FROM runs WHERE {near}");
    let sql = format!("SELECT value FROM ({candidates}) ORDER BY levenshtein(value, {literal}), value LIMIT 1000");
    Ok(did_you_mean(id, engine.texts(&sql).await?.iter().map(String::as_str)))
}
