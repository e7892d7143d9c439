//! The keeper's process. On Linux it adopts the command's orphans, and learns of the proxy's death however that came.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{SIGCHLD, SIGINT, SIGKILL, SIGTERM};
use nix::sys::signal::kill;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, dup2_stdin, dup2_stdout, getpgid, getpgrp, getpid, getppid};

use super::process::{END_IT, INTERRUPT_IT};
use super::signals::catch;

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
/// After this long, a process that cannot be killed is left.
const PATIENCE: Duration = Duration::from_secs(5);

/// Runs `program` until it or the process `proxy` ends, and then ends all that it started. It blocks.
pub fn keep(proxy: i32, program: &OsString, arguments: &[OsString]) -> io::Result<ExitStatus> {
    let mut signals = catch(&[SIGCHLD, END_IT, INTERRUPT_IT])?;
    #[cfg(target_os = "linux")]
    {
        nix::sys::prctl::set_child_subreaper(true)?;
        nix::sys::prctl::set_pdeathsig(SIGCHLD)?;
    }
    let command = Pid::from_raw(Command::new(program).args(arguments).spawn()?.id() as i32);
    // A pipe must close when the command closes it.
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (dup2_stdin(&null), dup2_stdout(&null));
    }
    let mut family = Family { command, status: None };
    // When a SIGINT last reached the command through its process group. Many programs quit at once on a second.
    let mut interrupted: Option<Instant> = None;
    while family.reap() && family.status.is_none() && getppid().as_raw() == proxy {
        match signals.next() {
            Some(received) if received.signal == SIGCHLD || received.is_typed => {}
            Some(received) if received.signal == SIGINT => {
                interrupted = (getpgid(Some(command)) == Ok(getpgrp())).then(Instant::now);
            }
            Some(received) if received.signal == INTERRUPT_IT => {
                if interrupted.take().is_none_or(|at| at.elapsed() > GRACE) {
                    let _ = kill(command, SIGINT);
                }
            }
            Some(received) if received.signal != END_IT => _ = kill(command, received.signal),
            _ => break,
        }
    }
    family.end();
    Ok(family.status.unwrap_or(ExitStatus::from_raw(SIGKILL as i32)))
}

/// The command, and the orphans that the keeper has adopted.
struct Family {
    command: Pid,
    status: Option<ExitStatus>,
}

impl Family {
    /// Collects those that have ended, and returns whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            let (process, status) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(process, code)) => (process, code << 8),
                Ok(WaitStatus::Signaled(process, signal, _)) => (process, signal as i32),
                other => return other.is_ok(),
            };
            self.status = self.status.or((process == self.command).then(|| ExitStatus::from_raw(status)));
        }
    }

    /// Each child that ends leaves its own children to the keeper, so this goes down a generation at a time.
    fn end(&mut self) {
        let (started, mut told) = (Instant::now(), BTreeSet::new());
        while self.reap() && started.elapsed() < PATIENCE {
            for child in children().chain(self.status.is_none().then_some(self.command)) {
                if started.elapsed() > GRACE {
                    let _ = kill(child, SIGKILL);
                } else if told.insert(child) {
                    let _ = kill(child, SIGTERM);
                }
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// This process's children, where `/proc` lists them.
fn children() -> impl Iterator<Item = Pid> {
    let own = getpid().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let process = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The process's name, in brackets, is followed by its state and its parent.
        let is_child = String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)? == own;
        is_child.then(|| Pid::from_raw(process))
    })
}
