//! The HTML itself, with no browser.

use serde_json::json;

use super::html::{in_order, link_named, link_with, links, page, text};
use super::{CONFIG, holding, one_call, run, sent_by, two_releases};
use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::{agent, chat, tool};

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
    ["runs", "tools", "compare"].into_iter().for_each(|view| shows(view, &format!("ENDPOINT={}", server.http)));
    assert!(scratch.run(&["report", "--format", "html"]).contains("No traces yet"));

    let records = crate::support::otlp::json_lines(&[agent(1, "helper"), tool(2, "get_order")]);
    scratch.run(&["import", &scratch.write("records.jsonl", records)]);
    shows("?to=2020-01-01", "No runs match");
    shows("?tool=get_ordr", "Nothing has the tool get_ordr");
    shows("runs?with=failure", "No runs match");
    assert!(text(&page(&server, "")).contains("fixed – Nothing to count"));
}

#[test]
fn a_store_that_has_vanished_is_not_taken_for_an_empty_one() {
    let scratch = Scratch::holding(&one_call(1, "get"));
    let server = Server::start(&scratch);
    std::fs::rename(scratch.data(), scratch.path("elsewhere")).unwrap();
    for address in ["/", "/runs", "/api/v1/summary"] {
        server.get(address).reply().assert_refused(500, "vanished");
    }
    std::fs::rename(scratch.path("elsewhere"), scratch.data()).unwrap();
    in_order(&page(&server, ""), &["1 run "]);
}

#[test]
fn a_bad_address_gets_a_page_that_names_the_cause() {
    let scratch = two_releases("refund_order");
    let server = Server::start(&scratch);
    for (address, status, cause) in [
        ("/?from=soon", 400, "from: expected a time"),
        ("/?verison=1", 400, "verison: there is no such parameter"),
        ("/runs?offset=-1", 400, "offset: "),
        ("/runs?cursor=1", 400, "cursor: "),
        ("/tools?sort=colour", 400, "sort: "),
        ("/run", 400, "id: "),
        ("/run?id=%3Cscript%3E", 404, "&lt;script&gt;"),
    ] {
        let reply = server.get(address).reply();
        reply.assert_refused(status, cause);
        assert!(reply.text().starts_with("<!DOCTYPE html>") && !reply.text().contains("<script"));
        assert!(reply.text().contains("<form") && !reply.text().contains("name=\"verison\""), "{address}");
    }
    let again = server.get("/runs?from=soon&version=1.0.0").reply().text();
    assert!(again.contains("value=\"soon\"") && again.contains("value=\"1.0.0\" selected"), "{again}");
}

