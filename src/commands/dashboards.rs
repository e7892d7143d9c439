//! `callgauge dashboards`: Grafana's provisioning files, from the binary whose API they fit.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;

use crate::terminal;

macro_rules! embedded {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../dashboards/provisioning/", $path))),)*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "alerting/callgauge.json",
    "dashboards/callgauge.yaml",
    "dashboards/callgauge/collector.json",
    "dashboards/callgauge/compare.json",
    "dashboards/callgauge/failures.json",
    "dashboards/callgauge/overview.json",
    "dashboards/callgauge/run.json",
    "dashboards/callgauge/tool.json",
    "dashboards/callgauge/tools.json",
    "datasources/callgauge.yaml",
];

/// Write out Grafana's dashboards, data sources and alert rules
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge dashboards provisioning
  callgauge dashboards /etc/grafana/provisioning --force")]
pub struct Args {
    /// Grafana's provisioning folder, or one to copy there
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Replace files that were edited, or that another version wrote
    #[arg(long)]
    force: bool,
}

pub fn run(Args { folder, force }: &Args) -> anyhow::Result<ExitCode> {
    let files = || FILES.iter().map(|(name, text)| (folder.join(name), text.as_bytes()));
    let differing = files().find(|(path, ours)| std::fs::read(path).is_ok_and(|theirs| theirs != *ours));
    if let Some((path, _)) = differing.filter(|_| !force) {
        anyhow::bail!("{} has other content, so nothing was written; --force replaces it", path.display());
    }
    for (path, content) in files() {
        let written =
            std::fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| std::fs::write(&path, content));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    terminal::note(format_args!(
        "Wrote {} files into {}. Grafana reads them from /etc/grafana/provisioning. It needs the plugin\n\
         yesoreyeram-infinity-datasource 3.11.1, and CALLGAUGE_URL and CALLGAUGE_READ_TOKEN in its environment.",
        FILES.len(),
        folder.display()
    ));
    Ok(ExitCode::SUCCESS)
}
