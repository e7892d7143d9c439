//! One version, model or agent against another.

use std::sync::Arc;

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Api, Asked, Filters, Problem, Rows};
use callgauge_analyzer::compare::{Change, Four, Number, Sample};
use callgauge_analyzer::{Error, Filter, exactly};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Axis {
    #[default]
    Version,
    Model,
    Agent,
    Environment,
    Service,
}

impl Axis {
    /// The runs that have `value`, whatever the filter says of this axis.
    pub fn slice(self, filter: &Filter, value: &str) -> Filter {
        self.replaced(filter, vec![exactly(value)])
    }

    /// The filter without what it says of this axis.
    pub fn freed(self, filter: &Filter) -> Filter {
        self.replaced(filter, Vec::new())
    }

    fn replaced(self, filter: &Filter, values: Vec<String>) -> Filter {
        let mut slice = filter.clone();
        *match self {
            Self::Version => &mut slice.version,
            Self::Model => &mut slice.model,
            Self::Agent => &mut slice.agent,
            Self::Environment => &mut slice.environment,
            Self::Service => &mut slice.service,
        } = values;
        slice
    }
}

#[derive(Clone, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Slices {
    /// What the slices differ in; `version` by default. A filter on it is replaced.
    #[serde(default)]
    #[param(inline, required = false)]
    pub by: Axis,
    /// Its value in the first slice. With neither, both slices are empty, as a dashboard's are on an empty range.
    pub baseline: Option<String>,
    /// Its value in the second.
    pub candidate: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Moved {
    /// `argument_validity`, `recovery`, `selection_accuracy` or `task_success`.
    number: &'static str,
    #[serde(flatten)]
    change: Change,
}

/// The change in each of the four numbers between two slices, with its 95% interval, as in `callgauge compare`.
#[utoipa::path(get, path = "/api/v1/compare", params(Filters, Slices), responses(Rows<Moved>))]
pub(super) async fn compare(
    State(api): State<Arc<Api>>,
    Asked(filter, Slices { by, baseline, candidate }): Asked<Slices>,
) -> Result<Rows<Moved>, Problem> {
    if baseline.is_some() != candidate.is_some() {
        let missing = if baseline.is_none() { "baseline" } else { "candidate" };
        return Err(Error::parameter(missing, "it takes two values to compare").into());
    }
    let [baseline, candidate] =
        [baseline, candidate].map(|value| value.map_or_else(|| filter.and("false"), |value| by.slice(&filter, &value)));
    api.ask(async move |engine| {
        let (before, after) = tokio::try_join!(Sample::of(&engine, &baseline), Sample::of(&engine, &candidate))?;
        let changes = Four::between(&before, &after);
        let moved = |&number: &Number| Moved { number: number.into(), change: *changes.get(number) };
        Rows::new(Number::ALL.iter().map(moved), None)
    })
    .await
}
