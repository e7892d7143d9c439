"""The targets, and the figures that have been measured against them."""

import math
from typing import NamedTuple

from bench import readings
from bench.figures import table, text


class Target(NamedTuple):
    name: str
    bound: float
    unit: str
    is_minimum: bool = False

    def cells(self, figure: float) -> list[str]:
        goal = f"{'at least' if self.is_minimum else 'at most'} {self.bound:g}{self.unit}"
        if math.isnan(figure):
            return [self.name, goal, "-", "not measured"]
        is_met = figure >= self.bound if self.is_minimum else figure <= self.bound
        return [self.name, goal, f"{text(figure)}{self.unit}", "met" if is_met else "**missed**"]


TARGETS = {
    "full spans": Target("Full spans per CPU-second, to otlp2parquet's", 4, "x", is_minimum=True),
    "lean spans": Target("Lean spans per CPU-second, to otlp2parquet's", 1.3, "x", is_minimum=True),
    "lean bytes": Target("Bytes a lean span on disk", 70, ""),
    "full memory": Target("Peak memory of `serve`, on full spans", 150, " MB"),
    "lean memory": Target("Peak memory of `serve`, on lean spans", 150, " MB"),
    "large memory": Target("Peak memory of `serve`, filling the large store", 150, " MB"),
    "largest memory": Target("Peak memory of `serve`, filling the largest store", 150, " MB"),
    "overview memory": Target("Peak memory of `serve`, showing the overview", 150, " MB"),
    "report": Target("`report` as a cold process, speed to DuckDB's", 10, "x", is_minimum=True),
    "report memory": Target("Peak memory of `report`", 300, " MB"),
    **{
        command: Target(f"`{command}`, speed to DuckDB's", 5, "x", is_minimum=True)
        for command in ("compare", "doctor", "regressions")
    },
    "overview": Target("The page's overview, speed to DuckDB's", 5, "x", is_minimum=True),
    **{f"sql {title}": Target(f"SQL, {title}: time to DuckDB's", 1.5, "x") for title in readings.QUERIES},
    "span": Target("Growth: CPU time of a span", 1.3, "x"),
    "commit": Target("Growth: CPU time of a commit", 1.3, "x"),
    "commit bytes": Target("Growth: bytes that a commit writes", 1.3, "x"),
    "run": Target("Growth: time to show a run by its id", 1.3, "x"),
    "trace": Target("Growth: time to select a trace by its id", 1.3, "x"),
    "last hour": Target("Growth: time of a report on the last hour", 1.3, "x"),
    "label memory": Target("Peak memory of `label`", 300, " MB"),
}


class Scores:
    def __init__(self) -> None:
        self.figures = dict.fromkeys(TARGETS, math.nan)

    def note(self, key: str, figure: float, detail: str) -> None:
        """Prints the figure at once, so that a run which is cut short still has it."""
        self.figures[key] = figure
        name, goal, shown, verdict = TARGETS[key].cells(figure)
        print(f"\n{name}: {shown} ({detail}). The target is {goal}: {verdict}.", flush=True)

    def print_table(self) -> None:
        table(
            "Targets",
            "Growth is the cost in the largest store, to that in one of a month of the same traffic.",
            ["Figure", "Target", "Measured", "Result"],
            (TARGETS[key].cells(figure) for key, figure in self.figures.items()),
        )
