//! Writes the endpoints of `docs/http-api.md` from the server's OpenAPI description.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value;

use crate::serve::{Ask, Server};
use crate::support::Scratch;

const HEADING: &str = "## Endpoints\n";
/// The manual describes these once.
const FILTERS: [&str; 9] = ["from", "to", "team", "environment", "service", "version", "agent", "model", "tool"];
const PAGING: [&str; 2] = ["limit", "offset"];
const PARTS_OF_A_RATE: [&str; 7] = ["effective_total", "rate", "hits", "total", "unknown", "low", "high"];

#[test]
fn the_endpoint_reference_is_current() {
    let scratch = Scratch::new();
    let description = Server::start(&scratch).get("/api/v1/openapi.json").reply().json();
    let mut current = String::new();
    let mut first_with_rows = HashMap::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let about = ["summary", "description"].iter().filter_map(|part| operation[part].as_str()).join("\n\n");
            current += &format!("\n### `{} {path}`\n\n{about}\n{}", method.to_uppercase(), parameters(operation));
            let row = &operation["responses"]["200"]["content"]["application/json"]["schema"]["items"]["properties"];
            current += &match *first_with_rows.entry(row.to_string()).or_insert(path) {
                _ if !row.is_object() => String::new(),
                first if first != path => format!("\nIts columns are those of `{first}`.\n"),
                _ => columns(row),
            };
        }
    }
    crate::support::generated::assert_current("http-api.md", HEADING, &current);
}

fn parameters(operation: &Value) -> String {
    let all = operation["parameters"].as_array().cloned().unwrap_or_default();
    let has = |name: &str| all.iter().any(|parameter| parameter["name"] == name);
    let shared =
        [("from", "It takes the filters."), ("limit", "It is paged.")].into_iter().filter(|(name, _)| has(name));
    let shared = shared.map(|(_, sentence)| sentence).join(" ");
    let own = all.iter().map(|parameter| (parameter["name"].as_str().unwrap(), parameter));
    let own = own.filter(|(name, _)| !FILTERS.contains(name) && !PAGING.contains(name));
    let own = own.map(|(name, parameter)| line(name, &kind(&parameter["schema"]), parameter)).join("");
    let table = if own.is_empty() { own } else { format!("\n| Parameter | Type | Meaning |\n|---|---|---|\n{own}") };
    if shared.is_empty() { table } else { format!("\n{shared}\n{table}") }
}

/// The seven columns of a rate take one line, and so do all the columns that need no comment.
fn columns(row: &Value) -> String {
    let rate_of = |name: &str| {
        let mut stems = PARTS_OF_A_RATE.iter().filter_map(|part| name.strip_suffix(part));
        stems.find(|stem| row.get(format!("{stem}effective_total")).is_some()).map(|stem| format!("`{stem}*`"))
    };
    let all = row.as_object().unwrap();
    let rates = all.keys().filter_map(|name| rate_of(name)).unique().join(", ");
    let others = all.iter().filter(|(name, _)| rate_of(name).is_none());
    let (described, plain): (Vec<_>, Vec<_>) =
        others.partition(|(_, schema)| schema["description"].is_string() || schema["enum"].is_array());
    let mut table = "\n| Column | Type | Meaning |\n|---|---|---|\n".to_owned();
    let by_kind = plain.into_iter().map(|(name, schema)| (kind(schema), format!("`{name}`"))).into_group_map();
    table.extend(by_kind.into_iter().sorted().map(|(kind, names)| format!("| {} | {kind} | |\n", names.join(", "))));
    table.extend((!rates.is_empty()).then(|| format!("| {rates} | [rate](#rows) | |\n")));
    table.extend(described.into_iter().map(|(name, schema)| line(name, &kind(schema), schema)));
    table
}

fn line(name: &str, kind: &str, described: &Value) -> String {
    format!("| `{name}` | {kind} | {} |\n", described["description"].as_str().unwrap_or_default().replace('\n', " "))
}

fn kind(schema: &Value) -> String {
    let word = |word: &Value| word.as_str().unwrap().to_owned();
    match (&schema["oneOf"], &schema["enum"], &schema["type"]) {
        (Value::Array(choices), ..) => choices.iter().map(kind).filter(|kind| kind != "null").join(" or "),
        (_, Value::Array(values), _) => values.iter().map(|value| format!("`{}`", word(value))).join(", "),
        (.., Value::Array(types)) => types.iter().map(word).join(" or "),
        (.., one) => word(one),
    }
}
