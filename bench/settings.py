"""What every part is given."""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
MONTH = 30
CALLS_PER_RUN = 3.55


@dataclass(frozen=True)
class Size:
    agent_runs: int
    workload_runs: int
    single_span_runs: int
    dialect_megabytes: int
    transcript_megabytes: int
    wide_runs: int
    daily_runs: int
    largest_days: int
    idle_seconds: int
    relay_requests: int
    relay_memory_requests: int


# At the full size, a month has 3 million runs with 10.6 million calls, and the largest store has 100 million calls.
SIZES = {
    "tiny": Size(200, 40, 2, 1, 5, 1, 40, 60, 2, 20, 400),
    "quick": Size(8_000, 1_500, 10, 20, 100, 4, 10_000, 283, 30, 200, 20_000),
    "full": Size(40_000, 7_000, 60, 150, 1_000, 20, 100_000, 283, 30, 600, 100_000),
}


@dataclass(frozen=True)
class Bench:
    binary: Path
    cluster_binary: Path | None
    agent: Path
    peer: Path | None
    relay_peers: Path | None
    minio: Path | None
    size: Size
    repeats: int
    match: re.Pattern[str]
    scratch: Path
    kept: Path
    failures: list[str] = field(default_factory=list)

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A folder that `make` has filled, in this run or in an earlier one that finished it."""
        folder, finished = self.kept / name, self.kept / f"{name}.finished"
        if not finished.exists():
            print(f"making {name}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder)
            finished.touch()
        return folder

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Whatever goes wrong inside is reported, and the rest of the benchmark goes on."""
        try:
            yield
        except (Exception, SystemExit) as cause:
            self.fail(name, cause)

    def fail(self, name: str, cause: BaseException) -> None:
        print(f"{name} failed: {type(cause).__name__}: {cause}", file=sys.stderr)
        self.failures.append(name)
