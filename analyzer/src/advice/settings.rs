//! The section `[advice]` of the configuration.

use serde::Deserialize;

use super::catalog::UnknownPattern;
use super::pattern::Pattern;
use super::scored::Scored;

#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The findings to leave out, each by its id or the start of one.
    pub mute: Vec<Mute>,
}

/// A finding's id, or the start of one: `PATTERN`, `PATTERN/KIND` or `PATTERN:TOOL`.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct Mute {
    pattern: String,
    kind: Option<String>,
    subject: Option<String>,
}

impl TryFrom<String> for Mute {
    type Error = UnknownPattern;

    fn try_from(text: String) -> Result<Self, UnknownPattern> {
        let (head, subject) = text.split_once(':').map_or((&*text, None), |(head, subject)| (head, Some(subject)));
        let kind = head.split_once('/').map(|(_, kind)| kind.trim().to_owned());
        Ok(Self {
            pattern: Pattern::named(head)?.id.into(),
            kind,
            subject: subject.map(|subject| subject.trim().to_owned()),
        })
    }
}

impl Mute {
    /// Whether the finding with this id is one of those meant.
    pub(crate) fn names(&self, id: &str) -> bool {
        let Ok(Self { pattern, kind, subject }) = Self::try_from(id.to_owned()) else { return false };
        let holds = |wanted: &String| {
            let rest = subject.as_ref().and_then(|subject| subject.strip_prefix(wanted));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.pattern == pattern && (self.kind.is_none() || self.kind == kind) && self.subject.iter().all(holds)
    }

    pub(super) fn covers(&self, scored: &Scored) -> bool {
        self.pattern == scored.pattern.id
            && (self.kind.is_none() || self.kind == scored.candidate.kind)
            && (self.subject.is_none() || self.subject == scored.candidate.tool || self.subject == scored.subject())
    }
}
