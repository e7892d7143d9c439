"""A large store that the example agent did not make: workload.py's lean runs, sent many times over."""

from datetime import timedelta

from bench import filled, filling, versus_duckdb, workload
from bench.figures import table
from bench.parts import peer
from bench.settings import CALLS_PER_RUN, MONTH, Bench
from bench.store import Serving, empty_store


def run(bench: Bench) -> None:
    start = int((filling.END - timedelta(days=2)).timestamp())
    load = peer.load(bench, "to copy", bench.size.workload_runs, lean=True, batch=peer.BATCH, start=start)
    copies = max(1, round(bench.size.daily_runs * MONTH * CALLS_PER_RUN / load.calls))

    def send(serving: Serving) -> None:
        workload.send(load.folder, serving.traces_url, pid=None, connections=4, copies=copies, quiet=0, limit=0)

    with empty_store(bench) as store:
        cost = store.receive(send)
        store.expect("calls", load.calls * copies)
        table(
            "Filling a store with workload.py's copies",
            "Measured once. CPU time includes a final `compact`.",
            ["Calls", "Spans per CPU-second", "Peak MB"],
            [[load.calls * copies, load.spans * copies / cost.cpu_s, cost.peak_mb]],
        )
        with filled.reader(store) as reader:
            versus_duckdb.print_tables(bench, "those copies", reader)
