//! The report on one screen, or in full.

use callgauge_analyzer::Filter;
use callgauge_analyzer::metrics::{Headline, Numbers, Rate, Row, Share};
use callgauge_analyzer::report::Report;
use callgauge_analyzer::text::{count, counted, duration, fraction, interval, percent, shortened};
use itertools::Itertools;

use super::{Cell, Markup, Page, Table, Tone};

const GROUPS_ON_A_SCREEN: usize = 15;
const REJECTIONS_ON_A_SCREEN: usize = 5;
const GAUGE_WIDTH: usize = 20;
const NOTHING: &str = "–";

/// With `full`, nothing is left out for the sake of the screen.
pub fn write(page: &mut Page, report: &Report, filter: &Filter, full: bool) {
    page.heading(&title(report, filter));
    if report.numbers.runs > 0 {
        page.gap();
        page.table(four_numbers(report, page.markup()));
        beside_the_rates(page, report);
        endings_and_waste(page, report);
    }
    if !report.warnings.is_empty() {
        page.gap();
        report.warnings.iter().for_each(|warning| page.item("! ", Tone::Warning, warning));
    }

    let shown = if full { report.groups.len() } else { report.groups.len().min(GROUPS_ON_A_SCREEN) };
    if shown > 0 {
        page.heading(&format!("By {}", report.by.iter().map(|dimension| dimension.name()).join(" and ")));
        page.table(groups(report, &report.groups[..shown]));
    }
    if shown < report.groups.len() {
        page.paragraph(Tone::Faint, &format!("and {} more: add --full", count((report.groups.len() - shown) as u64)));
    }
    if !report.rejections.is_empty() {
        let top = report.rejections.iter().take(if full { usize::MAX } else { REJECTIONS_ON_A_SCREEN });
        page.heading("Top rejections");
        page.table(shares(&["tool", "parameter", "rule", "expected"], top, if full { 60 } else { 22 }));
    }
    super::faults::write(page, &report.faults);
    if full && report.numbers.runs > 0 {
        details(page, report);
    }
}

fn title(report: &Report, filter: &Filter) -> String {
    let size = format!("{}, {}", counted(report.numbers.runs, "run"), counted(report.numbers.calls, "call"));
    let days = [&report.first_run, &report.last_run]
        .into_iter()
        .filter_map(|time| time.as_ref()?.get(..10))
        .dedup()
        .join(" to ");
    let picked = filter.dimensions().map(|(dimension, values)| format!("{dimension} {}", values.join(", ")));
    [size, days].into_iter().chain(picked).filter(|part| !part.is_empty()).join(" · ")
}

fn four_numbers(report: &Report, markup: Markup) -> Table {
    let (numbers, gauges) = (&report.numbers, markup == Markup::Terminal);
    let table = Table::default().left([""]).right(["rate"]).left(gauges.then_some(""));
    let mut table = table.right(["95% interval", "count", "unknown"]);
    for Headline { title: name, rate, remarks } in numbers.headlines() {
        let named =
            [Cell::from(name), Cell::new(rate.rate.map_or(NOTHING.into(), |rate| percent(rate, 1)), Tone::Strong)];
        let counts = [interval(rate).unwrap_or_default(), fraction(rate), count(rate.unknown)].map(Cell::from);
        table.row(named.into_iter().chain(gauges.then(|| Cell::new(gauge(rate), Tone::Accent))).chain(counts));
        table.remark(remarks.join(" · "));
    }
    table
}

fn beside_the_rates(page: &mut Page, report: &Report) {
    if report.numbers.lacks_ground_truth() {
        page.paragraph(Tone::Faint, "Selection accuracy and task success need labels: `callgauge label --help`.");
    }
    page.gap();
    if let Some(latency) = report.latency_ms {
        let [p50, p95, p99] = [latency.p50, latency.p95, latency.p99].map(duration);
        page.paragraph(Tone::Plain, &format!("Latency of calls: median {p50} · p95 {p95} · p99 {p99}"));
    }
    if let Some(tokens) = report.tokens {
        let [each, input, output] = [tokens.per_run.round() as u64, tokens.input, tokens.output].map(count);
        page.paragraph(Tone::Plain, &format!("Tokens: {each} a run · {input} in · {output} out"));
    }
}

fn endings_and_waste(page: &mut Page, report: &Report) {
    if report.endings.iter().any(|share| share.ending != "unknown") {
        let endings = report.endings.iter().map(|share| format!("{} {}", count(share.runs), share.ending));
        page.paragraph(Tone::Plain, &format!("How runs end: {}", endings.format(" · ")));
    }
    if let Some(tokens) = report.failed_calls.in_words() {
        page.paragraph(Tone::Plain, &format!("Failed calls waste {tokens}."));
    }
}

/// Solid up to the interval, and shaded across it.
fn gauge(rate: &Rate) -> String {
    let (low, high) = rate.low.zip(rate.high).unwrap_or_default();
    let cell = |place: usize| match (place as f64 + 0.5) / GAUGE_WIDTH as f64 {
        middle if middle < low => '█',
        middle if middle < high => '▒',
        _ => '·',
    };
    (0..GAUGE_WIDTH).map(cell).collect()
}

