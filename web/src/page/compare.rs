//! Any two versions, models, agents, environments or services, side by side.

use callgauge_analyzer::choices::Choices;
use callgauge_analyzer::compare::{Change, Comparison, Number, Verdict};
use callgauge_analyzer::metrics::{self, Numbers, Tokens};
use callgauge_analyzer::text::{count, counted, percent, plain};
use callgauge_analyzer::{Engine, Error, Filter, Result, advice};
use itertools::Itertools;
use maud::{Markup, Render, html};
use strum::VariantArray;

use super::address::{Address, Links, View};
use super::filters::{Form, select, title};
use super::frame::Content;
use super::parts::{badge, empty, link, name, rate, section, warnings};
use super::regressions;
use super::table::{Kind, Table};
use crate::api::{Axis, Slices};

/// One of the two slices.
struct Side<'a> {
    value: &'a str,
    numbers: Numbers,
    tokens: Option<Tokens>,
}

pub async fn content(
    engine: &Engine,
    filter: &Filter,
    Slices { by, baseline, candidate }: Slices,
    settings: &advice::Settings,
    here: Address,
) -> Result<Content> {
    let axis: &str = by.into();
    let (mut here, mut filter) = (here.with(axis, None), by.freed(filter));
    let choices = Choices::read(engine, &filter).await?;
    // A version means something only within its service, so the view opens on the service of the newest.
    if axis == "version"
        && baseline.is_none()
        && candidate.is_none()
        && let Some(newest) = choices.values(axis, &filter).first().copied()
    {
        if let Some(team) = choices.owner_of(newest, "team", &filter) {
            (here, filter.team) = (here.with("team", Some(team)), vec![team.into()]);
        }
        if let Some(service) = choices.owner_of(newest, "service", &filter) {
            (here, filter.service) = (here.with("service", Some(service)), vec![callgauge_analyzer::exactly(service)]);
        }
    }
    let filter = &filter;
    let values = choices.values(axis, filter);
    // Unless told, the newest version is set against the one before it in its service.
    let candidate = candidate.as_deref().or(values.iter().copied().find(|value| Some(*value) != baseline.as_deref()));
    let next_to = |candidate: &str| {
        let older = choices.peers(axis, candidate, filter).into_iter().skip_while(|value| *value != candidate);
        older.chain(values.iter().copied()).find(|value| *value != candidate)
    };
    let pair = baseline.as_deref().or_else(|| next_to(candidate?)).zip(candidate).map(<[&str; 2]>::from);
    let answer = match pair {
        None => empty(&format!("It takes two values of `{axis}` to compare, and these runs have fewer.")),
        Some(pair) => match Box::pin(compared(engine, filter, by, pair, settings, &here)).await {
            Err(problem @ Error::Parameter { .. }) => warnings(&[problem.to_string()]),
            answer => answer?,
        },
    };
    let fields = html! {
        @for (parameter, chosen) in ["baseline", "candidate"].into_iter().zip(pair.into_iter().flatten()) {
            (select(parameter, None, &values, Some(chosen)))
        }
    };
    let size = html! { @if let Some([before, after]) = pair { (axis) " " (name(Some(after))) " against " (name(Some(before))) } };
    let body = html! {
        (title(html! { "Compare" }, size, filter))
        nav.tabs aria-label="What to compare" {
            @for other in Axis::VARIANTS.iter().map(<&str>::from) {
                a href=(here.to(View::Compare).with("by", Some(other))) aria-current=[(other == axis).then_some("true")] {
                    span.capital { (other) "s" }
                }
            }
        }
        (Form::new(&here, &choices).with(fields, &["baseline", "candidate", axis]))
        (answer)
    };
    Ok(Content::new("Compare", body))
}

async fn compared(
    engine: &Engine,
    filter: &Filter,
    by: Axis,
    pair: [&str; 2],
    settings: &advice::Settings,
    here: &Address,
) -> Result<Markup> {
    let [baseline, candidate] = pair.map(|value| by.slice(filter, value));
    let (comparison, before, after) = tokio::try_join!(
        Comparison::new(engine, &baseline, &candidate, settings),
        Side::read(engine, &baseline, pair[0]),
        Side::read(engine, &candidate, pair[1]),
    )?;
    let links = Links::Served(here.clone());
    let of_candidate = links.within(&[(by.into(), Some(after.value))]);
    let paired = html! {
        "Changes are in percentage points."
        @if comparison.shared_tasks > 0 { " Both hold " (counted(comparison.shared_tasks, "task")) "." }
    };
    Ok(html! {
        (warnings(&comparison.warnings))
        (section("The four numbers", paired, four_numbers(&comparison)))
        (section("What got worse", html! { "Over all tools and measures." }, regressions::list(&comparison.regressions, &of_candidate)))
        (section("Beside them", html! {}, sides([&before, &after], by, &links)))
        (findings(&comparison))
        (tools(&comparison, &of_candidate))
    })
}

