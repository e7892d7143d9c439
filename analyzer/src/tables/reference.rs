//! The tables that analysts see, and their reference in Markdown.

use arrow::datatypes::DataType;
use itertools::Itertools;

use callgauge_derive::declared_tables;
use callgauge_derive::tables::{Column, Documented, columns_of};

use super::{spans, tools};

/// The name, description and columns of each table that analysts see.
pub fn public_tables() -> Vec<(&'static str, &'static str, Vec<Column>)> {
    let derived = declared_tables().iter().filter(|table| table.public).map(|table| {
        (table.name, table.doc, table.columns.iter().filter(|column| column.is_public()).cloned().collect())
    });
    let others = [
        ("tools", tools::Tools::DOC.trim(), columns_of::<tools::Tools>()),
        ("spans", spans::DOC, spans::columns().into_iter().map(|(column, _)| column).collect()),
    ];
    derived.chain(others).collect()
}

pub fn type_name(column: &Column) -> &'static str {
    match column.field.data_type() {
        DataType::Boolean => "boolean",
        DataType::Int64 => "integer",
        DataType::Float64 => "number",
        DataType::Timestamp(..) => "timestamp",
        DataType::List(_) => "list of text",
        DataType::Map(..) => "map of text",
        _ => "text",
    }
}

/// The part of `docs/sql.md` that is generated.
pub fn reference() -> String {
    let section = |(name, doc, columns): (&str, &str, Vec<Column>)| {
        let row = |column: &Column| format!("| `{}` | {} | {} |\n", column.field.name(), type_name(column), column.doc);
        format!(
            "### {name}\n\n{doc}\n\n| Column | Type | Meaning |\n|---|---|---|\n{}",
            columns.iter().map(row).join("")
        )
    };
    public_tables().into_iter().map(section).join("\n")
}
