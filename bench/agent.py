"""Load from the example agent."""

import json
from dataclasses import dataclass
from pathlib import Path

from bench import processes
from bench.settings import Bench


@dataclass(frozen=True)
class Load:
    """A folder with a request a file, and what they hold."""

    folder: Path
    spans: int
    calls: int

    @staticmethod
    def read(made: Path) -> "Load":
        totals = json.loads((made / "totals.json").read_text())
        return Load(made / "requests", totals["spans"], totals["calls"])


def play(bench: Bench, *words: str | Path) -> str:
    """Runs the agent, and gives its totals as JSON."""
    return processes.run([bench.agent, *words], {})[0]


def load(bench: Bench, *flags: str) -> Load:
    def make(folder: Path) -> None:
        totals = play(bench, "write", folder / "requests", f"--runs={bench.size.agent_runs}", "--days=1", *flags)
        (folder / "totals.json").write_text(totals)

    return Load.read(bench.made("".join(["agent", *flags]), make))
