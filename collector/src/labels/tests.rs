use callgauge_model::{AnchorKind, Entry, LabelField, RunPlace, SpanId, TraceId};
use callgauge_store::{Batch, HashKey};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use strum::VariantArray;

use super::batch::Matched;
use super::join::Match;
use super::stated::Stated;
use super::template::as_text_cell;
use super::text::LONGEST;
use super::*;
use crate::privacy::{Privacy, Settings};
use crate::value::Value;

const CLEAN: &str = r#"{"run_id": "a", "success": true, "expected_tools": ["get_order", "refund_order"]}
{"task_id": "7", "success": false, "expected_tools": []}"#;

fn stated(text: impl AsRef<[u8]>) -> Vec<Stated> {
    parse(text.as_ref()).unwrap().labels.sorted().map(|label| label.unwrap().1).collect()
}

fn labels(text: impl AsRef<[u8]>) -> Vec<Stated> {
    stated(text).into_iter().map(|label| Stated { line: 0, given: Default::default(), ..label }).collect()
}

fn error(text: impl AsRef<[u8]>) -> String {
    parse(text.as_ref()).err().unwrap().to_string()
}

fn matched(stated: Stated, run: Option<Match>) -> Matched {
    Matched { stated, nanos: 1, run, task: None }
}

fn privacy(hash_ids: bool) -> Privacy {
    Privacy::new(&Settings { hash_ids, ..Settings::default() }, &HashKey::from_text("one"))
}

#[test]
fn files_as_people_save_them_give_the_clean_files_labels() {
    let clean = labels(CLEAN);
    let expected_tools = Some(vec!["get_order".into(), "refund_order".into()]);
    assert_eq!(clean[0], Stated { run_id: Some("a".into()), success: Some(true), expected_tools, ..Stated::default() });
    assert_eq!((clean[1].task_id.as_deref(), &clean[1].expected_tools), (Some("7"), &Some(vec![])));
    for text in [
        "run_id,task_id,success,expected_tools\na,,true,\"get_order,refund_order\"\n,7,false,none",
        "\u{feff}sep=;\r\nRun ID;Task ID;Success;Expected tools;;\r\n;;;;;\r\na;;WAHR;get_order, refund_order;;\r\n;7;FALSCH;[];;",
        "Labels, by run_id\n\n\trunId\ttaskId\tsuccess\texpectedTools\n0\ta\t\t1.0\t['get_order', 'refund_order']\n1\t\t7\t0\tNone",
        "success, expected_tools, task_id, run_id\r Yes , get_order refund_order, , =\"a\"\r# checked twice\r no, none, '7",
        "run_id,task_id,success,expected_tools\na,,pass,\"get_order\nrefund_order\"\nrun_id,task_id,success,expected_tools\n,7,fail,[]\nb,,n/a,-",
        r#"[{"runId": "a", "task_id": null, "success": "yes", "expected_tools": "get_order; refund_order"},
            // from last week
            {"run_id": "", "task_id": 7, "success": 0, "expected_tools": [], "note": "slow"},]"#,
        "```\n{'run_id': 'a', 'success': True, 'expected_tools': ['get_order', 'refund_order'],}\n{'task_id': 7.0, 'success': 0, 'expected_tools': []}\n```",
        &format!(r#"{{"labels": [{}]}}"#, CLEAN.replace('\n', ",")),
    ] {
        assert_eq!(labels(text), clean, "{text}");
        let utf16 = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
        assert_eq!(labels(utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), clean, "{text}");
    }
}

