mod advise;
mod audit;
mod check;
mod cluster;
mod compact;
mod compare;
mod completions;
mod dashboards;
mod demo;
mod doctor;
mod explain;
mod export;
mod filters;
mod forget;
mod import;
mod keeper;
mod label;
mod proxy;
mod regressions;
mod rejections;
mod report;
mod rotate_key;
mod run;
mod serve;
mod show;
mod sql;
mod sql_worker;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::context::{Context, Options};

#[derive(Parser)]
#[command(version, about, max_term_width = 100)]
#[command(after_help = "Start with `callgauge demo`. Exit codes: 0 done, 1 a gate failed, 2 could not run.")]
pub struct Cli {
    #[command(flatten)]
    pub options: Options,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(Box<demo::Args>),
    Run(run::Args),
    Serve(serve::Args),
    Proxy(proxy::Args),
    Import(import::Args),
    Label(label::Args),
    Report(report::Args),
    Rejections(rejections::Args),
    Advise(advise::Args),
    Explain(explain::Args),
    Show(show::Args),
    Regressions(regressions::Args),
    Compare(compare::Args),
    Check(check::Args),
    Audit(audit::Args),
    Doctor(doctor::Args),
    Sql(sql::Args),
    Export(export::Args),
    Dashboards(dashboards::Args),
    Compact(compact::Args),
    Forget(forget::Args),
    RotateKey(rotate_key::Args),
    Cluster(cluster::Args),
    Completions(completions::Args),
    #[command(name = sql_worker::NAME, hide = true)]
    SqlWorker,
    #[command(name = callgauge_proxy::child::KEEPER_COMMAND, hide = true)]
    Keeper(keeper::Args),
}

impl Command {
    /// Whether the command can be run again after an error. It must only read, and print nothing before it has its
    /// whole result.
    pub fn can_start_again(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Report(_) | Rejections(_) | Advise(_) | Show(_) | Regressions(_) | Compare(_) | Check(_) | Export(_)
        )
    }

    /// Runs the command. `context` is a `Result`, so that broken settings stop only the commands that read them.
    pub async fn run(self, context: anyhow::Result<Context>) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::run(*args).await,
            Self::Run(args) => run::run(args, context?.for_writing()?).await,
            Self::Serve(args) => serve::run(args, context?).await,
            Self::Proxy(args) => proxy::run(args, context?.for_writing()?).await,
            Self::Import(args) => import::run(args, context?.for_writing()?).await,
            Self::Label(args) => label::run(args, context?.for_writing()?).await,
            Self::Report(args) => report::run(args, context?).await,
            Self::Rejections(args) => rejections::run(args, context?).await,
            Self::Advise(args) => advise::run(args, context?).await,
            Self::Explain(args) => explain::run(args, context?).await,
            Self::Show(args) => show::run(args, context?).await,
            Self::Regressions(args) => regressions::run(args, context?).await,
            Self::Compare(args) => compare::run(args, context?).await,
            Self::Check(args) => check::run(args, context?).await,
            Self::Audit(args) => audit::run(args, context?).await,
            Self::Doctor(args) => doctor::run(args, context?).await,
            Self::Sql(args) => sql::run(args, context?).await,
            Self::Export(args) => export::run(args, context?).await,
            Self::Dashboards(args) => dashboards::run(&args),
            Self::Compact(args) => compact::run(args, context?).await,
            Self::Forget(args) => forget::run(args, context?).await,
            Self::RotateKey(args) => rotate_key::run(args, context?).await,
            Self::Cluster(args) => cluster::run(args, context?).await,
            Self::Completions(args) => completions::run(args, Cli::command()),
            Self::SqlWorker => sql_worker::run().await,
            Self::Keeper(args) => Ok(keeper::run(&args)),
        }
    }
}
