//! When a service's version, model, system prompt or tool definitions changed.

use std::collections::{BTreeMap, HashMap};

use callgauge_model::{Catalog, Redacted, Time};
use callgauge_store::NO_TEAM;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use utoipa::ToSchema;

use crate::{Aliases, Engine, Filter, Result};

/// A value has come back, as after a rollback, once it has missed this many runs that it would usually have had.
const MISSED_RUNS: u64 = 20;
/// A prompt that holds the time or a name is new in every run, and is no change.
const RUNS_OF_A_PROMPT: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, ToSchema, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Version,
    Model,
    Prompt,
    Definition,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Release)]
pub struct Change {
    /// When the new value was first used, in epoch milliseconds.
    pub time: i64,
    pub kind: Kind,
    /// The team, or `-` for none. It is absent in a store with no teams.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    /// Whose model or prompt it is.
    pub agent: Option<String>,
    /// Whose definition it is.
    pub tool: Option<String>,
    /// What was in use just before. A prompt or a definition is given by its hash.
    pub previous: String,
    pub value: String,
    /// All this as a sentence.
    pub text: String,
    /// How many runs have had the new value. It is not known for a definition.
    #[serde(skip)]
    pub(crate) runs: u64,
    /// When the new value had replaced the previous one, if the two ran side by side until then.
    #[serde(skip)]
    pub(crate) completed: Option<i64>,
}

pub async fn changes(engine: &Engine, filter: &Filter) -> Result<Vec<Change>> {
    of_all_kinds(engine, filter, None).await
}

/// The same without reading anything before the filter's range, so that the first values in it are no change.
pub(crate) async fn within(engine: &Engine, filter: &Filter) -> Result<Vec<Change>> {
    of_all_kinds(engine, filter, filter.since).await
}

pub async fn of_kind(engine: &Engine, filter: &Filter, kind: Kind) -> Result<Vec<Change>> {
    read(engine, filter, kind, None).await
}

async fn of_all_kinds(engine: &Engine, filter: &Filter, history: Option<Time>) -> Result<Vec<Change>> {
    let each = Kind::VARIANTS.iter().map(|kind| read(engine, filter, *kind, history)).collect_vec();
    Ok(futures::future::try_join_all(each).await?.into_iter().flatten().sorted_by_key(|change| change.time).collect())
}

/// Whose history a value belongs to.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Owner {
    environment: Option<String>,
    service: Option<String>,
    agent: Option<String>,
    tool: Option<String>,
}

/// One value's runs in one hour. Times are in epoch milliseconds.
#[derive(Deserialize)]
struct Use {
    #[serde(flatten)]
    owner: Owner,
    value: String,
    hour: i64,
    start: i64,
    last: i64,
    runs: u64,
}

/// Reads each team apart, since two teams' services of one name share no history.
async fn read(engine: &Engine, filter: &Filter, kind: Kind, history: Option<Time>) -> Result<Vec<Change>> {
    let mut all = Vec::new();
    for (team, own) in engine.each_team()? {
        let whose = team.iter().filter(|team| *team != NO_TEAM).map(|team| format!("{team} / ")).join("");
        let of_team = |change: Change| Change { team: team.clone(), text: format!("{whose}{}", change.text), ..change };
        all.extend(read_store(&own, filter, kind, history).await?.into_iter().map(of_team));
    }
    all.sort_by_key(|change| change.time);
    Ok(all)
}

