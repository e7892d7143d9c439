//! Joins the calls whose arguments Gemini streams as `partialArgs`: single values, each with its JSON path.

use bumpalo::Bump;
use serde_json::Value as Json;

use super::fields::map;
use crate::value::{MAX_DEPTH, Value};

/// The same parts, with each call that came in pieces as one.
pub fn joined<'a>(parts: &[Value<'a>], arena: &'a Bump) -> Vec<Value<'a>> {
    let (mut whole, mut open) = (Vec::new(), None);
    for &part in parts {
        let piece = part.get("functionCall");
        let goes_on = piece.get("willContinue") == Value::Bool(true);
        if piece.is_absent() || !(goes_on || open.is_some() || piece.get("partialArgs").is_set()) {
            whole.push(part);
            continue;
        }
        let (_, arguments) = open.get_or_insert((piece, serde_json::json!({})));
        piece.get("partialArgs").items().iter().for_each(|partial| _ = add(arguments, *partial));
        if let Some((first, arguments)) = open.take_if(|_| !goes_on) {
            let arguments = Value::Text(arena.alloc_str(&arguments.to_string())).parsed(arena);
            let call = map([("id", first.get("id")), ("name", first.get("name")), ("args", arguments)], arena);
            whole.push(map([("functionCall", call)], arena));
        }
    }
    whole
}

/// Text is added to what the path has so far.
fn add(arguments: &mut Json, partial: Value) -> Option<()> {
    let mut place = arguments;
    let steps = partial.get("jsonPath").text()?.strip_prefix('$')?.split(['.', '[']).filter(|step| !step.is_empty());
    for step in steps.take(MAX_DEPTH) {
        place = match step.strip_suffix(']').and_then(|index| index.parse::<usize>().ok()) {
            Some(index) => {
                if place.is_null() {
                    *place = Json::Array(Vec::new());
                }
                let items = place.as_array_mut()?;
                items.extend((index == items.len()).then_some(Json::Null));
                items.get_mut(index)?
            }
            None if place.is_null() || place.is_object() => &mut place[step.trim_matches([']', '\'', '"'])],
            None => return None,
        };
    }
    match (place, partial.first_of(&["stringValue", "numberValue", "boolValue"])) {
        (Json::String(text), Value::Text(more)) => text.push_str(more),
        (place, value) if value.is_set() || place.is_null() => *place = serde_json::to_value(value).ok()?,
        _ => {}
    }
    Some(())
}
