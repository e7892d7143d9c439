//! The setting `[aliases]`, which gives a renamed tool's old calls its new name as they are read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Each old name with the one that the tool has now, after any further renames.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Aliases(BTreeMap<String, String>);

impl TryFrom<BTreeMap<String, String>> for Aliases {
    type Error = String;

    fn try_from(renames: BTreeMap<String, String>) -> Result<Self, String> {
        let resolve = |old: &String| {
            let names = std::iter::successors(Some(old), |name| renames.get(*name));
            match names.take(renames.len() + 1).last().filter(|last| !renames.contains_key(*last)) {
                Some(last) if last.trim().is_empty() => Err(format!("the alias of `{old}` is empty")),
                Some(last) => Ok((old.clone(), last.clone())),
                None => Err(format!("the aliases of `{old}` lead in a circle; write each as old_name = \"new_name\"")),
            }
        };
        renames.keys().map(resolve).collect::<Result<_, _>>().map(Self)
    }
}

impl Aliases {
    /// The name that a tool has now.
    pub fn current<'a>(&'a self, tool: &'a str) -> &'a str {
        self.0.get(tool).map_or(tool, String::as_str)
    }

    pub(crate) fn pairs(&self) -> impl ExactSizeIterator<Item = (&String, &String)> {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_of_renames_is_followed_and_a_circle_is_refused() {
        let read = |json: &str| serde_json::from_str::<Aliases>(json);
        let aliases = read(r#"{"a": "b", "b": "c"}"#).unwrap();
        assert_eq!(["a", "b", "c", "d"].map(|tool| aliases.current(tool)), ["c", "c", "c", "d"]);
        assert!([r#"{"a": "b", "b": "a"}"#, r#"{"a": "a"}"#, r#"{"a": ""}"#].map(read).iter().all(Result::is_err));
    }
}
