//! The signals that are meant for the command.

use std::io;

use nix::libc::siginfo_t;
use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use tokio::sync::mpsc;

/// Linux's `si_code` for a signal that no process sent.
const SENT_BY_THE_KERNEL: i32 = 0x80;

#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub signal: Signal,
    /// It came from a key such as Ctrl-C. The terminal sends those to the command too, which must not get them twice.
    pub is_typed: bool,
}

impl Received {
    pub fn asks_to_stop(self) -> bool {
        matches!(self.signal, SIGHUP | SIGINT | SIGQUIT | SIGTERM)
    }
}

/// Catches the signals that are passed on, and `more`. The iterator blocks until the next.
pub(super) fn catch(more: &[Signal]) -> io::Result<impl Iterator<Item = Received> + use<>> {
    let passed = [SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter().chain((!is_under_nohup()).then_some(SIGHUP));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(passed.chain(more.iter().copied()).map(|it| it as i32))?;
    Ok(std::iter::from_fn(move || signals.forever().next()).filter_map(|info: siginfo_t| {
        let signal = Signal::try_from(info.si_signo).ok()?;
        Some(Received { signal, is_typed: matches!(signal, SIGINT | SIGQUIT) && info.si_code == SENT_BY_THE_KERNEL })
    }))
}

/// Whether SIGHUP is ignored. A command inherits that only while the signal is not caught.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 == 1)
}

/// Once this is made, those signals no longer end the process.
pub struct Signals(mpsc::UnboundedReceiver<Received>);

impl Signals {
    pub fn watch() -> io::Result<Self> {
        let (mut caught, (sender, receiver)) = (catch(&[])?, mpsc::unbounded_channel());
        std::thread::Builder::new().name("signals".into()).spawn(move || caught.try_for_each(|it| sender.send(it)))?;
        Ok(Self(receiver))
    }

    pub(super) async fn next(&mut self) -> Received {
        match self.0.recv().await {
            Some(received) => received,
            None => std::future::pending().await,
        }
    }

    /// Waits for a signal that asks the process to stop.
    pub async fn stop_asked(&mut self) {
        while !self.next().await.asks_to_stop() {}
    }
}
