//! From any framework's way of writing a record to an [`Observation`].
//!
//! A dialect is a table from attribute keys to [`Field`]s, and a function for what a table cannot say. One pass over a
//! record's attributes fills the fields, each dialect that owns one of them has its say, and [`interpret`] reads the
//! result. Real spans mix dialects, so none has a record to itself.

mod callgauge;
mod claude_code;
pub(crate) mod codex;
mod copilot;
mod custom;
mod dialect;
mod dspy;
mod fields;
mod gemini_cli;
mod genai;
mod genai_events;
mod google_adk;
mod haystack;
mod interpret;
mod langchain;
mod langfuse;
mod langsmith;
mod logfire;
mod mastra;
mod mcp;
pub(crate) mod messages;
mod mlflow;
mod model_turn;
mod opencode;
mod openinference;
mod openlit;
mod openllmetry;
mod plumbing;
mod policy;
mod proxy;
mod pydantic_ai;
pub(crate) mod shell;
mod spring_ai;
mod strands;
mod vercel_ai;

use bumpalo::Bump;
use callgauge_model::{Role, Source};
pub use custom::Mapping;
use dialect::Dialect;
use fields::{Field, Fields};
use foldhash::HashMap;
pub use messages::{Histories, Speaker};
pub use proxy::SCOPE as PROXY_SCOPE;

use crate::observation::Observation;
use crate::record::{Record, Scope};
use crate::value::Value;

/// Where two dialects fill one field or give a role, the earlier one wins.
const DIALECTS: [&Dialect; 24] = [
    &claude_code::DIALECT,
    &codex::DIALECT,
    &gemini_cli::DIALECT,
    &opencode::DIALECT,
    &copilot::DIALECT,
    &haystack::DIALECT,
    &spring_ai::DIALECT,
    &dspy::DIALECT,
    &mastra::DIALECT,
    &google_adk::DIALECT,
    &strands::DIALECT,
    &pydantic_ai::DIALECT,
    &logfire::DIALECT,
    &mcp::DIALECT,
    &openlit::DIALECT,
    &vercel_ai::DIALECT,
    &openinference::DIALECT,
    &langfuse::DIALECT,
    &langsmith::DIALECT,
    &mlflow::DIALECT,
    &openllmetry::DIALECT,
    &genai::DIALECT,
    &genai_events::DIALECT,
    &proxy::DIALECT,
];

#[derive(Clone, Copy)]
struct Meaning {
    field: Field,
    /// The dialect that owns the key, as a bit for its place in [`DIALECTS`].
    dialect: u32,
    rank: u16,
}

pub struct Dialects {
    exact: HashMap<&'static str, Meaning>,
    prefixes: Vec<(&'static str, Meaning)>,
    mappings: Vec<Mapping>,
}

impl Dialects {
    pub fn new(mappings: &[Mapping]) -> Self {
        let owned = DIALECTS.iter().enumerate().map(|(place, dialect)| (1 << place, dialect.keys));
        let (prefixes, exact): (Vec<_>, Vec<_>) = [(0, callgauge::KEYS)]
            .into_iter()
            .chain(owned)
            .flat_map(|(dialect, keys)| keys.iter().map(move |&(key, field)| (key, field, dialect)))
            .zip(1..)
            .map(|((key, field, dialect), rank)| (key, Meaning { field, dialect, rank }))
            .partition(|(key, _)| key.ends_with('.'));
        Self { exact: exact.into_iter().collect(), prefixes, mappings: mappings.to_vec() }
    }

    pub fn observe<'a>(
        &self,
        scope: &Scope<'a>,
        record: &Record<'a>,
        histories: &mut Histories<'a>,
        arena: &'a Bump,
    ) -> Observation<'a> {
        let mut fields = Fields::new(scope, record, arena);
        self.read(&mut fields);
        interpret::observe(&mut fields, histories);
        fields.observation
    }

    /// Finds the same definitions as [`Self::observe`], but reads a model's messages only where they may hold those.
    pub fn observe_definitions<'a>(&self, scope: &Scope<'a>, record: &Record<'a>, arena: &'a Bump) -> Observation<'a> {
        let mut fields = Fields::new(scope, record, arena);
        self.read(&mut fields);
        if fields.role == Some(Role::Model) && fields[Field::Offered].is_set() && record.dropped == 0 {
            for field in [Field::Input, Field::InputMessages, Field::Output, Field::OutputMessages] {
                fields[field] = Value::Absent;
            }
        }
        interpret::observe(&mut fields, &mut Histories::default());
        fields.observation
    }

    fn read(&self, fields: &mut Fields<'_>) {
        let mut in_use = self.fill(fields);
        for (place, dialect) in DIALECTS.iter().enumerate() {
            if dialect.claims.is_some_and(|claims| claims(fields)) {
                in_use |= 1 << place;
                fields.adopt(dialect.plain_keys.iter().copied());
            }
        }
        if self.mappings.iter().any(|mapping| mapping.apply(fields)) {
            (fields.role, fields.observation.dialect) = (Some(Role::Tool), "custom");
        }
        for (_, dialect) in DIALECTS.iter().enumerate().filter(|(place, _)| in_use >> place & 1 == 1) {
            let role = (dialect.read)(fields);
            fields.role = fields.role.or(role);
            if fields.observation.dialect.is_empty() {
                fields.observation.dialect = dialect.name;
            }
        }
        langchain::read(fields);
        callgauge::read(fields);
        policy::read(fields);
    }

    fn prefix_of(&self, key: &str) -> Option<&(&'static str, Meaning)> {
        // Most prefixes are ruled out by where their dot stands.
        let has_dot_at = |length: usize| key.as_bytes().get(length - 1) == Some(&b'.');
        self.prefixes.iter().find(|(prefix, _)| has_dot_at(prefix.len()) && key.starts_with(prefix))
    }

    /// Sorts the attributes into fields, and returns the dialects that own any of them.
    fn fill(&self, fields: &mut Fields<'_>) -> u32 {
        let mut in_use = 0;
        let mut gathered: Vec<(Meaning, Vec<_>)> = Vec::new();
        for &(key, value) in fields.record.attributes {
            if let Some(meaning) = self.exact.get(key) {
                in_use |= meaning.dialect;
                fields.offer(meaning.field, meaning.rank, key, value);
            } else if let Some((prefix, meaning)) = self.prefix_of(key) {
                in_use |= meaning.dialect;
                match gathered.iter_mut().find(|(known, _)| known.rank == meaning.rank) {
                    _ if matches!(meaning.field, Field::Body | Field::Marker) => {
                        fields.offer(meaning.field, meaning.rank, key, value);
                    }
                    Some((_, entries)) => entries.push((&key[prefix.len()..], value)),
                    None => gathered.push((*meaning, vec![(&key[prefix.len()..], value)])),
                }
            } else {
                fields.unread.push((key, value));
            }
        }
        for (meaning, mut entries) in gathered {
            fields.offer(meaning.field, meaning.rank, "", fields::unflatten(&mut entries, fields.arena, 0));
        }
        if fields.record.source == Source::Log
            && let Value::Text(name) = fields[Field::EventName]
        {
            fields.observation.name = name;
        }
        in_use
    }
}
