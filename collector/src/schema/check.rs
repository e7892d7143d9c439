//! Compiles a schema when it is first needed, and checks values against it at a bounded cost.

use std::cell::Cell;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use callgauge_model::Redacted;
use callgauge_model::words::names_an_action;
use jsonschema::{Draft, PatternOptions, ValidationOptions, Validator, formats};
use quick_cache::Weighter;
use quick_cache::unsync::Cache;
use serde_json::Value as Json;

use super::faults::{self, Fault};
use super::instance::{Borrowed, Instance};
use super::patterns::{self, MAX_MATCH_CACHE_BYTES, MAX_PATTERN_BYTES};
use crate::value::Value;

/// The most subschemas that `$ref`, `allOf` and their like may lead to, summed over a schema. The limit on their depth
/// follows.
const MAX_EXPANSION: usize = 500_000;
const MAX_EXPANSION_DEPTH: usize = 32;
/// The steps that one check may take: a fixed number, and some for each byte of the value.
const FUEL: usize = 50_000;
const FUEL_PER_BYTE: usize = 4;
/// The most backtracking in one match of a pattern. Look-arounds cannot be matched in linear time, yet Zod writes one
/// for every e-mail address. So a schema that has them checks only small values.
const MAX_BACKTRACKING: usize = 10_000;
const MAX_BYTES_WITH_BACKTRACKING: usize = 16 * 1024;

/// The most that all compiled schemas with patterns may take together, in bytes.
const MAX_BYTES_WITH_PATTERNS: u64 = 128 << 20;

/// The compiled schemas that have patterns, by the hash of their text. Their size cannot be told from their text, so
/// they are held here, where the least used are dropped, and not by their tools.
static WITH_PATTERNS: LazyLock<Mutex<PatternCache>> =
    LazyLock::new(|| Mutex::new(Cache::with_weighter(MAX_BYTES_WITH_PATTERNS, BySize)));

type PatternCache = Cache<blake3::Hash, Option<Arc<Compiled>>, BySize>;

#[derive(Clone)]
struct BySize;

impl Weighter<blake3::Hash, Option<Arc<Compiled>>> for BySize {
    fn weight(&self, _: &blake3::Hash, compiled: &Option<Arc<Compiled>>) -> u64 {
        512 + compiled.as_ref().map_or(0, |compiled| compiled.bytes as u64)
    }
}

type Format = fn(&str) -> bool;

const FORMATS: [(&str, Format); 5] = [
    ("date", formats::is_valid_date),
    ("date-time", formats::is_valid_datetime),
    ("email", formats::is_valid_email),
    ("time", formats::is_valid_time),
    ("uuid", formats::is_valid_uuid),
];

pub(crate) struct Schema {
    tool: Redacted,
    text: Box<str>,
    compiled: OnceLock<Held>,
}

/// Where a compiled schema is held.
enum Held {
    /// `None` for a schema that does not compile.
    Here(Option<Arc<Compiled>>),
    /// In [`WITH_PATTERNS`], under this key.
    Shared(blake3::Hash),
}

struct Compiled {
    validator: Validator<Borrowed>,
    backtracks: bool,
    /// About how much memory it takes.
    bytes: usize,
    /// Each parameter that selects an action, with a value that the schema lists for it.
    actions: Vec<(Box<str>, Box<str>)>,
}

impl Schema {
    pub(super) fn new(tool: &Redacted, text: &str) -> Self {
        Self { tool: tool.clone(), text: text.into(), compiled: OnceLock::new() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len()
    }

    fn compiled(&self) -> Option<Arc<Compiled>> {
        let compile = || {
            let compiled = compile(&self.text);
            if compiled.is_none() {
                tracing::warn!("a schema of the tool {} is invalid or too costly, so it checks nothing", self.tool);
            }
            compiled.map(Arc::new)
        };
        let held = self.compiled.get_or_init(|| match self.text.contains("\"pattern") {
            true => Held::Shared(blake3::hash(self.text.as_bytes())),
            false => Held::Here(compile()),
        });
        let shared = || WITH_PATTERNS.lock().unwrap_or_else(PoisonError::into_inner);
        match held {
            Held::Here(compiled) => compiled.clone(),
            Held::Shared(key) => {
                let known = shared().get(key).cloned();
                known.unwrap_or_else(|| {
                    let compiled = compile();
                    shared().insert(*key, compiled.clone());
                    compiled
                })
            }
        }
    }

    /// What is wrong with a value of about this many bytes; `None` where the schema cannot say.
    pub fn check<'a>(&self, value: Value<'a>, bytes: usize) -> Option<Vec<Fault<'a>>> {
        let compiled = self.compiled().filter(|it| !it.backtracks || bytes <= MAX_BYTES_WITH_BACKTRACKING)?;
        let fuel = Cell::new(FUEL + FUEL_PER_BYTE * bytes);
        let instance = Instance { value: &value, fuel: &fuel };
        let faults = match compiled.validator.is_valid(instance) {
            true => Vec::new(),
            false => faults::of(compiled.validator.iter_errors(instance), value)?,
        };
        (fuel.get() > 0).then_some(faults)
    }

    /// The value in `arguments` that selects the tool's action, where the schema lists it.
    pub fn action<'a>(&self, arguments: Value<'a>) -> Option<&'a str> {
        arguments.entries().iter().find(|(name, _)| names_an_action(name))?;
        self.compiled()?
            .actions
            .iter()
            .find_map(|(parameter, action)| arguments.get(parameter).text().filter(|sent| *sent == &**action))
    }
}

