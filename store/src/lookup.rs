//! Finds and reads single groups, across the segments of a manifest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use callgauge_model::Time;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::checksummed::{Files, joined};
use crate::index_key::{IndexKey, ProbeSet};
use crate::manifest::Manifest;
use crate::row::Row;
use crate::segment::{Bounds, RowRange};
use crate::{READS_AT_ONCE, Result};

/// The sorted row ranges of some groups, keyed by the position of their segment in the manifest.
pub(crate) type RowRanges = BTreeMap<usize, Vec<RowRange>>;

/// The longest silence within a trace over which its records are sure to find each other.
pub(crate) const LONGEST_GAP: Duration = Duration::from_hours(24);

/// Whether each segment of a manifest is searched.
pub(crate) struct Reach(Vec<bool>);

impl Reach {
    pub fn everywhere(manifest: &Manifest) -> Self {
        Self(vec![true; manifest.segments.len()])
    }

    /// Where traces with these `times` are sought: in the open segments, and in the sealed ones within [`LONGEST_GAP`].
    /// The sealed ones that changed last are searched too, up to `spare_keys`, which covers all of a small store.
    pub fn near(manifest: &Manifest, times: Vec<Bounds>, spare_keys: u64) -> Self {
        let widened = |times: Bounds| Bounds(Time(times.0).minus(LONGEST_GAP).0, Time(times.1).plus(LONGEST_GAP).0);
        let join = |one: Bounds, next: Bounds| if one.overlaps(next) { Ok(one.union(next)) } else { Err((one, next)) };
        let times = times.into_iter().map(widened).sorted_unstable_by_key(|times| times.0).coalesce(join).collect_vec();
        let is_near = |own: Bounds| times.iter().any(|times| times.overlaps(own));
        let segments = manifest.segments.iter();
        let mut reach = segments.map(|it| it.partition.is_none() || it.sent_times.is_none_or(is_near)).collect_vec();

        let far = manifest.numbered().filter(|(at, _)| !reach[*at]).sorted_by_key(|(_, it)| Reverse(it.changed));
        let mut keys = 0;
        for (at, segment) in far {
            keys += segment.index.contents.distinct_keys;
            reach[at] = keys <= spare_keys;
        }
        Self(reach)
    }
}

/// Gives each segment's matches for `keys`, as pairs of a key and a group. Deleted groups are among them. A segment of
/// format 1 has no matches.
pub(crate) async fn search(
    files: &Files,
    manifest: &Manifest,
    keys: &ProbeSet,
    reach: Reach,
) -> Result<Vec<Vec<(IndexKey, u32)>>> {
    let searches = stream::iter(manifest.segments.iter().zip(reach.0)).map(async |(segment, is_reached)| {
        if is_reached && !segment.is_of_format_1() { segment.index.find(files, keys).await } else { Ok(Vec::new()) }
    });
    searches.buffered(READS_AT_ONCE).try_collect().await
}

/// Finds every copy of the groups that have any of `keys`, including deleted copies.
pub(crate) async fn find(files: &Files, manifest: &Manifest, keys: &ProbeSet) -> Result<RowRanges> {
    let mut ranges = RowRanges::new();
    for (at, found) in search(files, manifest, keys, Reach::everywhere(manifest))
        .await?
        .into_iter()
        .enumerate()
        .filter(|(_, found)| !found.is_empty())
    {
        let groups = found.into_iter().map(|(_, group)| group).collect();
        ranges.insert(at, manifest.segments[at].ranges(files, groups).await?);
    }
    Ok(ranges)
}

pub(crate) async fn find_live(files: &Files, manifest: &Manifest, keys: &ProbeSet) -> Result<RowRanges> {
    let mut found = find(files, manifest, keys).await?;
    found.retain(|at, ranges| {
        ranges.retain(|range| manifest.segments[*at].is_live(range));
        !ranges.is_empty()
    });
    Ok(found)
}

/// Appends the groups' evidence to `rows`.
pub(crate) async fn read_groups(
    files: &Arc<Files>,
    manifest: &Manifest,
    ranges: &RowRanges,
    rows: &mut Vec<Row>,
) -> Result<()> {
    for (at, ranges) in ranges {
        let evidence = joined(ranges.iter().map(|range| range.rows[0].clone()));
        manifest.segments[*at].read_evidence(files, evidence, rows).await?;
    }
    Ok(())
}
