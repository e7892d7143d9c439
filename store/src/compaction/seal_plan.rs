//! Decides what is sealed next. These decisions touch no file.
//!
//! The open segments of a day are sealed once nothing has changed them for a while. If too many rows are open, the day
//! that was changed least recently does not wait for that.

use std::collections::BTreeMap;
use std::time::Duration;

use callgauge_model::Time;
use foldhash::HashSet;
use itertools::Itertools;

use super::expiry::Expiry;
use crate::manifest::Manifest;
use crate::segment::{Day, Segment};
use crate::sizes::Sizes;
use crate::versions::Versions;

/// How long a day's open segments must have been left alone. It is also the least time between two roll-ups of a segment.
pub(super) const REST: Duration = Duration::from_mins(10);
/// A sealed segment is copied into the new one if it has at most so many times the rows gathered so far. Each row is
/// thus copied only a few times.
const GROWTH: u64 = 4;

/// How much is sealed now. Each of these includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Extent {
    /// What keeps the open rows under their limit.
    Excess,
    /// The days that are at rest.
    Rested,
    /// The days that have many open rows.
    Busy,
    All,
}

/// What to do with the segments at some positions of the manifest.
pub(super) enum Step {
    /// Write them again, with a segment for each busy day.
    Sort(Vec<usize>),
    Concatenate(Day, Vec<usize>),
    RollUp(usize),
}

pub(super) struct SealPlan<'a> {
    pub manifest: &'a Manifest,
    pub sizes: Sizes,
    pub versions: &'a Versions,
    pub expiry: Expiry,
    /// The files that could not be read. Their segments are left as they are, so that they hold up nothing else.
    pub broken: HashSet<String>,
}

type Members<'a> = Vec<(usize, &'a Segment)>;

fn rows(members: &Members) -> u64 {
    members.iter().map(|(_, segment)| segment.evidence().live_rows()).sum()
}

fn rested_at(members: &Members) -> Time {
    Time(members.iter().map(|(_, segment)| segment.changed).max().unwrap_or_default()).plus(REST)
}

fn has_many_deletions(segment: &Segment) -> bool {
    segment.evidence().live_rows() * 8 < segment.evidence().rows * 7
}

impl<'a> SealPlan<'a> {
    /// The segments that are not about to be written again, and that this process would have derived the same.
    fn settled(&self) -> impl Iterator<Item = (usize, &'a Segment)> {
        self.manifest.numbered().filter(|(_, segment)| {
            let is_due = segment.stale || segment.pending_purge || !segment.due.is_empty();
            !is_due
                && !segment.files().any(|file| self.broken.contains(&file.name))
                && self.versions.age_of(segment).is_eq()
        })
    }

    /// The open segments by their main day, for the days that have a partition or enough rows to start one.
    fn open_days(&self) -> BTreeMap<Day, Members<'a>> {
        let mut days = BTreeMap::<_, Members>::new();
        for (at, segment) in self.settled().filter(|(_, it)| it.partition.is_none() && !self.expiry.is_near(it)) {
            days.entry(segment.main_day()).or_default().push((at, segment));
        }
        days.retain(|day, members| {
            self.manifest.partitions.contains_key(day) || rows(members) >= self.sizes.day_rows()
        });
        days
    }

    /// The sealed segments that lack roll-ups, each with the time from which they may be made.
    fn unrolled(&self) -> impl Iterator<Item = (usize, Time)> {
        let sealed = self.settled().filter(|(_, it)| it.partition.is_some() && !self.versions.has_roll_ups(it));
        sealed.map(|(at, segment)| (at, Time(segment.roll_ups.as_ref().map_or(0, |old| old.written)).plus(REST)))
    }

    /// When there will be something to seal, if nothing changes.
    pub fn next_time(&self) -> Option<Time> {
        self.open_days().values().map(rested_at).chain(self.unrolled().map(|(_, time)| time)).min()
    }

    pub fn next_step(&self, extent: Extent, now: Time) -> Option<Step> {
        let days = self.open_days();
        let is_crowded = days.values().map(rows).sum::<u64>() > self.sizes.open_rows();
        let is_ready = |members: &Members| {
            extent == Extent::All
                || extent >= Extent::Busy && rows(members) >= self.sizes.day_rows()
                || extent >= Extent::Rested && rested_at(members) <= now
        };
        let ready = days.iter().filter(|(_, members)| is_crowded || is_ready(members));
        match ready.min_by_key(|(_, members)| rested_at(members)) {
            Some((day, members)) => Some(self.seal(*day, members, &days)),
            None => {
                let is_due = |time| extent >= Extent::Busy || extent == Extent::Rested && time <= now;
                self.unrolled().find(|(_, time)| is_due(*time)).map(|(at, _)| Step::RollUp(at))
            }
        }
    }

    fn seal(&self, day: Day, open: &Members<'a>, days: &BTreeMap<Day, Members<'a>>) -> Step {
        let (sizes, busy) = (self.sizes, self.sizes.busy_days(self.manifest.numbered()));
        let is_small = |(_, segment): &(usize, &Segment)| segment.evidence().live_rows() < sizes.day_rows();

        // Large segments that mix busy days are sorted first, whatever their main day, so that each day gets its share
        // of them at once.
        let is_mixed = |it: &Segment| it.days.len() > 1 && it.days.iter().any(|(day, _)| busy.contains(day));
        let large = days.values().flatten().filter(|member| !is_small(member) && is_mixed(member.1));
        let untidy = open.iter().filter(|(_, segment)| is_mixed(segment) || has_many_deletions(segment));
        if let Some(batch) = sizes.batch(untidy.chain(large).copied().unique_by(|(at, _)| *at)) {
            return Step::Sort(batch);
        }

        // Small segments are merged, since each would stay a small row group.
        let sealed = self.settled().filter(|(_, it)| it.partition == Some(day) && !has_many_deletions(it));
        let sealed = sealed.sorted_by_key(|(_, segment)| segment.evidence().rows).collect_vec();
        let small = open.iter().chain(&sealed).copied().filter(is_small);
        if let Some(batch) = sizes.batch(small).filter(|batch| batch.len() > 1) {
            return Step::Sort(batch);
        }

        let start = |(_, segment): &(usize, &Segment)| segment.span_times.map(|times| times.0);
        let (mut chosen, mut gathered) = (Vec::new(), 0);
        for (at, segment) in open.iter().copied().sorted_by_key(start).chain(sealed) {
            let own = segment.evidence().rows;
            let is_worth_copying = segment.partition.is_none() || own <= GROWTH * gathered;
            if chosen.is_empty() || is_worth_copying && gathered + own <= sizes.sealed_rows {
                chosen.push((at, segment));
                gathered += own;
            }
        }
        Step::Concatenate(day, chosen.into_iter().sorted_by_key(start).map(|(at, _)| at).collect())
    }
}
