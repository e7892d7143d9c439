//! A tool's definition, read as a model would read it. The patterns and the audit share this.

use callgauge_model::{Definition, Tier};
use itertools::Itertools;
use serde_json::{Value, json};

use callgauge_derive::tiers::{self, verb_tier};
use callgauge_model::words::{names_an_action, split};

/// How many `$ref`s and `anyOf`s are followed to reach a parameter's own schema.
const MAX_HOPS: usize = 8;
/// Ends the example of a schema that refers to itself.
const MAX_EXAMPLE_VALUES: usize = 40;

pub struct Tool<'a> {
    pub definition: &'a Definition,
    schema: Value,
}

#[derive(Clone, Copy)]
pub struct Parameter<'a> {
    pub name: &'a str,
    pub schema: &'a Value,
    /// Its own, else its line in the tool's description, where docstrings put it.
    pub description: &'a str,
}

impl<'a> Tool<'a> {
    pub fn new(definition: &'a Definition) -> Self {
        let schema = definition.input_schema.as_ref().and_then(|text| serde_json::from_str(text).ok());
        Self { definition, schema: schema.unwrap_or_default() }
    }

    pub fn name(&self) -> &'a str {
        &self.definition.tool
    }

    pub fn description(&self) -> &'a str {
        self.definition.description.as_deref().unwrap_or_default().trim()
    }

    pub fn required(&self) -> Vec<&str> {
        self.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    /// The top-level ones.
    pub fn parameters(&self) -> impl Iterator<Item = Parameter<'_>> {
        self.schema["properties"].as_object().into_iter().flatten().map(|(name, schema)| self.describe(name, schema))
    }

    /// The parameter at a path such as `flights[].date`.
    pub fn parameter<'s>(&'s self, path: &'s str) -> Option<Parameter<'s>> {
        let (mut name, mut schema) = (path, &self.schema);
        for segment in path.split('.') {
            name = segment.trim_end_matches("[]");
            schema = self.resolve(schema)["properties"].get(name)?;
            for _ in segment.matches("[]") {
                schema = self.resolve(schema).get("items")?;
            }
        }
        Some(self.describe(name, schema))
    }

    fn describe<'s>(&'s self, name: &'s str, declared: &'s Value) -> Parameter<'s> {
        let schema = self.resolve(declared);
        let in_docstring = || {
            self.description().lines().find_map(|line| {
                let line = line.trim_start_matches([' ', '\t', '-', '*', '`']).trim_start_matches(":param ");
                let rest = line.strip_prefix(name)?.trim_start_matches([' ', '*', '`']);
                rest.starts_with([':', '(', '-', '：']).then(|| rest.trim_start_matches([':', '-', '：']))
            })
        };
        let own = [declared, schema].into_iter().find_map(|schema| schema["description"].as_str());
        let description = own.filter(|text| !text.is_empty()).or_else(in_docstring).unwrap_or_default().trim();
        Parameter { name, schema, description }
    }

    /// Looks through a local `$ref`, and through an `anyOf` that only adds null.
    fn resolve<'s>(&'s self, schema: &'s Value) -> &'s Value {
        let inner = |schema: &&'s Value| {
            let target = schema["$ref"].as_str().and_then(|target| self.schema.pointer(target.strip_prefix('#')?));
            let branches = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array());
            target.or_else(|| branches?.iter().filter(|branch| branch["type"] != "null").exactly_one().ok())
        };
        std::iter::successors(Some(schema), inner).take(MAX_HOPS).last().unwrap_or(schema)
    }

    /// The least that a call must hold, with each value's type in its place.
    pub fn example(&self) -> Value {
        let mut values_left = MAX_EXAMPLE_VALUES;
        self.example_of(&self.schema, &mut values_left)
    }

    fn example_of(&self, schema: &Value, values_left: &mut usize) -> Value {
        let schema = self.resolve(schema);
        *values_left = values_left.saturating_sub(1);
        match (schema["required"].as_array(), schema.get("items")) {
            _ if *values_left == 0 => json!("..."),
            (Some(required), _) => {
                let names = required.iter().filter_map(Value::as_str);
                names.map(|name| (name, self.example_of(&schema["properties"][name], values_left))).collect()
            }
            (None, Some(item)) => json!([self.example_of(item, values_left)]),
            (None, None) => json!(format!("<{}>", schema["type"].as_str().unwrap_or("value"))),
        }
    }

    /// The parameter that chooses what the tool does, as opposed to one that filters what it returns.
    pub fn action_parameter(&self) -> Option<Parameter<'_>> {
        self.parameters().find(|parameter| {
            let values = parameter.values();
            let verbs = values.iter().filter_map(|value| verb_tier(value)).collect_vec();
            if names_an_action(parameter.name) {
                let filters = verb_tier(self.name()) == Some(Tier::Read) && verbs.is_empty();
                parameter.is("string") && parameter.allowed().len() != 1 && !filters
            } else {
                let several = verbs.len() >= 2 && verbs.len() * 3 >= values.len() * 2;
                several && verbs.iter().any(|&tier| tier > Tier::Read) && verb_tier(self.name()).is_none()
            }
        })
    }
}

impl<'a> Parameter<'a> {
    pub fn is(&self, kind: &str) -> bool {
        let declared = &self.schema["type"];
        declared == kind
            || declared.as_array().is_some_and(|kinds| kinds.iter().any(|declared| declared == kind))
            || kind == "string" && self.allowed().first().is_some_and(Value::is_string)
    }

