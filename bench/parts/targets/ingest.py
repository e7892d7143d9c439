"""Full and lean spans, into callgauge and into otlp2parquet."""

from functools import partial

from bench.figures import medians, text
from bench.parts import peer
from bench.parts.targets.scores import Scores
from bench.settings import Bench


def run(bench: Bench, scores: Scores) -> None:
    for name, runs, lean, batch, connections in peer.loads(bench)[:2]:
        with bench.attempt(f"{name} spans"):
            load = peer.load(bench, name, runs, lean, batch)
            trials = {side: partial(side, bench, load, connections) for side in (peer.ours, peer.theirs)}
            ours, theirs = medians(bench.repeats, trials).values()
            rates = f"{text(load.spans / ours.cpu_s)} to {text(load.spans / theirs.cpu_s)}"
            scores.note(f"{name} spans", theirs.cpu_s / ours.cpu_s, f"{rates}, on {load.spans:,} spans")
            scores.note(f"{name} memory", ours.peak_mb, f"the final `compact` takes {ours.compact_peak_mb:.0f} MB")
            if lean:
                scores.note("lean bytes", ours.disk_bytes / load.spans, f"{ours.disk_bytes:,.0f} in all")
