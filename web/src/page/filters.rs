//! The form that changes the filters and the time range.

use itertools::Itertools;
use maud::{Markup, html};

use super::address::Address;
use super::parts::name;
use crate::api::literal;
use callgauge_analyzer::metrics::Keys;
use callgauge_analyzer::text::{plain, shortened};
use callgauge_analyzer::{Engine, Filter, Result};

const DIMENSIONS: [&str; 5] = ["environment", "service", "version", "agent", "model"];
const RANGES: [Option<&str>; 5] = [Some("1h"), Some("24h"), Some("7d"), Some("30d"), None];
/// A value that is not offered can still be given in the address.
const MOST_CHOICES: usize = 200;

/// The combinations of values that the time range holds.
pub struct Choices(Vec<Keys>);

impl Choices {
    pub async fn read(engine: &Engine, filter: &Filter) -> Result<Self> {
        let range = Filter { since: filter.since, until: filter.until, ..Filter::default() }.on_runs();
        let select = format!("SELECT DISTINCT {}", DIMENSIONS.join(", "));
        let sql = format!(
            "{select} FROM internal.runs WHERE {range} UNION {select} FROM internal.run_tools WHERE _mixed AND {range}"
        );
        Ok(Self(engine.rows(&sql).await?))
    }

    /// A dimension with one value offers no choice, and is left out unless it is filtered.
    fn select(&self, dimension: &str, filter: &Filter) -> Markup {
        let chosen = filter.dimensions().find(|(name, _)| *name == dimension).map(|(_, values)| values.join(","));
        let known = self.0.iter().filter_map(|keys| keys.get(dimension)?.as_deref()).unique();
        let values = known.k_largest(MOST_CHOICES).chain(chosen.as_deref()).sorted().dedup().collect_vec();
        html! {
            @if values.len() > 1 || chosen.is_some() {
                label {
                    span { (dimension) }
                    select name=(dimension) {
                        option value="" { "Any" }
                        @for value in values {
                            option value=(literal(value)) selected[chosen.as_deref() == Some(value)] {
                                (shortened(&plain(value), 40))
                            }
                        }
                    }
                }
            }
        }
    }

    pub fn form(&self, here: &Address, filter: &Filter) -> Markup {
        let has_field = |name: &str| DIMENSIONS.contains(&name) || ["from", "to", "offset"].contains(&name);
        html! {
            form.filters action=(here.view.path()) aria-label="Filters" {
                nav.segments aria-label="Time range" {
                    @for range in RANGES {
                        @let is_current = here.get("from") == range && here.get("to").is_none();
                        a href=(here.with("to", None).with("from", range)) aria-current=[is_current.then_some("true")] {
                            (range.unwrap_or("All time"))
                        }
                    }
                }
                @for (bound, example) in [("from", "date, or 12h"), ("to", "now")] {
                    label { span { (bound) } input name=(bound) value=[here.get(bound)] placeholder=(example); }
                }
                @for dimension in DIMENSIONS { (self.select(dimension, filter)) }
                @for (parameter, value) in here.parameters.iter().filter(|(name, _)| !has_field(name)) {
                    input type="hidden" name=(parameter) value=(value);
                    @if parameter == "tool" || parameter == "parameter" {
                        a.chip href=(here.with(parameter, None)) {
                            span.unseen { "Remove the filter " }
                            span.faint { (parameter) } " " (name(Some(value))) span aria-hidden="true" { " ×" }
                        }
                    }
                }
                button { "Apply" }
            }
        }
    }
}
