//! The list of tools, which can be searched, sorted and paged. The overview has the same table for its groups.

use std::cmp::{Ordering, Reverse};

use callgauge_analyzer::choices::Choices;
use callgauge_analyzer::metrics::{self, Dimension, Numbers, Row, percentiles};
use callgauge_analyzer::report::Report;
use callgauge_analyzer::services::Services;
use callgauge_analyzer::text::{count, counted, duration, plain};
use callgauge_analyzer::{Engine, Filter, Result};
use itertools::Itertools;
use maud::{Markup, Render, html};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::address::{Address, Links, View};
use super::filters::{Form, title};
use super::frame::Content;
use super::parts::{bar, empty, failure_rate, folded, link, name, onward, rate, section, service, warnings};
use super::table::{Kind, Sorting, Table};
use crate::api::Page;

const TOOLS_ON_A_PAGE: u16 = 50;
const TOOLS_IN_THE_OVERVIEW: usize = 10;
/// The others are folded away.
const OTHER_GROUPS_SHOWN: usize = 20;
const MARKED: &str = "A marked rate is clearly worse than the whole.";

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Sort {
    Name,
    #[default]
    Calls,
    Runs,
    Failures,
    FailureRate,
    Latency,
    ArgumentValidity,
    Recovery,
    TaskSuccess,
}

impl Sort {
    /// The worst, or the most, come first unless the order is reversed.
    fn ascends(self) -> bool {
        !matches!(self, Self::Calls | Self::Runs | Self::Failures | Self::FailureRate | Self::Latency)
    }

    fn figure(self, Row { numbers, latency_ms, .. }: &Row) -> Option<f64> {
        match self {
            Self::Name => Some(0.0),
            Self::Calls => Some(numbers.calls as f64),
            Self::Runs => Some(numbers.runs as f64),
            Self::Failures => Some(numbers.failures as f64),
            Self::FailureRate => numbers.failure_rate.rate,
            Self::Latency => latency_ms.map(|latency| latency.p95),
            Self::ArgumentValidity => numbers.argument_validity.rate,
            Self::Recovery => numbers.recovery.rate,
            Self::TaskSuccess => numbers.task_success.rate,
        }
    }
}

#[derive(Clone, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Listing {
    /// Only tools whose name holds each of these words, in any letter case.
    search: Option<String>,
    #[serde(default)]
    #[param(inline)]
    sort: Sort,
    #[serde(default)]
    reverse: bool,
}

impl Listing {
    fn admits(&self, row: &Row) -> bool {
        let search = self.search.as_deref().unwrap_or_default().to_lowercase();
        search.split_whitespace().all(|word| lower_name(row).contains(word))
    }

    fn ascends(&self) -> bool {
        self.sort.ascends() != self.reverse
    }

    /// Rows without the figure come last either way, and of equal ones the busiest comes first.
    fn order(&self, one: &Row, other: &Row) -> Ordering {
        let ascending = match (self.sort.figure(one), self.sort.figure(other)) {
            _ if self.sort == Sort::Name => lower_name(one).cmp(&lower_name(other)),
            (Some(one), Some(other)) => one.total_cmp(&other),
            (one, other) => return one.is_none().cmp(&other.is_none()),
        };
        (if self.ascends() { ascending } else { ascending.reverse() }).then(other.numbers.calls.cmp(&one.numbers.calls))
    }

    fn sorting(&self, sort: Sort, here: &Address) -> Sorting {
        let is_current = sort == self.sort;
        let address =
            here.with("sort", Some(sort.into())).with("reverse", (is_current && !self.reverse).then_some("true"));
        let order = is_current.then_some(if self.ascends() { "ascending" } else { "descending" });
        Sorting { address: address.to_string(), order }
    }
}

fn lower_name(row: &Row) -> String {
    row.key(&Dimension::Tool).unwrap_or_default().to_lowercase()
}

pub async fn content(
    engine: Engine,
    (filter, page, listing): (Filter, Page, Listing),
    here: Address,
) -> Result<Content> {
    let (engine, filter, by) = (&engine, &filter, &[Dimension::Tool]);
    let (mut rows, (_, latencies), whole, choices) = tokio::try_join!(
        metrics::grouped(engine, filter, by, None),
        percentiles::latency(engine, filter, by),
        metrics::summary(engine, filter),
        Choices::read(engine, filter),
    )?;
    let misses = filter.misses(engine, !rows.is_empty()).await?;
    rows.iter_mut().for_each(|row| row.latency_ms = latencies.get(&row.keys).copied());
    let found = rows.iter().filter(|row| listing.admits(row)).sorted_by(|one, other| listing.order(one, other));
    let (page, total) = (Page { limit: page.limit.or(TOOLS_ON_A_PAGE.try_into().ok()), ..page }, found.len());
    let ((shown, next), wanted) = (page.cut(found), page.rows());
    let at = |offset: usize| here.with("offset", Some(offset.to_string().as_str()));
    let size = html! {
        @if let Some(search) = &listing.search { (count(total as u64)) " with “" (plain(search)) "” of " }
        (counted(rows.len() as u64, "tool")) " · " (counted(whole.calls, "call"))
    };
    let search = html! {
        label.choice { span { "search" } input type="search" name="search" value=[&listing.search] placeholder="part of a name"; }
    };
    let body = html! {
        (title(html! { "Tools" }, size, filter))
        (Form::new(&here, &choices).with(search, &["search"]))
        (warnings(&misses))
        @if shown.is_empty() {
            (empty("No tools match."))
        } @else {
            (table("Tools", by, &shown, &whole, &Links::Served(here.clone()), |sort| Some(listing.sorting(sort, &here))))
        }
        nav.pages aria-label="Pages" {
            @if !shown.is_empty() {
                span.faint { (wanted.start + 1) " to " (wanted.start + shown.len()) " of " (count(total as u64)) ". " (MARKED) }
            }
            @if wanted.start > 0 { a href=(at(wanted.start.min(total).saturating_sub(wanted.len()))) rel="prev" { "Previous" } }
            @if let Some(offset) = next { a href=(at(offset)) rel="next" { "Next" } }
        }
    };
    Ok(Content::new("Tools", body))
}

