//! `callgauge label --template`.

use std::io::Write;
use std::num::NonZeroUsize;

use callgauge_analyzer::Filter;
use callgauge_analyzer::labels::{RunToLabel, runs_to_label};
use callgauge_analyzer::text::{counted, plain};
use callgauge_collector::labels::{TemplateRow, template};
use itertools::Itertools;

use crate::commands::filters::note_misses;
use crate::context::Context;
use crate::terminal;

pub async fn print(filter: &Filter, sample: Option<NonZeroUsize>, context: &Context) -> anyhow::Result<()> {
    let engine = context.engine().await?;
    let runs = runs_to_label(&engine, filter, sample).await?;
    note_misses(filter, &engine, !runs.is_empty()).await?;

    // A draw under a condition does not count as random, since the condition may pick runs by how they went.
    let sampled = sample.is_some() && filter.condition.is_none();
    let how = match sample {
        Some(_) if sampled => ", drawn at random",
        Some(_) => ", not marked as sampled since --where chose them",
        None => "",
    };
    let note =
        format!("{}{how}. Fill in what you know, then run `callgauge label FILE`.", counted(runs.len() as u64, "run"));
    let rows = runs.into_iter().map(|run| row(run, context.config.trace_url.as_deref()));
    std::io::stdout().write_all(&template(rows, sampled)?)?;
    terminal::note(note);
    Ok(())
}

fn row(run: RunToLabel, trace_url: Option<&str>) -> TemplateRow {
    let shown = |text: Option<String>| plain(&text.unwrap_or_default()).into_owned();
    TemplateRow {
        run_id: run.run_id,
        time: run.started,
        service: shown(run.service),
        version: shown(run.version),
        recorded_task: shown(run.task_id),
        called_tools: shown(Some(run.tools.into_iter().flatten().unique().join(", "))),
        failures: run.failures,
        link: callgauge_analyzer::timeline::trace_link(trace_url, run.trace_id.as_deref()).unwrap_or_default(),
    }
}
