//! Who gets to see the page.

use reqwest::blocking::Client;
use reqwest::redirect::Policy;

use super::{TOKEN, serve_with_token, two_releases};
use crate::serve::{Ask, Server};
use crate::support::Scratch;

#[test]
fn the_token_earns_a_cookie_that_opens_the_page_and_nothing_else() {
    let scratch = two_releases("refund_order");
    let server = serve_with_token(&scratch);
    let client = Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
    let post = |form: &str| {
        let request = client.post(format!("{}/runs?version=2.0.0", server.api)).body(form.replace(' ', "+"));
        request.header("content-type", "application/x-www-form-urlencoded")
    };

    let by_address = server.get(&format!("/?token={TOKEN}"));
    let port = server.api.rsplit(':').next().unwrap();
    let made_up = server.get("/").header("cookie", format!("callgauge_session_{port}=99999999999.00"));
    for refused in [server.get("/runs"), by_address, made_up, post("token=to-write"), post("")] {
        let reply = refused.reply();
        reply.assert_refused(401, "Sign in");
        assert!(!reply.text().contains("refund_order") && !reply.headers.contains_key("set-cookie"));
    }

    let form = format!("token={TOKEN}");
    let reply = post(&form).reply();
    assert_eq!((reply.status, reply.headers["location"].to_str().unwrap()), (303, "./runs?version=2.0.0"));
    let (cookie, attributes) = reply.headers["set-cookie"].to_str().unwrap().split_once("; ").unwrap();
    assert_eq!(attributes, "Max-Age=43200; HttpOnly; SameSite=Strict");
    let over_tls = post(&form).header("origin", "https://callgauge.example").reply();
    assert!(over_tls.headers["set-cookie"].to_str().unwrap().ends_with("; Secure"));

    assert!(server.get("/").header("cookie", cookie).reply().text().contains("refund_order"));
    assert!(server.get("/").bearer_auth(TOKEN).reply().text().contains("refund_order"));
    for other in [server.get("/api/v1/summary"), server.sql("SELECT 1"), server.label("{}"), server.post("/", "")] {
        assert_eq!(other.header("cookie", cookie).reply().status, 401);
    }
}

#[test]
fn two_servers_on_one_host_have_a_cookie_each() {
    let scratch = Scratch::new();
    let names = [serve_with_token(&scratch), serve_with_token(&scratch)].map(|server| {
        let client = Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
        let request = client.post(&server.api).header("content-type", "application/x-www-form-urlencoded");
        let reply = request.body(format!("token={TOKEN}")).reply();
        reply.headers["set-cookie"].to_str().unwrap().split_once('=').unwrap().0.to_owned()
    });
    assert_ne!(names[0], names[1]);
}

#[test]
fn with_no_token_the_page_is_closed_to_other_sites() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    server.get("/").header("host", "elsewhere.example").reply().assert_refused(403, "--allow-host");
    let reply = server.get("/").reply();
    let policy = reply.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && policy.contains("frame-ancestors 'none'"), "{policy}");
    assert!(!policy.contains("unsafe") && !policy.contains("script"), "{policy}");
}
