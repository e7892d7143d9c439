//! The runs of a slice in cohorts. The runs of a cohort have the same signals, verdict, task and controls.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::OnceLock;

use arrow::array::{Array, AsArray, BinaryViewArray, RecordBatch, StringViewArray};
use arrow::datatypes::Int64Type;
use foldhash::HashMap;
use foldhash::quality::FixedState;
use itertools::{Either, Itertools};

use super::ages::{ByAge, added_up, age};
use crate::Filter;
use crate::roll_ups::shapes::Member;

#[derive(Default)]
pub struct Cohorts {
    pub all: Vec<Cohort>,
    /// The cohorts of each shape, as places in `all`.
    of_shape: HashMap<i64, Vec<usize>>,
    parts: Vec<Part>,
    /// The packed members of every part.
    packed: Vec<BinaryViewArray>,
    names: Vec<[StringViewArray; 4]>,
}

pub struct Cohort {
    pub runs: u64,
    /// The start of its newest run, in microseconds.
    pub last: i64,
    /// The key of the runs that it can be compared with.
    pub stratum: u64,
    pub success: Option<bool>,
    /// The place of an array in [`Cohorts::names`], and the row that has its names.
    named_at: (usize, usize),
    /// The key of its task.
    pub task: Option<u64>,
    /// The key of any of its runs, if the cohorts were split.
    pub any_run: i64,
    /// The place of its last part in [`Cohorts::parts`].
    last_part: Option<u32>,
    /// Its counts of runs, each with their age. They are kept, since many findings ask for them.
    ages: OnceLock<Box<[(i64, u64)]>>,
}

/// Some runs of a cohort, as one row of a roll-up has them.
struct Part {
    runs: u64,
    times: Range<i64>,
    members: Members,
    /// The place of the cohort's part before it.
    previous: Option<u32>,
}

enum Members {
    /// The place of an array in [`Cohorts::packed`], a row of it, and what its team adds to the keys.
    Packed(u32, u32, i64),
    Listed(Box<[Member]>),
}

impl Cohorts {
    /// The query whose result [`Self::new`] takes.
    pub fn sql(filter: &Filter) -> String {
        let whole_runs = Filter { agent: Vec::new(), model: Vec::new(), ..filter.with_any_tool() }.on_calls();
        format!(
            "SELECT _shape, _runs, _first, _last, run_calls, run_success, service, version, run_model, task_id, _members,
               _key_offset
             FROM rolled.signals WHERE {whole_runs}"
        )
    }

    /// Keeps the cohorts of the `wanted` shapes. Runs for which `split` differs stay apart.
    pub fn new(
        batches: &[RecordBatch],
        wanted: impl IntoIterator<Item = i64>,
        split: Option<impl Fn(i64) -> Vec<bool>>,
    ) -> Self {
        let of_shape = wanted.into_iter().map(|shape| (shape, Vec::new())).collect();
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        let (all, parts) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
        let (mut cohorts, mut places) = (Self { all, of_shape, parts, ..Self::default() }, HashMap::default());
        for (array, batch) in batches.iter().enumerate() {
            let [shapes, runs, firsts, lasts, calls] =
                std::array::from_fn(|at| batch.column(at).as_primitive::<Int64Type>());
            let (verdicts, packed) = (batch.column(5).as_boolean(), batch.column(10).as_binary_view());
            let offsets = batch.column(11).as_primitive::<Int64Type>();
            let texts: [_; 4] = std::array::from_fn(|at| batch.column(6 + at).as_string_view().clone());
            for (row, &shape) in shapes.values().iter().enumerate() {
                let Some(of_shape) = cohorts.of_shape.get_mut(&shape) else { continue };
                let names = names_in(&texts, row);
                let success = verdicts.is_valid(row).then(|| verdicts.value(row));
                let stratum = stratum(names, calls.value(row) as u64);
                let mut add = |side: u64, any_run: i64, runs: u64, times: Range<i64>, members: Members| {
                    let place = *places.entry(key((shape, stratum, success, side))).or_insert_with(|| {
                        let (last, named_at, task, last_part) = (i64::MIN, (array, row), names[3].map(key), None);
                        cohorts.all.push(Cohort {
                            runs: 0,
                            last,
                            stratum,
                            success,
                            named_at,
                            task,
                            any_run,
                            last_part,
                            ages: OnceLock::new(),
                        });
                        of_shape.push(cohorts.all.len() - 1);
                        cohorts.all.len() - 1
                    });
                    let cohort = &mut cohorts.all[place];
                    (cohort.runs, cohort.last) = (cohort.runs + runs, cohort.last.max(times.end - 1));
                    let previous = cohort.last_part.replace(cohorts.parts.len() as u32);
                    cohorts.parts.push(Part { runs, times, members, previous });
                };
                let Some(split) = &split else {
                    let (runs, times) = (runs.value(row) as u64, firsts.value(row)..lasts.value(row) + 1);
                    add(0, 0, runs, times, Members::Packed(array as u32, row as u32, offsets.value(row)));
                    continue;
                };
                for (side, members) in
                    unpack(packed.value(row), offsets.value(row)).into_group_map_by(|member| split(member.run_key))
                {
                    let (runs, times) = (members.len() as u64, members[0].time..members[members.len() - 1].time + 1);
                    add(key(side), members[0].run_key, runs, times, Members::Listed(members.into()));
                }
            }
            cohorts.packed.push(packed.clone());
            cohorts.names.push(texts);
        }
        cohorts
    }

