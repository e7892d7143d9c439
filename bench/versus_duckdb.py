"""Reading a filled store, in turn with DuckDB on its exported tables."""

import json
import math
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb

from bench import filled, readings
from bench.figures import Cell, Cost, medians, ratio, table
from bench.processes import Failed
from bench.settings import Bench
from bench.store import Store

BASELINE_SQL = Path(__file__).parent / "baseline.sql"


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


def print_overview(bench: Bench, name: str, reader: filled.Reader, database: duckdb.DuckDBPyConnection) -> None:
    trials = {"DuckDB: baseline.sql": partial(in_duckdb, database, BASELINE_SQL.read_text())}
    for line in filter(bench.match.search, readings.OVERVIEW):
        trials[f"`{line}`"] = partial(reader.endpoint if line.startswith("/") else reader.command, line)
    costs = medians(bench.repeats, trials)
    duck = next(iter(costs.values()))
    table(
        f"The overview and the report of {name}",
        "The server has answered for other time ranges before. `report` is a whole process.",
        ["Reading", "ms", "Speed to DuckDB's", "Peak MB"],
        ([line, cost.wall_ms, ratio(duck.wall_s, cost.wall_s), cost.peak_mb] for line, cost in costs.items()),
    )


def over_http(reader: filled.Reader, query: str) -> Cost:
    """The API's default limit on memory is meant to refuse some groupings of a large store."""
    try:
        return reader.endpoint("/api/v1/sql", json.dumps({"sql": query}).encode())
    except Failed as failure:
        if "needs more memory than it may use" not in str(failure):
            raise
        return Cost()


def print_queries(bench: Bench, name: str, reader: filled.Reader, database: duckdb.DuckDBPyConnection) -> None:
    def row(title: str, query: str) -> list[Cell]:
        trials = {
            "DuckDB": partial(in_duckdb, database, query),
            "command": partial(reader.store.run, "sql", query),
            "API": partial(over_http, reader, query),
        }
        duck, command, api = medians(bench.repeats, trials).values()
        times: list[Cell] = [command.wall_ms, ratio(command.wall_s, duck.wall_s)]
        times += ["over `api.sql_mib`" if math.isnan(api.wall_s) else api.wall_ms, ratio(api.wall_s, duck.wall_s)]
        return [title, duck.wall_ms, *times, command.peak_mb]

    table(
        f"Analysts' queries on {name}",
        "`sql` is timed as a whole process. DuckDB has two threads, and is already running.",
        ["Query", "DuckDB, ms", "`sql`, ms", "Time to DuckDB's", "API, ms", "Time to DuckDB's", "Peak MB of `sql`"],
        (row(title, query) for title, query in readings.QUERIES.items() if bench.match.search(f"sql {title}")),
    )


def print_tables(bench: Bench, name: str, reader: filled.Reader) -> None:
    with tempfile.TemporaryDirectory(dir=bench.scratch) as exported, duckdb_on(reader.store, exported) as database:
        print_overview(bench, name, reader, database)
        print_queries(bench, name, reader, database)
