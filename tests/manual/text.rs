//! The parts of a Markdown page.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

static BLOCK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?ms)^ *```(\w*)\n(.*?)^ *```$").unwrap());

/// Each code block, as its language and its text.
pub fn blocks(page: &str) -> impl Iterator<Item = [&str; 2]> {
    BLOCK.captures_iter(page).map(|block| block.extract().1)
}

pub fn without_blocks(page: &str) -> String {
    BLOCK.replace_all(page, "").into()
}

/// The commands of a shell block, each with its comment.
pub fn commands(block: &str) -> Vec<(String, String)> {
    let parts = |line: &str| {
        let (command, comment) = line.split_once(" # ").unwrap_or((line, ""));
        (command.split_whitespace().join(" "), comment.to_owned())
    };
    block.replace("\\\n", "").lines().filter(|line| !line.is_empty()).map(parts).collect()
}

/// Whether the output has each part of the excerpt, in order. A line of `[...]` stands for lines that are left out.
pub fn shows(output: &str, excerpt: &str) -> bool {
    let output = comparable(output);
    let after = |start: usize, part: String| Some(start + output[start..].find(&part)? + part.len());
    excerpt.split("[...]\n").map(comparable).try_fold(0, after).is_some()
}

/// The words of a text, without the dates, hashes and random ids that differ from one reader to the next.
fn comparable(text: &str) -> String {
    static VARYING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\d{4}-\d\d-\d\d(T[\d:.]+Z)?( to )?)+|\b[0-9a-f]{16,32}\b").unwrap());
    VARYING.replace_all(text, "*").split_whitespace().join(" ")
}

#[test]
fn an_excerpt_must_keep_the_figures_and_their_order() {
    let output = "3 runs · 2026-01-02\nfailed   2\nrecovered 1\nend\n";
    assert!(shows(output, "3 runs · 2027-05-06 to 2027-05-07\n[...]\nrecovered 1\n"));
    assert!(!shows(output, "3 runs · 2026-01-02\nrecovered 1\n"));
    assert!(!shows(output, "failed 3\n"));
    assert!(!shows(output, "recovered 1\n[...]\nfailed 2\n"));
}
