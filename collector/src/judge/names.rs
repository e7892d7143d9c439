//! The privacy step, asked once a request about each text that repeats.

use callgauge_store::{Attribute, Hash, Kept};
use foldhash::HashMap;

use crate::privacy::{AttributeKey, Privacy};
use crate::value::Value;

/// For one record, and for one resource with its scope. It is the SDKs' default limit too.
pub(super) const MAX_ATTRIBUTES: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Id,
    Name,
    Tool,
    Parameter { declared: bool },
}

pub(super) struct Names<'c, 'a> {
    privacy: &'c Privacy,
    names: HashMap<(Kind, &'a str), Kept>,
    keys: HashMap<&'a str, AttributeKey>,
    templates: HashMap<&'a str, (Kept, Kept)>,
    prompts: HashMap<&'a str, Hash>,
}

impl<'c, 'a> Names<'c, 'a> {
    pub fn new(privacy: &'c Privacy) -> Self {
        let (names, keys, templates, prompts) = Default::default();
        Self { privacy, names, keys, templates, prompts }
    }

    pub fn id(&mut self, id: Option<&'a str>) -> Option<Kept> {
        Some(self.screened(Kind::Id, filled(id)?))
    }

    pub fn name(&mut self, name: Option<&'a str>) -> Option<Kept> {
        Some(self.screened(Kind::Name, filled(name)?))
    }

    pub fn tool(&mut self, name: Option<&'a str>) -> Option<Kept> {
        Some(self.screened(Kind::Tool, filled(name)?))
    }

    pub fn parameter(&mut self, name: &'a str, declared: bool) -> Kept {
        self.screened(Kind::Parameter { declared }, name)
    }

    /// For the ids of calls, responses and users, which are only ever compared.
    pub fn hashed(&self, id: Option<&str>) -> Option<Hash> {
        Some(self.privacy.hash_value(Value::Text(filled(id)?)))
    }

    pub fn prompt(&mut self, prompt: Value<'a>) -> Hash {
        let hash = || self.privacy.hash_value(prompt);
        prompt.text().map_or_else(hash, |text| *self.prompts.entry(text).or_insert_with(hash))
    }

    pub fn span_name(&mut self, name: &'a str, subject: Option<&Kept>) -> Kept {
        let subject = subject.cloned().unwrap_or_default();
        match self.templates.get(name) {
            Some((known_subject, template)) if *known_subject == subject => template.clone(),
            _ => {
                let template = self.privacy.template(name, &subject, None);
                self.templates.insert(name, (subject, template.clone()));
                template
            }
        }
    }

    pub fn attributes<'e>(&mut self, entries: impl Iterator<Item = &'e (&'a str, Value<'a>)>) -> Vec<Attribute>
    where
        'a: 'e,
    {
        let privacy = self.privacy;
        let attribute = |&(key, value): &(&'a str, Value)| {
            privacy.attribute(self.keys.entry(key).or_insert_with(|| privacy.attribute_key(key)), value)
        };
        entries.take(MAX_ATTRIBUTES).map(attribute).collect()
    }

    fn screened(&mut self, kind: Kind, text: &'a str) -> Kept {
        let screen = || match kind {
            Kind::Id => self.privacy.id(text),
            Kind::Name => self.privacy.name(text),
            Kind::Tool => self.privacy.tool_name(text),
            Kind::Parameter { declared } => self.privacy.parameter(text, declared),
        };
        self.names.entry((kind, text)).or_insert_with(screen).clone()
    }
}

fn filled(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim_start().is_empty())
}
