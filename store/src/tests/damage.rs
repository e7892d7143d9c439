//! Files that are lost, cut, changed or from the future.

use std::fs;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;

/// A segment, a catalogue and an inbox file that touches the segment.
async fn filled(runs: u64) -> (Local, Vec<String>) {
    let (local, mut random) = (Local::new(), StdRng::seed_from_u64(1));
    let evidence = (1..=runs).map(|number| span(number, random.random(), START));
    let entries = vec![Entry::Definition(Definition::default())];
    local.open().writer().append(Batch { entries, ..batch(evidence) }).await.unwrap();
    local.compact(START).await;
    local.append([span(1, 1, START)]).await;
    let expected = lines(&local.snapshot().await).await.unwrap();
    (local, expected)
}

async fn query(store: &Store) -> Result<Vec<String>, String> {
    let snapshot = store.snapshot(deriver(), START).await.map_err(|error| error.to_string())?;
    evidence(&snapshot).await?;
    lines(&snapshot).await
}

fn flip(file: &Path, at: impl Fn(usize) -> usize) {
    let mut content = fs::read(file).unwrap();
    let at = at(content.len());
    content[at] ^= 1;
    fs::write(file, content).unwrap();
}

#[tokio::test]
async fn no_flipped_bit_changes_an_answer_and_each_is_found() {
    let (local, expected) = filled(9000).await;
    assert!(fs::metadata(&local.files(".evidence")[0]).unwrap().len() > 64 << 10, "it must have a body and a tail");
    for (file, halves) in [local.files("inbox"), local.files("segments")].concat().into_iter().cartesian_product(0..=2)
    {
        let (name, at) = (file.display().to_string(), |length: usize| (length - 1) * halves / 2);
        flip(&file, at);
        match query(&local.open()).await {
            Ok(lines) => assert!(name.ends_with(".index") && lines == expected, "{name}"),
            Err(message) => assert!(message.contains(&name), "{name}: {message}"),
        }
        assert_eq!(local.open().verify().await.unwrap().iter().map(|damage| &damage.file).collect_vec(), [&name]);
        flip(&file, at);
    }
    assert_eq!(local.open().verify().await.unwrap(), []);
}

#[tokio::test]
async fn the_copy_of_a_manifest_makes_up_for_it() {
    let (local, expected) = filled(5).await;
    let [copy, manifest] = local.files("manifests").last_chunk().cloned().unwrap();
    flip(&manifest, |length| length / 2);
    assert_eq!(query(&local.open()).await.unwrap(), expected);
    flip(&copy, |length| length / 2);
    assert!(query(&local.open()).await.unwrap_err().contains(manifest.to_str().unwrap()));
    flip(&copy, |length| length / 2);
    fs::remove_file(manifest).unwrap();
    assert_eq!(query(&local.open()).await.unwrap(), expected);
}

#[tokio::test]
async fn a_lost_or_cut_cache_is_rebuilt() {
    for (kind, cut) in [".lines", ".index"].into_iter().cartesian_product([false, true]) {
        let (local, expected) = filled(5).await;
        let file = &local.files(kind)[0];
        if cut { fs::write(file, "PAR1") } else { fs::remove_file(file) }.unwrap();
        assert_eq!(query(&local.open()).await.unwrap(), expected);
        local.compact(START).await;
        assert_eq!(local.open().verify().await.unwrap(), []);
        assert_eq!(query(&local.open()).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_process_that_met_a_damaged_cache_rebuilds_it() {
    let (local, expected) = filled(5).await;
    local.compact(START).await;
    flip(&local.files(".lines")[0], |length| length / 2);
    let store = local.open();
    assert!(query(&store).await.unwrap_err().contains("is damaged"));
    assert_eq!(query(&store).await.unwrap(), expected);
    assert!(store.backlog().await.unwrap().is_due(START));
    store.compact(deriver(), START).await.unwrap();
    assert_eq!(query(&local.open()).await.unwrap(), expected);
}

#[tokio::test]
async fn lost_evidence_fails_every_query_until_it_is_given_up() {
    let (local, _) = filled(5).await;
    let (store, file) = (local.open(), local.files(".evidence").remove(0));
    fs::remove_file(&file).unwrap();
    assert_eq!(store.snapshot(deriver(), START).await.err(), Some(Error::Missing { file: file.display().to_string() }));
    let damage = store.verify().await.unwrap();
    assert_eq!(damage.iter().map(|damage| (damage.rebuildable, damage.rows)).collect_vec(), [(false, 5)]);
    store.discard(&damage).await.unwrap();
    assert_eq!(local.rows().await, [span(1, 1, START)]);
}

#[tokio::test]
async fn a_store_without_its_manifests_is_not_taken_for_an_empty_one() {
    let local = Local::new();
    local.open().hash_key(Some("key")).await.unwrap();
    local.append([span(1, 1, START)]).await;
    local.compact(START).await;
    fs::remove_dir_all(local.data().join("manifests")).unwrap();
    let (store, before) = (local.open(), local.files(""));
    assert!(matches!(store.snapshot(deriver(), START).await, Err(Error::Manifest { state: "missing", .. })));
    assert!(store.hash_key(Some("key")).await.is_err() && store.compact(deriver(), START).await.is_err());
    assert_eq!(local.files(""), before);
}

#[tokio::test]
async fn a_newer_format_is_refused_with_both_versions() {
    let (local, _) = filled(1).await;
    fs::write(local.data().join("manifests/0000000009.json"), r#"{"format": 3, "of": "another shape"}"#).unwrap();
    let store = local.open();
    for message in [query(&store).await.unwrap_err(), store.hash_key(Some("key")).await.unwrap_err().to_string()] {
        assert!(message.contains("format version 3") && message.contains("up to version 2"), "{message}");
    }
}

#[tokio::test]
async fn other_peoples_files_are_neither_read_nor_deleted() {
    let (local, expected) = filled(2).await;
    let strangers =
        ["inbox/notes.parquet", "segments/1-draft.txt", "manifests/9.json"].map(|name| local.data().join(name));
    strangers.iter().for_each(|file| fs::write(file, "mine").unwrap());
    local.compact(START).await;
    assert_eq!(query(&local.open()).await.unwrap(), expected);
    assert!(strangers.iter().all(|file| file.exists()));
}
