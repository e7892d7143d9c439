//! The table `signals`: what the patterns find noteworthy in a run.
//!
//! Everything that needs the order of a run's calls is worked out here, once, when the run is derived. A signal depends
//! on no setting, so tiers and thresholds can change without deriving anything again.

use std::borrow::Cow;

use callgauge_store::{ErrorClass, Failure};

use super::path;
use super::patterns::PATTERNS;
use crate::assemble::{Call, Reaction, Run};
use crate::tables::{Flag, Float, Int, Name, OfRun, RunRow, Table, name, table};

/// Every first failure. Its detail is the reaction.
pub const FIRST_FAILURE: &str = "first_failure";

table! {
    /// Something that a pattern found noteworthy in a call or a run. `callgauge explain` lists each pattern's signals.
    pub struct Signals(run: &RunRow<'_>, unrecovered: bool, signal: &Signal<'_>, episode: Option<u32>) {
        of_run: OfRun = run,
        /// The call's place in its run; null for a signal about the whole run.
        seq: Int = signal.call.map(|call| call.seq),
        /// The `seq` of the first failure that the call is a retry of, else its own.
        episode: Int = episode,
        /// The call's agent, else the run's.
        agent: Name = signal.call.map_or(run.agent, |call| call.agent),
        /// The call's model, else the run's.
        model: Name = signal.call.map_or(run.model, |call| call.model),
        /// The call's tool.
        tool: Name = signal.call.and_then(|call| call.tool),
        /// What was seen.
        signal: Name = signal.name,
        /// The parameter concerned.
        parameter: Name = signal.parameter,
        /// More about it, such as the rule that was broken.
        detail: Name = signal.detail.as_deref(),
        /// A count or size that goes with it.
        amount: Float = signal.amount,
        /// The calls that it wasted.
        wasted: Int = signal.wasted,
        /// As in `calls`.
        error_class: Name = signal.call.and_then(|call| call.error_class).map(name),
        /// As in `calls`.
        error_template: Name = signal.call.and_then(told).and_then(|failure| failure.template.as_ref()),
        /// The hash of the tools offered in the run's first turn.
        toolset: Name = run.responses.iter().take(1).find_map(|response| response.offered).map(|offered| offered.hash),
        /// How many calls the run holds.
        run_calls: Int = run.calls.len(),
        /// The run's verdict.
        run_success: Flag = run.success,
        /// Whether the run's root span ended without an error.
        run_completed: Flag = run.completed,
        /// Whether the run holds a first failure that the next attempt did not fix.
        run_unrecovered: Flag = unrecovered,
    }
}

impl Table for Signals {
    const NAME: &'static str = "signals";
    const PUBLIC: bool = true;

    fn add(&mut self, run: &RunRow<'_>) {
        let (story, mut notes) = (Story::of(run.run), Notes::default());
        path::note(&story, &mut notes);
        for (call, _) in story.first_failures() {
            notes.on(call, FIRST_FAILURE).detail(name(call.reaction.unwrap_or(Reaction::Unknown)));
        }
        PATTERNS.iter().filter_map(|pattern| pattern.note).for_each(|note| note(&story, &mut notes));
        let unrecovered = run.calls.iter().any(|call| call.recovered == Some(false));
        for signal in notes.0.iter().filter(|signal| signal.call.is_none_or(|call| !call.fault_injected)) {
            self.put(run, unrecovered, signal, signal.call.map(|call| story.episode(call)));
        }
    }
}

/// One row of the table.
pub struct Signal<'a> {
    name: &'static str,
    call: Option<&'a Call<'a>>,
    parameter: Option<&'a str>,
    detail: Option<Cow<'a, str>>,
    amount: Option<f64>,
    wasted: u32,
}

impl<'a> Signal<'a> {
    pub fn parameter(&mut self, parameter: Option<&'a str>) -> &mut Self {
        self.parameter = parameter;
        self
    }

    pub fn detail(&mut self, detail: impl Into<Cow<'a, str>>) -> &mut Self {
        self.detail = Some(detail.into());
        self
    }

    pub fn amount(&mut self, amount: impl Into<f64>) -> &mut Self {
        self.amount = Some(amount.into());
        self
    }

