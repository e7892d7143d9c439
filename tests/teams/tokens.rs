//! A team's tokens open its store, and nothing of any other.

use reqwest::blocking::Client;
use reqwest::redirect::Policy;
use serde_json::{Value, json};

use super::{Teams, run};
use crate::serve::senders::{calls, over_grpc};
use crate::serve::{ANY_PORTS, Ask, Server};
use crate::support::otlp::json_lines;

const OF_TEAMS: [(&str, &str); 4] = [
    ("CALLGAUGE_INGEST_TOKEN_PAYMENTS", "write-payments"),
    ("CALLGAUGE_READ_TOKEN_PAYMENTS", "read-payments"),
    ("CALLGAUGE_INGEST_TOKEN_SEARCH", "write-search"),
    ("CALLGAUGE_READ_TOKEN_SEARCH", "read-search"),
];
const PLAIN: [(&str, &str); 2] = [("CALLGAUGE_INGEST_TOKEN", "write-all"), ("CALLGAUGE_READ_TOKEN", "read-all")];

fn send(server: &Server, token: &str, number: u64, tool: &str) -> u16 {
    let body = json_lines(&run(number, tool, 1)).lines().next().unwrap().to_owned();
    server.post_as("application/json", "/v1/traces?team=search", body).bearer_auth(token).reply().status
}

/// Every address of the API and the page that can be read, with ids of both teams in it.
fn addresses(server: &Server) -> Vec<String> {
    let description = server.get("/api/v1/openapi.json").bearer_auth("read-all").reply().json();
    let paths = description["paths"].as_object().unwrap().iter().filter(|(_, methods)| methods["get"].is_object());
    let paths = paths.map(|(path, _)| path.replace("{dimension}", "tool").replace("{key}", "user.id"));
    let paths = paths.chain(
        ["/", "/tools", "/compare", "/runs", "/run?id={id}", "/metrics", "/api/v1/runs?id={id}"].map(str::to_owned),
    );
    let mut all = Vec::from_iter(paths.flat_map(|path| ["1", "7"].map(|id| path.replace("{id}", id))));
    all.dedup();
    all.extend(["team=search", "team=serch", "team=-", "by=team"].map(|query| format!("/api/v1/summary?{query}")));
    all
}

#[test]
fn nothing_that_a_read_token_is_told_depends_on_another_team() {
    let teams = Teams::new();
    let ask = || {
        let server = Server::spawn(teams.command().arg("serve").envs(OF_TEAMS[..2].to_vec()).envs(PLAIN));
        let tables = ["calls", "runs", "signals", "tools", "spans", "internal.evidence"];
        let queries = tables.map(|table| format!("SELECT * FROM {table} ORDER BY 1, 2"));
        let addresses = addresses(&server);
        let requests = || addresses.iter().map(|it| server.get(it)).chain(queries.iter().map(|it| server.sql(it)));
        // The plain token asks first, so that an answer which is kept for the next caller would show.
        let answers = requests().zip(requests()).map(|(plain, own)| {
            plain.bearer_auth("read-all").reply();
            let reply = own.bearer_auth("read-payments").reply();
            assert!(reply.status < 500, "{}", reply.text());
            (reply.status, reply.text())
        });
        Vec::from_iter(addresses.iter().chain(&queries).cloned().zip(answers))
    };
    teams.configure("[teams.payments]");
    teams.import("payments", &run(1, "charge_walrus", 2));
    let alone = ask();
    assert!(alone.iter().filter(|(_, (_, text))| text.contains("walrus")).count() > 5);

    teams.configure("[teams.ads]\n[teams.payments]\n[teams.search]");
    for team in ["-", "search"] {
        teams.import(team, &[run(1, "find_zebra", 3), run(7, "find_zebra", 1)].concat());
    }
    for ((asked, before), (_, after)) in alone.iter().zip(ask()) {
        // The page and the series show the present time.
        if asked.contains("timeseries") || !asked.contains("/api/") && asked.starts_with('/') {
            assert!(before.0 == after.0 && !after.1.contains("zebra"), "{asked}");
        } else {
            assert_eq!(*before, after, "{asked}");
        }
    }
}

#[test]
fn settings_and_definitions_do_not_give_away_another_teams_tools() {
    let teams = Teams::filled();
    let list = |name| json!({"tools": [{"name": name, "inputSchema": {"type": "object"}}]}).to_string();
    let (of_no_team, _) = (teams.0.write("root.json", list("feed_zebra")), teams.0.write("own.json", list("pay")));
    teams.configure(
        "[aliases]\nfind_zebra = 'seek_zebra'\ncharge_walrus = 'bill'\n[tiers]\nseek_zebra = 'read'\nbill = 'admin'\n\
         [teams.payments]\ntools = ['own.json']\n[teams.search]",
    );
    let server = Server::spawn(teams.command().args(["serve", "--tools", &of_no_team]).envs(OF_TEAMS));
    assert_eq!(send(&server, "write-payments", 2, "pay"), 200);
    let sql = |query| server.sql(query).bearer_auth("read-payments").reply();
    let renamed = sql("SELECT DISTINCT tool, tier FROM calls WHERE run_id = '1'");
    assert_eq!(renamed.json(), json!([{"tool": "bill", "tier": "admin"}]));
    assert_eq!(sql("SELECT DISTINCT tool FROM tools").json(), json!([{"tool": "pay"}]));
    let plan = sql("EXPLAIN VERBOSE SELECT tool, tier, tier_basis FROM calls");
    assert!(plan.status == 200 && !plan.text().contains("zebra"), "{}", plan.text());
}

