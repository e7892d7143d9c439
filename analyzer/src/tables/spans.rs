//! The table `spans`, a view of the evidence. Nothing is decoded for a column that a query does not name.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;
use callgauge_model::{Facts, Origin, Role, Source, SpanId, TraceId};
use datafusion::catalog::TableProvider;
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, Volatility, create_udf};
use datafusion::prelude::{cast, col, lit, when};
use foldhash::HashMap;

use callgauge_derive::tables::*;

pub const DOC: &str = "One span, once, without its content. Log records and labels are not in it.";

/// The column that names a row's team, in every table of a store that has teams.
pub const TEAM: &str = "team";

/// The function that shows an id.
pub const HEX: &str = "hex";

/// A column, with how it follows from the evidence.
fn column<Kind: Columns>(name: &'static str, doc: &'static str, value: Expr) -> (Column, Expr) {
    let mut described = Vec::new();
    Kind::describe(name, doc, &mut described);
    (described.remove(0), value.alias(name))
}

pub fn columns() -> Vec<(Column, Expr)> {
    let nanos = |name| cast(col(name), DataType::Int64);
    let millis = cast(nanos("end_time") - nanos("time"), DataType::Float64) / lit(1e6);
    let is_timed = nanos("time").gt(lit(0)).and(col("end_time").gt_eq(col("time")));
    let duration = when(is_timed, millis).end().expect("one branch has one type");
    let start = cast(col("time"), columns_of::<Instant>()[0].field.data_type().clone());
    vec![
        column::<Id>("trace_id", "The trace.", hex(col("trace_id"))),
        column::<Unique>("span_id", "The span.", hex(col("span_id"))),
        column::<Unique>("parent_span_id", "Null for a root span.", hex(col("parent_span_id"))),
        column::<Name>("name", "The span's name, with all but ordinary words and known names masked.", col("name")),
        column::<Instant>("time", "When it started.", start),
        column::<Millis>("duration_ms", "Null where a clock ran backwards.", duration),
        column::<Name>("status", "`unset`, `ok` or `error`.", col("status")),
        column::<Name>("service", "The service that sent it.", col("service")),
        column::<Name>(
            "scope",
            "The instrumentation that made it.",
            function::<Name>("scope_of", vec![col("origin")], scopes),
        ),
        column::<Name>(
            "role",
            "The part that it plays: `agent`, `step`, `model`, `tool`, `protocol` or `other`.",
            fact("role_of", |facts| Some(facts.role.name())),
        ),
        column::<Name>(
            "dialect",
            "The conventions that it was read by.",
            fact("dialect_of", |facts| Some(facts.dialect.as_str()).filter(|dialect| !dialect.is_empty())),
        ),
        column::<Attributes>(
            "attributes",
            "Its own and its resource's, as in `calls`; and what was read from it, under the GenAI conventions' names.",
            function::<Attributes>("attributes_of", vec![col("origin"), col("facts")], attributes),
        ),
    ]
}

pub fn spans(evidence: Arc<dyn TableProvider>) -> Result<LogicalPlan> {
    let team = evidence.schema().index_of(TEAM).is_ok().then(|| col(TEAM));
    LogicalPlanBuilder::scan("evidence", provider_as_source(evidence), None)?
        .filter(col("source").eq(lit(Source::Span.name())))?
        .project(columns().into_iter().map(|(_, value)| value).chain(team))?
        .build()
}

