use bumpalo::Bump;
use callgauge_model::Definition;
use callgauge_store::HashKey;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::check::Schema;
use super::shapes::Listed;
use super::*;
use crate::privacy::Privacy;
use crate::value::{Value, parse_json};

fn definitions(text: &str) -> Result<Vec<Definition>, String> {
    let list = ToolListFile::parse(text.into(), "tools.json".as_ref()).map_err(|error| error.to_string())?;
    Ok(list.definitions(&Privacy::new(&Default::default(), &HashKey::from_text("key"))))
}

/// Each fault as `path rule expected`; `None` where the schema cannot say.
fn faults(schema: Json, value: Json) -> Option<Vec<String>> {
    let (arena, text) = (Bump::new(), value.to_string());
    let schema = schema.to_string();
    let schema = keywords::standardised(parse_json(&schema, &arena).unwrap(), &arena);
    let faults = Schema::new(&Default::default(), &json!(schema).to_string())
        .check(parse_json(&text, &arena).unwrap(), text.len())?;
    let step = |step: &Step| match step {
        Step::Declared(name) | Step::Extra(name) => format!(".{name}"),
        Step::MapKey => ".*".into(),
        Step::Item => "[]".into(),
    };
    let line = |it: &Fault| format!("{} {} {}", it.path.iter().map(step).join(""), it.rule, it.expected.join("|"));
    Some(faults.iter().map(|fault| line(fault).trim().to_owned()).sorted().collect())
}

fn faults_of_one(property: Json, value: Json) -> Vec<String> {
    faults(json!({"properties": {"a": property}}), json!({"a": value})).unwrap()
}

#[test]
fn every_providers_shape_gives_the_same_definition() {
    let schema = json!({"type": "object", "properties": {"id": {"type": "string"}}});
    let upper = json!({"type": "OBJECT", "properties": {"id": {"type": "STRING", "enum": null}}});
    let tool = |key: &str, schema: &Json| json!({"name": "find", "description": "Finds.", key: schema});
    let mcp = tool("inputSchema", &schema);
    let expected = definitions(&json!({"tools": [mcp]}).to_string()).unwrap();
    assert_eq!(expected[0].input_schema.as_deref(), Some(schema.to_string().as_str()));
    for shape in [
        json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [mcp]}}),
        json!([{"type": "function", "function": tool("parameters", &schema)}]),
        json!({"model": "any", "tools": [tool("input_schema", &schema)]}),
        json!([{"functionDeclarations": [tool("parameters", &upper)]}]),
        json!({"toolConfig": {"tools": [{"toolSpec": tool("inputSchema", &json!({"json": schema}))}]}}),
        json!([tool("inputSchema", &json!({"jsonSchema": schema}))]),
        json!({"function_tools": [tool("parameters_json_schema", &schema)]}),
        json!([tool("parameters", &json!(schema.to_string())).to_string()]),
        json!({"find": {"description": "Finds.", "parameters": schema}}),
        json!({"shop": {"tools": [mcp]}}),
        mcp.clone(),
    ] {
        assert_eq!(definitions(&format!("{shape:#}")).as_ref(), Ok(&expected), "{shape}");
    }
}

