"""Stores that the example agent has filled, and the time that it takes to read them."""

import itertools
import json
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from threading import Event

from bench import agent, readings, senders
from bench.figures import Cost, medians
from bench.processes import Failed
from bench.settings import Bench
from bench.store import Serving, Store

CALLS_PER_RUN = 3.6
END = datetime(2026, 1, 1, tzinfo=UTC)
MONTH = ["--lean", "--days=30", "--versions=1.0.0,1.1.0,2.0.0,2.1.0"]
LIVE_RUNS_PER_SECOND = 500
asked = itertools.count(1)


def stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def month_of(calls: int) -> list[str]:
    return [*MONTH, f"--runs={round(calls / CALLS_PER_RUN)}"]


def fill(store: Store, flags: list[str]) -> Cost:
    """Streams labelled runs into the store. What `label` costs, with its own compaction, is kept apart."""
    with tempfile.NamedTemporaryFile(dir=store.bench.scratch, suffix=".jsonl") as labels:
        with store.serving() as serving:
            totals = agent.play(
                store.bench, "send", serving.traces_url, "--end", stamp(END), "--labels", labels.name, *flags
            )
            ingest = serving.server.stop()
        cost = store.compact_after(ingest)
        label = store.run("label", labels.name)
    store.expect("calls", json.loads(totals)["calls"])
    return cost._replace(label_cpu_s=label.cpu_s, label_peak_mb=label.peak_mb)


def kept_store(bench: Bench, name: str, flags: list[str]) -> tuple[Store, Cost]:
    def make(folder: Path) -> None:
        store = Store(bench, str(folder / "data"))
        (folder / "cost.json").write_text(json.dumps(fill(store, flags)._replace(disk_bytes=store.settled_bytes())))

    folder = bench.made(f"store-{name}", make)
    store = Store(bench, str(folder / "data"))
    store.run("compact")  # another build may have derived its tables
    return store, Cost(*json.loads((folder / "cost.json").read_text()))


@dataclass(frozen=True)
class Reader:
    """A filled store with a server on it."""

    store: Store
    serving: Serving
    ids: dict[str, str]

    def expand(self, line: str, folder: str = "") -> str:
        # The ends move inside the data, so that no cache can have the answer.
        nudge = timedelta(seconds=7 * next(asked))
        span = f"from={stamp(END - timedelta(days=30) + nudge)}&to={stamp(END - nudge)}"
        return line.format(**self.ids, range=span, last_hour=stamp(END - timedelta(hours=1)), folder=folder)

    def command(self, line: str) -> Cost:
        with tempfile.TemporaryDirectory(dir=self.store.bench.scratch) as folder:
            return self.store.run(*(self.expand(word, folder) for word in shlex.split(line)))

    def endpoint(self, line: str, body: bytes | None = None) -> Cost:
        path = self.expand(line)
        self.serving.server.reset_peak()
        began = time.perf_counter()
        senders.request(self.serving.api, path, body)
        return Cost(wall_s=time.perf_counter() - began, peak_mb=self.serving.server.peak_mb())


@contextmanager
def reader(store: Store) -> Iterator[Reader]:
    middle = f"FROM calls WHERE time > '{stamp(END - timedelta(days=3))}' ORDER BY time LIMIT 1"
    ids = {"run": store.ask(f"SELECT run_id {middle}"), "trace": store.ask(f"SELECT trace_id {middle}")}
    with store.serving() as serving:
        senders.request(serving.api, "/api/v1/summary")  # a dashboard's server has been asked before
        yield Reader(store, serving, ids)


@contextmanager
def under_ingest(busy: Reader) -> Iterator[None]:
    """New runs arrive each second, within the store's last day."""
    stop = Event()

    def keep_sending() -> None:
        flags = ["--lean", "--days=1", f"--end={stamp(END)}", f"--runs={LIVE_RUNS_PER_SECOND}"]
        for seed in itertools.count(2):
            due = time.monotonic() + 1
            agent.play(busy.store.bench, "send", busy.serving.traces_url, f"--seed={seed}", *flags)
            if stop.wait(due - time.monotonic()):
                return

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(keep_sending)
        try:
            yield
        finally:
            stop.set()
        sending.result()


def time_readings(bench: Bench, readers: dict[str, Reader]) -> dict[str, dict[str, Cost]]:
    """For each chosen reading, its cost on each store. One that fails is reported, and the rest go on."""
    ways: dict[str, Callable[[Reader, str], Cost]]
    ways = dict.fromkeys(readings.COMMANDS, Reader.command) | dict.fromkeys(readings.ENDPOINTS, Reader.endpoint)
    costs = {}
    for line in (line for line in ways if bench.match.search(line)):
        try:
            costs[line] = medians(bench.repeats, {name: partial(ways[line], on, line) for name, on in readers.items()})
        except Failed as failure:
            bench.fail(f"`{line}`", failure)
            costs[line] = dict.fromkeys(readers, Cost())
    return costs
