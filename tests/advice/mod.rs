//! Advice on simulated agents, from OTLP through the real binary.

mod agents;
mod audit;
mod causes;
mod commands;
mod early;
mod endings;
mod faint;
mod findings;
mod shop;

use callgauge_analyzer::advice::{Pattern, reference};
use serde_json::{Value, json};

use self::shop::{Run, Telemetry, healthy, simulate};
use crate::support::Scratch;

const RUNS: u64 = 120;

#[track_caller]
fn advice(store: &Scratch, options: &[&str]) -> Vec<Value> {
    serde_json::from_value(store.json(&[&["advise"], options].concat())).unwrap()
}

fn ids(findings: &[Value]) -> Vec<&str> {
    findings.iter().map(|finding| finding["id"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_sql_reproduces(store: &Scratch, finding: &Value) {
    let figures =
        json!({"count": finding["count"], "total": finding["total"], "runs_affected": finding["runs_affected"]});
    assert_eq!(store.sql(finding["sql"].as_str().unwrap()), [figures], "{finding:#}");
}

/// The store has this one finding, and its SQL gives its figures.
#[track_caller]
fn assert_finds(store: &Scratch, id: &str) -> Value {
    let mut findings = advice(store, &[]);
    assert_eq!(ids(&findings), [id], "{}", store.run(&["advise"]));
    assert_sql_reproduces(store, &findings[0]);
    findings.remove(0)
}

#[track_caller]
fn assert_silent(store: &Scratch) {
    let page = store.run(&["advise"]);
    assert!(page.starts_with("Nothing to fix") && !page.contains("Resolved"), "{page}");
}

fn check(agent: fn(&mut Run, bool), id: &str, telemetries: &[Telemetry]) {
    for (seed, &telemetry) in (1..).zip(telemetries) {
        assert_finds(&simulate(seed, RUNS, telemetry, |run| agent(run, true)), id);
    }
    assert_silent(&simulate(3, RUNS, Telemetry::Full, |run| agent(run, false)));
}

const ANY: &[Telemetry] = &[Telemetry::Full, Telemetry::Bare];
/// For what shows only in the messages or the verdicts.
const FULL: &[Telemetry] = &[Telemetry::Full];

macro_rules! patterns {
    ($($agent:ident: $id:literal, $telemetries:ident;)*) => {
        const TESTED: &[&str] = &[$($id),*];

        mod the_defect_is_the_only_finding_and_its_near_miss_is_silent {
            $(#[test]
            fn $agent() {
                super::check(super::agents::$agent, $id, super::$telemetries);
            })*
        }
    };
}

patterns! {
    tighten_schema: "tighten-schema:refund_order.reason", ANY;
    validate_before_acting: "validate-before-acting:refund_order.amount", ANY;
    feed_errors_back: "feed-errors-back:refund_order", ANY;
    state_business_rules: "state-business-rules:refund_order", ANY;
    actionable_errors: "actionable-errors:refund_order", ANY;
    retry_correctable_errors: "retry-correctable-errors", ANY;
    name_empty_results: "name-empty-results:get_stock", ANY;
    mark_permanent_errors: "mark-permanent-errors:get_stock", ANY;
    retry_in_the_tool: "retry-in-the-tool/too-soon:get_stock", ANY;
    idempotency_keys: "idempotency-keys:refund_order", ANY;
    budget_the_loop: "budget-the-loop/stuck:get_delivery", ANY;
    split_tool: "split-tool:manage_order.action", ANY;
    merge_tools: "merge-tools:checkout_cart", ANY;
    distinguish_tools: "distinguish-tools/invented:lookup_order", ANY;
    use_ids_from_results: "use-ids-from-results:get_order.order_id", FULL;
    trim_results: "trim-results:search_products", ANY;
    validate_results: "validate-results:get_stock", ANY;
    design_fallback: "design-fallback:get_stock", ANY;
    gate_risky_tools: "gate-risky-tools/no-decision:refund_order", ANY;
    distrust_results: "distrust-results:search_products", ANY;
    keep_secrets_out: "keep-secrets-out:get_order", ANY;
    use_a_fixed_workflow: "use-a-fixed-workflow", FULL;
    finish_every_run: "finish-every-run/model-error", ANY;
    repair_the_tool: "repair-the-tool:get_label", ANY;
    fix_recurring_errors: "fix-recurring-errors/command-not-found:shell", ANY;
    page_results: "page-results:search_products", ANY;
    speed_up_the_tool: "speed-up-the-tool:get_stock", ANY;
    instrument_first: "instrument-first", FULL;
}

#[test]
fn every_pattern_has_a_defect_and_a_page() {
    let store = Scratch::new();
    for pattern in Pattern::all() {
        assert!(TESTED.iter().any(|id| Pattern::named(id).unwrap().id == pattern.id), "{}", pattern.id);
        assert!(pattern.page().iter().all(|(_, text)| text.len() > 4), "{}", pattern.id);
    }
    assert!(store.run(&["explain", "Tighten_Schema"]).contains("Stays silent on"));
    assert!(store.refuse(&["explain", "tigten-schema"]).contains("did you mean `tighten-schema`"));
}

#[test]
fn the_patterns_page_is_up_to_date() {
    crate::support::generated::assert_current("patterns.md", "", &reference());
}

#[test]
fn healthy_agents_have_nothing_to_fix() {
    for (seed, runs, telemetry) in [(1, 100, Telemetry::Full), (2, 100, Telemetry::Bare), (3, 2_000, Telemetry::Bare)] {
        assert_silent(&simulate(seed, runs, telemetry, healthy));
    }
}

#[test]
#[ignore = "minutes in a debug build"]
fn healthy_agents_have_nothing_to_fix_whatever_the_seed_or_size() {
    (10..110).for_each(|seed| assert_silent(&simulate(seed, 100, Telemetry::Full, healthy)));
    assert_silent(&simulate(1, 100_000, Telemetry::Bare, healthy));
}
