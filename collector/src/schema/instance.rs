//! Lets `jsonschema` read a [`Value`] where it lies, within a budget.

use std::borrow::Cow;
use std::cell::Cell;
use std::slice::Iter;

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, cmp};

use crate::value::Value;

pub(super) struct Borrowed;

/// A value with a budget of steps, called fuel. A validator cannot be stopped, so once the fuel is spent, containers
/// read as empty. That soon ends the check, and its verdict is thrown away.
#[derive(Clone, Copy)]
pub(super) struct Instance<'a> {
    pub value: &'a Value<'a>,
    pub fuel: &'a Cell<usize>,
}

impl<'a> Instance<'a> {
    fn spend(&self, cost: usize) -> bool {
        self.fuel.set(self.fuel.get().saturating_sub(cost + 1));
        self.fuel.get() > 0
    }

    fn child(self, value: &'a Value<'a>) -> Self {
        Self { value, ..self }
    }
}

fn size(value: &Value) -> usize {
    match value {
        Value::Text(text) => 1 + text.len() / 64,
        Value::List(items) => 1 + items.iter().map(size).sum::<usize>(),
        Value::Map(entries) => 1 + entries.iter().map(|(_, value)| size(value)).sum::<usize>(),
        _ => 1,
    }
}

impl Json for Borrowed {
    type Node<'a> = Instance<'a>;
    type PreparedKey = Box<str>;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Box<str> {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, f: impl FnOnce(Instance<'_>) -> T) -> T {
        f(Instance { value: &Value::Text(string), fuel: &Cell::new(usize::MAX) })
    }
}

impl<'a> Node<'a, Borrowed> for Instance<'a> {
    type Object = Self;
    type Array = Self;
    type Number = serde_json::Number;

    fn as_object(&self) -> Option<Self> {
        matches!(self.value, Value::Map(entries) if self.spend(entries.len())).then_some(*self)
    }

    fn as_array(&self) -> Option<Self> {
        matches!(self.value, Value::List(items) if self.spend(items.len())).then_some(*self)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        match *self.value {
            Value::Text(text) => self.spend(text.len() / 64).then_some(text.into()),
            Value::Bytes(bytes) => Some(String::from_utf8_lossy(bytes)),
            _ => None,
        }
    }

    fn as_number(&self) -> Option<serde_json::Number> {
        match *self.value {
            Value::Int(number) => Some(number.into()),
            Value::Float(number) => serde_json::Number::from_f64(number),
            _ => None,
        }
    }

    fn as_boolean(&self) -> Option<bool> {
        if let Value::Bool(flag) = self.value { Some(*flag) } else { None }
    }

    fn is_null(&self) -> bool {
        self.json_type() == JsonType::Null
    }

    fn json_type(&self) -> JsonType {
        match self.value {
            Value::Bool(_) => JsonType::Boolean,
            Value::Int(_) => JsonType::Number,
            Value::Float(number) if number.is_finite() => JsonType::Number,
            // JSON has no NaN or infinity, and serialisers write null for them.
            Value::Absent | Value::Null | Value::Float(_) => JsonType::Null,
            Value::Text(_) | Value::Bytes(_) => JsonType::String,
            Value::List(_) => JsonType::Array,
            Value::Map(_) => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &serde_json::Value) -> bool {
        self.value.text().map_or_else(|| cmp::equal(&self.to_value(), expected), |text| expected == text)
    }

    fn to_value(&self) -> Cow<'a, serde_json::Value> {
        let affordable = self.fuel.get() > 0 && self.spend(size(self.value));
        Cow::Owned(affordable.then(|| serde_json::to_value(self.value).ok()).flatten().unwrap_or_default())
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(std::ptr::from_ref(self.value).addr()))
    }
}

/// The members of a map or the items of a list.
pub(super) struct Children<'a, T>(Instance<'a>, Iter<'a, T>);

impl<'a> Iterator for Children<'a, (&'a str, Value<'a>)> {
    type Item = (&'a str, Instance<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.1.next().map(|(name, value)| (*name, self.0.child(value)))
    }
}

impl<'a> Iterator for Children<'a, Value<'a>> {
    type Item = Instance<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        self.1.next().map(|value| self.0.child(value))
    }
}

impl<'a> Object<'a, Borrowed> for Instance<'a> {
    type Node = Self;
    type MemberName = &'a str;
    type MembersIter = Children<'a, (&'a str, Value<'a>)>;

    fn len(&self) -> usize {
        self.value.entries().len()
    }

    fn get(&self, key: &Box<str>) -> Option<Self> {
        self.members().find_map(|(name, member)| (name == &**key).then_some(member))
    }

    fn members(&self) -> Self::MembersIter {
        Children(*self, self.value.entries().iter())
    }
}

impl<'a> Array<'a, Borrowed> for Instance<'a> {
    type Node = Self;
    type ElementsIter = Children<'a, Value<'a>>;

    fn len(&self) -> usize {
        self.value.items().len()
    }

    fn elements(&self) -> Self::ElementsIter {
        Children(*self, self.value.items().iter())
    }
}
