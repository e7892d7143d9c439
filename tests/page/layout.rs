//! Long names, on screens of every width.

use serde_json::json;

use super::browser::Browser;
use super::{holding, run, sent_by};
use crate::serve::Server;

/// What reaches beyond the screen, or has to be scrolled sideways.
const OUT_OF_VIEW: &str = "[...document.querySelectorAll('html, .scroll')].filter(box => box.scrollWidth > box.clientWidth + 1)\
    .map(box => box.ariaLabel ?? 'the page')";

#[test]
#[ignore = "needs chromium and chromedriver on the PATH"]
fn long_names_wrap_and_every_figure_stays_in_view() {
    let long = |start: &str, length: usize| format!("{start}{}", "_long_name".repeat(13))[..length].to_owned();
    let (tool, task) = (long("refund", 123), json!({"callgauge.task.id": long("task", 120)}));
    let release = |version: &str, numbers: std::ops::Range<u64>, recovers| {
        let records = numbers.flat_map(|number| run(number, &tool, recovers)).map(|record| record.with(task.clone()));
        sent_by(&long("shop", 60), &long(version, 60), &Vec::from_iter(records))
    };
    let scratch = holding(release("old", 1..41, true) + &release("new", 41..81, false));
    let (server, browser) = (Server::start(&scratch), Browser::start());
    for view in ["", &format!("?tool={tool}"), "tools", "runs", &format!("run?id={:032x}", 80), "compare"] {
        browser.open(&format!("{}/{view}", server.api));
        browser.evaluate("document.querySelectorAll('details').forEach(folded => folded.open = true)");
        browser.assert_shows(&["_long_name_long_name"]);
        for width in [360, 768, 1100, 1280] {
            browser.set_width(width);
            assert_eq!(browser.evaluate(OUT_OF_VIEW), json!([]), "/{view} at {width} pixels");
        }
    }
}
