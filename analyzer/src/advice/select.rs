//! A choice of signals that can be both counted in a [`Survey`](super::survey::Survey) and written as SQL.

use callgauge_model::ErrorClass;
use itertools::Itertools;
use serde::Deserialize;

use crate::sql::quote;

#[derive(Clone, Debug)]
pub struct Select {
    pub signal: &'static str,
    /// Empty for every tool.
    pub tools: Vec<String>,
    /// The tools that it leaves out.
    except: Vec<String>,
    pub parameter: Option<Option<String>>,
    details: Vec<String>,
    classes: &'static [ErrorClass],
    /// Narrows the choice in SQL alone, so the survey's count is then an upper bound.
    extra: Option<String>,
    /// So does this.
    pub runs: Option<Runs>,
}

/// The runs that a query of one column, `run_key`, gives; or all the others.
#[derive(Clone, Debug)]
pub struct Runs {
    pub query: String,
    pub wanted: bool,
    /// A quick query that gives no row where `query` would give none.
    pub probe: Option<&'static str>,
}

impl Select {
    pub fn of(signal: &'static str) -> Self {
        Self {
            signal,
            tools: Vec::new(),
            except: Vec::new(),
            parameter: None,
            details: Vec::new(),
            classes: &[],
            extra: None,
            runs: None,
        }
    }

    /// `None` stands for every tool.
    pub fn tool(&self, tool: Option<&str>) -> Self {
        self.tools(tool.as_slice())
    }

    pub fn tools(&self, tools: &[&str]) -> Self {
        let except = if tools.is_empty() { self.except.clone() } else { Vec::new() };
        Self { tools: owned(tools), except, ..self.clone() }
    }

    pub fn except(&self, tools: &[&str]) -> Self {
        Self { except: owned(tools), ..self.clone() }
    }

    /// Other signals of the same tools.
    pub fn signal(&self, signal: &'static str) -> Self {
        Self { tools: self.tools.clone(), ..Self::of(signal) }
    }

    pub fn only_tool(&self) -> Option<&str> {
        self.tools.iter().exactly_one().ok().map(String::as_str)
    }

    /// A condition on any table with the column `tool`; `None` for every tool.
    pub fn tools_sql(&self) -> Option<String> {
        one_of("tool", self.tools.iter().map(String::as_str))
    }

    /// `None` stands for the signals that name no parameter.
    pub fn parameter(&self, parameter: Option<&str>) -> Self {
        Self { parameter: Some(parameter.map(str::to_owned)), ..self.clone() }
    }

    pub fn details(&self, details: &[&str]) -> Self {
        Self { details: owned(details), ..self.clone() }
    }

    pub fn classes(&self, classes: &'static [ErrorClass]) -> Self {
        Self { classes, ..self.clone() }
    }

    pub fn and(&self, condition: String) -> Self {
        Self { extra: Some(condition), ..self.clone() }
    }

    pub fn in_runs(&self, query: String) -> Self {
        Self { runs: Some(Runs { query, wanted: true, probe: None }), ..self.clone() }
    }

    pub fn outside_runs(&self, query: String) -> Self {
        Self { runs: Some(Runs { query, wanted: false, probe: None }), ..self.clone() }
    }

    /// Gives its query for runs a [probe](Runs::probe).
    pub fn probed(self, probe: &'static str) -> Self {
        Self { runs: self.runs.map(|runs| Runs { probe: Some(probe), ..runs }), ..self }
    }

    /// The survey has already matched the signal and the tool.
    pub fn admits(&self, tally: &Tally) -> bool {
        self.parameter.as_ref().is_none_or(|parameter| *parameter == tally.parameter)
            && tally.tool.as_ref().is_none_or(|tool| !self.except.contains(tool))
            && (self.details.is_empty() || tally.detail.as_ref().is_some_and(|detail| self.details.contains(detail)))
            && (self.classes.is_empty() || tally.error_class.is_some_and(|class| self.classes.contains(&class)))
    }

    /// A condition on `signals`.
    pub fn sql(&self) -> String {
        let runs = self
            .runs
            .iter()
            .map(|Runs { query, wanted, .. }| format!("run_key {}IN ({query})", if *wanted { "" } else { "NOT " }));
        [self.sql_for_any_run()].into_iter().chain(runs).join(" AND ")
    }

    pub fn sql_for_any_run(&self) -> String {
        let parameter = self.parameter.as_ref().map(|parameter| {
            one_of("parameter", parameter.as_deref()).unwrap_or_else(|| "parameter IS NULL".to_owned())
        });
        let conditions = [
            one_of("signal", [self.signal]),
            self.tools_sql(),
            one_of("tool", self.except.iter().map(String::as_str)).map(|tools| format!("({tools}) IS NOT TRUE")),
            parameter,
            one_of("detail", self.details.iter().map(String::as_str)),
            one_of("error_class", self.classes.iter().map(|class| class.name())),
            self.extra.clone(),
        ];
        conditions.into_iter().flatten().join(" AND ")
    }
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

fn one_of<'a>(column: &str, values: impl IntoIterator<Item = &'a str>) -> Option<String> {
    match values.into_iter().map(quote).collect_vec().as_slice() {
        [] => None,
        [value] => Some(format!("{column} = {value}")),
        values => Some(format!("{column} IN ({})", values.join(", "))),
    }
}

/// SQL for where a tool first comes in the path of a `path` signal; 0 where it never does.
pub fn position_sql(tool: &str) -> String {
    format!("strpos('> ' || replace(detail, '!', '') || ' >', {})", quote(&format!("> {tool} >")))
}

/// The signals that agree in all of these.
#[derive(Deserialize)]
pub struct Tally {
    pub signal: String,
    pub tool: Option<String>,
    pub parameter: Option<String>,
    pub detail: Option<String>,
    pub error_class: Option<ErrorClass>,
    pub unrecovered: bool,
    pub count: u64,
    pub amount: Option<f64>,
}
