"""A callgauge store, reached as users reach it: through the binary, with default settings."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench import processes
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


@dataclass(frozen=True)
class Store:
    bench: Bench
    location: str
    bucket_access: Mapping[str, str] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        own = {"HOME": str(self.bench.scratch), "CALLGAUGE_DATA": self.location, "CALLGAUGE_HASH_KEY": "benchmark key"}
        return {**own, **self.bucket_access}

    def run(self, *words: str | Path) -> Cost:
        return processes.run([self.bench.binary, *words], self.environment)[1]

    def ask(self, query: str) -> Any:
        """The first value of the first row."""
        output, _ = processes.run([self.bench.binary, "sql", "--format", "json", query], self.environment)
        return next(iter(json.loads(output)[0].values()))

    def expect(self, table: str, rows: int) -> None:
        """Losing or merging rows would look like speed."""
        if (stored := self.ask(f"SELECT count(*) FROM {table}")) != rows:
            raise Failed(f"{rows} {table} were sent, and the store has {stored}")

    @contextmanager
    def serving(self) -> Iterator[Serving]:
        ports = processes.free_ports(3)
        flags = [f"--{name}={HOST}:{port}" for name, port in zip(("otlp-grpc", "otlp-http", "api"), ports, strict=True)]
        with processes.started([self.bench.binary, "serve", *flags], self.environment, ports) as server:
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

    def settled_bytes(self) -> int:
        """The size on disk once the files that compaction replaced have gone."""
        settings = self.bench.scratch / "short-grace.toml"
        settings.write_text('[store]\ngrace = "1s"\n')
        time.sleep(2)
        self.run("compact", "--config", settings)
        return folder_bytes(Path(self.location))


@contextmanager
def empty_store(bench: Bench) -> Iterator[Store]:
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        yield Store(bench, folder)


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
