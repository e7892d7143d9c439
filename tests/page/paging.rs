//! Paging through runs while others arrive and close.

use itertools::Itertools;
use serde_json::json;

use super::browser::Browser;
use super::one_call;
use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{Record, json_lines};

const RUNS: u64 = 120;

fn send(server: &Server, records: impl Iterator<Item = Record>) {
    let traces = json_lines(&records.collect_vec()).lines().next().unwrap().to_owned();
    assert_eq!(server.post_as("application/json", "/v1/traces", traces).reply().status, 200);
}

/// Each run must be on one of the pages that `next_page` gives, by its trace's number, until it says that none follows.
///
/// Every third run lacks its root at first. Between pages, new runs arrive, and the roots of those that were listed come,
/// which name their runs and make them the oldest of all.
fn each_run_is_listed_once(mut next_page: impl FnMut(&Server) -> (Vec<u64>, bool)) {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let lacks_root = |number: &u64| number.is_multiple_of(3);
    // Runs start in pairs, so that a page may end within one.
    let at_first = |number: u64| one_call(number / 2 + 1, "get").map(|it| it.trace(number));
    send(&server, (1..=RUNS).flat_map(|number| at_first(number).into_iter().skip(lacks_root(&number).into())));
    let mut listed = Vec::<u64>::new();
    for round in 1.. {
        let (runs, has_more) = next_page(&server);
        listed.extend(&runs);
        if !has_more {
            break;
        }
        let roots = runs.into_iter().filter(lacks_root).map(|number| {
            let [root, _] = at_first(number);
            root.during(1.0, 9000.0).with(json!({"callgauge.run.id": format!("job-{number}")}))
        });
        send(&server, roots.chain((0..7).flat_map(|place| one_call(1000 + round * 10 + place, "get"))));
    }
    assert_eq!(listed.into_iter().sorted().collect_vec(), (1..=RUNS).collect_vec());
}

fn number(id: &serde_json::Value) -> u64 {
    u64::from_str_radix(id.as_str().unwrap(), 16).unwrap()
}

#[test]
fn the_api_gives_each_run_once_by_its_cursor() {
    let mut cursor = String::new();
    each_run_is_listed_once(|server| {
        let reply = server.get(&format!("/api/v1/runs?limit=25&cursor={cursor}")).reply();
        cursor = reply.headers.get("x-next-cursor").map_or("", |next| next.to_str().unwrap()).to_owned();
        (reply.json().as_array().unwrap().iter().map(|run| number(&run["trace_id"])).collect(), !cursor.is_empty())
    });
}

#[test]
#[ignore = "needs chromium and chromedriver on the PATH"]
fn the_page_shows_each_run_once() {
    let (browser, mut is_first) = (Browser::start(), true);
    each_run_is_listed_once(|server| {
        match std::mem::take(&mut is_first) {
            true => browser.open(&format!("{}/runs", server.api)),
            false => browser.follow("//a[.='Older']"),
        }
        let ids = browser.evaluate("[...document.querySelectorAll('tbody th')].map(cell => cell.innerText)");
        (
            ids.as_array().unwrap().iter().map(number).collect(),
            browser.evaluate("!!document.querySelector('[rel=next]')") == true,
        )
    });
}
