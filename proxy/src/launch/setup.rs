//! The variables and the arguments that a command is started with.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::codex;
use super::ports::Ports;
use crate::model::Route;

const OPENAI: Option<&str> = Some("https://api.openai.com/v1");
const ANTHROPIC: Option<&str> = Some("https://api.anthropic.com");

/// The variables that SDKs take a base URL from, each with the address that they use without it.
///
/// Some SDKs read several of a family, in different orders. So where the user has set any, the others stay unset.
const FAMILIES: [&[(&str, Option<&str>)]; 5] = [
    &[("OPENAI_BASE_URL", OPENAI), ("OPENAI_API_BASE", OPENAI), ("AZURE_OPENAI_ENDPOINT", None)],
    &[("ANTHROPIC_BASE_URL", ANTHROPIC), ("ANTHROPIC_API_URL", ANTHROPIC), ("ANTHROPIC_API_BASE", ANTHROPIC)],
    &[("GOOGLE_GEMINI_BASE_URL", Some("https://generativelanguage.googleapis.com"))],
    &[("GEMINI_API_BASE", Some("https://generativelanguage.googleapis.com/v1beta"))],
    // Its own address depends on a region, which a program may choose in its code.
    &[("GOOGLE_VERTEX_BASE_URL", None)],
];

/// Where the command would have started without the proxy.
#[derive(Default)]
pub struct Environment {
    pub variables: BTreeMap<String, String>,
    /// The text of the file `.env` in the working folder.
    pub dotenv: String,
}

impl Environment {
    pub fn current() -> Self {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        // Some tools make it a pipe, which can be read only once.
        let dotenv = Path::new(".env").is_file().then(|| std::fs::read_to_string(".env").ok()).flatten();
        Self { variables: variables.collect(), dotenv: dotenv.unwrap_or_default() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.trim().is_empty())
    }

    fn is_in_dotenv(&self, name: &str) -> bool {
        let settings = self.dotenv.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once('='));
        settings
            .into_iter()
            .any(|(key, value)| key.trim().trim_start_matches("export ").trim() == name && value.contains("://"))
    }
}

pub struct Launch {
    pub words: Vec<OsString>,
    pub variables: BTreeMap<&'static str, OsString>,
    /// What the user should know of traffic that will not pass the proxy.
    pub notes: Vec<String>,
}

impl Launch {
    /// `listen` opens a port for a route.
    pub fn prepare(
        words: &[OsString],
        before: &Environment,
        listen: &mut dyn FnMut(Route) -> io::Result<SocketAddr>,
    ) -> io::Result<Self> {
        let mut launch = Self { words: words.to_vec(), variables: BTreeMap::new(), notes: Vec::new() };
        let ports = &mut Ports::new(listen);
        for family in FAMILIES {
            launch.redirect(family, before, ports)?;
        }
        launch.keep_loopback_direct(before);
        // Behind any other address, Claude Code turns its search for tools off.
        let is_direct = before.get("ANTHROPIC_BASE_URL").is_none_or(|url| Some(url.trim_end_matches('/')) == ANTHROPIC);
        if is_direct
            && before.get("ENABLE_TOOL_SEARCH").is_none()
            && launch.variables.contains_key("ANTHROPIC_BASE_URL")
        {
            launch.variables.insert("ENABLE_TOOL_SEARCH", "true".into());
        }
        launch.keep_geminis_key(before);
        if let Some(at) = codex::place_in(words) {
            let home = before
                .get("CODEX_HOME")
                .map(PathBuf::from)
                .or(before.get("HOME").map(|home| Path::new(home).join(".codex")));
            let settings =
                home.and_then(|home| std::fs::read_to_string(home.join("config.toml")).ok()).unwrap_or_default();
            let mut arguments = launch.words.split_off(at + 1);
            codex::redirect(&mut arguments, &settings, before.get("OPENAI_BASE_URL"), ports)?;
            launch.words.extend(arguments);
        }
        Ok(launch)
    }

    fn redirect(
        &mut self,
        family: &[(&'static str, Option<&str>)],
        before: &Environment,
        ports: &mut Ports,
    ) -> io::Result<()> {
        let is_chosen = family.iter().any(|(name, _)| before.get(name).is_some() || before.is_in_dotenv(name));
        for &(name, usual) in family {
            match before.get(name).or(usual.filter(|_| !is_chosen)).map(|url| ports.relayed(url)).transpose()? {
                Some(Some(url)) => drop(self.variables.insert(name, url.into())),
                Some(None) => {
                    self.notes.push(format!("{name} is not an http:// or https:// URL, so it is left as it is."))
                }
                // A variable would hide the file's value, and send the file's key to the provider.
                None if before.is_in_dotenv(name) => {
                    self.notes
                        .push(format!("{name} is set in .env. To record its traffic, set it in the environment."));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// The user's own HTTP proxy could not reach these ports.
    fn keep_loopback_direct(&mut self, before: &Environment) {
        if ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]
            .iter()
            .all(|it| before.get(it).is_none())
        {
            return;
        }
        for (name, other) in [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")] {
            let hosts = match before.get(name).or(before.get(other)) {
                Some("*") => continue,
                Some(hosts) => format!("{hosts},127.0.0.1"),
                None => "127.0.0.1".into(),
            };
            self.variables.insert(name, hosts.into());
        }
    }

    /// Where its settings choose no way of signing in, Gemini CLI takes a base URL for one that it then refuses.
    fn keep_geminis_key(&mut self, before: &Environment) {
        const CHOICE: &str = "GEMINI_CLI_AUTH_OVERRIDE";
        let home = before.get("GEMINI_CLI_HOME").or(before.get("HOME")).unwrap_or_default();
        let settings = std::fs::read_to_string(Path::new(home).join(".gemini/settings.json")).unwrap_or_default();
        let is_chosen = before.get(CHOICE).is_some()
            || ["GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"]
                .iter()
                .any(|name| before.get(name) == Some("true"))
            || settings.contains("\"selectedType\"");
        if before.get("GEMINI_API_KEY").is_some() && !is_chosen {
            self.variables.insert(CHOICE, "gemini-api-key".into());
        }
    }
}
