//! Where links lead. All that a view depends on is in its address.

use std::fmt;

use axum::http::Uri;
use callgauge_analyzer::runs::NONE;
use callgauge_analyzer::{Filter, RunName, exactly};
use callgauge_model::Time;
use itertools::Itertools;
use url::form_urlencoded;

use crate::api::{literal, plain, set_filter};

const TIMES: [&str; 2] = ["from", "to"];
/// With the times, these go along from view to view.
const DIMENSIONS: [&str; 7] = ["team", "environment", "service", "version", "agent", "model", "tool"];
/// These say where a page of a list starts.
pub const PAGING: [&str; 2] = ["offset", "cursor"];

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Overview,
    Tools,
    Runs,
    Run,
    Compare,
}

impl View {
    pub fn path(self) -> &'static str {
        match self {
            Self::Overview => "./",
            Self::Tools => "tools",
            Self::Runs => "runs",
            Self::Run => "run",
            Self::Compare => "compare",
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
    pub fn new(uri: &Uri) -> Self {
        let mut views = [View::Tools, View::Runs, View::Run, View::Compare].into_iter();
        let view = views.find(|view| uri.path().strip_prefix('/') == Some(view.path())).unwrap_or(View::Overview);
        let given = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let parameters = given.filter(|(_, value)| !plain(value).is_empty()).map(|(name, value)| {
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
        let kept = self.parameters.iter().filter(|(name, _)| TIMES.iter().chain(&DIMENSIONS).contains(&name.as_str()));
        Self { view, parameters: kept.cloned().collect() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.parameters.iter().rfind(|(given, _)| given == name).map(|(_, value)| plain(value))
    }

    /// Replaces a parameter with these values, of which there may be none. A list starts again from its first page.
    pub fn with<'a>(&self, name: &str, values: impl IntoIterator<Item = &'a str>) -> Self {
        let kept = self.parameters.iter().filter(|(given, _)| given != name && !PAGING.contains(&given.as_str()));
        let added = values.into_iter().map(|value| (name.to_owned(), written(name, value)));
        Self { view: self.view, parameters: kept.cloned().chain(added).collect() }
    }

    /// The dimensions that it filters by. They can be read even where another parameter is refused.
    pub fn dimensions(&self) -> Filter {
        let mut filter = Filter::default();
        for (name, value) in self.parameters.iter().filter(|(name, _)| DIMENSIONS.contains(&name.as_str())) {
            // Only a time can be refused.
            let _ = set_filter(&mut filter, name, value, Time::default());
        }
        filter
    }
}

/// How a parameter is written to mean this value and no other.
pub fn written(name: &str, value: &str) -> String {
    if DIMENSIONS.contains(&name) { literal(&exactly(value)) } else { literal(value) }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.parameters).finish();
        write!(f, "{}{}{query}", self.view.path(), if query.is_empty() { "" } else { "?" })
    }
}

#[derive(Clone)]
pub enum Links {
    /// From the view at this address.
    Served(Address),
    /// A file links only to the runs that it holds.
    File { runs: Vec<RunName> },
}

impl Links {
    pub fn here(&self) -> Option<&Address> {
        if let Self::Served(here) = self { Some(here) } else { None }
    }

    /// The same links, narrowed to each of these values that is known.
    pub fn within(&self, parameters: &[(&str, Option<&str>)]) -> Self {
        let Self::Served(here) = self else { return self.clone() };
        let known = parameters.iter().filter(|(_, value)| value.is_some());
        Self::Served(known.fold(here.clone(), |address, (name, value)| address.with(name, *value)))
    }

    /// A view under the present filters, with these parameters replaced.
    pub fn to(&self, view: View, parameters: &[(&str, Option<&str>)]) -> Option<String> {
        let start = self.here()?.to(view);
        Some(parameters.iter().fold(start, |address, (name, value)| address.with(name, *value)).to_string())
    }

    /// The overview of one value of a dimension, if it can be filtered by.
    pub fn narrowed(&self, dimension: &str, value: Option<&str>) -> Option<String> {
        value.filter(|_| DIMENSIONS.contains(&dimension)).and_then(|_| self.to(View::Overview, &[(dimension, value)]))
    }

    /// The runs that have these values, a null included.
    pub fn runs(&self, values: &[(&str, Option<&str>)]) -> Option<String> {
        self.to(View::Runs, &values.iter().map(|(name, value)| (*name, value.or(Some(NONE)))).collect_vec())
    }

    pub fn runs_with(&self, trouble: &str) -> Option<String> {
        self.to(View::Runs, &[("with", Some(trouble))])
    }

    pub fn run(&self, id: &str, team: Option<&str>) -> Option<String> {
        match self {
            Self::Served(_) => self.within(&[("team", team)]).to(View::Run, &[("id", Some(id))]),
            Self::File { runs } => {
                let place = runs.iter().position(|run| (run.run_id.as_str(), run.team.as_deref()) == (id, team))?;
                Some(format!("#{}", run_anchor(place)))
            }
        }
    }
}

pub fn run_anchor(place: usize) -> String {
    format!("run-{}", place + 1)
}
