//! The catalogue: a file a pattern, with its signals, thresholds, finding and page.
//!
//! To add one, write its file, list it here, and give it a defect and a near miss in `tests/advice`.

mod actionable_errors;
mod budget_the_loop;
mod design_fallback;
mod distinguish_tools;
mod distrust_results;
mod feed_errors_back;
mod finish_every_run;
mod fix_recurring_errors;
mod gate_risky_tools;
mod idempotency_keys;
mod instrument_first;
mod keep_secrets_out;
mod mark_permanent_errors;
mod merge_tools;
mod name_empty_results;
mod page_results;
mod prelude;
mod repair_the_tool;
mod retry_correctable_errors;
mod retry_in_the_tool;
mod speed_up_the_tool;
mod split_tool;
mod state_business_rules;
mod tighten_schema;
mod trim_results;
mod use_a_fixed_workflow;
mod use_ids_from_results;
mod validate_before_acting;
mod validate_results;

use super::pattern::Pattern;

pub use self::instrument_first::INSTRUMENT_FIRST;

pub static PATTERNS: [&Pattern; 28] = [
    &validate_before_acting::PATTERN,
    &idempotency_keys::PATTERN,
    &gate_risky_tools::PATTERN,
    &distrust_results::PATTERN,
    &keep_secrets_out::PATTERN,
    &finish_every_run::PATTERN,
    &repair_the_tool::PATTERN,
    &fix_recurring_errors::PATTERN,
    &feed_errors_back::PATTERN,
    &retry_correctable_errors::PATTERN,
    &actionable_errors::PATTERN,
    &design_fallback::PATTERN,
    &tighten_schema::PATTERN,
    &state_business_rules::PATTERN,
    &name_empty_results::PATTERN,
    &mark_permanent_errors::PATTERN,
    &retry_in_the_tool::PATTERN,
    &budget_the_loop::PATTERN,
    &split_tool::PATTERN,
    &merge_tools::PATTERN,
    &distinguish_tools::PATTERN,
    &use_ids_from_results::PATTERN,
    &trim_results::PATTERN,
    &page_results::PATTERN,
    &speed_up_the_tool::PATTERN,
    &validate_results::PATTERN,
    &use_a_fixed_workflow::PATTERN,
    &instrument_first::PATTERN,
];
