"""The same runs of the example agent through each way in."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from bench import agent, senders
from bench.figures import Cost, medians, ratio, table
from bench.settings import Bench
from bench.store import Store, empty_store

Way = Callable[[Store, Path], Cost]
NewStore = Callable[[], AbstractContextManager[Store]]


def http(store: Store, folder: Path) -> Cost:
    return store.receive(lambda serving: senders.over_http(folder, serving.http))


def grpc(store: Store, folder: Path) -> Cost:
    return store.receive(lambda serving: senders.over_grpc(folder, serving.grpc))


def files(store: Store, folder: Path) -> Cost:
    return store.compact_after(store.run("import", folder))


# Each with the flags that make the agent write its form. The first is the baseline.
WAYS: dict[str, tuple[Way, list[str]]] = {
    "HTTP protobuf": (http, []),
    "HTTP JSON": (http, ["--json"]),
    "gRPC": (grpc, []),
    "import protobuf": (files, []),
    "import JSON": (files, ["--json"]),
}
DETAILS: dict[str, list[str]] = {"full": [], "lean": ["--lean"]}


def trial(new_store: NewStore, way: Way, load: agent.Load) -> Cost:
    with new_store() as store:
        cost = way(store, load.folder)
        store.expect("calls", load.calls)
        return cost


def run(bench: Bench) -> None:
    new_store = partial(empty_store, bench)
    for detail, detail_flags in DETAILS.items():
        trials = {
            name: partial(trial, new_store, way, agent.load(bench, *detail_flags, *flags))
            for name, (way, flags) in WAYS.items()
        }
        costs = medians(bench.repeats, trials)
        spans, baseline = agent.load(bench, *detail_flags).spans, next(iter(costs.values()))
        table(
            f"Ways in: the example agent, {detail}",
            f"{spans:,} spans. CPU time includes a final `compact`.",
            ["Way in", "Spans per CPU-second", "To HTTP protobuf", "Peak MB", "Peak MB of `compact`"],
            (
                [name, spans / cost.cpu_s, ratio(baseline.cpu_s, cost.cpu_s), cost.peak_mb, cost.compact_peak_mb]
                for name, cost in costs.items()
            ),
        )