/// Only what came before can tell that a value is new, so runs are read from `history` on, or from the first.
async fn read_store(engine: &Engine, filter: &Filter, kind: Kind, history: Option<Time>) -> Result<Vec<Change>> {
    let history = &Filter { since: history, until: filter.until, ..Filter::default() }.on_runs();
    let mut uses = match kind {
        Kind::Version => uses(engine, history, "environment, service", "version", "version IS NOT NULL").await?,
        Kind::Model => uses(engine, history, "environment, service, agent", "model", "model IS NOT NULL").await?,
        Kind::Prompt => {
            let settled = format!(
                "SELECT prompt_hash FROM rolled.runs WHERE {history} GROUP BY 1 HAVING sum(_rows) >= {RUNS_OF_A_PROMPT}"
            );
            let condition = format!("prompt_hash IN ({settled})");
            uses(engine, history, "environment, service, agent", "prompt_hash", &condition).await?
        }
        Kind::Definition => first_uses(engine.snapshot().catalog(), engine.aliases()),
    };
    uses.retain(|Use { owner, .. }| {
        filter.admits("environment", owner.environment.as_deref())
            && filter.admits("service", owner.service.as_deref())
            && (matches!(kind, Kind::Version | Kind::Definition) || filter.admits("agent", owner.agent.as_deref()))
            && owner.tool.as_deref().is_none_or(|tool| filter.admits_tool(tool))
    });
    uses.sort_by(|one, other| (&one.owner, one.start, &one.value).cmp(&(&other.owner, other.start, &other.value)));
    let range = filter.since.map_or(0, millis)..filter.until.map_or(i64::MAX, millis);
    let of_owner = |uses: &[Use]| {
        let by_value = uses.iter().into_group_map_by(|used| used.value.as_str());
        let change = |(previous, new): (&str, &Use)| {
            let runs_after =
                |time: i64| by_value[&*new.value].iter().filter(|used| used.last >= time).map(|used| used.runs).sum();
            let end_of_previous = by_value[previous].iter().map(|used| used.last + 1).max();
            let completed = end_of_previous.filter(|end| *end > new.start && runs_after(*end) >= MISSED_RUNS);
            Change { runs: runs_after(new.start), completed, ..Change::new(kind, previous, new) }
        };
        arrivals(uses).into_iter().filter(|(_, new)| range.contains(&new.start)).map(change).collect_vec()
    };
    let all = uses.chunk_by(|one, other| one.owner == other.owner).flat_map(of_owner);
    Ok(all.sorted_by_key(|change| change.time).collect())
}

fn millis(time: Time) -> i64 {
    time.utc().timestamp_millis()
}

async fn uses(engine: &Engine, history: &str, owner: &str, column: &str, condition: &str) -> Result<Vec<Use>> {
    let sql = format!(
        "SELECT {owner}, {column} AS value, _period AS hour, min(_first) / 1000 AS start, max(_last) / 1000 AS last,
           sum(_rows) AS runs
         FROM rolled.runs WHERE {history} AND {condition} GROUP BY {owner}, {column}, _period"
    );
    engine.with_periods(|micros| micros / 3_600_000_000)?.rows(&sql).await
}

/// The catalogue knows only when each definition was first used.
fn first_uses(catalog: &Catalog, aliases: &Aliases) -> Vec<Use> {
    let mut starts = BTreeMap::new();
    for seen in catalog.usage.values().filter(|seen| seen.service.is_some()) {
        let Some(definition) = catalog.definitions.get(&seen.definition) else { continue };
        let text = |name: &Option<Redacted>| name.as_deref().map(str::to_owned);
        let (environment, service, tool) =
            (text(&seen.environment), text(&seen.service), aliases.current(&definition.tool).to_owned());
        let owner = Owner { environment, service, agent: None, tool: Some(tool) };
        let start = starts.entry((owner, definition.hash.to_string())).or_insert(i64::MAX);
        *start = millis(seen.first_seen).min(*start);
    }
    let first_use = |((owner, value), start)| Use { owner, value, hour: start, start, last: start, runs: 1 };
    starts.into_iter().map(first_use).collect()
}

/// A stretch in which a value was in use. Its ends count all the owner's runs.
struct Spell {
    runs: u64,
    from: u64,
    to: u64,
}

impl Spell {
    fn is_over(&self, now: u64) -> bool {
        self.runs >= MISSED_RUNS && (now - self.to) * self.runs >= MISSED_RUNS * (self.to - self.from)
    }
}

