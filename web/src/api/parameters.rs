//! Query parameters. One that is misspelt is refused, because ignoring it would answer another question.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::ops::Range;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use callgauge_model::Time;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::form_urlencoded;
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::{Object, Type};

use super::Problem;
use callgauge_analyzer::choices::Choices;
use callgauge_analyzer::did_you_mean;
use callgauge_analyzer::metrics::Dimension;
use callgauge_analyzer::{Error, Filter, exactly};

const PAGE_ROWS: u16 = 1000;

/// The filters of a request, and the parameters that only its endpoint has.
pub struct Asked<Own = Filters>(pub Filter, pub Own);

/// The same for an endpoint that gives a list.
pub struct Paged<Own = Filters>(pub Filter, pub Page, pub Own);

/// Describes the parameters that [`Filter::set`] takes.
#[derive(Deserialize)]
pub struct Filters {}

impl IntoParams for Filters {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let time = "epoch milliseconds, RFC 3339, a date, or a time ago such as `24h`";
        let times = [
            ("from", format!("Runs that start at or after this: {time}.")),
            ("to", format!("Runs that start before this: {time}.")),
        ];
        let dimensions = ["environment", "service", "version", "agent", "model", "tool", "team"]
            .map(|name| (name, format!("Only this {name}. Repeat it, or use commas, for several.")));
        let describe = |(name, description): (&str, String)| {
            let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Query);
            parameter.description(Some(description)).schema(Some(Object::with_type(Type::String))).build()
        };
        times.into_iter().chain(dimensions).map(describe).collect()
    }
}

/// Which rows of a list are wanted.
#[derive(Clone, Copy, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// The most rows to give; 1,000 by default.
    #[param(value_type = Option<u16>, minimum = 1, maximum = 65535)]
    pub limit: Option<NonZeroU16>,
    /// How many rows to skip.
    pub offset: Option<u32>,
}

impl Page {
    pub fn rows(&self) -> Range<usize> {
        let start = self.offset.unwrap_or_default() as usize;
        start..start + self.limit.map_or(PAGE_ROWS, NonZeroU16::get) as usize
    }
}

impl<State: Sync, Own: DeserializeOwned + IntoParams> FromRequestParts<State> for Asked<Own> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &State) -> Result<Self, Problem> {
        let (filter, others) = split(&request.uri, Own::into_params(|| None))?;
        Ok(Self(filter, read(&others)?))
    }
}

impl<State: Sync, Own: DeserializeOwned + IntoParams> FromRequestParts<State> for Paged<Own> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &State) -> Result<Self, Problem> {
        let (filter, others) = split(&request.uri, [Own::into_params(|| None), Page::into_params(|| None)].concat())?;
        Ok(Self(filter, read(&others)?, read(&others)?))
    }
}

/// The filter, and the endpoint's `own` parameters. One that is repeated becomes a list with commas.
fn split(uri: &Uri, own: Vec<Parameter>) -> Result<(Filter, Uri), Error> {
    let (mut filter, mut others, now) = (Filter::default(), BTreeMap::<_, Vec<_>>::new(), Time::now());
    for (name, value) in form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
        if set_filter(&mut filter, &name, &value, now)? {
            continue;
        }
        let value = plain(&value);
        if !own.iter().any(|parameter| parameter.name == name) {
            let known = [own, Filters::into_params(|| None)].concat();
            let suggestion = did_you_mean(&name, known.iter().map(|parameter| parameter.name.as_str()));
            return Err(Error::parameter(&name, format!("there is no such parameter{suggestion}")));
        }
        others.entry(name).or_default().extend((!value.is_empty()).then(|| value.to_owned()));
    }
    let given = others.iter().filter(|(_, values)| !values.is_empty()).map(|(name, values)| (name, values.join(",")));
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    Ok((filter, format!("/?{query}").parse().map_err(|_| Error::Limit("has parameters that are too long".into()))?))
}

/// As [`Filter::set`], for a value as it stands in an address.
pub fn set_filter(filter: &mut Filter, name: &str, value: &str, now: Time) -> Result<bool, Error> {
    match quoted_names(value).filter(|_| name == "tool" || Choices::DIMENSIONS.contains(&name)) {
        Some(mut names) => names.try_fold(true, |_, one| filter.set(name, &exactly(&one), now)),
        None => filter.set(name, plain(value), now),
    }
}

