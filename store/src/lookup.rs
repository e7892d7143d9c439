//! Finds and reads single groups, across the segments of a manifest.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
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

/// Cuts new rows into two parts or more, each of which makes up to `most` rows with the stored groups that it joins.
/// Those lie at `places`. A part follows their order, so it reads neighbouring pages, and makes a segment of neighbouring
/// times. The last part comes first, to be popped in order.
pub(crate) async fn cut_by_stored_group(
    files: &Files,
    manifest: &Manifest,
    places: &Places,
    mut rows: Vec<Row>,
    most: usize,
) -> Result<Vec<Vec<Row>>> {
    let keys = |row: &Row| row.anchor.id.as_deref().map(Key::name).into_iter().chain([Key::trace(row.trace_id)]);
    let found = search(files, manifest, &Wanted::new(rows.iter().flat_map(keys))).await?.into_iter().enumerate();
    let latest: HashMap<_, _> =
        found.flat_map(|(at, found)| found.into_iter().map(move |(key, group)| (key, (at, group)))).collect();
    let group_of = |row: &Row| keys(row).filter_map(|key| latest.get(&key).copied()).max();
    let stored_rows = |(at, group): (usize, u32)| {
        let places = places.get(&at)?;
        Some(places[places.binary_search_by_key(&group, |place| place.group).ok()?].evidence_rows())
    };
    rows.sort_by_cached_key(group_of);

    let (mut cuts, mut filled, mut last) = (Vec::new(), 0, None);
    for (at, group) in rows.iter().map(group_of).enumerate() {
        let size = 1 + group.filter(|_| group != last).and_then(stored_rows).unwrap_or(0);
        if at > 0 && filled + size > most {
            cuts.push(at);
            filled = 0;
        }
        (filled, last) = (filled + size, group);
    }
    // A row may join more groups than its latest.
    if cuts.is_empty() {
        cuts.push(rows.len() / 2);
    }
    Ok([0].into_iter().chain(cuts).rev().map(|cut| rows.split_off(cut)).collect())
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
