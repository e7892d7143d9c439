"""Queries on a scheduler and its executors, beside the same binary alone. All of them share this machine's cores."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from bench import filling, processes, readings, senders
from bench.figures import medians, print_row, ratio, table
from bench.processes import HOST, Failed
from bench.settings import Bench
from bench.store import Store

EXECUTORS = 2
READINGS = {"report": ["report"]} | {
    f"sql {title}": ["sql", readings.QUERIES[title]] for title in ("filter", "by tool", "by run", "join")
}


@contextmanager
def cluster(store: Store) -> Iterator[str]:
    """Gives the scheduler's URL, once it has executors."""
    scheduler, *executors = processes.free_ports(1 + EXECUTORS)
    url, environment = f"http://{HOST}:{scheduler}", store.environment | {"TMPDIR": str(store.bench.scratch)}
    roles = {scheduler: ["scheduler"]} | {port: ["executor", f"--scheduler={url}"] for port in executors}
    with ExitStack() as stack:
        for port, role in roles.items():
            command: processes.Words = [store.bench.binary, "cluster", *role, f"--listen={HOST}:{port}"]
            stack.enter_context(processes.started(command, environment, [port]))
        senders.wait_until_ready(scheduler, "/readyz")
        yield url


def run(bench: Bench) -> None:
    if bench.cluster_binary is None:
        raise Failed("it needs --cluster-binary")
    large = filling.large(bench)
    large.label()
    store = replace(large.store, bench=replace(bench, binary=bench.cluster_binary))
    with cluster(store) as url:
        table(
            f"On a cluster of {EXECUTORS} executors",
            f"The large store, of {large.sent.calls:,} calls. The cluster has no more cores than the local run, "
            "so this shows what it costs, and not what more machines would gain.",
            ["Reading", "Local, ms", "Cluster, ms", "Time to the local run's"],
            [],
        )
        for name in filter(bench.match.search, READINGS):
            with bench.attempt(f"cluster: {name}"):
                alone = partial(store.run, *READINGS[name])
                local, shared = medians(bench.repeats, {0: alone, 1: partial(alone, f"--cluster={url}")}).values()
                print_row([f"`{name}`", local.wall_ms, shared.wall_ms, ratio(shared.wall_s, local.wall_s)])
