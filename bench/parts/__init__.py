"""A module a part, each with a `run(bench)` that prints its tables."""
