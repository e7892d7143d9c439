"""`import` of transcripts, byte for byte beside OTLP/JSON."""

import json
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bench import agent
from bench.figures import medians, ratio, table
from bench.parts import ways_in
from bench.settings import Bench
from bench.store import empty_store, folder_bytes

BASELINE = "example agent (OTLP/JSON)"
WORDS = ["let", "order", "total", "if", "else", "return", "self", "value", "items", "for", "in", "the", "import"]
TIME = "2026-09-21T14:00:00.000Z"
TOOLS = ["read_file", "search", "edit_file", "run_tests"]
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
DEFINITIONS = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]
PROSE = "\n".join(" ".join(random.Random(line).choices(WORDS, k=9)) for line in range(2_000))


class Call(NamedTuple):
    id: str
    tool: str
    arguments: dict[str, str]
    result: str
    failed: bool


Form = Callable[[str, list[Call]], Iterator[Any]]


def call(source: random.Random) -> Call:
    """One result in twenty is a failure. The others are unlike each other, and 2 KB long on average."""
    name, failed, start = f"{source.getrandbits(96):024x}", source.random() < 0.05, source.randrange(len(PROSE) // 2)
    result = "Error: no such file" if failed else PROSE[start : start + int(source.expovariate(1 / 2_000))]
    return Call(f"call_{name}", source.choice(TOOLS), {"path": f"src/{name[:6]}.py"}, f"{result} {name}", failed)


def claude_code(run: str, calls: list[Call]) -> Iterator[Any]:
    shared = {"cwd": "/home/dev/shop", "sessionId": run, "version": "2.1.0", "gitBranch": "main", "timestamp": TIME}
    usage = {"input_tokens": 4, "cache_read_input_tokens": 9_000, "output_tokens": 80, "service_tier": "standard"}
    for one in calls:
        use = {"type": "tool_use", "id": one.id, "name": one.tool, "input": one.arguments}
        for place, block in enumerate([{"type": "text", "text": PROSE[:200]}, use]):
            message = {"id": f"msg_{one.id}", "role": "assistant", "model": "m", "content": [block], "usage": usage}
            yield {**shared, "type": "assistant", "message": message, "uuid": f"{one.id}-{place}"}
        result = {"type": "tool_result", "tool_use_id": one.id, "content": one.result, "is_error": one.failed}
        message = {"role": "user", "content": [result]}
        yield {**shared, "type": "user", "message": message, "uuid": one.id, "toolUseResult": {"stdout": one.result}}


def codex(run: str, calls: list[Call]) -> Iterator[Any]:
    def line(kind: str, /, **payload: object) -> Any:
        return {"timestamp": TIME, "type": kind, "payload": payload}

    yield line("session_meta", id=run, base_instructions={"text": PROSE[:12_000]})
    yield line("turn_context", model="m")
    for number, one in enumerate(calls):
        usage = {"total_token_usage": {"input_tokens": number}, "last_token_usage": {"input_tokens": 9_000}}
        output = f"Exit code: {int(one.failed)}\nWall time: 0.1 seconds\nOutput:\n{one.result}"
        arguments = json.dumps(one.arguments)
        yield line("response_item", type="reasoning", encrypted_content=one.id * 40)
        yield line("response_item", type="function_call", call_id=one.id, name=one.tool, arguments=arguments)
        yield line("event_msg", type="token_count", info=usage)
        yield line("response_item", type="function_call_output", call_id=one.id, output=output)


def chat(calls: list[Call]) -> list[Any]:
    messages: list[Any] = [{"role": "system", "content": PROSE[:4_000]}, {"role": "user", "content": PROSE[:200]}]
    for one in calls:
        function = {"name": one.tool, "arguments": json.dumps(one.arguments)}
        messages.append({"role": "assistant", "tool_calls": [{"id": one.id, "type": "function", "function": function}]})
        messages.append({"role": "tool", "tool_call_id": one.id, "content": one.result})
    return messages


def message_list(run: str, calls: list[Call]) -> Iterator[Any]:
    yield {"id": run, "messages": chat(calls), "tools": DEFINITIONS}


def requests(_: str, calls: list[Call]) -> Iterator[Any]:
    messages = chat(calls)
    for at in range(2, len(messages), 2):
        request = {"model": "m", "messages": messages[:at], "tools": DEFINITIONS}
        yield {"request": request, "response": {"choices": [{"message": messages[at]}]}}


# Each with the calls of a run. The long runs show whether a turn's cost grows with its history.
FORMS: dict[str, tuple[Form, int]] = {
    "Claude Code": (claude_code, 50),
    "Claude Code, long sessions": (claude_code, 5_000),
    "Codex": (codex, 50),
    "message lists": (message_list, 10),
    "message lists, long": (message_list, 2_000),
    "logged requests": (requests, 10),
}


def write(form: Form, length: int, megabytes: int, folder: Path) -> None:
    """All runs go into one file, so that memory cannot follow the size of a file unseen."""
    source, calls = random.Random(1), 0
    (folder / "requests").mkdir()
    with (folder / "requests" / "transcripts.jsonl").open("w") as file:
        while file.tell() < megabytes * 10**6:
            documents = form(f"{source.getrandbits(128):032x}", [call(source) for _ in range(length)])
            file.writelines(json.dumps(document, separators=(",", ":")) + "\n" for document in documents)
            calls += length
    (folder / "totals.json").write_text(json.dumps({"spans": 0, "calls": calls}))


def run(bench: Bench) -> None:
    loads = {BASELINE: agent.load(bench, "--json")}
    for place, (name, (form, length)) in enumerate(FORMS.items()):
        if bench.match.search(name):
            made = bench.made(f"transcripts-{place}", partial(write, form, length, bench.size.transcript_megabytes))
            loads[name] = agent.Load.read(made)
    new_store = partial(empty_store, bench)
    trials = {name: partial(ways_in.trial, new_store, ways_in.files, load) for name, load in loads.items()}
    costs = medians(bench.repeats, trials)
    megabytes = {name: folder_bytes(load.folder) / 1e6 for name, load in loads.items()}
    rates = {name: megabytes[name] / cost.cpu_s for name, cost in costs.items()}
    table(
        "Transcripts",
        "The transcripts are made up. CPU time is that of `import` and a final `compact`.",
        ["Input", "MB", "Calls", "MB per CPU-second", "To OTLP/JSON", "Peak MB"],
        (
            [name, megabytes[name], loads[name].calls, rate, ratio(rate, rates[BASELINE]), costs[name].peak_mb]
            for name, rate in rates.items()
        ),
    )
