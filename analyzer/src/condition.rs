//! A user's own SQL condition on `runs`.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Value, visit_expressions, visit_relations};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

/// The columns that every table that can be filtered copies from its run.
const OF_THE_RUN: [&str; 5] = ["run_time", "environment", "service", "version", "task_id"];

fn parse(text: &str) -> Option<Expr> {
    let mut parser = Parser::new(&GenericDialect).try_with_sql(text).ok()?;
    let condition = parser.parse_expr().ok()?;
    parser.expect_token(&Token::EOF).ok().map(|_| condition)
}

/// Checks a condition alone, since an error in the query around it would point into SQL that the user never wrote.
pub fn parse_condition(text: &str) -> Result<String, &'static str> {
    let is_a_value = |expr: &Expr| matches!(expr, Expr::Value(it) if !matches!(it.value, Value::Boolean(_)));
    let checked = parse(text).filter(|expr| !is_a_value(expr) && !names_a_roll_up(expr)).map(|_| text.to_owned());
    checked.ok_or("expected a SQL condition on the table `runs`, such as \"version = '1.5.0'\"")
}

/// A condition becomes a part of the analyzer's own queries, which can reach the roll-ups.
fn names_a_roll_up(condition: &Expr) -> bool {
    let check = |table: &ObjectName| {
        let mut parts = table.0.iter().filter_map(|part| part.as_ident());
        match parts.any(|part| part.value.eq_ignore_ascii_case(crate::roll_ups::SCHEMA)) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    };
    visit_relations(condition, check).is_break()
}

/// Whether the condition picks the same runs from any table, which then needs no join with `runs`.
pub fn holds_in_every_table(condition: &str) -> bool {
    let check = |expr: &Expr| match expr {
        Expr::Identifier(name) if OF_THE_RUN.contains(&name.value.as_str()) => ControlFlow::Continue(()),
        Expr::Value(_) | Expr::Nested(_) | Expr::BinaryOp { .. } | Expr::UnaryOp { .. } => ControlFlow::Continue(()),
        Expr::InList { .. } | Expr::Like { .. } | Expr::Between { .. } => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    };
    parse(condition).is_some_and(|condition| visit_expressions(&condition, check).is_continue())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_value_is_no_condition() {
        assert!(
            ["1.0.0", "1.5", "'a'", "version=1.0.0", "", "a) OR (b"].map(parse_condition).iter().all(Result::is_err)
        );
        assert!(["success", "true", "version = '1.0.0' -- old"].map(parse_condition).iter().all(Result::is_ok));
    }

    #[test]
    fn only_the_columns_that_all_tables_copy_spare_the_join() {
        assert!(holds_in_every_table("(version IN ('1', '2') AND NOT service LIKE 'a%')"));
        let joined = ["model = 'a'", "time > '2026-01-01'", "random() < 0.5", "version IN (SELECT version FROM calls)"];
        assert!(!joined.into_iter().any(holds_in_every_table));
        for table in callgauge_derive::declared_tables().iter().filter(|table| table.schema.index_of("service").is_ok())
        {
            assert!(OF_THE_RUN.iter().all(|column| table.schema.index_of(column).is_ok()), "{}", table.name);
        }
    }
}