impl<'a> Side<'a> {
    async fn read(engine: &Engine, slice: &Filter, value: &'a str) -> Result<Self> {
        let (numbers, tokens) = tokio::try_join!(metrics::summary(engine, slice), metrics::tokens(engine, slice))?;
        Ok(Self { value, numbers, tokens })
    }
}

fn sides(sides: [&Side<'_>; 2], by: Axis, links: &Links) -> Markup {
    let per_run = |numbers: &Numbers| format!("{:.1}", numbers.calls as f64 / numbers.runs.max(1) as f64);
    let tokens = |side: &Side<'_>| side.tokens.map(|tokens| count(tokens.per_run.round() as u64)).unwrap_or_default();
    Table::new("The two slices", sides)
        .column(Kind::Word, by.into(), |side| link(links.narrowed(by.into(), Some(side.value)), name(Some(side.value))))
        .column(Kind::Number, "Runs", |side| count(side.numbers.runs))
        .column(Kind::Number, "Mean calls", |side| per_run(&side.numbers))
        .column(Kind::Number, "Mean tokens", tokens)
        .column(Kind::Rate, "Failed calls", |side| rate(&side.numbers.failure_rate, None))
        .column(Kind::Rate, "Completed", |side| rate(&side.numbers.completed, None))
        .render()
}

pub fn four_numbers(comparison: &Comparison) -> Markup {
    let rows = Number::ALL.iter().map(|number| (*number, comparison.numbers.get(*number)));
    let rows = rows.filter(|(_, change)| change.baseline.or(change.candidate).is_some());
    changes(Table::new("The four numbers", rows).column(Kind::Word, "Number", |(number, _)| number.title()))
}

fn findings(comparison: &Comparison) -> Markup {
    let rows = comparison.findings.iter().sorted_by_key(|finding| finding.change.verdict != Verdict::Worse);
    let table = Table::new("Findings", rows.map(|finding| (finding, &finding.change))).column(
        Kind::Text,
        "Finding",
        |(finding, _)| {
            html! {
                @if finding.safety { (badge("bad", "safety")) " " } (plain(&finding.headline))
            }
        },
    );
    html! {
        @if !comparison.findings.is_empty() {
            (section("Findings", html! { "The share of runs that show each. A fall is better." }, changes(table)))
        }
    }
}

/// Only what clearly moved, and what got worse first.
fn tools(comparison: &Comparison, links: &Links) -> Markup {
    // The other two numbers belong to runs, and would repeat for each tool of a run.
    let rows = comparison.tools.iter().cartesian_product([Number::ArgumentValidity, Number::Recovery]);
    let rows = rows.map(|(tool, number)| ((tool.tool.as_str(), number), tool.numbers.get(number)));
    let rows = rows.filter(|(_, change)| change.verdict != Verdict::Unclear);
    let rows = rows.sorted_by_key(|(_, change)| change.verdict != Verdict::Worse).collect_vec();
    if rows.is_empty() {
        return section("Tools", html! {}, empty("No tool's validity or recovery clearly changed."));
    }
    let table = Table::new("Tools", rows)
        .column(Kind::Word, "Tool", |((tool, _), _)| link(links.narrowed("tool", Some(tool)), name(Some(tool))))
        .column(Kind::Word, "Number", |((_, number), _)| number.title());
    section("Tools", html! { "Those whose validity or recovery clearly changed." }, changes(table))
}

/// Ends a table whose rows each have a change.
fn changes<T: Copy>(table: Table<(T, &Change)>) -> Markup {
    let share = |share: Option<f64>| share.map(|share| percent(share, 1)).unwrap_or_default();
    let points = |change: &Change| {
        html! {
            @if let Some((points, interval)) = change.in_points() {
                (points.replace('-', "−")) " " small.interval { (interval.replace('-', "−")) }
            }
        }
    };
    let verdict = |change: &Change| match change.verdict {
        Verdict::Better => badge("good", "better"),
        Verdict::Worse => badge("bad", "worse"),
        Verdict::Unclear => badge("", if change.change.is_some() { "unclear" } else { "no data" }),
    };
    let table = table
        .column(Kind::Number, "Baseline", |(_, change)| share(change.baseline))
        .column(Kind::Number, "Candidate", |(_, change)| share(change.candidate))
        .column(Kind::Rate, "Change", |(_, change)| points(change))
        .column(Kind::Number, "Verdict", |(_, change)| verdict(change));
    html! { div.changes { (table) } }
}
