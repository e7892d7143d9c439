//! The tokens and money that went on something useless.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::prices::Prices;
use crate::text::{rough_count, rough_money};
use crate::{Engine, Filter, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Waste {
    pub wasted_tokens: u64,
    /// Most of those tokens are estimated from sizes, as the telemetry does not show them.
    pub tokens_estimated: bool,
    /// Null unless the telemetry or `[prices]` gives the cost of all those tokens.
    pub wasted_cost: Option<f64>,
}

/// Some wasted tokens of one model, as the tables give them.
pub(crate) struct WastedTokens {
    pub tokens: u64,
    pub output_tokens: u64,
    /// As the telemetry gives it.
    pub cost: Option<f64>,
    pub estimated: bool,
}

#[derive(Default)]
pub(crate) struct WasteAdder {
    tokens: u64,
    estimated: u64,
    /// In billionths, so that the sum does not depend on the order of the rows.
    cost: u128,
    unpriced: bool,
}

impl WasteAdder {
    pub fn add(&mut self, wasted: &WastedTokens, model: Option<&str>, prices: &Prices) {
        let input = wasted.tokens.saturating_sub(wasted.output_tokens);
        let cost = wasted.cost.or_else(|| prices.of(model, input, wasted.output_tokens));
        self.tokens = self.tokens.saturating_add(wasted.tokens);
        self.estimated = self.estimated.saturating_add(if wasted.estimated { wasted.tokens } else { 0 });
        self.cost = self.cost.saturating_add((cost.unwrap_or_default() * 1e9).round() as u128);
        self.unpriced |= cost.is_none() && wasted.tokens > 0;
    }

    pub fn sum(&self) -> Waste {
        Waste {
            wasted_tokens: self.tokens,
            tokens_estimated: self.estimated > self.tokens / 2,
            wasted_cost: (self.tokens > 0 && !self.unpriced).then_some(self.cost as f64 / 1e9),
        }
    }
}

impl Waste {
    /// `an estimated 1.2 million tokens ($3.60)`; `None` where there is none.
    pub fn in_words(&self) -> Option<String> {
        let estimated = if self.tokens_estimated { "an estimated " } else { "" };
        let money = self.wasted_cost.map(|cost| format!(" ({})", rough_money(cost))).unwrap_or_default();
        (self.wasted_tokens > 0).then(|| format!("{estimated}{} tokens{money}", rough_count(self.wasted_tokens)))
    }
}

/// What the turns that went on failed calls cost. Injected faults are left out.
pub async fn wasted_on_failures(engine: &Engine, filter: &Filter) -> Result<Waste> {
    #[derive(Deserialize)]
    struct Row {
        model: Option<String>,
        tokens: f64,
        output_tokens: f64,
        cost: Option<f64>,
        estimated: bool,
    }
    let sql = format!(
        "SELECT model, tokens_estimated AS estimated, sum(_wasted_tokens) AS tokens,
           sum(_wasted_output_tokens) AS output_tokens, CASE WHEN _has_cost THEN sum(_wasted_cost) END AS cost
         FROM rolled.failures WHERE NOT fault_injected AND _wastes_tokens AND {}
         GROUP BY model, tokens_estimated, _has_cost",
        filter.on_calls()
    );
    let mut adder = WasteAdder::default();
    for Row { model, tokens, output_tokens, cost, estimated } in engine.rows(&sql).await? {
        let wasted = WastedTokens { tokens: tokens as u64, output_tokens: output_tokens as u64, cost, estimated };
        adder.add(&wasted, model.as_deref(), engine.prices());
    }
    Ok(adder.sum())
}
