//! A rate over time, with its interval, and a count over time.
//!
//! Labels are placed in percent and only the curves are stretched, so text keeps its size at any width.

use std::ops::Range;
use std::time::Duration;

use chrono::Datelike;
use itertools::Itertools;
use maud::{Markup, html};

use super::address::{Links, View};
use super::parts::{across, from_millis, link, minute, rate};
use super::table::{Kind, Table};
use callgauge_analyzer::Filter;
use callgauge_analyzer::changes::Change;
use callgauge_analyzer::metrics::{Numbers, Rate, Row};
use callgauge_analyzer::text::{count, counted, fraction, interval, percent, plain};
use callgauge_model::Time;

/// Where the axis may start and end. It takes the narrowest that holds every interval.
const AXES: [(f64, f64); 8] =
    [(0.98, 1.0), (0.0, 0.02), (0.9, 1.0), (0.0, 0.1), (0.8, 1.0), (0.0, 0.2), (0.5, 1.0), (0.0, 0.5)];
/// More would hide the curve. The newest are kept.
const MOST_MARKS: usize = 12;
const DAY_MILLIS: i64 = 86_400_000;

type Pick = fn(&Numbers) -> &Rate;

pub struct Trend {
    /// In milliseconds, as are all times here.
    step: i64,
    /// The start of each step that holds a run, and its numbers.
    steps: Vec<(i64, Numbers)>,
    changes: Vec<Change>,
    /// The filter's time range.
    range: Range<i64>,
    /// From the first step to the last, within the range and up to now.
    axis: Range<i64>,
}

impl Trend {
    pub fn new(filter: &Filter, step: Duration, rows: Vec<Row>, changes: Vec<Change>) -> Self {
        let (step, millis) = (step.as_millis() as i64, |time: Time| time.utc().timestamp_millis());
        let steps = rows.into_iter().filter_map(|row| Some((row.time?, row.numbers))).collect_vec();
        let range = filter.since.map_or(i64::MIN, millis)..filter.until.map_or(i64::MAX, millis);
        let [first, last] = [steps.first(), steps.last()].map(|step| step.map_or(0, |(time, _)| *time));
        let start = first.max(range.start);
        let end = (last + step).min(range.end).min(millis(Time::now())).max(last.max(start) + 1);
        Self { step, steps, changes, range, axis: start..end }
    }

    /// How far along the axis a time lies, from 0 to 1.
    fn x(&self, time: i64) -> f64 {
        ((time - self.axis.start) as f64 / (self.axis.end - self.axis.start) as f64).clamp(0.0, 1.0)
    }

    /// Where a step starts and ends on the axis.
    fn edges(&self, start: i64) -> (f64, f64) {
        (self.x(start), self.x(start + self.step))
    }

    fn step_name(&self, start: i64) -> String {
        minute(from_millis(start.max(self.axis.start)))
    }

    /// The axis's two ends. The second leaves out a date that the first has given.
    fn ends(&self) -> [String; 2] {
        let [start, end] = [self.axis.start, self.axis.end].map(from_millis);
        match self.axis.end - self.axis.start {
            // An axis that ends at midnight holds nothing of the day that starts then.
            length if length > 3 * DAY_MILLIS => {
                [start, from_millis(self.axis.end - 1)].map(|time| time.format("%-d %b %Y").to_string())
            }
            _ if start.date_naive() == end.date_naive() => [minute(start), end.format("%R").to_string()],
            _ if start.year() == end.year() => [minute(start), end.format("%-d %b, %R").to_string()],
            _ => [start, end].map(minute),
        }
    }

    /// Changes that came together, as with one release, share a mark. One in the first step has no before to show.
    fn marks(&self) -> Vec<&[Change]> {
        let Range { start, end } = self.axis;
        let together = self.changes.chunk_by(|one, next| next.time - one.time < self.step / 2);
        together.filter(|changes| (start + self.step..end).contains(&changes[0].time)).tail(MOST_MARKS).collect()
    }

    pub fn legend(&self) -> String {
        let step = match self.step / 60_000 {
            minutes @ ..60 => counted(minutes as u64, "minute"),
            minutes @ ..1440 => counted(minutes as u64 / 60, "hour"),
            minutes => counted(minutes as u64 / 1440, "day"),
        };
        let marks =
            if self.marks().is_empty() { "" } else { " A dashed line is a change of version, model, prompt or tool." };
        format!("Steps of {step}, with the interval shaded.{marks}")
    }

