"""Fills stores with the example agent's lean runs, a day at a time, as a collector would get them."""

import json
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bench import processes, workload
from bench.figures import Cost
from bench.processes import Failed
from bench.settings import MONTH, Bench
from bench.store import Serving, Store

END = datetime(2026, 1, 1, tzinfo=UTC)
VERSIONS = ["1.0.0", "1.1.0", "2.0.0", "2.1.0"]
# An agent waits for each acknowledgement, so one alone would leave the server idle.
SENDERS = 4
BATCH = 2048
MAX_BACKLOG_BYTES = 100e6
MIN_FREE_BYTES = 1.5e9
PATIENCE_SECONDS = 600


def stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Traffic:
    """The same number of runs on each of the `days` before END. Days are counted from 0, and may go on past END."""

    daily_runs: int
    days: int = MONTH

    def start_of(self, day: int) -> datetime:
        return END + timedelta(days=day - self.days)

    def flags(self, day: int, runs: int, seed: int) -> list[str]:
        version = VERSIONS[min(day, self.days - 1) * len(VERSIONS) // self.days]
        when = ["--days=1", f"--end={stamp(self.start_of(day + 1))}"]
        return ["--lean", f"--batch={BATCH}", f"--versions={version}", f"--runs={runs}", f"--seed={seed}", *when]


@dataclass
class Sent:
    """What a store has been sent, and what that cost. `metrics` is the last server's own account."""

    days: int = 0
    calls: int = 0
    spans: int = 0
    wall_s: float = 0
    cpu_s: float = 0
    agent_cpu_s: float = 0
    peak_mb: float = 0
    metrics: dict[str, float] = field(default_factory=dict)

    @staticmethod
    def read(file: Path) -> "Sent":
        return Sent(**json.loads(file.read_text())) if file.exists() else Sent()

    def write(self, file: Path | None) -> None:
        if file:
            file.write_text(json.dumps(asdict(self)))


def send_day(bench: Bench, serving: Serving, traffic: Traffic, sent: Sent, labels: Path | None) -> None:
    def send(sender: int) -> tuple[str, Cost]:
        name = sent.days * SENDERS + sender
        flags = traffic.flags(sent.days, len(range(sender, traffic.daily_runs, SENDERS)), seed=1_000_000 + name)
        flags += [f"--labels={labels}/{name:06}.jsonl"] if labels else []
        command: processes.Words = [bench.agent, "send", serving.traces_url, *flags]
        return processes.run(command, {"OTEL_EXPORTER_OTLP_TIMEOUT": f"{PATIENCE_SECONDS}000"})

    with ThreadPoolExecutor(SENDERS) as pool:
        results = list(pool.map(send, range(SENDERS)))
    sent.days += 1
    for output, cost in results:
        totals = json.loads(output)
        sent.calls += totals["calls"]
        sent.spans += totals["spans"]
        sent.agent_cpu_s += cost.cpu_s


def wait_for_compaction(serving: Serving) -> None:
    """Real traffic comes over weeks. Sent in minutes, it could outrun compaction and fill the disk with its inbox."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while serving.metrics()["compaction_backlog_bytes"] > MAX_BACKLOG_BYTES:
        if time.monotonic() > deadline:
            raise Failed(f"compaction has not caught up in {PATIENCE_SECONDS} seconds")
        time.sleep(0.2)


def fill(
    store: Store, traffic: Traffic, sent: Sent, days: int, progress: Path | None = None, labels: Path | None = None
) -> Sent:
    """Goes on from `sent` until `days` have been sent. The cost is that of one server, and of a final `compact`."""
    before, sent = sent, replace(sent)
    began = told = time.monotonic()

    def account(cpu_s: float, peak_mb: float) -> None:
        sent.cpu_s, sent.peak_mb = before.cpu_s + cpu_s, max(before.peak_mb, peak_mb)
        sent.wall_s = before.wall_s + time.monotonic() - began
        sent.write(progress)

    with store.serving() as serving:
        while sent.days < days:
            if shutil.disk_usage(progress or store.bench.scratch).free < MIN_FREE_BYTES:
                raise Failed(f"the disk is nearly full, after {sent.calls:,} calls")
            wait_for_compaction(serving)
            send_day(store.bench, serving, traffic, sent, labels)
            account(workload.cpu_seconds(serving.server.process.pid), serving.server.peak_mb())
            if (now := time.monotonic()) - told > 30:
                told, minutes = now, (now - began) / (sent.days - before.days) * (days - sent.days) / 60
                rate = f"{sent.spans / sent.cpu_s:,.0f} spans per CPU-second, peak {sent.peak_mb:.0f} MB"
                print(f"{sent.calls:,} calls, {rate}, {minutes:.0f} minutes to go", file=sys.stderr)
        serving.server.settle()
        sent.metrics = serving.metrics()
        cost = store.compact_after(serving.server.stop())
    account(cost.cpu_s, cost.peak_mb)
    return sent


def label(store: Store, labels: Path) -> Cost:
    """Joins the files in the folder into one, and gives the cost of `label` on it, with its own compaction."""
    with tempfile.NamedTemporaryFile(dir=store.bench.scratch, suffix=".jsonl") as joined:
        for file in sorted(labels.iterdir()):
            joined.write(file.read_bytes())
        joined.flush()
        return store.run("label", joined.name)


@dataclass(frozen=True)
class Kept:
    """A filled store that later runs use again."""

    store: Store
    traffic: Traffic
    sent: Sent
    folder: Path

    def label(self) -> Cost:
        """Labels every run, once, and gives what that cost."""

        def make(folder: Path) -> None:
            cost = label(self.store, self.folder / "labels")
            (folder / "cost.json").write_text(json.dumps(cost._replace(disk_bytes=self.store.settled_bytes())))
            shutil.rmtree(self.folder / "labels")

        folder = self.store.bench.made(f"{self.folder.name}/labelled", make)
        return Cost(*json.loads((folder / "cost.json").read_text()))


def kept(bench: Bench, name: str, traffic: Traffic, with_labels: bool = False) -> Kept:
    """A fill that was interrupted goes on from its last whole day. Replaced files go soon, to spare the disk."""
    folder = bench.kept / f"store-{name}"
    store = Store(bench, str(folder / "data")).with_grace("15s")
    progress, finished, labels = folder / "sent.json", folder / "filled", folder / "labels"
    if finished.exists():
        store.run("compact")  # another build may have derived its tables
    else:
        print(f"filling {folder.name}", file=sys.stderr)
        labels.mkdir(parents=True, exist_ok=True)
        (sent := Sent.read(progress)).write(progress)
        sent = fill(store, traffic, sent, traffic.days, progress, labels if with_labels else None)
        store.expect("calls", sent.calls)
        store.settle()
        finished.touch()
    return Kept(store, traffic, Sent.read(progress), folder)


def large(bench: Bench) -> Kept:
    """The month of runs that is labelled, and then read."""
    return kept(bench, "large", Traffic(bench.size.daily_runs), with_labels=True)
