//! "Did you mean", for anything that a user names.

/// The candidate that `word` is most likely a slip for, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let part = if word.len() > 2 && candidate.contains(&word) { 0.5 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&word, &candidate) + part
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    let best = scored.max_by(|one, other| one.0.total_cmp(&other.0).then(other.1.cmp(one.1)));
    best.filter(|(likeness, _)| *likeness >= 0.5).map(|(_, candidate)| candidate)
}

/// `; did you mean X?`, or nothing.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates).map(|candidate| format!("; did you mean `{candidate}`?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_or_a_part_finds_its_name_and_nonsense_finds_none() {
        let names = ["refund_order", "get_order", "search_products"];
        assert_eq!(nearest("Refund_Ordr", names), Some("refund_order"));
        assert_eq!(nearest("search", names), Some("search_products"));
        assert_eq!(nearest("xyzzy", names), None);
    }
}
