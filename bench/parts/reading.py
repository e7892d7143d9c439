"""Each reading command and endpoint on three sizes of store, idle and under ingest, beside DuckDB."""

import json
import os
import shutil
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import duckdb

from bench import filled, readings
from bench.figures import Cell, Cost, medians, ratio, table
from bench.processes import Failed
from bench.settings import Bench
from bench.store import Store, empty_store

BASELINE_SQL = Path(__file__).parent.parent / "baseline.sql"


def duckdb_on(store: Store, folder: str) -> duckdb.DuckDBPyConnection:
    store.run("export", folder)
    database = duckdb.connect(config={"threads": 2, "temp_directory": f"{folder}/spill"})
    for name in ("calls", "runs"):
        database.read_parquet(f"{folder}/{name}/*.parquet").create_view(name)
    return database


def in_duckdb(database: duckdb.DuckDBPyConnection, query: str) -> Cost:
    """The answer stays in DuckDB, so that making Python objects of it is not timed."""
    began = time.perf_counter()
    database.execute(f"CREATE OR REPLACE TEMP TABLE answer AS {query}")
    return Cost(wall_s=time.perf_counter() - began)


def print_stores(stores: dict[str, tuple[Store, Cost]]) -> None:
    def row(name: str, store: Store, cost: Cost) -> list[Cell]:
        calls = store.ask("SELECT count(*) FROM calls")
        return [name, calls, cost.cpu_s * 1e6 / calls, cost.peak_mb, cost.compact_peak_mb, cost.disk_bytes / calls]

    table(
        "Filling the stores",
        "Measured once, as each store is made. CPU time includes a final `compact`, which applies the labels.",
        ["Store", "Calls", "CPU µs a call", "Peak MB", "Peak MB of `compact`", "Bytes a call"],
        (row(name, *made) for name, made in stores.items()),
    )


def print_queries(bench: Bench, large: filled.Reader, database: duckdb.DuckDBPyConnection) -> None:
    def over_http(query: str) -> Cost:
        """The API's limit on memory refuses some groupings of a large store."""
        try:
            return large.endpoint("/api/v1/sql", json.dumps({"sql": query}).encode())
        except Failed as failure:
            bench.fail("SQL over HTTP", failure)
            return Cost()

    def row(name: str, query: str) -> list[Cell]:
        trials = {
            "DuckDB": partial(in_duckdb, database, query),
            "command": partial(large.store.run, "sql", query),
            "API": partial(over_http, query),
        }
        duck, command, api = medians(bench.repeats, trials).values()
        ours = [cell for cost in (command, api) for cell in (cost.wall_ms, ratio(cost.wall_s, duck.wall_s))]
        return [name, duck.wall_ms, *ours, command.peak_mb]

    table(
        "Analysts' queries on the large store",
        "`sql` is timed as a whole process. DuckDB has two threads, and is already running.",
        ["Query", "DuckDB, ms", "`sql`, ms", "Time to DuckDB's", "API, ms", "Time to DuckDB's", "Peak MB of `sql`"],
        (row(name, query) for name, query in readings.QUERIES.items() if bench.match.search(f"sql {name}")),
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
        exported = stack.enter_context(tempfile.TemporaryDirectory(dir=bench.scratch))
        database = stack.enter_context(duckdb_on(readers["large"].store, exported))
        (baseline,) = medians(bench.repeats, {"": partial(in_duckdb, database, BASELINE_SQL.read_text())}).values()

        def row(line: str) -> list[Cell]:
            demo, tenth, large = idle[line].values()
            ratios = [ratio(large.wall_s, tenth.wall_s), ratio(baseline.wall_s, large.wall_s)]
            loaded = busy[line]["busy"]
            times = [demo.wall_ms, tenth.wall_ms, large.wall_ms, loaded.wall_ms]
            return [f"`{line}`", *times, *ratios, demo.peak_mb, large.peak_mb, loaded.peak_mb]

        times = ["Demo", "Tenth", "Large", "Large under ingest"]
        table(
            "Reading",
            f"Times in ms; commands as whole processes. DuckDB takes {baseline.wall_ms:,.0f} ms for baseline.sql on "
            f"the large store's exported calls. Ingest is {filled.LIVE_RUNS_PER_SECOND} runs a second.",
            ["Reading", *times, "Large to tenth", "Speed to DuckDB's", "Demo MB", "Large MB", "Under ingest MB"],
            map(row, idle),
        )
        print_queries(bench, readers["large"], database)
