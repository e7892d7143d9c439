"""Measurements, their medians, and Markdown tables of them."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

Key = TypeVar("Key")
Cell = str | int | float


class Cost(NamedTuple):
    """What was not measured is NaN, which carries through ratios and prints as a dash."""

    wall_s: float = math.nan
    cpu_s: float = math.nan
    peak_mb: float = math.nan
    p50_ms: float = math.nan
    p99_ms: float = math.nan
    disk_bytes: float = math.nan
    compact_cpu_s: float = math.nan
    compact_peak_mb: float = math.nan

    @property
    def wall_ms(self) -> float:
        return self.wall_s * 1000


def median(values: Sequence[float]) -> float:
    return math.nan if any(map(math.isnan, values)) else statistics.median(values)


def medians(repeats: int, trials: Mapping[Key, Callable[[], Cost]]) -> dict[Key, Cost]:
    """The trials take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [{key: trial() for key, trial in trials.items()} for _ in range(repeats)]
    return {key: Cost(*map(median, zip(*(costs[key] for costs in rounds), strict=True))) for key in trials}


def ratio(value: float, baseline: float) -> str:
    return "-" if math.isnan(value + baseline) else f"{value / baseline:.2f}x"


def text(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if math.isnan(cell):
        return "-"
    return f"{cell:,.0f}" if isinstance(cell, int) or cell >= 100 else f"{cell:.3g}"


def print_row(cells: Iterable[Cell]) -> None:
    print(f"| {' | '.join(map(text, cells))} |", flush=True)


def table(title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Each row is printed as soon as it is known, and `print_row` can add more."""
    print(f"\n## {title}\n\n{note}\n")
    for row in itertools.chain([header, ["---", *["---:"] * (len(header) - 1)]], rows):
        print_row(row)