/// Each use that starts a spell, with the value before it. `uses` are one owner's, in order.
fn arrivals(uses: &[Use]) -> Vec<(&str, &Use)> {
    let (mut arrivals, mut spells, mut so_far) = (Vec::new(), HashMap::<&str, Spell>::new(), 0);
    let (mut current, totals) =
        (None, uses.iter().map(|used| (used.value.as_str(), used.runs)).into_grouping_map().sum());
    for hour in uses.chunk_by(|one, other| one.hour == other.hour) {
        let to = so_far + hour.iter().map(|used| used.runs).sum::<u64>();
        for used in hour {
            let value = used.value.as_str();
            match spells.get_mut(value).filter(|spell| !spell.is_over(so_far)) {
                Some(spell) => (spell.runs, spell.to) = (spell.runs + used.runs, to),
                None => {
                    spells.insert(value, Spell { runs: used.runs, from: so_far, to });
                    // Values that run side by side from the start only happen to be seen one after the other.
                    let goes_on = |previous| totals[previous] >= spells[previous].runs + MISSED_RUNS;
                    let previous =
                        current.replace(value).filter(|previous| so_far >= MISSED_RUNS || !goes_on(*previous));
                    arrivals.extend(previous.map(|previous| (previous, used)));
                }
            }
        }
        (so_far, current) = (to, hour.iter().max_by_key(|used| used.last).map(|used| used.value.as_str()));
    }
    arrivals
}

impl Change {
    fn new(kind: Kind, previous: &str, Use { owner, value, start, .. }: &Use) -> Self {
        let Owner { environment, service, agent, tool } = owner.clone();
        let whose = [&environment, &service, &agent, &tool].into_iter().flatten().join(" / ");
        let what = match kind {
            Kind::Version => format!("version {previous} → {value}"),
            Kind::Model => format!("model {previous} → {value}"),
            Kind::Prompt => "the system prompt changed".into(),
            Kind::Definition => "the definition changed".into(),
        };
        let text = if whose.is_empty() { what } else { format!("{whose}: {what}") };
        Self {
            time: *start,
            kind,
            team: None,
            environment,
            service,
            agent,
            tool,
            previous: previous.into(),
            value: value.clone(),
            text,
            runs: 0,
            completed: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each hour has its values with their runs.
    fn changes_in(hours: &[&[(&str, u64)]]) -> Vec<String> {
        let uses = (0..).zip(hours).flat_map(|(hour, values)| {
            let used = move |&(value, runs): &(&str, u64)| Use {
                owner: Owner::default(),
                value: value.into(),
                hour,
                start: hour,
                last: hour,
                runs,
            };
            values.iter().map(used)
        });
        let uses = uses.collect_vec();
        arrivals(&uses).iter().map(|(previous, new)| format!("{} {previous}>{}", new.hour, new.value)).collect()
    }

    #[test]
    fn a_release_and_its_rollback_are_changes_and_the_first_version_is_not() {
        let hours: [&[_]; 4] = [&[("a", 50)], &[("a", 10), ("b", 40)], &[("b", 50)], &[("b", 5), ("a", 45)]];
        assert_eq!(changes_in(&hours), ["1 a>b", "3 b>a"]);
    }

    #[test]
    fn values_that_run_side_by_side_from_the_start_are_no_change() {
        assert!(changes_in(&[&[("a", 2)], &[("b", 3), ("a", 1)], &[("a", 30), ("b", 30)]]).is_empty());
        assert_eq!(changes_in(&[&[("a", 2)], &[("b", 3)], &[("b", 30)]]), ["1 a>b"]);
    }

    #[test]
    fn a_value_that_is_seldom_used_changes_only_once() {
        let (with, without): (&[_], &[_]) = (&[("a", 99), ("b", 1)], &[("a", 100)]);
        assert_eq!(changes_in(&[without, with, without, without, with, without, with]), ["1 a>b"]);
    }
}
