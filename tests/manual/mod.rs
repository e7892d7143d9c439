//! The manual is held to the product: its commands run, they print what it shows, and its links resolve.

mod links;
mod reader;
mod text;

use callgauge_sample_traces::cli::Command;
use clap::Parser;

use self::reader::Reader;
use crate::import::transcripts::samples::{SESSION, claude_code, lines};
use crate::support::Scratch;

#[test]
fn the_readmes_commands_print_what_it_shows() {
    let reader = Reader::new();
    reader.save("home/.claude/projects/shop/session.jsonl", &lines(&claude_code(SESSION, 0..3)));
    reader.follow("README.md");
}

#[test]
fn the_tutorials_commands_print_what_it_shows() {
    Reader::new().follow("docs/tutorial.md");
}

#[test]
fn a_slip_in_the_example_agents_definitions_is_named() {
    let scratch = Scratch::new();
    for (definitions, cause) in [
        ("[{,}]", "line 1 column 3"),
        ("[]", r#"the tool "find_customer" is missing"#),
        (r#"[{"name": "get_order", "parameters": {"type": "text"}}]"#, r#""get_order" are no JSON Schema"#),
    ] {
        let (folder, tools) = (scratch.path("traces").display().to_string(), scratch.write("tools.json", definitions));
        let ran = Command::parse_from(["example-agent", "write", &folder, "--tools", &tools]).run(&mut Vec::new());
        let error = format!("{:#}", ran.unwrap_err());
        assert!(error.contains("tools.json") && error.contains(cause), "{error}");
    }
}
