//! What numbers can be grouped by, and the reading of a result's key columns.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Int64Type};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use crate::did_you_mean;
use crate::sql::{identifier, quote};
use crate::{Answer, Error, Filter, Result};

const ATTRIBUTE: &str = "attribute:";

#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Dimension {
    Tool,
    Server,
    Agent,
    Model,
    Team,
    Environment,
    Service,
    Version,
    Task,
    /// The system prompt of the run's first turn.
    Prompt,
    /// The day of the run's start, in UTC.
    Day,
    /// An attribute of the run. `name` is `attribute:KEY`, and `column` is that as a SQL identifier.
    Attribute {
        name: String,
        column: String,
    },
}

/// Every dimension but the attributes.
pub(super) static FIXED: [Dimension; 11] = {
    use Dimension::*;
    [Tool, Server, Agent, Model, Environment, Service, Version, Task, Prompt, Day, Team]
};

impl Dimension {
    /// The names of all but the attributes.
    pub fn fixed_names() -> impl Iterator<Item = &'static str> + Clone {
        FIXED.iter().map(Self::name)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Attribute { name, .. } => name,
            fixed => <&'static str>::from(fixed),
        }
    }

    /// The dimension's SQL expression in `runs` and `run_tools`. That of an attribute is valid only on the table that
    /// [`with_attributes`] gives.
    pub fn expression(&self) -> &str {
        match self {
            Self::Task => "task_id",
            Self::Prompt => "prompt_hash",
            Self::Day => "CAST(CAST(CAST(run_time AS BIGINT) / 86400000000 AS INT) AS DATE)",
            Self::Attribute { column, .. } => column,
            other => other.name(),
        }
    }

    /// The key of an attribute.
    pub fn attribute(&self) -> Option<&str> {
        self.name().strip_prefix(ATTRIBUTE)
    }
}

impl std::str::FromStr for Dimension {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some((word, key)) = text.split_once(':')
            && word.trim().eq_ignore_ascii_case("attribute")
            && !key.trim().is_empty()
        {
            let name = format!("{ATTRIBUTE}{}", key.trim());
            return Ok(Self::Attribute { column: identifier(&name), name });
        }
        let by_column = FIXED.iter().position(|dimension| dimension.expression().eq_ignore_ascii_case(text.trim()));
        let names = Self::fixed_names().chain(["attribute:KEY"]);
        Ok(FIXED[by_column.map_or_else(|| choose(text, names), Ok)?].clone())
    }
}

impl Serialize for Dimension {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl utoipa::PartialSchema for Dimension {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        String::schema()
    }
}

impl utoipa::ToSchema for Dimension {}

/// SQL for `table`, with a column for each attribute of its runs that `by` names.
pub(super) fn with_attributes(table: &str, by: &[Dimension], filter: &Filter) -> String {
    let attributes = by.iter().filter_map(|dimension| Some((dimension.attribute()?, dimension.expression())));
    let (values, columns): (Vec<_>, Vec<_>) =
        attributes.unique().map(|(key, column)| (format!("attributes[{}] AS {column}", quote(key)), column)).unzip();
    if values.is_empty() {
        return table.to_owned();
    }
    let times = Filter { since: filter.since, until: filter.until, ..Filter::default() }.on_runs();
    format!(
        "(SELECT own.*, {} FROM {table} AS own JOIN (SELECT run_key AS _run, {} FROM runs WHERE {times}) ON run_key = _run)",
        columns.join(", "),
        values.join(", ")
    )
}

/// The place of `text` among the names that can be grouped by.
pub(super) fn choose<'a>(text: &str, names: impl Iterator<Item = &'a str> + Clone) -> Result<usize> {
    names.clone().position(|name| name.eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
        let all = names.clone().join(", ");
        Error::parameter("by", format!("`{text}` is not one of {all}{}", did_you_mean(text, names)))
    })
}

/// A group's value in each dimension, by the dimension's name.
pub type Keys = BTreeMap<String, Option<String>>;

/// A batch of a query's result. Its columns are the keys, the task, the run's key where several rows share a run, and a
/// count.
pub(super) struct Keyed {
    pub keys: Vec<StringViewArray>,
    pub tasks: StringViewArray,
    pub runs: Int64Array,
    pub counts: Int64Array,
    /// The columns after those.
    pub rest: Vec<ArrayRef>,
}

impl Keyed {
    pub fn read(answers: &[Answer], keys: usize) -> Result<Vec<Self>> {
        let text = |column: &ArrayRef| -> Result<StringViewArray> {
            Ok(arrow::compute::cast(column, &DataType::Utf8View)?.as_string_view().clone())
        };
        let read = |batch: &RecordBatch| {
            let (keys, others) = batch.columns().split_at(keys);
            let integers = |place: usize| others[place].as_primitive::<Int64Type>().clone();
            let keys = keys.iter().map(text).try_collect()?;
            Ok(Self {
                keys,
                tasks: text(&others[0])?,
                runs: integers(1),
                counts: integers(2),
                rest: others[3..].to_vec(),
            })
        };
        answers.iter().flat_map(|answer| &answer.batches).map(read).collect()
    }

    /// Gives each row with its task, sorted by task, so that sums are needed for only one task at a time.
    pub fn by_task(batches: &[Self]) -> impl Iterator<Item = (Option<&str>, &Self, usize)> {
        let rows =
            batches.iter().flat_map(|batch| batch.tasks.iter().zip(0..).map(move |(task, row)| (task, batch, row)));
        rows.sorted_unstable_by_key(|(task, ..)| *task)
    }
}

pub(super) fn at<A: arrow::array::ArrayAccessor>(array: A, row: usize) -> Option<A::Item> {
    array.is_valid(row).then(|| array.value(row))
}

/// A value of `T` for each distinct key.
#[derive(Default)]
pub(super) struct ByKey<'a, T> {
    places: HashMap<Vec<Option<&'a str>>, usize>,
    values: Vec<T>,
    key: Vec<Option<&'a str>>,
}

impl<'a, T: Default> ByKey<'a, T> {
    pub fn of(&mut self, keys: &'a [StringViewArray], row: usize) -> &mut T {
        self.key.clear();
        self.key.extend(keys.iter().map(|column| at(column, row)));
        let place = self.places.get(&self.key).copied().unwrap_or_else(|| {
            self.places.insert(self.key.clone(), self.values.len());
            self.values.push(T::default());
            self.values.len() - 1
        });
        &mut self.values[place]
    }

    /// Gives each key with its value, in the order of the keys.
    pub fn finish(mut self) -> impl Iterator<Item = (Vec<Option<&'a str>>, T)> {
        self.places
            .into_iter()
            .sorted_unstable()
            .map(move |(key, place)| (key, std::mem::take(&mut self.values[place])))
    }
}

pub(super) fn named<'a>(names: impl IntoIterator<Item = &'a str>, values: &[Option<&str>]) -> Keys {
    names.into_iter().zip(values).map(|(name, value)| (name.to_owned(), value.map(str::to_owned))).collect()
}
