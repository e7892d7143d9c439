//! Parameters as Grafana and people send them.

use itertools::Itertools;
use serde_json::Value;

use super::{EPOCH, HOSTILE, encoded, run};
use crate::serve::{Ask, Server};
use crate::support::Scratch;

const LISTS: [&str; 14] = [
    "summary?by=version",
    "timeseries?by=tool",
    "timeseries?step=1m",
    "tools?",
    "percentiles/duration_ms?",
    "percentiles/result_bytes?by=tool&step=auto",
    "rejections?",
    "errors?",
    "confusion?",
    "advice?status=any",
    "changes?",
    "alerts?",
    "runs?with=failure",
    "values/tool?",
];

/// A failed run of each tool. They all start at once.
fn failing(scratch: &Scratch, tools: &[&str]) -> Server {
    let server = Server::start(scratch);
    let runs =
        (1..).zip(tools).flat_map(|(trace, tool)| run(trace, 0, &[(tool, "missing required parameter 'reason'")]));
    server.send(&[], &runs.collect_vec());
    server
}

#[test]
fn an_empty_store_or_range_gives_empty_arrays_and_null_rates() {
    let (empty, full) = (Scratch::new(), Scratch::new());
    for (server, range) in
        [(Server::start(&empty), ""), (failing(&full, &["search"]), "&from=2020-01-01&to=2020-01-02")]
    {
        for list in LISTS {
            assert_eq!(server.rows(&format!("{list}{range}")), [Value::Null; 0], "{list}");
        }
        for (name, value) in server.rows(&format!("summary?{range}"))[0].as_object().unwrap() {
            let is_share = ["_rate", "_low", "_high", "_share", "_per_100_runs"].iter().any(|end| name.ends_with(end));
            assert_eq!(value.as_f64(), (!is_share).then_some(0.0), "{name}");
        }
        assert_eq!(
            server.column(&format!("compare?baseline=1&candidate=2{range}"), "change"),
            [const { Value::Null }; 4]
        );
    }
}

#[test]
fn all_and_several_values_read_as_grafana_means_them() {
    let scratch = Scratch::new();
    let server = failing(&scratch, &["search", "fetch", "All"]);
    let asked = [
        ("tool=$__all&environment=*&model=All&agent=.*&version=&limit=", 3),
        ("tool={search,fetch}", 2),
        ("tool=search,fetch", 2),
        ("tool=search&tool=fetch", 2),
        ("tool={All}", 1),
    ];
    for (query, calls) in asked {
        assert_eq!(server.column(&format!("summary?{query}"), "calls"), [calls], "{query}");
    }
    for step in ["10000", "10000ms", "10s"] {
        assert_eq!(server.column(&format!("timeseries?step={step}&from=0&to=now"), "time"), [EPOCH]);
    }
    assert_eq!(server.column("summary?by=service&by=Version", "group"), ["shop / (none)"]);
}

#[test]
fn a_hostile_name_stays_text_in_every_answer_and_filter() {
    let scratch = Scratch::new();
    let server = failing(&scratch, &HOSTILE);
    assert_eq!(server.column("values/tool", "value"), HOSTILE.into_iter().sorted().collect_vec());
    for name in HOSTILE {
        let only = format!("tool={}", encoded(name));
        for list in ["tools?", "rejections?", "errors?", "timeseries?by=tool", "percentiles/duration_ms?by=tool"] {
            assert_eq!(server.column(&format!("{list}&{only}"), "tool"), [name], "{list}");
        }
        let [id] = &server.column(&format!("runs?with=failure&{only}"), "run_id")[..] else { panic!("{name}") };
        let calls = server.get(&format!("/api/v1/runs/{}", id.as_str().unwrap())).reply();
        assert_eq!(calls.json()[0]["tool"], name);
        assert!(
            calls.headers["content-type"] == "application/json" && calls.headers["x-content-type-options"] == "nosniff"
        );
        for list in ["runs?parameter=", "runs?id=", "values/tool?service="] {
            assert_eq!(server.rows(&format!("{list}{}", encoded(name))), [Value::Null; 0], "{list}");
        }
    }
}

#[test]
fn the_pages_of_a_list_make_up_the_whole_once() {
    let scratch = Scratch::new();
    let server = failing(&scratch, &["search", "fetch", "send", "list", "count"]);
    for list in ["runs?", "tools?", "errors?", "values/tool?", "timeseries?by=tool", "percentiles/duration_ms?by=tool"]
    {
        let (mut pages, mut offset) = (Vec::new(), Some("0".to_owned()));
        while let Some(start) = offset {
            let reply = server.get(&format!("/api/v1/{list}&limit=2&offset={start}")).reply();
            offset = reply.headers.get("x-next-offset").map(|next| next.to_str().unwrap().to_owned());
            pages.push(reply.json().as_array().unwrap().clone());
        }
        assert_eq!(pages.iter().map(Vec::len).collect_vec(), [2, 2, 1], "{list}");
        assert_eq!(pages.concat(), server.rows(list), "{list}");
    }
}

#[test]
fn a_bad_parameter_of_any_endpoint_gets_a_400_that_names_it() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    server.send(&[], &[run(1, 0, &[]), run(2, 3600, &[])].concat());
    let own = [
        ("report?by=colour", "by: "),
        ("summary?by=tol", "`tool`"),
        ("rejections?by=reaction", "by: "),
        ("errors?by=rule", "by: "),
        ("timeseries?step=often", "step: "),
        ("timeseries?step=0", "step: "),
        ("timeseries?step=1", "step: it gives more than"),
        ("percentiles/weight", "duration_ms"),
        ("values/colour", "dimension: "),
        ("advice?status=late", "status: "),
        ("changes?kind=weather", "kind: "),
        ("compare?baseline=1", "candidate"),
        ("alerts?baseline=long", "baseline: "),
        ("runs?success=perhaps", "success: "),
        ("runs?limit=0", "limit: "),
        ("runs?offset=-1", "offset: "),
        ("runs?cursor=next", "cursor: "),
        ("runs/%FF", "`id`"),
    ];
    let shared =
        LISTS.iter().flat_map(|list| [(format!("{list}&from=then"), "from: "), (format!("{list}&tol=a"), "tol: ")]);
    for (endpoint, named) in own.map(|(endpoint, named)| (endpoint.to_owned(), named)).into_iter().chain(shared) {
        server.get(&format!("/api/v1/{endpoint}")).reply().assert_refused(400, named);
    }
}
