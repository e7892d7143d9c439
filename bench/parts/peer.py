"""The traffic of workload.py, into callgauge and into otlp2parquet."""

import json
import os
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from bench import processes, workload
from bench.agent import Load
from bench.figures import Cost, medians, ratio, table
from bench.processes import HOST, Failed
from bench.settings import Bench
from bench.store import empty_store, folder_bytes

BATCH = 256  # otlp2parquet refuses larger bodies
START = 1_767_225_600


def load(bench: Bench, name: str, runs: int, lean: bool, batch: int, start: int = START) -> Load:
    def make(folder: Path) -> None:
        made = workload.make(folder / "requests", runs, seed=1, lean=lean, batch=batch, start=start)
        (folder / "totals.json").write_text(json.dumps({"spans": made["spans"], "calls": made["truth"]["tool_calls"]}))

    return Load.read(bench.made(f"workload-{name.replace(' ', '-')}", make))


def send(load: Load, url: str, connections: int) -> dict[str, float]:
    sent = workload.send(load.folder, url, pid=None, connections=connections, copies=1, quiet=0, limit=0)
    if sent["rejected_spans"]:
        raise Failed(f"{sent['rejected_spans']} spans were refused")
    return {"p50_ms": sent["p50_ms"], "p99_ms": sent["p99_ms"]}


def ours(bench: Bench, load: Load, connections: int) -> Cost:
    waits: dict[str, float] = {}
    with empty_store(bench) as store:
        cost = store.receive(lambda serving: waits.update(send(load, serving.traces_url, connections)))
        store.expect("calls", load.calls)
        return cost._replace(disk_bytes=store.settled_bytes(), **waits)


def theirs(bench: Bench, load: Load, connections: int) -> Cost:
    if bench.peer is None:
        return Cost()
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        ports = processes.free_ports(1)
        environment = {
            "OTLP2PARQUET_LISTEN_ADDR": f"{HOST}:{ports[0]}",
            "OTLP2PARQUET_STORAGE_BACKEND": "fs",
            "OTLP2PARQUET_STORAGE_PATH": folder,
            "OTLP2PARQUET_BATCH_ENABLED": "false",  # faster, and keeps what it acknowledges
        }
        with processes.started([bench.peer], environment, ports) as server:
            waits = send(load, f"http://{HOST}:{ports[0]}/v1/traces", connections)
            return server.stop()._replace(disk_bytes=folder_bytes(Path(folder)), **waits)


def two_syncs(bench: Bench) -> Cost:
    """What the disk alone takes to make a small file durable."""
    waits = []
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        for number in range(300):
            began = time.perf_counter()
            (file := Path(folder) / str(number)).write_bytes(bytes(4096))
            for path in (file, file.parent):
                os.fsync(descriptor := os.open(path, os.O_RDONLY))
                os.close(descriptor)
            waits.append((time.perf_counter() - began) * 1000)
    percentiles = statistics.quantiles(waits, n=100)
    return Cost(p50_ms=percentiles[49], p99_ms=percentiles[98])


def figures(cost: Cost, spans: int) -> dict[str, float]:
    return {
        "Spans per CPU-second": spans / cost.cpu_s,
        "Peak MB": cost.peak_mb,
        "Peak MB of `compact`": cost.compact_peak_mb,
        "Bytes a span on disk": cost.disk_bytes / spans,
        "Acknowledgement p50, ms": cost.p50_ms,
        "Acknowledgement p99, ms": cost.p99_ms,
    }


def loads(bench: Bench) -> list[tuple[str, int, bool, int, int]]:
    """Each has a name, its runs, whether it is lean, the spans of a request, and the connections."""
    size = bench.size
    return [
        ("full", size.workload_runs, False, BATCH, 4),
        ("lean", size.workload_runs * 4, True, BATCH, 4),
        ("single spans", size.single_span_runs, False, 1, 1),
    ]


def run(bench: Bench) -> None:
    for name, runs, lean, batch, connections in loads(bench):
        sent = load(bench, name, runs, lean, batch)
        trials = {side.__name__: partial(side, bench, sent, connections) for side in (ours, theirs)}
        *sides, disk = medians(bench.repeats, trials | {"disk": partial(two_syncs, bench)}).values()
        mine, peer = (figures(cost, sent.spans) for cost in sides)
        table(
            f"Beside otlp2parquet: workload.py, {name}",
            f"{sent.spans:,} spans, {batch} a request, {connections} at a time. CPU time includes a final `compact`. "
            f"Syncing a file and its folder takes {disk.p50_ms:.1f} ms, or {disk.p99_ms:.1f} at p99.",
            ["Figure", "callgauge", "otlp2parquet", "Ratio"],
            ([figure, mine[figure], peer[figure], ratio(mine[figure], peer[figure])] for figure in mine),
        )
