//! What every pattern has, and its page. The CLI, the HTTP API and the reference all show this one text.

use super::candidate::Candidate;
use super::problem::Problem;
use super::survey::Survey;

pub struct Pattern {
    /// A public name.
    pub id: &'static str,
    /// What its findings say is wrong, unless one says otherwise. `None` leaves that to the class of their failures.
    pub problem: Option<Problem>,
    pub safety: bool,
    pub finds: &'static str,
    pub matters: &'static str,
    /// The near miss.
    pub silent_on: &'static str,
    pub change: &'static str,
    /// The number that should move once the change is made.
    pub metric: &'static str,
    /// The rows of `signals` that it reads.
    pub signals: &'static [&'static str],
    pub(super) thresholds: fn() -> String,
    pub(super) find: fn(&Survey<'_>) -> Vec<Candidate>,
}

impl Pattern {
    /// The page, as headings and their text.
    pub fn page(&self) -> [(&'static str, String); 7] {
        let signals: Vec<_> = self.signals.iter().map(|signal| format!("`{signal}`")).collect();
        [
            ("Finds", self.finds.to_owned()),
            ("Why it matters", self.matters.to_owned()),
            ("Stays silent on", self.silent_on.to_owned()),
            ("Thresholds", (self.thresholds)()),
            ("The change", self.change.to_owned()),
            ("Should move", format!("{}.", self.metric)),
            ("Signals", signals.join(", ")),
        ]
    }
}
