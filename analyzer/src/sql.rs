//! SQL as text: the one way that a value gets into a query, and where statements end.

use callgauge_model::Time;
use chrono::SecondsFormat;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer, TokenizerError};
use itertools::Itertools;

use crate::{Error, Result};

/// A string literal. DataFusion's dialect has no escape but the doubled quote.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The name of a column, whatever it holds.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A time in microseconds, in RFC 3339.
pub fn instant(micros: i64) -> String {
    Time(micros.saturating_mul(1000)).utc().to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

/// A condition that `column` holds one of `values`.
pub fn one_of<'a>(column: &str, values: impl IntoIterator<Item = &'a str>) -> String {
    format!("{column} IN ({})", values.into_iter().map(quote).join(", "))
}

/// A condition that holds where all of `conditions` do.
pub fn all_of(conditions: impl IntoIterator<Item = String>) -> String {
    let all = conditions.into_iter().join(" AND ");
    if all.is_empty() { "true".into() } else { all }
}

/// The statements of a script, without its comments.
pub fn statements(script: &str) -> Result<Vec<String>> {
    let tokens = tokens(script).map_err(|error| Error::Sql(error.to_string()))?;
    // Comments become blanks and keep their line breaks, so that the first statement's errors name the right line.
    let text = |token: &Token| match token {
        Token::Whitespace(blank) => blank.to_string().replace(|letter| letter != '\n', " "),
        _ => token.to_string(),
    };
    let statements = tokens.split(|token| *token == Token::SemiColon).map(|tokens| tokens.iter().map(text).join(""));
    Ok(statements.filter(|statement| !statement.trim().is_empty()).collect())
}

/// Whether a script ends with a semicolon that is in no string or comment.
pub fn is_complete(script: &str) -> bool {
    let is_last = |tokens: Vec<Token>| {
        tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_))) == Some(&Token::SemiColon)
    };
    tokens(script).is_ok_and(is_last)
}

fn tokens(script: &str) -> Result<Vec<Token>, TokenizerError> {
    Tokenizer::new(&GenericDialect, script).with_unescape(false).tokenize()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        let script = "SELECT 'a;''b' AS \"c;\"; -- d;\nSELECT 2;";
        let statements = statements(script).unwrap();
        assert_eq!(statements.iter().map(|sql| sql.trim()).collect_vec(), ["SELECT 'a;''b' AS \"c;\"", "SELECT 2"]);
        assert!(is_complete(script) && !is_complete("SELECT 'a;") && !is_complete("SELECT 1 -- ;"));
    }
}
