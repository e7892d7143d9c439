//! Ground truth about a run, or about every run of a task.

use strum::VariantArray;

use crate::record::records;
use crate::{Hash, Redacted, Time};

records! {
    /// Ground truth that a user gave. A label with a `run_id` is stored as evidence of that run, and one without lies
    /// in the catalogue.
    Label {
        0 run_id: Option<Redacted>,
        1 task_id: Option<Redacted>,
        2 success: Option<bool>,
        /// The tools that the run should call. An empty list says that it should call nothing.
        3 expected_tools: Option<Vec<Redacted>>,
        4 allowed_tools: Vec<Redacted>,
        5 forbidden_tools: Vec<Redacted>,
        6 expected_calls: Vec<ExpectedCall>,
        /// The run was drawn at random.
        7 sampled: bool,
        /// When a field was last given.
        8 time: Time,
        /// When each [`LabelField`] was given, with 0 for one that never was. Empty where all were given at `time`.
        9 field_times: Vec<Time>,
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

/// The fields that a user gives. Their order is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum LabelField {
    RunId,
    TaskId,
    Success,
    ExpectedTools,
    AllowedTools,
    ForbiddenTools,
    ExpectedCalls,
    Sampled,
}

impl Label {
    /// Takes each field that `other` gave later. Merging labels in any order, any number of times, gives the same.
    pub fn merge(&mut self, other: &Self) {
        for field in LabelField::VARIANTS {
            if other.time_of(*field) < self.time_of(*field) {
                continue;
            }
            match field {
                LabelField::RunId => self.run_id.clone_from(&other.run_id),
                LabelField::TaskId => self.task_id.clone_from(&other.task_id),
                LabelField::Success => self.success = other.success,
                LabelField::ExpectedTools => self.expected_tools.clone_from(&other.expected_tools),
                LabelField::AllowedTools => self.allowed_tools.clone_from(&other.allowed_tools),
                LabelField::ForbiddenTools => self.forbidden_tools.clone_from(&other.forbidden_tools),
                LabelField::ExpectedCalls => self.expected_calls.clone_from(&other.expected_calls),
                LabelField::Sampled => self.sampled = other.sampled,
            }
        }
        let times = LabelField::VARIANTS.iter().map(|field| self.time_of(*field).max(other.time_of(*field)));
        self.field_times = times.collect();
        self.time = self.time.max(other.time);
        if self.field_times.iter().all(|time| *time == self.time) {
            self.field_times.clear();
        }
    }

    /// When the field was given; 0 if it never was.
    pub fn time_of(&self, field: LabelField) -> Time {
        self.field_times.get(field as usize).copied().unwrap_or(self.time)
    }

    /// Whether it says nothing, as when each field was cleared.
    pub fn is_blank(&self) -> bool {
        let assigns_a_task = self.run_id.is_some() && self.task_id.is_some();
        let lists = [self.allowed_tools.len(), self.forbidden_tools.len(), self.expected_calls.len()];
        !assigns_a_task && self.success.is_none() && self.expected_tools.is_none() && lists == [0; 3]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn giving(field: LabelField, time: i64, label: Label) -> Label {
        let field_times = LabelField::VARIANTS.iter().map(|other| Time(if *other == field { time } else { 0 }));
        Label { time: Time(time), field_times: field_times.collect(), ..label }
    }

    #[test]
    fn each_field_is_the_latest_given_in_whatever_order_labels_are_merged() {
        let tools = vec![Redacted::literal("find")];
        let labels = [
            Label {
                success: Some(true),
                allowed_tools: tools.clone(),
                sampled: true,
                time: Time(1),
                ..Label::default()
            },
            giving(LabelField::Success, 2, Label { success: Some(false), ..Label::default() }),
            giving(LabelField::Sampled, 3, Label::default()),
        ];
        for order in [[0, 1, 2, 1], [0, 2, 1, 0], [1, 0, 2, 2], [1, 2, 0, 0], [2, 0, 1, 2], [2, 1, 0, 1]] {
            let mut merged = Label::default();
            order.into_iter().for_each(|at| merged.merge(&labels[at]));
            assert_eq!((merged.success, &merged.allowed_tools, merged.sampled), (Some(false), &tools, false));
        }
    }
}
