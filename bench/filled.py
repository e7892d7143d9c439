"""The time that it takes to read a filled store."""

import itertools
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from threading import Event

from bench import agent, readings, senders
from bench.figures import Cost, medians
from bench.filling import END, stamp
from bench.settings import Bench
from bench.store import Serving, Store

RECENT = END - timedelta(days=3)
LIVE_RUNS_PER_SECOND = 500
asked = itertools.count(1)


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


def ids_at(store: Store, moment: datetime) -> dict[str, str]:
    """The ids of a run, and of a trace, in the day that begins then."""
    day = f"time BETWEEN '{stamp(moment)}' AND '{stamp(moment + timedelta(days=1))}'"
    return {name: store.ask(f"SELECT min({name}_id) FROM calls WHERE {day}") for name in ("run", "trace")}


@contextmanager
def reader(store: Store) -> Iterator[Reader]:
    ids = ids_at(store, RECENT)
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
        costs[line] = dict.fromkeys(readers, Cost())
        with bench.attempt(f"`{line}`"):
            costs[line] = medians(bench.repeats, {name: partial(ways[line], on, line) for name, on in readers.items()})
    return costs
