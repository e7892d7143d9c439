//! `callgauge demo`: the example agent's recorded runs, through the same import, labels and report as anyone's.

use std::io::Cursor;
use std::path::Path;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::Context as _;
use callgauge_analyzer::Filter;
use callgauge_analyzer::compare::Comparison;
use callgauge_collector::labels;
use callgauge_model::Time;
use callgauge_sample_traces::bundle::{self, AFTER, BEFORE};

use super::import::{self, Source};
use super::{advise, label, report, serve};
use crate::config::Config;
use crate::context::Context;
use crate::terminal::{self, Markup, Page};

/// Show the report on an example agent, and what taking its advice changed, with no set-up
///
/// The traces go into a temporary store, which is removed at the end. Your own data, key and settings play no part.
#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("version", |version| version.default_value(BEFORE)))]
#[command(mut_arg("cluster", |cluster| cluster.hide(true)))]
#[command(after_help = "Examples:
  callgauge demo                    an agent with badly designed tools, and the effect of fixing them
  callgauge demo --version 2.0.0    the report on the fixed version
  callgauge demo --serve            keep the store up, for the page, other commands and the API")]
pub struct Args {
    /// After the report, serve the store until stopped
    #[arg(long)]
    serve: bool,
    #[command(flatten)]
    report: report::Args,
    #[command(flatten, next_help_heading = "With --serve")]
    listening: serve::Listening,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(args.report.filters.filter()?.team.is_empty(), "the demo's store has no teams; leave out --team");
    let folder = tempfile::Builder::new().prefix("callgauge-demo-").tempdir().context("cannot make a scratch store")?;
    let context = scratch_context(folder.path())?;
    load_bundle(&context).await?;
    terminal::note(format_args!(
        "An example agent with real tools and a scripted model. Version {BEFORE} has badly designed tools.\n"
    ));
    let is_the_story = args.report.filters.filter()? == version(BEFORE);
    let markup = args.report.format.markup().filter(|_| is_the_story);
    let reported = report::run(args.report, context.clone()).await?;
    if let Some(markup) = markup {
        terminal::print(format_args!("\n{}", sequel(&context, markup).await?))?;
    }
    if args.serve {
        terminal::note(format_args!(
            "\nThis store, and all that is sent to it, goes when the demo stops. Until then, try:\n  \
             callgauge report --by version --data {}\n",
            context.data
        ));
        serve::serve(args.listening, &context, &format!("?version={BEFORE}")).await?;
    } else {
        terminal::note(
            "\nExplore these runs with `callgauge demo --serve`, or your own agent with `callgauge run -- COMMAND`.",
        );
    }
    Ok(reported)
}

fn version(version: &str) -> Filter {
    Filter { version: vec![version.into()], ..Filter::default() }
}

/// What became of the numbers and the findings once the advice was taken.
async fn sequel(context: &Context, markup: Markup) -> anyhow::Result<Page> {
    let (engine, before, after) = (context.engine().await?, version(BEFORE), version(AFTER));
    let comparison = Comparison::new(&engine, &before, &after, &context.config.advice).await?;
    let advice = advise::advice_for(context, &engine, &after).await?;

    let mut page = Page::new(markup);
    page.heading(&format!("Version {AFTER} has the same model, and tools that follow this advice. Did it help?"));
    page.code(&format!("callgauge compare --baseline \"version = '{BEFORE}'\" --candidate \"version = '{AFTER}'\""));
    terminal::comparison::overall(&mut page, &comparison, [BEFORE, AFTER]);
    terminal::comparison::by_finding(&mut page, &comparison, false);
    advise::brief(&mut page, &advice, usize::MAX);
    Ok(page)
}

/// Default settings, and a new key that lies beside the data.
fn scratch_context(folder: &Path) -> anyhow::Result<Context> {
    let mut config = Config::default();
    config.store.key_folder = Some(folder.join("keys"));
    let data = folder.join("data").to_str().context("the temporary folder's name is not UTF-8")?.to_owned();
    Ok(Context { data, config, scope: Default::default(), hash_key: None, analyzer: Default::default() })
}

async fn load_bundle(context: &Context) -> anyhow::Result<()> {
    let traces = Cursor::new(bundle::requests(SystemTime::now())?.concat());
    // The key is made here, so that the user is not told to keep a key that is about to be deleted.
    context.store().await?.hash_key(None).await?;
    import::store(vec![Source::stream("the sample traces", traces)], Default::default(), &[], context)
        .await?
        .outcome()?;

    let analyzer = context.analyzer().await?;
    let (store, engine) = (analyzer.store(), analyzer.engine(Time::now()).await?);
    let collector = context.collector(store, &[]).await?;
    label::store(labels::parse(&bundle::labels()?[..])?, store, &engine, collector.privacy()).await?;
    store.compact(callgauge_analyzer::deriver(), Time::now()).await?;
    Ok(())
}
