use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context as _;
use callgauge_analyzer::tables::public_tables;
use callgauge_analyzer::text::count;
use callgauge_analyzer::{Analyzer, Encoding, Engine, Filter, did_you_mean, sql};
use callgauge_collector::privacy::Privacy;
use callgauge_model::Time;
use itertools::Itertools;
use rustyline::error::ReadlineError;

use super::cluster::Placement;
use super::filters::{Filters, note_misses};
use crate::context::{Context, note_if_empty};
use crate::terminal::{self, Markup, Page, Table, Tone};

/// The most rows in the table format, which is aligned in memory and read by a person.
const TABLE_ROWS: usize = 10_000;
const SHELL_HELP: &str =
    "End a query with `;`. `.tables` lists the tables, `.schema TABLE` explains one, `.quit` leaves.";

/// Query calls, runs, rejections, signals, tools and spans; with no query, open a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge sql \"SELECT tool, error_class, count(*) FROM calls WHERE outcome = 'error' GROUP BY ALL\"
  callgauge sql \"SELECT run_id FROM runs WHERE principal = hash_of('user-42')\"
  callgauge sql -f slow_tools.sql --since 7d --format csv > slow_tools.csv")]
pub struct Args {
    /// DataFusion SQL, which can only read
    query: Option<String>,
    /// Read the queries from a file, or from standard input with `-`
    #[arg(short, long, conflicts_with = "query")]
    file: Option<PathBuf>,
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    #[command(flatten)]
    placement: Placement,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Markdown,
    Csv,
    /// An array of objects
    Json,
    /// An object a line
    Ndjson,
    Parquet,
}

struct Session {
    context: Context,
    analyzer: Analyzer,
    filter: Filter,
    format: Format,
    placement: Placement,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let binary_to_screen = args.format == Format::Parquet && io::stdout().is_terminal();
    anyhow::ensure!(!binary_to_screen, "Parquet is binary: send it to a file with `> result.parquet`");
    let script = match (args.query, args.file.as_deref()) {
        (Some(query), _) => Some(query),
        (None, Some(file)) if file != Path::new("-") => {
            Some(std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?)
        }
        (None, None) if io::stdin().is_terminal() => None,
        (None, _) => Some(io::read_to_string(io::stdin()).context("cannot read standard input")?),
    };
    let (filter, analyzer) = (args.filters.filter()?, context.analyzer().await?);
    let engine = analyzer.engine(Time::now()).await?;
    note_if_empty(&engine, &context.location());
    note_misses(&filter, &engine, false).await?;

