"""Measures callgauge, and prints Markdown tables. Each figure is a median, and each ratio is from this one run."""

import argparse
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from bench import workload
from bench.parts import bucket, cluster, copies, dialects, peer, proxy, reading, targets, transcripts, ways_in, wide
from bench.settings import PROJECT, SIZES, Bench

PARTS = {
    "targets": targets.run,
    "cluster": cluster.run,
    "ways-in": ways_in.run,
    "peer": peer.run,
    "dialects": dialects.run,
    "transcripts": transcripts.run,
    "wide": wide.run,
    "reading": reading.run,
    "copies": copies.run,
    "proxy": proxy.run,
    "bucket": bucket.run,
}


def program(name: str) -> Path:
    found = shutil.which(name)
    if found is None:
        raise argparse.ArgumentTypeError(f"no program at {name}: bench/README.md says how to build or install it")
    return Path(found).absolute()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add, release = parser.add_argument, PROJECT / "target" / "release"
    add("--parts", nargs="+", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    add("--size", choices=SIZES, default="full", help="default: full")
    add("--repeats", type=workload.positive, default=3, help="default: 3")
    add("--match", type=re.compile, default="", metavar="REGEX", help="only the measurements whose name matches")
    add("--binary", type=program, default=str(release / "callgauge"), help="default: the release build")
    add("--cluster-binary", type=program, help="a build with the feature `cluster`; the cluster part needs it")
    add("--agent", type=program, default=str(release / "example-agent"), help="default: the release build")
    add("--peer", type=program, help="otlp2parquet; without it, the peer part has callgauge's figures alone")
    add("--relay-peers", type=Path, metavar="DIR", help="where the proxy part's peers are installed")
    add("--minio", type=program, help="MinIO's server; the bucket and targets parts need it")
    add("--keep", type=Path, metavar="DIR", help="keep inputs and filled stores here, and use them again")
    options = parser.parse_args()
    options.parts = options.parts or [part for part in PARTS if part != "cluster" or options.cluster_binary]
    if "bucket" in options.parts and options.minio is None:
        parser.error("the bucket part needs --minio; or name the other parts with --parts")
    return options


def main() -> int:
    options = parse()
    with tempfile.TemporaryDirectory(prefix="callgauge-bench-") as scratch:
        bench = Bench(
            binary=options.binary,
            cluster_binary=options.cluster_binary,
            agent=options.agent,
            peer=options.peer,
            relay_peers=options.relay_peers and options.relay_peers.absolute(),
            minio=options.minio,
            size=SIZES[options.size],
            repeats=options.repeats,
            match=options.match,
            scratch=Path(scratch),
            kept=(options.keep or Path(scratch)).absolute() / options.size,
        )
        print(f"Size {options.size}, medians of {options.repeats}, {len(os.sched_getaffinity(0))} cores.")
        for part in options.parts:
            with bench.attempt(part):
                PARTS[part](bench)
    if bench.failures:
        print(f"\nNot measured, because they failed: {', '.join(dict.fromkeys(bench.failures))}.")
    return 1 if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main())
