//! Compares the tools that labels name with those that the store has seen.

use std::collections::{BTreeSet, HashMap, HashSet};

use callgauge_model::counts::counted;
use callgauge_model::nearest::did_you_mean;
use callgauge_model::{Label, Redacted};
use itertools::Itertools;

/// How many labels, and how many tools, get a note of their own.
pub const NOTED: usize = 10;
/// How many tools that were never seen are told apart.
const MOST_UNSEEN: usize = 10_000;

#[derive(Default)]
pub struct Tools {
    known: HashSet<String>,
    /// The known tools, by their names in lower case.
    spellings: HashMap<String, Vec<String>>,
    mended: BTreeSet<String>,
    unseen: HashSet<Redacted>,
    /// The first tools that were never seen, with their lines.
    noted: Vec<(usize, Redacted)>,
}

impl Tools {
    pub fn new(known: HashSet<String>) -> Self {
        let spellings = known.iter().cloned().into_group_map_by(|tool| tool.to_lowercase());
        Self { known, spellings, ..Self::default() }
    }

    /// Spells a tool as the traces do, where only one tool has its name in another letter case.
    pub fn mend_letter_case(&mut self, tool: &mut String) {
        if let Some([only]) = self.spellings.get(&tool.to_lowercase()).map(Vec::as_slice)
            && only != tool
        {
            self.mended.insert(format!("Read the tool `{tool}` as `{only}`."));
            if self.mended.len() > NOTED {
                self.mended.pop_last();
            }
            tool.clone_from(only);
        }
    }

    pub fn note_unseen(&mut self, line: usize, label: &Label) {
        let listed = label.expected_tools.iter().chain([&label.allowed_tools, &label.forbidden_tools]).flatten();
        for tool in listed.chain(label.expected_calls.iter().map(|call| &call.tool)) {
            let has_room = self.unseen.len() < MOST_UNSEEN;
            let is_new = has_room && !self.known.contains(tool.as_str()) && self.unseen.insert(tool.clone());
            if is_new && self.noted.len() < NOTED {
                self.noted.push((line, tool.clone()));
            }
        }
    }

    pub fn notes_on_mended(&self) -> Vec<String> {
        self.mended.iter().cloned().collect()
    }

    pub fn notes_on_unseen(&self) -> impl Iterator<Item = String> {
        let noted = self.noted.iter().map(|(line, tool)| {
            let suggestion = did_you_mean(tool, self.known.iter().map(String::as_str));
            format!("line {line}: the tool `{tool}` was never called or offered{suggestion}")
        });
        let (count, bound) = (self.unseen.len(), if self.unseen.len() == MOST_UNSEEN { "At least " } else { "" });
        let total = format!("{bound}{} were never called or offered.", counted(count as u64, "tool"));
        noted.chain((count > NOTED).then_some(total))
    }
}
