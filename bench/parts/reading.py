"""Each reading command and endpoint on three sizes of store, idle and under ingest, beside DuckDB."""

import os
import shutil
from contextlib import ExitStack

from bench import filled, versus_duckdb
from bench.figures import Cell, Cost, ratio, table
from bench.settings import Bench
from bench.store import Store, empty_store


def print_stores(stores: dict[str, tuple[Store, Cost]]) -> None:
    def row(name: str, store: Store, cost: Cost) -> list[Cell]:
        calls = store.ask("SELECT count(*) FROM calls")
        labelling = [cost.label_cpu_s * 1e6 / calls, cost.label_peak_mb]
        return [name, calls, cost.cpu_s * 1e6 / calls, cost.peak_mb, *labelling, cost.disk_bytes / calls]

    table(
        "Filling the stores",
        "Measured once, as each store is made. CPU time includes a final `compact`. Every run is then labelled.",
        ["Store", "Calls", "CPU µs a call", "Peak MB", "`label`: CPU µs a call", "Its peak MB", "Bytes a call"],
        (row(name, *made) for name, made in stores.items()),
    )


def time_under_ingest(bench: Bench, large: Store) -> dict[str, dict[str, Cost]]:
    with empty_store(bench) as copy:
        shutil.copytree(large.location, copy.location, dirs_exist_ok=True)
        os.sync()
        with filled.reader(copy) as busy, filled.under_ingest(busy):
            return filled.time_readings(bench, {"busy": busy})


def run(bench: Bench) -> None:
    calls = bench.size.large_store_calls
    # With no flags, the agent gives the demo's runs.
    plans = {"demo": [], "tenth": filled.month_of(calls // 10), "large": filled.month_of(calls)}
    stores = {name: filled.kept_store(bench, name, flags) for name, flags in plans.items()}
    print_stores(stores)
    busy = time_under_ingest(bench, stores["large"][0])

    with ExitStack() as stack:
        readers = {name: stack.enter_context(filled.reader(store)) for name, (store, _) in stores.items()}
        idle = filled.time_readings(bench, readers)

        def row(line: str) -> list[Cell]:
            demo, tenth, large = idle[line].values()
            growth = ratio(large.wall_s, tenth.wall_s)
            loaded = busy[line]["busy"]
            times = [demo.wall_ms, tenth.wall_ms, large.wall_ms, loaded.wall_ms]
            return [f"`{line}`", *times, growth, demo.peak_mb, large.peak_mb, loaded.peak_mb]

        times = ["Demo", "Tenth", "Large", "Large under ingest"]
        table(
            "Reading",
            f"Times in ms; commands as whole processes. Ingest is {filled.LIVE_RUNS_PER_SECOND} runs a second.",
            ["Reading", *times, "Large to tenth", "Demo MB", "Large MB", "Under ingest MB"],
            map(row, idle),
        )
        versus_duckdb.print_tables(bench, "the large store", readers["large"])
