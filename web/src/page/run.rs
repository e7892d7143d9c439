//! One run, turn by turn.

use std::collections::HashSet;

use itertools::Itertools;
use maud::{Markup, html};

use super::address::Links;
use super::parts::{
    badge, bar, empty, facts, folded, from_rfc3339, link, name, run_name, section, trace_link, warnings, words,
};
use super::runs::result;
use callgauge_analyzer::text::{count, counted, duration, plain, rough_count, rough_money};
use callgauge_analyzer::timeline::{Step, Timeline};

/// The others are folded away.
const FAILURES_SHOWN: usize = 8;

/// What each call of a run is shown with.
struct Calls<'a> {
    /// The run's length, in milliseconds.
    length: f64,
    has_agents: bool,
    /// Whether any tool's execution was recorded. If none was, no call is known not to have run.
    has_executions: bool,
    anchors: &'a str,
    links: &'a Links,
}

/// The ids of its calls start with `anchors`, since a file holds several runs.
pub fn view(run: &Timeline, anchors: &str, links: &Links) -> Markup {
    let ends = run.calls.iter().filter_map(|call| Some(call.offset_ms? + call.duration_ms.unwrap_or_default()));
    let length = ends.chain(run.duration_ms).fold(f64::MIN_POSITIVE, f64::max);
    let has_agents = !run.calls.iter().filter(|call| call.sub_agents.is_empty()).map(|call| &call.agent).all_equal();
    let links = &links.within(&[("team", run.team.as_deref())]);
    let calls =
        Calls { length, has_agents, has_executions: run.calls.iter().any(|call| call.executed), anchors, links };
    let has_trace = run.trace_id.is_some() || run.calls.iter().any(|call| call.trace_id.is_some());
    html! {
        header.title {
            h1 {
                span.faint { "Run " } (run_name(&run.run_id)) " " (result(run.success, run.open, run.ending, run.completed))
            }
            p.faint {
                @if run.url.is_some() {
                    (trace_link(run.url.as_deref(), "Open the trace, with its content"))
                } @else if !has_trace {
                    "This run was recorded without a trace."
                } @else if run.calls.iter().all(|call| call.url.is_none()) {
                    "Set " code { "trace_url" } " to link to its content."
                }
            }
        }
        div.card.padded { div.large { (counts(run)) } (about(run)) }
        @if run.has_gaps { (warnings(&["Spans or attributes are missing from this run, so calls may be too.".into()])) }
        (calls.failures(run))
        (section("Calls", html! {}, html! {
            @if run.calls.is_empty() {
                (empty("This run called no tool."))
            } @else {
                div.card { (calls.turns(&run.calls.iter().collect_vec(), 0)) }
            }
        }))
    }
}

fn counts(run: &Timeline) -> Markup {
    let calls = |picked: fn(&Step) -> bool| {
        Some(html! { (count(run.calls.iter().filter(|call| picked(call)).count() as u64)) })
    };
    let wasted: u64 = run.calls.iter().filter(|call| !call.fault_injected).filter_map(|call| call.wasted_tokens).sum();
    facts([
        ("Ending", Some(html! { @if run.open { "not yet" } @else { (words(run.ending)) } })),
        ("Calls", calls(|_| true)),
        ("Failed", calls(Step::failed)),
        ("Invalid", calls(|call| call.validity == "invalid")),
        ("Unrecovered", calls(|call| call.recovered == Some(false) && !call.fault_injected)),
        ("Took", run.duration_ms.map(|millis| html! { (duration(millis)) })),
        ("Cost", run.cost.map(|cost| html! { (rough_money(cost)) })),
        ("Tokens wasted", (wasted > 0).then(|| html! { (rough_count(wasted)) })),
    ])
}

fn about(run: &Timeline) -> Markup {
    let named = |value: &Option<String>| value.as_deref().map(|value| name(Some(value)));
    let tools = |tools: &[String]| (!tools.is_empty()).then(|| name(Some(&tools.join(", "))));
    let tokens = run.input_tokens.zip(run.output_tokens);
    facts([
        ("Ended with", named(&run.ending_template)),
        ("Started", from_rfc3339(&run.time).map(|time| html! { (time.format("%-d %b %Y, %T")) })),
        ("Team", named(&run.team)),
        ("Environment", named(&run.environment)),
        ("Service", named(&run.service)),
        ("Version", named(&run.version)),
        ("Agent", named(&run.agent)),
        ("Model", named(&run.model)),
        ("Task", named(&run.task_id)),
        ("User", named(&run.principal)),
        ("Tokens", tokens.map(|(read, wrote)| html! { (count(read)) " in, " (count(wrote)) " out" })),
        ("Trace", run.trace_id.as_deref().filter(|trace| *trace != run.run_id).map(run_name)),
        ("Wrongly called", tools(&run.wrong_tools)),
        ("Expected, and not called", tools(&run.missed_tools)),
    ])
}