    /// A cohort's service, version, model and task.
    pub fn names(&self, cohort: usize) -> [Option<&str>; 4] {
        let (array, row) = self.all[cohort].named_at;
        names_in(&self.names[array], row)
    }

    pub fn of_shape(&self, shape: i64) -> &[usize] {
        self.of_shape.get(&shape).map_or(&[], Vec::as_slice)
    }

    fn parts(&self, cohort: usize) -> impl Iterator<Item = &Part> {
        let part = |place: Option<u32>| Some(&self.parts[place? as usize]);
        std::iter::successors(part(self.all[cohort].last_part), move |later| part(later.previous))
    }

    /// The earliest first.
    fn members<'a>(&'a self, part: &'a Part) -> impl Iterator<Item = Member> + 'a {
        match &part.members {
            Members::Packed(array, row, offset) => {
                Either::Left(unpack(self.packed[*array as usize].value(*row as usize), *offset))
            }
            Members::Listed(members) => Either::Right(members.iter().copied()),
        }
    }

    /// How many runs of these cohorts have each age. `newest` is the start of the slice's newest run.
    pub fn by_age(&self, cohorts: impl Iterator<Item = usize>, newest: i64) -> ByAge {
        added_up(cohorts.flat_map(|at| self.all[at].ages.get_or_init(|| self.ages(at, newest))).copied())
    }

    fn ages(&self, cohort: usize, newest: i64) -> Box<[(i64, u64)]> {
        let mut counts = Vec::new();
        for part in self.parts(cohort) {
            let oldest = age(newest, part.times.start);
            if part.runs == 1 || oldest == age(newest, part.times.end - 1) {
                counts.push((oldest, part.runs));
                continue;
            }
            let times = self.members(part).map(|member| member.time).collect_vec();
            let mut rest = &times[..];
            while let Some(&first) = rest.first() {
                let own = age(newest, first);
                let runs = rest.partition_point(|&time| age(newest, time) == own);
                counts.push((own, runs as u64));
                rest = &rest[runs..];
            }
        }
        counts.into()
    }

    /// How many runs of a cohort started at `since` or later.
    pub fn runs_since(&self, cohort: usize, since: i64) -> u64 {
        let of_part = |part: &Part| match since {
            _ if since <= part.times.start => part.runs,
            _ if since >= part.times.end => 0,
            _ => self.members(part).filter(|member| member.time >= since).count() as u64,
        };
        self.parts(cohort).map(of_part).sum()
    }

    /// The runs of a cohort, among which are its `count` newest.
    pub fn newest(&self, cohort: usize, count: usize) -> impl Iterator<Item = Member> {
        let parts = self.parts(cohort).sorted_by_key(|part| std::cmp::Reverse(part.times.end));
        parts.take(count).flat_map(|part| self.members(part))
    }
}

fn names_in(columns: &[StringViewArray; 4], row: usize) -> [Option<&str>; 4] {
    columns.each_ref().map(|column| column.is_valid(row).then(|| column.value(row)))
}

fn unpack(packed: &[u8], key_offset: i64) -> impl Iterator<Item = Member> {
    Member::unpack(packed).map(move |member| Member { run_key: member.run_key + key_offset, ..member })
}

/// The key of the runs that can be compared with a run of this service, version, model and task.
pub fn stratum(names @ [.., task]: [Option<&str>; 4], calls: u64) -> u64 {
    key((names, task.is_none().then(|| (calls / 2 + 1).ilog2())))
}

/// A number that stands for some names, so that a row holds no text.
pub fn key(names: impl Hash) -> u64 {
    FixedState::default().hash_one(names)
}
