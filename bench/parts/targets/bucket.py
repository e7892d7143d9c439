"""A month of traffic in MinIO, and the requests that each kind of work makes, as the server counts them."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from bench import agent, filled, filling, senders
from bench.figures import Cell, print_row, table
from bench.filling import Sent, Traffic
from bench.parts.bucket import minio
from bench.parts.targets.scores import Scores
from bench.processes import Failed
from bench.settings import Bench
from bench.store import Serving, Store

OPERATIONS = {"Listings": "list", "Reads": "read", "Writes": "write", "Deletions": "delete"}
QUERIES = {
    "The overview": "/?{range}",
    "The last hour": "/api/v1/summary?from={last_hour}",
    "A run": "/api/v1/runs/{run}",
}


def print_requests(work: str, seconds: float, before: Mapping[str, float], after: Mapping[str, float]) -> None:
    names = [f'bucket_requests_total{{operation="{operation}"}}' for operation in OPERATIONS.values()]
    counts: list[Cell] = [round(after[name] - before.get(name, 0)) for name in names]
    print_row([work, seconds, *counts])


@contextmanager
def counted(work: str, serving: Serving, since_start: bool = False) -> Iterator[None]:
    before, began = {} if since_start else serving.metrics(), time.perf_counter()
    yield
    print_requests(work, time.perf_counter() - began, before, serving.metrics())


def count_queries(store: Store) -> None:
    ids = filled.ids_at(store, filled.RECENT)
    for name, line in QUERIES.items():
        with store.bench.attempt(f"bucket: {name}"), store.serving(api_only=True) as serving:
            path = filled.Reader(store, serving, ids).expand(line)
            with counted(f"{name}, cold, with the server's start", serving, since_start=True):
                senders.request(serving.api, path)
            with counted(f"{name}, warm", serving):
                senders.request(serving.api, path)


def count_collector(store: Store, traffic: Traffic) -> None:
    with store.serving() as serving:
        serving.server.settle()
        with counted("An idle collector", serving):
            time.sleep(store.bench.size.idle_seconds)
        compactions = serving.metrics()["compactions_total"]
        with counted("One request", serving):
            agent.play(store.bench, "send", serving.traces_url, *traffic.flags(traffic.days, runs=50, seed=2))
        with counted("Its commit, and the idle wait for it", serving):
            deadline = time.monotonic() + 120
            while serving.metrics()["compactions_total"] == compactions:
                if time.monotonic() > deadline:
                    raise Failed("the server did not compact")
                time.sleep(0.2)


def run(bench: Bench, _scores: Scores) -> None:
    traffic = Traffic(bench.size.daily_runs)
    with minio(bench) as on_bucket, on_bucket() as store:
        sent = filling.fill(store.with_grace("15s"), traffic, Sent(), traffic.days)
        store.expect("calls", sent.calls)
        store.settle()
        table(
            f"Requests to a bucket of {sent.calls:,} calls",
            f"Its {sent.spans:,} spans came at {sent.spans / sent.cpu_s:,.0f} per CPU-second of the server, "
            f"with a peak of {sent.peak_mb:.0f} MB. Each row is measured once.",
            ["Work", "Seconds", *OPERATIONS],
            [],
        )
        requests, compactions = (sent.metrics[f"{name}_total"] for name in ("requests_accepted", "compactions"))
        print_requests(
            f"Ingest: {requests:,.0f} requests, {compactions:,.0f} compactions", sent.wall_s, {}, sent.metrics
        )
        with bench.attempt("bucket: queries"):
            count_queries(store)
        count_collector(store, traffic)
