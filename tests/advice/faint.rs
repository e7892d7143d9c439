//! Defects that are easy to overlook: rare ones, and those in words that callgauge does not know.

use serde_json::json;

use super::shop::{Run, Telemetry, simulate, tool};
use super::{RUNS, assert_finds, assert_silent};
use crate::support::Scratch;

const OWN_WORDS: &str = "The kiln wants two days of notice";

/// An agent that does `odd` in one run of `every`, and nothing else wrong.
fn one_run_in(every: u64, odd: impl Fn(&mut Run)) -> Scratch {
    simulate(7, RUNS, Telemetry::Bare, |run| {
        run.tools.push(tool("fare", "Charges the card.", json!({"order_id": {"type": "string"}})));
        run.tools.push(tool("postage", "Post rates by weight.", json!({"order_id": {"type": "string"}})));
        run.ok("search_products", &json!({"query": "pan"}));
        run.ok("get_order", &run.of_order());
        match run.number.is_multiple_of(every) {
            true => odd(run),
            false => {
                run.ok("get_stock", &json!({"item": "pan"}));
                run.ok("refund_order", &run.refund("late"));
            }
        }
    })
}

#[test]
fn a_modest_rate_shows_in_a_small_store_where_the_other_tools_are_quiet() {
    let null = one_run_in(15, |run| run.gets("get_stock", &json!({"item": "pan"}), json!(null)));
    assert_finds(&null, "name-empty-results:get_stock");
}

#[test]
fn a_few_refunds_repeated_after_a_timeout_are_unsafe() {
    let store = one_run_in(40, |run| {
        run.fails("refund_order", &run.refund("late"), "Request timed out");
        run.ok("refund_order", &run.refund("late"));
    });
    assert_finds(&store, "idempotency-keys:refund_order");
}

#[test]
fn a_description_shows_a_mutation_whose_name_has_no_verb() {
    let twice = |name: &str| one_run_in(10, |run| (0..2).for_each(|_| run.ok(name, &run.of_order())));
    assert_finds(&twice("fare"), "idempotency-keys:fare");
    assert_silent(&twice("postage"));
}

#[test]
fn a_mutations_refusal_in_its_own_words_is_a_rule_unless_the_same_call_then_works() {
    let refused = one_run_in(5, |run| {
        run.ok("get_stock", &json!({"item": "pan"}));
        run.loses("refund_order", &run.refund("late"), OWN_WORDS);
    });
    assert_finds(&refused, "state-business-rules:refund_order");
    assert_silent(&one_run_in(5, |run| {
        run.ok("get_stock", &json!({"item": "pan"}));
        run.fails("refund_order", &run.refund("late"), OWN_WORDS);
        run.ok("refund_order", &run.refund("late"));
    }));
}

#[test]
fn a_tool_that_often_fails_in_unknown_words_is_not_called_healthy() {
    let store = one_run_in(5, |run| run.loses("get_stock", &json!({"item": "pan"}), OWN_WORDS));
    assert_finds(&store, "fix-recurring-errors/the-wants-two-days-of-notice:get_stock");
    let scattered = one_run_in(5, |run| {
        let reason = format!(
            "The kiln wants {} days",
            ["two", "three", "four", "five", "six", "ten"][run.number as usize / 5 % 6]
        );
        run.loses("get_stock", &json!({"item": "pan"}), &reason);
    });
    assert_finds(&scattered, "instrument-first/unclassified:get_stock");
}