/// The report's rows. Of tools, the page shows those that fail most, and a file all.
pub fn groups(Report { by, groups, numbers: whole, .. }: &Report, links: &Links) -> Markup {
    let are_tools = by[..] == [Dimension::Tool];
    let title = if are_tools { "Tools".into() } else { format!("By {}", by.iter().map(Dimension::name).join(" and ")) };
    if groups.is_empty() {
        return section(&title, html! {}, empty("These runs called no tool."));
    }
    let Some(all) = links.to(View::Tools, &[]).filter(|_| are_tools) else {
        return every_group(&title, by, groups, whole, links);
    };
    let worst = groups.iter().sorted_by_key(|row| Reverse(row.numbers.failures)).take(TOOLS_IN_THE_OVERVIEW);
    let aside = html! {
        "The most failures first. " (MARKED) " " (onward(Some(all), &format!("Search {}", counted(groups.len() as u64, "tool"))))
    };
    section(&title, aside, table(&title, by, &worst.collect_vec(), whole, links, |_| None))
}

/// Each service's numbers, where there are several.
pub fn services(Services { by, rows, .. }: &Services, whole: &Numbers, links: &Links) -> Markup {
    html! { @if rows.len() > 1 { (every_group("By service", by, rows, whole, links)) } }
}

fn every_group(title: &str, by: &[Dimension], rows: &[Row], whole: &Numbers, links: &Links) -> Markup {
    let list = |rows: &[&Row]| table(title, by, rows, whole, links, |_| None);
    let body = folded(&rows.iter().collect_vec(), OTHER_GROUPS_SHOWN, "row", links, list);
    section(title, html! { (MARKED) }, body)
}

fn table(
    label: &str,
    by: &[Dimension],
    rows: &[&Row],
    whole: &Numbers,
    links: &Links,
    sorting: impl Fn(Sort) -> Option<Sorting>,
) -> Markup {
    let by_tool = by.contains(&Dimension::Tool);
    let most = rows.iter().map(|row| row.numbers.calls).max().unwrap_or_default().max(1);
    let named = |table: Table<_>, dimension: &Dimension| {
        let shown = if *dimension == Dimension::Service { service } else { name };
        let cell = |row: &Row| {
            let links = links.within(&[("team", row.key(&Dimension::Team))]);
            link(links.narrowed(dimension.name(), row.key(dimension)), shown(row.key(dimension)))
        };
        table.column(Kind::Word, dimension.name(), cell).sorting(sorting(Sort::Name))
    };
    let against_whole =
        |pick: fn(&Numbers) -> &metrics::Rate| move |row: &Row| rate(pick(&row.numbers), pick(whole).rate);
    // A tool has no selection accuracy of its own, only that of the runs that called it.
    let selection = |row: &Row| {
        if by_tool {
            html! {}
        } else {
            against_whole(|all| &all.selection_accuracy)(row)
        }
    };
    by.iter()
        .fold(Table::new(label, rows.iter().copied()), named)
        .column(Kind::Number, "Calls", |row| count(row.numbers.calls))
        .sorting(sorting(Sort::Calls))
        .column(Kind::Track, "", |row| bar(0.0, row.numbers.calls as f64 / most as f64))
        .column(Kind::Number, "Runs", |row| count(row.numbers.runs))
        .sorting(sorting(Sort::Runs))
        .column(Kind::Number, "Failures", |row| count(row.numbers.failures))
        .sorting(sorting(Sort::Failures))
        .column(Kind::Rate, "Failure rate", |row| failure_rate(&row.numbers.failure_rate, whole.failure_rate.rate))
        .sorting(sorting(Sort::FailureRate))
        .column(Kind::Rate, "Validity", against_whole(|all| &all.argument_validity))
        .sorting(sorting(Sort::ArgumentValidity))
        .column(Kind::Rate, "Recovery", against_whole(|all| &all.recovery))
        .sorting(sorting(Sort::Recovery))
        .column(Kind::Rate, "Selection", selection)
        .column(
            Kind::Rate,
            if by_tool { "Its runs' success" } else { "Task success" },
            against_whole(|all| &all.task_success),
        )
        .sorting(sorting(Sort::TaskSuccess))
        .column(Kind::Number, "P95", |row| row.latency_ms.map(|latency| duration(latency.p95)).unwrap_or_default())
        .sorting(sorting(Sort::Latency))
        .render()
}