    pub fn chart(&self, title: &str, pick: Pick, links: &Links) -> Markup {
        let rates = self.steps.iter().map(|(time, numbers)| (*time, pick(numbers)));
        let points = rates.filter(|(_, rate)| rate.total > 0).collect_vec();
        let holds_all = |&(floor, ceiling): &(f64, f64)| {
            points.iter().all(|(_, rate)| rate.low >= Some(floor) && rate.high <= Some(ceiling))
        };
        let (floor, ceiling) = AXES.into_iter().find(holds_all).unwrap_or((0.0, 1.0));
        let y = |share: Option<f64>| (ceiling - share.unwrap_or_default()) / (ceiling - floor);
        // Through the middle of each step, and level out to both ends, so that a lone step shows too.
        let curve = |stretch: &[(i64, &Rate)], pick: fn(&Rate) -> Option<f64>| {
            let steps = || stretch.iter().map(|(time, rate)| (self.edges(*time), *rate));
            let first = steps().next().map(|((left, _), rate)| (left, rate));
            let middles = steps().map(|((left, right), rate)| (left.midpoint(right), rate));
            let last = steps().next_back().map(|((_, right), rate)| (right, rate));
            let all = first.into_iter().chain(middles).chain(last);
            all.map(|(x, rate)| format!("{:.1},{:.1}", x * 100.0, y(pick(rate)) * 100.0)).collect_vec()
        };
        let [start, end] = self.ends();
        html! {
            svg.chart role="img" aria-label={ (title) " over time. The table of steps has the figures." } {
                @for share in [ceiling, ceiling.midpoint(floor), floor] {
                    @let level = across(y(Some(share)));
                    line.grid x2="100%" y1=(level) y2=(level) {}
                    text x="-6" y=(level) dy="3.5" text-anchor="end" { (format!("{:.0}", share * 100.0)) }
                }
                text y="100%" dy="16" { (start) }
                text x="100%" y="100%" dy="16" text-anchor="end" { (end) }
                svg viewBox="0 0 100 100" preserveAspectRatio="none" {
                    // A step with nothing to count is a gap.
                    @for stretch in points.chunk_by(|one, next| next.0 - one.0 == self.step) {
                        @let (high, low) = (curve(stretch, |rate| rate.high), curve(stretch, |rate| rate.low));
                        polygon.band points=(high.iter().chain(low.iter().rev()).join(" ")) {}
                        polyline.curve points=(curve(stretch, |rate| rate.rate).join(" ")) {}
                    }
                }
                @for (time, rate) in &points {
                    @let (left, right) = self.edges(*time);
                    a href=[self.zoom(*time, links)] tabindex="-1" {
                        rect.step x=(across(left)) width=(across(right - left)) height="100%" {
                            title { (self.step_name(*time)) ": " (reading(rate)) }
                        }
                    }
                }
                @for changes in self.marks() {
                    @let at = across(self.x(changes[0].time));
                    g.mark {
                        title { (changes.iter().take(MOST_MARKS).map(|change| plain(&change.text)).join("\n")) }
                        line x1=(at) x2=(at) y1="-6" y2="100%" {}
                        circle cx=(at) cy="-6" r="3" {}
                    }
                }
            }
        }
    }

    /// A bar for each step's count, on the same axis as the charts.
    pub fn counts(&self, steps: &[(i64, u64)]) -> Markup {
        let most = steps.iter().map(|(_, count)| *count).max().unwrap_or(1);
        html! {
            svg.spark role="img" aria-label={ "Up to " (count(most)) " in a step" } {
                @for (time, number) in steps {
                    @let ((left, right), height) = (self.edges(*time), (*number as f64 / most as f64).max(0.08));
                    @let width = ((right - left) * 0.8).max(0.015);
                    rect x=(across(left.min(1.0 - width))) width=(across(width)) y=(across(1.0 - height)) height=(across(height)) {
                        title { (self.step_name(*time)) ": " (count(*number)) }
                    }
                }
            }
        }
    }

    /// The overview of one step. A step that reaches beyond the range keeps the range's own end.
    fn zoom(&self, start: i64, links: &Links) -> Option<String> {
        let [from, to] =
            [start, start + self.step].map(|time| self.range.contains(&time).then(|| minute(from_millis(time))));
        links.within(&[("from", from.as_deref()), ("to", to.as_deref())]).to(View::Overview, &[])
    }

    /// What the charts show, for those who cannot see or point at them.
    pub fn figures<'a>(&self, charts: impl Iterator<Item = (&'a str, Pick)>, links: &Links) -> Markup {
        let table = Table::new("Steps", &self.steps)
            .column(Kind::Word, "From", |(time, _)| link(self.zoom(*time, links), html! { (self.step_name(*time)) }))
            .column(Kind::Number, "Runs", |(_, numbers)| count(numbers.runs));
        let table = charts.fold(table, |table, (title, pick)| {
            table.column(Kind::Rate, title, |(_, numbers)| rate(pick(numbers), None))
        });
        html! {
            (table)
            @for change in self.marks().into_iter().flat_map(|changes| changes.iter().take(MOST_MARKS)) {
                p.faint { (minute(from_millis(change.time))) " · " (plain(&change.text)) }
            }
        }
    }
}

fn reading(rate: &Rate) -> String {
    let share = rate.rate.map(|share| percent(share, 0)).unwrap_or_default();
    format!("{share} ({}), {}", interval(rate).unwrap_or_default(), fraction(rate))
}
