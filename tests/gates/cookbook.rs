//! Each query of `docs/cookbook.md` gives the answer that is printed under it.

use serde_json::{Value, json};

use super::{MISSING_REASON, Run, done, holding};
use crate::support::project_path;

/// The four runs that the page describes.
fn runs() -> [Run; 4] {
    let run = |trace, user: &str, task: &str, success: bool| {
        let id = format!("ticket-{trace}");
        let attributes = json!({"callgauge.run.id": id, "user.id": user, "callgauge.task.id": task, "callgauge.run.success": success});
        Run::new(trace, "helper", attributes)
    };
    let decided =
        |decision: &str, by: &str| json!({"callgauge.policy.decision": decision, "callgauge.policy.source": by});
    let order = |id: u64| -> Value { json!({"order": id}) };
    let look_in_vain = |run: Run| run.call("get_order", |call| call.arguments(order(4)).failing("order not found"));
    [
        run(1, "user-1", "refund", true)
            .ok("get_order")
            .fails("refund_order", MISSING_REASON)
            .call("refund_order", |call| done(call).arguments(order(1)).with(decided("allowed", "human"))),
        run(2, "user-2", "refund", false)
            .taking(5.0, "refund_order", |call| call.arguments(order(2)).failing("request timed out"))
            .call("refund_order", |call| done(call).arguments(order(2))),
        run(3, "user-2", "close", true)
            .ok("get_order")
            .call("delete_account", |call| call.failing("blocked by policy").with(decided("denied", "automatic"))),
        look_in_vain(look_in_vain(look_in_vain(run(4, "user-1", "track", false)))),
    ]
}

#[test]
fn every_query_of_the_cookbook_gives_the_answer_under_it() {
    let page = std::fs::read_to_string(project_path("docs/cookbook.md")).unwrap();
    let scratch = holding(runs());
    let recipes: Vec<_> = page.split("```sql\n").skip(1).map(|recipe| recipe.split_once("```\n\n").unwrap()).collect();
    assert!(recipes.len() >= 10);
    let wrong = recipes.iter().filter_map(|(query, below)| {
        let (answer, printed) =
            (scratch.run(&["sql", query, "--format", "markdown"]), below.split("\n\n").next().unwrap());
        (answer.trim() != printed.trim()).then(|| format!("{query}gives\n{answer}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}
