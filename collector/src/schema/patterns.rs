//! Bounds the memory of schemas' regular expressions. Twenty bytes of pattern can compile to a megabyte.

use std::collections::BTreeSet;

use regex::RegexBuilder;
use serde_json::Value as Json;

/// The largest compiled pattern, and the largest cache that a thread keeps for matching it, in bytes.
pub(super) const MAX_PATTERN_BYTES: usize = 2 << 20;
pub(super) const MAX_MATCH_CACHE_BYTES: usize = 256 << 10;
/// The most that the patterns of one schema may take, in bytes.
const MAX_BYTES_IN_A_SCHEMA: usize = 96 << 20;

/// About how many bytes a schema's patterns take once they are compiled; `None` where that is too many.
pub(super) fn bytes_of(schema: &Json) -> Option<usize> {
    let mut patterns = BTreeSet::new();
    gather(schema, &mut patterns);
    let add = |sum: usize, pattern| Some(sum + bytes_of_one(pattern)).filter(|sum| *sum <= MAX_BYTES_IN_A_SCHEMA);
    patterns.into_iter().try_fold(0, add)
}

fn gather<'s>(part: &'s Json, patterns: &mut BTreeSet<&'s str>) {
    patterns.extend(part["pattern"].as_str());
    patterns.extend(part["patternProperties"].as_object().into_iter().flatten().map(|(pattern, _)| pattern.as_str()));
    let members = part.as_object().into_iter().flatten().map(|(_, member)| member);
    members.chain(part.as_array().into_iter().flatten()).for_each(|inner| gather(inner, patterns));
}

/// The library does not tell a pattern's size, but it stops early at a limit, so rising limits are tried. A pattern is
/// compiled forwards and backwards, and needs room to match in.
fn bytes_of_one(pattern: &str) -> usize {
    // JSON Schema's classes are ASCII, and far smaller than the library's own. Groups stand in for look-arounds.
    let plain = [(r"\w", "[a-z_]"), (r"\d", "[0-9]"), ("(?=", "("), ("(?!", "("), ("(?<=", "("), ("(?<!", "(")];
    let pattern = plain.iter().fold(pattern.to_owned(), |pattern, (from, to)| pattern.replace(from, to));
    let fits = |limit: &usize| RegexBuilder::new(&pattern).size_limit(*limit).build().is_ok();
    3 * [16 << 10, 64 << 10, 256 << 10].into_iter().find(fits).unwrap_or(MAX_PATTERN_BYTES / 2)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_weighs_what_its_patterns_compile_to_and_too_many_large_ones_are_refused() {
        let with = |count: usize, ending: &str| {
            let branch = |number| json!({"pattern": format!("^u{number}/{ending}$")});
            bytes_of(&json!({"anyOf": Vec::from_iter((0..count).map(branch))}))
        };
        assert!(with(1, r"\w{3}").unwrap() < 64 << 10 && with(1, ".{1,255}").unwrap() > 512 << 10);
        assert!(with(200, r"\w{3}").is_some() && with(200, ".{1,999}").is_none());
    }
}
