"""What the two proxies add to a request, beside their peers, and their memory over many requests."""

import itertools
import math
import os
import statistics
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from bench import processes, relays
from bench.figures import Cell, ratio, table
from bench.processes import HOST, Failed, Server, Words
from bench.settings import Bench
from bench.store import empty_store

OURS = "callgauge"
UPSTREAM = [sys.executable, relays.__file__]
SETTLE_SECONDS = 2
WARM_UP = 80
CRATES_SETTINGS = """
[proxy]
name = "bench"
[proxy.listen]
host = "{host}"
port = {port}
[[backends]]
name = "orders"
transport = "http"
url = "{upstream}/mcp"
[observability]
log_level = "error"
"""


class Relay(NamedTuple):
    server: Server
    url: str


class Figures(NamedTuple):
    added_p50: float
    added_p99: float
    per_cpu_second: float


def peers(bench: Bench, protocol: str, upstream: str) -> Iterator[tuple[str, Words, int, str]]:
    """Each peer's name, command, port and path. The bridges start the server themselves, which spares them a hop."""
    if (folder := bench.relay_peers) is None:
        return
    first, second, third = processes.free_ports(3)
    if protocol == "chat":
        addresses = ["--openai-base-url", f"{upstream}/v1", "--anthropic-base-url", upstream]
        addresses += ["--chatgpt-codex-base-url", upstream, "--bind", f"{HOST}:{first}"]
        yield "nemo-relay", [folder / "python/bin/nemo-relay", *addresses, "--log-level", "error"], first, ""
        return
    options = ["--host", HOST, "--port", str(first), "--log-level", "ERROR"]
    yield "mcp-proxy, PyPI", [folder / "python/bin/mcp-proxy", *options, "--", *UPSTREAM], first, ""
    options = ["--host", HOST, "--port", str(second), "--server", "stream", "--no-eventStore"]
    yield "mcp-proxy, npm", [folder / "node/node_modules/.bin/mcp-proxy", *options, "--", *UPSTREAM], second, ""
    settings = bench.scratch / "mcp-proxy.toml"
    settings.write_text(CRATES_SETTINGS.format(host=HOST, port=third, upstream=upstream))
    yield "mcp-proxy, crate", [folder / "rust/bin/mcp-proxy", "--config", settings], third, "/"


@contextmanager
def ours(bench: Bench, protocol: str, upstream: str, calls: int) -> Iterator[Relay]:
    """With judging and storing on. At least `calls` must be stored."""
    [port] = processes.free_ports(1)
    kind = ["model", "--upstream", upstream] if protocol == "chat" else ["mcp", "--upstream", f"{upstream}/mcp"]
    with empty_store(bench) as store:
        command: Words = [bench.binary, "proxy", *kind, "--listen", f"{HOST}:{port}"]
        with processes.started(command, store.environment, [port]) as server:
            yield Relay(server, f"http://{HOST}:{port}")
            server.stop()
        if (stored := store.ask("SELECT count(*) FROM calls")) < calls:
            raise Failed(f"{calls} calls were relayed, and the store has {stored}")


def calls_in(protocol: str, size: int, requests: int) -> int:
    """The last request of each chat gets an answer, and no call."""
    return requests - (requests // relays.TURNS_BY_SIZE[size] if protocol == "chat" else 0)


def measure(bench: Bench, protocol: str, upstream: str, name: str, relay: Relay, case: tuple[int, bool]) -> Figures:
    # nemo-relay stalls 40 ms on each stream unless the client acknowledges at once. callgauge gets no such help.
    direct, relayed = (relays.Client(url, protocol, *case, name != OURS) for url in (upstream, relay.url))
    relays.one_round(direct, relayed, WARM_UP)
    time.sleep(SETTLE_SECONDS)
    before = relays.cpu_seconds(relay.server.process.pid)
    rounds = [relays.one_round(direct, relayed, bench.size.relay_requests) for _ in range(bench.repeats)]
    time.sleep(SETTLE_SECONDS)
    used = relays.cpu_seconds(relay.server.process.pid) - before
    p50, p99 = map(statistics.median, zip(*rounds, strict=True))
    return Figures(p50, p99, bench.repeats * bench.size.relay_requests / used)


def rows(case: str, figures: Mapping[str, Figures]) -> Iterator[list[Cell]]:
    for name, each in figures.items():
        yield [f"{case}: {name}", *each]
    others = [each for name, each in figures.items() if name != OURS] or [Figures(math.nan, math.nan, math.nan)]
    p50s, p99s, rates = zip(*others, strict=True)
    yield [f"{case}: ratio to the best peer", *map(ratio, figures[OURS], (min(p50s), min(p99s), max(rates)))]


def speed(bench: Bench, protocol: str, upstream: str) -> None:
    cases = list(itertools.product(relays.TURNS_BY_SIZE, (False, True)))
    calls = sum(calls_in(protocol, size, WARM_UP + bench.repeats * bench.size.relay_requests) for size, _ in cases)
    lines: list[list[Cell]] = []
    with ExitStack() as running:
        sides = {OURS: running.enter_context(ours(bench, protocol, upstream, calls))}
        for name, command, port, path in peers(bench, protocol, upstream):
            if Path(command[0]).exists():
                environment = {"HOME": str(bench.scratch), "PATH": os.environ["PATH"]}
                server = running.enter_context(processes.started(command, environment, [port]))
                sides[name] = Relay(server, f"http://{HOST}:{port}{path}")
        for size, streamed in cases:
            figures = {}
            for name, relay in sides.items():
                try:
                    figures[name] = measure(bench, protocol, upstream, name, relay, (size, streamed))
                except (OSError, LookupError, ValueError) as error:
                    if name == OURS:
                        raise Failed(f"the proxy did not relay: {error}") from error
                    bench.fail(name, error)
            lines += rows(f"{size // 1000} KB{', streamed' if streamed else ''}", figures)
    table(
        f"The {'model' if protocol == 'chat' else 'MCP'} proxy",
        f"Rounds of {bench.size.relay_requests} requests. The goals for the ratios are 0.5x, 1x and 2x.",
        ["Traffic and relay", "Added p50, ms", "Added p99, ms", "Requests per CPU-second"],
        lines,
    )


def resident_mb(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) * 1024 / 1e6


def memory(bench: Bench, protocol: str, upstream: str) -> list[Cell]:
    """The median of each fifth of the requests, since compactions come and go."""
    requests, samples = bench.size.relay_memory_requests, []
    with ours(bench, protocol, upstream, calls_in(protocol, 1_000, requests)) as relay:
        client = relays.Client(relay.url, protocol, 1_000, False, False)
        for _ in range(100):
            for _ in range(requests // 100):
                client.step()
            samples.append(resident_mb(relay.server))
        fifths = [statistics.median(samples[start : start + 20]) for start in range(0, 100, 20)]
        return ["model" if protocol == "chat" else "MCP", *fifths, max(samples)]


def run(bench: Bench) -> None:
    [port] = processes.free_ports(1)
    upstream, protocols = f"http://{HOST}:{port}", ["chat", "mcp"]
    with processes.started([*UPSTREAM, str(port)], {}, [port]):
        for protocol in filter(bench.match.search, protocols):
            speed(bench, protocol, upstream)
        table(
            "The proxies' memory",
            f"MB of heap in each fifth of {bench.size.relay_memory_requests:,} requests of 1 KB.",
            ["Proxy", "First", "Second", "Third", "Fourth", "Last", "Most"],
            [memory(bench, it, upstream) for it in protocols if bench.match.search(f"{it} memory")],
        )
