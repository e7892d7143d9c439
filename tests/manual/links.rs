//! Links between the pages.

use std::path::{Path, PathBuf};

use regex::Regex;

use super::text::without_blocks;
use crate::support::project_path;

fn pages(folder: &str) -> impl Iterator<Item = PathBuf> {
    let files = project_path(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

fn prose(page: &Path) -> String {
    without_blocks(&std::fs::read_to_string(page).unwrap())
}

/// The targets of a page's links within the repository.
fn links(page: &Path) -> Vec<String> {
    let (link, prose) = (Regex::new(r"\]\(([^):\s]+)\)").unwrap(), prose(page));
    link.captures_iter(&prose).map(|link| link[1].to_owned()).collect()
}

/// Whether a heading has this anchor, in the way that GitHub makes one.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !"-_ ".contains(letter);
    let anchor_of = |heading: &str| heading.to_lowercase().replace(is_dropped, "").trim().replace(' ', "-");
    prose(page).lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in ["", "docs", "bench"].into_iter().flat_map(pages) {
        for link in links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !(target.exists() && (anchor.is_empty() || has_anchor(&target, anchor))) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let listed = links(&project_path("docs/README.md"));
    let names = pages("docs").map(|page| page.file_name().unwrap().display().to_string());
    let missing = Vec::from_iter(names.filter(|name| name != "README.md" && !listed.contains(name)));
    assert!(missing.is_empty(), "docs/README.md lacks {missing:?}");
}
