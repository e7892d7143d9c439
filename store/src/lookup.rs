//! Finds and reads single groups, across the segments of a manifest.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::checksummed::{Files, joined};
use crate::index_key::{IndexKey, ProbeSet};
use crate::manifest::Manifest;
use crate::row::Row;
use crate::segment::RowRange;
use crate::{READS_AT_ONCE, Result};

/// The sorted row ranges of some groups, keyed by the position of their segment in the manifest.
pub(crate) type RowRanges = BTreeMap<usize, Vec<RowRange>>;

/// Gives each segment's matches for `keys`, as pairs of a key and a group. Deleted groups are among them.
pub(crate) async fn search(files: &Files, manifest: &Manifest, keys: &ProbeSet) -> Result<Vec<Vec<(IndexKey, u32)>>> {
    let searches = stream::iter(&manifest.segments).map(|segment| segment.index.find(files, keys));
    searches.buffered(READS_AT_ONCE).try_collect().await
}

/// Finds every copy of the groups that have any of `keys`, including deleted copies.
pub(crate) async fn find(files: &Files, manifest: &Manifest, keys: &ProbeSet) -> Result<RowRanges> {
    let mut ranges = RowRanges::new();
    for (at, found) in
        search(files, manifest, keys).await?.into_iter().enumerate().filter(|(_, found)| !found.is_empty())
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
