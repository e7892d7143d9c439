//! Which runs and calls a question is about. The command line and the HTTP API share it.
//!
//! Runs are picked whole, by their start and their origin. `tool`, `agent` and `model` then narrow call-level numbers
//! to those calls, and run-level ones to the runs that have one.

use std::time::Duration;

use callgauge_model::Time;
use callgauge_store::{NO_TEAM, Period};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, SecondsFormat};
use itertools::Itertools;
use serde::Serialize;

use crate::condition::holds_in_every_table;
use crate::sql::{all_of, one_of, quote};
use crate::{Error, Result};

/// Within a dimension any value may match. A value with commas matches as it stands, and as a list. One in double
/// quotes matches only what is between them.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Filter {
    pub since: Option<Time>,
    /// Excluded.
    pub until: Option<Time>,
    /// Whoever sets this also narrows the analyzer to these teams, for the questions that read more than their slice.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub team: Vec<String>,
    pub environment: Vec<String>,
    pub service: Vec<String>,
    pub version: Vec<String>,
    pub agent: Vec<String>,
    pub model: Vec<String>,
    pub tool: Vec<String>,
    /// SQL over the columns of `runs`.
    pub condition: Option<String>,
}

impl Filter {
    /// Takes one option or query parameter, and says whether it is a filter's. An empty value filters nothing.
    pub fn set(&mut self, name: &str, value: &str, now: Time) -> Result<bool> {
        let given = Some(value).filter(|value| !value.is_empty());
        let time =
            || given.map(|text| parse_time(text, now)).transpose().map_err(|problem| Error::parameter(name, problem));
        let values = given.map(str::to_owned);
        match name {
            "since" | "from" => self.since = time()?,
            "until" | "to" => self.until = time()?,
            "team" => self.team.extend(parts(value).map(str::to_owned)),
            "environment" => self.environment.extend(values),
            "service" => self.service.extend(values),
            "version" => self.version.extend(values),
            "agent" => self.agent.extend(values),
            "model" => self.model.extend(values),
            "tool" => self.tool.extend(values),
            _ => return Ok(false),
        }
        match self.since.zip(self.until) {
            Some((since, until)) if since > until => Err(Error::parameter(name, "the range ends before it starts")),
            _ => Ok(true),
        }
    }

    /// The dimensions that are filtered, with their values.
    pub fn dimensions(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        given([("team", &self.team)]).chain(given(self.of_runs())).chain(given(self.of_calls()))
    }

    /// The names that a dimension's values spell out, with lists taken apart.
    pub fn names(&self, dimension: &str) -> Vec<&str> {
        let values = self.dimensions().filter(|(name, _)| *name == dimension).flat_map(|(_, values)| values);
        values.flat_map(|value| parts(value)).unique().collect()
    }

