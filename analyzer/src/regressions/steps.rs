//! The steps of time that runs are added up in: short ones for the last minutes, and long ones for the past.
//!
//! Their lengths are powers of two and they start at multiples of those, so most stay the same from one look to the next,
//! and a server can reuse what it has read. All times are in epoch milliseconds.

pub const WEEK: i64 = 7 * 24 * 3_600_000;
const SHORTEST: i64 = 1 << 10;
/// A step is at most this part of its age.
const PART_OF_AGE: i64 = 4;
/// The steps of the range that is searched are at most this part of it.
const PART_OF_RANGE: i64 = 64;

/// The starts of the steps that cover `first..=last`, in order. Changes are sought in the last `range` of that time.
pub fn starts(first: i64, last: i64, range: i64) -> Vec<i64> {
    let (mut starts, mut start, range) = (Vec::new(), last + 1, range.min(last - first));
    while start > first {
        let age = last - start;
        let longest = if age <= range + range / 8 { range / PART_OF_RANGE } else { age / 8 };
        let length = 1 << (age / PART_OF_AGE).min(longest).max(SHORTEST).ilog2();
        start = (start - 1).div_euclid(length) * length;
        starts.push(start);
    }
    starts.reverse();
    starts
}

/// The start of the step that holds `time`. The first step also takes all that is earlier.
pub fn start_of(starts: &[i64], time: i64) -> i64 {
    starts[starts.partition_point(|start| *start <= time).saturating_sub(1)]
}
