use std::process::ExitCode;

use callgauge_analyzer::doctor::{self, Checkup};
use callgauge_analyzer::text::{count, counted, percent};
use callgauge_model::Time;
use callgauge_store::Damage;
use itertools::Itertools;

use super::filters::Filters;
use crate::context::{Context, note_if_empty};
use crate::terminal::{self, Format, Page, Table, Tone};

/// How many hashed keys of a service are named in a table.
const SHOWN_KEYS: usize = 20;

/// Show what this telemetry can and cannot tell, and what to switch on; check the store's files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgauge doctor
  callgauge doctor --service checkout --since 1h --format json

Exits with 1 if a file of the store is damaged.")]
pub struct Args {
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let filter = args.filters.filter()?;
    let analyzer = context.analyzer().await?;
    let mut damage = Vec::new();
    for member in analyzer.stores().members() {
        damage.extend(member.store.verify().await?);
    }
    let mut services = Vec::new();
    if damage.is_empty() {
        let engine = analyzer.engine(Time::now()).await?;
        note_if_empty(&engine, &context.data);
        services = doctor::examine(&engine, &filter).await?;
    }
    match args.format.markup() {
        None => terminal::print_json(&serde_json::json!({"services": services, "damage": damage}))?,
        Some(markup) => {
            let mut page = Page::new(markup);
            services.iter().for_each(|checkup| write_checkup(&mut page, checkup));
            write_damage(&mut page, &damage);
            terminal::print(page)?;
        }
    }
    Ok(ExitCode::from(u8::from(!damage.is_empty())))
}

fn write_checkup(page: &mut Page, Checkup { team, service, coverage: seen, records, blind_spots, mapping }: &Checkup) {
    let team = team.as_ref().map(|team| format!(" in team {team}")).unwrap_or_default();
    page.heading(&format!("{}{team}", service.as_deref().unwrap_or("(no service name)")));
    let dialects = records.dialects.iter().sorted_by_key(|(_, records)| std::cmp::Reverse(**records));
    let dialects = dialects.map(|(dialect, records)| format!("{dialect} ({})", count(*records))).join(", ");
    let dialects = if dialects.is_empty() { "no known dialect".into() } else { dialects };
    let totals =
        [(seen.runs, "run"), (seen.calls, "call"), (records.total, "record")].map(|(n, noun)| counted(n, noun));
    page.paragraph(Tone::Plain, &format!("{}, read as {dialects}", totals.join(", ")));

    let shares = [
        ("calls with arguments", seen.calls_with_arguments, seen.calls),
        ("calls checked against a schema", seen.calls_checked_by_schema, seen.calls),
        ("calls with a result or an error", seen.calls_with_result, seen.calls),
        ("calls with the reply to the model", seen.calls_with_reply, seen.calls),
        ("runs with a verdict", seen.runs_with_verdict, seen.runs),
        ("runs with expected tools", seen.runs_with_expected_tools, seen.runs),
    ];
    let mut table = Table::default().left(["recorded"]).right(["share", "count"]);
    for (what, some, all) in shares.into_iter().filter(|(.., all)| *all > 0) {
        table.row([what.into(), percent(some as f64 / all as f64, 0), count(some)]);
    }
    if seen.runs > 0 {
        page.gap();
        page.table(table);
        page.gap();
    } else if !records.dialects.is_empty() {
        page.paragraph(Tone::Faint, "It starts no run of its own: its calls count for the services that call it.");
    }
    if records.unreadable > 0 {
        let records = counted(records.unreadable, "record");
        page.paragraph(Tone::Warning, &format!("{records} could not be understood, and kept no content."));
    }
    for spot in blind_spots {
        page.item("! ", Tone::Warning, &format!("Blind spot in {}: {}.", spot.numbers, spot.cause));
        page.item("  ", Tone::Plain, spot.switch);
    }
    if let Some(mapping) = mapping {
        page.code(mapping);
    }
    if !records.hashed_keys.is_empty() {
        let keys = records.hashed_keys.iter().sorted_by_key(|(_, records)| std::cmp::Reverse(**records));
        let mut keys = keys.map(|(key, _)| key).take(SHOWN_KEYS).join(", ");
        if records.hashed_keys.len() > SHOWN_KEYS {
            keys += " and more (--format json has all)";
        }
        page.gap();
        let how = "To keep one in clear from now on, list it in `allow_attributes` under `[privacy]`.";
        page.paragraph(Tone::Faint, &format!("Stored as hashes: {keys}. {how}"));
    }
}

fn write_damage(page: &mut Page, damage: &[Damage]) {
    page.heading("Store");
    if damage.is_empty() {
        return page.paragraph(Tone::Plain, "Every file matches its checksums.");
    }
    for found @ Damage { file, reason, rebuildable, rows, .. } in damage {
        let way_on = match rebuildable {
            true => "Nothing is lost: `callgauge compact --repair` makes it again.".into(),
            false => format!(
                "Restore it from a backup, or give up its {} with `callgauge compact --discard-damaged`.",
                match rows {
                    0 if found.is_in_inbox() => "damaged writes".into(),
                    0 => "tool definitions and task labels".into(),
                    rows => counted(*rows, "record"),
                }
            ),
        };
        page.item("! ", Tone::Warning, &format!("{file}: {reason}. {way_on}"));
    }
}
