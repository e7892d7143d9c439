//! What tokens cost, for telemetry that does not say.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The setting `[prices]`: a price for each model that it names.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Prices(BTreeMap<String, Price>);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    /// Dollars for a million tokens that the model reads.
    input: Amount,
    /// Dollars for a million tokens that the model writes.
    output: Amount,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Amount(f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        (amount.is_finite() && amount >= 0.0).then_some(Self(amount)).ok_or("a price is a number of zero or more")
    }
}

impl Prices {
    /// `None` for a model with no price. A model's name also stands for its dated releases, such as `NAME-2030-01-31`.
    pub fn of(&self, model: Option<&str>, input_tokens: u64, output_tokens: u64) -> Option<f64> {
        let model = model?;
        let undated = || {
            let is_release_of = |name: &str| {
                let date = model.strip_prefix(name).and_then(|rest| rest.strip_prefix(['-', '@'])).unwrap_or_default();
                let digits = date.replace('-', "");
                digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_digit())
            };
            self.0.iter().find(|(name, _)| is_release_of(name)).map(|(_, price)| price)
        };
        let price = self.0.get(model).or_else(undated)?;
        Some((price.input.0 * input_tokens as f64 + price.output.0 * output_tokens as f64) / 1e6)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_holds_for_dated_releases_and_for_no_other_model() {
        let prices: Prices = serde_json::from_str(r#"{"large-4": {"input": 2, "output": 10}}"#).unwrap();
        let cost = |model| prices.of(Some(model), 1_000_000, 100_000);
        assert_eq!(["large-4", "large-4-20300131", "large-4-2030-01-31"].map(cost), [Some(3.0); 3]);
        assert_eq!(["large-4-mini", "large-4-5", "large-4-5-20300131"].map(cost), [None; 3]);
        assert!(serde_json::from_str::<Prices>(r#"{"m": {"input": -1, "output": 1}}"#).is_err());
    }
}
