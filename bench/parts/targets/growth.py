"""The same work on a month of traffic and on ten times as many days of it. Neither store is labelled.

Both get the same runs a day, so a day or an hour holds as much in one as in the other. They take turns in each trial.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from bench import agent, filled, filling, readings
from bench.figures import Cell, Cost, medians, table
from bench.filling import Kept, Sent, Traffic, stamp
from bench.parts.targets.scores import Scores
from bench.processes import Failed
from bench.settings import Bench

COMMIT_RUNS = 50
# These take milliseconds, so they get more trials.
QUICK_TRIALS = 3


def sizes(folder: Path) -> dict[Path, int]:
    return {file: file.stat().st_size for file in folder.rglob("*") if file.is_file()}


def print_store(kept: Kept) -> None:
    sent, root = kept.sent, Path(kept.store.location)

    def rows() -> Iterator[list[Cell]]:
        for folder in sorted(filter(Path.is_dir, root.iterdir())):
            files = sizes(folder).values()
            yield [f"`{folder.name}/`", len(files), sum(files), max(files, default=0), sum(files) / sent.calls]

    table(
        f"A store of {sent.calls:,} calls over {sent.days} days",
        f"Its {sent.spans:,} spans took {sent.wall_s:,.0f} s to send, at {sent.spans / sent.cpu_s:,.0f} per CPU-second "
        f"of the server, in {sent.metrics['compactions_total']:,.0f} compactions. "
        f"Its peak was {sent.peak_mb:.0f} MB, and the agents took {sent.agent_cpu_s:,.0f} CPU-seconds.",
        ["Folder", "Files", "Bytes", "Bytes of the largest", "Bytes a call"],
        rows(),
    )


def days_so_far(kept: Kept) -> int:
    """Each trial of a span's cost adds a day, in this run or an earlier one."""
    return max(kept.sent.days, Sent.read(kept.folder / "since.json").days)


def another_day(kept: Kept) -> Cost:
    """With the CPU time for a million spans."""
    day = days_so_far(kept)
    sent = filling.fill(kept.store, kept.traffic, Sent(days=day), day + 1)
    sent.write(kept.folder / "since.json")
    if kept.store.ask(f"SELECT count(*) FROM calls WHERE time >= '{stamp(kept.traffic.start_of(day))}'") < sent.calls:
        raise Failed("the store has fewer calls than were sent")
    return Cost(cpu_s=sent.cpu_s / sent.spans * 1e6)


def commit(kept: Kept) -> Cost:
    """`import` of one small request, which ends with a commit. The bytes are those of the files that it adds."""
    store, root = kept.store.with_grace("1h"), Path(kept.store.location)
    with tempfile.TemporaryDirectory(dir=store.bench.scratch) as folder:
        agent.play(store.bench, "write", folder, *kept.traffic.flags(days_so_far(kept), COMMIT_RUNS, time.time_ns()))
        before = sizes(root)
        cost = store.run("import", folder)
    return cost._replace(disk_bytes=sum(size for file, size in sizes(root).items() if file not in before))


def look_up(line: str, kept: Kept) -> Callable[[], Cost]:
    """The id is from the middle of the store, so that neither end is a short cut."""
    ids = filled.ids_at(kept.store, kept.traffic.start_of(kept.traffic.days // 2))
    return partial(kept.store.run_line, line.format(**ids))


def last_hour(kept: Kept) -> Callable[[], Cost]:
    end = kept.traffic.start_of(days_so_far(kept))
    return partial(kept.store.run, "report", f"--since={stamp(end - timedelta(hours=1))}")


def run(bench: Bench, scores: Scores) -> None:
    month = filling.kept(bench, "month", Traffic(bench.size.daily_runs))
    print_store(month)
    largest = filling.kept(bench, "largest", Traffic(bench.size.daily_runs, bench.size.largest_days))
    scores.note("largest memory", largest.sent.peak_mb, f"{largest.sent.calls:,} calls")
    print_store(largest)

    def in_turn(repeats: int, trial_of: Callable[[Kept], Callable[[], Cost]]) -> list[Cost]:
        return list(medians(repeats, {"month": trial_of(month), "largest": trial_of(largest)}).values())

    def note(key: str, small: float, large: float, unit: str) -> None:
        scores.note(key, large / small, f"from {small:,.1f} to {large:,.1f} {unit}")

    with bench.attempt("the cost of a span"):
        small, large = in_turn(bench.repeats, lambda kept: partial(another_day, kept))
        note("span", small.cpu_s, large.cpu_s, "µs")
    reads: dict[str, Callable[[Kept], Callable[[], Cost]]] = {
        "run": partial(look_up, "show {run}"),
        "trace": partial(look_up, readings.TRACE_BY_ID),
        "last hour": last_hour,
    }
    for key, trial_of in reads.items():
        with bench.attempt(key):
            small, large = in_turn(bench.repeats * QUICK_TRIALS, trial_of)
            note(key, small.wall_ms, large.wall_ms, "ms")
    with bench.attempt("a commit"):
        for kept in (month, largest):
            kept.store.settle()  # so that no commit is charged for deleting what the days replaced
        small, large = in_turn(bench.repeats * QUICK_TRIALS, lambda kept: partial(commit, kept))
        note("commit", small.cpu_s * 1000, large.cpu_s * 1000, "ms")
        note("commit bytes", small.disk_bytes / 1000, large.disk_bytes / 1000, "KB")
