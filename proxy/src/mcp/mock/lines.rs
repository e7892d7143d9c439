//! Finds the line that answers a call, in a time that does not grow with the number of lines.

use callgauge_collector::privacy::SECRET;
use foldhash::HashMap;
use icu_normalizer::ComposingNormalizerBorrowed;
use itertools::Itertools;
use serde_json::Value as Json;

use super::mask::is_masked;

/// The keys that lead to one listed argument.
type Path = Vec<String>;

/// The lines of one tool.
#[derive(Default)]
pub struct Lines {
    /// For each set of listed arguments, the lines that give each of their values, in the file's order.
    by_paths: HashMap<Vec<Path>, HashMap<String, Vec<usize>>>,
}

/// How many lines one run has used of each group of equal lines, by the group's first line.
#[derive(Default)]
pub struct UsedLines(HashMap<usize, usize>);

impl Lines {
    /// Adds a line for the calls that have these arguments, and any others.
    pub fn add(&mut self, arguments: &Json, line: usize) {
        let mut paths = Vec::new();
        find_paths(arguments, &mut Path::new(), &mut paths);
        paths.sort();
        self.add_at(paths, arguments, line);
    }

    /// Adds a line for the calls that have these arguments, and no others.
    pub fn add_exact(&mut self, arguments: &Json, line: usize) {
        self.add_at(vec![Path::new()], arguments, line);
    }

    fn add_at(&mut self, paths: Vec<Path>, arguments: &Json, line: usize) {
        let values = values_at(&paths, arguments);
        self.by_paths.entry(paths).or_default().entry(values).or_default().push(line);
    }

    /// The first unused line that matches, else the last that does.
    pub fn find(&self, arguments: &Json, used: &mut UsedLines) -> Option<usize> {
        let matching = self.by_paths.iter().filter_map(|(paths, groups)| groups.get(&values_at(paths, arguments)));
        let matching = matching.collect_vec();
        let unused = |group: &&Vec<usize>| Some((*group.get(*used.0.get(&group[0]).unwrap_or(&0))?, group[0]));
        let Some((line, group)) = matching.iter().filter_map(unused).min() else {
            return matching.iter().filter_map(|group| group.last()).max().copied();
        };
        *used.0.entry(group).or_default() += 1;
        Some(line)
    }
}

/// A masked key or value is left out, so that it matches anything.
fn find_paths(value: &Json, path: &mut Path, paths: &mut Vec<Path>) {
    match value {
        Json::Object(members) if !members.is_empty() || path.is_empty() => {
            for (key, member) in members.iter().filter(|(key, _)| !key.contains(SECRET)) {
                path.push(key.clone());
                find_paths(member, path, paths);
                path.pop();
            }
        }
        _ if is_masked(value) => {}
        _ => paths.push(path.clone()),
    }
}

fn values_at(paths: &[Path], arguments: &Json) -> String {
    paths.iter().map(|path| canonical(path.iter().fold(arguments, |value, key| &value[key]))).join(",")
}

/// Text in which `5` equals `5.0`, and neither the order of keys nor the way that an accent is encoded matters.
fn canonical(value: &Json) -> String {
    match value {
        Json::Number(number) if number.is_f64() => (number.as_f64().unwrap_or_default() + 0.0).to_string(),
        Json::String(text) => format!("{:?}", ComposingNormalizerBorrowed::new_nfc().normalize(text)),
        Json::Array(items) => format!("[{}]", items.iter().map(canonical).join(",")),
        Json::Object(members) => {
            let members = members.iter().map(|(key, member)| format!("{key:?}:{}", canonical(member)));
            format!("{{{}}}", members.sorted().join(","))
        }
        _ => value.to_string(),
    }
}
