"""Ingest and reading on a MinIO bucket on loopback, beside the local disk."""

import itertools
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from bench import agent, filled, filling, processes, senders
from bench.figures import Cell, Cost, medians, ratio, table
from bench.parts import ways_in
from bench.processes import HOST, Failed
from bench.settings import Bench
from bench.store import Store, empty_store

BUCKET = "bench"


@contextmanager
def minio(bench: Bench) -> Iterator[ways_in.NewStore]:
    """Starts MinIO, and gives a maker of empty stores in it."""
    if bench.minio is None:
        raise Failed("it needs --minio")
    (port,) = processes.free_ports(1)
    user, password, prefixes = "bench", secrets.token_hex(16), itertools.count()
    access = {
        "AWS_ENDPOINT": f"http://{HOST}:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": user,
        "AWS_SECRET_ACCESS_KEY": password,
    }
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        (Path(folder) / BUCKET).mkdir()
        environment = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password, "HOME": str(bench.scratch)}
        environment |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        with processes.started([bench.minio, "server", folder, f"--address={HOST}:{port}"], environment, [port]):
            senders.wait_until_ready(port, "/minio/health/cluster")
            yield lambda: nullcontext(Store(bench, f"s3://{BUCKET}/{next(prefixes)}", access))


def timed_ingest(store: Store, folder: Path) -> Cost:
    """With the wall time of sending, since a bucket costs waiting more than CPU."""
    with store.serving() as serving:
        began = time.perf_counter()
        senders.over_http(folder, serving.http)
        wall_s = time.perf_counter() - began
        return store.compact_after(serving.server.stop())._replace(wall_s=wall_s)


def print_ingest(bench: Bench, on_bucket: ways_in.NewStore) -> None:
    def rows(detail: str, flags: list[str]) -> Iterator[list[Cell]]:
        load = agent.load(bench, *flags)
        places: dict[str, ways_in.NewStore] = {"disk": partial(empty_store, bench), "bucket": on_bucket}
        trials = {place: partial(ways_in.trial, new, timed_ingest, load) for place, new in places.items()}
        disk, bucket = medians(bench.repeats, trials).values()
        for figure, local, remote in [
            ("spans per CPU-second", load.spans / disk.cpu_s, load.spans / bucket.cpu_s),
            ("spans acknowledged a second", load.spans / disk.wall_s, load.spans / bucket.wall_s),
            ("peak MB", disk.peak_mb, bucket.peak_mb),
        ]:
            yield [f"{detail}: {figure}", local, remote, ratio(remote, local)]

    table(
        "Ingest into a bucket",
        "The example agent over HTTP protobuf. CPU time includes a final `compact`, but not MinIO's own.",
        ["Figure", "Disk", "Bucket", "Ratio"],
        (row for detail, flags in ways_in.DETAILS.items() for row in rows(detail, flags)),
    )


def print_reading(bench: Bench, remote: Store) -> None:
    large = filling.large(bench)
    large.label()
    local, traffic = large.store, large.traffic
    with tempfile.TemporaryDirectory(dir=bench.scratch) as labels:
        remote.expect("calls", filling.fill(remote, traffic, filling.Sent(), traffic.days, labels=Path(labels)).calls)
        filling.label(remote, Path(labels))
    with filled.reader(local) as disk, filled.reader(remote) as bucket:
        idle = filled.time_readings(bench, {"disk": disk, "bucket": bucket})
        with filled.under_ingest(bucket):
            busy = filled.time_readings(bench, {"bucket": bucket})

    def row(line: str) -> list[Cell]:
        near, far = idle[line].values()
        times = [near.wall_ms, far.wall_ms, busy[line]["bucket"].wall_ms]
        return [f"`{line}`", *times, ratio(far.wall_s, near.wall_s), far.peak_mb]

    table(
        "Reading from a bucket",
        "The large store. Times in ms; commands as whole processes.",
        ["Reading", "Disk", "Bucket", "Bucket under ingest", "Bucket to disk", "Bucket MB"],
        map(row, idle),
    )


def run(bench: Bench) -> None:
    with minio(bench) as on_bucket:
        print_ingest(bench, on_bucket)
        with on_bucket() as remote:
            print_reading(bench, remote)
