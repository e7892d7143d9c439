//! Runs the examples of every built-in rule.

use std::collections::HashSet;

use super::super::rules::{RuleSet, TextRule};
use super::super::{codes, faults, instructions, prefix, prose, wording};
use super::*;

/// Checks that `decide` picks each rule for its `matches`, and for none of its `misses`.
#[track_caller]
fn run_examples<T: 'static>(set: &RuleSet<T>, decide: impl Fn(&str) -> Option<&'static TextRule<T>>) {
    let (mut ids, mut wrong) = (HashSet::new(), Vec::new());
    for rule in &set.rules {
        assert!(ids.insert(&rule.id), "two rules are called {}", rule.id);
        assert!(!rule.source.is_empty(), "{} names no source", rule.id);
        assert!(!rule.matches.is_empty() && !rule.misses.is_empty(), "{} lacks an example", rule.id);
        for (example, must_match) in
            rule.matches.iter().map(|it| (it, true)).chain(rule.misses.iter().map(|it| (it, false)))
        {
            let decided = decide(example).map(|decided| &decided.id);
            if (decided == Some(&rule.id)) != must_match {
                wrong.push(format!("{}: {example:?} is decided by {decided:?}", rule.id));
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn each_rule_for_outcomes_decides_its_examples() {
    run_examples(&prefix::RULES, |text| prefix::first_rule(None, text));
    run_examples(&prefix::CLAUSES, |text| prefix::first_rule(None, text));
    run_examples(&prose::SUFFIXES, |text| prose::last_rule(None, text));
    run_examples(&prose::EXIT_CODES, |text| prose::EXIT_CODES.first(text));
    run_examples(&prose::NOTES, |text| Some(prose::NOTES.search(text).next()?.0));
    run_examples(&instructions::RULES, |text| Some(instructions::RULES.search(text).next()?.0));
}

#[test]
fn each_rule_for_causes_decides_its_examples() {
    run_examples(&wording::RULES, |text| wording::RULES.first(text));
    run_examples(&codes::RULES, |text| codes::RULES.first(text));
    run_examples(&faults::RULES, |text| faults::RULES.first(text));
}

#[test]
fn what_a_failure_rule_matches_is_a_failure_and_its_near_misses_are_not() {
    let prefixes = prefix::RULES.rules.iter().chain(&prefix::CLAUSES.rules).filter(|rule| rule.says.is_failure());
    let examples = prefixes.map(|rule| (&rule.matches, &rule.misses));
    let rows = examples.chain(prose::SUFFIXES.rules.iter().map(|rule| (&rule.matches, &rule.misses))).flat_map(
        |(matches, misses)| {
            matches.iter().map(|it| (it.as_str(), true)).chain(misses.iter().map(|it| (it.as_str(), false)))
        },
    );
    check(rows, fails);
}

#[test]
fn each_rule_for_exit_codes_reads_the_code_in_its_examples() {
    let examples = prose::EXIT_CODES.rules.iter().flat_map(|rule| &rule.matches);
    check(examples.map(|example| (example.as_str(), true)), |text| prose::exit_code(text) == Some("3"));
}
