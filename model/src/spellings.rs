//! The spellings of one tool's name. Clients put a server's name before it, and instrumentations a method's after it.

const METHODS: [&str; 2] = [".__call__", ".acall"];
/// The most shorter spellings that a name has, however many separators it holds.
const MOST: usize = 8;

/// The name without the Python method that was traced, as in `refund.__call__`.
pub fn without_method(name: &str) -> &str {
    METHODS.iter().find_map(|method| name.strip_suffix(method)).unwrap_or(name)
}

/// The name itself, and then its [`shorter`] spellings.
pub fn all(name: &str) -> impl Iterator<Item = &str> {
    [name].into_iter().chain(shorter(name))
}

/// The names that `name` plainly stands for, the longest first: `mcp__shop__refund` and `shop.refund` give `refund`.
///
/// A single `_` marks a prefix only after `mcp_`, since `bulk_refund` is another tool than `refund`.
pub fn shorter(name: &str) -> impl Iterator<Item = &str> {
    let bare = without_method(name);
    let is_mcp = bare.starts_with("mcp_") && !bare.contains("__");
    let ends_prefix = move |prefix: &str| {
        prefix.ends_with(['.', '/', ':']) || prefix.ends_with("__") || (is_mcp && prefix.ends_with('_'))
    };
    let marks = bare.bytes().zip(1..bare.len()).filter(|(byte, _)| matches!(byte, b'.' | b'/' | b':' | b'_'));
    let rests = marks.filter(move |&(_, end)| ends_prefix(&bare[..end])).map(move |(_, end)| &bare[end..]);
    (bare.len() < name.len()).then_some(bare).into_iter().chain(rests).take(MOST)
}

/// Whether `long` is `short` with any prefix. This is looser than [`shorter`], and is for records that are already
/// known to lie close together.
pub fn may_stand_for(long: &str, short: &str) -> bool {
    let prefix = without_method(long).strip_suffix(without_method(short));
    prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(['_', '.', '-', '/', ':', ' ']))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_plain_prefix_or_a_method_makes_another_spelling() {
        let means_it = |name| super::all(name).any(|spelling| spelling == "get_order");
        for name in ["mcp__shop__get_order", "mcp_my_shop_get_order", "get_order.__call__", "shop.get_order"] {
            assert!(means_it(name), "{name}");
        }
        for name in ["bulk_get_order", "mcp__shop__bulk_get_order", "forget_order", "get_order_v2"] {
            assert!(!means_it(name), "{name}");
        }
    }
}
