//! Puts a fault into a tool's result.

use callgauge_collector::schema::Validator;
use callgauge_model::FaultKind;
use serde_json::Value as Json;

use super::message::tool_error;
use crate::faults::Effect;

/// `schema` is the tool's output schema, or null.
pub fn apply(kind: FaultKind, result: &mut Json, schema: &Json) {
    let Some(members) = result.as_object_mut() else { return };
    let structured = members.shift_remove("structuredContent");
    let damage = match Effect::of(kind) {
        Effect::Error(message) => return members.extend(tool_error(message).as_object().cloned().unwrap_or_default()),
        Effect::Damage(damage) => damage,
    };
    if let Some(Json::Array(blocks)) = members.get_mut("content") {
        shorten(kind, blocks);
        let is_one_of_several = kind == FaultKind::Truncated && blocks.len() > 1;
        let spared = if is_one_of_several { blocks.len() - 1 } else { 0 };
        blocks[spared..].iter_mut().for_each(|block| damage_block(block, damage));
    }
    // Clients refuse a success that breaks the output schema, so where there is one, the damage keeps to it.
    if let Some(mut structured) = structured.filter(|_| !schema.is_null()) {
        let schema = Validator::new(schema);
        damage_within(&mut structured, "", &|part| damage_tree(kind, damage, part), &schema, 0);
        members.insert("structuredContent".into(), structured);
    }
}

fn shorten(kind: FaultKind, items: &mut Vec<Json>) {
    match kind {
        FaultKind::Empty => items.clear(),
        FaultKind::Truncated => items.truncate(items.len().div_ceil(2)),
        _ => {}
    }
}

fn damage_block(block: &mut Json, damage: fn(&str) -> String) {
    for pointer in ["/text", "/resource/text"] {
        if let Some(Json::String(text)) = block.pointer_mut(pointer) {
            *text = damage(text);
        }
    }
    // Half of an image or a sound is a broken one. It stays base64, which clients check.
    for pointer in ["/data", "/resource/blob"] {
        if let Some(Json::String(data)) = block.pointer_mut(pointer) {
            data.truncate(data.floor_char_boundary(data.len() / 8 * 4));
        }
    }
}

fn damage_tree(kind: FaultKind, damage: fn(&str) -> String, part: &mut Json) {
    match part {
        Json::String(text) => *text = damage(text),
        Json::Number(_) if kind == FaultKind::Empty => *part = 0.into(),
        Json::Array(items) => {
            shorten(kind, items);
            items.iter_mut().for_each(|item| damage_tree(kind, damage, item));
        }
        Json::Object(members) => members.values_mut().for_each(|member| damage_tree(kind, damage, member)),
        _ => {}
    }
}

/// Damages the part of `whole` at `pointer`. If the schema forbids that, it damages each member that it can.
fn damage_within(whole: &mut Json, pointer: &str, damage: &dyn Fn(&mut Json), schema: &Validator, depth: usize) {
    const DEEPEST: usize = 3;
    const MOST_MEMBERS: usize = 32;
    let mut damaged = whole.clone();
    damaged.pointer_mut(pointer).into_iter().for_each(damage);
    if schema.faults(&damaged).is_empty() {
        *whole = damaged;
    } else if let Some(Json::Object(members)) = whole.pointer(pointer).filter(|_| depth < DEEPEST) {
        let escaped = members.keys().take(MOST_MEMBERS).map(|key| key.replace('~', "~0").replace('/', "~1"));
        for key in Vec::from_iter(escaped) {
            damage_within(whole, &format!("{pointer}/{key}"), damage, schema, depth + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_damaged_result_keeps_to_its_output_schema() {
        let schema = json!({"properties": {"state": {"enum": ["paid"]}}, "required": ["state", "street"]});
        let damaged = |kind, schema: &Json| {
            let structured = json!({"state": "paid", "street": "Elm Road", "items": [1, 2, 3, 4]});
            let mut result =
                json!({"content": [{"type": "text", "text": "Elm Road"}], "structuredContent": structured});
            apply(kind, &mut result, schema);
            result
        };
        let emptied = json!({"content": [], "structuredContent": {"state": "paid", "street": "", "items": []}});
        assert_eq!(damaged(FaultKind::Empty, &schema), emptied);
        let cut = json!({"state": "paid", "street": "Elm ", "items": [1, 2]});
        assert_eq!(damaged(FaultKind::Truncated, &schema)["structuredContent"], cut);
        assert_eq!(damaged(FaultKind::Truncated, &Json::Null), json!({"content": [{"type": "text", "text": "Elm "}]}));
        assert!(!damaged(FaultKind::Malformed, &schema).to_string().contains("Elm Road"));
        assert_eq!(damaged(FaultKind::LostReply, &schema), tool_error("Error: the request timed out"));
    }
}
