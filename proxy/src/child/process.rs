//! The command, as the proxy sees it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGKILL, SIGTERM};
use nix::sys::signal::kill;
use nix::unistd::Pid;
use tokio::process::{ChildStdin, ChildStdout, Command};

use super::search_path;
use super::signals::Signals;

/// The signal that tells a keeper to end its command.
pub(super) const END_IT: Signal = Signal::SIGALRM;

/// The signal that tells a keeper that the proxy got SIGINT. The keeper's own SIGINT then shows that its whole group did.
pub(super) const INTERRUPT_IT: Signal = Signal::SIGVTALRM;

/// The hidden command of the binary that calls [`keep`](super::keep).
pub const KEEPER_COMMAND: &str = "keeper";

/// Dropping it ends the command.
pub struct Child {
    keeper: tokio::process::Child,
    /// Its pipes, where they were asked for.
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    was_told_to_stop: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Ended {
    pub status: ExitStatus,
    /// The proxy was asked to stop while the command ran.
    pub was_told_to_stop: bool,
}

impl Child {
    /// `words` are the program and its arguments. It inherits all that `configure` does not set.
    pub fn spawn(words: &[OsString], configure: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let program = words.first().map_or(OsStr::new(""), OsString::as_os_str);
        if !exists(program) {
            return Err(io::Error::new(
                io::ErrorKind::NotFound,
                format!("there is no command `{}`", program.display()),
            ));
        }
        // On Linux this names the running program even after an upgrade has replaced its file.
        let own = if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
        let mut command = Command::new(own);
        // Under another name, it is spared by a signal to every `callgauge`.
        command.arg0("cg").args([KEEPER_COMMAND, &std::process::id().to_string(), "--"]).args(words);
        command.envs(search_path::corrected().map(|path| ("PATH", path)));
        configure(&mut command);
        let mut keeper = command.spawn()?;
        Ok(Self { stdin: keeper.stdin.take(), stdout: keeper.stdout.take(), keeper, was_told_to_stop: false })
    }

    /// Passes signals on until the command and all of its processes have ended. It may be cancelled and called again.
    pub async fn wait(&mut self, signals: &mut Signals) -> io::Result<Ended> {
        loop {
            tokio::select! {
                biased;
                received = signals.next() => {
                    self.was_told_to_stop |= received.asks_to_stop();
                    if !received.is_typed {
                        self.send(if received.signal == SIGINT { INTERRUPT_IT } else { received.signal });
                    }
                }
                status = self.keeper.wait() => {
                    return Ok(Ended { status: status?, was_told_to_stop: self.was_told_to_stop });
                }
            }
        }
    }

    /// Has the command ended: by SIGTERM, and after a second by SIGKILL.
    pub fn end(&self) {
        self.send(END_IT);
    }

    fn send(&self, signal: Signal) {
        if let Some(id) = self.keeper.id() {
            let _ = kill(Pid::from_raw(id as i32), signal);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

fn exists(program: &OsStr) -> bool {
    match std::env::var_os("PATH") {
        _ if program.as_encoded_bytes().contains(&b'/') => Path::new(program).exists(),
        Some(folders) => std::env::split_paths(&folders).any(|folder| folder.join(program).is_file()),
        None => true,
    }
}

/// Ends this process as the command ended. After a signal that may dump core, it gives a shell's 128 plus its number.
pub fn exit_as(status: ExitStatus) -> ExitCode {
    let signal = status.signal().unwrap_or_default();
    if matches!(Signal::try_from(signal), Ok(SIGHUP | SIGINT | SIGKILL | SIGTERM)) {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    ExitCode::from(status.code().unwrap_or(128 + signal) as u8)
}