#[test]
fn a_tools_name_stays_text_and_its_links_lead_to_its_runs() {
    for name in ["<script>", "'; DROP", "=cmd()", "All", "get,set"] {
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
fn the_overview_says_for_each_service_what_got_worse_what_to_fix_and_how_it_is_going() {
    let runs =
        |numbers: std::ops::Range<u64>, name, recovers| Vec::from_iter(numbers.flat_map(|it| run(it, name, recovers)));
    let calm = Vec::from_iter((100..140).flat_map(|number| one_call(number, "get_weather")));
    let lines = sent_by("shop", "1", &runs(1..41, "refund_order", true))
        + &sent_by("shop", "2", &runs(41..81, "refund_order", false))
        + &sent_by("forecast", "1", &calm);
    let scratch = holding(lines);
    let server = Server::start(&scratch);
    let overview = page(&server, "");
    let finding = scratch.json(&["report", "--service", "shop"])["advice"]["findings"][0]["id"].take();
    let fixes = ["What to fix next", "shop 80 runs", finding.as_str().unwrap(), "forecast 40 runs"];
    let figures = ["How it is going", "By service", "How runs end", "Errors", "invalid arguments refund_order 120"];
    in_order(&overview, &[&["What got worse", "refund_order", "shop"], &fixes[..], &figures].concat());
    assert!(text(&page(&server, &link_with(&overview, "error_template="))).contains("50 runs on this page"));
}

#[test]
fn the_overview_shows_endings_wasted_money_and_injected_faults() {
    let spent = json!({"gen_ai.usage.input_tokens": 1_000_000, "gen_ai.usage.output_tokens": 0});
    let asked = chat(2).with(spent).asking(&[("a", "fetch", json!({}))]);
    let died =
        [agent(1, "helper").failing("max turns exceeded"), asked, tool(3, "fetch").call_id("a").failing("timed out")];
    let fault = json!({"callgauge.fault.injected": true, "callgauge.fault.kind": "timeout"});
    let tested = [agent(1, "helper"), tool(2, "fetch").with(fault).failing("timed out"), tool(3, "fetch")];
    let scratch = Scratch::holding(&[died, tested.map(|record| record.trace(2))].concat());
    let server = Server::with_config(&scratch, "[prices]\na-model = { input = 3.0, output = 15.0 }");
    let overview = page(&server, "");
    in_order(&overview, &["step limit", "Money wasted $3.00", "Recovery from injected faults", "timeout fetch 1 100%"]);
    for link in ["ending=step_limit", "with=injected_fault", "with=failure"] {
        assert!(text(&page(&server, &link_with(&overview, link))).contains("Runs 1 run "), "{link}");
    }
}

#[test]
fn the_runs_that_fell_short_of_validity_hold_no_mere_refusal() {
    let failing = |number, message| one_call(number, "refund").map(|record| record.failing(message));
    let scratch = Scratch::holding(&[failing(1, "invalid arguments"), failing(2, "insufficient funds")].concat());
    let server = Server::start(&scratch);
    assert!(text(&page(&server, "runs?with=rejection")).contains("Runs 2 runs"));
    let runs = text(&page(&server, &link_named(&page(&server, ""), "Runs that fell short")));
    assert!(runs.contains("Runs 1 run ") && runs.contains("0000000000000001"), "{runs}");
}

#[test]
fn one_versions_view_has_its_own_definition_and_leads_to_the_newer_version() {
    let scratch = two_releases("refund_order");
    let server = Server::start(&scratch);
    let old = page(&server, "?tool=refund_order&version=1.0.0");
    in_order(&old, &["version 1.0.0 · tool refund_order", "80 calls in shop version 1.0.0", "Pay money back."]);
    assert!(!old.contains("Refund."));
    in_order(&page(&server, &link_named(&old, "See version")), &["in shop version 2.0.0", "Refund."]);
    for address in [&link_named(&old, "compare the two"), "compare"] {
        in_order(&page(&server, address), &["version 2.0.0 against 1.0.0", "Recovery 100.0% 0.0% −100.0", "worse"]);
    }
    in_order(&page(&server, "compare?baseline=2.0.0&candidate=1.0.0"), &["Recovery 0.0% 100.0%", "better"]);
    in_order(&page(&server, "compare?baseline=3"), &["Apply", "baseline: no run matches"]);
}

#[test]
fn a_chart_and_its_steps_stay_within_the_range() {
    let scratch = two_releases("refund_order");
    let server = Server::start(&scratch);
    let overview = page(&server, "?from=22+Sep+2026,+00:10&to=2026-09-23+23:50");
    in_order(&overview, &["Argument validity", "22 Sep 2026, 00:10 23 Sep, 23:50"]);
    let steps =
        Vec::from_iter(links(&overview).into_iter().filter(|link| link.starts_with("./?") && link.contains("+Sep+")));
    assert!(steps.iter().any(|link| link.contains("from=22+Sep+2026%2C+00%3A10") && link.contains("to=22+Sep")));
    assert!(
        steps.iter().all(|link| !link.contains("24+Sep") && !link.contains("from=22+Sep+2026%2C+00%3A00")),
        "{steps:?}"
    );
}

#[test]
fn a_trace_url_that_would_lead_nowhere_is_refused() {
    let scratch = Scratch::new();
    for (url, cause) in
        [("traces.example/{trace_id}", "http or https"), ("https://traces.example/{traceid}", "{traceid}")]
    {
        let config = scratch.write("config.toml", format!("trace_url = '{url}'"));
        assert!(scratch.refuse(&["report", "--config", &config]).contains(cause), "{url}");
    }
}

#[test]
fn a_file_has_every_finding_open_and_every_example() {
    let scratch = Scratch::new();
    let (file, report) = (scratch.run(&["demo", "--format", "html"]), scratch.json(&["demo"]));
    let findings = report["advice"]["findings"].as_array().unwrap();
    assert!(findings.len() > 5 && file.matches("<details class=\"finding\" open>").count() >= findings.len());
    assert!(!file.contains("<details class=\"finding\">"));
    for example in findings.iter().flat_map(|finding| finding["examples"].as_array().unwrap()) {
        assert!(text(&file).contains(&format!("Run {}", example["run_id"].as_str().unwrap())), "{example}");
    }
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

#[test]
fn compare_opens_on_the_versions_of_one_service() {
    let runs =
        |numbers: std::ops::Range<u64>, recovers| Vec::from_iter(numbers.flat_map(|it| run(it, "refund", recovers)));
    let others = sent_by("find", "1.0.0", &runs(100..200, false));
    let scratch =
        holding(sent_by("pay", "1.0.0", &runs(1..41, true)) + &sent_by("pay", "2.0.0", &runs(41..81, false)) + &others);
    let server = Server::start(&scratch);
    assert_eq!(text(&page(&server, "compare")), text(&page(&server, "compare?service=pay")));
}

#[test]
fn the_file_has_the_findings_of_every_service() {
    let healthy =
        |service: u64| Vec::from_iter((0..31).flat_map(|number| one_call(1000 + 100 * service + number, "look")));
    let busier = String::from_iter((0..10).map(|service| sent_by(&format!("busy-{service}"), "1", &healthy(service))));
    let faulty = Vec::from_iter((1..31).flat_map(|number| run(number, "refund", false)));
    let scratch = holding(busier + &sent_by("quiet", "1", &faulty));
    let headline = scratch.json(&["advise", "--service", "quiet"])[0]["headline"].clone();
    assert!(text(&scratch.run(&["report", "--format", "html"])).contains(&headline.as_str().unwrap().replace('`', "")));
}
