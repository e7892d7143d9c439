"""The cost per byte of each recorded framework, beside the example agent's plain GenAI spans."""

import base64
import hashlib
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import zstandard
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from bench import agent
from bench.figures import Cost, medians, ratio, table
from bench.parts import ways_in
from bench.processes import Failed
from bench.settings import PROJECT, Bench
from bench.store import empty_store, folder_bytes

Request = ExportTraceServiceRequest | ExportLogsServiceRequest
RECORDINGS = PROJECT / "tests" / "cases" / "frameworks"
BASELINE = "example agent (GenAI)"
REQUEST_BYTES = 1_000_000  # as the example agent's are, so that both pay for as many writes
RUN_KEYS = {"callgauge.run.id", "gen_ai.conversation.id", "mcp.session.id", "prompt.id", "prompt_id", "session.id"}


def read(file: Path) -> Request:
    """As protobuf, whichever way it was recorded, so that the encoding is not what is compared."""

    def ids_in_base64(fields: dict[str, Any]) -> dict[str, Any]:
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in ids}

    request: Request = ExportLogsServiceRequest() if "logs" in file.name else ExportTraceServiceRequest()
    with zstandard.open(file) if file.suffix == ".zst" else file.open("rb") as stream:
        content = stream.read()
    if ".json" in file.suffixes:
        return ParseDict(json.loads(content, object_hook=ids_in_base64), request, ignore_unknown_fields=True)
    request.ParseFromString(content)
    return request


def records(request: Request) -> Iterator[Span | LogRecord]:
    if isinstance(request, ExportTraceServiceRequest):
        return (span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans)
    return (log for resource in request.resource_logs for scope in resource.scope_logs for log in scope.log_records)


def renew_ids(request: Request) -> None:
    """Makes the request's runs new ones. An id changes in the same way in every request."""
    for record in records(request):
        if record.trace_id:
            record.trace_id = hashlib.blake2b(record.trace_id, digest_size=16).digest()
        for attribute in record.attributes:
            if attribute.key in RUN_KEYS and (run_id := attribute.value.string_value):
                attribute.value.string_value = hashlib.blake2b(run_id.encode(), digest_size=16).hexdigest()


def plain_bytes(recording: Path) -> int:
    return sum(read(file).ByteSize() for file in recording.iterdir())


def write_copies(recording: Path, copies: int, folder: Path) -> None:
    requests = [read(file) for file in sorted(recording.iterdir())]
    copies_per_file = max(1, REQUEST_BYTES // plain_bytes(recording))
    for copy in range(copies):
        for request in requests:
            renew_ids(request)
            signal = "traces" if isinstance(request, ExportTraceServiceRequest) else "logs"
            # Protobuf requests laid end to end read as one request.
            with (folder / f"{copy // copies_per_file:06}-{signal}.pb").open("ab") as file:
                file.write(request.SerializeToString())


def load(bench: Bench, recording: Path) -> agent.Load:
    copies = max(1, bench.size.dialect_megabytes * 10**6 // plain_bytes(recording))
    with empty_store(bench) as store:
        store.run("import", recording)
        spans, calls = (store.ask(f"SELECT count(*) FROM {rows}") for rows in ("spans", "calls"))
    folder = bench.made(f"dialect-{recording.parent.name}", partial(write_copies, recording, copies))
    return agent.Load(folder, spans * copies, calls * copies)


def run(bench: Bench) -> None:
    recordings = [found for found in sorted(RECORDINGS.glob("*/otlp")) if bench.match.search(found.parent.name)]
    if not recordings:
        raise Failed(f"no recording in {RECORDINGS} has a name that matches {bench.match.pattern!r}")
    loads = {BASELINE: agent.load(bench)} | {found.parent.name: load(bench, found) for found in recordings}

    def trial(name: str) -> Cost:
        try:
            return ways_in.trial(partial(empty_store, bench), ways_in.http, loads[name])
        except Failed as failure:
            bench.fail(name, failure)
            return Cost()

    costs = medians(bench.repeats, {name: partial(trial, name) for name in loads})
    sizes = {name: folder_bytes(sent.folder) for name, sent in loads.items()}
    per_byte = {name: costs[name].cpu_s * 1e9 / sizes[name] for name in loads}
    table(
        "Dialects",
        "Each recording is repeated under new ids, and sent as HTTP protobuf. CPU time includes a final `compact`.",
        ["Recording", "Bytes a call", "CPU ns a byte", "To GenAI", "Peak MB"],
        (
            [name, sizes[name] / loads[name].calls, ns, ratio(ns, per_byte[BASELINE]), costs[name].peak_mb]
            for name, ns in per_byte.items()
        ),
    )
