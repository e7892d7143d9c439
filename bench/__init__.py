"""The benchmark of callgauge. See README.md."""
