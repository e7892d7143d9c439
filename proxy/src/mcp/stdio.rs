//! The stdio transport. Each direction has a thread that blocks on its pipe, so a message waits for no other.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use tokio_util::task::TaskTracker;

use super::call::NoReply;
use super::framing::{Framing, Piece, Splitter};
use super::interceptor::Answer;
use super::relay::{Relay, copy_of};
use super::route::Route;
use crate::child::{Child, Signals};
use crate::lock;

/// As much as a pipe holds.
const CHUNK: usize = 64 << 10;
/// How long the last output has to reach the client, once the proxy has been told to stop.
const LAST_WRITES: Duration = Duration::from_millis(200);

struct Connection {
    relay: Arc<Relay>,
    route: Arc<Route>,
    client: Mutex<File>,
    has_client_ended: AtomicBool,
    /// The threads that have yet to write to the client.
    writers: TaskTracker,
}

/// Stands in for the server that `command` starts, and gives its exit status.
pub async fn relay(relay: Arc<Relay>, command: &[OsString], signals: &mut Signals) -> io::Result<ExitStatus> {
    let mut child = Child::spawn(command, |command| _ = command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both pipes were asked for");
    let (input, output) = (File::from(input.into_owned_fd()?), File::from(output.into_owned_fd()?));
    let connection = Connection::new(relay)?;
    let requests = connection.clone();
    thread::Builder::new().name("requests".into()).spawn(move || requests.pass_requests(input))?;
    connection.spawn_writer(|connection| connection.pass_replies(output))?;

    let ended = child.wait(signals).await?;
    connection.end(signals, ended.was_told_to_stop).await;
    Ok(ended.status)
}

/// Answers from the relay's mock, until the input ends.
pub async fn mock(relay: Arc<Relay>, signals: &mut Signals) -> io::Result<()> {
    let connection = Connection::new(relay)?;
    connection.spawn_writer(|connection| connection.pass_requests(io::sink()))?;
    connection.end(signals, false).await;
    Ok(())
}

impl Connection {
    fn new(relay: Arc<Relay>) -> io::Result<Arc<Self>> {
        // The standard library's own handle would search each write for line ends.
        let client = Mutex::new(io::stdout().as_fd().try_clone_to_owned()?.into());
        let (route, has_client_ended, writers) = (Route::of_stdio().into(), false.into(), TaskTracker::new());
        Ok(Arc::new(Self { relay, route, client, has_client_ended, writers }))
    }

    fn spawn_writer(
        self: &Arc<Self>,
        write: impl FnOnce(&Arc<Self>) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let (connection, token) = (self.clone(), self.writers.token());
        thread::Builder::new().name("replies".into()).spawn(move || drop((write(&connection), token))).map(drop)
    }

    /// Waits until all has been written to the client, or until a signal asks the proxy to stop.
    async fn end(&self, signals: &mut Signals, was_told_to_stop: bool) {
        let patience =
            async { if was_told_to_stop { tokio::time::sleep(LAST_WRITES).await } else { signals.stop_asked().await } };
        self.writers.close();
        tokio::select! {
            () = self.writers.wait() => {}
            () = patience => {}
        }
        let has_client_left = was_told_to_stop || self.has_client_ended.load(Ordering::Relaxed);
        self.relay.session_ended(&self.route, if has_client_left { NoReply::Cancelled } else { NoReply::Cut });
    }

    /// The server's input is closed when this returns.
    fn pass_requests(self: &Arc<Self>, mut server: impl Write) -> io::Result<()> {
        let inspect = |piece: &Piece| {
            match piece {
                Piece::Whole(line) => return self.relay.request(&self.route, copy_of(line)),
                Piece::Fragment { is_first: true, .. } => self.relay.too_large(None),
                Piece::Fragment { .. } => {}
            }
            None
        };
        self.pump(io::stdin().lock(), inspect, |bytes| server.write_all(bytes))?;
        self.has_client_ended.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn pass_replies(self: &Arc<Self>, server: File) -> io::Result<()> {
        let inspect = |piece: &Piece| self.relay.reply_piece(&self.route, piece, Framing::Json);
        self.pump(server, inspect, |bytes| lock(&self.client).write_all(bytes))
    }

    /// Passes a stream on. Each line is inspected first, and one that gets an answer goes no further.
    fn pump(
        self: &Arc<Self>,
        mut from: impl Read,
        inspect: impl Fn(&Piece) -> Option<Answer>,
        mut pass: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut buffer, mut lines) = (vec![0; CHUNK], Splitter::new(Framing::Json));
        loop {
            let chunk = match from.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => &buffer[..read?],
            };
            let last = chunk.is_empty().then(|| lines.finish()).flatten();
            for piece in lines.push(chunk).chain(last) {
                let (Piece::Whole(bytes) | Piece::Fragment { bytes, .. }) = &piece;
                match inspect(&piece) {
                    Some(answer) => self.deliver(answer)?,
                    None if self.relay.may_change => pass(bytes)?,
                    None => {}
                }
            }
            match chunk {
                [] => return Ok(()),
                _ if self.relay.may_change => {}
                _ => pass(chunk)?,
            }
        }
    }

    /// A fault's latency holds up no other message.
    fn deliver(self: &Arc<Self>, Answer { json, fault }: Answer) -> io::Result<()> {
        let latency = fault.map(|fault| fault.latency).unwrap_or_default();
        let line = if json.is_empty() { Vec::new() } else { [&json[..], b"\n"].concat() };
        let write = move |connection: &Arc<Self>| {
            thread::sleep(latency);
            lock(&connection.client).write_all(&line)
        };
        if latency.is_zero() { write(self) } else { self.spawn_writer(write) }
    }
}
