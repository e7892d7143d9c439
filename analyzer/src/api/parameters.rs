//! Query parameters. One that is misspelt is refused, because ignoring it would answer another question.

use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use callgauge_store::Time;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::{Object, Type};

use super::Problem;
use crate::nearest::did_you_mean;
use crate::{Error, Filter};

/// The filters of a request, and the parameters that only its endpoint has.
pub struct Asked<Own = Filters>(pub Filter, pub Own);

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
        let dimensions = ["environment", "service", "version", "agent", "model", "tool"]
            .map(|name| (name, format!("Only this {name}. Repeat it, or use commas, for several.")));
        let describe = |(name, description): (&str, String)| {
            let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Query);
            parameter.description(Some(description)).schema(Some(Object::with_type(Type::String))).build()
        };
        times.into_iter().chain(dimensions).map(describe).collect()
    }
}

impl<State: Sync, Own: DeserializeOwned + IntoParams> FromRequestParts<State> for Asked<Own> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &State) -> Result<Self, Problem> {
        let (mut filter, now) = (Filter::default(), Time::now());
        for (name, value) in url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()) {
            if !filter.set(&name, &value, now)? {
                check_known::<Own>(&name)?;
            }
        }
        let Query(own) = Query::try_from_uri(&request.uri).map_err(|rejection| {
            let cause = std::error::Error::source(&rejection).map(ToString::to_string);
            Problem::new(StatusCode::BAD_REQUEST, cause.unwrap_or_else(|| rejection.body_text()))
        })?;
        Ok(Self(filter, own))
    }
}

fn check_known<Own: IntoParams>(name: &str) -> Result<(), Error> {
    let known = [Own::into_params(|| None), Filters::into_params(|| None)].concat();
    let names = || known.iter().map(|parameter| parameter.name.as_str());
    if names().any(|known| known == name) {
        return Ok(());
    }
    Err(Error::parameter(name, format!("there is no such parameter{}", did_you_mean(name, names()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize, IntoParams)]
    struct Page {
        limit: Option<u32>,
    }

    async fn ask(query: &str) -> Result<Asked<Page>, String> {
        let (mut request, ()) = axum::http::Request::get(format!("/?{query}")).body(()).unwrap().into_parts();
        let text = |problem| serde_json::to_value(problem).unwrap()["error"].as_str().unwrap().to_owned();
        Asked::from_request_parts(&mut request, &()).await.map_err(text)
    }

    #[tokio::test]
    async fn an_endpoint_gets_the_filters_and_its_own_parameters() {
        let Asked(filter, page) = ask("tool=a&limit=3&tool=b%20c&from=1790812800000").await.unwrap();
        assert_eq!(filter.tool, ["a", "b c"]);
        assert_eq!((filter.since, page.limit), (Some(Time(1_790_812_800_000_000_000)), Some(3)));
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
