"""Every figure that has a target, and what docs/capacity.md is calculated from. It measures nothing else."""

from bench.parts.targets import bucket, growth, ingest, reading
from bench.parts.targets.scores import Scores
from bench.settings import Bench

# The bucket is emptied before the largest store needs the disk.
STEPS = {"ingest": ingest.run, "reading": reading.run, "bucket": bucket.run, "growth": growth.run}


def run(bench: Bench) -> None:
    scores = Scores()
    try:
        for name in filter(bench.match.search, STEPS):
            with bench.attempt(f"targets: {name}"):
                STEPS[name](bench, scores)
    finally:
        scores.print_table()
