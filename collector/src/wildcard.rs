//! Names in the settings file, where `*` always stands for any text.

/// Whether `pattern` stands for the whole of `name`.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_stands_for_any_text_in_any_place() {
        for pattern in ["get_order", "*", "get_*", "*_order", "g*_*r", "get_**order"] {
            assert!(matches(pattern, "get_order"), "{pattern}");
        }
        for pattern in ["", "get", "*_orders", "get_o*_order", "g*r*_*"] {
            assert!(!matches(pattern, "get_order"), "{pattern}");
        }
    }
}
