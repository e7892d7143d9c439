//! The table `signals`: what the patterns find noteworthy in a run.
//!
//! Everything that needs the order of a run's calls is worked out here, once, when the run is derived. A signal depends
//! on no setting, so tiers and thresholds can change without deriving anything again.

pub mod actionable_errors;
pub mod budget_the_loop;
pub mod design_fallback;
pub mod distinguish_tools;
pub mod distrust_results;
pub mod finish_every_run;
pub mod fix_recurring_errors;
pub mod gate_risky_tools;
pub mod idempotency_keys;
pub mod instrument_first;
pub mod keep_secrets_out;
pub mod mark_permanent_errors;
pub mod name_empty_results;
pub mod page_results;
pub mod path;
mod prelude;
pub mod repair_the_tool;
pub mod retry_correctable_errors;
pub mod retry_in_the_tool;
mod signature;
pub mod speed_up_the_tool;
pub mod split_tool;
pub mod state_business_rules;
mod story;
pub mod tighten_schema;
pub mod trim_results;
pub mod use_ids_from_results;
pub mod validate_before_acting;
pub mod validate_results;

pub use self::story::*;
use crate::assemble::Reaction;
use crate::tables::{Flag, Float, Int, Name, OfRun, OfWaste, RunRow, Table, name, table};

/// Adds one pattern's signals for a run. Every run passes through it at ingest.
type Note = for<'a> fn(&Story<'a>, &mut Notes<'a>);

/// The patterns that have signals of their own, by id. Each has a file of the same name in the analyzer's catalogue.
pub const PATTERNS: &[(&str, Note)] = &[
    ("validate-before-acting", validate_before_acting::note),
    ("idempotency-keys", idempotency_keys::note),
    ("gate-risky-tools", gate_risky_tools::note),
    ("distrust-results", distrust_results::note),
    ("keep-secrets-out", keep_secrets_out::note),
    ("finish-every-run", finish_every_run::note),
    ("repair-the-tool", repair_the_tool::note),
    ("fix-recurring-errors", fix_recurring_errors::note),
    ("retry-correctable-errors", retry_correctable_errors::note),
    ("actionable-errors", actionable_errors::note),
    ("design-fallback", design_fallback::note),
    ("tighten-schema", tighten_schema::note),
    ("state-business-rules", state_business_rules::note),
    ("name-empty-results", name_empty_results::note),
    ("mark-permanent-errors", mark_permanent_errors::note),
    ("retry-in-the-tool", retry_in_the_tool::note),
    ("budget-the-loop", budget_the_loop::note),
    ("split-tool", split_tool::note),
    ("distinguish-tools", distinguish_tools::note),
    ("use-ids-from-results", use_ids_from_results::note),
    ("trim-results", trim_results::note),
    ("page-results", page_results::note),
    ("speed-up-the-tool", speed_up_the_tool::note),
    ("validate-results", validate_results::note),
    ("instrument-first", instrument_first::note),
];

/// Every first failure. Its detail is the reaction.
pub const FIRST_FAILURE: &str = "first_failure";

table! {
    /// Something that a pattern found noteworthy in a call or a run. `callgauge explain` lists each pattern's signals.
    pub struct Signals(run: &RunRow<'_>, story: &Story<'_>, unrecovered: bool, is_faulted: bool, signal: &Signal<'_>) {
        of_run: OfRun = run,
        /// The call's place in its run; null for a signal about the whole run.
        seq: Int = signal.call.map(|call| call.seq),
        /// The `seq` of the first failure that the call is a retry of, else its own.
        episode: Int = signal.call.map(|call| story.episode(call)),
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
        /// That parameter's value, if `keep_parameters` keeps it.
        value: Name = signal.call.and_then(|call| call.kept_value(signal.parameter)),
        /// More about it, such as the rule that was broken.
        detail: Name = signal.detail.as_deref(),
        /// A count or size that goes with it.
        amount: Float = signal.amount,
        /// The calls that it wasted.
        wasted: Int = signal.wasted,
        of_waste: OfWaste = (run, signal.wasted_tokens(story)),
        /// The call failed, and the attempt after the first failure of its episode did not fix that.
        unrecovered: Flag = signal.call.is_some_and(|call| story.is_unrecovered(call)),
        /// The run died of it.
        fatal: Flag = signal.is_fatal(story),
        /// As in `calls`.
        error_class: Name = signal.call.and_then(|call| call.error_class).map(name),
        /// The template of the call's error, or of the error that ended the run.
        error_template: Name = signal.error_template(),
        /// The hash of the tools offered in the run's first turn.
        toolset: Name = run.responses.iter().take(1).find_map(|response| response.offered).map(|offered| offered.hash),
        /// The model of the run's first turn.
        run_model: Name = run.model,
        /// How many calls the run holds.
        run_calls: Int = run.calls.len(),
        /// The run's verdict; null where the run has an injected fault.
        run_success: Flag = run.success.filter(|_| !is_faulted),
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
        let (story, mut notes) = (Story::of(run.run, run.ended, &run.tokens), Notes::default());
        path::note(&story, &mut notes);
        for (call, _) in story.first_failures() {
            notes.on(call, FIRST_FAILURE).detail(name(call.reaction.unwrap_or(Reaction::Unknown)));
        }
        PATTERNS.iter().for_each(|(_, note)| note(&story, &mut notes));
        let unrecovered = run.calls.iter().any(|call| call.recovered == Some(false) && !call.fault_injected);
        let is_faulted = run.has_injected_fault();
        for signal in notes.0.iter().filter(|signal| !signal.call.map_or(is_faulted, |call| call.fault_injected)) {
            self.put(run, &story, unrecovered, is_faulted, signal);
        }
    }
}
