//! Gates for CI: limits on numbers, no regression against a baseline, no unwanted finding, and call sequences against labels.
//!
//! A gate that lacks the data to decide is undecided. It never passes.

mod faults;
mod findings;
mod gate;
mod junit;
mod limit;
mod margin;
mod profile;
mod regression;
mod sequences;

pub use findings::FailOn;
pub use gate::{Checked, Gate, Status};
pub use limit::{Limit, parse_share};
pub use margin::Margin;
pub use profile::FaultProfile;
pub use regression::Baseline;

use crate::{Engine, Filter, Result, advice, compare, metrics};

#[derive(Default)]
pub struct Gates {
    pub limits: Vec<Limit>,
    pub baseline: Option<Baseline>,
    pub margins: Vec<Margin>,
    /// The share of runs that must make their expected calls, and recover from injected faults.
    pub sequences: Option<f64>,
    /// The findings that must not be open.
    pub fail_on: Vec<FailOn>,
    pub advice: advice::Settings,
    /// A number with a smaller total decides nothing.
    pub min_trials: u64,
}

impl Gates {
    pub async fn check(&self, engine: &Engine, filter: &Filter) -> Result<Checked> {
        let numbers = metrics::summary(engine, filter).await?;
        let mut gates = Vec::new();
        if numbers.runs == 0 {
            gates.push(Gate::new("runs", Status::Undecided, compare::why_empty(engine, filter).await?));
        } else {
            gates.extend(self.limits.iter().map(|limit| limit.judge(&numbers, self.min_trials)));
            if let Some(baseline) = &self.baseline {
                gates.extend(baseline.judge(engine, filter, &self.margins, self.min_trials).await?);
            }
            if !self.fail_on.is_empty() {
                let advice = advice::advise(engine, filter, &self.advice, None).await?;
                gates.extend(self.fail_on.iter().map(|unwanted| unwanted.judge(&advice)));
            }
            if let Some(share) = self.sequences {
                gates.extend(sequences::judge(engine, filter, share).await?);
            }
        }
        let status = gates.iter().map(|gate| gate.status).max().unwrap_or(Status::Passed);
        Ok(Checked { status, runs: numbers.runs, gates })
    }
}
