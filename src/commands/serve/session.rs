//! How a browser gets to the page of a server that has a read token.
//!
//! The token is typed once, into a form. The cookie that it earns is an end time and a signature of that time, so it
//! does not reveal the token, holds on every server that has the token, and ends with it. It opens only the page,
//! and shows what its token may see.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::header::{COOKIE, HOST, ORIGIN, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Form, Router};
use callgauge_web::page::{self, SignedIn};
use subtle::ConstantTimeEq;

use super::access::{Guard, Routes, TeamRoutes, refuse_on_api};

const LIFETIME: Duration = Duration::from_hours(12);
const FORM_BYTES: usize = 64 << 10;

struct Sessions {
    guard: Arc<Guard>,
    teams: TeamRoutes,
    tls: bool,
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Posted {
    token: String,
    sign_out: bool,
}

/// Puts the sign-in page before `pages`, or with no token the guard alone.
pub fn protect(pages: Routes, guard: &Arc<Guard>, tls: bool) -> Router {
    if !guard.needs_token() {
        return guard.protect(pages, refuse_on_api);
    }
    let sessions = Sessions { guard: guard.clone(), teams: pages.teams, tls };
    pages
        .plain
        .route_layer(middleware::from_fn_with_state(Arc::new(sessions), admit))
        .route_layer(DefaultBodyLimit::max(FORM_BYTES))
}

async fn admit(State(sessions): State<Arc<Sessions>>, mut request: Request, next: Next) -> Response {
    if request.method() == Method::POST {
        return sessions.sign_in_or_out(request).await;
    }
    let team = match sessions.guard.check(&request) {
        Ok(team) => team,
        Err(_) => {
            let (mut tokens, name, headers) =
                (sessions.guard.tokens().iter(), cookie_name(&request), request.headers());
            let Some(token) = tokens.find(|token| has_session(&signing_key(&token.secret), &name, headers, now()))
            else {
                return ask_for_token(false);
            };
            request.extensions_mut().insert(SignedIn);
            token.team.as_deref()
        }
    };
    sessions.teams.answer(team, request, next).await
}

impl Sessions {
    async fn sign_in_or_out(&self, request: Request) -> Response {
        // Behind a proxy that ends TLS, only the browser knows that it is used.
        let is_https = request.headers().get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
        let secure = if self.tls || is_https { "; Secure" } else { "" };
        let name = cookie_name(&request);
        let back = format!(".{}", request.uri().path_and_query().map_or("/", |asked| asked.as_str()));
        let posted = Form::<Posted>::from_request(request, &()).await.map(|Form(posted)| posted).unwrap_or_default();
        let (value, seconds) = if posted.sign_out {
            (String::new(), 0)
        } else if let Some(token) = self.guard.token(posted.token.trim().as_bytes()) {
            (signed(&signing_key(&token.secret), now() + LIFETIME.as_secs()), LIFETIME.as_secs())
        } else {
            return ask_for_token(true);
        };
        let cookie = format!("{name}={value}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
        ([(SET_COOKIE, cookie)], Redirect::to(&back)).into_response()
    }
}

/// A browser shares cookies between the ports of a host, so each port's has its own name.
fn cookie_name(request: &Request) -> String {
    let host = request.headers().get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let port = host.as_ref().or(request.uri().authority()).and_then(Authority::port_u16);
    format!("callgauge_session{}", port.map(|port| format!("_{port}")).unwrap_or_default())
}

fn ask_for_token(was_refused: bool) -> Response {
    ([(WWW_AUTHENTICATE, "Bearer")], page::sign_in(was_refused)).into_response()
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn signing_key(token: &str) -> [u8; 32] {
    blake3::derive_key("callgauge page session", token.as_bytes())
}

fn signed(key: &[u8; 32], end: u64) -> String {
    format!("{end}.{}", blake3::keyed_hash(key, &end.to_be_bytes()))
}

fn has_session(key: &[u8; 32], name: &str, headers: &HeaderMap, now: u64) -> bool {
    // Other programs on the same host may have set cookies that are not ASCII.
    let cookies = headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
    let mut values =
        cookies.filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(name)?.strip_prefix('='));
    values.any(|value| {
        let end = value.split_once('.').and_then(|(end, _)| end.parse::<u64>().ok());
        end.is_some_and(|end| now < end && value.as_bytes().ct_eq(signed(key, end).as_bytes()).into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_holds_until_its_end_and_only_under_its_token() {
        let holds = |value: &str, token, now| {
            let headers =
                HeaderMap::from_iter([(COOKIE, format!("other=é; ours={value}").into_bytes().try_into().unwrap())]);
            has_session(&signing_key(token), "ours", &headers, now)
        };
        let value = signed(&signing_key("one"), 100);
        assert!(holds(&value, "one", 99));
        assert!(!holds(&value, "one", 100) && !holds(&value, "another", 99));
        assert!(!holds(&value.replacen("100", "200", 1), "one", 99));
    }
}
