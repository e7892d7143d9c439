use std::ffi::OsString;
use std::net::SocketAddr;

use itertools::Itertools;

use super::*;

/// The launch, and the upstream of each port, from port 1 on.
fn prepared(words: &[&str], variables: &[(&str, &str)], dotenv: &str) -> (Launch, Vec<String>) {
    let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let (words, mut upstreams) = (words.iter().map(OsString::from).collect_vec(), Vec::new());
    let launch = Launch::prepare(&words, &Environment { variables, dotenv: dotenv.into() }, &mut |route| {
        upstreams.push(route.upstream.origin());
        Ok(SocketAddr::from(([127, 0, 0, 1], upstreams.len() as u16)))
    });
    (launch.unwrap(), upstreams)
}

#[test]
fn with_no_earlier_value_each_provider_has_a_port_and_claude_code_keeps_its_tool_search() {
    let (launch, upstreams) = prepared(&["agent"], &[("OPENAI_BASE_URL", "")], "");
    assert_eq!(
        upstreams,
        ["https://api.openai.com", "https://api.anthropic.com", "https://generativelanguage.googleapis.com"]
    );
    for (name, value) in [
        ("OPENAI_API_BASE", "http://127.0.0.1:1/v1"),
        ("ANTHROPIC_BASE_URL", "http://127.0.0.1:2"),
        ("GEMINI_API_BASE", "http://127.0.0.1:3/v1beta"),
        ("ENABLE_TOOL_SEARCH", "true"),
    ] {
        assert_eq!(launch.variables[name], value);
    }
}

#[test]
fn a_key_for_a_gateway_is_never_sent_to_the_provider() {
    let variables =
        [("OPENAI_API_BASE", "https://me:pw@gateway.invalid/openai/v1?team=7"), ("GOOGLE_GEMINI_BASE_URL", "gateway")];
    let (launch, upstreams) = prepared(&["agent"], &variables, "export ANTHROPIC_BASE_URL=https://other.invalid\n");
    assert_eq!(upstreams[0], "https://gateway.invalid");
    assert_eq!(launch.variables.keys().copied().collect_vec(), ["GEMINI_API_BASE", "OPENAI_API_BASE"]);
    assert_eq!(launch.variables["OPENAI_API_BASE"], "http://me:pw@127.0.0.1:1/openai/v1?team=7");
    assert!(launch.notes[0].starts_with("ANTHROPIC_BASE_URL is set in .env") && launch.notes.len() == 2);
}

#[test]
fn the_users_http_proxy_is_not_asked_for_loopback() {
    let (launch, _) = prepared(&["agent"], &[("https_proxy", "http://proxy.invalid"), ("no_proxy", ".corp")], "");
    assert_eq!([&launch.variables["NO_PROXY"], &launch.variables["no_proxy"]], [".corp,127.0.0.1"; 2]);
}

#[test]
fn gemini_cli_is_kept_on_its_key_unless_its_settings_choose() {
    let home = tempfile::tempdir().unwrap();
    let variables = [("GEMINI_API_KEY", "made-up"), ("HOME", home.path().to_str().unwrap())];
    let choice = || prepared(&["gemini"], &variables, "").0.variables.remove("GEMINI_CLI_AUTH_OVERRIDE");
    assert_eq!(choice().unwrap(), "gemini-api-key");
    std::fs::create_dir(home.path().join(".gemini")).unwrap();
    let settings = r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#;
    std::fs::write(home.path().join(".gemini/settings.json"), settings).unwrap();
    assert_eq!(choice(), None);
}

#[test]
fn codex_gets_each_of_its_addresses_as_an_argument() {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("config.toml"), "[model_providers.own]\nbase_url = 'https://own.invalid/v1'")
        .unwrap();
    let variables = [("CODEX_HOME", home.path().to_str().unwrap())];
    let words = ["npx", "@openai/codex@1.2", "exec", "-c", "model_providers.x.base_url='http://x.invalid'", "hi"];
    let (launch, upstreams) = prepared(&words, &variables, "");
    assert_eq!(upstreams[3..], ["https://own.invalid", "https://api.openai.com", "http://x.invalid"]);
    assert_eq!(
        launch.words[2..].iter().map(|word| word.display()).join(" "),
        "exec -c model_providers.own.base_url=\"http://127.0.0.1:4/v1\" -c openai_base_url=\"http://127.0.0.1:5\" \
         -c model_providers.x.base_url=\"http://127.0.0.1:6\" hi"
    );
    assert_eq!(prepared(&["python", "codex.py"], &variables, "").0.words, ["python", "codex.py"]);
}
