//! From what a user typed to a run. Only an id that the index lacks costs a scan.

use callgauge_derive::assemble::{Run, assemble};
use callgauge_model::{Time, TraceId};
use callgauge_store::Part;
use itertools::Itertools;

use crate::sql::{one_of, quote};
use crate::{Engine, Error, Result, RunName, did_you_mean};

/// How many of the runs that fit an id are named.
const NAMED: usize = 10;
/// Fewer digits are not sought among all the traces, most of which would start with some.
const SHORTEST_TRACE_START: usize = 4;
/// The digits of a 64-bit trace id.
const HALF: usize = 16;

/// A run borrows from its evidence, so `read` takes what is wanted of it and of its team.
pub async fn run<T>(engine: &Engine, id: &str, now: Time, read: impl Fn(&Run<'_>, Option<&str>) -> T) -> Result<T> {
    if id.is_empty() {
        return Err(Error::NotFound("the run's id is empty".into()));
    }
    let (stored, digits) = (engine.stored_ids().await.of(id), trace_digits(id));
    let trace = digits.iter().filter(|digits| digits.len() >= HALF).flat_map(|digits| format!("{digits:0>32}").parse());
    let names = stored.iter().cloned().chain(trace.map(|trace: TraceId| trace.to_string())).unique().collect_vec();
    let mut found = Vec::new();
    for part in engine.snapshot().parts() {
        let before = found.len();
        for name in &names {
            if found.len() == before {
                found.extend(indexed(part, name, now, &read).await?);
            }
        }
    }
    if found.is_empty() {
        for name in scanned(engine, id, &stored, digits.as_deref()).await? {
            for part in engine.snapshot().parts() {
                found.extend(indexed(part, &name, now, &read).await?);
            }
        }
    }
    let found = found.into_iter().unique_by(|(name, _)| name.clone()).collect_vec();
    match found.into_iter().at_most_one() {
        Ok(Some((_, run))) => Ok(run),
        Ok(None) => Err(Error::NotFound(format!("there is no run `{id}`{}", nearest_id(engine, "run_id", id).await?))),
        Err(several) => {
            let mut candidates = several.map(|(name, _)| name).sorted().collect_vec();
            let more = candidates.len() > NAMED;
            candidates.truncate(NAMED);
            Err(Error::Ambiguous { id: id.to_owned(), candidates, more })
        }
    }
}

/// The hex digits of what may be a trace's id or its start: as it stands, after `0x`, as a UUID or in a `traceparent`.
fn trace_digits(id: &str) -> Option<String> {
    let id = id.to_lowercase();
    let digits = match id.split('-').collect_vec()[..] {
        ["00", trace, _, _] => trace.to_owned(),
        [_, _, _, _, _] => id.replace('-', ""),
        _ => id.trim_start_matches("0x").to_owned(),
    };
    let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    (is_hex && (SHORTEST_TRACE_START..=2 * HALF).contains(&digits.len())).then_some(digits)
}

/// In one team's store, the run with this id, or else those in the trace with this id.
async fn indexed<T>(
    part: &Part,
    id: &str,
    now: Time,
    read: impl Fn(&Run<'_>, Option<&str>) -> T,
) -> Result<Vec<(RunName, T)>> {
    let (groups, team) = (part.snapshot.groups_of(id).await?, part.name.as_deref());
    let mut runs = groups.iter().filter_map(|group| assemble(group, part.snapshot.catalog(), now)).peekable();
    let most = if runs.peek().is_some_and(|run| run.id == id) { 1 } else { NAMED + 1 };
    Ok(runs.take(most).map(|run| (RunName::new(&run.id, team), read(&run, team))).collect())
}

/// The ids of the first few runs and traces that `id` is a part of, and of the runs whose task or conversation it names.
async fn scanned(engine: &Engine, id: &str, stored: &[String], digits: Option<&str>) -> Result<Vec<String>> {
    let first = |column: &str, table: &str, condition: &str| {
        format!("(SELECT DISTINCT {column} AS id FROM {table} WHERE {condition} ORDER BY 1 LIMIT {})", NAMED + 1)
    };
    let starts = ["run_id", "trace_id"].map(|column| format!("starts_with(lower({column}), lower({}))", quote(id)));
    let names = ["task_id", "conversation_id"].map(|column| one_of(column, stored.iter().map(String::as_str)));
    let mut queries = vec![first("run_id", "runs", &starts.iter().chain(&names).join(" OR "))];
    if let Some(digits) = digits {
        // A 64-bit id is the second half of a trace's id, and some tools drop its leading zeros.
        let padded = format!("{}{digits}", "0".repeat(HALF));
        let starts = [("trace_id", digits), ("trace_id", &padded), ("ltrim(trace_id, '0')", digits)];
        let starts = starts.map(|(form, start)| format!("starts_with({form}, '{start}')"));
        let half = (digits.len() == HALF).then(|| format!("ends_with(trace_id, '{digits}')"));
        let condition = starts.into_iter().chain(half).join(" OR ");
        queries.extend(["calls", "spans"].map(|table| first("trace_id", table, &condition)));
    }
    engine.texts(&queries.join(" UNION ")).await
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
