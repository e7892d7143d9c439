//! Finds and reads single groups, across the segments of a manifest.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::manifest::Manifest;
use crate::row::Row;
use crate::sealed::{Files, joined};
use crate::segment::{Key, Place, Wanted};
use crate::{READS_AT_ONCE, Result};

/// Sorted groups, by the position of their segment in the manifest.
pub(crate) type Places = BTreeMap<usize, Vec<Place>>;

/// For each segment, the groups, masked or not, that have each of `keys`.
pub(crate) async fn search(files: &Files, manifest: &Manifest, keys: &Wanted) -> Result<Vec<Vec<(Key, u32)>>> {
    let searches = stream::iter(&manifest.segments).map(|segment| segment.find(files, keys));
    searches.buffered(READS_AT_ONCE).try_collect().await
}

/// Every copy of the groups that have any of `keys`, masked ones too.
pub(crate) async fn find(files: &Files, manifest: &Manifest, keys: &Wanted) -> Result<Places> {
    let mut places = Places::new();
    for (at, found) in
        search(files, manifest, keys).await?.into_iter().enumerate().filter(|(_, found)| !found.is_empty())
    {
        let groups = found.into_iter().map(|(_, group)| group).collect();
        places.insert(at, manifest.segments[at].places(files, groups).await?);
    }
    Ok(places)
}

pub(crate) async fn find_live(files: &Files, manifest: &Manifest, keys: &Wanted) -> Result<Places> {
    let mut found = find(files, manifest, keys).await?;
    found.retain(|at, places| {
        places.retain(|place| manifest.segments[*at].is_live(place));
        !places.is_empty()
    });
    Ok(found)
}

/// Appends the groups' evidence to `rows`.
pub(crate) async fn read_groups(
    files: &Arc<Files>,
    manifest: &Manifest,
    places: &Places,
    rows: &mut Vec<Row>,
) -> Result<()> {
    for (at, places) in places {
        let ranges = joined(places.iter().map(|place| place.rows[0].clone()));
        manifest.segments[*at].read_evidence(files, ranges, rows).await?;
    }
    Ok(())
}
