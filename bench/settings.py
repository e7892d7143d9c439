"""What every part is given."""

import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Size:
    agent_runs: int
    workload_runs: int
    single_span_runs: int
    dialect_megabytes: int
    transcript_megabytes: int
    wide_runs: int
    large_store_calls: int
    relay_requests: int
    relay_memory_requests: int


SIZES = {
    "tiny": Size(200, 40, 2, 1, 5, 1, 4_000, 20, 400),
    "quick": Size(8_000, 1_500, 10, 20, 100, 4, 1_000_000, 200, 20_000),
    "full": Size(40_000, 7_000, 60, 150, 1_000, 20, 10_000_000, 600, 100_000),
}


@dataclass(frozen=True)
class Bench:
    binary: Path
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

    def fail(self, name: str, cause: Exception) -> None:
        print(f"{name} failed: {cause}", file=sys.stderr)
        self.failures.append(name)
