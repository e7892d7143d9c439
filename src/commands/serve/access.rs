//! Who may send, and who may read.
//!
//! With a token, the token decides. Without one, whoever reaches the port is let in, except a web page in the user's
//! browser: it gives itself away by its `Origin`, or by its `Host` if it has pointed its own name at this machine.

use std::env::VarError;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::bail;
use axum::Router;
use axum::extract::Request;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use callgauge_collector::receive::{Refusal, WebPage, presented_token, web_page};
use callgauge_web::api::Problem;
use subtle::ConstantTimeEq;

pub const INGEST_TOKEN: &str = "CALLGAUGE_INGEST_TOKEN";
pub const READ_TOKEN: &str = "CALLGAUGE_READ_TOKEN";

#[derive(clap::Args)]
#[group(id = "access")]
pub struct Options {
    /// Listen beyond loopback with no token, open to everyone who can reach the port
    #[arg(long, env = "CALLGAUGE_ALLOW_ANONYMOUS", value_parser = clap::builder::BoolishValueParser::new())]
    allow_anonymous: bool,
    /// A name that clients with no token may call this server by, beside localhost and IP addresses
    #[arg(long, env = "CALLGAUGE_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<String>,
}

#[derive(Clone)]
pub struct Guard {
    variable: &'static str,
    token: Option<String>,
    hosts: Vec<String>,
    /// Whether it lets nobody in, because it has no token and its port needs one.
    closed: bool,
}

impl Guard {
    /// Takes its token from the environment, where other users of the machine cannot list it. Fails if that would
    /// leave one of `addresses` open to the network.
    pub fn new(variable: &'static str, addresses: &[SocketAddr], options: &Options) -> anyhow::Result<Arc<Self>> {
        let token = match std::env::var(variable) {
            Err(VarError::NotPresent) => None,
            Ok(token) if is_sendable(token.trim()) => Some(token.trim().to_owned()),
            _ => bail!("{variable} must be printable ASCII and not empty; unset it to run with no token"),
        };
        let guard = Self { variable, token, hosts: options.allow_host.clone(), closed: false };
        if let Some(address) = addresses.iter().find(|address| guard.at(**address, options).closed) {
            bail!(
                "{address} can be reached from other machines: set {variable}, or pass --allow-anonymous to let anyone in"
            );
        }
        Ok(Arc::new(guard))
    }

    /// The same guard on another port. It lets nobody in where it would leave that port open to the network.
    pub fn at(&self, address: SocketAddr, options: &Options) -> Arc<Self> {
        let is_safe = address.ip().to_canonical().is_loopback() || self.has_token() || options.allow_anonymous;
        Arc::new(Self { closed: !is_safe, ..self.clone() })
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    pub fn is_token(&self, presented: &[u8]) -> bool {
        self.token().is_some_and(|token| presented.ct_eq(token.as_bytes()).into())
    }

    /// Puts the guard before `routes`. `refuse` answers those that it turns away.
    pub fn protect(
        self: &Arc<Self>,
        routes: Router,
        refuse: impl Fn(Request, Refusal) -> Response + Clone + Send + Sync + 'static,
    ) -> Router {
        let guard = self.clone();
        routes.layer(middleware::from_fn(move |request: Request, next: Next| {
            let (verdict, refuse) = (guard.check(&request), refuse.clone());
            async move {
                let Err(refusal) = verdict else { return next.run(request).await };
                let mut response = refuse(request, refusal);
                if response.status() == StatusCode::UNAUTHORIZED {
                    response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
                }
                response
            }
        }))
    }

    pub fn check(&self, request: &Request) -> Result<(), Refusal> {
        if self.closed {
            return Err(Refusal::Forbidden(format!("this is closed until the server is given {}", self.variable)));
        }
        if !self.has_token() {
            return self.check_no_web_page(request);
        }
        if presented_token(request.headers()).is_some_and(|presented| self.is_token(&presented)) {
            return Ok(());
        }
        Err(Refusal::Unauthenticated(format!("send the server's {} as `Authorization: Bearer`", self.variable)))
    }

    fn check_no_web_page(&self, request: &Request) -> Result<(), Refusal> {
        Err(Refusal::Forbidden(match web_page(request.uri(), request.headers(), &self.hosts) {
            None => return Ok(()),
            Some(WebPage::Host) => {
                let remedy = format!("name it with --allow-host, or set {}", self.variable);
                format!("the request's Host is not a name of this server: {remedy}")
            }
            Some(WebPage::Origin) => "the request's Origin is another site, and this server has no token".into(),
        }))
    }
}

fn is_sendable(token: &str) -> bool {
    !token.is_empty() && token.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic())
}

/// A refusal in the form of the API's other errors.
pub fn refuse_on_api(_: Request, refusal: Refusal) -> Response {
    Problem::new(refusal.codes().0, refusal.to_string()).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guard_with_no_token_lets_nobody_in_on_a_port_that_the_network_reaches() {
        let options = Options { allow_anonymous: false, allow_host: Vec::new() };
        let guard = Guard::new("A_VARIABLE_THAT_IS_NOT_SET", &[], &options).unwrap();
        let request = Request::builder().header("host", "localhost").body(Default::default()).unwrap();
        let lets_in = |address: &str| guard.at(address.parse().unwrap(), &options).check(&request).is_ok();
        assert!(lets_in("127.0.0.1:1") && !lets_in("0.0.0.0:1"));
    }

    #[test]
    fn only_loopback_is_open_with_no_token_unless_asked_for() {
        let opens = |address: &str, allow_anonymous| {
            let options = Options { allow_anonymous, allow_host: Vec::new() };
            Guard::new("A_VARIABLE_THAT_IS_NOT_SET", &[address.parse().unwrap()], &options).is_ok()
        };
        for address in ["127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(opens(address, false), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(!opens(address, false) && opens(address, true), "{address}");
        }
    }
}
