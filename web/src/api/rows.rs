//! Lists of flat rows, which is what Grafana's Infinity data source reads.
//!
//! A rate such as `recovery` becomes `recovery_rate`, `recovery_hits`, `recovery_total` and so on; a list such as `pass_k`
//! becomes `pass_k_1`, `pass_k_2`, …. A row's schema is flattened by the same rule.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use axum::Json;
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::openapi::{self, Array, Content, HeaderBuilder, Object, RefOr, ResponseBuilder, Schema, Type};
use utoipa::{IntoResponses, PartialSchema, ToSchema};

use super::{Page, Problem};
use callgauge_analyzer::{Error, Result};

const NEXT_OFFSET: &str = "x-next-offset";

pub struct Rows<T> {
    rows: Vec<Map<String, Value>>,
    next_offset: Option<usize>,
    of: PhantomData<fn(T)>,
}

impl<T: Serialize> Rows<T> {
    pub fn new(rows: impl IntoIterator<Item = T>, next_offset: Option<usize>) -> Result<Self> {
        let flat = |row| {
            let mut columns = Map::new();
            flatten(String::new(), serde_json::to_value(row).map_err(Error::failed)?, &mut columns);
            Ok(columns)
        };
        Ok(Self { rows: rows.into_iter().map(flat).collect::<Result<_>>()?, next_offset, of: PhantomData })
    }
}

impl Page {
    /// This page of a whole list, and where the next one starts.
    pub fn cut<T>(&self, all: impl IntoIterator<Item = T>) -> (Vec<T>, Option<usize>) {
        let (wanted, mut all) = (self.rows(), all.into_iter().fuse());
        let rows = all.by_ref().take(wanted.end).skip(wanted.start).collect();
        (rows, all.next().map(|_| wanted.end))
    }

    pub fn of<T: Serialize>(&self, all: impl IntoIterator<Item = T>) -> Result<Rows<T>> {
        let (rows, next_offset) = self.cut(all);
        Rows::new(rows, next_offset)
    }
}

fn below(name: &str, part: &str) -> String {
    if name.is_empty() { part.to_owned() } else { format!("{name}_{part}") }
}

fn flatten(name: String, value: Value, columns: &mut Map<String, Value>) {
    match value {
        Value::Object(fields) => {
            fields.into_iter().for_each(|(key, value)| flatten(below(&name, &key), value, columns))
        }
        Value::Array(items) => {
            (1_u32..).zip(items).for_each(|(place, item)| flatten(below(&name, &place.to_string()), item, columns))
        }
        scalar => drop(columns.insert(name, scalar)),
    }
}

impl<T> IntoResponse for Rows<T> {
    fn into_response(self) -> Response {
        (AppendHeaders(self.next_offset.map(|offset| (NEXT_OFFSET, offset))), Json(self.rows)).into_response()
    }
}

impl<T: ToSchema> IntoResponses for Rows<T> {
    fn responses() -> BTreeMap<String, RefOr<openapi::Response>> {
        let (mut named, mut row) = (Vec::new(), Object::new());
        T::schemas(&mut named);
        describe("", &T::schema(), &named, &mut row);
        let next = HeaderBuilder::new()
            .schema(Some(Object::with_type(Type::Integer)))
            .description(Some("The `offset` of the next page, where there is one."));
        let rows = json("An array of flat rows", Array::new(row).into()).header(NEXT_OFFSET, next.build());
        [("200".into(), rows.into())].into_iter().chain(Problem::responses()).collect()
    }
}

impl IntoResponses for Problem {
    fn responses() -> BTreeMap<String, RefOr<openapi::Response>> {
        [("default".into(), json("Refused or failed", Self::schema()).into())].into()
    }
}

fn json(description: &str, schema: RefOr<Schema>) -> ResponseBuilder {
    ResponseBuilder::new().description(description).content("application/json", Content::new(Some(schema)))
}

/// Adds to `row` the columns that a value of this schema always has. Those of maps and lists vary.
fn describe(name: &str, schema: &RefOr<Schema>, named: &[(String, RefOr<Schema>)], row: &mut Object) {
    match schema {
        RefOr::Ref(reference) => {
            let target = named.iter().find(|(name, _)| reference.ref_location.rsplit('/').next() == Some(name));
            target.into_iter().for_each(|(_, target)| describe(name, target, named, row));
        }
        RefOr::T(Schema::AllOf(all)) => all.items.iter().for_each(|part| describe(name, part, named, row)),
        RefOr::T(Schema::Object(object)) if object.schema_type == Type::Object.into() => {
            object.properties.iter().for_each(|(key, field)| describe(&below(name, key), field, named, row));
        }
        RefOr::T(Schema::Object(_)) => drop(row.properties.insert(name.to_owned(), schema.clone())),
        RefOr::T(_) => {}
    }
}
