//! The HTML itself, with no browser.

use super::{CONFIG, two_releases};
use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{agent, tool};

#[track_caller]
fn page(server: &Server, address: &str) -> String {
    let reply = server.get(&format!("/{address}")).reply();
    assert_eq!(reply.status, 200, "{address}: {}", text(&reply.text()));
    reply.text()
}

/// What a reader sees, still escaped.
fn text(html: &str) -> String {
    let pieces = html.split_once("<body>").unwrap().1.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    Vec::from_iter(pieces.flat_map(str::split_whitespace)).join(" ")
}

fn links(html: &str) -> Vec<String> {
    let anchors = html.split("<a ").skip(1).filter_map(|rest| rest.split_once('>')?.0.split_once("href=\""));
    anchors.map(|(_, rest)| rest.split('"').next().unwrap().replace("&amp;", "&")).collect()
}

#[track_caller]
fn link_with(html: &str, part: &str) -> String {
    links(html).into_iter().find(|link| link.contains(part)).unwrap_or_else(|| panic!("no link has {part}"))
}

#[test]
fn the_page_and_the_file_show_the_numbers_of_the_command_line() {
    let scratch = two_releases("refund_order");
    let report = scratch.json(&["report", "--version", "1.0.0"]);
    let served = page(&Server::start(&scratch), "?version=1.0.0");
    for shown in [served, scratch.run(&["report", "--version", "1.0.0", "--format", "html"])].map(|html| text(&html)) {
        for rate in [&report["argument_validity"], &report["recovery"], &report["task_success"]] {
            assert!(shown.contains(&format!("{:.1}%", rate["rate"].as_f64().unwrap() * 100.0)), "{shown}");
            assert!(shown.contains(&format!("{} / {} {} unknown", rate["hits"], rate["total"], rate["unknown"])));
        }
        assert!(shown.contains("Unknown for 40 runs"), "{shown}");
    }
}

#[test]
fn nothing_to_count_is_never_shown_as_a_rate() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let shows = |address: &str, said: &str| {
        let shown = text(&page(&server, address));
        assert!(shown.contains(said) && !shown.contains("0%"), "{shown}");
    };
    shows("", "No traces yet");
    shows("runs", "No traces yet");
    assert!(scratch.run(&["report", "--format", "html"]).contains("No traces yet"));

    let records = crate::support::otlp::json_lines(&[agent(1, "helper"), tool(2, "get_order")]);
    scratch.run(&["import", &scratch.write("records.jsonl", records)]);
    shows("?to=2020-01-01", "No runs match");
    shows("?tool=get_ordr", "Nothing has the tool get_ordr");
    shows("runs?with=failure", "No runs match");
    assert!(text(&page(&server, "")).contains("fixed – Nothing to count"));
}

#[test]
fn a_bad_address_gets_a_page_that_names_the_cause() {
    let scratch = two_releases("refund_order");
    let server = Server::start(&scratch);
    for (address, status, cause) in [
        ("/?from=soon", 400, "from: expected a time"),
        ("/?verison=1", 400, "verison: there is no such parameter"),
        ("/runs?offset=-1", 400, "offset: "),
        ("/run", 400, "id: "),
        ("/run?id=%3Cscript%3E", 404, "&lt;script&gt;"),
    ] {
        let reply = server.get(address).reply();
        reply.assert_refused(status, cause);
        assert!(reply.text().starts_with("<!DOCTYPE html>") && !reply.text().contains("<script"));
    }
}

#[test]
fn a_tools_name_stays_text_and_its_links_lead_to_its_runs() {
    for name in ["<script>", "'; DROP", "=cmd()", "All"] {
        let scratch = two_releases(name);
        let server = Server::start(&scratch);
        let overview = page(&server, "");
        let tool = page(&server, &link_with(&overview, "tool="));
        let runs = page(&server, &link_with(&tool, "parameter=reason"));
        let run = page(&server, &link_with(&runs, "id="));
        let escaped = name.replace('<', "&lt;").replace('>', "&gt;");
        assert!(text(&tool).contains(&format!("Tool {escaped} 80 runs")), "{}", text(&tool));
        for html in [overview, tool, runs, run, scratch.run(&["report", "--format", "html"])] {
            assert!(text(&html).contains(&escaped) && !html.contains("<script"), "{name}: {html}");
        }
    }
}

#[test]
fn the_list_of_runs_is_paged_under_its_filters() {
    let scratch = two_releases("refund_order");
    let server = Server::start(&scratch);
    let first = page(&server, "runs?since=2026-09-01&with=rejection");
    let older = link_with(&first, "offset=");
    assert_eq!(older, "runs?from=2026-09-01&with=rejection&offset=50");
    assert!(text(&first).contains("1 to 50") && text(&page(&server, &older)).contains("51 to 80"));
    assert!(text(&page(&server, "runs?success=false")).contains("1 to 40"));
}

#[test]
fn a_file_links_only_to_its_own_runs_and_to_their_traces() {
    let scratch = two_releases("refund_order");
    let file = scratch.run(&["report", "--format", "html", "--config", &scratch.write("config.toml", CONFIG)]);
    let (inner, outer): (Vec<_>, Vec<_>) = links(&file).into_iter().partition(|link| link.starts_with('#'));
    assert!(!inner.is_empty() && inner.iter().all(|link| file.contains(&format!("id=\"{}\"", &link[1..]))));
    assert!(!outer.is_empty() && outer.iter().all(|link| link.starts_with("https://traces.example/")), "{outer:?}");
    assert!(file.contains("default-src 'none'") && !file.contains("<form") && file.trim_end().ends_with("</html>"));
}
