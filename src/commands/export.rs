use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context as _;
use callgauge_analyzer::tables::public_tables;
use callgauge_analyzer::text::counted;
use callgauge_analyzer::{Encoding, Engine};
use tempfile::TempPath;

use super::filters::{Filters, note_misses};
use crate::context::Context;
use crate::terminal;

/// Write the tables as clean Parquet, for DuckDB, Spark or pandas
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge export out --since 30d
  duckdb -c \"SELECT tool, count(*) FROM 'out/calls/*.parquet' GROUP BY tool\"")]
pub struct Args {
    /// Gets a folder for each table. An earlier export in it is replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(!args.folder.to_string_lossy().contains("://"), "export writes to a local folder, not to a URL");
    let filter = args.filters.filter()?;
    let engine = context.engine().await?;
    note_misses(&filter, &engine, false).await?;
    let engine = engine.within(&filter).await?;

    // No table replaces its earlier file until all are written, so a failure leaves that export whole.
    let mut written = Vec::new();
    for (table, ..) in public_tables() {
        let path = args.folder.join(table).join("part-0.parquet");
        let draft = write(&engine, table, &path).await.with_context(|| format!("cannot export {}", path.display()))?;
        written.push((draft, path));
    }
    for ((draft, rows), path) in written {
        draft.persist(&path)?;
        terminal::print(format_args!("{}: {}\n", path.display(), counted(rows as u64, "row")))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The draft is removed unless it is persisted.
async fn write(engine: &Engine, table: &str, path: &Path) -> anyhow::Result<(TempPath, usize)> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let draft = TempPath::try_from_path(path.with_extension(format!("{}.draft", std::process::id())))?;
    let rows = engine.stream(&format!("SELECT * FROM {table}")).await?;
    let rows = rows.write(Encoding::Parquet, &mut std::fs::File::create(&draft)?).await?;
    Ok((draft, rows))
}
