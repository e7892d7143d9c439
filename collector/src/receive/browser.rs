//! Tells the requests that a web page makes through the user's browser from those of programs.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Uri};

/// The header which shows that a request came from a web page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WebPage {
    /// The page has pointed its own name at this machine.
    Host,
    Origin,
}

/// Tells whether a web page made the request. `names` are those that the server may be called by, beside `localhost`
/// and IP addresses.
pub fn web_page(uri: &Uri, headers: &HeaderMap, names: &[String]) -> Option<WebPage> {
    let is_own_name = |name: &str| {
        let mut names = names.iter().map(String::as_str).chain(["localhost"]);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || names.any(|own| own.trim().eq_ignore_ascii_case(name))
    };
    let host = uri.authority().cloned().or_else(|| Authority::try_from(headers.get(HOST)?.as_bytes()).ok());
    let Some(host) = host.filter(|host| is_own_name(host.host())) else { return Some(WebPage::Host) };
    let is_own = |origin: &HeaderValue| {
        Uri::try_from(origin.as_bytes())
            .is_ok_and(|origin| origin.scheme().is_some() && origin.authority() == Some(&host))
    };
    (!headers.get_all(ORIGIN).iter().all(is_own)).then_some(WebPage::Origin)
}