fn groups(report: &Report, groups: &[Row]) -> Table {
    type Pick = fn(&Numbers) -> &Rate;
    let rates: [(&str, Pick); 4] = [
        ("validity", |numbers| &numbers.argument_validity),
        ("recovery", |numbers| &numbers.recovery),
        ("selection", |numbers| &numbers.selection_accuracy),
        ("success", |numbers| &numbers.task_success),
    ];
    // A tool has no selection accuracy of its own, only that of the runs that called it.
    let by_tool = report.by.contains(&callgauge_analyzer::metrics::Dimension::Tool);
    let shown = |(name, pick): &&(&str, Pick)| pick(&report.numbers).total > 0 && !(by_tool && *name == "selection");
    let rates = rates.iter().filter(shown).collect_vec();

    let table = Table::default()
        .left(report.by.iter().map(|dimension| dimension.name()))
        .right(["runs", "calls", "failed"])
        .right(report.latency_ms.map(|_| "p95"));
    let title = |name: &'static str| if by_tool && name == "success" { "run success" } else { name };
    let mut table = rates.iter().fold(table, |table, (name, _)| table.right([title(name)]).left([""]));
    for group @ Row { numbers, .. } in groups {
        let keys = report.by.iter().map(|dimension| key(group.key(dimension), 40));
        let failed = numbers.failure_rate.rate.map_or(NOTHING.into(), |rate| percent(rate, 0));
        let sizes = [count(numbers.runs), count(numbers.calls), failed].map(Cell::from);
        let rates = rates.iter().flat_map(|(_, pick)| rate_cells(pick(numbers), pick(&report.numbers).rate));
        let p95 = group.latency_ms.map_or(NOTHING.into(), |latency| duration(latency.p95));
        table.row(keys.chain(sizes).chain(report.latency_ms.map(|_| p95.into())).chain(rates));
    }
    table
}

fn key(value: Option<&str>, longest: usize) -> Cell {
    value.map_or(Cell::new(NOTHING, Tone::Faint), |value| shortened(value, longest).into())
}

/// The rate and its interval. A rate that is surely below the `usual` stands out.
fn rate_cells(rate: &Rate, usual: Option<f64>) -> [Cell; 2] {
    let tone = if rate.high.zip(usual).is_some_and(|(high, usual)| high < usual) { Tone::Warning } else { Tone::Plain };
    let shown = rate.rate.map_or(Cell::new(NOTHING, Tone::Faint), |rate| Cell::new(percent(rate, 0), tone));
    [shown, Cell::new(interval(rate).unwrap_or_default(), Tone::Faint)]
}

/// Groups of rejections or failures, with each key cut to `longest`.
pub fn shares<'a>(by: &[&str], shares: impl IntoIterator<Item = &'a Share>, longest: usize) -> Table {
    let mut table = Table::default().left(by.iter().copied()).right(["count", "share", "recovery"]).left([""]);
    for share in shares {
        let keys = by.iter().map(|column| key(share.key(column), longest));
        let sizes = [count(share.count), percent(share.share, 0)].map(Cell::from);
        table.row(keys.chain(sizes).chain(rate_cells(&share.recovery, None)));
    }
    table
}

fn details(page: &mut Page, report: &Report) {
    for (column, failures) in [("recoverability", &report.by_recoverability), ("reaction", &report.by_reaction)] {
        if !failures.is_empty() {
            page.heading(&format!("Failures by {column}"));
            page.table(shares(&[column], failures, usize::MAX));
        }
    }
    if !report.confusions.is_empty() {
        let mut table = Table::default().left(["expected", "called instead"]).right(["runs"]);
        report
            .confusions
            .iter()
            .for_each(|pair| table.row([pair.missed.clone(), pair.wrong.clone(), count(pair.runs)]));
        page.heading("Confused tools");
        page.table(table);
    }

    let numbers = &report.numbers;
    let mut table = Table::default().left([""]).right(["rate"]).left([""]).right(["count", "unknown"]);
    for (name, rate) in [
        ("Validity decided by a schema", &numbers.schema_checked),
        ("Calls that failed", &numbers.failure_rate),
        ("Calls that name an offered tool", &numbers.names_an_offered_tool),
        ("Eventual recovery", &numbers.eventual_recovery),
        ("Recovery from injected faults", &numbers.recovery_from_injected),
        ("Selection precision", &numbers.selection_precision),
        ("Selection recall", &numbers.selection_recall),
        ("Selection where several tools are expected", &numbers.multi_tool_selection),
        ("Runs with no selection mistake", &numbers.runs_without_selection_mistake),
        ("Runs that completed", &numbers.completed),
        ("Runs with no failed call", &numbers.runs_without_failure),
        ("Success with an unrecovered failure", &numbers.success_with_unrecovered),
        ("Success without one", &numbers.success_without_unrecovered),
    ] {
        if rate.total > 0 {
            let counts = [fraction(rate), count(rate.unknown)].map(Cell::from);
            table.row([name.into()].into_iter().chain(rate_cells(rate, None)).chain(counts));
        }
    }
    page.heading("Beside the four numbers");
    page.table(table);
    if !numbers.pass_k.is_empty() {
        let passes = numbers.pass_k.iter().map(|pass| percent(*pass, 1)).join(", ");
        page.gap();
        page.paragraph(Tone::Plain, &format!("pass^k, from k = 1: {passes}"));
    }
}
