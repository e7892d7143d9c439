//! The keys, counts and sums that are computed from each table's own columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, RecordBatch, StringArray};
use arrow::compute::kernels::cmp::{eq, neq};
use arrow::compute::{and, cast, is_not_null, is_null, nullif, or, or_kleene};
use arrow::datatypes::{DataType, Int64Type};
use foldhash::HashSet;

use super::columns::{Column, Kind, Result, floats, integers, read};

/// How many bins cover each factor of e. Each bin is then 2% wide.
const BINS: f64 = 50.0;

pub fn of_runs() -> Vec<Column> {
    const TOKENS: [&str; 2] = ["input_tokens", "output_tokens"];
    let mut columns = vec![
        Column::count("_with_tokens", &TOKENS, |batch| either_known(batch, TOKENS)),
        Column::count("_with_model_spans", &["model_calls"], |batch| above(batch, "model_calls", 0.0)),
        Column::count("_sampled", &["sampling_weight"], |batch| above(batch, "sampling_weight", 1.0)),
        Column::count("_with_gaps", &["has_gaps"], |batch| Ok(read(batch, "has_gaps")?.as_boolean().clone())),
        Column::known("_with_conversation", "conversation_id"),
        Column::known("_with_verdict", "success"),
        Column::known("_with_expected_tools", "selection_decisions"),
        Column::new("_confused", (Kind::Key, DataType::Utf8), &CONFUSED, confused),
    ];
    columns.extend(["tokens", "result_bytes", "input_tokens", "output_tokens"].map(Column::total));
    columns.extend(logs("calls", |calls| (calls != 0.0).then_some(calls)));
    columns.extend(logs("input_tokens", |tokens| (tokens != 0.0).then_some(tokens)));
    columns.extend(logs("duration_ms", |millis| Some(millis / 1000.0 + 0.001)));
    columns.extend(amounts("used", &TOKENS, |batch| {
        let [input, output] = [floats(batch, TOKENS[0])?, floats(batch, TOKENS[1])?];
        Ok(input.iter().zip(&output).map(|(input, output)| Some(input? + output.unwrap_or_default())).collect())
    }));
    columns
}

pub fn of_calls() -> Vec<Column> {
    const RESULT: [&str; 2] = ["result_hash", "error_template"];
    let unless_unknown = |name, column: &'static str| {
        Column::count(name, &[column], move |batch| neq(read(batch, column)?, &StringArray::new_scalar("unknown")))
    };
    let mut columns = vec![
        Column::known("_with_arguments", "arguments_bytes"),
        Column::count("_checked_by_schema", &CHECKED, checked_by_schema),
        Column::count("_with_result", &RESULT, |batch| either_known(batch, RESULT)),
        Column::count("_with_reply", &["replied"], |batch| Ok(read(batch, "replied")?.as_boolean().clone())),
        unless_unknown("_with_outcome", "outcome"),
        Column::known("_with_model", "model"),
        Column::known("_with_reaction", "reaction"),
        unless_unknown("_with_sequel", "reaction"),
    ];
    for column in ["duration_ms", "result_bytes"] {
        let bins = move |batch: &RecordBatch| -> Result<ArrayRef> {
            Ok(Arc::new(floats(batch, column)?.unary::<_, Int64Type>(|x| ((x * 1e6 + 1.0).ln() * BINS) as i64)))
        };
        let values = move |batch: &RecordBatch| -> Result<ArrayRef> { Ok(Arc::new(floats(batch, column)?)) };
        columns.push(Column::new(&format!("_{column}_bin"), (Kind::Key, DataType::Int64), &[column], bins));
        columns.push(Column::new(&format!("_{column}_max"), (Kind::Max, DataType::Float64), &[column], values));
        columns.extend(amounts(column, &[column], move |batch| floats(batch, column)));
    }
    columns
}

/// `seq` on the rows that share their run, so that a call counts once however many faults it has.
pub fn shared_seq() -> Column {
    let values = |batch: &RecordBatch| nullif(read(batch, "seq")?, &is_null(read(batch, "_shared_run")?)?);
    Column::new("_shared_seq", (Kind::Key, DataType::Int64), &["seq", "_shared_run"], values)
}

/// Counts each run once for each tool and error that it has.
pub fn runs_with_error() -> Column {
    const NAMES: [&str; 4] = ["error_template", "error_type", "error_code", "error_class"];
    Column::count("_runs_with_error", &[&NAMES[..], &["run_key", "tool", "fault_injected"]].concat(), |batch| {
        let text = |name: &str| Result::Ok(cast(read(batch, name)?, &DataType::Utf8View)?.as_string_view().clone());
        let (names, tools) = (NAMES.into_iter().map(text).collect::<Result<Vec<_>>>()?, text("tool")?);
        let (runs, injected) = (integers(batch, "run_key")?, read(batch, "fault_injected")?.as_boolean());
        let mut seen = HashSet::default();
        let is_new = |(row, tool)| {
            if row > 0 && runs.value(row - 1) != runs.value(row) {
                seen.clear();
            }
            let error = names.iter().find(|name| name.is_valid(row)).map_or("unknown", |name| name.value(row));
            Some(seen.insert((tool, error, injected.value(row))))
        };
        Ok(tools.iter().enumerate().map(is_new).collect())
    })
}

