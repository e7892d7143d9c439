//! The `[store]` section of the configuration.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How long a run is kept after its last span. Unset, it is kept for good.
    #[serde(deserialize_with = "retention")]
    pub retention: Option<Period>,
    /// How long a replaced file stays, for the queries that are still reading it.
    pub grace: Period,
    /// How long a bucket may take over a small request before it fails, and senders are told to try again.
    /// A large one gets a second more for each 256 KiB.
    pub timeout: Period,
    /// Where the hash keys of local stores are kept. Unset, `callgauge-keys` in the user's configuration folder.
    pub key_folder: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            retention: None,
            grace: Period(Duration::from_secs(600)),
            timeout: Period(Duration::from_secs(8)),
            key_folder: None,
        }
    }
}

/// Reads the retention, and refuses 0. Other programs take 0 to mean for ever, and here it would erase the store.
pub fn retention<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Period>, D::Error> {
    let period = Period::deserialize(deserializer)?;
    if period.0.is_zero() {
        return Err(serde::de::Error::custom("retention must be above 0; leave it out to keep everything"));
    }
    Ok(Some(period))
}

/// A length of time, written like `90d` or `10 minutes`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct Period(pub Duration);

impl TryFrom<String> for Period {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "expected a whole number and a unit (s, min, h, d or w), such as \"90d\"";
        let text = text.trim();
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let count = text[..text.len() - unit.len()].parse().map_err(|_| EXPECTED)?;
        // A bare `m` is left out: read as minutes where months were meant, it would expire nearly everything.
        let seconds: u64 = match unit.trim().to_lowercase().as_str() {
            "s" | "second" | "seconds" => 1,
            "min" | "minute" | "minutes" => 60,
            "h" | "hour" | "hours" => 3600,
            "d" | "day" | "days" => 86_400,
            "w" | "week" | "weeks" => 7 * 86_400,
            _ => return Err(EXPECTED),
        };
        Ok(Self(Duration::from_secs(seconds.saturating_mul(count))))
    }
}

/// A period is written in whole minutes where it can be.
impl serde::Serialize for Period {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_secs() {
            seconds if seconds % 60 == 0 => serializer.collect_str(&format_args!("{}min", seconds / 60)),
            seconds => serializer.collect_str(&format_args!("{seconds}s")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_read_as_people_write_it_unless_it_is_ambiguous() {
        let seconds = |text: &str| Period::try_from(text.to_owned()).map(|period| period.0.as_secs()).ok();
        assert_eq!(["2d", " 2 Days ", "48h", "2880min"].map(seconds), [Some(172_800); 4]);
        assert_eq!(["6m", "6M", "90", "d9", "-1d", "1.5d", "d", ""].map(seconds), [None; 8]);
    }

    #[test]
    fn only_retention_may_not_be_zero() {
        assert!(serde_json::from_str::<Settings>(r#"{"grace": "0s", "retention": "1d"}"#).is_ok());
        assert!(serde_json::from_str::<Settings>(r#"{"retention": "0d"}"#).is_err());
    }
}
