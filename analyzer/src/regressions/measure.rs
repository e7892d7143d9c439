//! What can get worse, and by how much it must to matter.

use serde::{Deserialize, Serialize};

use super::totals::Totals;

/// Rounding must not decide a rise that is exactly as large as it must be.
const SLACK: f64 = 1e-9;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
    FailureRate,
    ArgumentValidity,
    Recovery,
    TaskSuccess,
    SelectionAccuracy,
    Latency,
    ResultSize,
    Tokens,
    Ending,
    NewError,
}

impl Measure {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// For an amount, the factor and the difference by which it must grow. `None` for a share.
    fn least_growth(self) -> Option<(f64, f64)> {
        match self {
            Self::Latency => Some((1.5, 50.0)),
            Self::ResultSize => Some((1.5, 250.0)),
            Self::Tokens => Some((1.25, 100.0)),
            _ => None,
        }
    }

    pub fn is_amount(self) -> bool {
        self.least_growth().is_some()
    }

    /// Whether it is reported as the share of good outcomes.
    pub fn is_better_high(self) -> bool {
        matches!(self, Self::ArgumentValidity | Self::Recovery | Self::TaskSuccess | Self::SelectionAccuracy)
    }

    /// Whether it is a share of calls, which the whole agent has as well as each tool.
    pub(super) fn adds_up_over_tools(self) -> bool {
        matches!(self, Self::FailureRate | Self::ArgumentValidity | Self::Recovery)
    }

    /// A number that rises as the measure gets worse, and whose differences can be compared.
    pub(super) fn level(self, totals: &Totals) -> f64 {
        if self.is_amount() { totals.amounts.geometric_mean().ln_1p() } else { totals.share() }
    }

    /// Whether `after` is so much worse than `before` that it matters. `scale` multiplies the rise that this takes.
    pub(super) fn is_worse(self, before: &Totals, after: &Totals, scale: f64) -> bool {
        match self {
            Self::NewError => after.share() - before.share() >= before.share().clamp(0.01, 0.05) * scale - SLACK,
            _ if self.is_amount() => self.grown(before, after, scale).is_some(),
            _ => share_matters(before.share(), after.share(), scale),
        }
    }

    /// The geometric means, if they grew enough. A slow tail moves those little, so the means may show the growth instead.
    fn grown(self, before: &Totals, after: &Totals, scale: f64) -> Option<[f64; 2]> {
        let (factor, difference) = self.least_growth()?;
        let (factor, difference) = (factor.powf(scale), difference * scale);
        let typical = [before.amounts.geometric_mean(), after.amounts.geometric_mean()];
        let is_enough = |[before, after]: &[f64; 2]| *after >= before * factor && after - before >= difference;
        let means = [before.amounts.mean(), after.amounts.mean()];
        [typical, means].into_iter().find(is_enough).filter(|_| typical[1] >= typical[0] * factor.sqrt())
    }

    /// The two values as they are reported.
    pub(super) fn values(self, before: &Totals, after: &Totals) -> [f64; 2] {
        let value = |totals: &Totals| match self {
            _ if self.is_amount() => totals.amounts.geometric_mean(),
            _ if self.is_better_high() => (totals.trials.total() - totals.trials.hits()) / totals.trials.total(),
            _ => totals.share(),
        };
        self.grown(before, after, 1.0).unwrap_or_else(|| [value(before), value(after)])
    }

    pub(super) fn evidence(self, one: &Totals, other: &Totals) -> f64 {
        if self.is_amount() { one.evidence_of_amounts(other) } else { one.evidence_of_shares(other) }
    }

    /// What a rise has cost so far, in failed calls. It only orders the rows.
    pub(super) fn harm(self, before: &Totals, since: &Totals) -> f64 {
        let weight = match self {
            Self::TaskSuccess | Self::Ending => 2.0,
            Self::FailureRate => 1.0,
            Self::ArgumentValidity | Self::Recovery | Self::SelectionAccuracy => 0.75,
            Self::NewError => 0.25,
            Self::Latency | Self::ResultSize | Self::Tokens => 0.05,
        };
        weight * (self.level(since) - self.level(before)) * since.trials.total()
    }
}

/// A share of bad outcomes must rise by 5 points, or double and rise by 2.
pub(super) fn share_matters(before: f64, after: f64, scale: f64) -> bool {
    after - before >= before.clamp(0.02, 0.05) * scale - SLACK
}
