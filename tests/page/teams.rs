//! The page of a store whose teams have runs and services of the same names.

use itertools::Itertools;

use super::html::{in_order, link_named, link_with, links, options, page};
use super::one_call;
use crate::serve::{Ask, Server};
use crate::support::Scratch;
use crate::support::otlp::json_lines;

#[test]
fn each_link_to_a_run_carries_its_team() {
    let (scratch, teams) = (Scratch::new(), [("-", "look_up"), ("payments", "charge"), ("search", "find")]);
    let config = scratch.write("teams.toml", "[teams.payments]\n[teams.search]");
    for (team, tool) in teams {
        let [root, call] = one_call(1, tool);
        let file = scratch.write("run.jsonl", json_lines(&[root, call.failing("timed out")]));
        scratch.run(&["import", &file, "--team", team, "--config", &config]);
    }
    let server = Server::spawn(scratch.command().args(["serve", "--config", &config]));
    let (overview, runs) = (page(&server, ""), page(&server, "runs"));
    let candidates = server.get(&format!("/run?id={:032x}", 1)).reply().text();
    assert_eq!(options(&overview, "team"), ["Any", "-", "payments", "search"]);
    let mut one_by_one = "runs?limit=1".to_owned();
    for (team, tool) in teams {
        let listed = page(&server, &one_by_one);
        for html in [&overview, &runs, &candidates, &listed] {
            in_order(&page(&server, &link_with(html, &format!("team={team}&id="))), &["Team", team, "call 1", tool]);
        }
        if team != "search" {
            one_by_one = link_named(&listed, "Older");
        }
    }
    let file = scratch.run(&["report", "--format", "html", "--config", &config]);
    assert_eq!(
        links(&file).iter().filter(|link| link.starts_with("#run-") && !link.contains("call")).unique().count(),
        3
    );
}
