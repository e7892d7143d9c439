//! The report's table of injected faults.

use callgauge_analyzer::metrics::FaultNumbers;
use callgauge_analyzer::text::{count, interval, percent, shortened};

use super::page::{Cell, Page, Table, Tone};

const NOTHING: &str = "–";

pub fn write(page: &mut Page, faults: &[FaultNumbers]) {
    let Some(first) = faults.first() else { return };
    let table = Table::default().left(["kind", "tool"]).right(["faults"]);
    let mut table = first.rates().iter().fold(table, |table, (name, _)| table.right([*name]).left([""]));
    for numbers in faults {
        let tool = shortened(numbers.tool.as_deref().unwrap_or(NOTHING), 30).into_owned();
        let rates = numbers.rates().into_iter().flat_map(|(_, rate)| {
            let shown = rate.rate.map_or(Cell::new(NOTHING, Tone::Faint), |rate| percent(rate, 0).into());
            [shown, Cell::new(interval(rate).unwrap_or_default(), Tone::Faint)]
        });
        table.row([numbers.kind.clone(), tool, count(numbers.faults)].map(Cell::from).into_iter().chain(rates));
    }
    page.heading("Injected faults");
    page.table(table);
}
