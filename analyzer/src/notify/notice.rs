//! What a webhook is told about, and the words and JSON that it is told in.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::settings::Format;
use crate::advice::Finding;
use crate::regressions::{Place, Regression, Subject};
use crate::text::{plain, shortened};

/// Well within what Slack takes in one message.
const LONGEST_TEXT: usize = 2000;

/// What makes two notices the same one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Regression(Place, Subject),
    /// With the finding's id.
    Finding(String),
}

/// Something that is wrong.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub topic: Topic,
    /// When a regression began, in epoch milliseconds.
    pub since: Option<i64>,
    headline: String,
    details: String,
    /// What the format `json` gives beside the words.
    fields: Map<String, Value>,
}

impl From<&Regression> for Notice {
    fn from(row: &Regression) -> Self {
        let place = Some(row.place.name()).filter(|name| !name.is_empty());
        Self {
            topic: Topic::Regression(row.place.clone(), row.subject.clone()),
            since: row.since,
            headline: format!("{}{}.", place.map(|name| name + ": ").unwrap_or_default(), row.text),
            details: row.details(),
            fields: fields(json!(row)),
        }
    }
}

impl From<&Finding> for Notice {
    fn from(finding: &Finding) -> Self {
        let Finding { id, pattern, tool, headline, change, runs_affected, .. } = finding;
        Self {
            topic: Topic::Finding(id.clone()),
            since: None,
            headline: format!("{}.", headline.trim_end_matches('.')),
            details: format!("{change} ({id})"),
            fields: fields(json!({"finding": id, "pattern": pattern, "tool": tool, "runs_affected": runs_affected})),
        }
    }
}

fn fields(object: Value) -> Map<String, Value> {
    serde_json::from_value(object).unwrap_or_default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Began,
    Ended,
    /// A regression has lasted so long that it is the new normal.
    Expired,
}

/// One message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// The same in each attempt to send it.
    pub id: String,
    pub status: Status,
    pub notice: Notice,
}

impl Event {
    pub fn body(&self, format: Format) -> Value {
        let Notice { topic, headline, details, fields, .. } = &self.notice;
        let (kind, title) = match topic {
            Topic::Regression(..) => ("regression", "Regression"),
            Topic::Finding(_) => ("finding", "Safety finding"),
        };
        let text = match self.status {
            Status::Began => format!("{title}: {headline} {details}"),
            Status::Ended => format!("{title} ended. It was: {headline}"),
            Status::Expired => format!("{title} no longer watched, as it is over a week old. It was: {headline}"),
        };
        let text = plain(&text);
        let text = shortened(&text, LONGEST_TEXT);
        match format {
            Format::Json => {
                let mut body = self::fields(json!({"id": self.id, "kind": kind, "status": self.status}));
                body.extend(fields.clone());
                body.insert("text".into(), text.into());
                body.into()
            }
            // Slack reads mentions and links between angle brackets. The other fields switch off the rest of its markup.
            Format::Slack => json!({
                "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
                "mrkdwn": false,
                "parse": "none",
                "unfurl_links": false,
                "unfurl_media": false,
            }),
        }
    }
}
