use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context as _;
use callgauge_analyzer::check::FaultProfile;
use callgauge_analyzer::tables::public_tables;
use callgauge_analyzer::text::counted;
use callgauge_analyzer::{Encoding, Engine, Filter};
use tempfile::TempPath;

use super::filters::{Filters, note_misses};
use crate::context::Context;
use crate::terminal;

/// Write the tables as clean Parquet, or a fault profile for test harnesses
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge export out --since 30d
  duckdb -c \"SELECT tool, count(*) FROM 'out/calls/*.parquet' GROUP BY tool\"
  callgauge export --fault-profile faults.json --environment production")]
pub struct Args {
    /// Gets a folder for each table. An earlier export in it is replaced
    #[arg(value_name = "DIR", required_unless_present = "fault_profile")]
    folder: Option<PathBuf>,
    /// Write each tool's measured failure rates and latencies as JSON; `-` is standard output
    #[arg(long, value_name = "FILE", conflicts_with = "folder")]
    fault_profile: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let is_url = args.folder.iter().chain(&args.fault_profile).any(|path| path.to_string_lossy().contains("://"));
    anyhow::ensure!(!is_url, "export writes to a local folder, not to a URL");
    let filter = args.filters.filter()?;
    let engine = context.engine().await?;
    note_misses(&filter, &engine, false).await?;
    if let Some(folder) = &args.folder {
        tables(&engine.within(&filter).await?, folder).await?;
    }
    if let Some(path) = &args.fault_profile {
        fault_profile(&engine, &filter, path).await?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn fault_profile(engine: &Engine, filter: &Filter, path: &Path) -> anyhow::Result<()> {
    let profile = FaultProfile::of(engine, filter).await?;
    anyhow::ensure!(!profile.tools.is_empty(), "no call matches, so there is no profile to write");
    if path == "-" {
        return Ok(terminal::print_json(&profile)?);
    }
    terminal::save_json(path, &profile)?;
    Ok(terminal::print(format_args!("{}: {}\n", path.display(), counted(profile.tools.len() as u64, "tool")))?)
}

async fn tables(engine: &Engine, folder: &Path) -> anyhow::Result<()> {
    // No table replaces its earlier file until all are written, so a failure leaves that export whole.
    let mut written = Vec::new();
    for (table, ..) in public_tables() {
        let path = folder.join(table).join("part-0.parquet");
        let temporary =
            write(engine, table, &path).await.with_context(|| format!("cannot export {}", path.display()))?;
        written.push((temporary, path));
    }
    // Printed last, because a closed pipe ends the command.
    let mut lines = String::new();
    for ((temporary, rows), path) in written {
        temporary.persist(&path)?;
        lines += &format!("{}: {}\n", path.display(), counted(rows as u64, "row"));
    }
    Ok(terminal::print(lines)?)
}

/// Writes a table to a temporary file beside `path`. The file is removed unless the caller keeps it.
async fn write(engine: &Engine, table: &str, path: &Path) -> anyhow::Result<(TempPath, usize)> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let temporary = TempPath::try_from_path(path.with_extension(format!("{}.temporary", std::process::id())))?;
    let rows = engine.stream(&format!("SELECT * FROM {table}")).await?;
    let rows = rows.write(Encoding::Parquet, &mut std::fs::File::create(&temporary)?).await?;
    Ok((temporary, rows))
}
