//! Replaces a run's id by its hash, once any record of the run has come under that hash.
//!
//! A collector hashes an id that holds a user's id, but may learn of the user only after it has stored some of the run.
//! Another collector may never learn of them. So a record whose run id is in clear carries that id's hash too.

use std::collections::BTreeSet;
use std::sync::Arc;

use callgauge_model::{AnchorKind, Hash, Redacted, Source};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::filing::Filing;
use crate::index_key::IndexKey;
use crate::row::{Row, decode_facts};
use crate::{Error, Result};

/// The keys of the stored groups that may have the ids of `rows` in their other form.
pub(crate) fn other_forms(rows: &[Row]) -> impl Iterator<Item = IndexKey> {
    one_for_each_id(rows).filter_map(|row| match row.run_id_hash() {
        Some(hash) => Some(IndexKey::hashed(hash)),
        None => Some(IndexKey::hashed(id_as_hash(row)?).in_clear()),
    })
}

/// Renames the runs among `rows` whose hashes are there too or were `forgotten`. Gives the keys of the ids that are gone.
pub(crate) fn rename(rows: &mut Vec<Row>, forgotten: &BTreeSet<IndexKey>) -> Result<Vec<IndexKey>> {
    let records = || one_for_each_id(rows).filter(|row| row.source != Source::Label);
    let hashed: HashSet<Hash> = records().filter_map(id_as_hash).collect();
    if hashed.is_empty() && forgotten.is_empty() {
        return Ok(Vec::new());
    }
    let runs: HashSet<Redacted> =
        records().filter(|row| row.names_a_run()).filter_map(|row| row.anchor.id.clone()).collect();
    let is_forgotten = |hash: &Hash| forgotten.contains(&IndexKey::hashed(*hash));
    let is_a_run = |hash: &Hash| runs.contains(hash.hex().as_str()) || is_forgotten(hash);
    let renamed: HashMap<Redacted, Redacted> = records()
        .filter_map(|row| Some((row.anchor.id.clone()?, row.run_id_hash().filter(is_a_run)?.into())))
        .collect();

    // A label that came before its run was stored under both forms, so the one in clear can go.
    let is_spare = |row: &mut Row| {
        row.source == Source::Label
            && row.run_id_hash().is_some_and(|hash| hashed.contains(&hash) || is_forgotten(&hash))
            && row.anchor.id.as_ref().is_some_and(|id| renamed.contains_key(id) || !runs.contains(id))
    };
    let spare = rows.extract_if(.., is_spare).filter_map(|row| row.anchor.id).collect_vec();
    for row in rows.iter_mut().filter(|_| !renamed.is_empty()) {
        rename_row(row, |id| renamed.get(id.as_ref()?).cloned())?;
    }
    Ok(renamed.keys().chain(&spare).map(|id| IndexKey::name(id)).collect())
}

fn rename_row(row: &mut Row, hash_of: impl Fn(&Option<Redacted>) -> Option<Redacted>) -> Result<()> {
    let is_label = row.source == Source::Label;
    if let Some(hash) = hash_of(&row.anchor.id).filter(|_| is_label || row.names_a_run()) {
        row.anchor.id = Some(hash);
    }
    if let Some(filing) = row.filing.as_mut().filter(|filing| filing.kind == AnchorKind::Run)
        && let Some(hash) = hash_of(&filing.id)
    {
        *filing = Arc::new(Filing { id: Some(hash), ..Filing::clone(filing) });
    }
    if is_label {
        let mut facts = decode_facts(&row.facts)?;
        if let Some(label) = &mut facts.label
            && let Some(hash) = hash_of(&label.run_id)
        {
            label.run_id = Some(hash);
            row.facts = minicbor::to_vec(&facts).map_err(Error::internal)?.into();
        }
    }
    Ok(())
}

/// The rows that have an id, without those that repeat the one before.
fn one_for_each_id(rows: &[Row]) -> impl Iterator<Item = &Row> {
    rows.iter().filter(|row| row.anchor.id.is_some()).dedup_by(|a, b| a.anchor == b.anchor && a.source == b.source)
}

pub(super) fn id_as_hash(row: &Row) -> Option<Hash> {
    row.anchor.id.as_deref()?.parse().ok()
}
