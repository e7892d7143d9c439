//! The roll-ups that are stored with each sealed segment.
//!
//! A query is served by one that has all its columns. Any other is folded from the table, so this list decides speed
//! and never an answer.

use std::sync::{Arc, LazyLock};

use arrow::array::{Int64Array, RecordBatch, new_null_array};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use callgauge_store::{Batches, EVIDENCE, RollUp};
use futures::{StreamExt, TryStreamExt, stream};

use super::columns::{FIRST, LAST, ROWS, Result, coded, integers, read};
use super::fold::{Fold, WholeRuns, conform};
use super::tables::tables;

/// Raise it whenever a roll-up's rows or columns change.
const VERSION: u32 = 2;

pub const HOUR: i64 = 3_600_000_000;
pub const DAY: i64 = 24 * HOUR;
/// The usual step of the search for regressions, which is 2 hours and 20 minutes.
const STEP: i64 = 1000 << 23;

/// Each roll-up's name, table, grain and columns. All but those of the evidence also have the [`SENDER`].
const DECLARED: [(&str, &str, i64, &str); 18] = [
    (
        "runs_by_hour",
        "runs",
        HOUR,
        "agent model _mixed _tokens _result_bytes _input_tokens _output_tokens _with_tokens _with_model_spans _sampled \
         _with_gaps _with_verdict _with_expected_tools _calls_terms _calls_logs _input_tokens_terms _input_tokens_logs \
         _duration_ms_terms _duration_ms_logs _with_conversation",
    ),
    ("prompts_by_hour", "runs", HOUR, "agent prompt_hash"),
    ("run_endings", "runs", DAY, "ending ending_template injected_faults _confused"),
    ("runs_by_task", "runs", DAY, "task_id agent model _mixed _tally calls success injected_faults"),
    (
        "runs_by_step",
        "runs",
        STEP,
        "_tally calls open injected_faults ending _used_count _used_sum _used_logs _used_squared_logs",
    ),
    ("tools_by_task", "run_tools", DAY, "task_id tool server agent model _mixed _shared_run _tally"),
    ("tools_by_step", "run_tools", STEP, "tool _shared_run _tally"),
    (
        "calls_by_hour",
        "calls",
        HOUR,
        "tool agent model definition_hash fault_injected outcome policy_decision _with_arguments _checked_by_schema \
         _with_result _with_reply _with_outcome _with_model _with_reaction _with_sequel",
    ),
    ("durations", "calls", DAY, "tool fault_injected _duration_ms_bin _duration_ms_sum _duration_ms_max"),
    (
        "calls_by_step",
        "calls",
        STEP,
        "tool fault_injected outcome _duration_ms_count _duration_ms_sum _duration_ms_logs _duration_ms_squared_logs \
         _result_bytes_count _result_bytes_sum _result_bytes_logs _result_bytes_squared_logs",
    ),
    (
        "rejections_by_task",
        "rejections",
        DAY,
        "task_id tool agent model parameter rule expected layer got fault_injected first_failure recovered _shared_run \
         _shared_seq",
    ),
    (
        "failures_by_task",
        "failures",
        DAY,
        "task_id tool agent model error_class error_template recoverability reaction fault_injected first_failure \
         recovered _shared_run _shared_seq tokens_estimated _has_cost _wastes_tokens _wasted_tokens \
         _wasted_output_tokens _wasted_cost",
    ),
    (
        "errors_by_step",
        "failures",
        STEP,
        "tool fault_injected error_template error_type error_code error_class _runs_with_error",
    ),
    ("signals_by_hour", "signals", HOUR, "signal tool error_class"),
    (
        "signal_tallies",
        "signals",
        DAY,
        "signal tool agent model parameter detail error_class unrecovered toolset run_success run_completed _amount",
    ),
    (
        "signal_places",
        "signals",
        DAY,
        "signal tool agent model parameter value detail amount error_class error_template toolset unrecovered fatal \
         tokens_estimated _has_cost _wasted _wasted_tokens _wasted_output_tokens _wasted_billionths _places",
    ),
    ("run_shapes", "signals", DAY, "task_id run_model run_calls run_success _shape _runs _members"),
    ("records_by_hour", EVIDENCE, HOUR, "origin _traits"),
];
/// These are also kept for each task, where runs have tasks. The search for regressions then asks whether a change in
/// the mix of tasks explains one.
const ALSO_BY_TASK: [(&str, &str); 3] = [
    ("calls_by_step", "task_calls_by_step"),
    ("errors_by_step", "task_errors_by_step"),
    ("runs_by_step", "task_runs_by_step"),
];
const TASK: &str = "task_id";
const SENDER: [&str; 3] = ["environment", "service", "version"];

