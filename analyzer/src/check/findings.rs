//! `--fail-on`: no open finding of a kind.

use itertools::Itertools;

use super::gate::{Gate, Status};
use crate::advice::{Advice, Finding, Mute, UnknownPattern};
use crate::text::counted;

/// Stands for every safety finding.
const SAFETY: &str = "safety";

/// Some findings, named as in the setting `mute`.
#[derive(Clone, Debug)]
pub struct FailOn {
    name: String,
    /// `None` for [`SAFETY`].
    findings: Option<Mute>,
}

impl std::str::FromStr for FailOn {
    type Err = UnknownPattern;

    fn from_str(text: &str) -> Result<Self, UnknownPattern> {
        let name = text.trim().to_owned();
        let findings = (!name.eq_ignore_ascii_case(SAFETY)).then(|| Mute::try_from(name.clone())).transpose()?;
        Ok(Self { name, findings })
    }
}

impl FailOn {
    /// A finding that is left out as the symptom of another still counts.
    fn covers(&self, finding: &Finding) -> bool {
        let Some(findings) = &self.findings else { return finding.safety };
        let (head, _) = finding.id.split_once(':').unwrap_or((&finding.id, ""));
        let of_each_tool = finding.tools.iter().any(|tool| findings.names(&format!("{head}:{tool}")));
        of_each_tool || [&finding.id].into_iter().chain(&finding.symptoms).any(|id| findings.names(id))
    }

    pub(super) fn judge(&self, advice: &Advice) -> Gate {
        let found = advice.findings.iter().filter(|finding| self.covers(finding));
        let details = found.map(|finding| format!("{} ({})", finding.headline, finding.id)).collect_vec();
        let name = &self.name;
        let (status, message) = match (details.len() as u64, advice.runs_needed) {
            (0, 0) => (Status::Passed, format!("no open finding matches {name}")),
            (0, needed) => {
                (Status::Undecided, format!("{name} has too little data: it takes {}", counted(needed, "more run")))
            }
            (found, _) => (Status::Failed, format!("{name} matches {}", counted(found, "open finding"))),
        };
        Gate { details, ..Gate::new(format!("no finding of {name}"), status, message) }
    }
}
