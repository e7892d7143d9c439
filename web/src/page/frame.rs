//! What is around every view: the document, its header and its security policy.

use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use axum::response::{Html, IntoResponse, Response};
use callgauge_model::Time;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::address::{Address, View};
use super::parts::{minute, prose};
use crate::api::Problem;
use callgauge_analyzer::text::plain;

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'self'";
/// A dial and its needle, in a square of 24.
const LOGO: &str = "M4.2 18.5a9.5 9.5 0 1 1 15.6 0M12 13.5l4-5";

pub struct Content {
    pub title: String,
    pub body: Markup,
}

pub struct Frame {
    here: Address,
    signed_in: bool,
}

impl Frame {
    pub fn new(here: &Address, signed_in: bool) -> Self {
        Self { here: here.clone(), signed_in }
    }

    pub fn respond(self, content: Result<Content, Problem>) -> Response {
        let Self { here, signed_in } = self;
        let navigation = html! {
            nav aria-label="Views" {
                a href=(here.to(View::Overview).with("tool", None))
                    aria-current=[(here.view == View::Overview).then_some("page")] { "Overview" }
                a href=(here.to(View::Runs)) aria-current=[(here.view != View::Overview).then_some("page")] { "Runs" }
            }
            @if signed_in { form.end method="post" { button.quiet name="sign_out" value="true" { "Sign out" } } }
        };
        match content {
            Ok(content) => respond(StatusCode::OK, navigation, content),
            Err(problem) => respond(problem.status, navigation, explain(&problem, here.view)),
        }
    }
}

fn explain(problem: &Problem, view: View) -> Content {
    let title = match problem.status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::BAD_REQUEST => "This cannot be shown as asked",
        _ => "This cannot be shown just now",
    };
    let start = if view == View::Overview { View::Overview } else { View::Runs };
    let body = html! {
        div.alone {
            h1 { (title) }
            p role="alert" { (prose(&problem.error)) }
            p { a href=(start.path()) { "Start again with no filters" } }
        }
    };
    Content { title: title.into(), body }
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
    respond(StatusCode::UNAUTHORIZED, html! {}, Content { title: "Sign in".into(), body })
}

fn respond(status: StatusCode, navigation: Markup, content: Content) -> Response {
    let nonce = format!("{:032x}", rand::random::<u128>());
    let headers = [
        (CONTENT_SECURITY_POLICY, format!("{POLICY}; style-src 'nonce-{nonce}'; frame-ancestors 'none'")),
        (REFERRER_POLICY, "same-origin".into()),
        (CACHE_CONTROL, "no-store".into()),
    ];
    let style = html! { style nonce=(nonce) { (PreEscaped(STYLE)) } };
    (status, headers, Html(document(style, navigation, content))).into_response()
}

pub fn file(content: Content) -> String {
    let style = html! {
        meta http-equiv="Content-Security-Policy" content={ (POLICY) "; style-src 'unsafe-inline'" };
        style { (PreEscaped(STYLE)) }
    };
    let made = html! { span.end.faint { "Made " (minute(Time::now().utc())) " UTC" } };
    document(style, made, content)
}

fn document(style: Markup, beside_logo: Markup, Content { title, body }: Content) -> String {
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
                (style)
                title { (plain(&title)) " · callgauge" }
                link rel="icon" href=(icon);
            }
            body {
                header.top {
                    span.brand { svg viewBox="0 0 24 24" aria-hidden="true" { path d=(LOGO) {} } "callgauge" }
                    (beside_logo)
                }
                main { (body) }
                footer { "Intervals are 95%. Times are UTC. callgauge stores no prompts, arguments or results." }
            }
        }
    };
    document.into_string()
}
