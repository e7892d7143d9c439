//! A rate over time, with its interval.
//!
//! Labels are placed in percent and only the curves are stretched, so text keeps its size at any width.

use std::time::Duration;

use itertools::Itertools;
use maud::{Markup, html};

use super::address::{Links, View};
use super::parts::{across, from_millis, link, minute, rate, table};
use callgauge_analyzer::changes::{self, Change};
use callgauge_analyzer::compare::Number;
use callgauge_analyzer::metrics::{self, Numbers, Rate};
use callgauge_analyzer::text::{count, counted, fraction, interval, percent, plain};
use callgauge_analyzer::{Engine, Filter, Result};

/// Where the axis may start. It takes the highest that no interval reaches below.
const FLOORS: [f64; 4] = [0.98, 0.9, 0.8, 0.5];
/// More would hide the curve. The newest are kept.
const MOST_MARKS: usize = 12;
const DAY_MILLIS: i64 = 86_400_000;

pub struct Trend {
    /// In milliseconds, as are all times here.
    step: i64,
    /// The start of each step that holds a run, and its numbers.
    steps: Vec<(i64, Numbers)>,
    pub changes: Vec<Change>,
}

impl Trend {
    pub async fn read(engine: &Engine, filter: &Filter) -> Result<Self> {
        let steps = async {
            // These charts are half as wide as a dashboard's.
            let step = metrics::step(engine, filter, None).await? * 2;
            Ok((step, metrics::grouped(engine, filter, &[], Some(step)).await?))
        };
        let ((step, rows), changes): ((Duration, _), _) = tokio::try_join!(steps, changes::changes(engine, filter))?;
        let steps = rows.into_iter().filter_map(|row| Some((row.time?, row.numbers))).collect();
        Ok(Self { step: step.as_millis() as i64, steps, changes })
    }

    /// From the start of the first step to the end of the last.
    fn span(&self) -> (i64, i64) {
        let start = |step: Option<&(i64, Numbers)>| step.map_or(0, |(time, _)| *time);
        (start(self.steps.first()), start(self.steps.last()) + self.step)
    }

    /// Changes that came together, as with one release, share a mark. One in the first step has no before to show.
    fn marks(&self) -> Vec<&[Change]> {
        let (start, end) = self.span();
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

    pub fn chart(&self, number: Number, links: &Links) -> Markup {
        let rates = self.steps.iter().map(|(time, numbers)| (*time, numbers.rate(number)));
        let points = rates.filter(|(_, rate)| rate.total > 0).collect_vec();
        let lowest = points.iter().filter_map(|(_, rate)| rate.low).fold(1.0, f64::min);
        let floor = FLOORS.into_iter().find(|floor| *floor <= lowest).unwrap_or(0.0);
        let (start, end) = self.span();
        let x = |time: i64| (time - start) as f64 / (end - start) as f64;
        let y = |share: Option<f64>| (1.0 - share.unwrap_or_default()) / (1.0 - floor);
        // Through the middle of each step, and level out to both ends, so that a lone step shows too.
        let curve = |stretch: &[(i64, &Rate)], pick: fn(&Rate) -> Option<f64>| {
            let middles = stretch.iter().map(|(time, rate)| (time + self.step / 2, *rate));
            let last = stretch.last().map(|(time, rate)| (time + self.step, *rate));
            let all = stretch.first().copied().into_iter().chain(middles).chain(last);
            all.map(|(time, rate)| format!("{:.1},{:.1}", x(time) * 100.0, y(pick(rate)) * 100.0)).collect_vec()
        };
        let date = |time| {
            from_millis(time).format(if end - start > 3 * DAY_MILLIS { "%-d %b" } else { "%-d %b %H:%M" }).to_string()
        };
        html! {
            svg.chart role="img" aria-label={ (number.title()) " over time. The table of steps has the figures." } {
                @for share in [1.0, (1.0 + floor) / 2.0, floor] {
                    @let level = across(y(Some(share)));
                    line.grid x2="100%" y1=(level) y2=(level) {}
                    text x="-6" y=(level) dy="3.5" text-anchor="end" { (format!("{:.0}", share * 100.0)) }
                }
                text y="100%" dy="16" { (date(start)) }
                text x="100%" y="100%" dy="16" text-anchor="end" { (date(end)) }
                svg viewBox="0 0 100 100" preserveAspectRatio="none" {
                    // A step with nothing to count is a gap.
                    @for stretch in points.chunk_by(|one, next| next.0 - one.0 == self.step) {
                        @let (high, low) = (curve(stretch, |rate| rate.high), curve(stretch, |rate| rate.low));
                        polygon.band points=(high.iter().chain(low.iter().rev()).join(" ")) {}
                        polyline.curve points=(curve(stretch, |rate| rate.rate).join(" ")) {}
                    }
                }
                @for (time, rate) in &points {
                    a href=[self.zoom(*time, links)] tabindex="-1" {
                        rect.step x=(across(x(*time))) width=(across(x(start + self.step))) height="100%" {
                            title { (minute(from_millis(*time))) ": " (reading(rate)) }
                        }
                    }
                }
                @for changes in self.marks() {
                    @let at = across(x(changes[0].time));
                    g.mark {
                        title { (changes.iter().take(MOST_MARKS).map(|change| plain(&change.text)).join("\n")) }
                        line x1=(at) x2=(at) y1="-6" y2="100%" {}
                        circle cx=(at) cy="-6" r="3" {}
                    }
                }
            }
        }
    }

    fn zoom(&self, start: i64, links: &Links) -> Option<String> {
        let [from, to] = [start, start + self.step].map(|time| from_millis(time).format("%F %R").to_string());
        links.to(View::Overview, &[("from", Some(from.as_str())), ("to", Some(to.as_str()))])
    }

    /// What the charts show, for those who cannot see or point at them.
    pub fn figures(&self, links: &Links) -> Markup {
        let head = html! {
            th { "From" } th.number { "Runs" }
            @for number in Number::ALL { th.rate { (number.title()) } }
        };
        let rows = html! {
            @for (time, numbers) in &self.steps {
                tr {
                    th scope="row" { (link(self.zoom(*time, links), html! { (minute(from_millis(*time))) })) }
                    td.number { (count(numbers.runs)) }
                    @for number in Number::ALL { td.number { (rate(numbers.rate(*number), None)) } }
                }
            }
        };
        html! {
            (table("Steps", head, rows))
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
