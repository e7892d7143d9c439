//! Ground truth about a run, or about every run of a task.

use crate::record::records;
use crate::{Hash, Redacted, Time};

records! {
    /// A label with a `run_id` is stored as evidence of that run; one without lies in the catalogue.
    Label {
        0 run_id: Option<Redacted>,
        1 task_id: Option<Redacted>,
        2 success: Option<bool>,
        /// `Some` and empty says that the run should call nothing.
        3 expected_tools: Option<Vec<Redacted>>,
        4 allowed_tools: Vec<Redacted>,
        5 forbidden_tools: Vec<Redacted>,
        6 expected_calls: Vec<ExpectedCall>,
        /// The run was drawn at random.
        7 sampled: bool,
        /// A later label replaces an earlier one.
        8 time: Time,
    }

    ExpectedCall {
        0 tool: Redacted,
        /// The top-level parameters that the call must have, with the hashes of their values.
        1 arguments: Vec<(Redacted, Hash)>,
        /// The id of the key that made those hashes. Labels of the first release lack it.
        2 key_id: Option<Hash>,
    }
}

impl ExpectedCall {
    /// Whether its hashes can be compared with those made under these keys.
    pub fn is_comparable(&self, mut key_ids: impl Iterator<Item = Hash>) -> bool {
        self.key_id.is_none_or(|own| key_ids.all(|other| other == own))
    }
}
