//! What to fold next. These decisions are pure: they read a manifest, and touch no file.

use std::time::Duration;

use itertools::Itertools;

use crate::ENTRY_LEASE;
use crate::layout::InboxFile;
use crate::segment::Segment;
use callgauge_model::Time;

/// How many segments of one size class are merged, and how many times larger each class is than the one before.
const FAN: u64 = 4;
const SIZE_CLASSES: u32 = 4;
/// Compressed. It bounds a chunk whose rows are unusually large.
const CHUNK_BYTES: u64 = 24 << 20;
/// It bounds the list of consumed files in a manifest.
const CHUNK_FILES: usize = 2048;

/// The limits that tests shrink.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    /// How many rows are folded at once. It bounds memory, and the size of a segment.
    pub chunk_rows: usize,
    /// How long pruning waits for the writes that rely on an [`ENTRY_LEASE`].
    pub pruning_wait: Duration,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { chunk_rows: 80_000, pruning_wait: if cfg!(test) { Duration::ZERO } else { 2 * ENTRY_LEASE } }
    }
}

impl Sizes {
    /// A segment of this many rows is never merged, so under steady load each row is folded once.
    pub fn full_rows(self) -> u64 {
        self.chunk_rows as u64 / 2
    }

    /// So many rows are worth a compaction at once. Those that arrive until it starts should still fit in one chunk.
    pub fn urgent_rows(self) -> u64 {
        self.chunk_rows as u64 * 4 / 5
    }

    /// Splits files into chunks of about one size, so that the last is no runt.
    pub fn chunks(self, mut files: &[InboxFile]) -> impl Iterator<Item = &[InboxFile]> {
        let total: usize = files.iter().map(|file| file.rows).sum();
        let share = total.div_ceil(total.div_ceil(self.chunk_rows).max(1)).max(1);
        std::iter::from_fn(move || {
            let (mut rows, mut bytes) = (0, 0);
            let fits = |file: &&InboxFile| {
                let fits = rows < share && bytes < CHUNK_BYTES;
                (rows, bytes) = (rows + file.rows, bytes + file.size);
                fits
            };
            let count = files.iter().take(CHUNK_FILES).take_while(fits).count();
            files.split_off(..count).filter(|chunk| !chunk.is_empty())
        })
    }

    /// The first of `candidates` in time, and as many of the next as fit in one chunk.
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

    /// Segments of one size class, once enough have gathered. A row is so rewritten a few times at most, and fewer
    /// than `FAN * SIZE_CLASSES` segments are ever less than full.
    pub fn merge<'a>(self, segments: impl Iterator<Item = (usize, &'a Segment)>) -> Option<Vec<usize>> {
        let class = |segment: &Segment| {
            let rows = segment.evidence().live_rows();
            (0..SIZE_CLASSES).rfind(|class| rows < self.full_rows() / FAN.pow(*class))
        };
        let classes = segments.filter_map(|(at, segment)| Some((class(segment)?, (at, segment)))).into_group_map();
        let crowded = classes.into_iter().filter(|(_, members)| members.len() as u64 >= FAN);
        self.batch(crowded.max_by_key(|(class, _)| *class)?.1.into_iter())
    }
}

/// Which groups retention expires.
#[derive(Clone, Copy)]
pub(crate) struct Expiry {
    /// Those last active before this.
    pub cutoff: Time,
    /// A segment is rewritten for their sake only once one is older than this, and so not at every compaction.
    overdue: Time,
}

impl Expiry {
    pub fn new(retention: Option<Duration>, now: Time) -> Self {
        let Some(retention) = retention else { return Self { cutoff: Time(i64::MIN), overdue: Time(i64::MIN) } };
        let cutoff = now.minus(retention);
        Self { cutoff, overdue: cutoff.minus(Self::leeway(retention)) }
    }

    /// When a group that was last active at `time` is sure to go.
    pub fn time_of(time: Time, retention: Duration) -> Time {
        time.plus(retention).plus(Self::leeway(retention))
    }

    fn leeway(retention: Duration) -> Duration {
        (retention / 24).min(Duration::from_secs(3600))
    }

    pub fn takes_all_of(self, segment: &Segment) -> bool {
        segment.last_active.is_some_and(|times| times.1 < self.cutoff.0)
    }

    pub fn takes_some_of(self, segment: &Segment) -> bool {
        segment.last_active.is_some_and(|times| times.0 < self.cutoff.0)
    }

    /// Whether the segment's files hold so much that should be gone that it is written again.
    pub fn wants_rewritten(self, segment: &Segment) -> bool {
        let evidence = segment.evidence();
        let overdue = segment.last_active.is_some_and(|times| times.0 < self.overdue.0);
        segment.tainted || overdue || evidence.live_rows() * 2 < evidence.rows
    }
}
