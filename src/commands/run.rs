//! `callgauge run`: a command behind the model proxy, and then the report on what it did.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::process::{ExitCode, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use callgauge_analyzer::Filter;
use callgauge_model::Time;
use callgauge_proxy::child::{Child, Ended, Signals, exit_as};
use callgauge_proxy::launch::{Environment, Launch};
use callgauge_proxy::model::{Reader, Relay, Trial};
use callgauge_proxy::recorder::new_span_id;

use super::proxy::options::{FaultOptions, Recording};
use crate::context::Context;
use crate::terminal::{self, note};

/// The command has gone, so a request that is still in flight has no reader.
const DRAIN_TIME: Duration = Duration::from_millis(200);

const NO_TRAFFIC: &str = "No model traffic came: the command sent no request through the proxy. Its SDK must take its \
    address from OPENAI_BASE_URL, ANTHROPIC_BASE_URL or GOOGLE_GEMINI_BASE_URL, and not from its own code or settings. \
    Otherwise, point it at `callgauge proxy model`.";

/// Run an agent with no instrumentation, record its tool calls, and report on them
///
/// The SDKs' base-URL variables are pointed at a proxy on loopback. The report goes to standard error, and the exit
/// code is the command's.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge run -- python agent.py
  callgauge run --fault 'get_order:timeout' --environment test -- node agent.js
  callgauge run --repeat 5 --exit-is-verdict --task refund -- ./eval.sh")]
pub struct Args {
    /// Run the command N times as one task. Each time is one run
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroU32>,
    /// Count the command as one run, which succeeded if it exits with 0
    #[arg(long)]
    exit_is_verdict: bool,
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", help = "The program and its arguments")]
    command: Vec<OsString>,
    #[command(flatten)]
    recording: Recording,
    #[command(flatten)]
    faults: FaultOptions,
}

pub async fn run(mut args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let (start, faults, mut signals) = (Time::now(), Arc::new(args.faults.faults(&context)?), Signals::watch()?);
    if args.repeat.is_some() {
        args.recording.task.get_or_insert_with(|| format!("task-{}", new_span_id()));
    }
    let recorder = args.recording.start(Reader::default(), &context).await?;
    let (relay, mut listeners) = (Relay::new(recorder.queue(), faults.clone()), Vec::new());
    let mut listen = |route| {
        let listener = relay.listen(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), &[], route)?;
        Ok(listeners.push_mut(listener).address)
    };
    let before = Environment::current();
    let launch = Launch::prepare(&args.command, &before, &mut listen).context("cannot start the proxy")?;
    launch.notes.iter().for_each(note);

    let status = repeat(&args, &launch, &before, &relay, &mut signals).await;
    futures::future::join_all(listeners.into_iter().map(|it| it.stop(tokio::time::sleep(DRAIN_TIME)))).await;
    recorder.finish().await;
    let status = status?;
    if relay.requests() == 0 {
        note(NO_TRAFFIC);
    } else {
        faults.finish();
    }
    if args.recording.export.is_none() && (relay.requests() > 0 || args.has_trials()) {
        tokio::select! {
            reported = report(&context, args.recording.filter(start)) => {
                reported.unwrap_or_else(|error| note(format_args!("There is no report: {error:#}")));
            }
            () = signals.stop_asked() => {}
        }
    }
    Ok(exit_as(status))
}

impl Args {
    fn has_trials(&self) -> bool {
        self.repeat.is_some() || self.exit_is_verdict
    }
}

/// Runs the command as often as asked, and gives its first failure, else its success. A signal to stop ends the
/// repeats, and leaves the trial that it met without a verdict.
async fn repeat(
    args: &Args,
    launch: &Launch,
    before: &Environment,
    relay: &Relay,
    signals: &mut Signals,
) -> anyhow::Result<ExitStatus> {
    let mut first_failure = None;
    for _ in 0..args.repeat.map_or(1, NonZeroU32::get) {
        let trial = args.has_trials().then(Trial::starting_now).inspect(|trial| relay.start_trial(trial.clone()));
        let mut child = Child::spawn(&launch.words, |command| {
            command.envs(&launch.variables);
            // The agent's own telemetry then names the same run, so that a call which both report counts once.
            if let Some(trial) = &trial {
                const ATTRIBUTES: &str = "OTEL_RESOURCE_ATTRIBUTES";
                let others = before.get(ATTRIBUTES).map(|others| format!("{others},")).unwrap_or_default();
                command.env(ATTRIBUTES, format!("{others}callgauge.run.id={}", trial.run_id));
            }
        })?;
        let Ended { status, was_told_to_stop } = child.wait(signals).await?;
        if let Some(trial) = trial {
            relay.end_trial(trial, (args.exit_is_verdict && !was_told_to_stop).then_some(status.success()));
        }
        if was_told_to_stop {
            return Ok(status);
        }
        first_failure = first_failure.or((!status.success()).then_some(status));
    }
    Ok(first_failure.unwrap_or_default())
}

async fn report(context: &Context, filter: Filter) -> anyhow::Result<()> {
    let engine = context.analyzer().await?.engine(Time::now()).await?;
    terminal::print_to_stderr(super::report::screen(&engine, &filter, context).await?)?;
    note("This covers the runs of this command only. `callgauge report` covers all that are stored.");
    Ok(())
}
