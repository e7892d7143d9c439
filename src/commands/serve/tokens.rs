//! The tokens of a server. They come from the environment, where other users of the machine cannot list them.

use std::env::{self, VarError};

use anyhow::bail;
use itertools::Itertools;

use crate::config::{Config, variable_of};

pub const INGEST_TOKEN: &str = "CALLGAUGE_INGEST_TOKEN";
pub const READ_TOKEN: &str = "CALLGAUGE_READ_TOKEN";
const ROLES: [&str; 2] = [INGEST_TOKEN, READ_TOKEN];

#[derive(Clone)]
pub struct Token {
    /// The plain variable of its role.
    pub role: &'static str,
    /// The team that it is for, or `None` for a plain token.
    pub team: Option<String>,
    pub secret: String,
}

impl Token {
    pub fn variable(&self) -> String {
        variable_of(self.role, self.team.as_deref())
    }
}

/// The plain tokens and those of the configured teams. A team's token must be unlike every other.
pub fn read(config: &Config) -> anyhow::Result<Vec<Token>> {
    let teams = [None].into_iter().chain(config.teams.keys().map(|team| Some(team.as_str())));
    let mut tokens = Vec::new();
    for (team, role) in teams.cartesian_product(ROLES) {
        let variable = variable_of(role, team);
        let secret = match env::var(&variable) {
            Err(VarError::NotPresent) => continue,
            Ok(token) if is_sendable(token.trim()) => token.trim().to_owned(),
            _ => bail!("{variable} must be printable ASCII and not empty; unset it to run with no token"),
        };
        if let Some(other) = tokens.iter().find(|other: &&Token| team.is_some() && other.secret == secret) {
            bail!("{variable} is the same as {}; give each its own token", other.variable());
        }
        tokens.push(Token { role, team: team.map(str::to_owned), secret });
    }
    Ok(tokens)
}

/// Refuses a variable that is named like a team's token and is none of `tokens`. Its owner expects a guarded server.
pub fn refuse_those_of_unknown_teams(tokens: &[Token]) -> anyhow::Result<()> {
    let variables = env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    for variable in variables.filter(|name| tokens.iter().all(|token| token.variable() != *name)) {
        if let Some(team) = ROLES.iter().find_map(|role| variable.strip_prefix(role)?.strip_prefix('_')) {
            bail!(
                "{variable} is the token of no configured team; write it in capitals and give --config a file with \
                 [teams.{}], or unset it",
                team.to_lowercase()
            );
        }
    }
    Ok(())
}

fn is_sendable(token: &str) -> bool {
    !token.is_empty() && token.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic())
}
