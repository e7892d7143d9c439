//! The numbers over a whole range: in all, or by group.

use std::cmp::Reverse;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::parameters::{InPath, dimensions};
use super::{Api, Asked, Filters, Page, Paged, Problem, Rows};
use callgauge_analyzer::choices::Choices;
use callgauge_analyzer::metrics::{self, Dimension, Keys, Numbers, Rate, Row};
use callgauge_analyzer::report::Report;
use callgauge_analyzer::{Engine, Error, Filter};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct By {
    /// Any of `tool`, `server`, `agent`, `model`, `environment`, `service`, `version`, `task`, `prompt`, `day`, `team` and
    /// `attribute:KEY`.
    pub by: Option<String>,
}

/// What a row is about: a column for each dimension of `by`.
#[derive(Serialize, ToSchema)]
pub(super) struct RowKeys {
    /// The row's values of `by` as one text, with `(none)` for a null. Absent without `by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    #[serde(flatten)]
    #[schema(value_type = std::collections::BTreeMap<String, serde_json::Value>)]
    keys: Keys,
}

impl RowKeys {
    pub fn new(by: &[Dimension], keys: Keys) -> Self {
        let value = |dimension: &Dimension| keys.get(dimension.name()).and_then(Option::as_deref).unwrap_or("(none)");
        Self { group: (!by.is_empty()).then(|| by.iter().map(value).join(" / ")), keys }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Summary {
    #[serde(flatten)]
    group: RowKeys,
    #[serde(flatten)]
    numbers: Numbers,
    /// Of calls, those whose validity is unknown.
    argument_validity_unknown_share: Option<f64>,
    /// Of first failures, those whose recovery is unknown.
    recovery_unknown_share: Option<f64>,
    /// Of runs, those with no ground truth on tools.
    selection_accuracy_unknown_share: Option<f64>,
    /// Of runs, those with no verdict.
    task_success_unknown_share: Option<f64>,
}

impl Summary {
    fn new(group: RowKeys, numbers: Numbers) -> Self {
        let share = |rate: Rate, all: u64| (all > 0).then(|| rate.unknown as f64 / all as f64);
        let of_trials = |rate: Rate| share(rate, rate.total + rate.unknown);
        Self {
            argument_validity_unknown_share: of_trials(numbers.argument_validity),
            recovery_unknown_share: of_trials(numbers.recovery),
            selection_accuracy_unknown_share: share(numbers.selection_accuracy, numbers.runs),
            task_success_unknown_share: of_trials(numbers.task_success),
            group,
            numbers,
        }
    }
}

/// The whole report, as `callgauge report --format json` prints it.
///
/// `by` is `tool` by default. This is one nested object, and costs as much as several of the other endpoints together.
#[utoipa::path(
    get,
    path = "/api/v1/report",
    params(Filters, By),
    responses((status = OK, description = "The report", body = Report), Problem),
)]
pub(super) async fn report(
    State(api): State<Arc<Api>>,
    Asked(filter, own): Asked<By>,
) -> Result<Json<Report>, Problem> {
    let (by, setup) = (dimensions(own.by.as_deref().or(Some("tool")))?, api.clone());
    let report =
        async move |engine| Report::new(&engine, &filter, &by, &setup.advice, setup.trace_url.as_deref()).await;
    api.ask(report).await.map(Json)
}

/// The four numbers and those beside them: one row, or with `by` a row a group.
///
/// Where nothing matches, the one row has counts of 0 and null rates. Groups with the most calls come first, and days in
/// order. Where tasks repeat there are also the columns `pass_k_1`, `pass_k_2` and so on.
#[utoipa::path(get, path = "/api/v1/summary", params(Filters, By, Page), responses(Rows<Summary>))]
pub(super) async fn summary(
    State(api): State<Arc<Api>>,
    Paged(filter, page, own): Paged<By>,
) -> Result<Rows<Summary>, Problem> {
    let by = dimensions(own.by.as_deref())?;
    api.ask(async move |engine| summaries(&engine, &filter, &by, page).await).await
}

/// A row a tool, the most called first: `summary` with `by=tool`.
#[utoipa::path(get, path = "/api/v1/tools", params(Filters, Page), responses(Rows<Summary>))]
pub(super) async fn tools(
    State(api): State<Arc<Api>>,
    Paged(filter, page, _): Paged,
) -> Result<Rows<Summary>, Problem> {
    api.ask(async move |engine| summaries(&engine, &filter, &[Dimension::Tool], page).await).await
}

async fn summaries(
    engine: &Engine,
    filter: &Filter,
    by: &[Dimension],
    page: Page,
) -> callgauge_analyzer::Result<Rows<Summary>> {
    if by.is_empty() {
        return page.of([Summary::new(RowKeys::new(by, Keys::new()), metrics::summary(engine, filter).await?)]);
    }
    let mut rows = metrics::grouped(engine, filter, by, None).await?;
    if !by.contains(&Dimension::Day) {
        rows.sort_by_key(|row| Reverse(row.numbers.calls));
    }
    page.of(rows.into_iter().map(|Row { keys, numbers, .. }| Summary::new(RowKeys::new(by, keys), numbers)))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Value {
    value: String,
    runs: u64,
    calls: u64,
}

/// Describes the name of any dimension but an attribute.
struct FixedDimension;

impl utoipa::PartialSchema for FixedDimension {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        let text = utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::String);
        text.enum_values(Some(Dimension::fixed_names())).into()
    }
}

impl ToSchema for FixedDimension {}

/// The values that an attribute of runs has under the filters, in alphabetical order.
#[utoipa::path(
    get,
    path = "/api/v1/values/attribute:{key}",
    params(("key" = String, Path, description = "The attribute's key."), Filters, Page),
    responses(Rows<Value>),
)]
pub(super) async fn attribute_values(
    api: State<Arc<Api>>,
    InPath(key): InPath,
    paged: Paged,
) -> Result<Rows<Value>, Problem> {
    values(api, InPath(format!("attribute:{key}")), paged).await
}

/// The values that a dimension has under the filters, in alphabetical order. Versions have the newest first.
#[utoipa::path(
    get,
    path = "/api/v1/values/{dimension}",
    params(("dimension" = inline(FixedDimension), Path, description = "What to list."), Filters, Page),
    responses(Rows<Value>),
)]
pub(super) async fn values(
    State(api): State<Arc<Api>>,
    InPath(name): InPath,
    Paged(filter, page, _): Paged,
) -> Result<Rows<Value>, Problem> {
    let dimension: Dimension = name.parse().map_err(|error| match error {
        Error::Parameter { problem, .. } => Error::parameter("dimension", problem),
        other => other,
    })?;
    api.ask(async move |engine| {
        let mut rows = metrics::grouped(&engine, &filter, std::slice::from_ref(&dimension), None).await?;
        if dimension == Dimension::Version {
            Choices::read(&engine, &filter).await?.sort_by_version(&mut rows, &filter);
        }
        page.of(rows.into_iter().filter_map(|row| {
            Some(Value { value: row.key(&dimension)?.to_owned(), runs: row.numbers.runs, calls: row.numbers.calls })
        }))
    })
    .await
}