    /// A failed call wastes itself unless this says otherwise.
    pub fn wasted(&mut self, calls: u32) -> &mut Self {
        self.wasted = calls;
        self
    }
}

/// The signals of one run.
#[derive(Default)]
pub struct Notes<'a>(Vec<Signal<'a>>);

impl<'a> Notes<'a> {
    pub fn on(&mut self, call: &'a Call<'a>, name: &'static str) -> &mut Signal<'a> {
        let signal = self.on_run(name).wasted(call.failed().into());
        signal.call = Some(call);
        signal
    }

    pub fn on_run(&mut self, name: &'static str) -> &mut Signal<'a> {
        self.0.push_mut(Signal { name, call: None, parameter: None, detail: None, amount: None, wasted: 0 })
    }
}

/// A run, with its failures strung into episodes: a first failure and the failed attempts that follow it.
pub struct Story<'a> {
    pub run: &'a Run<'a>,
    /// One for each call; empty where none failed.
    streaks: Vec<Streak>,
}

/// A failed call and the failed attempts of its tool that directly follow it.
#[derive(Clone, Copy, Default)]
pub struct Streak {
    pub attempts: u32,
    /// How many of them sent the arguments of the attempt before.
    pub repeats: u32,
    /// The place of the last one in [`Run::calls`].
    pub last: usize,
    first_seq: u32,
}

impl<'a> Story<'a> {
    fn of(run: &'a Run<'a>) -> Self {
        let calls = &run.calls;
        if !calls.iter().any(Call::failed) {
            return Self { run, streaks: Vec::new() };
        }
        let failed_again = |call: &Call<'_>| {
            call.next_attempt.filter(|&next| calls.get(next).is_some_and(|next| next.failed() && !next.first_failure))
        };
        let mut streaks = vec![Streak::default(); calls.len()];
        for (at, call) in calls.iter().enumerate().rev() {
            let alone = Streak { attempts: 1, repeats: 0, last: at, first_seq: call.seq };
            streaks[at] = failed_again(call).map(|next| streaks[next]).map_or(alone, |rest| Streak {
                attempts: rest.attempts + 1,
                repeats: rest.repeats + u32::from(call.reaction == Some(Reaction::RetriedSame)),
                first_seq: call.seq,
                last: rest.last,
            });
        }
        for (at, call) in calls.iter().enumerate() {
            if let Some(next) = failed_again(call) {
                streaks[next].first_seq = streaks[at].first_seq;
            }
        }
        Self { run, streaks }
    }

    pub fn calls(&self) -> &'a [Call<'a>] {
        &self.run.calls
    }

    pub fn failures(&self) -> impl Iterator<Item = (&'a Call<'a>, Streak)> {
        self.calls().iter().zip(self.streaks.iter().copied()).filter(|(call, _)| call.failed())
    }

    pub fn first_failures(&self) -> impl Iterator<Item = (&'a Call<'a>, Streak)> {
        self.failures().filter(|(call, _)| call.first_failure)
    }

    fn episode(&self, call: &Call<'_>) -> u32 {
        self.streaks.get((call.seq as usize).wrapping_sub(1)).map_or(call.seq, |streak| streak.first_seq)
    }
}

/// The failure as the model was told it, where that was recorded, else as the tool reported it.
pub fn told<'a>(call: &Call<'a>) -> Option<&'a Failure> {
    call.reply.and_then(|reply| reply.failure.as_deref()).or(call.failure)
}

/// The error gives a reason, in words of the tool's own that fit no class.
pub fn is_unclassified(call: &Call<'_>) -> bool {
    failed_as(call, &[ErrorClass::Other]) && told(call).is_some_and(|failure| failure.names_cause)
}

pub const TRANSIENT: &[ErrorClass] = &[ErrorClass::Timeout, ErrorClass::RateLimited, ErrorClass::Unavailable];

/// The failures that say that the call itself was at fault, or say nothing.
pub const REFUSALS: &[ErrorClass] = &[
    ErrorClass::InvalidArguments,
    ErrorClass::BusinessRule,
    ErrorClass::NotFound,
    ErrorClass::PermissionDenied,
    ErrorClass::Internal,
    ErrorClass::Other,
];

pub fn failed_as(call: &Call<'_>, classes: &[ErrorClass]) -> bool {
    call.error_class.is_some_and(|class| classes.contains(&class))
}