impl Calls<'_> {
    fn anchor(&self, seq: u32) -> String {
        format!("{}call-{seq}", self.anchors)
    }

    fn link_to(&self, seq: u32) -> Markup {
        html! { a href={ "#" (self.anchor(seq)) } { "call " (seq) } }
    }

    /// Links to the calls that failed or were invalid. Those that the next attempt did not fix come first.
    fn failures(&self, run: &Timeline) -> Markup {
        let failed = run.calls.iter().filter(|call| call.failed() || call.validity == "invalid");
        let failed = failed.sorted_by_key(|call| call.recovered != Some(false)).collect_vec();
        let list = |calls: &[&Step]| {
            html! {
                ul.card.failures {
                    @for call in calls {
                        li {
                            (self.link_to(call.seq)) " " (name(call.tool.as_deref())) " "
                            (badge("bad", &words(call.error_class.unwrap_or("invalid arguments")))) " "
                            @if call.recovered == Some(false) { span.bad { "unrecovered " } }
                            span.faint { (name(call.error_template.as_deref())) }
                        }
                    }
                }
            }
        };
        html! {
            @if !failed.is_empty() {
                (section("Failures", html! {}, folded(&failed, FAILURES_SHOWN, "call", self.links, list)))
            }
        }
    }

    /// One agent's turns. It lies `depth` sub-agents deep, and `calls` holds those of its own sub-agents too. Each of
    /// them is shown whole, under the call that started it or else where it began.
    fn turns(&self, calls: &[&Step], depth: usize) -> Markup {
        let number = |call: &Step| call.sub_agents.get(depth).map(|agent| agent.number);
        let inner = calls.iter().filter_map(|call| Some((number(call)?, *call))).into_group_map();
        let own: HashSet<u32> = calls.iter().filter(|call| number(call).is_none()).map(|call| call.seq).collect();
        let starter = |call: &Step| call.sub_agents.get(depth)?.started_by.filter(|seq| own.contains(seq));
        let firsts =
            calls.iter().copied().filter(|call| number(call).is_none_or(|number| inner[&number][0].seq == call.seq));
        let (started, placed): (Vec<_>, Vec<_>) = firsts.partition(|call| starter(call).is_some());
        let started = started.into_iter().into_group_map_by(|call| starter(call));
        let sub_agent = |first: &Step| {
            let calls = number(first).map_or(&[][..], |number| &inner[&number]);
            let agent = calls.iter().min_by_key(|call| call.sub_agents.len()).and_then(|call| call.agent.as_deref());
            html! {
                div.nested {
                    h3 { "Sub-agent " (name(agent)) " · " (counted(calls.len() as u64, "call")) }
                    (self.turns(calls, depth + 1))
                }
            }
        };
        html! {
            ol.turns aria-label="Turns" {
                @for turn in placed.chunk_by(|one, next| (one.turn, number(one)) == (next.turn, number(next))) {
                    li {
                        @if number(turn[0]).is_some() {
                            (sub_agent(turn[0]))
                        } @else {
                            h3 { "Turn " (turn[0].turn) }
                            div {
                                @for call in turn {
                                    (self.call(call))
                                    @for first in started.get(&Some(call.seq)).into_iter().flatten() { (sub_agent(first)) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }

    fn call(&self, call: &Step) -> Markup {
        let tone = match call.outcome {
            "ok" => "good",
            "error" => "bad",
            _ => "warn",
        };
        let tool = call.tool.as_deref();
        html! {
            div id=(self.anchor(call.seq)) class={ "call is-" (tone) } {
                p.what {
                    span.seq { (call.seq) }
                    strong { @if tool.is_some() { (link(self.links.narrowed("tool", tool), name(tool))) } @else { "No name" } }
                    @if let Some(action) = &call.action { " " (name(Some(action))) }
                    @if call.arguments_hash.is_some() { code.faint { "(" (plain(&call.parameters.join(", "))) ")" } }
                    " " (badge(tone, &words(call.error_class.unwrap_or(call.outcome))))
                    @if call.fault_injected { " " (badge("warn", "injected fault")) }
                    @if let Some(tier) = call.tier.filter(|tier| *tier != "read") {
                        " " span.faint { (tier) @if call.tier_basis == Some("guess") { " (guess)" } }
                    }
                    @if self.has_agents && call.agent.is_some() { span.faint { " by " (name(call.agent.as_deref())) } }
                }
                div.when {
                    @if let Some(offset) = call.offset_ms {
                        (bar(offset / self.length, call.duration_ms.unwrap_or_default() / self.length))
                    }
                    span.faint {
                        @if call.executed { (call.duration_ms.map(duration).unwrap_or_default()) } @else if self.has_executions { "not run" }
                    }
                    (trace_link(call.url.as_deref(), "trace"))
                }
                (explanation(call, call.next_attempt.map(|seq| self.link_to(seq))))
            }
        }
    }
}

/// What went wrong, and what the model did about it.
fn explanation(call: &Step, next_attempt: Option<Markup>) -> Markup {
    let message = [&call.error_type, &call.error_template].into_iter().flatten().join(": ");
    let values = call.kept_values.iter().map(|(name, value)| format!("{name} = {value}")).join(", ");
    let rejections = html! { @for fault in &call.rejections { div { (name(Some(&fault.to_string()))) } } };
    let reaction = |reaction: &str| {
        html! {
            (words(reaction))
            @if let Some(next) = &next_attempt { " in " (next) }
            @match call.recovered {
                Some(true) => { ", and " span.good { "recovered" } }
                Some(false) => { ", and " span.bad { "did not recover" } }
                None => {}
            }
        }
    };
    facts([
        ("Values", (!values.is_empty()).then(|| name(Some(&values)))),
        ("Error", (!message.is_empty()).then(|| name(Some(&message)))),
        ("Rejected", (!call.rejections.is_empty()).then_some(rejections)),
        ("Policy", call.policy_decision.map(|_| html! { (call.policy()) })),
        ("Then", call.reaction.map(reaction)),
    ])
}
