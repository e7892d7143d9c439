//! Tools whose definitions are so alike that a model has little to choose between them by.

use std::collections::BTreeSet;

use callgauge_model::Tier;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::tool::{Tool, words};
use callgauge_derive::tiers::verb_tier;

/// The share of their words that two descriptions must have in common.
pub const LIKENESS: f64 = 0.8;
/// A sentence is boilerplate if this many different descriptions have it.
const BOILERPLATE: usize = 3;

struct Profile {
    /// Without the server's prefix.
    name: Vec<String>,
    description: BTreeSet<String>,
    parameters: BTreeSet<String>,
    tier: Option<Tier>,
}

/// Groups of two or more, as places in `tools`.
pub fn duplicates(tools: &[Tool<'_>]) -> Vec<Vec<usize>> {
    let boilerplate = boilerplate(tools);
    let profiles = tools.iter().map(|tool| Profile::of(tool, &boilerplate)).collect_vec();
    let frequency = profiles.iter().flat_map(|profile| &profile.description).counts();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut groups_by_key = HashMap::<String, Vec<usize>>::default();
    for (at, profile) in profiles.iter().enumerate() {
        // Alike descriptions share one of their rarest words, so no tool is compared with all the others.
        let rarest = profile.description.iter().sorted_by_key(|word| frequency[word]);
        let enough = (profile.description.len() as f64 * (1.0 - LIKENESS)).ceil() as usize + 1;
        let keys = rarest.take(enough).cloned().chain([profile.name.join(" ")]).collect_vec();
        let candidates = keys.iter().filter_map(|key| groups_by_key.get(key));
        let mut candidates = candidates.flat_map(|groups| groups.iter().rev().take(64)).copied();
        match candidates.find(|&group| profiles[groups[group][0]].resembles(profile)) {
            Some(group) => groups[group].push(at),
            None => {
                keys.into_iter().for_each(|key| groups_by_key.entry(key).or_default().push(groups.len()));
                groups.push(vec![at]);
            }
        }
    }
    groups.retain(|group| group.len() > 1);
    groups
}

fn sentences<'a>(tool: &Tool<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    tool.description().lines().flat_map(|line| line.split(". ")).map(|sentence| sentence.trim().trim_end_matches('.'))
}

/// The sentences that a server adds to descriptions that otherwise differ.
fn boilerplate<'a>(tools: &[Tool<'a>]) -> HashSet<&'a str> {
    let descriptions = tools.iter().unique_by(|tool| tool.description());
    let counts = descriptions.flat_map(|tool| sentences(tool).unique()).counts();
    counts.into_iter().filter(|(_, count)| *count >= BOILERPLATE).map(|(sentence, _)| sentence).collect()
}

impl Profile {
    fn of(tool: &Tool<'_>, boilerplate: &HashSet<&str>) -> Self {
        let own_words = sentences(tool).filter(|sentence| !boilerplate.contains(sentence)).flat_map(words);
        let own_name = tool.name().rsplit(['.', '/']).next().and_then(|name| name.rsplit("__").next());
        let name = words(own_name.unwrap_or_default()).into_iter().filter_map(meaning).collect();
        let singular = |word: String| word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(&word).to_owned();
        Self {
            name,
            description: own_words.map(singular).filter_map(meaning).collect(),
            parameters: tool.parameters().map(|parameter| words(parameter.name).concat()).collect(),
            tier: verb_tier(tool.name()),
        }
    }

    fn resembles(&self, other: &Self) -> bool {
        let same_name = self.name.len() > 1 && self.name == other.name;
        // A description that is only boilerplate says nothing of either tool.
        let on_topic = |profile: &Self| {
            profile.name.iter().any(|word| {
                profile.description.contains(word) || profile.description.contains(word.trim_end_matches('s'))
            })
        };
        let same_description = self.description.len() > 1
            && likeness(&self.description, &other.description) >= LIKENESS
            && (on_topic(self) || on_topic(other))
            && self.tier.zip(other.tier).is_none_or(|(one, other)| one == other);
        let parameters = likeness(&self.parameters, &other.parameters);
        same_name && parameters >= 0.5
            || same_description && (parameters >= 0.5 || self.description == other.description)
    }
}

/// Synonyms become one word, and filler none.
fn meaning(word: String) -> Option<String> {
    Some(match word.as_str() {
        "a" | "an" | "the" | "of" | "for" | "by" | "in" | "on" | "and" | "or" | "with" | "its" | "their" | "thi"
        | "that" | "given" | "up" | "about" | "tool" | "info" | "information" | "detail" | "details" | "data"
        | "v1" | "v2" | "v3" => return None,
        "fetch" | "fetche" | "retrieve" | "lookup" | "look" | "read" | "return" => "get".to_owned(),
        "find" | "query" | "searche" => "search".to_owned(),
        "remove" => "delete".to_owned(),
        "modify" | "edit" | "change" => "update".to_owned(),
        _ => word,
    })
}

fn likeness(one: &BTreeSet<String>, other: &BTreeSet<String>) -> f64 {
    let shared = one.intersection(other).count();
    match one.len() + other.len() - shared {
        0 => 1.0,
        all => shared as f64 / all as f64,
    }
}