#[test]
fn an_ingest_token_writes_and_labels_in_its_own_store() {
    let teams = Teams::new();
    let server = Server::spawn(teams.command().arg("serve").envs(OF_TEAMS).envs(PLAIN));
    for token in ["write-all", "write-payments", "write-search"] {
        assert_eq!(send(&server, token, 1, "look_up"), 200);
    }
    assert_eq!(send(&server, "read-search", 2, "look_up"), 401);
    let mut request = tonic::Request::new(calls(5..6));
    request.metadata_mut().insert("authorization", "Bearer write-search".parse().unwrap());
    over_grpc(&server.grpc, None, request).unwrap();

    let label = r#"{"run_id": "1", "success": true}"#;
    let elsewhere = server.client.post(format!("{}/api/v1/labels?team=search", server.api)).body(label);
    elsewhere.bearer_auth("write-payments").reply().assert_refused(400, "no team");
    assert_eq!(server.label(label).bearer_auth("write-payments").reply().json(), json!({"labels": 1, "notes": []}));
    let query = "SELECT team, count(*) AS runs, count(success) AS labelled FROM runs GROUP BY 1 ORDER BY 1 NULLS FIRST";
    let rows = server.sql(query).bearer_auth("read-all").reply().json();
    let row = |team: Value, runs, labelled| json!({"team": team, "runs": runs, "labelled": labelled});
    assert_eq!(rows, json!([row(Value::Null, 1, 0), row("payments".into(), 1, 1), row("search".into(), 2, 0)]));
}

#[test]
fn a_session_shows_what_its_token_may_see() {
    let teams = Teams::filled();
    let server = Server::spawn(teams.command().arg("serve").envs(OF_TEAMS));
    let client = Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
    for (token, own, other) in [("read-payments", "walrus", "zebra"), ("read-search", "zebra", "walrus")] {
        let form = client.post(&server.api).header("content-type", "application/x-www-form-urlencoded");
        let reply = form.body(format!("token={token}")).reply();
        let cookie = reply.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        for path in ["/", "/run?id=1"] {
            let page = server.get(path).header("cookie", cookie).reply().text();
            assert!(page.contains(own) && !page.contains(other) && page.contains("Sign out"), "{path}");
        }
    }
}

#[test]
fn once_a_team_has_a_token_nothing_is_open() {
    let teams = Teams::filled();
    let server = Server::spawn(teams.command().args(["serve", "--allow-anonymous"]).envs([OF_TEAMS[0]]));
    let reads = ["/", "/api/v1/summary", "/metrics", "/api/v1/health"].map(|path| server.get(path));
    for request in reads.into_iter().chain([server.sql("SELECT 1"), server.label("{}"), server.post("/v1/traces", "")])
    {
        assert_eq!(request.reply().status, 401);
    }
}

#[test]
fn a_token_of_no_team_or_of_two_holders_keeps_the_server_from_starting() {
    let teams = Teams::new();
    for (variable, token, cause) in [
        ("CALLGAUGE_READ_TOKEN_ADS", "read-ads", "no configured team"),
        ("CALLGAUGE_READ_TOKEN_SEARCH", "read-payments", "is the same as"),
        ("CALLGAUGE_READ_TOKEN_SEARCH", "write-search", "is the same as"),
        ("CALLGAUGE_READ_TOKEN", "read-search", "is the same as"),
        ("CALLGAUGE_READ_TOKEN_SEARCH", "", "not empty"),
    ] {
        let output = teams.command().arg("serve").args(ANY_PORTS).envs(OF_TEAMS).env(variable, token).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains(cause) && !said.contains("read-"), "{said}");
    }
}

#[test]
fn a_server_for_some_teams_serves_no_other() {
    let teams = Teams::filled();
    let server = Server::spawn(teams.command().args(["serve", "--team", "payments"]).envs(OF_TEAMS).envs(PLAIN));
    assert_eq!(["write-search", "write-all"].map(|token| send(&server, token, 2, "look_up")), [401, 200]);
    assert_eq!(server.get("/api/v1/summary").bearer_auth("read-search").reply().status, 401);
    assert_eq!(server.get("/api/v1/summary").bearer_auth("read-all").reply().json()[0]["calls"], 3);
    drop(server);

    let server = Server::spawn(teams.command().args(["serve", "--team", "payments,search"]).envs(OF_TEAMS).envs(PLAIN));
    assert_eq!(["write-search", "write-all"].map(|token| send(&server, token, 3, "look_up")), [200, 403]);
    assert_eq!(teams.runs(), ",1,1 payments,1,2 payments,2,1 search,1,3 search,3,1");
}