#[test]
fn a_file_may_hold_pages_trailing_commas_or_names_alone() {
    let names = |text: &str| definitions(text).unwrap().iter().map(|tool| tool.tool.to_string()).join(" ");
    assert_eq!(
        names("{\"tools\": [{\"name\": \"a\"}], \"nextCursor\": \"2\"}\r\n{\"tools\": [{\"name\": \"b\"}]}"),
        "a b"
    );
    assert_eq!(names("[{'name': 'a', 'strict': True,},]"), "a");
    assert_eq!(names(r#"["a", "b"]"#), "a b");
}

#[test]
fn a_file_that_is_no_tool_list_is_refused_with_the_cause() {
    assert!(definitions("[\n{\"name\": \"a\"}\n oops]").unwrap_err().contains("tools.json is not JSON: line 3"));
    for text in ["", "[]", r#"{"mcpServers": {"shop": {"command": "run"}}}"#, r#"{"name": "a-package"}"#] {
        assert!(definitions(text).unwrap_err().contains("holds no tool definitions"), "{text}");
    }
}

#[test]
fn a_list_that_cannot_be_read_whole_keeps_what_it_can_and_says_so() {
    let arena = Bump::new();
    for (text, names) in [
        (r#"[{"name": "a"}, {"name": "b"}, {"name": "c", "descr"#, "a b"),
        (r#"[{"name": "a"}, {"type": "mcp", "server_label": "shop"}]"#, "a"),
        ("__REDACTED__", ""),
    ] {
        let listed = Listed::of(Value::Text(text), &arena);
        assert_eq!((listed.tools.iter().map(|tool| tool.name).join(" ").as_str(), listed.incomplete), (names, true));
    }
}

#[test]
fn each_fault_names_its_path_its_rule_and_what_was_expected() {
    let leg = json!({"properties": {"date": {"format": "date"}}, "required": ["to"]});
    let schema = json!({"additionalProperties": false, "$defs": {"leg": leg}, "properties": {
        "legs": {"items": {"$ref": "#/$defs/leg"}, "maxItems": 1},
        "seats": {"additionalProperties": {"type": "integer", "minimum": 1}},
        "cabin": {"enum": ["economy", "business"]},
        "code": {"pattern": "^[A-Z]+$"},
        "none": {"additionalProperties": false},
    }});
    let value = json!({"legs": [{"date": "soon"}, {"date": "later"}], "seats": {"cabin": 0, "7": "two"},
        "cabin": "first", "code": "x", "colour": 1, "none": {"some": 1}});
    let expected = [
        ".cabin enum economy|business",
        ".code pattern ^[A-Z]+$",
        ".colour unknown_parameter",
        ".legs length length <= 1",
        ".legs[].date format date",
        ".legs[].to required",
        ".none.some unknown_parameter",
        ".seats.* range >= 1",
        ".seats.* type integer",
    ];
    assert_eq!(faults(schema, value).unwrap(), expected);
}

#[test]
fn under_alternatives_the_closest_branch_gives_the_fault() {
    let optional = json!({"anyOf": [{"not": {}}, {"type": "null"}, {"type": "integer", "minimum": 1}]});
    assert_eq!(faults_of_one(optional.clone(), json!(0)), [".a range >= 1"]);
    assert_eq!(faults_of_one(optional, json!("1")), [".a type null|integer"]);
    assert_eq!(faults_of_one(json!({"oneOf": [{"const": "x"}, {"const": "y"}]}), json!("z")), [".a enum x|y"]);
    let kind = |tag: &str, required: Json| json!({"properties": {"kind": {"const": tag}}, "required": required});
    let tagged = json!({"oneOf": [kind("cash", json!([])), kind("card", json!(["number", "expiry"]))]});
    assert_eq!(faults_of_one(tagged.clone(), json!({"kind": "card"})), [".a.expiry required", ".a.number required"]);
    assert_eq!(faults_of_one(tagged, json!({"kind": "gold"})), [".a.kind enum cash|card"]);
}

#[test]
fn five_formats_are_enforced_in_every_draft_and_no_others() {
    for draft in ["http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema", "urn:own"] {
        for (format, enforced) in
            [("date", 1), ("time", 1), ("date-time", 1), ("email", 1), ("uuid", 1), ("uri", 0), ("ipv4", 0), ("own", 0)]
        {
            let found = faults(json!({"$schema": draft, "format": format}), json!("not so"));
            assert_eq!(found.map(|faults| faults.len()), Some(enforced), "{draft} {format}");
        }
    }
}

#[test]
fn older_and_providers_keywords_are_understood() {
    assert_eq!(faults_of_one(json!({"items": [{"type": "string"}]}), json!([1])), [".a[] type string"]);
    assert_eq!(faults_of_one(json!({"type": "STRING", "enum": ["x"], "nullable": true}), Json::Null), [""; 0]);
    assert_eq!(faults_of_one(json!({"min_items": "1"}), json!([])), [".a length length >= 1"]);
    assert_eq!(faults_of_one(json!({"minimum": "0.5"}), json!(0)), [".a range >= 0.5"]);
    assert_eq!(faults_of_one(json!({"type": "integer"}), json!(400.0)), [""; 0]);
}

#[test]
fn a_look_around_is_checked_on_small_values_only() {
    let schema = json!({"pattern": r"^(?!\.)(?!.*\.\.)[a-z.]+(?<!x)$"});
    assert_eq!(faults(schema.clone(), json!("a..b")).unwrap().len(), 1);
    assert_eq!(faults(schema, json!("a".repeat(20_000))), None);
}

#[test]
fn a_schema_that_does_not_compile_checks_nothing() {
    for schema in [
        json!({"type": "any"}),
        json!({"pattern": "("}),
        json!({"$ref": "#/$defs/missing"}),
        json!({"$ref": "other.json"}),
        json!({"allOf": [{"$ref": "#"}]}),
    ] {
        assert_eq!(faults(schema.clone(), json!(1)), None, "{schema}");
    }
}

fn chain(links: usize, link: impl Fn(Json) -> Json) -> Json {
    let reference = |at: usize| json!({"$ref": format!("#/$defs/{at}")});
    let links = (0..links).map(|at| link(reference(at + 1))).chain([json!({"type": "string"})]);
    json!({"$ref": "#/$defs/0", "$defs": Json::from_iter(links.enumerate().map(|(at, it)| (at.to_string(), it)))})
}

#[test]
fn a_check_that_would_take_for_ever_gives_no_verdict() {
    assert_eq!(faults(chain(14, |next| json!({"allOf": [next, next, next, next]})), json!(1)), None);
    let branch = json!({"type": "object", "properties": {"a": {"$ref": "#"}}});
    let nested = (0..60).fold(json!(1), |inner, _| json!({"a": inner}));
    assert_eq!(faults(json!({"anyOf": [branch, branch, branch]}), nested), None);
}

#[test]
fn long_chains_of_references_do_not_overflow_the_stack() {
    let link = |next| (0..20).fold(next, |inner, _| json!({"properties": {"a": inner}}));
    assert_eq!(faults(chain(200, link), json!({})), Some(Vec::new()));
    assert_eq!(faults(chain(5000, |next| json!({"items": next})), json!([])), Some(Vec::new()));
}

#[test]
fn a_large_value_is_checked_in_full() {
    let mut rows = vec![json!({"n": 1}); 50_000];
    rows.push(json!({"n": "one"}));
    assert_eq!(faults(json!({"items": {"properties": {"n": {"type": "integer"}}}}), json!(rows)).unwrap().len(), 1);
}

fn any_value() -> impl Strategy<Value = Json> {
    let leaf = prop::sample::select(vec![json!(null), json!(true), json!(1), json!(1.0), json!(2.5), json!("a")]);
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(|items| json!(items)),
            prop::collection::btree_map("[ab]", inner, 0..3).prop_map(|members| json!(members)),
        ]
    })
}

fn any_schema() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        prop::sample::select(vec!["null", "integer", "number", "string", "array", "object"])
            .prop_map(|name| json!({"type": name})),
        any_value().prop_map(|value| json!({"enum": [value, "b"]})),
        Just(json!({"minimum": 2, "minLength": 2, "uniqueItems": true, "required": ["a"]})),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let keyword = prop::sample::select(vec!["items", "not", "contains", "propertyNames", "additionalProperties"]);
        prop_oneof![
            (keyword, inner.clone()).prop_map(|(keyword, schema)| json!({keyword: schema})),
            inner.clone().prop_map(|schema| json!({"properties": {"a": schema}, "additionalProperties": false})),
            ("(any|all|one)Of", inner.clone(), inner).prop_map(|(keyword, one, two)| json!({keyword: [one, two]})),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn borrowed_values_get_the_verdicts_that_owned_ones_do(schema in any_schema(), value in any_value()) {
        let expected = jsonschema::is_valid(&schema, &value);
        prop_assert_eq!(faults(schema, value).map(|faults| faults.is_empty()), Some(expected));
    }
}
