//! The tables that analysts see, and their reference in Markdown.

use arrow::datatypes::DataType;
use itertools::Itertools;

use super::{Column, Documented, all, columns_of, spans, tools};

/// The name, description and columns of each table that analysts see.
pub fn public_tables() -> Vec<(&'static str, &'static str, Vec<Column>)> {
    let derived = all().iter().filter(|table| table.public).map(|table| {
        (table.name, table.doc, table.columns.iter().filter(|column| column.is_public()).cloned().collect())
    });
    let others = [
        ("tools", tools::Tools::DOC.trim(), columns_of::<tools::Tools>()),
        ("spans", spans::DOC, spans::columns().into_iter().map(|(column, _)| column).collect()),
    ];
    derived.chain(others).collect()
}

impl Column {
    pub fn type_name(&self) -> &'static str {
        match self.field.data_type() {
            DataType::Boolean => "boolean",
            DataType::Int64 => "integer",
            DataType::Float64 => "number",
            DataType::Timestamp(..) => "timestamp",
            DataType::List(_) => "list of text",
            DataType::Map(..) => "map of text",
            _ => "text",
        }
    }
}

/// The part of `docs/sql.md` that is generated.
pub fn reference() -> String {
    let section = |(name, doc, columns): (&str, &str, Vec<Column>)| {
        let row =
            |column: &Column| format!("| `{}` | {} | {} |\n", column.field.name(), column.type_name(), column.doc);
        format!(
            "### {name}\n\n{doc}\n\n| Column | Type | Meaning |\n|---|---|---|\n{}",
            columns.iter().map(row).join("")
        )
    };
    public_tables().into_iter().map(section).join("\n")
}
