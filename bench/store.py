"""A callgauge store, reached as users reach it: through the binary, with default settings."""

import json
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bench import processes, senders
from bench.figures import Cost
from bench.processes import HOST, Failed, Server
from bench.settings import Bench


@dataclass(frozen=True)
class Serving:
    server: Server
    grpc: int
    http: int
    api: int

    @property
    def traces_url(self) -> str:
        return f"http://{HOST}:{self.http}/v1/traces"

    def metrics(self) -> dict[str, float]:
        lines = senders.request(self.api, "/metrics").decode().splitlines()
        samples = (line.removeprefix("callgauge_").rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}


@dataclass(frozen=True)
class Store:
    bench: Bench
    location: str
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        own = {"HOME": str(self.bench.scratch), "CALLGAUGE_DATA": self.location, "CALLGAUGE_HASH_KEY": "benchmark key"}
        return {**own, **self.variables}

    def with_grace(self, period: str) -> "Store":
        """The same store, in which replaced files are deleted after this time."""
        settings = self.bench.scratch / f"grace-{period}.toml"
        settings.write_text(f'[store]\ngrace = "{period}"\n')
        return replace(self, variables={**self.variables, "CALLGAUGE_CONFIG": str(settings)})

    def run(self, *words: str | Path) -> Cost:
        return processes.run([self.bench.binary, *words], self.environment)[1]

    def run_line(self, line: str) -> Cost:
        return self.run(*shlex.split(line))

    def ask(self, query: str) -> Any:
        """The first value of the first row."""
        output, _ = processes.run([self.bench.binary, "sql", "--format", "json", query], self.environment)
        return next(iter(json.loads(output)[0].values()))

    def expect(self, table: str, rows: int) -> None:
        """Losing or merging rows would look like speed."""
        if (stored := self.ask(f"SELECT count(*) FROM {table}")) != rows:
            raise Failed(f"{rows} {table} were sent, and the store has {stored}")

    @contextmanager
    def serving(self, api_only: bool = False) -> Iterator[Serving]:
        ports = processes.free_ports(3)
        flags = [f"--{name}={HOST}:{port}" for name, port in zip(("otlp-grpc", "otlp-http", "api"), ports, strict=True)]
        command: processes.Words = [self.bench.binary, "serve", *flags, *(["--role=api"] if api_only else [])]
        with processes.started(command, self.environment, ports[2:] if api_only else ports) as server:
            yield Serving(server, *ports)

    def receive(self, send: Callable[[Serving], object]) -> Cost:
        """The cost of a server that takes what `send` sends, and of a final compaction."""
        with self.serving() as serving:
            send(serving)
            return self.compact_after(serving.server.stop())

    def compact_after(self, ingest: Cost) -> Cost:
        compact = self.run("compact")
        cpu_s = ingest.cpu_s + compact.cpu_s
        return Cost(cpu_s=cpu_s, peak_mb=ingest.peak_mb, compact_cpu_s=compact.cpu_s, compact_peak_mb=compact.peak_mb)

    def settle(self) -> None:
        """Deletes the files that compaction replaced."""
        time.sleep(2)
        self.with_grace("1s").run("compact")

    def settled_bytes(self) -> int:
        self.settle()
        return folder_bytes(Path(self.location))


@contextmanager
def empty_store(bench: Bench) -> Iterator[Store]:
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        yield Store(bench, folder)


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
