//! Where links lead. All that a view depends on is in its address.

use std::fmt;

use axum::http::Uri;
use itertools::Itertools;
use url::form_urlencoded;

use crate::api::literal;

/// The parameters that go along from view to view.
const FILTERS: [&str; 9] = ["from", "to", "team", "environment", "service", "version", "agent", "model", "tool"];

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Overview,
    Runs,
    Run,
}

impl View {
    pub fn path(self) -> &'static str {
        match self {
            Self::Overview => "./",
            Self::Runs => "runs",
            Self::Run => "run",
        }
    }
}

/// Parameters stay as they were typed, so that `from=24h` still means the last day tomorrow.
#[derive(Clone)]
pub struct Address {
    pub view: View,
    pub parameters: Vec<(String, String)>,
}

impl Address {
    pub fn new(view: View, uri: &Uri) -> Self {
        let given = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let parameters = given.filter(|(_, value)| !value.is_empty()).map(|(name, value)| {
            let name = match &*name {
                "since" => "from",
                "until" => "to",
                other => other,
            };
            (name.to_owned(), value.into_owned())
        });
        Self { view, parameters: parameters.collect() }
    }

    /// Another view under the same filters.
    pub fn to(&self, view: View) -> Self {
        let kept = self.parameters.iter().filter(|(name, _)| FILTERS.contains(&name.as_str()));
        Self { view, parameters: kept.cloned().collect() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.parameters.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    /// Replaces a parameter, or with `None` drops it. A list starts again from its first page.
    pub fn with<'a>(&self, name: &str, value: impl Into<Option<&'a str>>) -> Self {
        let kept = self.parameters.iter().filter(|(given, _)| given != name && given != "offset").cloned();
        let added = value.into().map(|value| (name.to_owned(), literal(value)));
        Self { view: self.view, parameters: kept.chain(added).collect() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.parameters).finish();
        write!(f, "{}{}{query}", self.view.path(), if query.is_empty() { "" } else { "?" })
    }
}

pub enum Links {
    /// From the view at this address.
    Served(Address),
    /// A file links only to the runs that it holds.
    File { runs: Vec<String> },
}

impl Links {
    pub fn are_served(&self) -> bool {
        matches!(self, Self::Served(_))
    }

    /// A view under the present filters, with these parameters replaced.
    pub fn to(&self, view: View, parameters: &[(&str, Option<&str>)]) -> Option<String> {
        let Self::Served(here) = self else { return None };
        Some(parameters.iter().fold(here.to(view), |address, (name, value)| address.with(name, *value)).to_string())
    }

    /// The overview of one value of a dimension, if it can be filtered by.
    pub fn narrowed(&self, dimension: &str, value: Option<&str>) -> Option<String> {
        value.filter(|_| FILTERS.contains(&dimension)).and_then(|_| self.to(View::Overview, &[(dimension, value)]))
    }

    pub fn run(&self, id: &str) -> Option<String> {
        match self {
            Self::Served(_) => self.to(View::Run, &[("id", Some(id))]),
            Self::File { runs } => {
                runs.iter().find_position(|run| *run == id).map(|(place, _)| format!("#{}", run_anchor(place)))
            }
        }
    }
}

pub fn run_anchor(place: usize) -> String {
    format!("run-{}", place + 1)
}