/// A parameter's value without Grafana's notation. Grafana sends its "All" as one of these words, and several values as
/// `{a,b}`. So `{All}` is the name `All`.
pub fn plain(value: &str) -> &str {
    match value {
        "$__all" | "All" | "*" | ".*" => "",
        _ => value.strip_prefix('{').and_then(|list| list.strip_suffix('}')).unwrap_or(value),
    }
}

/// The names in a list such as `"a","b"`. Grafana writes a variable so, with a backslash before each quote in a name.
fn quoted_names(value: &str) -> Option<impl Iterator<Item = String>> {
    let names = value.strip_prefix('"')?.strip_suffix('"')?.split(r#"",""#);
    Some(names.filter(|name| !name.is_empty()).map(|name| name.replace(r#"\""#, "\"")))
}

/// How a parameter must be written to mean exactly `value`.
pub fn literal(value: &str) -> String {
    let is_one_name = quoted_names(value).is_none_or(|names| names.map(|name| exactly(&name)).eq([value]));
    if plain(value) == value && is_one_name { value.to_owned() } else { format!("{{{value}}}") }
}

fn read<T: DeserializeOwned>(uri: &Uri) -> Result<T, Problem> {
    Query::try_from_uri(uri).map(|Query(read)| read).map_err(|rejection| {
        let cause = std::error::Error::source(&rejection).map(ToString::to_string);
        Problem::new(StatusCode::BAD_REQUEST, cause.unwrap_or_else(|| rejection.body_text()))
    })
}

/// A parameter of the path. One that cannot be read is a [`Problem`] like any other.
pub struct InPath<T = String>(pub T);

impl<State: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<State> for InPath<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &State) -> Result<Self, Problem> {
        let read = Path::from_request_parts(request, state).await;
        read.map(|Path(value)| Self(value)).map_err(|fault| Problem::new(StatusCode::BAD_REQUEST, fault.body_text()))
    }
}

/// The items of a list with commas, in lower case and each once.
pub fn names(list: &str) -> Vec<String> {
    list.split(',').map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()).unique().collect()
}

/// Reads the parameter `by`.
pub fn dimensions(by: Option<&str>) -> Result<Vec<Dimension>, Error> {
    let given = by.unwrap_or_default().split(',').filter(|name| !name.trim().is_empty());
    let all: Vec<Dimension> = given.map(str::parse).try_collect()?;
    Ok(all.into_iter().unique_by(|dimension| dimension.name().to_owned()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn ask(query: &str) -> Result<Asked<Page>, String> {
        let (mut request, ()) = axum::http::Request::get(format!("/?{query}")).body(()).unwrap().into_parts();
        let text = |problem| serde_json::to_value(problem).unwrap()["error"].as_str().unwrap().to_owned();
        Asked::from_request_parts(&mut request, &()).await.map_err(text)
    }

    #[tokio::test]
    async fn an_endpoint_gets_the_filters_and_its_own_parameters() {
        let Asked(filter, page) = ask("tool=a&limit=3&tool=b%20c&from=1790812800000").await.unwrap();
        assert_eq!(filter.tool, ["a", "b c"]);
        assert_eq!((filter.since, page.rows()), (Some(Time(1_790_812_800_000_000_000)), 0..3));
    }

    #[test]
    fn any_name_can_be_written_so_that_it_is_read_as_itself() {
        for name in ["get", "get,set", "All", "{a}", r#"a","b"#, r#"a,\"b"#, r#""a""#] {
            let mut filter = Filter::default();
            set_filter(&mut filter, "tool", &literal(&exactly(name)), Time(0)).unwrap();
            assert_eq!(filter.tools().collect_vec(), [name]);
        }
    }

    #[tokio::test]
    async fn a_bad_parameter_is_named() {
        for (query, name) in [("limit=many", "limit: "), ("to=soon", "to: "), ("limt=3", "limt: ")] {
            let problem = ask(query).await.err().unwrap();
            assert!(problem.starts_with(name), "{problem}");
        }
    }

    #[test]
    fn every_filter_that_is_described_is_taken() {
        for parameter in Filters::into_params(|| None) {
            assert!(Filter::default().set(&parameter.name, "24h", Time(0)).unwrap(), "{}", parameter.name);
        }
    }
}