    let session = Session { context, analyzer, filter, format: args.format, placement: args.placement };
    match script {
        Some(script) => session.run(script.trim_start_matches('\u{feff}'), engine).await?,
        None => session.shell().await?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Session {
    /// Runs a script. All its statements see one snapshot.
    async fn run(&self, script: &str, engine: Engine) -> anyhow::Result<()> {
        let statements = sql::statements(script)?;
        anyhow::ensure!(!statements.is_empty(), "there is no query");
        let one_only = matches!(self.format, Format::Json | Format::Parquet);
        anyhow::ensure!(!one_only || statements.len() == 1, "this format holds one result; give one query");

        // Until a row has been shown, the script can start again on a snapshot in which a damaged table is rebuilt.
        let mut given = Some(engine);
        let start = async |engine: Option<_>| {
            let engine = match engine {
                Some(engine) => engine,
                None => self.analyzer.engine(Time::now()).await?,
            };
            let engine = self.prepared(engine, script).await?;
            anyhow::Ok((engine.stream(&statements[0]).await?.started().await?, engine))
        };
        let (first, engine) = self.analyzer.healing(|| start(given.take())).await?;
        self.show(first).await?;
        for statement in &statements[1..] {
            self.show(engine.stream(statement).await?).await?;
        }
        Ok(())
    }

    async fn prepared(&self, engine: Engine, script: &str) -> anyhow::Result<Engine> {
        let engine = self.placement.place(engine, &self.filter).await?.without_roll_ups()?;
        // Reading needs no key, so it is only asked for when it is used.
        if script.to_lowercase().contains("hash_of") {
            anyhow::ensure!(!engine.is_empty(), "hash_of needs the store's key, and an empty store has none");
            let stores = self.analyzer.stores().members().iter().zip(engine.snapshot().parts());
            let filled = stores.filter(|(_, part)| !part.snapshot.is_empty()).exactly_one().ok();
            let (member, _) = filled.context("each team has its own key, so hash_of needs one --team")?;
            let key = member.store.hash_key(member.hash_key.as_deref()).await?;
            if key.first_secret != key.secret {
                terminal::note("hash_of uses the newest key: what was stored before `rotate-key` has other hashes.");
            }
            let privacy = Privacy::new(&self.context.config.privacy, &key);
            engine.define("hash_of", move |text| privacy.hash_literal(text).to_string());
        }
        Ok(engine)
    }

    async fn show(&self, rows: callgauge_analyzer::Streamed) -> anyhow::Result<()> {
        let encoding = match self.format {
            Format::Table => return show_table(rows, Markup::Terminal).await,
            Format::Markdown => return show_table(rows, Markup::Markdown).await,
            Format::Csv => Encoding::Csv,
            Format::Json => Encoding::Json,
            Format::Ndjson => Encoding::Ndjson,
            Format::Parquet => Encoding::Parquet,
        };
        rows.write(encoding, &mut io::stdout()).await?;
        Ok(())
    }

    async fn shell(&self) -> anyhow::Result<()> {
        let mut editor = rustyline::DefaultEditor::new()?;
        let history = history_file();
        // The shell works without a history.
        let _ = history.as_ref().map(|file| editor.load_history(file));
        terminal::note(SHELL_HELP);
        let mut entry = String::new();
        loop {
            match editor.readline(if entry.is_empty() { "callgauge> " } else { "         > " }) {
                Ok(line) if entry.is_empty() && line.trim().is_empty() => {}
                Ok(line) => entry += &(line + "\n"),
                Err(ReadlineError::Interrupted) => entry.clear(),
                Err(ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
            let typed = entry.trim();
            if matches!(typed.trim_end_matches(';'), ".quit" | ".exit" | "quit" | "exit" | "\\q") {
                return Ok(());
            }
            if !typed.starts_with('.') && !sql::is_complete(typed) {
                continue;
            }
            // A query with `hash_of` stays out of the history, since its literal is the very kind of text that must not
            // reach a disk.
            if !typed.to_lowercase().contains("hash_of") && editor.add_history_entry(typed)? {
                let _ = history.as_ref().map(|file| editor.append_history(file));
            }
            tokio::select! {
                done = self.answer(typed) => done.unwrap_or_else(|error| terminal::note_error(&error)),
                _ = tokio::signal::ctrl_c() => terminal::note("cancelled"),
            }
            entry.clear();
        }
    }

    async fn answer(&self, typed: &str) -> anyhow::Result<()> {
        if !typed.starts_with('.') {
            return self.run(typed, self.analyzer.engine(Time::now()).await?).await;
        }
        let (tables, mut page) = (public_tables(), Page::new(Markup::Terminal));
        match typed.trim_end_matches(';').split_whitespace().collect::<Vec<_>>()[..] {
            [".tables"] => {
                let mut table = Table::default().left(["table", "a row is"]);
                tables.iter().for_each(|(name, doc, _)| table.row([*name, *doc]));
                page.table(table);
            }
            [".schema", wanted] => {
                let unknown = || {
                    format!("there is no table `{wanted}`{}", did_you_mean(wanted, tables.iter().map(|table| table.0)))
                };
                let (.., columns) = tables.iter().find(|(name, ..)| *name == wanted).with_context(unknown)?;
                let mut table = Table::default().left(["column", "type", "meaning"]);
                columns.iter().for_each(|column| {
                    table.row([column.field.name(), callgauge_analyzer::tables::type_name(column), column.doc])
                });
                page.table(table);
            }
            _ => page.paragraph(Tone::Plain, SHELL_HELP),
        }
        Ok(terminal::print(page)?)
    }
}

fn history_file() -> Option<PathBuf> {
    let folder = dirs::state_dir().or_else(dirs::cache_dir)?.join("callgauge");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("sql_history"))
}

async fn show_table(rows: callgauge_analyzer::Streamed, markup: Markup) -> anyhow::Result<()> {
    let (answer, more) = rows.head(TABLE_ROWS).await?;
    let column = |table: Table, (name, numeric)| if numeric { table.right([name]) } else { table.left([name]) };
    let mut table = answer.columns().fold(Table::default(), column);
    for row in answer.cells()? {
        // Each line of a plan or a description gets a line of the table.
        let mut lines: Vec<_> = row.iter().map(|cell| cell.lines()).collect();
        for _ in 0..row.iter().map(|cell| cell.lines().count()).fold(1, usize::max) {
            table.row(lines.iter_mut().map(|cell| cell.next().unwrap_or_default()));
        }
    }
    let mut page = Page::new(markup);
    page.table(table);
    terminal::print(page)?;
    if more {
        terminal::note(format_args!("These are the first {} rows; --format csv gives all.", count(TABLE_ROWS as u64)));
    }
    Ok(())
}
