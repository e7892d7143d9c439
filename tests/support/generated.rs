//! Keeps the generated parts of the manual current.

use std::path::Path;

/// Fails unless the page ends with `heading` and then `generated`. With `UPDATE_DOCS` set, it first makes it so.
#[track_caller]
pub fn assert_current(page: &str, heading: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page);
    let read = || std::fs::read_to_string(&path).unwrap();
    let current = format!("{}{heading}{generated}", read().split(heading).next().unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &current).unwrap();
    }
    assert!(read() == current, "docs/{page} is stale: run this test with UPDATE_DOCS=1");
}
