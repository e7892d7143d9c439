//! Judges each record while its content is still there, and turns it into evidence that holds none.
//!
//! A request is read in two passes: the first takes in its definitions and users, and the second judges each record.

mod anchors;
mod arguments;
mod body;
mod called;
mod collector;
mod context;
mod facts;
mod identity;
mod ids;
mod links;
mod names;
mod plausibility;
mod provenance;
mod results;
mod sender;
mod settings;
mod stop_reason;
#[cfg(test)]
mod tests;
mod tool_lists;
mod users;

use std::collections::BTreeMap;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use callgauge_model::{Source, Time, TraceId};
use callgauge_store::{Batch, Writer};
pub use collector::{Collector, Setup, SetupError};
pub use plausibility::{PlausibilityError, PlausibilityRule};
pub use sender::RULES_VERSION;
pub use settings::{Evaluators, RunSettings};
pub use users::hides_a_user;

use self::context::{Judge, Observed, ResultMemo};
use self::identity::{EqualLogs, Identity};
use self::ids::Mentions;
use self::names::Names;
use self::sender::Sender;
use self::tool_lists::ToolLists;
use self::users::{users_in, users_of};
use crate::dialects::Histories;
use crate::record::Request;
use crate::schema::Marks;

/// What became of a request. Each record is in the batch, or is counted once under its reason.
#[derive(Debug, Default)]
pub struct Judgement {
    pub batch: Batch,
    pub refused: BTreeMap<&'static str, u64>,
    pub ignored: BTreeMap<&'static str, u64>,
    pub receipt: Receipt,
    /// The source of each record in the batch that the store will drop. These are also counted as refused.
    forgotten: Vec<Source>,
}

/// The reason for refusing a record of a run that has been erased.
pub const FORGOTTEN_RUN: &str = "forgotten_run";

impl Judgement {
    /// Counts the records of erased runs as refused. They stay in the batch, so that the store can erase the rest of
    /// their traces.
    pub fn refuse_forgotten(&mut self, writer: &Writer) {
        self.forgotten = writer.forgotten_in(&self.batch);
        self.refused.extend((!self.forgotten.is_empty()).then_some((FORGOTTEN_RUN, self.forgotten.len() as u64)));
    }

    /// How many of its records from this source the store will keep.
    pub fn stored(&self, source: Source) -> u64 {
        (self.batch.evidence.count_of(source) - self.forgotten.iter().filter(|it| **it == source).count()) as u64
    }
}

/// A record of the catalogue entries in a batch. It is handed to [`Collector::stored`] once the batch is durable.
#[derive(Debug, Default)]
pub struct Receipt(Marks);

impl Collector {
    /// Takes in a request's definitions and users ahead of time, so that they also apply to requests that are judged
    /// before it.
    pub fn learn<'a>(&self, request: &Request<'a>, arena: &'a Bump) {
        let (mut names, mut lists) = (Names::new(&self.privacy, &self.memos), ToolLists::new(self));
        let mut mentions = Mentions::default();
        for scope in &request.scopes {
            let (sender, resource_users) = (Sender::of(scope, self, &mut names), users_in(scope.resource, arena));
            for record in &scope.records {
                let observation = self.dialects.observe_definitions(scope, record, arena);
                let users = users_of(record, &observation, &resource_users, arena);
                if let Some(trace_id) = TraceId::from_bytes(record.trace_id) {
                    mentions.add(trace_id, &observation, &users);
                }
                lists.learn(record, &observation, &sender, record.start, arena);
            }
        }
        self.users.personal_ids(&mentions, false);
    }

    pub fn read<'a>(&self, request: &Request<'a>, arena: &'a Bump, arrival: Time) -> Judgement {
        let (mut names, mut lists) = (Names::new(&self.privacy, &self.memos), ToolLists::new(self));
        let senders: Vec<_> = request.scopes.iter().map(|scope| Sender::of(scope, self, &mut names)).collect();
        let (mut judgement, mut histories) = (Judgement::default(), Histories::default());
        // This is large, and the arena has pages for it that earlier requests have touched.
        let mut observed =
            ArenaVec::with_capacity_in(request.scopes.iter().map(|scope| scope.records.len()).sum(), arena);
        let mut mentions = Mentions::default();
        for (scope, sender) in request.scopes.iter().zip(&senders) {
            let (resource_users, mut equal_logs) = (users_in(scope.resource, arena), EqualLogs::default());
            for record in &scope.records {
                let observation = self.dialects.observe(scope, record, &mut histories, arena);
                match Identity::of(scope, record, &observation, arrival, &self.privacy, &mut equal_logs) {
                    Err(reason) => *judgement.refused.entry(reason).or_default() += 1,
                    Ok(identity) if identity.untraced && observation.dialect.is_empty() => {
                        *judgement.ignored.entry("unrelated_log").or_default() += 1;
                    }
                    Ok(identity) => {
                        let own = lists.learn(record, &observation, sender, identity.seen, arena);
                        let users = users_of(record, &observation, &resource_users, arena);
                        mentions.add(identity.trace_id, &observation, &users);
                        observed.push(Observed { record, observation, identity, sender, own, users });
                    }
                }
            }
        }
        let recalled = self.users.recall_run_ids(&mut mentions, arena);
        names.personal_ids = self.users.personal_ids(&mentions, true);
        // A record that shows its run's id to hold a user's takes that id, so that the store gets the id's hash.
        for at in observed.iter_mut().filter(|at| !at.users.is_empty() && at.observation.run_id.is_none()) {
            let id = recalled.get(&at.identity.trace_id).copied();
            at.observation.run_id = id.filter(|id| names.personal_ids.contains(id));
        }
        let replies: usize = observed.iter().map(|at| at.observation.replies.len()).sum();
        let results = ResultMemo::with_capacity_and_hasher(replies.min(observed.len()), Default::default());
        let (has_replies, requested) = (replies > 0, Default::default());
        let mut judge = Judge { collector: self, arena, names, lists, results, has_replies, requested };
        observed.iter().for_each(|observed| judge.note_execution(observed));
        let mut lone = judge.lone_anchors(&observed);
        let evidence = observed.iter().enumerate().map(|(place, observed)| {
            let anchor = lone.remove(&place).unwrap_or_else(|| judge.anchor(observed));
            judge.evidence(observed, anchor, arrival)
        });
        judgement.batch.evidence = evidence.collect();
        judge.lists.unstored(arrival, &mut judgement.receipt.0, &mut judgement.batch.entries);
        judgement
    }

    /// Says that a batch is durable. Until then, its catalogue entries go out again with every batch that needs them.
    pub fn stored(&self, receipt: Receipt) {
        self.schemas.mark_stored(receipt.0);
    }
}
