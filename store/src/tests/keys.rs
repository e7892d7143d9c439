//! The hash key.

use super::*;

#[tokio::test]
async fn the_first_use_makes_a_private_key_outside_the_data() {
    let local = Local::new();
    let (first, second) = (local.open(), local.open());
    let (key, rival) = tokio::join!(first.hash_key(None), second.hash_key(None));
    let key = key.unwrap();
    assert_eq!(rival.unwrap(), key);

    let file = local.folder.path().join(format!("keys/{}.key", key.id));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    let text = std::fs::read_to_string(file).unwrap();
    assert_eq!(local.open().hash_key(Some(&text)).await.unwrap(), key);
    assert!(local.files("").iter().all(|file| !std::fs::read_to_string(file).unwrap().contains(text.trim())));
}

#[tokio::test]
async fn a_key_is_never_saved_inside_the_data() {
    let mut local = Local::new();
    local.settings.key_folder = Some(local.data().join("keys"));
    assert!(local.open().hash_key(None).await.unwrap_err().to_string().contains("inside the data folder"));
    assert!(!local.data().exists());
}

#[tokio::test]
async fn another_key_or_none_is_refused_and_nothing_is_written() {
    let local = Local::new();
    local.open().hash_key(Some("first")).await.unwrap();
    let before = local.files("");
    for supplied in [Some("second"), Some(""), None] {
        let message = local.open().hash_key(supplied).await.unwrap_err().to_string();
        assert!(message.contains("CALLGAUGE_HASH_KEY") && message.contains("rotate-key"), "{message}");
    }
    assert_eq!(local.files(""), before);
    assert!(!local.folder.path().join("keys").exists());
}

#[tokio::test]
async fn the_newest_key_unlocks_those_that_were_at_hand_when_replaced() {
    let local = Local::new();
    let store = local.open();
    let [lost, second, last] = ["lost", "second", "last"].map(HashKey::from_text);
    store.hash_key(Some("lost")).await.unwrap();
    assert_eq!(store.rotate_key(Some("second"), None).await.unwrap().unreachable, Some(lost.id));
    assert!(store.rotate_key(Some("second"), None).await.is_err());
    assert!(store.rotate_key(None, Some("mistyped")).await.is_err());
    assert!(store.rotate_key(None, Some("second")).await.unwrap().file.unwrap().exists());
    let saved = store.hash_key(None).await.unwrap();
    assert_eq!(store.rotate_key(Some("last"), None).await.unwrap().unreachable, None);

    std::fs::remove_dir_all(local.folder.path().join("keys")).unwrap();
    assert!(matches!(store.hash_key(Some("second")).await, Err(Error::WrongKey { .. })));
    assert_eq!(store.hash_key(Some("last")).await.unwrap().first_secret, second.secret);
    let unlocked = store.known_keys(&[Some("last")]).await.unwrap();
    assert_eq!(Vec::from_iter(unlocked.iter().map(|key| key.secret)), [last.secret, saved.secret, second.secret]);
    assert_eq!(store.known_keys(&[None, Some("lost")]).await.unwrap(), [lost]);
}

#[tokio::test]
async fn only_the_handle_that_made_the_key_tells_where_it_is() {
    let local = Local::new();
    let (first, second) = (local.open(), local.open());
    first.hash_key(None).await.unwrap();
    second.hash_key(None).await.unwrap();
    assert!(first.take_new_key_file().unwrap().is_file());
    assert_eq!([first.take_new_key_file(), second.take_new_key_file()], [None, None]);
}
