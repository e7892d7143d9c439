//! Generates the manual's tables of options and settings from the code that reads them.

#[path = "../tests/support/generated.rs"]
mod generated;

use clap::{Arg, Command, CommandFactory};
use itertools::Itertools;
use serde_json::Value;

use self::generated::assert_current;
use crate::commands::Cli;
use crate::config::Config;

#[test]
fn the_reference_of_options_is_current() {
    assert_current("commands.md", "## Options of every command\n", &options(&Cli::command(), "callgauge"));
}

#[test]
fn the_reference_of_settings_is_current() {
    let inline = schemars::generate::SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = inline.into_generator().into_root_schema_for::<Config>().to_value();
    assert_current("configuration.md", "## Every setting\n", &settings(&schema));
}

/// A table of the command's own options, and then a section for each of its subcommands.
fn options(command: &Command, name: &str) -> String {
    let rows = command.get_arguments().filter(|option| !option.is_hide_set()).map(option_row).join("");
    let table = if rows.is_empty() { rows } else { format!("\n| Option | Meaning |\n|---|---|\n{rows}") };
    let sections = command.get_subcommands().filter(|inner| !inner.is_hide_set()).map(|inner| {
        let name = format!("{name} {}", inner.get_name());
        format!("\n## {name}\n\n{}.\n{}", inner.get_about().unwrap(), options(inner, &name))
    });
    sections.fold(table, |text, section| text + &section)
}

fn option_row(option: &Arg) -> String {
    let takes_value = option.get_action().takes_values();
    let value = option.get_value_names().map_or(option.get_id().as_str().to_uppercase(), |names| names.join(" "));
    let flag = option.get_long().map(|long| format!("--{long}"));
    let name = flag.into_iter().chain(takes_value.then_some(value)).join(" ");
    let choices = option.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).join(", ");
    let default = option.get_default_values().iter().map(|value| value.to_string_lossy()).join(",");
    let sentences = [
        option.get_help().map(ToString::to_string),
        (takes_value && !choices.is_empty()).then(|| format!("One of {choices}")),
        (takes_value && !default.is_empty()).then(|| format!("The default is `{default}`")),
        option.get_env().map(|variable| format!("`{}` sets it too", variable.to_string_lossy())),
    ];
    format!("| `{}` | {}. |\n", cell(&name), cell(&sentences.into_iter().flatten().join(". ")))
}

/// A table of the settings that stand alone, and then one for each section.
fn settings(schema: &Value) -> String {
    let keys = |schema: &Value| schema["properties"].as_object().cloned().unwrap_or_default();
    let table = |rows: String| format!("\n| Setting | Default | Meaning |\n|---|---|---|\n{rows}");
    let (mut alone, mut sections) = (String::new(), String::new());
    for (name, setting) in keys(schema) {
        let (heading, inner) = match setting.get("items") {
            Some(item) => (format!("[[{name}]]"), keys(item)),
            None if !keys(&setting["additionalProperties"]).is_empty() => {
                (format!("[{name}.NAME]"), keys(&setting["additionalProperties"]))
            }
            None => (format!("[{name}]"), keys(&setting)),
        };
        if inner.is_empty() {
            alone += &setting_row(&name, &setting);
        } else {
            let rows = inner.iter().map(|(name, setting)| setting_row(name, setting)).join("");
            sections += &format!("\n### `{heading}`\n{}", table(rows));
        }
    }
    table(alone) + &sections
}

fn setting_row(name: &str, setting: &Value) -> String {
    let meaning = setting["description"].as_str().unwrap_or_else(|| panic!("the setting {name} has no comment"));
    let default = format!("`{}`", setting["default"]);
    let default = if ["`null`", "`[]`", "`{}`", "`\"\"`"].contains(&default.as_str()) { "" } else { &default };
    format!("| `{name}` | {default} | {} |\n", cell(meaning))
}

fn cell(text: &str) -> String {
    text.replace('\n', " ").replace('|', "\\|")
}
