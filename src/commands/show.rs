use std::process::ExitCode;

use callgauge_analyzer::text::{count, counted, duration, rough_money, shortened};
use callgauge_analyzer::timeline::{Step, Timeline};
use callgauge_model::Time;
use itertools::Itertools;

use crate::context::Context;
use crate::terminal::{self, Cell, Format, Page, Table, Tone};

/// Show one run turn by turn, with each failure and what followed it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge show 8bec8757
  callgauge show ticket-4711 --format json | jq '.calls[] | select(.outcome == \"error\")'")]
pub struct Args {
    /// The run's id, the id of one of its traces, enough of the start of either, or the id of its task
    run_id: String,
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let (engine, trace_url) = (context.engine().await?, context.config.trace_url.as_deref());
    let timeline = Timeline::of(&engine, &args.run_id, trace_url, Time::now()).await?;
    let Some(markup) = args.format.markup() else {
        terminal::print_json(&timeline)?;
        return Ok(ExitCode::SUCCESS);
    };
    let mut page = Page::new(markup);
    page.heading(&format!("Run {}", timeline.run_id));
    about(&timeline).iter().filter(|line| !line.is_empty()).for_each(|line| page.paragraph(Tone::Plain, line));
    if !timeline.calls.is_empty() {
        page.gap();
        page.table(calls(&timeline));
    }
    if let Some(url) = &timeline.url {
        page.gap();
        page.paragraph(Tone::Accent, &format!("Content: {url}"));
    }
    terminal::print(page)?;
    Ok(ExitCode::SUCCESS)
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().join(" · ")
}

fn about(run: &Timeline) -> [String; 5] {
    let named = |name: &str, value: &Option<String>| value.as_ref().map(|value| format!("{name} {value}"));
    let listed = |name: &str, tools: &[String]| (!tools.is_empty()).then(|| format!("{name} {}", tools.join(", ")));
    let failures = run.calls.iter().filter(|call| call.error_class.is_some()).count() as u64;
    let verdict = match (run.success, run.completed) {
        (Some(true), _) => "the task succeeded",
        (Some(false), _) => "the task failed",
        _ if run.open => "still open",
        (None, Some(true)) => "completed, with no verdict",
        (None, Some(false)) => "ended in an error",
        (None, None) => "no verdict",
    };
    [
        joined([
            Some(run.time.clone()),
            run.duration_ms.map(duration),
            named("team", &run.team),
            named("service", &run.service),
            named("version", &run.version),
            named("environment", &run.environment),
        ]),
        joined([
            named("agent", &run.agent),
            named("model", &run.model),
            named("task", &run.task_id),
            named("user", &run.principal),
            named("trace", &run.trace_id.clone().filter(|trace| *trace != run.run_id)),
        ]),
        joined([
            Some(format!("{}, {} failed", counted(run.calls.len() as u64, "call"), count(failures))),
            Some(verdict.to_owned()),
            run.input_tokens
                .zip(run.output_tokens)
                .map(|(read, wrote)| format!("{} tokens in, {} out", count(read), count(wrote))),
            run.cost.map(rough_money),
            run.has_gaps.then(|| "spans or attributes are missing".to_owned()),
        ]),
        joined([
            (run.ending != "unknown").then(|| format!("ending: {}", run.ending)),
            run.ending_template.as_ref().map(|template| format!("\"{template}\"")),
        ]),
        joined([listed("wrongly called:", &run.wrong_tools), listed("expected and not called:", &run.missed_tools)]),
    ]
}

fn calls(run: &Timeline) -> Table {
    let has_agents = !run.calls.iter().map(|call| &call.agent).all_equal();
    let has_policy = run.calls.iter().any(|call| call.policy_decision.is_some());
    // Where only the model's messages were recorded, no call is known not to have run.
    let untimed = if run.calls.iter().any(|call| call.executed) { "not run" } else { "" };
    let table = Table::default().right(["turn", "call", "at"]).left(has_agents.then_some("agent"));
    let mut table =
        table.left(["tool", "outcome"]).right(["took", "tokens"]).left(["tier"]).left(has_policy.then_some("policy"));
    for turn in run.calls.chunk_by(|one, next| one.turn == next.turn) {
        for (place, call) in turn.iter().enumerate() {
            let turn = if place == 0 { call.turn.to_string() } else { String::new() };
            let when = [turn, call.seq.to_string(), call.offset_ms.map(duration).unwrap_or_default()];
            let agent = has_agents.then(|| call.agent.clone().unwrap_or_default().into());
            let action = call.action.as_ref().map(|action| format!(" ({action})")).unwrap_or_default();
            let nesting = "> ".repeat(call.sub_agents.len());
            let tool = format!("{nesting}{}{action}", shortened(call.tool.as_deref().unwrap_or("(no name)"), 48));
            let tone = if call.outcome == "ok" { Tone::Plain } else { Tone::Warning };
            let took = if call.executed { call.duration_ms.map(duration).unwrap_or_default() } else { untimed.into() };
            let guess = if call.tier_basis == Some("guess") { " (guess)" } else { "" };
            let tier = format!("{}{guess}", call.tier.unwrap_or_default());
            let outcome = if call.outcome == "ok" && call.no_data == Some(true) { "ok, no data" } else { call.outcome };
            let about = if call.tokens_estimated { "~" } else { "" };
            let tokens = call.result_tokens.map(|tokens| format!("{about}{}", count(tokens))).unwrap_or_default();
            let outcome = Cell::new(call.error_class.unwrap_or(outcome), tone);
            let what = [tool.into(), outcome, took.into(), tokens.into(), tier.into()];
            let when = when.map(|text| Cell::new(text, Tone::Faint));
            table.row(when.into_iter().chain(agent).chain(what).chain(has_policy.then(|| call.policy().into())));
            table.remark(remark(call, run));
        }
    }
    table
}

/// The values that were kept, what went wrong, and what the model did about it.
fn remark(call: &Step, run: &Timeline) -> String {
    let next = call.next_attempt.map(|seq| format!(" in call {seq}")).unwrap_or_default();
    let recovered = call.recovered.map_or("", |recovered| if recovered { ": recovered" } else { ": not recovered" });
    let message = [call.error_type.clone(), call.error_template.as_ref().map(|template| format!("\"{template}\""))];
    let message = Some(message.into_iter().flatten().join(" ")).filter(|message| !message.is_empty());
    let opening = [call.fault_injected.then(|| "injected fault".to_owned()), message];
    let rejections = call.rejections.iter().map(|fault| Some(fault.to_string()));
    let reaction = call.reaction.map(|reaction| format!("then {reaction}{next}{recovered}"));
    let kept = call.kept_values.iter().map(|(name, value)| Some(format!("{name} = {value}")));
    let trace = call.trace_id.as_ref().filter(|_| call.failed() && call.trace_id != run.trace_id);
    joined(kept.chain(opening).chain(rejections).chain([reaction, trace.map(|trace| format!("trace {trace}"))]))
}
