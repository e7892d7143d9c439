//! The one server that a relay reaches. Connections to it are pooled, and no redirect is followed.

use std::error::Error;
use std::str::FromStr;
use std::sync::OnceLock;

use hyper::body::Incoming;
use hyper::header::HOST;
use hyper::http::uri::PathAndQuery;
use hyper::{Request, Response, Uri, Version};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use itertools::Itertools;

use super::body::Body;
use super::connector::{Connector, connector};
use super::headers::drop_hop_by_hop;

/// The URL of an upstream. It has no `Display` and no `Debug`, since its path or its query may hold a key.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(Uri);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("it must be a URL that starts with http:// or https://")]
    NotHttp,
    #[error("it must hold no user name or password: the client's own headers are passed on")]
    HasCredentials,
    #[error("WebSockets are not relayed: give the server's http:// or https:// URL")]
    WebSocket,
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let url: Uri = text.trim().parse().map_err(|_| AddressError::NotHttp)?;
        match (url.scheme_str(), url.authority()) {
            (_, Some(authority)) if authority.as_str().contains('@') => Err(AddressError::HasCredentials),
            (Some("http" | "https"), Some(authority)) if !authority.host().is_empty() => Ok(Self(url)),
            (Some("ws" | "wss"), _) => Err(AddressError::WebSocket),
            _ => Err(AddressError::NotHttp),
        }
    }
}

impl Address {
    /// Its scheme, host and port, which may be shown.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.0.scheme_str().unwrap_or_default(), self.0.authority().map_or("", |it| it.as_str()))
    }

    pub fn path(&self) -> &str {
        self.0.path()
    }

    /// The same host, with no path and no query.
    pub fn without_path(&self) -> Self {
        self.origin().parse().expect("an origin is an address")
    }

    /// Where a request for `asked` goes. The address's path goes before the request's, less any end of it that the
    /// request starts with: under `/openai/v1`, both `/v1/models` and `/models` are `/openai/v1/models`.
    fn target(&self, asked: &Uri) -> Result<Uri, hyper::http::Error> {
        let (base, path) = (self.0.path().trim_end_matches('/'), asked.path());
        let mut parts = self.0.clone().into_parts();
        parts.path_and_query = Some(match asked.path_and_query() {
            Some(whole) if base.is_empty() && self.0.query().is_none() => whole.clone(),
            _ => {
                let repeats =
                    |end| path.strip_prefix(end).is_some_and(|rest: &str| rest.is_empty() || rest.starts_with('/'));
                let overlap = base.match_indices('/').map(|(at, _)| at).find(|at| repeats(&base[*at..]));
                let path = match path {
                    "/" => self.0.path().to_owned(),
                    _ => format!("{}{path}", &base[..overlap.unwrap_or(base.len())]),
                };
                let query = [self.0.query(), asked.query()].into_iter().flatten().dedup().join("&");
                PathAndQuery::try_from(if query.is_empty() { path } else { format!("{path}?{query}") })?
            }
        });
        Ok(Uri::from_parts(parts)?)
    }
}

/// There is no response to pass on. The client's connection is then closed, as its own would have been.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct HangUp(String);

impl HangUp {
    /// It keeps the innermost cause, such as `Connection refused`, which quotes nothing of the request.
    pub fn after(error: impl Error) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
        Self(causes.last().map(ToString::to_string).unwrap_or_default())
    }
}

pub struct Upstream {
    address: Address,
    /// It is made by the first request, so an upstream that is never called costs nothing.
    client: OnceLock<Result<Client<Connector, Body>, HangUp>>,
}

impl Upstream {
    pub fn new(address: Address) -> Self {
        Self { address, client: OnceLock::new() }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Passes a request on, and gives the response as soon as its head has come. Only `Host` and the hop-by-hop headers
    /// change. Dropping the future or the response's body hangs up.
    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Incoming>, HangUp> {
        let client = self.client.get_or_init(|| {
            let connector = connector(&self.address.0).map_err(HangUp::after)?;
            let mut builder = Client::builder(TokioExecutor::new());
            Ok(builder.pool_timer(TokioTimer::new()).http1_preserve_header_case(true).build(connector))
        });
        *request.uri_mut() = self.address.target(request.uri()).map_err(HangUp::after)?;
        *request.version_mut() = Version::HTTP_11;
        request.headers_mut().remove(HOST);
        drop_hop_by_hop(request.headers_mut());
        let mut response = client.as_ref().map_err(HangUp::clone)?.request(request).await.map_err(HangUp::after)?;
        *response.version_mut() = Version::HTTP_11;
        drop_hop_by_hop(response.headers_mut());
        Ok(response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_goes_below_the_upstreams_path_and_never_to_another_host() {
        for (upstream, asked, target) in [
            ("http://a", "/v1/models/a%2Fb?x=1", "http://a/v1/models/a%2Fb?x=1"),
            ("http://a", "http://b/v1", "http://a/v1"),
            ("http://a", "//b/v1", "http://a//b/v1"),
            ("https://a/v1/", "/v1/responses", "https://a/v1/responses"),
            ("https://a/v1", "/responses", "https://a/v1/responses"),
            ("https://a/v1", "/v1beta/models", "https://a/v1/v1beta/models"),
            ("https://a/openai/v1", "/v1/responses", "https://a/openai/v1/responses"),
            ("https://a/openai/v1", "/openai/v1/responses", "https://a/openai/v1/responses"),
            ("http://a/api/mcp?team=7", "/mcp?x=1", "http://a/api/mcp?team=7&x=1"),
            ("http://a/mcp/", "/", "http://a/mcp/"),
        ] {
            assert_eq!(upstream.parse::<Address>().unwrap().target(&asked.parse().unwrap()).unwrap(), target);
        }
    }
}
