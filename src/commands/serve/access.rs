//! Who may send, and who may read.
//!
//! With a token, the token decides. Without one, whoever reaches the port is let in, except a web page in the user's
//! browser: it gives itself away by its `Origin`, or by its `Host` if it has pointed its own name at this machine.
//!
//! A team's token leads to routes of its own, which have no way to reach another team's store.

use std::collections::BTreeMap;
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
use callgauge_web::page::SignedIn;
use subtle::ConstantTimeEq;
use tower_service::Service;

use super::tokens::Token;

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

/// The routes of the plain token, and those of each team's token. The plain ones decide which paths are guarded.
#[derive(Default)]
pub struct Routes {
    pub plain: Router,
    pub teams: TeamRoutes,
}

#[derive(Default)]
pub struct TeamRoutes(pub BTreeMap<String, Router>);

impl TeamRoutes {
    /// Gives a request to the routes of its team, or with no team to `plain`.
    pub async fn answer(&self, team: Option<&str>, request: Request, plain: Next) -> Response {
        let Some(team) = team else { return plain.run(request).await };
        let Some(mut routes) = self.0.get(team).cloned() else {
            return refuse_on_api(request, Refusal::Forbidden("this server does not serve the token's team".into()));
        };
        // The request is routed afresh, without what the plain routes have noted of its path.
        let (mut head, body) = request.into_parts();
        let signed_in = head.extensions.remove::<SignedIn>();
        head.extensions.clear();
        if let Some(signed_in) = signed_in {
            head.extensions.insert(signed_in);
        }
        routes.call(Request::from_parts(head, body)).await.into_response()
    }
}

#[derive(Clone)]
pub struct Guard {
    variable: &'static str,
    tokens: Vec<Token>,
    /// Whether a request needs a token. Once any team has one, every request does.
    needs_token: bool,
    /// Whether it lets only the tokens of teams in.
    teams_only: bool,
    hosts: Vec<String>,
    /// Whether it lets nobody in, because it has no token and its port needs one.
    closed: bool,
}

impl Guard {
    /// The guard of one role, which takes those of `tokens` that have it. Fails if that would leave one of `addresses`
    /// open to the network.
    pub fn new(
        variable: &'static str,
        tokens: &[Token],
        addresses: &[SocketAddr],
        options: &Options,
    ) -> anyhow::Result<Arc<Self>> {
        let needs_token = tokens.iter().any(|token| token.role == variable || token.team.is_some());
        let tokens = tokens.iter().filter(|token| token.role == variable).cloned().collect();
        let hosts = options.allow_host.clone();
        let guard = Self { variable, tokens, needs_token, teams_only: false, hosts, closed: false };
        if let Some(address) = addresses.iter().find(|address| guard.at(**address, options).closed) {
            bail!(
                "{address} can be reached from other machines: set {variable}, or pass --allow-anonymous to let anyone in"
            );
        }
        Ok(Arc::new(guard))
    }

    /// The same guard on another port. It lets nobody in where it would leave that port open to the network.
    pub fn at(&self, address: SocketAddr, options: &Options) -> Arc<Self> {
        let is_safe = address.ip().to_canonical().is_loopback() || self.needs_token || options.allow_anonymous;
        Arc::new(Self { closed: !is_safe, ..self.clone() })
    }

    /// The same guard for a server that has these teams only. With `teams_only` it has no store for the plain token.
    pub fn serving(&self, teams: &[&str], teams_only: bool) -> Arc<Self> {
        let mut guard = Self { teams_only, ..self.clone() };
        guard.tokens.retain(|token| token.team.as_deref().is_none_or(|team| teams.contains(&team)));
        Arc::new(guard)
    }

    pub fn needs_token(&self) -> bool {
        self.needs_token
    }

    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// The token that was presented. All are compared, so that the time says nothing of which it was.
    pub fn token(&self, presented: &[u8]) -> Option<&Token> {
        let is_presented = |token: &Token| bool::from(presented.ct_eq(token.secret.as_bytes()));
        self.tokens.iter().fold(None, |found, token| is_presented(token).then_some(token).or(found))
    }

    /// Puts the guard before `routes`. `refuse` answers those that it turns away.
    pub fn protect(
        self: &Arc<Self>,
        routes: Routes,
        refuse: impl Fn(Request, Refusal) -> Response + Clone + Send + Sync + 'static,
    ) -> Router {
        let (guard, teams) = (self.clone(), Arc::new(routes.teams));
        routes.plain.layer(middleware::from_fn(move |request: Request, next: Next| {
            let (guard, teams, refuse) = (guard.clone(), teams.clone(), refuse.clone());
            async move {
                let refusal = match guard.check(&request) {
                    Ok(team) => return teams.answer(team, request, next).await,
                    Err(refusal) => refusal,
                };
                let mut response = refuse(request, refusal);
                if response.status() == StatusCode::UNAUTHORIZED {
                    response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
                }
                response
            }
        }))
    }

    /// Lets a request in, and gives the team of its token.
    pub fn check(&self, request: &Request) -> Result<Option<&str>, Refusal> {
        if self.closed {
            return Err(Refusal::Forbidden(format!("this is closed until the server is given {}", self.variable)));
        }
        let team = match presented_token(request.headers()).and_then(|presented| self.token(&presented)) {
            Some(token) => token.team.as_deref(),
            None if !self.needs_token => self.check_no_web_page(request).map(|()| None)?,
            None => {
                let remedy = format!("send the server's {} as `Authorization: Bearer`", self.variable);
                return Err(Refusal::Unauthenticated(remedy));
            }
        };
        if self.teams_only && team.is_none() {
            return Err(Refusal::Forbidden("this server takes only the tokens of its teams".into()));
        }
        Ok(team)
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
        let guard = Guard::new("A_VARIABLE_THAT_IS_NOT_SET", &[], &[], &options).unwrap();
        let request = Request::builder().header("host", "localhost").body(Default::default()).unwrap();
        let lets_in = |address: &str| guard.at(address.parse().unwrap(), &options).check(&request).is_ok();
        assert!(lets_in("127.0.0.1:1") && !lets_in("0.0.0.0:1"));
    }

    #[test]
    fn only_loopback_is_open_with_no_token_unless_asked_for() {
        let opens = |address: &str, allow_anonymous| {
            let options = Options { allow_anonymous, allow_host: Vec::new() };
            Guard::new("A_VARIABLE_THAT_IS_NOT_SET", &[], &[address.parse().unwrap()], &options).is_ok()
        };
        for address in ["127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(opens(address, false), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(!opens(address, false) && opens(address, true), "{address}");
        }
    }
}