#[test]
fn a_null_is_given_and_an_empty_cell_is_not() {
    let given = |text: &str| {
        let label = stated(text).remove(0);
        assert_eq!(labels(text), [Stated { run_id: Some("a".into()), ..Stated::default() }]);
        Vec::from_iter(LabelField::VARIANTS.iter().copied().filter(|field| label.given[*field as usize]))
    };
    let cleared = [LabelField::RunId, LabelField::TaskId, LabelField::Success];
    assert_eq!(given(r#"{"run_id": "a", "task_id": null, "success": null, "expected_tools": ""}"#), cleared);
    assert_eq!(given("run_id,task_id,success,expected_tools,allowed_tools\na,null,NULL,,n/a\nnull,null,null"), cleared);
}

#[test]
fn a_row_that_only_names_a_run_is_no_label() {
    let text = "run_id,success,sampled,verdict,notes\na,yes\na,no,yes\nb,,yes\n";
    let file = parse(text.as_bytes()).unwrap();
    let kept: Vec<_> = stated(text).iter().map(|label| (label.line, label.success, label.sampled)).collect();
    assert_eq!(kept, [(2, Some(true), false), (3, Some(false), true)]);
    assert_eq!((file.blank, file.ignored), (1, ["verdict".into()].into()));
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line_and_without_its_value() {
    for (text, expected) in [
        (&b"run_id,success\n\n\na,secret"[..], "line 4: success must be true or false"),
        (b"run_id,success\n1.23457E+31,yes", "line 2: run_id was rounded"),
        (b"run_id,sucess\na,yes", "line 1: a name is nearly success"),
        (b"run_id,success,Success\na,yes,no", "line 1: success is given twice"),
        (b"run_id,success\n,yes", "line 2: a label needs a run_id or a task_id"),
        (b"run_id,expected_tools\na,secret,secret", "line 2: has more cells than the header"),
        (b"run_id,expected_tools,allowed_tools\na, \"secret,secret\"", "line 2: expected_tools has a stray quote"),
        (b"run_id,success,notes\na,yes,\"secret\nb,no,\n", "line 2: a double quote is opened and never closed"),
        (b"run_id,success\nsecret\xe9,yes", "line 2: run_id is not UTF-8"),
        (b"run_id,expected_calls\na,secret(id=1)", "line 2: expected_calls must be tool names"),
        (b"secret,yes", "it is not JSON, and has no header row"),
        (b"PK\x03\x04", "this is a workbook"),
        (b"{\"run_id\": \"a\"}\n{\"run_id\": secret}", "line 2: invalid JSON at column 12"),
        (b"[{\"run_id\": \"a\"},\n", "line 2: the text ends in the middle"),
        (b"{\"secret\": true}", "line 1: a label must be an object with a run_id"),
        (br#"{"run_id": "a", "expected_calls": [{"tool": "t", "secret": 1}]}"#, "line 1: expected_calls must give"),
    ] {
        let error = error(text);
        assert!(error.starts_with(expected) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn expected_calls_keep_their_order_and_only_hashes_of_their_values() {
    let text =
        r#"{"run_id": "a", "expected_calls": ["look", {"tool": "pay", "arguments": {"sum": 400.0, "to": "Ada"}}]}"#;
    let privacy = privacy(false);
    let calls = matched(labels(text).remove(0), None).screen(&privacy).expected_calls;
    assert_eq!(calls.iter().map(|call| call.tool.as_str()).collect::<Vec<_>>(), ["look", "pay"]);
    let hashes = [Value::Int(400), Value::Text("Ada")].map(|value| privacy.hash_value(value));
    assert_eq!(calls[1].arguments, [(privacy.name("sum"), hashes[0]), (privacy.name("to"), hashes[1])]);
    assert_eq!(labels("run_id,expected_calls\na,look -> pay > look")[0].expected_calls.len(), 3);
}

#[test]
fn a_label_is_filed_with_its_trace_its_record_its_name_or_its_task() {
    let text = "run_id,task_id,success\n0AF7651916CD43DD8448EB211C80319C,,1\nchat,,1\nchat~2,,1\n,refund,1";
    let privacy = privacy(false);
    let (trace_id, span_id) = (TraceId([1; 16]), SpanId([2; 8]));
    let mut batch = Batch::default();
    for label in labels(text) {
        let place = |id: &str| RunPlace { start: 0, record: (id == "chat").then_some((trace_id.0, span_id.0)) };
        let run = label.run_id.clone().map(|id| Match { place: place(&id), id });
        matched(label, run).add_to(&mut batch, &privacy);
    }
    let evidence = batch.evidence.decode().unwrap();
    assert_eq!(evidence[0].trace_id.to_string(), "0af7651916cd43dd8448eb211c80319c");
    assert_eq!((evidence[1].trace_id, evidence[1].parent_span_id), (trace_id, Some(span_id)));
    let anchors: Vec<_> = evidence.iter().map(|row| (row.anchor.kind, row.anchor.id.as_deref())).collect();
    assert_eq!(
        anchors,
        [(AnchorKind::Nothing, None), (AnchorKind::Nothing, None), (AnchorKind::Session, Some("chat~2"))]
    );
    assert!(matches!(&batch.entries[..], [Entry::TaskLabel(label)] if label.task_id.as_deref() == Some("refund")));
}

/// Files of 300 labels in each form, with the line of the last label. `last` is that label's `success`.
fn long_files(last: &str) -> [(String, usize); 7] {
    let success = |number| if number == 299 { last } else { "true" };
    let objects = (0..300).map(|n| format!(r#"{{"run_id": "é€😀{n}", "success": {}}}"#, success(n)));
    let objects: Vec<_> = objects.collect();
    let rows: String = (0..300).map(|n| format!("é€😀{n};{};\"two\r\nlines\"\r\n\r\n", success(n))).collect();
    let comments = "// a comment with a { in it\n".repeat(200);
    [
        (objects.join("\n"), 300),
        (objects.join("\r\n").replace('"', "'"), 300),
        (format!("[{}]", objects.join(",")), 1),
        (format!("{}\n{comments}{}", objects[0], objects[1..].join("\r")), 500),
        (format!(r#"{{"set": {{"of": [1]}}, "labels": [{}], "count": 300}}"#, objects.join(",\n")), 300),
        (format!(r#"[{{"labels": [{}]}}, {}]"#, objects[..299].join(","), objects[299]), 1),
        (format!("Title\r\nrun_id;success;notes\r\n{rows}"), 900),
    ]
}

#[test]
fn a_file_of_many_windows_reads_as_a_short_one_wherever_they_end() {
    let label = |n| Stated { run_id: Some(format!("é€😀{n}")), success: Some(true), ..Stated::default() };
    let expected: Vec<_> = (0..300).map(label).collect();
    for padding in (0..45).map(|width| " ".repeat(width)) {
        for (text, _) in long_files("true") {
            assert_eq!(labels(format!("{padding}{text}")), expected);
        }
    }
    for (text, line) in long_files(r#""perhaps""#) {
        let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(error(utf16), format!("line {line}: success must be true or false, yes or no, 1 or 0, or empty"));
    }
}

#[test]
fn a_fault_far_into_a_file_has_its_place_and_the_faults_are_counted() {
    let (list, _) = &long_files("perhaps")[2];
    let column = list.chars().count() - "perhaps}]".len() + 1;
    assert_eq!(error(list), format!("line 1: invalid JSON at column {column}: unexpected character"));
    assert!(error(format!("run_id,success\n{}", "a,perhaps\n".repeat(500))).ends_with("\nand 490 more"));
    let (wrapped, _) = &long_files("true")[4];
    assert!(error(wrapped.trim_end_matches('}')).ends_with("the text ends in the middle of a value"));
}

#[test]
fn a_label_that_never_ends_is_refused_without_reading_the_rest() {
    for (start, expected) in [
        ("run_id,success\na,yes\nb,\"", "line 3: a double quote is opened and never closed"),
        ("{\"run_id\": \"a\"}\n{\"run_id\": \"", "line 2: a label is longer than"),
        ("{\"labels\": [\n{\"run_id\": \"", "line 2: a label is longer than"),
    ] {
        let mut file = start.as_bytes().chain(std::io::repeat(b'x')).take(1000 * LONGEST as u64);
        let error = parse(&mut file).err().unwrap().to_string();
        assert!(error.starts_with(expected) && file.limit() > 0, "{error}");
    }
}

#[test]
fn only_text_that_a_spreadsheet_would_change_is_guarded() {
    for text in ["007", "12e45", "2027-01-02", "mar-1", "TRUE", "=cmd()", "+1", "-x", "@x", "'x"] {
        assert_eq!(as_text_cell(text), format!("'{text}"));
    }
    for text in ["", "8bec8757f662f0f3cab90d3c7cfbf69c", "run-1", "https://example.com/1"] {
        assert_eq!(as_text_cell(text), text);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_id_survives_the_round_trip_through_a_sheet(id in "[-=+@'#0-9a-eé.,;~]{1,8}") {
        let blank = template([TemplateRow { run_id: id.clone(), ..TemplateRow::default() }], true).unwrap();
        let file = parse(&blank[..]).unwrap();
        prop_assert_eq!((file.count, file.blank, file.ignored.len()), (0, 1, 0));
        let filled = String::from_utf8(blank).unwrap().replace(",,,,,,,yes", ",,no,,,,,yes");
        prop_assert_eq!(labels(filled), [Stated { run_id: Some(id), success: Some(false), sampled: true, ..Stated::default() }]);
    }

    #[test]
    fn any_text_is_read_or_refused_without_a_panic(text in "(run_id|success|expected_calls|[\\]\\[{}\",:;\n\r'=#1é ]){0,30}") {
        let _ = parse(text.as_bytes());
    }
}
