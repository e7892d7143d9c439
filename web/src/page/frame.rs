//! What is around every view: the document, its header and its security policy.

use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, SET_COOKIE};
use axum::response::{Html, IntoResponse, Response};
use callgauge_model::Time;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::address::{Address, View};
use super::parts::minute;
use callgauge_analyzer::text::plain;

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'self'";
/// A dial and its needle, in a square of 24.
const LOGO: &str = "M4.2 18.5a9.5 9.5 0 1 1 15.6 0M12 13.5l4-5";
/// How long an empty store's page waits before it loads again.
const RELOAD_SECONDS: u8 = 5;

pub struct Content {
    pub title: String,
    pub body: Markup,
    pub status: StatusCode,
    /// Whether the browser should load it again by itself.
    pub reloads: bool,
}

impl Content {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, status: StatusCode::OK, reloads: false }
    }
}

pub fn respond(here: &Address, signed_in: bool, content: Content) -> Response {
    let current = match here.view {
        View::Overview if here.dimensions().names_one_tool() => View::Tools,
        View::Run => View::Runs,
        view => view,
    };
    let all_tools = here.with("tool", None);
    let views = [
        ("Overview", all_tools.to(View::Overview)),
        ("Tools", all_tools.to(View::Tools)),
        ("Runs", here.to(View::Runs)),
        ("Compare", here.to(View::Compare)),
    ];
    let navigation = html! {
        nav aria-label="Views" {
            @for (title, address) in views {
                a href=(address) aria-current=[(address.view == current).then_some("page")] { (title) }
            }
        }
        @if signed_in { form.end method="post" { button.quiet name="sign_out" value="true" { "Sign out" } } }
    };
    // Chromium keeps even a `no-store` page for its Back button, with the form as it was left and whether or not the
    // session has ended, unless a cookie has changed since. So each view changes one, which means nothing.
    let cookie = format!("callgauge_view={:x}; HttpOnly; SameSite=Strict", rand::random::<u64>());
    ([(SET_COOKIE, cookie)], response(navigation, content)).into_response()
}

/// The page that asks for the read token, and holds no data. Its form goes to the address that was asked for.
pub fn sign_in(was_refused: bool) -> Response {
    let body = html! {
        form.alone.card method="post" {
            h1 { "Sign in" }
            p.faint { "This server is read with its " code { "CALLGAUGE_READ_TOKEN" } "." }
            label {
                "Read token"
                input type="password" name="token" autocomplete="current-password" required autofocus;
            }
            @if was_refused { p.bad role="alert" { "That is not this server's read token." } }
            button.primary { "Sign in" }
            // A browser holds back a SameSite=Strict cookie when a link on another site is followed.
            p.faint { "Came by a link, and signed in before? " a href="" { "Continue" } }
        }
    };
    response(html! {}, Content { status: StatusCode::UNAUTHORIZED, ..Content::new("Sign in", body) })
}

fn response(navigation: Markup, content: Content) -> Response {
    let nonce = format!("{:032x}", rand::random::<u128>());
    let headers = [
        (CONTENT_SECURITY_POLICY, format!("{POLICY}; style-src 'nonce-{nonce}'; frame-ancestors 'none'")),
        (REFERRER_POLICY, "same-origin".into()),
        (CACHE_CONTROL, "no-store".into()),
    ];
    let style = html! { style nonce=(nonce) { (PreEscaped(STYLE)) } };
    (content.status, headers, Html(document(style, navigation, content))).into_response()
}

pub fn file(content: Content) -> String {
    let style = html! {
        meta http-equiv="Content-Security-Policy" content={ (POLICY) "; style-src 'unsafe-inline'" };
        style { (PreEscaped(STYLE)) }
    };
    let made = html! { span.end.faint { "Made " (minute(Time::now().utc())) " UTC" } };
    document(style, made, content)
}

fn document(style: Markup, beside_logo: Markup, Content { title, body, reloads, .. }: Content) -> String {
    let icon = format!(
        "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'>\
         <path d='{LOGO}' fill='none' stroke='%233b72e0' stroke-width='3' stroke-linecap='round'/></svg>"
    );
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if reloads { meta http-equiv="refresh" content=(RELOAD_SECONDS); }
                (style)
                title { (plain(&title)) " · callgauge" }
                link rel="icon" href=(icon);
            }
            body {
                header.top {
                    span.brand { svg viewBox="0 0 24 24" aria-hidden="true" { path d=(LOGO) {} } span { "callgauge" } }
                    (beside_logo)
                }
                main { (body) }
                footer { "Intervals are 95%. Times are UTC. callgauge stores no prompts, arguments or results." }
            }
        }
    };
    document.into_string()
}
