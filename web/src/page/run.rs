//! One run, turn by turn.

use itertools::Itertools;
use maud::{Markup, html};

use super::address::Links;
use super::parts::{badge, bar, empty, facts, from_rfc3339, link, name, trace_link, warnings, words};
use super::runs::verdict;
use callgauge_analyzer::text::{count, duration, plain};
use callgauge_analyzer::timeline::{Step, Timeline};

pub fn view(run: &Timeline, links: &Links) -> Markup {
    let named = |value: &Option<String>| value.as_deref().map(|value| name(Some(value)));
    let tools = |tools: &[String]| (!tools.is_empty()).then(|| name(Some(&tools.join(", "))));
    let tokens = run.input_tokens.zip(run.output_tokens);
    let about = facts([
        ("Started", from_rfc3339(&run.time).map(|time| html! { (time.format("%-d %b %Y, %T")) })),
        ("Took", run.duration_ms.map(|millis| html! { (duration(millis)) })),
        ("Environment", named(&run.environment)),
        ("Service", named(&run.service)),
        ("Version", named(&run.version)),
        ("Agent", named(&run.agent)),
        ("Model", named(&run.model)),
        ("Task", named(&run.task_id)),
        ("User", named(&run.principal)),
        ("Tokens", tokens.map(|(read, wrote)| html! { (count(read)) " in, " (count(wrote)) " out" })),
        ("Trace", named(&run.trace_id.clone().filter(|trace| *trace != run.run_id))),
        ("Wrongly called", tools(&run.wrong_tools)),
        ("Expected, and not called", tools(&run.missed_tools)),
    ]);
    let ends = run.calls.iter().filter_map(|call| Some(call.offset_ms? + call.duration_ms.unwrap_or_default()));
    let length = ends.chain(run.duration_ms).fold(f64::MIN_POSITIVE, f64::max);
    let has_agents = !run.calls.iter().map(|call| &call.agent).all_equal();
    html! {
        header.title {
            h1 { span.faint { "Run " } (name(Some(&run.run_id))) " " (verdict(run.success, run.open, run.completed)) }
            @if run.url.is_some() {
                p { (trace_link(run.url.as_deref(), "Open the trace, with its content")) }
            } @else {
                p.faint { "Set " code { "trace_url" } " to link to its content." }
            }
        }
        div.card.padded { (about) }
        @if run.has_gaps { (warnings(&["Spans or attributes are missing from this run, so calls may be too.".into()])) }
        @if run.calls.is_empty() {
            (empty("This run called no tool."))
        } @else {
            ol.card.turns aria-label="Turns" {
                @for turn in run.calls.chunk_by(|one, next| one.turn == next.turn) {
                    li {
                        h2 { "Turn " (turn[0].turn) }
                        div { @for step in turn { (call(step, length, has_agents, links)) } }
                    }
                }
            }
        }
    }
}

/// `length` is the run's, in milliseconds.
fn call(call: &Step, length: f64, has_agents: bool, links: &Links) -> Markup {
    let tone = match call.outcome {
        "ok" => "good",
        "error" => "bad",
        _ => "warn",
    };
    let tool = call.tool.as_deref();
    html! {
        div class={ "call is-" (tone) } {
            p.what {
                span.seq { (call.seq) }
                strong { @if tool.is_some() { (link(links.narrowed("tool", tool), name(tool))) } @else { "No name" } }
                @if let Some(action) = &call.action { " " (name(Some(action))) }
                @if call.arguments_hash.is_some() { code.faint { "(" (plain(&call.parameters.join(", "))) ")" } }
                " " (badge(tone, &words(call.error_class.unwrap_or(call.outcome))))
                @if call.fault_injected { " " (badge("warn", "injected fault")) }
                @if let Some(tier) = call.tier.filter(|tier| *tier != "read") {
                    " " span.faint { (tier) @if call.tier_basis == Some("guess") { " (guess)" } }
                }
                @if has_agents { span.faint { " by " (name(call.agent.as_deref())) } }
            }
            div.when {
                @if let Some(offset) = call.offset_ms {
                    (bar(offset / length, call.duration_ms.unwrap_or_default() / length))
                }
                span.faint {
                    @if call.executed { (call.duration_ms.map(duration).unwrap_or_default()) } @else { "not run" }
                }
            }
            (explanation(call))
        }
    }
}

/// What went wrong, and what the model did about it.
fn explanation(call: &Step) -> Markup {
    let message = [&call.error_type, &call.error_template].into_iter().flatten().join(": ");
    let rejections = html! { @for fault in &call.rejections { div { (name(Some(&fault.to_string()))) } } };
    let reaction = |reaction: &str| {
        html! {
            (words(reaction))
            @if let Some(seq) = call.next_attempt { " in call " (seq) }
            @match call.recovered {
                Some(true) => { ", and " span.good { "recovered" } }
                Some(false) => { ", and " span.bad { "did not recover" } }
                None => {}
            }
        }
    };
    facts([
        ("Error", (!message.is_empty()).then(|| name(Some(&message)))),
        ("Rejected", (!call.rejections.is_empty()).then_some(rejections)),
        ("Policy", call.policy_decision.map(|_| html! { (call.policy()) })),
        ("Then", call.reaction.map(reaction)),
    ])
}
