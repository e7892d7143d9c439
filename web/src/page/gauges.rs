//! The four numbers, each with its trend and a way to the runs behind it.

use callgauge_analyzer::metrics::{Headline, Numbers, Rate};
use callgauge_analyzer::text::{count, counted, fraction, interval, percent};
use maud::{Markup, html};

use super::address::Links;
use super::chart::Trend;
use super::parts::prose;

/// What the page knows of a rate that a report may lead with.
struct Gauge {
    pick: fn(&Numbers) -> &Rate,
    meaning: &'static str,
    /// What its unknowns are a count of.
    unit: &'static str,
    /// The value of `with` that picks the runs which fell short.
    trouble: &'static str,
}

const GAUGES: [Gauge; 6] = [
    Gauge {
        pick: |all| &all.argument_validity,
        meaning: "Calls with valid arguments",
        unit: "call",
        trouble: "invalid_call",
    },
    Gauge {
        pick: |all| &all.recovery,
        meaning: "First failures that the next try fixed",
        unit: "failure",
        trouble: "unrecovered",
    },
    Gauge {
        pick: |all| &all.selection_accuracy,
        meaning: "Choices of tool that were right",
        unit: "run",
        trouble: "wrong_choice",
    },
    Gauge { pick: |all| &all.task_success, meaning: "Runs that did their task", unit: "run", trouble: "failed_task" },
    Gauge { pick: |all| &all.failure_rate, meaning: "Calls that gave an error", unit: "call", trouble: "failure" },
    Gauge {
        pick: |all| &all.completed,
        meaning: "Runs whose root span has no error",
        unit: "run",
        trouble: "failed_root",
    },
];

pub fn four(numbers: &Numbers, trend: &Trend, links: &Links) -> Markup {
    let headlines = numbers.headlines();
    let gauge =
        |headline: &Headline<'_>| GAUGES.iter().find(|gauge| std::ptr::eq((gauge.pick)(numbers), headline.rate));
    let shown = Vec::from_iter(headlines.iter().filter_map(|headline| Some((headline, gauge(headline)?))));
    html! {
        div.four { @for (headline, gauge) in &shown { (gauge.card(headline, trend, links)) } }
        @if numbers.lacks_ground_truth() {
            p.note.faint { "Selection accuracy and task success need labels: " code { "callgauge label --help" } }
        }
        details.steps {
            summary { (trend.legend()) " " span.more { "Table of steps" } }
            (trend.figures(shown.iter().map(|(headline, gauge)| (headline.title, gauge.pick)), links))
        }
    }
}

impl Gauge {
    fn card(&self, Headline { title, rate, remarks }: &Headline<'_>, trend: &Trend, links: &Links) -> Markup {
        let fell_short = if self.trouble == "failure" { rate.hits > 0 } else { rate.hits < rate.total };
        html! {
            div.card.gauge {
                h3 { (title) }
                p.faint { (self.meaning) }
                @if let Some(share) = rate.rate {
                    p.figure { strong { (percent(share, 1)) } " " span.faint { (interval(rate).unwrap_or_default()) } }
                    p.counts { span { (fraction(rate)) } " " span.faint { (count(rate.unknown)) " unknown" } }
                    (trend.chart(title, self.pick, links))
                } @else {
                    p.figure.faint { strong { @if rate.unknown > 0 { "Unknown" } @else { "–" } } }
                    p.counts.faint {
                        @if rate.unknown > 0 { "for " (counted(rate.unknown, self.unit)) } @else { "Nothing to count" }
                    }
                }
                ul.remarks { @for remark in remarks { li { (prose(remark)) } } }
                @if let Some(runs) = links.runs_with(self.trouble).filter(|_| fell_short) {
                    a.onward href=(runs) { "Runs that fell short" }
                }
            }
        }
    }
}
