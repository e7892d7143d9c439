//! The counts that every number is made of.
//!
//! They are worked out when a run is derived, and stored packed into one column. Most runs have the same counts as many
//! others, so a query only has to count equal values: it reads one column, and never groups by run.

use prost::Message;

use crate::assemble::{Call, Outcome, Run, Validity, ValidityBasis};

macro_rules! counts {
    ($(#[$doc:meta])* $name:ident($of:ident: $source:ty) { $($(#[$field_doc:meta])* $tag:tt $field:ident = $value:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Message)]
        pub struct $name {
            $($(#[$field_doc])* #[prost(uint64, tag = $tag)] pub $field: u64,)*
        }

        impl $name {
            fn count($of: $source) -> Self {
                Self { $($field: u64::from($value),)* }
            }
        }

        impl std::ops::AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }
    };
}

// Zeros take no room, so each count is of the unusual case. The two messages share one range of tags.
counts! {
    /// What some calls of one run add up to. A call with an injected fault counts only in `calls` and `injected*`.
    CallCounts(call: &Call<'_>) {
        1 calls = true,
        2 invalid = call.validity == Validity::Invalid,
        3 validity_unknown = call.validity == Validity::Unknown,
        4 judged_by_outcome = call.validity != Validity::Unknown && call.validity_basis != Some(ValidityBasis::Schema),
        5 failures = call.failed(),
        6 recovered = call.recovered == Some(true),
        7 unrecovered = call.recovered == Some(false),
        8 offer_unknown = call.offered.is_none(),
        16 recovery_unknown = call.first_failure && call.recovered.is_none(),
        17 recovered_late = call.recovered == Some(false) && call.eventually_recovered == Some(true),
        18 not_offered = call.offered == Some(false),
        19 empty = call.outcome == Outcome::Empty,
        20 partial = call.outcome == Outcome::Partial,
        21 paused = call.outcome == Outcome::Paused,
        22 outcome_unknown = call.outcome == Outcome::Unknown,
        23 injected = false,
        24 injected_recovered = false,
        25 injected_unrecovered = false,
    }
}

impl CallCounts {
    pub fn of<'a>(calls: impl IntoIterator<Item = &'a Call<'a>>) -> Self {
        let mut sum = Self::default();
        for call in calls {
            let mut counts = Self::count(call);
            if call.fault_injected {
                let (injected_recovered, injected_unrecovered) = (counts.recovered, counts.unrecovered);
                counts = Self { calls: 1, injected: 1, injected_recovered, injected_unrecovered, ..Self::default() };
            }
            sum += counts;
        }
        sum
    }

    /// The calls that production rates are taken over.
    pub fn real(&self) -> u64 {
        self.calls - self.injected
    }
}

counts! {
    /// What is true of a whole run. It counts once, however many of the run's calls a query picks.
    RunFacts(run: &Run<'_>) {
        9 succeeded = run.success == Some(true),
        10 failed = run.success == Some(false),
        11 labelled = run.label.is_some(),
        12 right = run.selection.as_ref().map_or(0, |selection| selection.right),
        13 expected = run.selection.as_ref().map_or(0, |selection| selection.expected),
        14 has_selection = run.selection.is_some(),
        15 has_failure = run.calls.iter().any(|call| call.failed() && !call.fault_injected),
        32 has_unrecovered = run.calls.iter().any(|call| call.recovered == Some(false) && !call.fault_injected),
        33 mistakes = run.selection.as_ref().map_or(0, |selection| selection.decisions - selection.right),
        34 wrong = run.selection.as_ref().map_or(0, |selection| selection.wrong.len() as u64),
        35 drawn_at_random = run.label.as_ref().is_some_and(|label| label.sampled),
        36 crashed = run.completed == Some(false),
        37 rootless = run.completed.is_none(),
        38 open = run.open_until.is_some(),
        39 has_gaps = run.has_gaps,
        40 sampled = run.sampling_weight > 1.0,
        41 faulted = run.has_injected_fault(),
        42 succeeded_under_faults = false,
        43 failed_under_faults = false,
    }
}

impl RunFacts {
    /// A run with an injected fault has its verdict only in `*_under_faults`, and counts neither as completed nor as crashed.
    pub fn of(run: &Run<'_>) -> Self {
        let facts = Self::count(run);
        let (succeeded_under_faults, failed_under_faults) = (facts.succeeded, facts.failed);
        let apart = Self { succeeded: 0, failed: 0, crashed: 0, rootless: 0, ..facts };
        if facts.faulted == 0 { facts } else { Self { succeeded_under_faults, failed_under_faults, ..apart } }
    }
}

pub fn pack(counts: &CallCounts, facts: &RunFacts) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(64);
    counts.encode_raw(&mut bytes);
    facts.encode_raw(&mut bytes);
    bytes
}

pub fn unpack(bytes: &[u8]) -> Result<(CallCounts, RunFacts), prost::DecodeError> {
    Ok((CallCounts::decode(bytes)?, RunFacts::decode(bytes)?))
}
