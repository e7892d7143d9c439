//! Writes a mock file from a server's real replies. This is the one place where callgauge writes content.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use callgauge_collector::schema::Validator;
use foldhash::HashMap;
use serde_json::{Value as Json, json};

use super::file::{MockError, MockFile};
use super::mask::{KnownSecrets, mask};
use crate::mcp::call::{Call, Reply};
use crate::mcp::message::to_json;
use crate::recorder::Gaps;

const OWNER_ONLY: u32 = 0o600;

pub struct Recording {
    file: File,
    /// Each definition that the file holds, as it was written, with its input schema.
    tools: HashMap<String, (Json, Validator)>,
    secrets: KnownSecrets,
}

impl Recording {
    /// An existing file must be a mock file, and is added to.
    pub fn open(path: &Path) -> Result<Self, MockError> {
        let mut file = File::options().create(true).append(true).mode(OWNER_ONLY).open(path)?;
        let (metadata, mut tools) = (file.metadata()?, Vec::new());
        if metadata.is_file() {
            tools = MockFile::read(path)?.tools;
            file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
        }
        if metadata.len() > 0 && !ends_in_a_line_break(path, metadata.len())? {
            file.write_all(b"\n")?;
        }
        let mut recording = Self { file, tools: HashMap::default(), secrets: KnownSecrets::default() };
        tools.into_iter().for_each(|tool| recording.remember(tool));
        Ok(recording)
    }

    fn remember(&mut self, tool: Json) {
        let (name, schema) = (tool["name"].as_str().unwrap_or_default().into(), Validator::new(&tool["inputSchema"]));
        self.tools.insert(name, (tool, schema));
    }

    /// Writes the definitions that are new or have changed.
    pub(in crate::mcp) fn add_tools(&mut self, tools: &[Json], gaps: &Gaps) {
        let mut new = Vec::new();
        for mut tool in tools.iter().filter(|tool| tool["name"].is_string()).cloned() {
            mask(&mut tool, &mut KnownSecrets::default());
            if self.tools.get(tool["name"].as_str().unwrap_or_default()).is_none_or(|(known, _)| *known != tool) {
                self.remember(tool.clone());
                new.push(tool);
            }
        }
        if !new.is_empty() {
            self.write(&json!({"tools": new}), gaps);
        }
    }

    pub(in crate::mcp) fn add_call(&mut self, call: &Call, reply: Reply<'_>, gaps: &Gaps) {
        let (key, mut reply) = match reply {
            Reply::Result(result, _) => ("result", to_json(result)),
            Reply::Error(error) => ("error", to_json(error)),
            Reply::Missing(_) => return,
        };
        // What the protocol itself adds belongs to one revision or one task, and a mock serves any.
        if let Some(Json::Object(meta)) = reply.get_mut("_meta") {
            meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
        }
        if let Some(members) = reply.as_object_mut() {
            members.retain(|key, member| key != "resultType" && !(key == "_meta" && *member == json!({})));
        }
        let failed = key == "error" || reply["isError"] == true;
        if !self.tools.contains_key(&call.tool) && (!failed || self.tools.is_empty()) {
            self.add_tools(&[json!({"name": call.tool, "inputSchema": {"type": "object"}})], gaps);
        }
        let arguments: Json = serde_json::from_str(&call.arguments).unwrap_or_default();
        let fits = |(_, schema): &(_, Validator)| arguments.is_object() && schema.faults(&arguments).is_empty();
        let is_valid = self.tools.get(&call.tool).is_some_and(fits);
        let mut line = json!({"tool": call.tool, "arguments": arguments, key: reply});
        mask(&mut line, &mut self.secrets);
        if !is_valid {
            line["invalid"] = true.into();
        }
        self.write(&line, gaps);
    }

    /// A line is one write, so that several proxies can add to one file.
    fn write(&mut self, line: &Json, gaps: &Gaps) {
        if let Err(error) = self.file.write_all(format!("{line}\n").as_bytes()) {
            gaps.count("Lines not written to the recording", error, 1);
        }
    }
}

fn ends_in_a_line_break(path: &Path, length: u64) -> std::io::Result<bool> {
    let mut last = [0];
    std::os::unix::fs::FileExt::read_exact_at(&File::open(path)?, &mut last, length - 1)?;
    Ok(last == *b"\n")
}
