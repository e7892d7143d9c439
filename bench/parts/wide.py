"""Inputs that are wide in one way, each beside as much data a tenth as wide. A ratio well over 1 is a fault."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from bench import workload
from bench.figures import Cell, Cost, medians, ratio, table
from bench.parts import ways_in
from bench.settings import Bench
from bench.store import empty_store

START_NS = 1_767_225_600 * 10**9
STEP_NS = 10**8
SPANS_PER_REQUEST = 512
FAILING_SHARE = 0.1


@dataclass(frozen=True)
class Shape:
    runs: int
    calls: int
    tools: int = 10
    result_bytes: int = 200


def shapes(runs: int) -> dict[str, tuple[Shape, Shape]]:
    results = Shape(runs * 2, calls=3, result_bytes=1_000_000)
    long, catalogue = Shape(runs * 2, calls=2_000), Shape(runs, calls=1_000, tools=5_000)
    return {
        "Results of 1 MB": (results, replace(results, runs=runs * 20, result_bytes=100_000)),
        "Runs of 2,000 calls": (long, replace(long, runs=runs * 20, calls=200)),
        "5,000 tools": (catalogue, replace(catalogue, runs=runs * 10, calls=100, tools=500)),
    }


def spans(shape: Shape, run: int, traffic: workload.Traffic) -> Iterator[Span]:
    """One run, with its definitions first, so that every call can be checked."""
    rng = traffic.rng
    trace_id, root, start = rng.randbytes(16), rng.randbytes(8), START_NS + run * shape.calls * STEP_NS

    def span(operation: str, steps: range, attributes: workload.Attributes) -> Span:
        is_root = operation == "invoke_agent"
        return Span(
            trace_id=trace_id,
            span_id=root if is_root else rng.randbytes(8),
            parent_span_id=b"" if is_root else root,
            name=operation,
            start_time_unix_nano=start + steps.start * STEP_NS,
            end_time_unix_nano=start + steps.stop * STEP_NS - 1,
            attributes=workload.key_values({"gen_ai.operation.name": operation} | attributes),
        )

    def definition(tool: int) -> workload.Json:
        schema = {"type": "object", "properties": {"id": {"type": "string", "maxLength": 64 + tool}}}
        return {"type": "function", "name": f"get_record_{tool}", "description": "Gets one.", "parameters": schema}

    definitions = workload.dumps([definition(tool) for tool in range(shape.tools)])
    yield span("invoke_agent", range(shape.calls), {"gen_ai.tool.definitions": definitions})
    for call in range(shape.calls):
        items = [{"id": traffic.hex(12), "text": traffic.text(170)} for _ in range(shape.result_bytes // 200)]
        result = {"error": "record not found"} if rng.random() < FAILING_SHARE and len(items) == 1 else {"items": items}
        attributes: workload.Attributes = {
            "gen_ai.tool.name": f"get_record_{rng.randrange(shape.tools)}",
            "gen_ai.tool.call.id": f"call_{call}",
            "gen_ai.tool.call.arguments": workload.dumps({"id": traffic.hex(12)}),
            "gen_ai.tool.call.result": workload.dumps(result),
        }
        yield span("execute_tool", range(call, call + 1), attributes)


def write(shape: Shape, folder: Path) -> None:
    traffic = workload.Traffic(seed=1, lean=True)
    for run in range(shape.runs):
        made = list(spans(shape, run, traffic))
        for first in range(0, len(made), SPANS_PER_REQUEST):
            request = ExportTraceServiceRequest()
            request.resource_spans.add().scope_spans.add(spans=made[first : first + SPANS_PER_REQUEST])
            (folder / f"{run:05}-{first:05}.pb").write_bytes(request.SerializeToString())


def trial(bench: Bench, shape: Shape) -> Cost:
    """The cost of ingest, with the wall time of a report afterwards."""
    folder = bench.made(f"wide-{shape.runs}-{shape.calls}-{shape.tools}-{shape.result_bytes}", partial(write, shape))
    with empty_store(bench) as store:
        ingest = ways_in.http(store, folder)
        store.expect("calls", shape.runs * shape.calls)
        return ingest._replace(wall_s=store.run("report").wall_s)


def row(bench: Bench, name: str, pair: tuple[Shape, Shape]) -> list[Cell]:
    wide, narrow = medians(bench.repeats, {shape: partial(trial, bench, shape) for shape in pair}).values()
    ingest: list[Cell] = [wide.cpu_s, ratio(wide.cpu_s, narrow.cpu_s), max(wide.peak_mb, wide.compact_peak_mb)]
    return [name, *ingest, wide.wall_ms, ratio(wide.wall_s, narrow.wall_s)]


def run(bench: Bench) -> None:
    table(
        "Wide inputs",
        "Each ratio is to the same amount of data, a tenth as wide. CPU time includes a final `compact`.",
        ["Input", "Ingest, CPU s", "To narrow", "Peak MB", "`report`, ms", "To narrow"],
        (row(bench, name, pair) for name, pair in shapes(bench.size.wide_runs).items()),
    )
