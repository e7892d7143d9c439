//! What picks runs beside the filters. Each choice gives the runs behind one of the report's figures.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::Cursor;
use crate::Filter;
use crate::sql::{all_of, quote};

/// Stands for a null where a parameter of [`Which`] names a value.
pub const NONE: &str = "(none)";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    Failure,
    Unrecovered,
    InvalidCall,
    Rejection,
    RedLine,
    InjectedFault,
    WrongChoice,
    FailedTask,
    FailedRoot,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Which {
    /// Only runs with such trouble, among the calls that the filters pick. As in the numbers, injected faults count as
    /// nothing else.
    #[param(inline)]
    pub with: Option<Trouble>,
    /// Only runs with a rejection of this parameter. Here and in the next three, `(none)` stands for a null.
    pub parameter: Option<String>,
    /// Only runs with a rejection under this rule.
    pub rule: Option<String>,
    /// Only runs with a failed call of this class.
    pub error_class: Option<String>,
    /// Only runs with a failed call whose error has this template.
    pub error_template: Option<String>,
    /// Only runs that ended in this way, and had no injected fault.
    pub ending: Option<String>,
    /// Only runs with this verdict.
    pub success: Option<bool>,
    /// Only the runs after this place, which the header `X-Next-Cursor` gave.
    #[param(value_type = Option<String>)]
    pub cursor: Option<Cursor>,
    /// Only the run with this id, trace id or start of either, whatever the filters and the other parameters.
    pub id: Option<String>,
}

impl Which {
    /// A condition on `runs`.
    pub(super) fn condition(&self, filter: &Filter) -> String {
        let real = |table, condition: &str| (table, format!("NOT fault_injected AND {condition}"));
        let unfaulted = |condition: &str| format!("injected_faults = 0 AND {condition}");
        let (mut of_calls, mut of_runs) = (Vec::new(), Vec::new());
        match self.with {
            Some(Trouble::Failure) => of_calls.push(real("failures", "true")),
            Some(Trouble::Unrecovered) => of_calls.push(real("failures", "NOT recovered")),
            Some(Trouble::InvalidCall) => of_calls.push(real("calls", "validity = 'invalid'")),
            Some(Trouble::Rejection) => of_calls.push(real("rejections", "true")),
            Some(Trouble::RedLine) => of_calls.push(real("failures", "recoverability = 'red_line'")),
            Some(Trouble::InjectedFault) => of_calls.push(("injected_faults", "true".into())),
            Some(Trouble::WrongChoice) => of_runs.push(unfaulted("selection_right < selection_decisions")),
            Some(Trouble::FailedTask) => of_runs.push(unfaulted("NOT success")),
            Some(Trouble::FailedRoot) => of_runs.push(unfaulted("NOT completed")),
            None => {}
        }
        for (table, columns) in [
            ("rejections", [("parameter", &self.parameter), ("rule", &self.rule)]),
            ("failures", [("error_class", &self.error_class), ("error_template", &self.error_template)]),
        ] {
            if columns.iter().any(|(_, value)| value.is_some()) {
                let given = columns.iter().filter_map(|(column, value)| Some(equals(column, value.as_ref()?)));
                of_calls.push(real(table, &all_of(given)));
            }
        }
        of_runs.extend(self.ending.as_ref().map(|ending| unfaulted(&equals("ending", ending))));
        of_runs.extend(self.success.map(|success| format!("success = {success}")));
        of_runs.extend(self.cursor.as_ref().map(Cursor::condition));

        // A run with such a call passes the filters on calls already.
        let bounds = Filter { since: filter.since, until: filter.until, ..Filter::default() };
        of_runs.push(if of_calls.is_empty() { filter.on_runs() } else { bounds.on_runs() });
        let having = |(table, condition)| {
            format!("run_key IN (SELECT run_key FROM internal.{table} WHERE {condition} AND {})", filter.on_calls())
        };
        all_of(of_runs.into_iter().chain(of_calls.into_iter().map(having)))
    }
}

fn equals(column: &str, value: &str) -> String {
    if value == NONE { format!("{column} IS NULL") } else { format!("{column} = {}", quote(value)) }
}
