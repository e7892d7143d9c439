#!/usr/bin/env python3
"""Synthetic AI-agent traffic for OTLP/HTTP collectors, and a meter for the server.

    workload.py make DIR --runs 7000 --seed 1 [--lean]
    workload.py send DIR http://127.0.0.1:4318/v1/traces --pid PID

`make` writes OTLP/protobuf request bodies in the OpenTelemetry GenAI conventions
(the same arguments give the same bytes) and prints what they hold. `send` posts
each body once and prints what that cost the server; `--pid` needs Linux's /proc.
Every address and key in the data is made up. Needs `opentelemetry-proto`.
"""

from __future__ import annotations

import argparse
import http.client
import ipaddress
import itertools
import json
import math
import os
import random
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

Json = dict[str, Any]
Attributes = dict[str, str | int]

# Tool name -> parameter -> kind. The first two parameters are required.
TOOLS = {
    "search_docs": {"query": "text", "limit": "count"},
    "read_file": {"path": "id", "max_lines": "count"},
    "write_file": {"path": "id", "content": "text"},
    "run_sql": {"statement": "text", "max_rows": "count"},
    "call_api": {"route": "id", "format": "format", "token": "secret"},
    "send_email": {"to": "email", "body": "text"},
    "find_customer": {"email": "email", "format": "format"},
    "get_order": {"order_id": "id", "format": "format"},
    "refund_order": {"order_id": "id", "amount": "count", "reason": "text"},
    "create_ticket": {"title": "text", "priority": "priority"},
    "list_events": {"calendar_id": "id", "days": "count"},
    "run_tests": {"target": "id", "timeout": "count"},
}
SCHEMAS: dict[str, Json] = {
    "text": {"type": "string"},
    "secret": {"type": "string"},
    "id": {"type": "string", "maxLength": 64},
    "email": {"type": "string", "format": "email"},
    "count": {"type": "integer", "minimum": 1, "maximum": 500},
    "format": {"type": "string", "enum": ["json", "csv", "text"]},
    "priority": {"type": "string", "enum": ["low", "normal", "high"]},
}
MODELS = ("model-small", "model-medium", "model-large")
FAILURES = {"invalid_arguments": 5, "timeout": 2, "rate_limited": 2, "not_found": 2, "internal": 1}
FIRST_FAILURE, REPEAT_FAILURE, RETRY = 0.10, 0.35, 0.85  # about 12% of calls fail
MAX_ATTEMPTS = 8
BUSY = 0.05  # a server using less than this share of a core has settled


