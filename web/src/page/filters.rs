//! The form that changes the filters and the time range, and the line that names them.

use callgauge_analyzer::Filter;
use callgauge_analyzer::choices::Choices;
use callgauge_analyzer::text::plain;
use itertools::Itertools;
use maud::{Markup, Render, html};

use super::address::{Address, PAGING, written};
use super::parts::{minute, name, words};

const RANGES: [Option<&str>; 5] = [Some("1h"), Some("24h"), Some("7d"), Some("30d"), None];
/// A value that is not offered can still be given in the address.
const MOST_CHOICES: usize = 1000;
/// The parameters that a link may set and no field shows. Each gets a chip.
const CHIPS: [&str; 8] = ["with", "success", "parameter", "rule", "error_class", "error_template", "ending", "id"];

pub struct Form<'a> {
    here: &'a Address,
    choices: &'a Choices,
    filter: Filter,
    /// The view's own fields, and the parameters that they take over.
    own: (Markup, &'a [&'a str]),
}

impl<'a> Form<'a> {
    pub fn new(here: &'a Address, choices: &'a Choices) -> Self {
        Self { here, choices, filter: here.dimensions(), own: (html! {}, &[]) }
    }

    /// Puts `fields` first. The form then leaves these `parameters` to them.
    pub fn with(self, fields: Markup, parameters: &'a [&'a str]) -> Self {
        Self { own: (fields, parameters), ..self }
    }

    /// A dimension with several values chosen gets a chip for each instead.
    fn has_select(&self, dimension: &str) -> bool {
        Choices::DIMENSIONS.contains(&dimension) && self.filter.names(dimension).len() < 2
    }

    /// A dimension with one value offers no choice, and is left out unless it is filtered.
    fn dimension(&self, dimension: &str) -> Markup {
        let (chosen, values) = (self.filter.names(dimension).pop(), self.choices.values(dimension, &self.filter));
        html! { @if values.len() > 1 || chosen.is_some() { (select(dimension, Some("Any"), &values, chosen)) } }
    }

    /// Its link leaves the parameter with the `others` of its values.
    fn chip(&self, parameter: &str, value: &str, others: &[&str]) -> Markup {
        html! {
            a.chip href=(self.here.with(parameter, others.iter().copied().filter(|other| *other != value))) {
                span.unseen { "Remove the filter " }
                span.faint { (words(parameter)) } " " (name(Some(value))) span aria-hidden="true" { " ×" }
            }
        }
    }
}

impl Render for Form<'_> {
    fn render(&self) -> Markup {
        let (here, (fields, taken)) = (self.here, &self.own);
        let is_free = |name: &&str| !taken.contains(name);
        let has_field = |name: &str| !is_free(&name) || self.has_select(name) || ["from", "to"].contains(&name);
        let hidden = here.parameters.iter().filter(|(name, _)| !has_field(name) && !PAGING.contains(&name.as_str()));
        let listed = self.filter.dimensions().map(|(name, _)| name).filter(|name| !has_field(name));
        let selects = Choices::DIMENSIONS.into_iter().filter(is_free).filter(|name| self.has_select(name));
        html! {
            // On Back, a browser would otherwise fill in what was chosen later, above the earlier figures.
            form.filters action=(here.view.path()) autocomplete="off" aria-label="Filters" {
                (fields)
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
                @for dimension in selects { (self.dimension(dimension)) }
                @for (parameter, value) in hidden { input type="hidden" name=(parameter) value=(value); }
                @for dimension in listed {
                    @let names = self.filter.names(dimension);
                    @for value in &names { (self.chip(dimension, value, &names)) }
                }
                @for parameter in CHIPS.into_iter().filter(is_free) {
                    @if let Some(value) = here.get(parameter) { (self.chip(parameter, value, &[])) }
                }
                button { "Apply" }
            }
        }
    }
}

/// `none` is the text of the option that chooses nothing.
pub fn select(parameter: &str, none: Option<&str>, values: &[&str], chosen: Option<&str>) -> Markup {
    html! {
        label.choice {
            span { (parameter) }
            select name=(parameter) {
                @if let Some(none) = none { option value="" { (none) } }
                @for value in values.iter().copied().take(MOST_CHOICES).chain(chosen).unique() {
                    option value=(written(parameter, value)) selected[chosen == Some(value)] { (plain(value)) }
                }
            }
        }
    }
}

/// A view's title, over a line that says what its figures are of: `size`, and then every filter.
pub fn title(heading: Markup, size: Markup, filter: &Filter) -> Markup {
    let times = [("from", filter.since), ("to", filter.until)].into_iter();
    let times = times.filter_map(|(bound, time)| Some(format!("{bound} {}", minute(time?.utc()))));
    let dimensions = filter.dimensions().map(|(name, _)| format!("{name} {}", filter.names(name).join(" or ")));
    let condition = filter.condition.iter().map(|condition| format!("where {condition}"));
    let filters = dimensions.chain(times).chain(condition).join(" · ");
    html! {
        header.title {
            h1 { (heading) }
            p.scope.faint {
                (size)
                @if !filters.is_empty() { @if !size.0.is_empty() { " · " } strong { (plain(&filters)) } }
            }
        }
    }
}