pub fn of_waste() -> Vec<Column> {
    let has_cost =
        |batch: &RecordBatch| -> Result<ArrayRef> { Ok(Arc::new(is_not_null(read(batch, "wasted_cost")?)?)) };
    let wastes = |batch: &RecordBatch| -> Result<ArrayRef> { Ok(Arc::new(above(batch, "wasted_tokens", 0.0)?)) };
    // Whole billionths add up to the same in any order.
    let billionths = |batch: &RecordBatch| Ok(floats(batch, "wasted_cost")?.unary(|cost| (cost * 1e9).round()));
    vec![
        Column::new("_has_cost", (Kind::Key, DataType::Boolean), &["wasted_cost"], has_cost),
        Column::new("_wastes_tokens", (Kind::Key, DataType::Boolean), &["wasted_tokens"], wastes),
        Column::total("wasted_tokens"),
        Column::total("wasted_output_tokens"),
        Column::total("wasted_cost"),
        Column::sum("_wasted_billionths", &["wasted_cost"], billionths),
    ]
}

/// The count of some amounts, and the sums of them, of their logarithms and of the squares of those. A logarithm is
/// that of one more than the amount.
fn amounts(
    name: &str,
    reads: &[&str],
    of: impl Fn(&RecordBatch) -> Result<Float64Array> + Copy + Send + Sync + 'static,
) -> [Column; 4] {
    let sum = |suffix: &str, term: fn(f64) -> f64| {
        Column::sum(&format!("_{name}_{suffix}"), reads, move |batch| Ok(of(batch)?.unary(term)))
    };
    [
        Column::count(&format!("_{name}_count"), reads, move |batch| is_not_null(&of(batch)?)),
        sum("sum", |amount| amount),
        sum("logs", |amount| (amount + 1.0).ln()),
        sum("squared_logs", |amount| (amount + 1.0).ln().powi(2)),
    ]
}

/// The count and the sum from which the geometric mean of a column's `term`s follows.
fn logs(column: &'static str, term: fn(f64) -> Option<f64>) -> [Column; 2] {
    let terms = move |batch: &RecordBatch| -> Result<Float64Array> { Ok(floats(batch, column)?.unary_opt(term)) };
    [
        Column::count(&format!("_{column}_terms"), &[column], move |batch| is_not_null(&terms(batch)?)),
        Column::sum(&format!("_{column}_logs"), &[column], move |batch| Ok(terms(batch)?.unary(f64::ln))),
    ]
}

fn above(batch: &RecordBatch, column: &str, limit: f64) -> Result<BooleanArray> {
    Ok(BooleanArray::from_unary(&floats(batch, column)?, |value| value > limit))
}

fn either_known(batch: &RecordBatch, [one, other]: [&str; 2]) -> Result<BooleanArray> {
    or(&is_not_null(read(batch, one)?)?, &is_not_null(read(batch, other)?)?)
}

const CHECKED: [&str; 4] = ["validity_basis", "validity", "definition_hash", "arguments_bytes"];

/// A tool may refuse arguments that passed its schema. The verdict then rests on the outcome.
fn checked_by_schema(batch: &RecordBatch) -> Result<BooleanArray> {
    let is = |column, text| eq(read(batch, column)?, &StringArray::new_scalar(text));
    let could_be = and(&is_not_null(read(batch, CHECKED[2])?)?, &is_not_null(read(batch, CHECKED[3])?)?)?;
    or_kleene(&is(CHECKED[0], "schema")?, &and(&is(CHECKED[1], "invalid")?, &could_be)?)
}

const CONFUSED: [&str; 4] = ["missed_tools", "wrong_tools", "selection_right", "selection_decisions"];

/// The missed and the wrong tools of each run that has both, as two lists in JSON.
fn confused(batch: &RecordBatch) -> Result<ArrayRef> {
    let lists = [read(batch, CONFUSED[0])?.as_list::<i32>(), read(batch, CONFUSED[1])?.as_list::<i32>()];
    let (right, decisions) = (integers(batch, CONFUSED[2])?, integers(batch, CONFUSED[3])?);
    let of_run = |row: usize| {
        let has_both = lists.iter().all(|list| list.is_valid(row) && list.value_length(row) > 0);
        (has_both && right.value(row) < decisions.value(row)).then(|| {
            let lists = lists.map(|list| list.value(row));
            let names = lists.each_ref().map(|names| Vec::from_iter(names.as_string::<i32>().iter().flatten()));
            serde_json::json!(names).to_string()
        })
    };
    Ok(Arc::new((0..batch.num_rows()).map(of_run).collect::<StringArray>()))
}
