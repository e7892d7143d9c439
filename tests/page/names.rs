//! Names that are awkward, or many.

use super::html::{in_order, link_named, link_with, options, page, text};
use super::{holding, one_call, sent_by};
use crate::serve::{Ask, Server};
use crate::support::Scratch;

#[test]
fn a_name_with_a_comma_is_not_merged_with_its_parts() {
    let names = (1..).zip(["get", "set", "get,set"]);
    let scratch = holding(names.map(|(number, name)| sent_by(name, name, &one_call(number, name))).collect());
    let server = Server::start(&scratch);
    in_order(&page(&server, &link_named(&page(&server, "tools"), "get,set")), &["Tool get,set 1 run "]);
    in_order(&page(&server, &link_named(&page(&server, ""), "get,set")), &["1 run ", "service get,set"]);
    in_order(&page(&server, "?tool=get,set"), &["3 runs", "is read as a list too"]);
    assert_eq!(scratch.json(&["report", "--tool", "\"get,set\""])["calls"], 1);
    let compared = server.get("/api/v1/compare?baseline=get&candidate=get,set").reply().json();
    assert_eq!(compared[0]["candidate_total"], 1);
}

#[test]
fn a_chips_cross_removes_only_its_own_value() {
    let scratch = Scratch::holding(&[one_call(1, "a"), one_call(2, "b"), one_call(3, "c")].concat());
    let server = Server::start(&scratch);
    for address in ["?tool=a&tool=b&tool=c", "?tool=a,b,c"] {
        assert_eq!(link_named(&page(&server, address), "Remove the filter tool b"), "./?tool=a&tool=c");
    }
}

#[test]
fn a_service_is_offered_its_own_versions_with_the_newest_first() {
    let commit = |number: u64| format!("{:07x}", number * 0x9e3_779b % 0xfff_ffff);
    let commits = (1..=260).map(|number| sent_by("shop", &commit(number), &one_call(number, "get")));
    let numbered = (300..).zip(["1.10.0", "1.9.0"]).map(|(number, it)| sent_by("desk", it, &one_call(number, "get")));
    let scratch = holding(commits.chain(numbered).collect());
    let server = Server::start(&scratch);
    assert_eq!(options(&page(&server, "runs?service=desk"), "version"), ["Any", "1.10.0", "1.9.0"]);
    let view = page(&server, "?service=shop&tool=get");
    assert_eq!(options(&view, "version")[1..], Vec::from_iter((1..=260).rev().map(commit)));
    in_order(&view, &["By version", &commit(260), &commit(259), &commit(1)]);
    assert_eq!(server.get("/api/v1/values/version?service=shop").reply().json()[0]["value"], commit(260));
}

#[test]
fn three_hundred_tools_can_be_searched_sorted_and_paged() {
    let records = (1..=300).flat_map(|number| {
        let [root, call] = one_call(number, &format!("tool_{number:03}"));
        [root, if number == 217 { call.failing("timed out") } else { call }]
    });
    let scratch = Scratch::holding(&Vec::from_iter(records));
    let server = Server::start(&scratch);
    let first = page(&server, &link_named(&page(&server, ""), "Search 300 tools"));
    in_order(&page(&server, &link_with(&first, "offset=")), &["tool_051", "tool_100", "51 to 100 of 300"]);
    in_order(&page(&server, &link_named(&first, "Failures")), &["tool_217", "tool_001"]);
    let found = page(&server, "tools?search=TOOL+29&sort=name");
    in_order(&page(&server, &link_with(&found, "reverse=")), &["tool_299", "tool_029", "1 to 13 of 13"]);
    assert!(text(&page(&server, "tools?search=nothing")).contains("No tools match"));
}
