"""Each reading command and endpoint on three sizes of store, idle and under ingest, beside DuckDB."""

import os
import shutil
from contextlib import ExitStack

from bench import filled, filling, versus_duckdb
from bench.figures import Cell, Cost, ratio, table
from bench.settings import Bench
from bench.store import Store, empty_store


def print_stores(stores: dict[str, filling.Kept]) -> None:
    def row(name: str, kept: filling.Kept) -> list[Cell]:
        sent, label, calls = kept.sent, kept.label(), kept.sent.calls
        labelling = [label.cpu_s * 1e6 / calls, label.peak_mb]
        return [name, calls, sent.cpu_s * 1e6 / calls, sent.peak_mb, *labelling, label.disk_bytes / calls]

    table(
        "Filling the stores",
        "Measured once, as each store is made. CPU time includes a final `compact`. Every run is then labelled.",
        ["Store", "Calls", "CPU µs a call", "Peak MB", "`label`: CPU µs a call", "Its peak MB", "Bytes a call"],
        (row(name, kept) for name, kept in stores.items()),
    )


def time_under_ingest(bench: Bench, large: Store) -> dict[str, dict[str, Cost]]:
    with empty_store(bench) as copy:
        shutil.copytree(large.location, copy.location, dirs_exist_ok=True)
        os.sync()
        with filled.reader(copy) as busy, filled.under_ingest(busy):
            return filled.time_readings(bench, {"busy": busy})


def run(bench: Bench) -> None:
    plans = {"small": filling.Traffic(daily_runs=20), "tenth": filling.Traffic(bench.size.daily_runs // 10)}
    stores = {name: filling.kept(bench, name, traffic, with_labels=True) for name, traffic in plans.items()}
    stores["large"] = filling.large(bench)
    print_stores(stores)
    busy = time_under_ingest(bench, stores["large"].store)

    with ExitStack() as stack:
        readers = {name: stack.enter_context(filled.reader(kept.store)) for name, kept in stores.items()}
        idle = filled.time_readings(bench, readers)

        def row(line: str) -> list[Cell]:
            small, tenth, large = idle[line].values()
            growth = ratio(large.wall_s, tenth.wall_s)
            loaded = busy[line]["busy"]
            times = [small.wall_ms, tenth.wall_ms, large.wall_ms, loaded.wall_ms]
            return [f"`{line}`", *times, growth, small.peak_mb, large.peak_mb, loaded.peak_mb]

        times = ["Small", "Tenth", "Large", "Large under ingest"]
        table(
            "Reading",
            f"Times in ms; commands as whole processes. Ingest is {filled.LIVE_RUNS_PER_SECOND} runs a second.",
            ["Reading", *times, "Large to tenth", "Small MB", "Large MB", "Under ingest MB"],
            map(row, idle),
        )
        versus_duckdb.print_tables(bench, "the large store", readers["large"])