/// A function of binary columns that gives a column of this kind.
fn function<Kind: Columns>(
    name: &str,
    arguments: Vec<Expr>,
    apply: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Expr {
    let (takes, gives) =
        (vec![DataType::BinaryView; arguments.len()], columns_of::<Kind>()[0].field.data_type().clone());
    let apply =
        move |values: &[ColumnarValue]| apply(&ColumnarValue::values_to_arrays(values)?).map(ColumnarValue::Array);
    create_udf(name, takes, gives, Volatility::Immutable, Arc::new(apply)).call(arguments)
}

fn hex(id: Expr) -> Expr {
    function::<Unique>(HEX, vec![id], |columns| {
        let mut texts = Unique::default();
        for id in columns[0].as_binary_view().iter().map(Option::unwrap_or_default) {
            match id.try_into() {
                Ok(trace_id) => texts.put(TraceId(trace_id)),
                Err(_) => texts.put(id.try_into().ok().map(SpanId)),
            }
        }
        Ok(arrays_of(&mut texts).remove(0))
    })
}

fn decoded(facts: &ArrayRef) -> impl Iterator<Item = Result<Facts>> {
    facts.as_binary_view().iter().map(|cbor| callgauge_store::decode_facts(cbor.unwrap_or_default()).map_err(external))
}

fn external(error: callgauge_store::Error) -> DataFusionError {
    DataFusionError::External(error.into())
}

fn fact(name: &str, pick: fn(&Facts) -> Option<&str>) -> Expr {
    function::<Name>(name, vec![col("facts")], move |columns| {
        let mut texts = Name::default();
        decoded(&columns[0]).try_for_each(|facts| facts.map(|facts| texts.put(pick(&facts))))?;
        Ok(arrays_of(&mut texts).remove(0))
    })
}

fn scopes(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let (mut texts, mut origins) = (Name::default(), Origins::default());
    for cbor in columns[0].as_binary_view().iter().map(Option::unwrap_or_default) {
        texts.put(origins.decoded(cbor)?.scope.as_deref());
    }
    Ok(arrays_of(&mut texts).remove(0))
}

/// Many rows share one origin, which is decoded once.
#[derive(Default)]
struct Origins<'a>(HashMap<&'a [u8], Origin>);

impl<'a> Origins<'a> {
    fn decoded(&mut self, cbor: &'a [u8]) -> Result<&Origin> {
        if !self.0.contains_key(cbor) {
            self.0.insert(cbor, callgauge_store::decode_origin(cbor).map_err(external)?);
        }
        Ok(&self.0[cbor])
    }
}

fn attributes(columns: &[ArrayRef]) -> Result<ArrayRef> {
    let (mut maps, mut origins) = (Attributes::default(), Origins::default());
    for (cbor, facts) in columns[0].as_binary_view().iter().map(Option::unwrap_or_default).zip(decoded(&columns[1])) {
        let (origin, facts) = (origins.decoded(cbor)?, facts?);
        let stated =
            |key: &str| facts.attributes.iter().chain(&origin.attributes).any(|other| other.key.as_str() == key);
        for (key, value) in known(origin, &facts) {
            if let Some(value) = value.filter(|_| !stated(key)) {
                maps.entry(key, value.as_str());
            }
        }
        maps.put(&[&facts.attributes, &origin.attributes]);
    }
    Ok(arrays_of(&mut maps).remove(0))
}

/// What the collector took out of the attributes, whichever dialect had named it.
pub fn known(origin: &Origin, facts: &Facts) -> [(&'static str, Option<String>); 16] {
    fn text(value: Option<impl ToString>) -> Option<String> {
        value.map(|value| value.to_string())
    }
    let (model, execution) = (facts.model.as_deref(), facts.execution.as_deref());
    let operation = match facts.role {
        Role::Agent => Some("invoke_agent"),
        Role::Model => Some("chat"),
        Role::Tool => Some("execute_tool"),
        Role::Other | Role::Step | Role::Protocol => None,
    };
    [
        ("gen_ai.operation.name", text(operation)),
        ("gen_ai.agent.name", text(facts.agent.as_ref())),
        ("gen_ai.conversation.id", text(facts.conversation.as_ref())),
        ("gen_ai.request.model", text(model.and_then(|model| model.model.as_ref()))),
        ("gen_ai.response.finish_reasons", text(model.and_then(|model| model.finish_reason.as_ref()))),
        ("gen_ai.usage.input_tokens", text(model.and_then(|model| model.input_tokens))),
        ("gen_ai.usage.output_tokens", text(model.and_then(|model| model.output_tokens))),
        ("gen_ai.tool.name", text(execution.and_then(|execution| execution.tool.as_ref()))),
        ("gen_ai.tool.call.id", text(execution.and_then(|execution| execution.call_id))),
        ("error.type", text(facts.failure.as_ref().and_then(|failure| failure.kind.as_ref()))),
        ("user.id", text(facts.principal)),
        ("callgauge.task.id", text(facts.task_id.as_ref())),
        ("service.name", text(origin.service.as_ref())),
        ("service.namespace", text(origin.namespace.as_ref())),
        ("service.version", text(origin.version.as_ref())),
        ("deployment.environment.name", text(origin.environment.as_ref())),
    ]
}
