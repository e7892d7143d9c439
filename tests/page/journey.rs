//! The page in a real browser.

use super::browser::Browser;
use super::{TOKEN, serve_with_token, two_releases};

#[test]
#[ignore = "needs chromium and chromedriver on the PATH"]
fn a_team_signs_in_sees_that_recovery_fell_and_clicks_through_to_a_failed_run() {
    let scratch = two_releases("refund_order");
    let (server, browser) = (serve_with_token(&scratch), Browser::start());
    let mut views = Vec::new();
    let mut arrive = |texts: &[&str]| {
        browser.assert_shows(texts);
        assert_eq!(browser.evaluate("performance.getEntriesByType('resource').length + document.scripts.length"), 0);
        views.push(browser.evaluate("location.href").as_str().unwrap().to_owned());
    };

    browser.open(&format!("{}/?from=2026-09-01", server.api));
    browser.sign_in("a guess");
    browser.assert_shows(&["not this server's read token"]);
    browser.sign_in(TOKEN);
    arrive(&["80 runs", "Version 2.0.0 against 1.0.0", "Recovery 100.0% 0.0%", "worse"]);
    assert_eq!(browser.evaluate("document.cookie"), "");
    assert_eq!(browser.evaluate("getComputedStyle(document.querySelector('.four')).display"), "grid");

    browser.follow("//*[@aria-label='What got worse']//a[contains(., 'refund_order')]");
    arrive(&["Tool refund_order", "By version", "Pay money back."]);
    browser.click("//select[@name='version']/option[.='2.0.0']");
    browser.follow("//button[.='Apply']");
    arrive(&["Tool refund_order", "40 runs"]);
    browser.follow("//*[@aria-label='Rejections']//a[.='reason']");
    arrive(&["Runs 40 runs"]);
    browser.follow("//*[@aria-label='Runs']//a");
    arrive(&["Turn 2", "reason: enum", "did not recover"]);
    let trace = browser.evaluate("document.querySelector('a.trace').href");
    assert_eq!(trace, format!("https://traces.example/{:032x}", 80));

    browser.set_width(360);
    for view in &views {
        assert!(view.contains("from=2026-09-01") && !view.contains("read"), "{view}");
        browser.open(view);
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true, "{view}");
    }
    let console = browser.console();
    assert!(!console.contains("Content Security Policy"), "{console}");

    browser.follow("//button[.='Sign out']");
    browser.assert_shows(&["Read token"]);
}
