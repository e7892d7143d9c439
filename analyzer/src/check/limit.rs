//! `--min` and `--max`: a number against a fixed limit.

use super::gate::{Gate, SLACK, Status, setting, too_few, unknown_number};
use crate::metrics::Numbers;
use crate::text::{count, interval, percent};

const UNRECOVERED: &str = "unrecovered_per_100_runs";
const LESS_IS_BETTER: [&str; 2] = ["failure_rate", UNRECOVERED];

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    name: String,
    value: f64,
}

/// `0.6`, `0,6` or `60%`.
pub fn parse_share(text: &str) -> Result<f64, String> {
    parse_part(text)
        .filter(|share| *share <= 1.0)
        .ok_or_else(|| "expected one share from 0 to 1, such as 0.6 or 60%".into())
}

/// The same, but it may be above 1.
pub(super) fn parse_part(text: &str) -> Option<f64> {
    match text.trim().strip_suffix('%') {
        Some(percent) => parse_amount(percent).map(|percent| percent / 100.0),
        None => parse_amount(text),
    }
}

fn parse_amount(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
}

/// The k of `pass^k`.
fn repeats(name: &str) -> Option<usize> {
    name.strip_prefix("pass^")?.parse().ok().filter(|k| *k > 0)
}

impl Limit {
    pub fn min(text: &str) -> Result<Self, String> {
        let limit = Self::parse(text)?;
        if limit.is_max() { Err(format!("a lower {} is better, so use --max", limit.name)) } else { Ok(limit) }
    }

    pub fn max(text: &str) -> Result<Self, String> {
        let limit = Self::parse(text)?;
        if limit.is_max() { Ok(limit) } else { Err(format!("a higher {} is better, so use --min", limit.name)) }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let (name, value) = setting(text).ok_or("expected NUMBER=SHARE, such as recovery=0.6")?;
        let none = Numbers::default();
        let known: Vec<_> = none.rates().map(|(name, _)| name).chain([UNRECOVERED, "pass^2"]).collect();
        if !known.contains(&&*name) && repeats(&name).is_none() {
            return Err(unknown_number(&name, known.into_iter()));
        }
        let value = match &*name {
            UNRECOVERED => parse_amount(value).ok_or("expected a number, such as 2.5")?,
            _ => parse_share(value)?,
        };
        Ok(Self { name, value })
    }

    fn is_max(&self) -> bool {
        LESS_IS_BETTER.contains(&&*self.name)
    }

    fn show(&self, value: f64) -> String {
        if self.name == UNRECOVERED { format!("{value:.1}") } else { percent(value, 1) }
    }

    /// The number, how many trials it rests on, and what to say of those.
    fn measure(&self, numbers: &Numbers) -> (Option<f64>, u64, String) {
        if let Some((_, rate)) = numbers.rates().find(|(name, _)| *name == self.name) {
            let unknown = if rate.unknown > 0 { format!(", {} unknown", count(rate.unknown)) } else { String::new() };
            let (hits, total, interval) = (count(rate.hits), count(rate.total), interval(rate).unwrap_or_default());
            return (rate.rate, rate.total, format!("{hits} of {total}{unknown}; 95% interval {interval}"));
        }
        let (value, runs) = match repeats(&self.name) {
            Some(k) => (numbers.pass_k.get(k - 1).copied(), numbers.task_success.total),
            None => (numbers.unrecovered_per_100_runs, numbers.runs),
        };
        (value, runs, format!("over {} runs", count(runs)))
    }

    pub(super) fn judge(&self, numbers: &Numbers, min_trials: u64) -> Gate {
        let (bound, beyond) = if self.is_max() { ("at most", "above") } else { ("at least", "below") };
        let (name, limit) = (&self.name, self.show(self.value));
        let (status, message) = match self.measure(numbers) {
            (_, total, _) if total < min_trials => {
                let needs_labels =
                    total == 0 && ["selection", "success", "pass^"].iter().any(|word| name.contains(word));
                let hint = match numbers.success_under_faults.total {
                    _ if !needs_labels => "",
                    0 => "; it needs labels: `callgauge label --help`",
                    _ => "; it leaves out the runs with an injected fault, which success_under_faults covers",
                };
                (Status::Undecided, format!("{name} has {}{hint}", too_few(total, min_trials)))
            }
            (None, ..) => (Status::Undecided, format!("{name} needs that many runs with a verdict of every task")),
            (Some(value), _, basis) => {
                let shortfall = if self.is_max() { value - self.value } else { self.value - value };
                let (status, side) = if shortfall > SLACK { (Status::Failed, beyond) } else { (Status::Passed, bound) };
                (status, format!("{name} is {}, {side} {limit} ({basis})", self.show(value)))
            }
        };
        Gate::new(format!("{name} {bound} {limit}"), status, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_reads_the_same_however_it_is_typed() {
        for text in ["Task-Success = 60%", "task success=0,6", "task_success>=.6", "TASK_SUCCESS=60 %"] {
            assert_eq!(Limit::min(text), Limit::min("task_success=0.6"), "{text}");
        }
    }

    #[test]
    fn a_limit_that_could_not_be_meant_is_refused() {
        for text in ["recovery=60", "recovery=-0.1", "recovery=nan", "recovery", "failure_rate=0.1", "pass^0=0.5"] {
            assert!(Limit::min(text).is_err(), "{text}");
        }
        assert!(Limit::max("recovery=0.6").is_err() && Limit::max("unrecovered_per_100_runs=60").is_ok());
    }
}
