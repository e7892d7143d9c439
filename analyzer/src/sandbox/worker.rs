//! The child process that answers SQL, and ends itself when a query passes a limit.

use std::io::{self, Write};
use std::process::exit;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use callgauge_model::Time;
use callgauge_store::{Period, Settings, Stores};
use futures::StreamExt;

use super::protocol::{Limits, OUT_OF_MEMORY, Reply, SLOW_PLANNING, Setup};
use crate::{Analyzer, Encoding, Error, Result, Streamed, query_threads};

/// The memory that a worker gets beside the query's own, for the program's code and the blocks of files being read.
const SLACK_BYTES: usize = 128 << 20;
/// A worker that holds more than this between queries is replaced.
const IDLE_BYTES: usize = 256 << 20;
const WATCH_EVERY: Duration = Duration::from_millis(5);

/// Answers the queries on standard input until it is closed. It blocks, so it needs a thread of its own.
pub fn serve() -> io::Result<()> {
    let (sender, lines) = mpsc::channel();
    // This thread ends the process with its server, even in the middle of a query.
    std::thread::spawn(move || {
        let _ = io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
        exit(0)
    });
    let Setup { location, scope, timeout, tiers, aliases, limits } =
        serde_json::from_str(&lines.recv().map_err(io::Error::other)?)?;
    let runtime = query_threads().build()?;
    let stores =
        Stores::open(&location, scope, |_| (Settings { timeout: Period(timeout), ..Settings::default() }, None));
    let analyzer = Analyzer::new(stores.map_err(io::Error::other)?, tiers).with_aliases(aliases);
    for line in lines {
        let (analyzer, sql): (_, String) = (analyzer.clone(), serde_json::from_str(&line)?);
        let answered = runtime.block_on(runtime.spawn(async move { answer(&analyzer, &sql, limits).await }))?;
        let reply = Reply { failure: answered.err().map(Into::into), reusable: resident_bytes() < IDLE_BYTES };
        // The rows end with a line break only when they are whole.
        let end_of_rows = if reply.failure.is_some() { "\n" } else { "" };
        writeln!(io::stdout(), "{end_of_rows}{}", serde_json::to_string(&reply)?)?;
    }
    Ok(())
}

async fn answer(analyzer: &Analyzer, sql: &str, limits: Limits) -> Result<()> {
    let engine = analyzer.engine(Time::now()).await?.limited(limits.memory_bytes)?;
    let most_bytes = resident_bytes() + limits.memory_bytes + SLACK_BYTES;
    let planning = watch(most_bytes, Some(Instant::now() + limits.planning_time));
    let Streamed { schema, batches } = engine.stream(sql).await?;
    let _running = watch(most_bytes, None);
    drop(planning);
    let mut rows = 0;
    let batches = batches.map(move |batch| {
        rows += batch.as_ref().map_or(0, |batch| batch.num_rows());
        match rows > limits.rows {
            true => Err(Error::Limit(format!("gives more than {} rows; add a LIMIT", limits.rows))),
            false => batch,
        }
    });
    Streamed { schema, batches: batches.boxed() }.write(Encoding::Json, &mut io::stdout()).await.map(drop)
}

/// Ends the process if it passes this size or this time, until the returned guard is dropped.
fn watch(most_bytes: usize, deadline: Option<Instant>) -> mpsc::Sender<()> {
    let (guard, dropped) = mpsc::channel();
    std::thread::spawn(move || {
        while dropped.recv_timeout(WATCH_EVERY) == Err(RecvTimeoutError::Timeout) {
            if resident_bytes() > most_bytes {
                exit(OUT_OF_MEMORY);
            }
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                exit(SLOW_PLANNING);
            }
        }
    });
    guard
}

fn resident_bytes() -> usize {
    memory_stats::memory_stats().map_or(0, |memory| memory.physical_mem)
}