fn compile(text: &str) -> Option<Compiled> {
    let schema: Json = serde_json::from_str(text).ok()?;
    let mut expansion = Expansion { root: &schema, left: MAX_EXPANSION };
    expansion.of_every_subschema(&schema)?;
    let actions = expansion.actions()?;
    let bytes = 8 * text.len() + patterns::bytes_of(&schema)?;
    // With no `$schema`, MCP means 2020-12 and OpenTelemetry means draft 7. Where they differ, only one compiles.
    let declared = Some(Draft::Draft202012.detect(&schema)).filter(|draft| *draft != Draft::Unknown);
    let drafts = declared.into_iter().chain([Draft::Draft7, Draft::Draft4]);
    let mut attempts = drafts.flat_map(|draft| [(draft, false), (draft, true)]);
    let (validator, backtracks) = attempts.find_map(|(draft, backtracks)| {
        let options = if backtracks {
            let engine = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING);
            options(draft)
                .with_pattern_options(engine.size_limit(MAX_PATTERN_BYTES).dfa_size_limit(MAX_MATCH_CACHE_BYTES))
        } else {
            options(draft).with_pattern_options(
                PatternOptions::regex().size_limit(MAX_PATTERN_BYTES).dfa_size_limit(MAX_MATCH_CACHE_BYTES),
            )
        };
        Some((options.build(&schema).ok()?, backtracks))
    })?;
    Some(Compiled { validator, backtracks, bytes, actions })
}

fn options(draft: Draft) -> ValidationOptions<'static, Arc<dyn jsonschema::Retrieve>, Borrowed> {
    let options = jsonschema::options_for().offline().with_draft(draft).should_validate_formats(true);
    let unenforced: Vec<String> = options.known_formats(draft).into_iter().map(String::from).collect();
    let options = unenforced.into_iter().fold(options, |options, name| options.with_format(name, |_: &str| true));
    FORMATS.into_iter().fold(options, |options, (name, check)| options.with_format(name, check))
}

/// Follows the keywords that apply further subschemas to the same value. A few references can multiply into billions.
struct Expansion<'s> {
    root: &'s Json,
    left: usize,
}

impl<'s> Expansion<'s> {
    /// Visits `schema` and all that applies with it; `None` for too many, a loop, or a reference out of the schema.
    fn visit(&mut self, schema: &'s Json, depth: usize, visitor: &mut dyn FnMut(&'s Json)) -> Option<()> {
        self.left = self.left.checked_sub(1).filter(|_| depth < MAX_EXPANSION_DEPTH)?;
        visitor(schema);
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let applied: Vec<&Json> = match (keyword.as_str(), value) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Json::String(reference)) => {
                    vec![self.root.pointer(reference.strip_prefix('#')?)?]
                }
                ("allOf" | "anyOf" | "oneOf", Json::Array(branches)) => branches.iter().collect(),
                ("dependentSchemas" | "dependencies", Json::Object(dependents)) => dependents.values().collect(),
                ("not" | "if" | "then" | "else", _) => vec![value],
                _ => continue,
            };
            applied.into_iter().try_for_each(|schema| self.visit(schema, depth + 1, visitor))?;
        }
        Some(())
    }

    fn of_every_subschema(&mut self, part: &'s Json) -> Option<()> {
        match part {
            Json::Array(items) => items.iter().try_for_each(|item| self.of_every_subschema(item)),
            Json::Object(members) => {
                self.visit(part, 0, &mut |_| ())?;
                members.values().try_for_each(|member| self.of_every_subschema(member))
            }
            _ => Some(()),
        }
    }

    fn actions(&mut self) -> Option<Vec<(Box<str>, Box<str>)>> {
        let (mut declared, mut actions) = (Vec::new(), Vec::new());
        self.visit(self.root, 0, &mut |schema| {
            declared.extend(
                schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| names_an_action(name)),
            );
        })?;
        for (name, schema) in declared {
            self.visit(schema, 0, &mut |schema| {
                let listed = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]);
                actions.extend(listed.filter_map(Json::as_str).map(|action| (name.as_str().into(), action.into())));
            })?;
        }
        Some(actions)
    }
}
