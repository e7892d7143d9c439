//! The shape of a run: a hash of its signals, in all that a finding can pick them by.
//!
//! Runs of one shape show the same findings, so advice weighs each shape by its runs and never goes through them one by
//! one. One roll-up says where each kind of signal stands in which shapes, and another which runs have each shape.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder, Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type};
use foldhash::HashSet;
use itertools::Itertools;

use super::columns::{Column, Kind, RUN_TIME, Result, coded, floats, integers, read};

pub const RUN_KEY: &str = "run_key";
const TEXTS: [&str; 8] = ["signal", "tool", "parameter", "detail", "error_class", "toolset", "agent", "model"];
const NUMBERS: [&str; 4] = ["episode", "amount", "unrecovered", "fatal"];

pub fn columns() -> Vec<Column> {
    let reads = [&TEXTS[..], &NUMBERS, &[RUN_KEY]].concat();
    vec![
        Column::new("_shape", (Kind::Key, DataType::Int64), &reads, |batch| Ok(Arc::new(shapes(batch)?))),
        Column::new("_places", (Kind::Union(Place::unite), DataType::Binary), &reads, places),
        Column::count("_runs", &[RUN_KEY], |batch| {
            let keys = integers(batch, RUN_KEY)?;
            Ok(BooleanBuffer::collect_bool(keys.len(), |row| row == 0 || keys.value(row - 1) != keys.value(row)).into())
        }),
        Column::new("_members", (Kind::Union(Member::unite), DataType::Binary), &[RUN_KEY, RUN_TIME], members),
    ]
}

/// Where a signal stands in a shape.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub shape: i64,
    /// 0 for a signal about the whole run.
    pub episode: u32,
    /// Its number among the run's signals.
    number: u32,
}

impl Place {
    fn pack(self) -> [u8; 16] {
        (u128::from(self.shape as u64) << 64 | u128::from(self.episode) << 32 | u128::from(self.number)).to_le_bytes()
    }

    /// Reads a value of the column `_places`.
    pub fn unpack(packed: &[u8]) -> impl Iterator<Item = Self> {
        let place = |bits: u128| Self { shape: (bits >> 64) as i64, episode: (bits >> 32) as u32, number: bits as u32 };
        packed.as_chunks().0.iter().map(move |bytes| place(u128::from_le_bytes(*bytes)))
    }

    fn unite(sets: &[&[u8]], union: &mut Vec<u8>) {
        let places: HashSet<Self> = sets.iter().flat_map(|set| Self::unpack(set)).collect();
        places.into_iter().sorted_unstable().for_each(|place| union.extend(place.pack()));
    }
}

/// One of the runs that have a shape.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    /// Its start, in microseconds.
    pub time: i64,
    pub run_key: i64,
}

impl Member {
    /// Writes each member's differences to the one before it, as zigzag varints.
    pub fn pack(members: impl IntoIterator<Item = Self>, packed: &mut Vec<u8>) {
        let mut last = Self::default();
        for member in members {
            for step in [member.time.wrapping_sub(last.time), member.run_key.wrapping_sub(last.run_key)] {
                prost::encoding::encode_varint((step << 1 ^ step >> 63) as u64, packed);
            }
            last = member;
        }
    }

    /// Reads a value of the column `_members`, the earliest first.
    pub fn unpack(mut packed: &[u8]) -> impl Iterator<Item = Self> {
        let mut step = move || {
            prost::encoding::decode_varint(&mut packed).ok().map(|bits| (bits >> 1) as i64 ^ -(bits as i64 & 1))
        };
        let mut last = Self::default();
        std::iter::from_fn(move || {
            last = Self { time: last.time.wrapping_add(step()?), run_key: last.run_key.wrapping_add(step()?) };
            Some(last)
        })
    }

    fn unite(sets: &[&[u8]], union: &mut Vec<u8>) {
        Self::pack(sets.iter().flat_map(|set| Self::unpack(set)).sorted(), union);
    }
}

/// The rows of each run.
fn runs(keys: &Int64Array) -> impl Iterator<Item = Range<usize>> {
    keys.values().chunk_by(|one, next| one == next).scan(0, |end, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    })
}

/// Shapes are stored, so this hash must be the same in every build.
fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash ^ value ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// The shape of each row's run.
fn shapes(batch: &RecordBatch) -> Result<Int64Array> {
    const NULL: u64 = u64::MAX;
    let mut hashes = vec![0; batch.num_rows()];
    let mut append = |column: &dyn Array, value: &dyn Fn(usize) -> u64| {
        let nulls = column.nulls();
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = mix(*hash, if nulls.is_some_and(|nulls| nulls.is_null(row)) { NULL } else { value(row) });
        }
    };
    for name in TEXTS {
        let column = cast(read(batch, name)?, &coded(&DataType::Utf8))?;
        let column = column.as_dictionary::<Int32Type>();
        let of_text = |text: Option<&str>| text.unwrap_or_default().bytes().map(u64::from).fold(0, mix);
        let (texts, keys) = (column.values().as_string::<i32>().iter().map(of_text).collect_vec(), column.keys());
        append(keys, &|row| texts[keys.value(row) as usize]);
    }
    for name in NUMBERS {
        let column = floats(batch, name)?;
        append(&column, &|row| mix(0, column.value(row).to_bits()));
    }
    for rows in runs(&integers(batch, RUN_KEY)?) {
        let shape = hashes[rows.clone()].iter().copied().fold(0, mix);
        hashes[rows].fill(shape);
    }
    Ok(Int64Array::from_iter_values(hashes.into_iter().map(|hash| hash as i64)))
}

fn places(batch: &RecordBatch) -> Result<ArrayRef> {
    let (shapes, episodes, keys) = (shapes(batch)?, integers(batch, "episode")?, integers(batch, RUN_KEY)?);
    let mut places = BinaryBuilder::with_capacity(keys.len(), 16 * keys.len());
    for (row, number) in runs(&keys).flat_map(|rows| rows.zip(0..)) {
        let episode = if episodes.is_valid(row) { episodes.value(row) as u32 } else { 0 };
        places.append_value(Place { shape: shapes.value(row), episode, number }.pack());
    }
    Ok(Arc::new(places.finish()))
}

/// Each run stands on its first row.
fn members(batch: &RecordBatch) -> Result<ArrayRef> {
    let (times, keys) = (integers(batch, RUN_TIME)?, integers(batch, RUN_KEY)?);
    let (mut members, mut packed) = (BinaryBuilder::with_capacity(keys.len(), 0), Vec::new());
    for rows in runs(&keys) {
        packed.clear();
        Member::pack([Member { time: times.value(rows.start), run_key: keys.value(rows.start) }], &mut packed);
        members.append_value(&packed);
        members.append_nulls(rows.len() - 1);
    }
    Ok(Arc::new(members.finish()))
}
