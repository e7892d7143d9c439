use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bumpalo::Bump;
use callgauge_model::{Definition, Hash, Redacted, Rule};
use callgauge_store::HashKey;
use serde_json::json;

use super::*;
use crate::schema::ToolListFile;
use crate::value::Value;

/// Made up, and put together here so that no secret scanner takes this file for a leak.
fn made_up(prefix: &str) -> String {
    format!("{prefix}{}", "A1B2C3D4E5F6G7H8J9K0".repeat(2))
}

fn token_with_header(header: &str) -> String {
    format!("{}.{}.sig", URL_SAFE_NO_PAD.encode(header), made_up(""))
}

fn with(settings: &str) -> Privacy {
    Privacy::new(&toml::from_str(settings).unwrap(), &HashKey::from_text("one"))
}

fn define(privacy: &Privacy, description: &str, properties: serde_json::Value) -> Definition {
    let schema = json!({"type": "object", "properties": properties});
    let tool = json!([{"name": "book_visit", "description": description, "inputSchema": schema}]);
    ToolListFile::parse(tool.to_string(), "tools.json".as_ref()).unwrap().definitions(privacy).remove(0)
}

fn is_hash(kept: &Redacted) -> bool {
    kept.parse::<Hash>().is_ok()
}

#[test]
fn equal_values_hash_alike_however_they_are_written() {
    let privacy = with("");
    let hash = |json: &str| privacy.hash_value(Value::Text(json).parsed(&Bump::new()));
    assert_eq!(hash(r#"{"a": 400, "b": [{"x": 1, "y": -0.0}]}"#), hash(r#"{"b":[{"y":0,"x":1e0}],"a":400.0}"#));
    assert_eq!(hash(r#"{"a": 1}"#), privacy.hash_literal(r#"{ "a": 1.0 }"#));
    assert_eq!(privacy.user("42"), privacy.hash_literal("42"));
    let distinct =
        ["400", r#""400""#, "400.5", "[400]", "[[400]]", r#"["a","b"]"#, r#"["ab"]"#, r#"{"a":"b"}"#, "null"];
    assert_eq!(distinct.map(hash).iter().collect::<std::collections::HashSet<_>>().len(), distinct.len());
}

#[test]
fn hashes_depend_on_the_key() {
    assert_ne!(with("").user("ann"), Privacy::new(&Settings::default(), &HashKey::from_text("two")).user("ann"));
}

#[test]
fn credentials_are_found_and_named() {
    for (text, kind) in [
        (format!("key {}", made_up("sk-")), "api_key"),
        (format!(r#"{{"log": "line\n{}"}}"#, made_up("sk_live_")), "api_key"),
        (made_up("AKIA"), "aws_key"),
        (made_up("ghp_"), "github_token"),
        (made_up("xoxb-"), "slack_token"),
        (token_with_header(r#"{"typ":"JWT","alg":"HS256"}"#), "jwt"),
        (made_up("Authorization: Bearer "), "authorization"),
        ("smtp://mailer:tiger-lily@mail.invalid".into(), "url_password"),
        (r#"{\"db_password\": \"tiger-lily\"}"#.into(), "password"),
        (made_up("X-Api-Key: "), "api_key"),
        (made_up("?access_token="), "access_token"),
        (format!("-----BEGIN RSA {} KEY-----\n{}", "PRIVATE", "MIIB".repeat(32)), "private_key"),
    ] {
        assert_eq!(credentials_in(&text), [Redacted::literal(kind)], "{text}");
    }
}

#[test]
fn talk_of_credentials_and_contact_details_are_no_credentials() {
    for text in [
        "password: required",
        r#"{"password": "********", "api_key": "YOUR_API_KEY", "secret": null, "access_token": "${TOKEN}"}"#,
        r#"{"next_page_token": "8f2a91bc77d0", "token_count": 123456}"#,
        "Bearer authentication failed",
        "password = request.form.get('password')",
        "connect(password=password, api_key=os.environ)",
        "see https://example.org:8080/a@b for task-1234567890abcdefgh",
        "ann@example.org, +1 415 555 0100",
    ] {
        assert_eq!(credentials_in(text), [], "{text}");
    }
}

#[test]
fn what_cannot_be_live_is_no_credential_and_is_still_masked() {
    let jwt = token_with_header(r#"{"alg":"HS256"}"#);
    for text in [
        format!("https://files.invalid/a.png?X-Amz-Credential={}%2F2030&X-Amz-Expires=60", made_up("AKIA")),
        format!("https://images.invalid/a.png?jwt={jwt}"),
        format!(r#"{{"launch_params": "{jwt}"}}"#),
        format!("<html><script>search({{api_key: '{}'}})</script>", made_up("")),
        made_up("sk_test_"),
        made_up("PUBLIC_API_KEY="),
        "password: 'simple123'".into(),
        "password: 'P@ssw0rd!7'".into(),
        "client_secret: CLIENT_SECRET_V27".into(),
        "password = settings.tiger_lily".into(),
        "postgres://shop:tiger-lily@localhost/shop".into(),
    ] {
        assert_eq!(credentials_in(&text), [], "{text}");
        assert!(super::secrets::masked(&text).contains("<secret>"), "{text}");
    }
}

#[test]
fn a_token_without_a_jwt_header_is_no_credential_and_is_still_masked() {
    let (privacy, tracking) = (with(""), token_with_header(r#"{"v":"1"}"#));
    assert_eq!(credentials_in(&format!("https://shop.invalid/item?dib={tracking}")), []);
    assert!(is_hash(&privacy.id(&tracking)));
    assert_eq!(privacy.template(&format!("{tracking} not found"), "", None).as_str(), "<secret> not found");
}

#[test]
fn a_name_with_anything_private_in_it_becomes_its_hash() {
    let privacy = with("");
    let long = "a".repeat(129);
    for name in [
        "ann@example.org",
        "chat-ann%40example.org",
        "+44 20 7946 0958",
        "sms:415-555-0100",
        "call-+14155550100",
        "4111 1111 1111 1111",
        "card_4111111111111111",
        "078-05-1120",
        "DE89 3704 0044 0532 0130 00",
        "/cb?code=abc",
        "two\nlines",
        "please find the order that my sister made last week",
        &made_up("ghp_"),
        &long,
    ] {
        assert_eq!(privacy.id(name), privacy.hashed(name), "{name}");
        assert_eq!(privacy.name(name), privacy.hashed(name), "{name}");
    }
}

#[test]
fn ordinary_names_and_ids_stay() {
    let privacy = with("");
    for name in [
        "41111111-1111-1111-1111-111111111111",
        "123e4567-4111-1111-1111-1111a6614174",
        "run-1790000000000",
        "2027-01-01T10:00:00+01:00",
        "1.4.2+20270101",
        "model-3@20270101",
        "@scope/package",
        "dGhyZWFk==",
        "Senior Research Analyst",
        "注文を探す",
    ] {
        assert_eq!(privacy.id(name).as_str(), name);
    }
    assert!(is_hash(&with("hash_ids = true").id("ticket-42")));
    assert_eq!(privacy.tool_name("shop.get-order").as_str(), "shop.get-order");
    for odd in ["'; DROP TABLE calls; --", "<script>alert(1)</script>", "=cmd()"] {
        assert_eq!(privacy.tool_name(odd).as_str(), odd);
    }
    for call in ["get_order('A-17')", "find<name>Zuleika</name>", r#"{"name": "find", "who": "Zuleika"}"#] {
        assert!(is_hash(&privacy.tool_name(call)), "{call}");
    }
}

#[test]
fn a_flood_of_one_kind_of_name_hashes_only_new_names_of_that_kind() {
    let privacy = with("");
    for number in 0..distinct::MAX_DISTINCT {
        assert!(privacy.agent_name(&format!("t{number}"), false).starts_with('t'));
    }
    assert!(is_hash(&privacy.agent_name("one_more", false)));
    assert_eq!([privacy.agent_name("t7", false).as_str(), privacy.name("2.0.0").as_str()], ["t7", "2.0.0"]);
    assert!(privacy.is_plain_tool_name("one_more"));
}

#[test]
fn an_agents_name_stays_in_any_script_and_a_prompt_in_its_place_does_not() {
    let privacy = with("");
    let kept = |name: &str, from_span_name| privacy.agent_name(name, from_span_name).as_str() == name;
    for name in ["refund_agent", "Triage Agent", "My Research Agent", "агент_поддержки", "请假助手", "ผู้ช่วยฝ่ายขาย"]
    {
        assert!(kept(name, true) && kept(name, false), "{name}");
    }
    for name in [
        "Senior Travel Concierge",
        "customer support triage",
        "订单客服",
        "/root",
        "Head of Customer Success",
        "Local Expert at this city",
        "agente de soporte",
        "مساعد خدمة العملاء",
    ] {
        assert!(kept(name, false), "{name}");
    }
    for prompt in [
        "close my account",
        "Quiero cerrar mi cuenta hoy",
        "let me talk to an agent",
        "I_want_to_close_my_account",
        "查询王芳的化验结果并发送到她家",
        "ฉันต้องการยกเลิกบัญชี",
        "注文をキャンセルしてください",
        "주문을 취소해 주세요",
        "Отмени заказ Ивана Петрова",
        "отмени мой заказ",
        "أريد إلغاء حسابي",
        "Kündige das Konto von Hans Gruber",
        "Tell the manager Zuleika has left",
        "Close The Account Of Zuleika",
        "close_the_account_of_zuleika",
        "查王芳的病历",
    ] {
        assert!(!kept(prompt, true) && !kept(prompt, false), "{prompt}");
    }
    assert!(!kept("取消订单", true) && !kept("ยกเลิกบัญชี", true));
}

#[test]
fn a_spans_name_loses_a_prompt_even_of_ordinary_words() {
    let privacy = with("");
    for (name, subject, template) in [
        ("invoke_agent Senior Travel Concierge", "Senior Travel Concierge", "invoke_agent Senior Travel Concierge"),
        ("MCP send tools/call get_order", "", "MCP send tools/call get_order"),
        ("GET /orders/17?full=1", "", "GET <path>"),
        ("check inventory", "", "check inventory"),
        ("close my account", "", "<text>"),
        ("agent run cancel the second order today", "", "agent run <text>"),
        ("desk.I was not paid.execute", "desk", "<text>"),
        ("i-want-my-card-blocked", "", "<text>"),
    ] {
        assert_eq!(privacy.span_name(name, subject).as_str(), template);
    }
}

#[test]
fn an_inferred_id_stays_only_where_a_generator_plainly_made_it() {
    let (privacy, uuid) = (with(""), "0b5e7a52-91c4-4d0e-8f3a-6c1d2e9b7a40");
    for id in [uuid, &format!("{uuid}########2"), &uuid.replace('-', ""), "thread_Xk29fLq0PzR7mW4tB8nYc1Ve"] {
        assert_eq!(privacy.inferred_id(id).as_str(), id);
    }
    for id in [
        "s-1",
        "kim",
        "kim:2027-01-02",
        &format!("kim-{uuid}"),
        "kimberly1798888888000",
        "15550100777123456",
        "AnnLeeAtAcmeDotCom",
        &URL_SAFE_NO_PAD.encode("ann.lee@example.org"),
    ] {
        assert_eq!(privacy.inferred_id(id), privacy.hashed(id), "{id}");
    }
}

#[test]
fn tokens_in_addresses_and_passwords_in_defaults_are_masked() {
    let privacy = with("");
    for (text, masked) in [
        (made_up("https://hooks.invalid/services/"), "https://hooks.invalid/services/<secret>"),
        ("hooks.invalid/0b5e7a52-91c4-4d0e-8f3a-6c1d2e9b7a40/run".into(), "hooks.invalid/<secret>/run"),
        ("https://maps.invalid/find?q=pier&key=tigerlily".into(), "https://maps.invalid/find?q=pier&key=<secret>"),
        ("jdbc:oracle:thin:app/tigerlily@db".into(), "jdbc:oracle:thin:app/<secret>@db"),
        ("curl -u app:tigerlily db".into(), "curl -u app:<secret> db"),
        ("mysql -uapp -ptigerlily".into(), "mysql -uapp -p<secret>"),
        (made_up("Use the key "), "Use the key <secret>"),
        ("Server=db;Pw=tiger-lily;".into(), "Server=db;Pw=<secret>;"),
        ("app:tigerlily@tcp(db)/shop".into(), "app:<secret>@tcp(db)/shop"),
    ] {
        assert_eq!(secrets::masked(&text), masked);
        assert!(is_hash(&privacy.name(&text)), "{text}");
    }
    for text in [
        "https://json-schema.org/draft/2020-12/schema",
        "/models/Llama-3.1-8B-Instruct",
        "sort by key=name",
        "the key identifies a row",
    ] {
        assert_eq!(secrets::masked(text), text);
    }
    let default = |name: &str, default: &str| {
        define(&privacy, "", json!({name: {"default": default}})).input_schema.unwrap().contains(default)
    };
    assert!(!default("db_pass", "tigerlily") && !default("login", "T1gerLily") && !default("seal", &made_up("")));
    assert!(default("tone", "friendly") && default("key", "Enter") && default("since", "2027-01-01T00:00:00Z"));
    let nested = json!({"headers": {"default": {"X-Auth": "tigerlily"}}, "seals": {"default": ["T1gerLily"]},
        "pin": {"default": 482913}, "pw": {"examples": ["T1gerLily"]}, "auth": {"const": "T1gerLily"},
        "pass": {"default": "wild tigerlily"}, "sku": {"examples": ["Ab12Cd34"]}, "limit": {"default": 5000}});
    let nested = define(&privacy, "", nested);
    let schema = nested.input_schema.unwrap();
    assert!(nested.altered && schema.matches(SECRET).count() == 6, "{schema}");
    assert!(schema.contains("Ab12Cd34") && schema.contains("5000"), "{schema}");
}

#[test]
fn undeclared_parameters_stay_only_where_they_look_like_identifiers() {
    let privacy = with("");
    for name in ["colour", "orderId", "line_2", "Bucket", "PAGE_SIZE", "$filter", "iata_code", "q", "maxQty"] {
        assert_eq!(privacy.parameter(name, false).as_str(), name);
    }
    for name in
        ["Zuleika", "ZULEIKA", "zuleika", "ann_lee", "hiv_positive", "ann_lee_3668", "A-17", "two words", "example.org"]
    {
        assert!(is_hash(&privacy.parameter(name, false)), "{name}");
    }
    assert_eq!(privacy.parameter("Zuleika", true).as_str(), "Zuleika");
}

#[test]
fn what_an_error_calls_a_parameter_stays_only_where_it_cannot_be_a_value() {
    let privacy = with("");
    let words = Words::of_definition(&define(&privacy, "", json!({"guests": {"properties": {"age": {}}}})));
    let path = |path, rule, said, definition| {
        let fault = crate::failure::Fault { parameter: Some(path), rule };
        privacy.faults_in_error(&[fault], said, definition).remove(0).parameter.unwrap_or_default().to_string()
    };
    assert_eq!(path("guests[].zuleika.age", Rule::Type, "", Some(&words)), "guests[].*.age");
    assert_eq!(path("dosage", Rule::Required, "missing: dosage", None), "dosage");
    assert_eq!(path("iata_code", Rule::Pattern, "bad iata_code", None), "iata_code");
    assert_eq!(path("zuleika", Rule::Enum, "invalid zuleika", None), "");
    assert_eq!(path("zuleika", Rule::Required, "missing: zuleika@example.org", None), "");
    assert_eq!(path("zuleika", Rule::UnknownParameter, "unknown: zuleika", None), "");
    assert_eq!(path("guets", Rule::UnknownParameter, "unknown: guets", Some(&words)), "guets");
    assert_eq!(path("Zuleika", Rule::Required, "missing: Zuleika", None), "");
}

#[test]
fn an_error_type_stays_only_where_it_looks_like_one() {
    let privacy = with("");
    for name in ["httpx.ConnectError", "-32602", "ORA-00942", "42P01", "ENOENT", "order_not_found", "Not Found"] {
        assert_eq!(privacy.error_name(name, None).as_str(), name);
    }
    for name in
        ["Zuleika", "no_patient_zuleika", "90210", "4821", "AB-1234", "close my account", "Zuleika had an Error"]
    {
        assert!(is_hash(&privacy.error_name(name, None)), "{name}");
    }
}

#[test]
fn templates_keep_ordinary_words_and_nothing_else() {
    let privacy = with("");
    for (text, template) in [
        ("Payment method gift_card_7504 not found", "payment method <id> not found"),
        ("No patient Odalys Anne Thistlewood", "no patient <word> <word>"),
        ("GET https://api.invalid/o?key=abc gave 503", "GET <url> gave <number>"),
        ("can't open '/tmp/it's mine' or \"a valid name\"", "can't open <text> or <text>"),
        (r"ENOENT: no such file /home/ann/notes, C:\Users\ann", "ENOENT: no such file <path>, <path>"),
        ("ValueError: order_id must be positive", "ValueError: order_id must be positive"),
        ("mail to ann@example.org failed: password=open.sesame", "mail to <contact> failed: password=<secret>"),
        ("'int' object has no attribute 'Int'", "'int' object has no attribute <text>"),
        ("unclosed 'quote with ordinary words", "unclosed <text>"),
        ("患者が見つかりません\0\u{1b}", "<word>"),
        ("Will Mark Grant, James Jones: diagnosis pregnant", "<word> <word>, <word> <word>: <word> <word>"),
    ] {
        assert_eq!(privacy.template(text, "", None).as_str(), template);
    }
    assert_eq!(privacy.template("chat gpt-4o tools/call", "gpt-4o-2027", None).as_str(), "chat gpt-4o tools/call");
    assert!(privacy.template(&"not found ".repeat(100_000), "", None).len() <= 201);
    assert_eq!(with("words = ['Gizmo']").template("no gizmo left", "", None).as_str(), "no gizmo left");
}

#[test]
fn a_definition_lends_its_words_but_not_its_values_or_examples() {
    let privacy = with("");
    let properties = json!({"reason": {"enum": ["medical"], "description": "medical or not, as for Noah or 'mia'"}});
    let words = Words::of_definition(&define(&privacy, "Books a dentist.", properties));
    let template = privacy.template("'reason' medical: no dentist for noah, mia", "book_visit", Some(&words));
    assert_eq!(template.as_str(), "'reason' <word>: no dentist for <word>, <word>");
}

#[test]
fn only_known_or_allowed_attributes_stay_in_clear() {
    let privacy = with("allow_attributes = ['tenant', 'app.*', 'user.*']");
    let clear =
        |key: &str, value| privacy.attribute(&mut privacy.attribute_key(key), value).value.map(|it| it.to_string());
    assert_eq!(clear("http.route", Value::Text("/orders/{id}")).as_deref(), Some("/orders/{id}"));
    assert_eq!(clear("gen_ai.request.temperature", Value::Float(0.5)).as_deref(), Some("0.5"));
    assert_eq!(clear("app.plan", Value::Text("gold")).as_deref(), Some("gold"));
    assert_eq!(clear("gen_ai.workflow.name", Value::Text("Agent workflow")).as_deref(), Some("Agent workflow"));
    for (key, value) in [
        ("traceloop.workflow.name", "please close my account"),
        ("note", "text"),
        ("gen_ai.request.extra_body", "text"),
        ("tenant", "ann@example.org"),
        ("app.api_key", "abc"),
        ("user.id", "17"),
    ] {
        let attribute = privacy.attribute(&mut privacy.attribute_key(key), Value::Text(value));
        assert_eq!((attribute.value, attribute.hash), (None, Some(privacy.hash_literal(value))), "{key}");
    }
    let key = |key: &str| privacy.attribute(&mut privacy.attribute_key(key), Value::Int(1)).key;
    assert!(
        [
            "cart.Zuleika.total",
            "cart.zuleika.total",
            "ann.lee",
            "zuleika",
            "cart.4711.total",
            "10.2.3.4",
            "app.card was blocked"
        ]
        .map(key)
        .iter()
        .all(is_hash)
    );
    for name in ["acme.tool.args", "com.acme.plan", "app.zorblax"] {
        assert_eq!(key(name).as_str(), name);
    }
}

#[test]
fn opted_in_parameters_still_pass_the_scan() {
    let privacy = with("keep_parameters = ['shop.refund.reason', 'currency']");
    let kept = |tool, name, text| privacy.parameter_value(tool, name, Value::Text(text)).is_some();
    assert!(kept("shop.refund", "reason", "late") && kept("any", "currency", "EUR"));
    assert!(!kept("other", "reason", "late") && !kept("shop.refund", "reason", "ask ann@example.org"));
}

#[test]
fn a_definition_is_altered_only_where_masking_changes_its_verdicts() {
    let privacy = with("");
    let annotated = json!({"token": {"default": "tiger-lily"}, "to": {"description": "as in ann@example.org"}});
    let annotated = define(&privacy, &made_up("Uses sk-"), annotated);
    assert_eq!((annotated.description.as_deref(), annotated.altered), (Some("Uses <secret>"), false));
    let schema = r#"{"type":"object","properties":{"token":{},"to":{"description":"as in <contact>"}}}"#;
    assert_eq!(annotated.input_schema.as_deref(), Some(schema));

    let listed = define(&privacy, "", json!({"to": {"enum": ["ann@example.org"]}}));
    assert!(listed.altered && !listed.input_schema.unwrap().contains("ann"));
}

#[test]
fn listed_values_can_be_dropped_and_parameters_named_like_them_stay() {
    let properties = json!({"default": {"type": "string", "enum": ["Ann"], "examples": ["Ann"]}});
    let dropped = define(&with("drop_listed_values = true"), "", properties.clone());
    let schema = r#"{"type":"object","properties":{"default":{"type":"string"}}}"#;
    assert_eq!((dropped.input_schema.as_deref(), dropped.altered), (Some(schema), true));
    let whole = define(&with(""), "", properties);
    assert!(whole.hash != dropped.hash && whole.schema_hash == dropped.schema_hash);
}
