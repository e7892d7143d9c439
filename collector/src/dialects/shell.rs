//! One form for what a shell tool returns, however its agent frames it.

use bumpalo::Bump;

use crate::value::Value;

/// Makes a result of a program's output and its exit code. The code then decides whether the call failed.
pub fn result<'a>(exit_code: i64, output: Value<'a>, arena: &'a Bump) -> Value<'a> {
    Value::Map(arena.alloc([("exit_code", Value::Int(exit_code)), ("output", output)]))
}

pub fn succeeded(result: Value) -> bool {
    result.get("exit_code") == Value::Int(0)
}