    /// The schema's `enum`.
    pub fn allowed(&self) -> &'a [Value] {
        self.schema["enum"].as_array().map_or(&[], Vec::as_slice)
    }

    /// A string that the schema puts no limit on but its length.
    pub fn is_free_text(&self) -> bool {
        self.is("string") && ["enum", "const", "format", "pattern"].iter().all(|key| self.schema.get(key).is_none())
    }

    /// The values that the schema lists, else those that the description does.
    pub fn values(&self) -> Vec<&'a str> {
        match self.allowed() {
            [] => described_values(self.description),
            allowed => allowed.iter().filter_map(Value::as_str).collect(),
        }
    }

    /// Whether it chooses a part of the result.
    pub fn pages(&self) -> bool {
        const PAGING: [&str; 9] = ["limit", "offset", "cursor", "page", "range", "max", "top", "head", "tail"];
        let words = words(self.name);
        words.iter().any(|word| PAGING.contains(&word.as_str()))
            && !words.iter().any(|word| word == "id" || word == "price")
    }

    /// The `format` that its name calls for.
    pub fn implied_format(&self) -> Option<&'static str> {
        let words = words(self.name);
        Some(match words.last()?.as_str() {
            "date" | "fromdate" | "todate" | "birthday" | "dob" => "date",
            "datetime" | "timestamp" | "at" => "date-time",
            "email" => "email",
            "uuid" => "uuid",
            _ => return None,
        })
    }
}

/// A piece of input schema that puts `schema` at a path such as `flights[].date`.
pub fn at_path(path: &str, schema: Value) -> Value {
    path.rsplit('.').fold(schema, |inner, segment| {
        let inner = segment.matches("[]").fold(inner, |items, _| json!({ "items": items }));
        json!({ "properties": { segment.trim_end_matches("[]"): inner } })
    })
}

/// What a description such as "Charges the card" suggests. Without the article, its first word may be a noun.
pub fn described_tier(description: &str) -> Option<Tier> {
    let (verb, article) = description.split_whitespace().next_tuple()?;
    let verb = ["a", "an", "the", "one"].contains(&article).then(|| verb.to_ascii_lowercase())?;
    ["", "s", "es"].into_iter().find_map(|ending| tiers::tier_of_verb(verb.strip_suffix(ending)?.as_bytes()))
}

/// The words of a name or of prose, in lower case.
pub fn words(text: &str) -> Vec<String> {
    split(text).map(str::to_lowercase).collect()
}

/// The closed set that a description spells out, as in `one of: a, b or c` or `'a', 'b' or 'c'`. Examples are no set.
fn described_values(description: &str) -> Vec<&str> {
    const CUES: [&str; 11] = [
        "one of",
        "valid values",
        "possible values",
        "allowed values",
        "accepted values",
        "supported values",
        "options:",
        "options are",
        "choices",
        "either",
        "可选值",
    ];
    const OPEN_ENDED: [&str; 10] =
        ["e.g", "example", "such as", " like ", "etc", "...", "…", "例如", "format", "notation"];
    let lower = description.to_ascii_lowercase();
    let after_cue = CUES.iter().find_map(|cue| lower.find(cue).map(|at| at + cue.len()));
    let start = after_cue.or_else(|| lower.find([':', '：', '(', '\'', '"'])).unwrap_or(lower.len());
    let end = [". ", "\n", "。"].iter().filter_map(|stop| lower[start..].find(stop)).min();
    let end = end.map_or(lower.len(), |length| start + length);
    if OPEN_ENDED.iter().any(|sign| lower[after_cue.unwrap_or(0)..end].contains(sign)) {
        return Vec::new();
    }
    let listed = description[start..end].trim_start_matches([' ', ':', '：']).trim_start_matches("are ");
    let items =
        listed.split([',', '|', '，', '、']).flat_map(|item| item.split(" or ")).flat_map(|item| item.split(" and "));
    let items = items.map(str::trim).filter(|item| !item.is_empty()).map(|item| {
        let bare = || item.trim_start_matches(['(', '[']).split(['(', ')', ']']).next().unwrap_or_default();
        let quoted = item.split(['\'', '"', '`']).collect_vec();
        if let [_, value, _, ..] = quoted[..] { value } else { bare().trim().trim_end_matches('.') }
    });
    let values = items.unique().collect_vec();
    let is_value = |value: &&str| !value.is_empty() && value.len() <= 32 && !value.contains([' ', ':', '{', '<']);
    let enough = if after_cue.is_some() || listed.contains(" or ") && listed.contains(['\'', '"']) { 2 } else { 3 };
    if values.len() >= enough && values.iter().all(is_value) { values } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_set_is_read_from_prose_and_examples_are_not() {
        for (description, values) in [
            ("Why. One of: damaged, late or other.", &["damaged", "late", "other"][..]),
            ("Valid values are 1d, 5d, 1mo. Defaults to 1d", &["1d", "5d", "1mo"]),
            ("Sort order: 'asc' or 'desc'", &["asc", "desc"]),
            ("Transport (car, bike, foot)", &["car", "bike", "foot"]),
            ("List local branches ('local'), remote ones ('remote') or all ('all').", &["local", "remote", "all"]),
            ("A city (e.g. Paris, Rome, Oslo)", &[]),
            ("Either a file name or a full path", &[]),
            ("The query (ticker symbol or company name)", &[]),
            ("", &[]),
        ] {
            assert_eq!(described_values(description), values, "{description}");
        }
    }

    #[test]
    fn names_and_prose_split_into_words() {
        assert_eq!(words("shop.getOrder_v2"), ["shop", "get", "order", "v2"]);
        assert_eq!(words("Größe 天气"), ["größe", "天", "气"]);
    }

    #[test]
    fn a_path_becomes_a_piece_of_schema() {
        let piece = json!({"properties": {"flights": {"items": {"properties": {"date": true}}}}});
        assert_eq!(at_path("flights[].date", json!(true)), piece);
    }
}
