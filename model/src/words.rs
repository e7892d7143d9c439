//! The words of identifiers, such as the names of tools and parameters.

/// Python quotes the names of its basic types in errors, where they are often the diagnosis.
pub const PYTHON_TYPES: [&str; 9] = ["NoneType", "bool", "bytes", "dict", "float", "int", "list", "str", "tuple"];

/// The names of parameters that choose which of its jobs a tool does.
const ACTION_PARAMETERS: [&str; 4] = ["action", "operation", "op", "verb"];

/// Splits text at punctuation and at changes of case: `getHTTPStatus_code` has four words.
///
/// Chinese, Japanese and Korean give a word for each character.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let start = rest.trim_start_matches(|letter: char| !letter.is_alphanumeric());
        let mut letters = start.char_indices();
        let (_, mut before) = letters.next()?;
        let next = letters.find(|&(at, letter)| {
            ends_word(std::mem::replace(&mut before, letter), letter, &start[at + letter.len_utf8()..])
        });
        let word;
        (word, rest) = start.split_at(next.map_or(start.len(), |(at, _)| at));
        Some(word)
    })
}

/// Whether a word ends between `last` and `next`. The text `after` them tells `HTTPStatus` from `IDs`.
#[inline]
fn ends_word(last: char, next: char, after: &str) -> bool {
    let follows_acronym = || after.strip_prefix('s').unwrap_or(after).starts_with(char::is_lowercase);
    !next.is_alphanumeric()
        || last.max(next) >= '\u{2E80}'
        || (next.is_uppercase() && (!last.is_uppercase() || follows_acronym()))
}

/// Whether `word` is in `list`, in any ASCII case.
#[inline]
pub fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Whether a parameter of this name chooses which of its jobs a tool does.
pub fn names_an_action(parameter: &str) -> bool {
    is_one_of(parameter, &ACTION_PARAMETERS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn identifiers_split_in_any_case_style_and_script() {
        for (name, words) in [
            ("getHTTPStatus_code", "get HTTP Status code"),
            ("shop.getOrder_v2", "shop get Order v2"),
            ("__userIDs", "user IDs"),
            ("найтиЗаказ 天气now", "найти Заказ 天 气 now"),
            ("--", ""),
        ] {
            assert_eq!(Vec::from_iter(super::split(name)).join(" "), words);
        }
    }
}
