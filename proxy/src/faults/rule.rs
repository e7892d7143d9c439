//! One `--fault`, or one line of a fault profile.

use std::str::FromStr;
use std::time::Duration;

use callgauge_model::FaultKind;
use callgauge_model::nearest::did_you_mean;
use itertools::Itertools;
use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    /// How long such a failure takes in production. It is zero unless a profile says.
    pub latency: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// `None` stands for any tool.
    pub tool: Option<String>,
    pub fault: Fault,
    pub rate: f64,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RuleError {
    #[error("write it as TOOL:KIND or TOOL:KIND:RATE, such as get_order:timeout:0.2")]
    Form,
    #[error("`{0}` is not one of the kinds {all}{near}", all = kinds().join(", "), near = did_you_mean(.0, kinds()))]
    Kind(String),
    #[error("the rate `{0}` is not a number from 0 to 1")]
    Rate(String),
}

fn kinds() -> impl Iterator<Item = &'static str> {
    FaultKind::VARIANTS.iter().map(|kind| kind.name())
}

/// It is read from its end, since a tool's name may hold a colon.
impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let kind_of = |word: &str| word.trim().to_lowercase().replace('-', "_").parse::<FaultKind>();
        let (start, last) = text.rsplit_once(':').ok_or(RuleError::Form)?;
        let is_rate = |kind| kind_of(last).is_err() && (kind_of(kind).is_ok() || !last.contains(char::is_alphabetic));
        let (tool, kind, rate) = match start.rsplit_once(':') {
            Some((tool, kind)) if is_rate(kind) => (tool.trim(), kind, last),
            _ => (start.trim(), last, "1"),
        };
        if tool.is_empty() {
            return Err(RuleError::Form);
        }
        let kind = kind_of(kind).map_err(|_| RuleError::Kind(kind.into()))?;
        let share = rate.trim().parse().ok().filter(|rate| (0.0..=1.0).contains(rate));
        Ok(Self {
            tool: (tool != "*").then(|| tool.into()),
            fault: Fault { kind, latency: Duration::ZERO },
            rate: share.ok_or_else(|| RuleError::Rate(rate.into()))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_read_from_its_end_and_a_slip_gets_the_nearest_kind() {
        let read = |text: &str| text.parse::<Rule>().map(|rule| (rule.tool, rule.fault.kind, rule.rate));
        assert_eq!(read("*:lost_reply"), Ok((None, FaultKind::LostReply, 1.0)));
        assert_eq!(read("shop:get:empty"), Ok((Some("shop:get".into()), FaultKind::Empty, 1.0)));
        assert_eq!(read("shop:get:timeout:0.25"), Ok((Some("shop:get".into()), FaultKind::Timeout, 0.25)));
        assert_eq!(read("get:timeout:25"), Err(RuleError::Rate("25".into())));
        assert_eq!(read("get:timeout:often"), Err(RuleError::Rate("often".into())));
        assert_eq!(read("timeout"), Err(RuleError::Form));
        assert!(read("get:rate_limit:0.5").unwrap_err().to_string().ends_with("did you mean `rate_limited`?"));
    }
}
