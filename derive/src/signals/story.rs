//! A run as the patterns read it, and the signals that they note in it.

use std::borrow::Cow;

use callgauge_model::{ErrorClass, Failure, Parameter};

use crate::assemble::{Call, Reaction, Run};
use crate::ending::{End, Ending};
use crate::purpose;
use crate::tokens::{Spent, Tokens};

/// One row of the table.
#[derive(Default)]
pub struct Signal<'a> {
    pub(super) name: &'static str,
    pub(super) call: Option<&'a Call<'a>>,
    pub(super) parameter: Option<&'a str>,
    pub(super) detail: Option<Cow<'a, str>>,
    pub(super) amount: Option<f64>,
    pub(super) wasted: u32,
    tokens: Option<Spent>,
    fatal: bool,
    template: Option<&'a str>,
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

    /// Unless this says otherwise, it wastes the turns of the calls that it wastes.
    pub fn tokens(&mut self, tokens: Spent) -> &mut Self {
        self.tokens = Some(tokens);
        self
    }

    /// Says whether the run died of it. A failure that the run ends on is fatal without this.
    pub fn fatal(&mut self, fatal: bool) -> &mut Self {
        self.fatal = fatal;
        self
    }

    /// Sets the error that it is about, where that is not its call's.
    pub fn template(&mut self, template: Option<&'a str>) -> &mut Self {
        self.template = template;
        self
    }

    pub(super) fn error_template(&self) -> Option<&'a str> {
        self.template.or_else(|| told(self.call?)?.template.as_deref())
    }

    pub(super) fn is_fatal(&self, story: &Story<'_>) -> bool {
        let is_cut_short = matches!(story.end.ending, Ending::Crashed | Ending::StepLimit | Ending::TimeLimit);
        let last = story.calls().last().filter(|last| is_cut_short && last.failed());
        self.fatal || last.zip(self.call).is_some_and(|(last, call)| story.episode(last) == story.episode(call))
    }

    pub(super) fn wasted_tokens(&self, story: &Story<'_>) -> Option<Spent> {
        let calls = u64::from(self.wasted);
        let of_calls = || {
            let mean = story.tokens.total / story.calls().len().max(1) as u64;
            let mean = Spent { input: mean, output: 0, estimated: true };
            let turn = self.call.map_or(mean, |call| story.tokens.of_call(call).turn);
            let [input, output] = [turn.input, turn.output].map(|tokens| tokens.saturating_mul(calls));
            Spent { input, output, estimated: turn.estimated || calls > 1 }
        };
        self.tokens.or_else(|| (calls > 0).then(of_calls))
    }
}

/// The signals of one run.
#[derive(Default)]
pub struct Notes<'a>(pub(super) Vec<Signal<'a>>);

impl<'a> Notes<'a> {
    pub fn on(&mut self, call: &'a Call<'a>, name: &'static str) -> &mut Signal<'a> {
        let signal = self.on_run(name).wasted(call.failed().into());
        signal.call = Some(call);
        signal
    }

    pub fn on_run(&mut self, name: &'static str) -> &mut Signal<'a> {
        self.0.push_mut(Signal { name, ..Signal::default() })
    }
}

/// A run, with its failures strung into episodes: a first failure and the failed attempts that follow it.
pub struct Story<'a> {
    pub run: &'a Run<'a>,
    pub end: End<'a>,
    pub tokens: &'a Tokens,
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
    pub(super) fn of(run: &'a Run<'a>, end: End<'a>, tokens: &'a Tokens) -> Self {
        let calls = &run.calls;
        if !calls.iter().any(Call::failed) {
            return Self { run, end, tokens, streaks: Vec::new() };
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
        Self { run, end, tokens, streaks }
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

    /// Whether the call failed, and the attempt after the first failure of its episode did not fix that.
    pub fn is_unrecovered(&self, call: &Call<'_>) -> bool {
        call.failed() && self.calls()[self.episode(call) as usize - 1].recovered == Some(false)
    }

    pub(super) fn episode(&self, call: &Call<'_>) -> u32 {
        self.streaks.get((call.seq as usize).wrapping_sub(1)).map_or(call.seq, |streak| streak.first_seq)
    }
}

/// The failure as the model was told it, where that was recorded, else as the tool reported it.
pub fn told<'a>(call: &Call<'a>) -> Option<&'a Failure> {
    call.reply.and_then(|reply| reply.failure.as_deref()).or(call.failure)
}

pub fn parameters<'a>(call: &Call<'a>) -> &'a [Parameter] {
    call.arguments.map_or(&[], |arguments| &arguments.parameters)
}

pub fn runs_code(call: &Call<'_>) -> bool {
    purpose::runs_code(call.tool.unwrap_or_default(), parameters(call).iter().map(|parameter| parameter.name.as_str()))
}

/// Whether the failure is of a kind that passes. A command that is killed, or that cannot reach a host, does the same
/// the next time, so in a tool that runs code only an unchanged retry that works shows that it passed.
pub fn may_pass(call: &Call<'_>) -> bool {
    let has_passed = || {
        matches!(call.reaction, Some(Reaction::RetriedSame | Reaction::Retried))
            && call.eventually_recovered != Some(false)
    };
    failed_as(call, TRANSIENT) && (!runs_code(call) || failed_as(call, &[ErrorClass::RateLimited]) || has_passed())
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
