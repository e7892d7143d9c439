//! The sections `[alerts]` and `[[notify]]` of the configuration.

use std::fmt;
use std::time::Duration;

use callgauge_store::Period;
use serde::{Deserialize, Deserializer};
use url::Url;

/// The section `[alerts]`.
#[derive(Clone, Copy, Debug, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pace {
    /// The pause between two looks at the store.
    #[serde(deserialize_with = "every")]
    pub every: Period,
}

impl Default for Pace {
    fn default() -> Self {
        Self { every: Period(Duration::from_mins(5)) }
    }
}

fn every<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Period, D::Error> {
    let every = Period::deserialize(deserializer)?;
    Some(every).filter(|every| !every.0.is_zero()).ok_or_else(|| serde::de::Error::custom("`every` must be above 0"))
}

/// One `[[notify]]`.
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// The webhook's address. It is a secret, and is never logged.
    #[schemars(with = "String")]
    pub(super) url: Address,
    /// `json`, the default, or `slack`.
    #[schemars(with = "String")]
    #[serde(default)]
    pub(super) format: Format,
}

impl Target {
    /// Names its ledger, and does not give away its address.
    pub(super) fn id(&self) -> String {
        let hash = blake3::hash(format!("{} {}", self.format, self.url.0).as_bytes());
        hash.to_hex()[..16].to_owned()
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(super) enum Format {
    #[default]
    Json,
    Slack,
}

/// A webhook's address. Whoever knows it can post there, so no message shows it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Address(pub Url);

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("the `url` of a webhook must be a whole address that starts with https or http")
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}
