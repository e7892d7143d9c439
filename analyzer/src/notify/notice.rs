//! What a webhook is told about, and the words and JSON that it is told in.

use std::collections::VecDeque;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::settings::Format;
use crate::advice::Finding;
use crate::regressions::{Place, Regression, Subject};
use crate::text::{plain, shortened};

/// The most characters that one event is told in.
const LONGEST_TEXT: usize = 2000;
/// An outage can break every tool at once, so this many waiting events share one message to Slack.
const LINES_FOR_SLACK: usize = 20;

/// What makes two notices the same one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Regression(Place, Subject),
    /// With the finding's id.
    Finding(Place, String),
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
        Self {
            topic: Topic::Regression(row.place.clone(), row.subject.clone()),
            since: row.since,
            headline: headline(&row.place, &row.text),
            details: row.details(),
            fields: fields(json!(row)),
        }
    }
}

impl Notice {
    pub fn of_finding(place: &Place, finding: &Finding) -> Self {
        let Finding { id, pattern, tool, change, runs_affected, .. } = finding;
        let mut notice = Self {
            topic: Topic::Finding(place.clone(), id.clone()),
            since: None,
            headline: headline(place, &finding.headline),
            details: format!("{change} ({id})"),
            fields: fields(json!({
                "service": place.service,
                "environment": place.environment,
                "finding": id,
                "pattern": pattern,
                "tool": tool,
                "runs_affected": runs_affected,
            })),
        };
        notice.fields.extend(place.team.clone().map(|team| ("team".into(), team.into())));
        notice
    }
}

/// The sentence, after its place if that has a name.
fn headline(place: &Place, sentence: &str) -> String {
    let place = Some(place.name()).filter(|name| !name.is_empty());
    format!("{}{}.", place.map(|name| name + ": ").unwrap_or_default(), sentence.trim_end_matches('.'))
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

/// The beginning or the end of a notice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// The same in each attempt to send it.
    pub id: String,
    pub status: Status,
    pub notice: Notice,
}

impl Event {
    /// One line.
    fn text(&self) -> String {
        let Notice { topic, headline, details, .. } = &self.notice;
        let title = match topic {
            Topic::Regression(..) => "Regression",
            Topic::Finding(..) => "Safety finding",
        };
        let text = match self.status {
            Status::Began => format!("{title}: {headline} {details}"),
            Status::Ended => format!("{title} ended. It was: {headline}"),
            Status::Expired => format!("{title} no longer watched, as it is over a week old. It was: {headline}"),
        };
        let text = plain(&text);
        shortened(&text, LONGEST_TEXT).to_string()
    }

    fn json(&self) -> Value {
        let kind = match self.notice.topic {
            Topic::Regression(..) => "regression",
            Topic::Finding(..) => "finding",
        };
        let mut body = fields(json!({"id": self.id, "kind": kind, "status": self.status}));
        body.extend(self.notice.fields.clone());
        body.insert("text".into(), self.text().into());
        body.into()
    }
}

/// One post, with the ids of the events that it tells of.
pub struct Message {
    pub events: Vec<String>,
    pub body: Value,
}

impl Message {
    /// The message for the oldest of the `unsent` events, if there are any.
    pub fn next(unsent: &VecDeque<Event>, format: Format) -> Option<Self> {
        let first = unsent.front()?;
        Some(match format {
            Format::Json => Self { events: vec![first.id.clone()], body: first.json() },
            Format::Slack => {
                let told = || unsent.iter().take(LINES_FOR_SLACK);
                let text = told().map(Event::text).join("\n");
                // Slack reads mentions and links between angle brackets. The other fields switch off its other markup.
                let body = json!({
                    "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
                    "mrkdwn": false,
                    "parse": "none",
                    "unfurl_links": false,
                    "unfurl_media": false,
                });
                Self { events: told().map(|event| event.id.clone()).collect(), body }
            }
        })
    }
}
