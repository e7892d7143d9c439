//! The Back button, in a browser whose back/forward cache is on.

use super::browser::Browser;
use super::{TOKEN, serve_with_token, two_releases};
use crate::serve::Server;

fn choose_a_version_and_go_back(browser: &Browser) {
    browser.click("//select[@name='version']/option[.='2.0.0']");
    browser.follow("//button[.='Apply']");
    browser.assert_shows(&["40 runs", "· version 2.0.0"]);
    browser.back();
    browser.assert_shows(&["80 runs"]);
    assert_eq!(browser.evaluate("document.querySelector('select[name=version]').value"), "");
}

#[test]
#[ignore = "needs chromium and chromedriver on the PATH"]
fn after_back_the_form_and_the_figures_agree() {
    let scratch = two_releases("refund_order");
    let (server, browser) = (Server::start(&scratch), Browser::start());
    // A plain document does come back from the cache, so the cache is on.
    browser.open(&format!("{}/healthz", server.api));
    browser.evaluate("window.wasKept = true");
    browser.open(&server.api);
    browser.back();
    assert_eq!(browser.evaluate("window.wasKept"), true);

    browser.open(&server.api);
    choose_a_version_and_go_back(&browser);
}

#[test]
#[ignore = "needs chromium and chromedriver on the PATH"]
fn after_signing_out_back_shows_only_the_sign_in_form() {
    let scratch = two_releases("refund_order");
    let (server, browser) = (serve_with_token(&scratch), Browser::start());
    for onward in [0, 1, 2] {
        browser.open(&format!("{}/?tool=refund_order", server.api));
        browser.sign_in(TOKEN);
        if onward == 2 {
            choose_a_version_and_go_back(&browser);
        }
        for view in ["Runs", "Tools"].iter().take(onward) {
            browser.follow(&format!("//nav/a[.='{view}']"));
        }
        browser.follow("//button[.='Sign out']");
        for _ in 0..=onward {
            browser.back();
            assert_eq!(browser.evaluate("document.body.innerText.includes('refund_order')"), false, "{onward}");
            browser.assert_shows(&["Read token"]);
        }
    }
}
