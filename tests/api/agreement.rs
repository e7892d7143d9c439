//! The API and the command line give the same numbers.

use serde_json::{Value, json};

use super::{EPOCH, HOUR, example_store, run};
use crate::serve::{Ask, Server};
use crate::support::Scratch;

const FOUR: [&str; 4] = ["argument_validity", "recovery", "selection_accuracy", "task_success"];

/// Each flat row holds these fields of the nested one in its place.
#[track_caller]
fn assert_same(flat: &[Value], nested: &Value, fields: &[&str]) {
    let nested = nested.as_array().unwrap();
    assert_eq!(flat.len(), nested.len(), "{fields:?}");
    for ((flat, nested), field) in itertools::iproduct!(flat.iter().zip(nested), fields) {
        match nested.get(field).unwrap() {
            Value::Object(rate) => {
                rate.iter().for_each(|(part, value)| assert_eq!(&flat[format!("{field}_{part}")], value))
            }
            value => assert_eq!(&flat[field], value, "{field}"),
        }
    }
}

#[test]
fn every_list_agrees_with_the_command_line_under_the_same_filters() {
    let store = example_store();
    let server = Server::start(&store);
    let (since, numbers) = ((EPOCH - 100 * HOUR).to_string(), [&FOUR[..], &["runs", "calls"]].concat());
    let filters: [&[(&str, &str)]; 3] = [
        &[],
        &[("version", "1.0.0"), ("tool", "refund_order,cancel_order")],
        &[("since", &since), ("service", "shop-support")],
    ];
    for filter in filters {
        let query: String = filter.iter().map(|(name, value)| format!("{name}={value}&")).collect();
        let flags = Vec::from_iter(filter.iter().map(|(name, value)| format!("--{name}={value}")));
        let command = |name| store.json(&Vec::from_iter([name].into_iter().chain(flags.iter().map(String::as_str))));
        let rows = |endpoint| server.rows(&format!("{endpoint}?{query}"));
        let report = command("report");
        assert!(report["recovery"]["total"].as_u64() > Some(0));

        assert_eq!(server.get(&format!("/api/v1/report?{query}")).reply().json(), report);
        assert_same(&rows("summary"), &json!([report]), &numbers);
        assert_same(&rows("tools"), &report["groups"], &[&numbers[..], &["tool"]].concat());
        assert_same(&rows("confusion"), &report["confusions"], &["missed", "wrong", "runs"]);
        assert_same(&rows("advice"), &report["advice"]["findings"], &["id", "headline", "runs_affected", "sql"]);
        assert_same(&rows("rejections"), &command("rejections"), &["tool", "parameter", "rule", "count", "recovery"]);
        let errors = server.rows(&format!("errors?{query}by=reaction"));
        assert_same(&errors, &report["by_reaction"], &["reaction", "count", "share", "recovery"]);
        assert_eq!(report["runs"], rows("runs").len());
        for column in ["runs", "calls"] {
            assert_eq!(report[column], rows("timeseries").iter().map(|row| row[column].as_u64().unwrap()).sum::<u64>());
        }
    }

    let days = &store.json(&["report", "--by", "day,version"])["groups"];
    assert_same(&server.rows("timeseries?step=1d&by=version"), days, &[&numbers[..], &["version"]].concat());
    let comparison = store.json(&["compare", "--baseline", "version = '1.0.0'", "--candidate", "version = '2.0.0'"]);
    let changes = Value::from_iter(FOUR.map(|number| comparison[number].clone()));
    assert_same(
        &server.rows("compare?baseline=1.0.0&candidate=2.0.0"),
        &changes,
        &["change", "low", "high", "verdict"],
    );
    let id = server.column("runs?with=unrecovered&limit=1", "run_id").remove(0);
    let calls = &store.json(&["show", id.as_str().unwrap()])["calls"];
    assert_same(
        &server.rows(&format!("runs/{}", id.as_str().unwrap())),
        calls,
        &["seq", "tool", "outcome", "recovered"],
    );

    for measure in ["duration_ms", "result_bytes"] {
        let sql =
            format!("SELECT {measure} AS x FROM calls WHERE tool = 'get_order' AND {measure} IS NOT NULL ORDER BY x");
        let sorted = Vec::from_iter(store.sql(&sql).iter().map(|row| row["x"].as_f64().unwrap()));
        let row = server.rows(&format!("percentiles/{measure}?by=tool&tool=get_order")).remove(0);
        for (column, percent) in [("p50", 50), ("p95", 95), ("p99", 99), ("max", 100)] {
            let exact = sorted[(sorted.len() * percent).div_ceil(100) - 1];
            assert!(
                (exact * 0.999..=exact * 1.021).contains(&row[column].as_f64().unwrap()),
                "{column}: {exact}, {row}"
            );
        }
    }
}

#[test]
fn runs_are_picked_by_the_trouble_of_the_filtered_tool() {
    let scratch = Scratch::new();
    let server = Server::with_config(&scratch, "trace_url = 'https://traces.example/{trace_id}'");
    let missing = "missing required parameter 'reason'";
    let runs = [
        run(1, 0, &[("refund_order", missing), ("refund_order", "")]),
        run(2, 10, &[("refund_order", ""), ("get_order", "timed out")]),
        run(3, 20, &[("refund_order", "blocked by policy")]),
    ];
    server.send(&[], &runs.concat());
    let id = |trace: &u64| format!("{trace:032x}");
    let picks: [(&str, &[u64]); 8] = [
        ("", &[3, 2, 1]),
        ("with=failure&tool=refund_order", &[3, 1]),
        ("with=unrecovered", &[3, 2]),
        ("with=rejection&parameter=reason", &[1]),
        ("with=red_line", &[3]),
        ("success=false", &[]),
        (&format!("id={}&to=2020-01-01", id(&2)), &[2]),
        ("id=nothing", &[]),
    ];
    for (query, traces) in picks {
        assert_eq!(server.column(&format!("runs?{query}"), "run_id"), Vec::from_iter(traces.iter().map(id)), "{query}");
    }
    let link = format!("https://traces.example/{}", id(&3));
    assert_eq!(server.column("runs?limit=1", "url"), [link.as_str()]);
    assert_eq!(server.column("runs?limit=1", "time"), [EPOCH + 20_000]);
    assert_eq!(server.column(&format!("runs/{}", id(&3)), "url"), [link]);
    assert_eq!(server.column(&format!("runs/{}", id(&3)), "time"), [EPOCH + 22_000]);
    server.get("/api/v1/runs/nothing").reply().assert_refused(404, "no run");
}