    fn of_runs(&self) -> [(&'static str, &[String]); 3] {
        [("environment", &self.environment), ("service", &self.service), ("version", &self.version)]
    }

    fn of_calls(&self) -> [(&'static str, &[String]); 3] {
        [("agent", &self.agent), ("model", &self.model), ("tool", &self.tool)]
    }

    pub(crate) fn narrows_calls(&self) -> bool {
        given(self.of_calls()).next().is_some()
    }

    /// Each tool that is asked for.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        candidates(&self.tool)
    }

    pub fn admits_tool(&self, tool: &str) -> bool {
        self.tool.is_empty() || self.tools().contains(tool)
    }

    /// Whether the environment, service and version let records of this sender through.
    pub fn admits_sender(&self, origin: &callgauge_model::Origin) -> bool {
        [("environment", &origin.environment), ("service", &origin.service), ("version", &origin.version)]
            .iter()
            .all(|(dimension, value)| self.admits(dimension, value.as_deref()))
    }

    /// Whether a row with this `value` in a dimension passes.
    pub(crate) fn admits(&self, dimension: &str, value: Option<&str>) -> bool {
        let mut filtered = self.dimensions().filter(|(name, _)| *name == dimension);
        filtered.all(|(_, values)| candidates(values).any(|wanted| Some(wanted) == value))
    }

    pub fn with_any_tool(&self) -> Self {
        Self { tool: Vec::new(), ..self.clone() }
    }

    /// Only those of its runs that also meet a SQL condition on `runs`.
    pub fn and(&self, condition: &str) -> Self {
        let added = Self { condition: Some(condition.to_owned()), ..Self::default() };
        Self { condition: Some(all_of(self.condition().into_iter().chain(added.condition()))), ..self.clone() }
    }

    pub fn names_one_tool(&self) -> bool {
        candidates(&self.tool).count() == 1
    }

    /// A condition on `calls`, `rejections` or any other table with their columns for the run, tool, agent and model.
    pub fn on_calls(&self) -> String {
        let condition = self.condition().map(|condition| match holds_in_every_table(&condition) {
            true => condition,
            false => format!("run_key IN (SELECT run_key FROM runs WHERE {condition})"),
        });
        all_of(self.run_conditions().chain(self.call_conditions()).chain(condition))
    }

    /// A condition on `runs`.
    pub fn on_runs(&self) -> String {
        let having_a_call = self.narrows_calls().then(|| {
            let picked = all_of(self.run_conditions().chain(self.call_conditions()));
            let mut keys = format!("SELECT run_key FROM internal.run_tools WHERE {picked}");
            if self.tool.is_empty() {
                keys +=
                    &format!(" AND _mixed UNION ALL SELECT run_key FROM internal.runs WHERE {picked} AND NOT _mixed");
            }
            format!("run_key IN ({keys})")
        });
        all_of(self.run_conditions().chain(having_a_call).chain(self.condition()))
    }

    /// A condition on any of the analysts' tables.
    pub fn on_table(&self, table: &str, has_teams: bool) -> String {
        match table {
            "runs" => self.on_runs(),
            "tools" => {
                all_of(conditions([("service", &self.service), ("tool", &self.tool)]).chain(self.team_condition()))
            }
            "spans" => {
                let runs = format!("run_key IN (SELECT run_key FROM runs WHERE {})", self.on_runs());
                // Two teams may each have spans of one trace.
                let trace = if has_teams { "coalesce(team, '') || trace_id" } else { "trace_id" };
                let [of_runs, of_calls] =
                    ["runs", "calls"].map(|table| format!("SELECT {trace} FROM {table} WHERE {runs}"));
                format!("({trace}) IN ({of_runs} UNION {of_calls})")
            }
            _ => self.on_calls(),
        }
    }

    /// A condition on `runs` that takes a run's own agent and model for those of its calls.
    pub(crate) fn on_unmixed_runs(&self) -> String {
        all_of(self.run_conditions().chain(self.call_conditions()).chain(self.condition()))
    }

    fn run_conditions(&self) -> impl Iterator<Item = String> {
        let bound = |operator: &str, time: Option<Time>| {
            time.map(|time| {
                format!("run_time {operator} {}", quote(&time.utc().to_rfc3339_opts(SecondsFormat::Micros, true)))
            })
        };
        let bounds = bound(">=", self.since).into_iter().chain(bound("<", self.until));
        bounds.chain(self.team_condition()).chain(conditions(self.of_runs()))
    }

    fn team_condition(&self) -> Option<String> {
        let named = one_of("team", self.team.iter().map(String::as_str));
        let has_none = self.team.iter().any(|team| team == NO_TEAM);
        (!self.team.is_empty()).then(|| if has_none { format!("(team IS NULL OR {named})") } else { named })
    }

    fn call_conditions(&self) -> impl Iterator<Item = String> {
        conditions(self.of_calls())
    }

    fn condition(&self) -> Option<String> {
        // The line break ends a comment that the condition may end with.
        let end = |condition: &str| if condition.contains("--") { "\n" } else { "" };
        self.condition.as_ref().map(|condition| format!("({condition}{})", end(condition)))
    }
}

fn given<'a, const N: usize>(
    all: [(&'static str, &'a [String]); N],
) -> impl Iterator<Item = (&'static str, &'a [String])> {
    all.into_iter().filter(|(_, values)| !values.is_empty())
}

