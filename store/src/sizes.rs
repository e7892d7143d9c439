//! How much a compaction takes on at a time, and which segments it merges. These decisions touch no file.

use std::time::Duration;

use callgauge_model::Time;
use foldhash::HashSet;
use itertools::Itertools;

use crate::ENTRY_LEASE;
use crate::inbox_file::InboxFile;
use crate::segment::{Day, Segment};

/// How many segments of one size class are merged, and how many times larger each class is than the one before.
const FAN: u64 = 4;
const SIZE_CLASSES: u32 = 4;
/// The most bytes in a chunk of inbox files. This matters where rows are unusually large.
const CHUNK_BYTES: u64 = 32 << 20;
/// The most files in a chunk. This bounds the list of consumed files in a manifest.
const CHUNK_FILES: usize = 2048;

/// The sizes that a compaction works with. They are fields, so that tests can shrink them.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    /// How many rows are compacted at once. This bounds memory, and the size of an open segment.
    pub chunk_rows: usize,
    /// The most rows in a sealed segment.
    pub sealed_rows: u64,
    /// The time that a partition covers.
    pub day: Duration,
    /// How many keys of sealed segments a trace is sought among, beyond those near its own time.
    pub spare_keys: u64,
    /// How long pruning waits for the writes that rely on an [`ENTRY_LEASE`].
    pub pruning_wait: Duration,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            chunk_rows: 80_000,
            sealed_rows: 5_000_000,
            day: Duration::from_hours(24),
            spare_keys: 1_000_000,
            pruning_wait: if cfg!(test) { Duration::ZERO } else { 2 * ENTRY_LEASE },
        }
    }
}

impl Sizes {
    /// The size of a full segment. It is never merged, so under steady load each row is compacted only once.
    pub fn full_rows(self) -> u64 {
        self.chunk_rows as u64 / 2
    }

    /// How many rows make a day *busy*. A busy day gets segments of its own, and quieter days share theirs.
    pub fn day_rows(self) -> u64 {
        self.full_rows() / 2
    }

    /// How many rows may stay open. This bounds the root manifest, and what a query finds no roll-ups for.
    pub fn open_rows(self) -> u64 {
        self.sealed_rows / 4
    }

    pub fn day_of(self, time: Time) -> Day {
        time.0.div_euclid(self.day.as_nanos() as i64)
    }

    pub fn busy_days<'a>(self, segments: impl Iterator<Item = (usize, &'a Segment)>) -> HashSet<Day> {
        let days = segments.flat_map(|(_, segment)| segment.days.iter().copied()).into_grouping_map().sum();
        days.into_iter().filter(|(_, rows)| *rows >= self.day_rows()).map(|(day, _)| day).collect()
    }

    /// How many waiting rows start a compaction at once. Those that arrive before it starts should still fit in one
    /// chunk.
    pub fn urgent_rows(self) -> u64 {
        self.chunk_rows as u64 * 4 / 5
    }

    /// Splits files into chunks of about equal size, so that the last one is not tiny. A log is never split.
    pub fn chunks(self, mut files: &[InboxFile]) -> impl Iterator<Item = &[InboxFile]> {
        let (rows, bytes) = files.iter().fold((0, 0), |(rows, bytes), file| (rows + file.rows, bytes + file.size));
        let share = rows.div_ceil(rows.div_ceil(self.chunk_rows).max(bytes.div_ceil(CHUNK_BYTES) as usize).max(1));
        std::iter::from_fn(move || {
            let (mut rows, mut bytes, mut count) = (0, 0, 0);
            for stretches in files.chunk_by(InboxFile::is_in_file_of).take(CHUNK_FILES) {
                for stretch in stretches {
                    (rows, bytes, count) = (rows + stretch.rows, bytes + stretch.size, count + 1);
                }
                if rows >= share.max(1) || bytes >= CHUNK_BYTES {
                    break;
                }
            }
            files.split_off(..count).filter(|chunk| !chunk.is_empty())
        })
    }

    /// Picks the earliest of `candidates`, and as many of the following ones as fit in one chunk.
    pub fn batch<'a>(self, candidates: impl Iterator<Item = (usize, &'a Segment)>) -> Option<Vec<usize>> {
        let mut rows = 0;
        let fits = |(_, segment): &(usize, &Segment)| {
            let first = rows == 0;
            rows += segment.evidence().live_rows();
            first || rows <= self.chunk_rows as u64
        };
        let in_time_order = candidates.sorted_by_key(|(_, segment)| segment.span_times.map(|times| times.0));
        Some(in_time_order.take_while(fits).map(|(at, _)| at).collect_vec()).filter(|batch| !batch.is_empty())
    }

    /// Picks segments of one size class to merge, once there are enough. A row is thus rewritten only a few times, and
    /// few segments are less than full. A segment of one `busy` day is merged only with others of that day.
    pub fn merge<'a>(
        self,
        segments: impl Iterator<Item = (usize, &'a Segment)>,
        busy: &HashSet<Day>,
    ) -> Option<Vec<usize>> {
        let class = |segment: &Segment| {
            let rows = segment.evidence().live_rows();
            let day = Some(segment.main_day()).filter(|day| segment.days.len() == 1 && busy.contains(day));
            Some(((0..SIZE_CLASSES).rfind(|class| rows < self.full_rows() / FAN.pow(*class))?, day))
        };
        let classes = segments.filter_map(|(at, segment)| Some((class(segment)?, (at, segment)))).into_group_map();
        let crowded = classes.into_iter().filter(|(_, members)| members.len() as u64 >= FAN);
        self.batch(crowded.max_by_key(|(class, _)| *class)?.1.into_iter())
    }
}