/// The most groups that a roll-up may have, which bounds the memory that making one takes.
const MOST_GROUPS: usize = 1 << 16;
/// A roll-up with more groups than this must have several rows for each, or it would save nothing.
const FEW_GROUPS: usize = 4096;
const ROWS_OF_A_GROUP: usize = 4;

pub struct Stored {
    pub name: &'static str,
    pub version: u32,
    /// The length of its buckets of time, in microseconds. They count from the Unix epoch, and no group lies in two.
    pub grain: i64,
    pub fold: Fold,
    /// Whether it is given up if the first runs have no tasks. That spares a store without tasks the work.
    needs_tasks: bool,
    schema: SchemaRef,
}

pub fn stored() -> &'static [Stored] {
    static ALL: LazyLock<Vec<Stored>> = LazyLock::new(|| {
        let by_task = |(like, name)| {
            let (_, table, grain, columns) = DECLARED.into_iter().find(|it| it.0 == like).expect("it is declared");
            Stored { needs_tasks: true, ..Stored::new((name, table, grain, &format!("{TASK} {columns}"))) }
        };
        DECLARED.into_iter().map(Stored::new).chain(ALSO_BY_TASK.map(by_task)).collect()
    });
    &ALL
}

pub fn for_the_store() -> Vec<RollUp> {
    let for_the_store = |stored: &'static Stored| {
        let table = stored.fold.table;
        let reads = table.read_as.fields().iter().filter(|field| stored.fold.reads(field.name())).cloned();
        RollUp {
            name: stored.name,
            version: stored.version,
            schema: stored.schema.clone(),
            table: table.name,
            reads: Arc::new(Schema::new(reads.collect::<Fields>())),
            roll: Box::new(|batches| stream::once(stored.roll(batches)).boxed()),
        }
    };
    stored().iter().map(for_the_store).collect()
}

impl Stored {
    fn new((name, table, grain, columns): (&'static str, &str, i64, &str)) -> Self {
        let sender = SENDER.into_iter().filter(|_| table != EVIDENCE);
        let columns = Vec::from_iter(columns.split_whitespace().chain(sender).chain([ROWS, FIRST, LAST]));
        let table = tables().iter().find(|known| known.name == table).expect("a roll-up is of a known table");
        let fold = Fold::new(table, |name| columns.contains(&name));
        let schema = Arc::new(fold.schema());
        assert_eq!(schema.fields().len(), columns.len(), "{name} names a column that its table lacks");
        Self { name, version: VERSION, grain, fold, needs_tasks: false, schema }
    }

    /// Its columns, with the text of its keys as dictionaries, and its sets as views into the file.
    pub fn read_as(&self) -> Schema {
        let field = |field: &Arc<Field>| match field.name().as_str() {
            "_places" | "_members" => Field::clone(field).with_data_type(DataType::BinaryView),
            _ => Field::clone(field).with_data_type(coded(field.data_type())),
        };
        Schema::new(self.schema.fields().iter().map(field).collect::<Fields>())
    }

    /// Folds a whole table. Where its rows are too varied to be worth it, as when each run has a task of its own, the
    /// roll-up has no rows, and queries read the table.
    async fn roll(&self, mut batches: Batches) -> Result<RecordBatch> {
        let (mut runs, mut groups, mut rows) = (WholeRuns::default(), Vec::<RecordBatch>::new(), 0);
        let given_up = RecordBatch::new_empty(self.schema.clone());
        loop {
            let batch = batches.try_next().await?;
            let is_last = batch.is_none();
            for batch in runs.next(batch)? {
                if self.needs_tasks && rows == 0 && read(&batch, TASK)?.null_count() == batch.num_rows() {
                    return Ok(given_up);
                }
                rows += batch.num_rows();
                groups.push(self.plain(&self.fold.rows(&batch, self.buckets(&self.fold.table.times(&batch)?))?)?);
            }
            if is_last || groups.iter().map(RecordBatch::num_rows).sum::<usize>() > 2 * MOST_GROUPS {
                let all = concat_batches(&self.schema, &std::mem::take(&mut groups))?;
                let all = self.plain(&self.fold.groups(&all, self.buckets(&integers(&all, FIRST)?))?)?;
                if all.num_rows() > (rows / ROWS_OF_A_GROUP).clamp(FEW_GROUPS, MOST_GROUPS) {
                    return Ok(given_up);
                } else if is_last {
                    return Ok(all);
                }
                groups.push(all);
            }
        }
    }

    fn buckets(&self, times: &Int64Array) -> Option<Int64Array> {
        Some(times.unary(|time| time.div_euclid(self.grain)))
    }

    fn plain(&self, groups: &RecordBatch) -> Result<RecordBatch> {
        conform(groups, &self.schema, |field| new_null_array(field.data_type(), groups.num_rows()))
    }
}
