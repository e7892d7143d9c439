mod bodies;
mod definitions;
mod memos;
mod names;
mod records;

use bumpalo::Bump;
use callgauge_model::{Catalog, Evidence, Execution, Time};
use callgauge_store::HashKey;
use serde_json::{Value as Json, json};

use super::*;
use crate::privacy;
use crate::record::{Record, Scope};
use crate::schema::ToolListFile;
use crate::value::parse_json;

const ARRIVAL: Time = Time(9_000_000_000);
const SPAN: Record = Record {
    source: callgauge_model::Source::Span,
    trace_id: &[1; 16],
    span_id: &[2; 8],
    parent_span_id: &[],
    trace_state: "",
    name: "span",
    span_kind: 1,
    start: Time(5_000_000_000),
    end: Time(6_000_000_000),
    attributes: &[],
    events: &[],
    status: callgauge_model::Status::Unset,
    status_message: "",
    body: crate::value::Value::Absent,
    dropped: 0,
    mistyped: false,
};

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Config {
    privacy: privacy::Settings,
    runs: RunSettings,
    evaluators: Evaluators,
    plausibility: Vec<PlausibilityRule>,
}

/// A collector, and the catalogue of what it has stored.
struct Bench {
    collector: Collector,
    catalog: Catalog,
    resource: Json,
}

impl Bench {
    fn new(config: &str) -> Self {
        Self::start(config, Catalog::default(), None).unwrap()
    }

    fn start(config: &str, catalog: Catalog, tools: Option<Json>) -> Result<Self, SetupError> {
        let Config { privacy, runs, evaluators, plausibility } = &toml::from_str(config).unwrap();
        let tools = &Vec::from_iter(tools.map(|tools| ToolListFile::parse(tools.to_string(), "".as_ref()).unwrap()));
        let (key, failure, mapping) = (&HashKey::from_text("key"), &[], &[]);
        let setup = Setup { privacy, runs, evaluators, plausibility, failure, mapping, key, catalog: &catalog, tools };
        Ok(Self { collector: Collector::new(setup)?, catalog, resource: json!({"service.name": "shop"}) })
    }

    fn request<'a>(&self, records: &[(Record<'a>, Json)], arena: &'a Bump) -> Request<'a> {
        let entries = |json: &Json| parse_json(arena.alloc_str(&json.to_string()), arena).unwrap().entries();
        let records = records.iter().map(|(record, json)| Record { attributes: entries(json), ..*record }).collect();
        Request { scopes: vec![Scope { resource: entries(&self.resource), records, ..Scope::default() }] }
    }

    fn read(&self, records: &[(Record, Json)]) -> Judgement {
        let arena = Bump::new();
        self.collector.read(&self.request(records, &arena), &arena, ARRIVAL)
    }

    fn store(&mut self, records: &[(Record, Json)]) -> Vec<Evidence> {
        let Judgement { batch, receipt, .. } = self.read(records);
        batch.entries.into_iter().for_each(|entry| self.catalog.add(entry));
        self.collector.stored(receipt);
        batch.evidence.decode().unwrap()
    }

    fn span(&mut self, attributes: Json) -> Evidence {
        self.store(&[(SPAN, attributes)]).remove(0)
    }

    fn execute(&mut self, arguments: Json, result: Json) -> Execution {
        *self.span(tool_span(arguments, result)).facts.execution.unwrap()
    }
}

/// A call of the tool `refund`.
fn tool_span(arguments: Json, result: Json) -> Json {
    json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund",
        "gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result})
}

/// The tool `refund`, as a list.
fn tools(properties: Json) -> Json {
    json!([{"name": "refund", "parameters": {"type": "object", "properties": properties}}])
}

fn offering(tools: Json) -> Json {
    json!({"gen_ai.operation.name": "chat", "gen_ai.tool.definitions": tools.to_string()})
}
