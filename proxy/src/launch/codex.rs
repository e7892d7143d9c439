//! Codex reads no variable for its address, so it is given its settings as arguments.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::ports::Ports;
use crate::model::Route;

const OPENAI: &str = "https://api.openai.com/v1";
const CHATGPT: &str = "https://chatgpt.com/backend-api/codex";

/// The place of the word that starts Codex, as the program or as what a launcher such as `npx` runs.
pub fn place_in(words: &[OsString]) -> Option<usize> {
    const LAUNCHERS: [&str; 8] = ["npx", "bunx", "pnpm", "node", "env", "timeout", "nice", "nohup"];
    let stem = |word: &OsString| Some(Path::new(word).file_stem()?.to_str()?.split('@').next()?.to_owned());
    let searched = if stem(words.first()?).is_some_and(|it| LAUNCHERS.contains(&&*it)) { words.len() } else { 1 };
    words[..searched].iter().position(|word| stem(word).as_deref() == Some("codex"))
}

/// Sends each address in the `arguments` and in the `settings` file through the proxy. `base_url` stands in for OpenAI's
/// own where those name none.
pub fn redirect(
    arguments: &mut Vec<OsString>,
    settings: &str,
    base_url: Option<&str>,
    ports: &mut Ports,
) -> io::Result<()> {
    let settings: toml::Table = settings.parse().unwrap_or_default();
    let providers = settings.get("model_providers").and_then(toml::Value::as_table).into_iter().flatten();
    let providers = providers.filter_map(|(name, provider)| {
        Some((format!("model_providers.{name}.base_url"), provider.get("base_url")?.as_str()?))
    });
    let base_url = settings.get("openai_base_url").and_then(toml::Value::as_str).or(base_url);
    let mut addresses = Vec::new();
    for (key, url) in providers.chain(base_url.map(|url| ("openai_base_url".into(), url))) {
        addresses.extend(ports.relayed(url)?.map(|url| (key, url)));
    }
    if base_url.is_none() {
        let [upstream, chatgpt] = [OPENAI, CHATGPT].map(|url| url.parse().expect("it is a URL"));
        let port = ports.port_for(Route { upstream, chatgpt: Some(chatgpt) })?;
        addresses.push(("openai_base_url".into(), format!("http://{port}")));
    }

    let is_option = |word: &OsString| word == "-c" || word == "--config";
    for at in 1..arguments.len() {
        let setting =
            arguments[at].to_str().filter(|_| is_option(&arguments[at - 1])).and_then(|it| it.split_once('='));
        if let Some((key, url)) = setting.filter(|(key, _)| *key == "openai_base_url" || key.ends_with(".base_url"))
            && let Some(url) = ports.relayed(url.trim_matches(['"', '\'']))?
        {
            arguments[at] = format!("{key}={}", toml::Value::from(url)).into();
        }
    }
    // Settings after a subcommand may replace all before it, and a later setting wins. So these go before the user's first.
    let first = arguments.iter().position(is_option).unwrap_or(0);
    let added =
        addresses.into_iter().flat_map(|(key, url)| ["-c".into(), format!("{key}={}", toml::Value::from(url)).into()]);
    arguments.splice(first..first, added);
    Ok(())
}
