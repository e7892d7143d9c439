"""Labelling the large store, and reading it in turn with DuckDB."""

import tempfile
from collections.abc import Callable
from functools import partial

from bench import filled, filling, readings, versus_duckdb
from bench.figures import Cost, medians
from bench.parts.targets.scores import Scores
from bench.settings import Bench

COMMANDS = {"report": "report", "compare": readings.COMPARE, "doctor": "doctor", "regressions": "regressions"}


def times(ours: Cost, duck: Cost) -> str:
    return f"{ours.wall_ms:,.0f} ms and {ours.peak_mb:.0f} MB; DuckDB takes {duck.wall_ms:,.0f} ms"


def run(bench: Bench, scores: Scores) -> None:
    large = filling.large(bench)
    store, sent = large.store, large.sent
    scores.note("large memory", sent.peak_mb, f"{sent.calls:,} calls in {sent.wall_s:.0f} s")
    with bench.attempt("label"):
        cost, labels = large.label(), large.traffic.daily_runs * large.traffic.days
        size = f"the store then has {cost.disk_bytes / sent.calls:.0f} bytes a call"
        scores.note("label memory", cost.peak_mb, f"{labels:,} labels in {cost.cpu_s:.0f} CPU-seconds; {size}")

    with (
        tempfile.TemporaryDirectory(dir=bench.scratch) as exported,
        versus_duckdb.duckdb_on(store, exported) as database,
    ):

        def in_turn(query: str, trial: Callable[[], Cost]) -> tuple[Cost, Cost]:
            costs = medians(bench.repeats, {"ours": trial, "duck": partial(versus_duckdb.in_duckdb, database, query)})
            return costs["ours"], costs["duck"]

        def against_baseline(key: str, trial: Callable[[], Cost]) -> None:
            with bench.attempt(key):
                ours, duck = in_turn(versus_duckdb.BASELINE_SQL.read_text(), trial)
                scores.note(key, duck.wall_s / ours.wall_s, times(ours, duck))
                if key in ("report", "overview"):
                    scores.note(f"{key} memory", ours.peak_mb, f"{sent.calls:,} calls")

        for key, line in COMMANDS.items():
            against_baseline(key, partial(store.run_line, line))
        with bench.attempt("overview"), filled.reader(store) as reader:
            against_baseline("overview", partial(reader.endpoint, "/?{range}"))
        for title, query in readings.QUERIES.items():
            with bench.attempt(f"sql {title}"):
                ours, duck = in_turn(query, partial(store.run, "sql", query))
                scores.note(f"sql {title}", ours.wall_s / duck.wall_s, times(ours, duck))
