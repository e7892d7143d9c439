//! Two slices side by side.

use callgauge_analyzer::compare::{Change, Comparison, Number, Verdict};
use callgauge_analyzer::text::{count, counted, percent, shortened};
use itertools::Itertools;

use super::{Cell, Page, Table, Tone};

const ROWS_ON_A_SCREEN: usize = 10;

/// `slices` says how the baseline and the candidate were picked.
pub fn overall(page: &mut Page, comparison: &Comparison, slices: [&str; 2]) {
    let [before, after] = [comparison.baseline_runs, comparison.candidate_runs].map(|runs| counted(runs, "run"));
    page.heading(&format!("From {} ({before}) to {} ({after})", slices[0], slices[1]));
    page.gap();
    let mut table = table([""]);
    for &number in Number::ALL {
        table.row([number.title().into()].into_iter().chain(cells(comparison.numbers.get(number))));
    }
    page.table(table);
    let paired =
        (comparison.shared_tasks > 0).then(|| format!(" Both hold {}.", counted(comparison.shared_tasks, "task")));
    page.paragraph(Tone::Faint, &format!("Changes are in percentage points.{}", paired.unwrap_or_default()));
    if !comparison.warnings.is_empty() {
        page.gap();
        comparison.warnings.iter().for_each(|warning| page.item("! ", Tone::Warning, warning));
    }
}

pub fn regressions(page: &mut Page, comparison: &Comparison, full: bool) {
    let rows = &comparison.regressions;
    let shown = if full { rows.len() } else { rows.len().min(ROWS_ON_A_SCREEN) };
    page.heading("What got worse");
    if rows.is_empty() {
        page.paragraph(Tone::Faint, "Nothing is clearly worse, over all tools and measures.");
    }
    rows.iter().take(shown).for_each(|row| page.item("- ", Tone::Warning, &row.text));
    more(page, rows.len() - shown);
}

/// Without `full`, only what clearly moved, and what got worse first.
pub fn by_tool(page: &mut Page, comparison: &Comparison, full: bool) {
    // The other two numbers belong to runs, and would repeat for each tool of a run.
    let numbers = comparison.tools.iter().cartesian_product([Number::ArgumentValidity, Number::Recovery]);
    let rows = numbers.map(|(tool, number)| (&*tool.tool, number, tool.numbers.get(number)));
    let rows = rows.filter(|(.., change)| change.baseline.or(change.candidate).is_some()).collect_vec();
    let shown = rows.iter().filter(|(.., change)| full || change.verdict != Verdict::Unclear);
    let shown = shown.sorted_by_key(|(.., change)| !full && change.verdict != Verdict::Worse);
    let shown = shown.take(if full { usize::MAX } else { ROWS_ON_A_SCREEN }).collect_vec();
    if rows.is_empty() {
        return;
    }
    page.heading("By tool");
    let mut table = table(["tool", ""]);
    for &&(tool, number, change) in &shown {
        table.row([shortened(tool, 32).into(), number.title().into()].into_iter().chain(cells(change)));
    }
    if shown.is_empty() {
        page.paragraph(Tone::Faint, "No tool's validity or recovery clearly changed; --full shows each.");
    } else {
        page.table(table);
        more(page, rows.len() - shown.len());
    }
}

pub fn by_finding(page: &mut Page, comparison: &Comparison, full: bool) {
    let findings = comparison.findings.iter().sorted_by_key(|finding| finding.change.verdict != Verdict::Worse);
    let shown = if full { findings.len() } else { findings.len().min(ROWS_ON_A_SCREEN) };
    if shown == 0 {
        return;
    }
    page.heading("By finding: the share of runs that show it");
    let mut table = table([""]);
    for finding in findings.take(shown) {
        let mark = if finding.safety { "! " } else { "" };
        let name = format!("{mark}{}", shortened(&finding.id, if full { usize::MAX } else { 44 }));
        table.row([name.into()].into_iter().chain(cells(&finding.change)));
    }
    page.table(table);
    more(page, comparison.findings.len() - shown);
}

fn more(page: &mut Page, left_out: usize) {
    if left_out > 0 {
        page.paragraph(Tone::Faint, &format!("and {} more: add --full", count(left_out as u64)));
    }
}

fn table<const N: usize>(names: [&str; N]) -> Table {
    Table::default().left(names).right(["baseline", "candidate", "change", "95% interval"]).left([""])
}

fn cells(change: &Change) -> [Cell; 5] {
    let rate = |rate: Option<f64>| rate.map_or(Cell::new("–", Tone::Faint), |rate| percent(rate, 1).into());
    let (points, interval) = change.in_points().unwrap_or_default();
    let verdict = match change.verdict {
        Verdict::Unclear if change.change.is_none() => Cell::new("no data", Tone::Faint),
        verdict @ Verdict::Unclear => Cell::new(verdict.to_string(), Tone::Faint),
        verdict @ Verdict::Better => Cell::new(verdict.to_string(), Tone::Accent),
        verdict @ Verdict::Worse => Cell::new(verdict.to_string(), Tone::Warning),
    };
    [rate(change.baseline), rate(change.candidate), Cell::new(points, Tone::Strong), interval.into(), verdict]
}