def dumps(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def key_values(attributes: Attributes) -> list[KeyValue]:
    return [
        KeyValue(key=k, value=AnyValue(string_value=v) if isinstance(v, str) else AnyValue(int_value=v))
        for k, v in attributes.items()
    ]


class Traffic:
    """Seeded agent runs. `truth` counts what was generated, to check analytics against."""

    def __init__(self, seed: int, lean: bool) -> None:
        self.rng = rng = random.Random(seed)
        self.lean = lean
        self.truth: Counter[str] = Counter()
        letters = "eeeeetttaaaooiinnsshrrdllcumwfgypbvk"
        self.words = ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(8000)]
        self.zipf = list(itertools.accumulate(1 / (rank + 3) for rank in range(len(self.words))))
        self.definitions = dumps([self.definition(name) for name in TOOLS])

    def text(self, size: int) -> str:
        return " ".join(self.rng.choices(self.words, cum_weights=self.zipf, k=size // 5 + 1))[:size]

    def hex(self, size: int) -> str:
        return self.rng.randbytes(size // 2).hex()

    def definition(self, name: str) -> Json:
        properties = {p: SCHEMAS[kind] | {"description": self.text(14)} for p, kind in TOOLS[name].items()}
        schema = {"type": "object", "properties": properties, "required": list(properties)[:2]}
        return {"type": "function", "name": name, "description": self.text(45), "parameters": schema}

    def value(self, kind: str) -> object:
        rng = self.rng
        match kind:
            case "text":
                return self.text(rng.randint(15, 120))
            case "id":
                return f"{rng.choice(self.words)}/{self.hex(10)}"
            case "count":
                return rng.randint(1, 500)
            case "email":
                return f"{rng.choice(self.words)}.{rng.choice(self.words)}@example.com"
            case "secret":
                return rng.choice(("ghp_" + self.hex(36), "sk-" + self.hex(48), "AKIA" + self.hex(16).upper()))
        return rng.choice(SCHEMAS[kind]["enum"])

    def spoil(self, tool: str, arguments: Json) -> str:
        """Break one required argument; return the message a tool would reject it with."""
        parameter = self.rng.choice(list(TOOLS[tool])[:2])
        schema = SCHEMAS[TOOLS[tool][parameter]]
        self.truth[f"invalid.{tool}.{parameter}"] += 1
        if self.rng.random() < 0.35:
            del arguments[parameter]
            return f"'{parameter}' is a required property"
        if "enum" in schema:
            arguments[parameter] = "default"
            return f"{parameter}: 'default' is not one of {schema['enum']}"
        arguments[parameter] = str(arguments[parameter]) if schema["type"] == "integer" else None
        return f"{parameter}: {arguments[parameter]!r} is not of type '{schema['type']}'"

    def result(self) -> str:
        """JSON of a log-uniform size: 100 B to 4 KB, or under 300 B when lean."""
        rng = self.rng
        left = int(math.exp(rng.uniform(math.log(100), math.log(250 if self.lean else 4000)))) - 12
        items: list[str] = []
        while left >= 80:
            item: Json = {"id": self.hex(12), "score": round(rng.random(), 3)}
            if rng.random() < 0.05:
                item["owner"] = self.value("email")
            room = left - len(dumps(item)) - 11
            item["text"] = self.text(max(1, room if room < 300 else rng.randint(60, 220)))
            items.append(dumps(item))
            left -= len(items[-1]) + 1
        return '{"items":[' + ",".join(items) + "]}"

    def run(self, start: int) -> Iterator[Span]:
        """One trace, its spans in the order they end, as an SDK exports them."""
        rng, truth, now = self.rng, self.truth, start
        trace_id, root_id, model = rng.randbytes(16), rng.randbytes(8), rng.choice(MODELS)
        conversation = self.hex(24)

        def span(operation: str, target: str, millis: float, attributes: Attributes, error: str = "") -> Span:
            nonlocal now
            root = operation == "invoke_agent"
            began, now = (start if root else now), now + int(millis * rng.lognormvariate(0, 0.6) * 1e6)
            common: Attributes = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": conversation}
            return Span(
                trace_id=trace_id,
                span_id=root_id if root else rng.randbytes(8),
                parent_span_id=b"" if root else root_id,
                name=f"{operation} {target}",
                kind=Span.SPAN_KIND_CLIENT if operation == "chat" else Span.SPAN_KIND_INTERNAL,
                start_time_unix_nano=began,
                end_time_unix_nano=now,
                attributes=key_values(common | attributes),
                status=Status(code=Status.STATUS_CODE_ERROR, message=error) if error else Status(),
            )

        provider: Attributes = {"gen_ai.provider.name": "example", "gen_ai.request.model": model}
        prompt = self.text(rng.randint(80, 400))
        history = [dumps({"role": "user", "parts": [{"type": "text", "content": prompt}]})]
        tool, failure = "", ""
        for _ in range(rng.randint(2, 12)):
            failed_tool = tool if failure else ""
            retry = bool(failure) and rng.random() < RETRY
            if not retry:
                tool = rng.choice(list(TOOLS))
                intended = {p: self.value(kind) for p, kind in TOOLS[tool].items()}
            arguments, call_id, error = dict(intended), f"call_{self.hex(24)}", ""
            if rng.random() >= (REPEAT_FAILURE if retry else FIRST_FAILURE):
                failure = ""
            elif not retry:
                failure = rng.choices(list(FAILURES), list(FAILURES.values()))[0]
            if failure:
                error = self.spoil(tool, arguments) if failure == "invalid_arguments" else f"{failure}: {self.hex(8)}"
                truth[f"failed.{failure}"] += 1
            again = tool == failed_tool  # a retry as the trace shows it: the same tool, straight after it failed
            truth.update(tool_calls=1, retries=int(again), recovered=int(again and not failure))
            truth["first_failures"] += bool(failure) and not again

            call = {"type": "tool_call", "id": call_id, "name": tool, "arguments": arguments}
            chat: Attributes = {
                **provider,
                "gen_ai.response.id": f"resp_{self.hex(24)}",
                "gen_ai.usage.input_tokens": (len(self.definitions) + sum(map(len, history))) // 4,
                "gen_ai.usage.output_tokens": rng.randint(20, 200),
            }
            if not self.lean:
                output = {"role": "assistant", "parts": [call], "finish_reason": "tool_call"}
                chat["gen_ai.tool.definitions"] = self.definitions
                chat["gen_ai.input.messages"] = "[" + ",".join(history) + "]"
                chat["gen_ai.output.messages"] = dumps([output])
            yield span("chat", model, 1200, chat)

            result = dumps({"error": error}) if failure else self.result()
            executed: Attributes = {
                "gen_ai.tool.name": tool,
                "gen_ai.tool.type": "function",
                "gen_ai.tool.call.id": call_id,
                "gen_ai.tool.call.arguments": dumps(arguments),
                "gen_ai.tool.call.result": result,
            }
            if failure:
                executed["error.type"] = failure
            yield span("execute_tool", tool, 10_000 if failure == "timeout" else 80, executed, error)
            response = {"type": "tool_call_response", "id": call_id, "response": result}
            history += [dumps({"role": "assistant", "parts": [call]}), dumps({"role": "tool", "parts": [response]})]
        yield span("invoke_agent", "support", 5, provider | {"gen_ai.agent.name": "support"})


def make(directory: Path, runs: int, seed: int, lean: bool, batch: int, start: int) -> Json:
    directory.mkdir(parents=True, exist_ok=True)
    if any(directory.glob("*.pb")):
        sys.exit(f"{directory} already holds request bodies")
    traffic = Traffic(seed, lean)
    spans = (s for run in range(runs) for s in traffic.run(start * 10**9 + run * 50_000_000))
    totals = Counter(runs=runs)
    while chunk := list(itertools.islice(spans, batch)):
        request = ExportTraceServiceRequest()
        resource = request.resource_spans.add()
        resource.resource.attributes.extend(key_values({"service.name": "support-agent", "service.version": "1.4.2"}))
        scope = resource.scope_spans.add(spans=chunk)
        scope.scope.name = "callgauge.workload"
        size = (directory / f"{totals['bodies']:06}.pb").write_bytes(request.SerializeToString())
        totals.update(bodies=1, spans=len(chunk), bytes=size)
    return {**totals, "truth": dict(sorted(traffic.truth.items()))}


def loopback(url: str) -> tuple[str, int, str]:
    """Host, port and path of a loopback http URL. No name is ever resolved."""
    try:
        parts = urlsplit(url)
        host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
        if parts.scheme == "http" and ipaddress.ip_address(host).is_loopback:
            return host, parts.port or 80, parts.path if parts.path.strip("/") else "/v1/traces"
    except ValueError:
        pass
    sys.exit(f"not a loopback http URL: {url}")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")  # user + system, all threads


def peak_rss_mb(pid: int) -> float:
    """The high-water mark since the process began, so start a new server for each run."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def settle(pid: int, quiet: float, limit: float) -> tuple[float, float, bool]:
    """Wait for `quiet` idle seconds. Returns the clock and CPU when work ended, and whether it did."""
    began = busy_until = time.monotonic()
    busy_cpu = cpu = cpu_seconds(pid)
    while (now := time.monotonic()) - busy_until < quiet:
        if now - began > limit:
            return now, cpu, False
        time.sleep(0.5)
        before, cpu = cpu, cpu_seconds(pid)
        if cpu - before > BUSY * 0.5:
            busy_until, busy_cpu = time.monotonic(), cpu
        elif now - busy_until < 0.25:  # the tail of a burst
            busy_cpu = cpu
    return busy_until, busy_cpu, True


def post_all(target: tuple[str, int, str], bodies: Iterable[tuple[bytes, int]]) -> tuple[Counter[str], list[float]]:
    """Post bodies over one connection. Only 429 and 503 are retried; latency includes the retries."""
    host, port, path = target
    connection = http.client.HTTPConnection(host, port, timeout=120)
    totals: Counter[str] = Counter()
    latencies: list[float] = []
    for body, spans in bodies:
        began = time.monotonic()
        for attempt in range(1, MAX_ATTEMPTS + 1):
            connection.request("POST", path, body, {"Content-Type": "application/x-protobuf"})
            response = connection.getresponse()
            reply = response.read()
            if response.status not in (429, 503) or attempt == MAX_ATTEMPTS:
                break
            totals["retries"] += 1
            asked = response.getheader("Retry-After", "")
            time.sleep(min(30, int(asked) if asked.isdecimal() else 0.1 * 2**attempt))
        if response.status // 100 != 2:
            raise http.client.HTTPException(f"HTTP {response.status} for {len(body)} bytes: {reply[:200]!r}")
        latencies.append(time.monotonic() - began)
        rejected = 0
        if "protobuf" in response.getheader("Content-Type", ""):
            rejected = ExportTraceServiceResponse.FromString(reply).partial_success.rejected_spans
        totals.update(spans=spans - rejected, rejected_spans=rejected, bytes=len(body))
    connection.close()
    return totals, latencies


def trace_id_offsets(body: bytes) -> list[int]:
    """Where each span's trace id lies."""
    resources, offsets = ExportTraceServiceRequest.FromString(body).resource_spans, [-16]
    for span in (span for resource in resources for scope in resource.scope_spans for span in scope.spans):
        offsets.append(body.index(span.trace_id, offsets[-1] + 16))
    return offsets[1:]


def repeated(bodies: list[tuple[bytes, list[int]]], copies: int) -> Iterator[tuple[bytes, int]]:
    """Each body with its span count; then the same runs again, under new trace ids."""
    yield from ((body, len(offsets)) for body, offsets in bodies)
    for copy in range(1, copies):
        table = bytes(random.Random(copy).sample(range(256), 256))
        for body, offsets in bodies:
            data = bytearray(body)
            for at in offsets:
                data[at : at + 16] = body[at : at + 16].translate(table)
            yield bytes(data), len(offsets)


def send(directory: Path, url: str, pid: int | None, connections: int, copies: int, quiet: float, limit: float) -> Json:
    target = loopback(url)
    bodies = [(body, trace_id_offsets(body)) for body in map(Path.read_bytes, sorted(directory.glob("*.pb")))]
    if not bodies:
        sys.exit(f"no request bodies in {directory}")
    cpu_before, began = cpu_seconds(pid) if pid else 0.0, time.monotonic()
    with ThreadPoolExecutor(connections) as pool:
        results = list(
            pool.map(lambda i: post_all(target, repeated(bodies[i::connections], copies)), range(connections))
        )
    acknowledged = time.monotonic()
    totals = sum((counts for counts, _ in results), Counter[str]())
    latencies = sorted(seconds for _, part in results for seconds in part)
    report: Json = {key: totals[key] for key in ("spans", "bytes", "rejected_spans", "retries")}
    report["wall_s"] = round(acknowledged - began, 2)
    for rank in (50, 99):
        report[f"p{rank}_ms"] = round(latencies[math.ceil(len(latencies) * rank / 100) - 1] * 1000, 1)
    if pid:
        ended, cpu_after, settled = settle(pid, quiet, limit)
        cpu = cpu_after - cpu_before
        report |= {
            "settled": settled,
            "settled_wall_s": round(ended - began, 2),
            "server_cpu_s": round(cpu, 2),
            "spans_per_cpu_s": round(totals["spans"] / cpu) if cpu else None,
            "mb_per_cpu_s": round(totals["bytes"] / 1e6 / cpu, 2) if cpu else None,
            "peak_rss_mb": round(peak_rss_mb(pid)),
        }
    return report


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    maker = commands.add_parser("make", help="write request bodies")
    maker.add_argument("directory", type=Path)
    maker.add_argument("--runs", type=positive, required=True, help="agent runs, 15 spans each on average")
    maker.add_argument("--seed", type=int, default=1)
    maker.add_argument("--lean", action="store_true", help="no messages or definitions, results under 300 B")
    maker.add_argument("--batch", type=positive, default=512, help="spans per body")
    maker.add_argument("--start", type=positive, default=1_767_225_600, help="Unix time of the first run")
    sender = commands.add_parser("send", help="post the bodies to a loopback server")
    sender.add_argument("directory", type=Path)
    sender.add_argument("url")
    sender.add_argument("--pid", type=positive, help="the server process, to measure its CPU and memory")
    sender.add_argument("--connections", type=positive, default=4)
    sender.add_argument("--copies", type=positive, default=1, help="repeat the runs, to fill a store for query timing")
    sender.add_argument("--quiet", type=float, default=15, help="idle seconds; must exceed the server's flush interval")
    sender.add_argument("--limit", type=float, default=600, help="most seconds to wait for the server to settle")
    options = vars(parser.parse_args())
    try:
        report = make(**options) if options.pop("command") == "make" else send(**options)
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"{type(error).__name__}: {error}")
    print(json.dumps(report))


if __name__ == "__main__":
    main()
