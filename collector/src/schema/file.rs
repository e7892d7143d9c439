//! A file of tool definitions, as `--tools` and `audit` take it.

use std::io::Read;
use std::path::{Path, PathBuf};

use bumpalo::Bump;
use callgauge_model::Definition;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::shapes::Listed;
use crate::privacy::Privacy;
use crate::value::{SyntaxError, Value, parse_json_prefix, parse_literal};

const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ToolListError {
    #[error("cannot read the tool list {}", .0.display())]
    Unreadable(PathBuf, #[source] std::io::Error),
    #[error("the tool list {} is larger than {} MB", .0.display(), MAX_FILE_BYTES >> 20)]
    TooLarge(PathBuf),
    #[error("the tool list {} is not JSON: line {line}: {cause}", path.display())]
    Syntax { path: PathBuf, line: usize, cause: SyntaxError },
    #[error(
        "{} holds no tool definitions: give an MCP tools/list result, or an OpenAI or Anthropic tool list",
        .0.display()
    )]
    NoTools(PathBuf),
}

/// The text of a file that is known to define tools.
#[derive(Clone, Debug)]
pub struct ToolListFile {
    text: String,
}

impl ToolListFile {
    pub fn read(path: &Path) -> Result<Self, ToolListError> {
        let mut text = String::new();
        let decoded = |file| DecodeReaderBytesBuilder::new().strip_bom(true).build(file).take(MAX_FILE_BYTES + 1);
        match std::fs::File::open(path).and_then(|file| decoded(file).read_to_string(&mut text)) {
            Ok(bytes) if bytes as u64 > MAX_FILE_BYTES => Err(ToolListError::TooLarge(path.into())),
            Ok(_) => Self::parse(text, path),
            Err(cause) => Err(ToolListError::Unreadable(path.into(), cause)),
        }
    }

    /// `path` only names the list in errors.
    pub fn parse(text: String, path: &Path) -> Result<Self, ToolListError> {
        let arena = Bump::new();
        let documents = documents(&text, &arena).map_err(|(offset, cause)| {
            let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
            ToolListError::Syntax { path: path.into(), line, cause }
        })?;
        // Any map of maps reads as tools by name, so some other JSON file must not pass for a catalogue.
        let Listed { tools, .. } = Listed::of(documents, &arena);
        let lists_names = documents.items().iter().any(|list| {
            let list = list.get("tools").or(*list);
            !list.items().is_empty() && list.items().iter().all(|item| item.get("name").or(*item).text().is_some())
        });
        let defines_tools = lists_names || tools.iter().any(|tool| !tool.is_only_a_name());
        if defines_tools { Ok(Self { text }) } else { Err(ToolListError::NoTools(path.into())) }
    }

    /// Each tool as it would be stored, in the file's order.
    pub fn definitions(&self, privacy: &Privacy) -> Vec<Definition> {
        let arena = Bump::new();
        Listed::of(self.value(&arena), &arena).tools.iter().map(|tool| privacy.definition(tool, &arena)).collect()
    }

    pub(super) fn value<'a>(&'a self, arena: &'a Bump) -> Value<'a> {
        documents(&self.text, arena).unwrap_or_default()
    }
}

/// One document, which may be a Python literal or have trailing commas; or several, such as pages or JSON Lines.
fn documents<'a>(text: &'a str, arena: &'a Bump) -> Result<Value<'a>, (usize, SyntaxError)> {
    let (mut documents, mut at) = (Vec::new(), 0);
    if let Ok(whole) = parse_literal(text, arena) {
        (documents, at) = (vec![whole], text.len());
    }
    while !text[at..].trim().is_empty() {
        let (document, length) = parse_json_prefix(&text[at..], arena).map_err(|cause| match cause {
            SyntaxError::Unexpected { offset } | SyntaxError::TooDeep { offset } => (at + offset, cause),
            SyntaxError::Cut => (text.trim_end().len(), cause),
        })?;
        documents.push(document);
        at += length;
    }
    Ok(Value::List(arena.alloc_slice_copy(&documents)))
}
