//! The two passes over all sources, each shared among a few threads.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use callgauge_collector::files::{Bump, Import, Names, Part};
use callgauge_collector::judge::{Collector, Judgement};
use callgauge_model::Time;
use callgauge_store::Writer;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Source, Summary};

/// The most threads that read. Each holds a part and a batch in memory, and reading the file soon limits them anyway.
const MAX_THREADS: usize = 4;
const BYTES_WORTH_A_THREAD: u64 = 4 << 20;

/// Where one thread's readings go.
pub trait Sink {
    /// The writer of the store that the readings are meant for.
    fn writer(&self) -> &Writer;

    fn take(&mut self, judgement: Judgement) -> anyhow::Result<()>;

    fn flush(&mut self) -> anyhow::Result<()> {
        Ok(())
    }
}

/// How many threads read. A stream gets one, since a call in it can only be checked against the definitions before it.
pub fn threads_for(sources: &[Source]) -> usize {
    let worthwhile = total_bytes(sources).map_or(1, |bytes| 1 + (bytes / BYTES_WORTH_A_THREAD) as usize);
    std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(worthwhile)
}

fn total_bytes(sources: &[Source]) -> Option<u64> {
    sources.iter().map(Source::bytes).sum()
}

pub fn read_all<S: Sink>(
    mut sources: Vec<Source>,
    names: Names,
    collector: &Collector,
    threads: usize,
    new_sink: impl Fn() -> S + Sync,
) -> anyhow::Result<Summary> {
    let mut import = Import::new(collector.privacy(), names);
    learn(&mut sources, &import, collector, threads)?;
    import.settle();

    let progress = progress_bar("Importing", total_bytes(&sources));
    let summary = Mutex::new(Summary::of(&sources));
    let count = || summary.lock().unwrap_or_else(PoisonError::into_inner);
    let parts = sources.into_iter().enumerate().flat_map(|(source, content)| {
        content.into_parts(&progress).filter_map(move |part| {
            part.map(|part| (source, part)).map_err(|problem| count().add_problem(source, problem)).ok()
        })
    });
    share(parts, threads, |parts| {
        let (mut arena, mut sink) = (Bump::new(), new_sink());
        for (source, part) in parts {
            arena.reset();
            let contents = part.decode(&import, &arena);
            let mut judgement = collector.read(&contents.request, &arena, Time::now());
            judgement.refuse_forgotten(sink.writer());
            count().add(source, &judgement, contents);
            sink.take(judgement)?;
        }
        sink.flush()
    })?;
    Ok(summary.into_inner().unwrap_or_else(PoisonError::into_inner).finish())
}

/// The first pass, which takes in definitions and links. A definition may come after its calls or in another file, and
/// so may the session that a transcript continues.
fn learn(sources: &mut [Source], import: &Import, collector: &Collector, threads: usize) -> anyhow::Result<()> {
    let progress = progress_bar("Looking through the files", total_bytes(sources));
    share(sources.iter_mut().flat_map(|source| source.preview(&progress)), threads, |parts| {
        let mut arena = Bump::new();
        for part in parts.filter(Part::may_tell_of_others) {
            arena.reset();
            collector.learn(&part.decode(import, &arena).request, &arena);
        }
        Ok(())
    })
}

/// Runs `work` on each of several threads, which take turns at drawing from `items`. An error ends them all.
fn share<T>(
    items: impl Iterator<Item = T> + Send,
    threads: usize,
    work: impl Fn(&mut dyn Iterator<Item = T>) -> anyhow::Result<()> + Sync,
) -> anyhow::Result<()> {
    let items = Mutex::new(Some(items));
    let lock = || items.lock().unwrap_or_else(PoisonError::into_inner);
    let worker = || work(&mut std::iter::from_fn(|| lock().as_mut()?.next())).inspect_err(|_| *lock() = None);
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(worker)).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// A progress bar. It is drawn only on a terminal, and is cleared when dropped.
fn progress_bar(task: &'static str, bytes: Option<u64>) -> ProgressBar {
    let Some(bytes) = bytes else { return spinner(task) };
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(bytes).with_style(style).with_message(task).with_finish(ProgressFinish::AndClear)
}

pub fn spinner(task: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(task).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
