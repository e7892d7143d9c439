//! An MCP server that answers from a mock file, in each revision of the protocol.

use std::path::Path;

use callgauge_collector::schema::Validator;
use callgauge_collector::value::Value;
use callgauge_model::nearest::did_you_mean;
use foldhash::HashMap;
use serde_json::{Value as Json, json};

use super::file::{Line, MockError, MockFile};
use super::lines::{Lines, UsedLines};
use super::mask::{KnownSecrets, mask};
use crate::mcp::message::{self, INVALID_PARAMS, METHOD_NOT_FOUND, error, is_stateless, to_json, tool_error};

/// The revisions that start with `initialize`, the newest first.
const WITH_HANDSHAKE: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const STATELESS: [&str; 1] = ["2026-07-28"];

#[derive(Default)]
pub struct Mock {
    /// In the file's order. A later definition of a tool replaces an earlier one.
    tools: Vec<Tool>,
    places: HashMap<String, usize>,
    /// By tool, the recorded calls that named no listed tool or broke their schema.
    invalid: HashMap<String, Lines>,
    replies: Vec<Result<Json, Json>>,
    /// What is odd about the file, though it can be served.
    pub warnings: Vec<String>,
}

struct Tool {
    definition: Json,
    input: Validator,
    output: Option<Validator>,
    lines: Lines,
}

impl Mock {
    pub fn read(path: &Path) -> Result<Self, MockError> {
        Self::new(MockFile::read(path)?)
    }

    pub(super) fn new(file: MockFile) -> Result<Self, MockError> {
        let mut mock = Self::default();
        for definition in file.tools {
            let name = definition["name"].as_str().unwrap_or_default().to_owned();
            let output = definition.get("outputSchema").filter(|schema| !schema.is_null()).map(Validator::new);
            let tool =
                Tool { input: Validator::new(&definition["inputSchema"]), output, definition, lines: Lines::default() };
            let place = *mock.places.entry(name).or_insert(mock.tools.len());
            if place < mock.tools.len() { mock.tools[place] = tool } else { mock.tools.push(tool) }
        }
        if mock.tools.is_empty() {
            return Err(MockError::NoTools);
        }
        file.lines.into_iter().try_for_each(|line| mock.add(line))?;
        Ok(mock)
    }

    fn add(&mut self, Line { number, tool: name, arguments, mut reply, invalid }: Line) -> Result<(), MockError> {
        if invalid {
            self.invalid.entry(name).or_default().add_exact(&arguments, self.replies.len());
        } else if let Some(tool) = self.places.get(&name).map(|&place| &mut self.tools[place]) {
            tool.lines.add(&arguments, self.replies.len());
            let problem = reply.as_mut().ok().zip(tool.output.as_ref()).and_then(|(result, it)| structure(result, it));
            self.warnings.extend(problem.map(|problem| {
                format!("line {number}: clients may refuse this result, which breaks the outputSchema of `{name}`: {problem}")
            }));
        } else {
            let near = did_you_mean(&name, self.names());
            return Err(MockError::Line(number, format!("`{name}` is not among the file's tools{near}")));
        }
        self.replies.push(reply);
        Ok(())
    }

    pub(in crate::mcp) fn names(&self) -> impl Iterator<Item = &str> {
        self.places.keys().map(String::as_str)
    }

    pub(in crate::mcp) fn definition(&self, name: &str) -> Option<&Json> {
        Some(&self.tools[*self.places.get(name)?].definition)
    }

    /// The reply to a message, if it is a request.
    pub(in crate::mcp) fn answer(&self, request: Value<'_>, used: &mut UsedLines) -> Option<Json> {
        let (method, params) =
            (request.get("method").text().filter(|_| request.get("id").is_set())?, request.get("params"));
        let info = json!({"name": "callgauge-mock", "version": env!("CARGO_PKG_VERSION")});
        let uncached = |mut result: Json| {
            if is_stateless(request) {
                (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
            }
            result
        };
        let reply = match method {
            "initialize" => {
                let asked = params.get("protocolVersion").text().filter(|asked| WITH_HANDSHAKE.contains(asked));
                let revision = asked.unwrap_or(WITH_HANDSHAKE[0]);
                Ok(json!({"protocolVersion": revision, "capabilities": {"tools": {}}, "serverInfo": info}))
            }
            "server/discover" if is_stateless(request) => {
                let meta = json!({"io.modelcontextprotocol/serverInfo": info});
                Ok(uncached(json!({"supportedVersions": STATELESS, "capabilities": {"tools": {}}, "_meta": meta})))
            }
            "ping" => Ok(json!({})),
            "tools/list" => Ok(uncached(json!({"tools": Vec::from_iter(self.tools.iter().map(|it| &it.definition))}))),
            "tools/call" => {
                let arguments = to_json(params.first_of(&["arguments"]).or(Value::Map(&[])));
                self.call(params.get("name").text().unwrap_or_default(), &arguments, used)
            }
            _ => Err(error(METHOD_NOT_FOUND, "Method not found")),
        };
        Some(reply.map_or_else(|error| message::failure(request, error), |result| message::success(request, result)))
    }

    fn call(&self, name: &str, arguments: &Json, used: &mut UsedLines) -> Result<Json, Json> {
        let recorded = self.invalid.get(name).and_then(|lines| {
            let mut masked = arguments.clone();
            mask(&mut masked, &mut KnownSecrets::default());
            lines.find(&masked, used)
        });
        if let Some(line) = recorded {
            return self.replies[line].clone();
        }
        let Some(tool) = self.places.get(name).map(|&place| &self.tools[place]) else {
            return Err(error(INVALID_PARAMS, &format!("Unknown tool: {name}")));
        };
        let faults = tool.input.faults(arguments);
        if !faults.is_empty() {
            return Ok(tool_error(&format!(
                "Input validation error: invalid arguments for {name}: {}",
                faults.join("; ")
            )));
        }
        match tool.lines.find(arguments, used) {
            Some(line) => self.replies[line].clone(),
            None => Ok(tool_error(&format!("Error: the mock has no line for {name} with {arguments}"))),
        }
    }
}

/// Gives a success the `structuredContent` that its text stands for, and says what is wrong if it then breaks the schema.
fn structure(result: &mut Json, schema: &Validator) -> Option<String> {
    if result["isError"] == true {
        return None;
    } else if result.get("structuredContent").is_none() {
        let text = result["content"][0]["text"].clone();
        let parsed = text.as_str().and_then(|text| serde_json::from_str::<Json>(text).ok());
        // The Python SDK puts a value that is no object under `result`.
        let wrapped = parsed.iter().chain([&text]).map(|value| json!({"result": value}));
        let mut readings = parsed.iter().filter(|parsed| parsed.is_object()).cloned().chain(wrapped);
        let Some(structured) = readings.find(|reading| schema.faults(reading).is_empty()) else {
            return Some("it has no structuredContent".into());
        };
        result["structuredContent"] = structured;
    }
    schema.faults(&result["structuredContent"]).into_iter().next()
}
