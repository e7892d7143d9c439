//! `--margin`: how much worse than the baseline a measure may be.

use super::gate::{SLACK, setting, unknown_number};
use super::limit::{parse_part, parse_share};
use crate::regressions::{Measure, Regression};

/// For a share it is a difference, and for an amount such as latency a part of the baseline's.
#[derive(Clone, Copy, Debug)]
pub struct Margin {
    /// `None` stands for each share that has no margin of its own.
    measure: Option<Measure>,
    size: f64,
}

impl std::str::FromStr for Margin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((name, size)) = setting(text) else { return Ok(Self { measure: None, size: parse_share(text)? }) };
        let unknown = |_| unknown_number(&name, Measure::ALL.iter().map(|&measure| measure.into()));
        let measure: Measure = name.parse().map_err(unknown)?;
        let size = match measure.is_amount() {
            true => parse_part(size).ok_or("expected how much it may grow, such as 200%")?,
            false => parse_share(size)?,
        };
        Ok(Self { measure: Some(measure), size })
    }
}

impl Margin {
    /// The last of `margins` that applies.
    pub(super) fn of(measure: Measure, margins: &[Self]) -> Option<f64> {
        let given = |whose| margins.iter().rfind(|margin| margin.measure == whose).map(|margin| margin.size);
        given(Some(measure)).or(given(None).filter(|_| !measure.is_amount()))
    }

    pub(super) fn allows(row: &Regression, margins: &[Self]) -> bool {
        let (measure, difference) = (row.subject.measure, (row.after - row.before).abs());
        let change = if measure.is_amount() { difference / row.before } else { difference };
        Self::of(measure, margins).is_some_and(|margin| change <= margin + SLACK)
    }
}