fn conditions<const N: usize>(all: [(&'static str, &[String]); N]) -> impl Iterator<Item = String> {
    given(all).map(|(column, values)| one_of(column, candidates(values)))
}

pub(crate) fn candidates(values: &[String]) -> impl Iterator<Item = &str> {
    values.iter().flat_map(|value| [unquoted(value).unwrap_or(value)].into_iter().chain(parts(value))).unique()
}

pub(crate) fn parts(value: &str) -> impl Iterator<Item = &str> {
    let list = if unquoted(value).is_some() { "" } else { value };
    list.split(',').map(str::trim).filter(|part| !part.is_empty()).chain(unquoted(value))
}

fn unquoted(value: &str) -> Option<&str> {
    value.strip_prefix('"')?.strip_suffix('"')
}

/// The value of a filter that matches this name and no other.
pub fn exactly(name: &str) -> String {
    if parts(name).eq([name]) { name.to_owned() } else { format!("\"{name}\"") }
}

/// `90s`, `15m`, `24h`, `7d` or `2w`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    // In a setting a bare `m` is refused, as months might be meant. Here a slip loses nothing.
    let text = text.trim().strip_suffix('m').map_or(text.to_owned(), |count| format!("{count}min"));
    Period::try_from(text).ok().map(|period| period.0)
}

/// A time ago, `today`, `yesterday`, a date, RFC 3339, epoch milliseconds, or a time as callgauge prints it. A time
/// without a zone is in UTC, and a day means its start.
pub fn parse_time(text: &str, now: Time) -> Result<Time, &'static str> {
    let text = text.trim().to_lowercase().replace(" at ", " ");
    let text = text.trim_end_matches("utc").trim_end();
    let in_words = || {
        let today = now.utc().date_naive();
        let day = match text {
            "today" => Some(today),
            "yesterday" => today.pred_opt(),
            _ => NaiveDate::parse_from_str(text, "%d %B %Y").ok(),
        };
        let timed = |format| NaiveDateTime::parse_from_str(&text.replace(',', ""), format).ok();
        let time = day.map(NaiveDateTime::from).or_else(|| timed("%d %B %Y %R")).or_else(|| timed("%d %B %Y %T"))?;
        (time.year() >= 1970).then(|| time.and_utc())
    };
    let absolute = || {
        // Short numbers are more likely a year, a compact date or seconds than a moment in early 1970.
        if let Some(millis) = text.parse().ok().filter(|millis: &i64| *millis == 0 || *millis >= 10_000_000_000) {
            return DateTime::from_timestamp_millis(millis);
        }
        let text = text.replace('/', "-").to_uppercase();
        let text = if text.contains('T') { text } else { text.replacen(' ', "T", 1) };
        let naive = |format| NaiveDateTime::parse_from_str(text.trim_end_matches('Z'), format).ok();
        // A query string turns the plus of an offset into a space.
        let zoned = DateTime::parse_from_rfc3339(&text.replace(' ', "+")).ok().map(|time| time.naive_utc());
        let midnight = || NaiveDate::parse_from_str(&text, "%Y-%m-%d").ok().map(NaiveDateTime::from);
        let time =
            zoned.or_else(|| naive("%Y-%m-%dT%H:%M:%S%.f")).or_else(|| naive("%Y-%m-%dT%H:%M")).or_else(midnight)?;
        // Any other order of day, month and year is ambiguous.
        (text.find('-') == Some(4)).then(|| time.and_utc())
    };
    let ago = if text == "now" {
        Some(Duration::ZERO)
    } else {
        parse_duration(text.trim_start_matches("now-").trim_end_matches(" ago"))
    };
    let time = ago.map(|ago| now.minus(ago)).or_else(|| absolute().or_else(in_words).map(Time::from));
    // No run starts before 1970, and the bounds must stay within what a timestamp can hold.
    time.map(|time| Time(time.0.max(0)))
        .ok_or("expected a time ago (24h, 7d), yesterday, a date (2026-10-31), RFC 3339 or epoch milliseconds")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_reads_the_same_however_it_is_spelled() {
        let midnight = Time(1_790_812_800_000_000_000);
        let now = midnight.plus(Duration::from_secs(36 * 3600));
        let dates =
            ["2026-10-01", "2026/10/1", "2026-10-01 00:00", "2026-10-01t00:00:00z", "2026-10-01T02:00:00 02:00"];
        let printed = ["1 Oct 2026", "1 Oct 2026, 00:00", "1 October 2026, 00:00:00", "2026-10-01 at 00:00 UTC"];
        let relative = ["36h", "36 Hours", "2160m", "36 hours ago", "now-36h", "Yesterday"];
        for text in dates.into_iter().chain(printed).chain(relative).chain(["1790812800000"]) {
            assert_eq!(parse_time(text, now), Ok(midnight), "{text}");
        }
    }

    #[test]
    fn an_ambiguous_time_is_refused() {
        for text in
            ["01/02/2026", "01-02-03", "2026", "20261001", "1790812800", "-3h", "soon", "2026-13-01", "1 Oct 26"]
        {
            assert!(parse_time(text, Time(0)).is_err(), "{text}");
        }
    }

    #[test]
    fn an_exact_value_matches_one_name() {
        for name in ["get", "get,set", " get", "\"get\"", "\"", ","] {
            assert_eq!(candidates(&[exactly(name)]).collect_vec(), [name]);
        }
    }

    #[test]
    fn a_range_must_not_end_before_it_starts() {
        let mut filter = Filter::default();
        filter.set("since", "2026-10-02", Time(0)).unwrap();
        let error = filter.set("until", "2026-10-01", Time(0)).unwrap_err();
        assert_eq!(error.to_string(), "until: the range ends before it starts");
    }
}
