//! How many tokens runs use.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Engine, Filter, Result};

/// As the telemetry counts them, over the runs for which it does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
pub struct Tokens {
    pub runs: u64,
    pub input: u64,
    pub output: u64,
    /// The mean of input and output together.
    pub per_run: f64,
}

/// The tokens of the runs that the filter picks, or `None` if no run has a count.
pub async fn tokens(engine: &Engine, filter: &Filter) -> Result<Option<Tokens>> {
    #[derive(Deserialize)]
    struct Sums {
        runs: u64,
        input: Option<f64>,
        output: Option<f64>,
    }
    let sql = format!(
        "SELECT coalesce(sum(_with_tokens), 0) AS runs, sum(_input_tokens) AS input, sum(_output_tokens) AS output
         FROM rolled.runs WHERE {}",
        filter.on_runs()
    );
    Ok(engine.rows::<Sums>(&sql).await?.pop().filter(|sums| sums.runs > 0).map(|Sums { runs, input, output }| {
        let [input, output] = [input, output].map(Option::unwrap_or_default);
        Tokens { runs, input: input as u64, output: output as u64, per_run: (input + output) / runs as f64 }
    }))
}
