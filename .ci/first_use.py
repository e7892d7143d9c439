"""Uses an installed callgauge, whose command is given as the arguments: `demo`, `run`, and SQL in a server's worker.

Everything stays on loopback. With `--agent`, this file is the agent that `run` records.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

HOST = "127.0.0.1"
CALL = {"id": "call_1", "type": "function", "function": {"name": "get_order", "arguments": "{}"}}
COUNT = "SELECT count(*) AS n FROM calls WHERE tool = 'get_order' AND outcome = 'ok'"


def post(url: str, body: object) -> Any:
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=60) as reply:
        return json.load(reply)


class Model(BaseHTTPRequestHandler):
    """Calls one tool, and then answers."""

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_first = len(asked["messages"]) == 1
        message = {"role": "assistant", **({"tool_calls": [CALL]} if is_first else {"content": "It is on its way."})}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if is_first else "stop"}
        body = json.dumps({"object": "chat.completion", "model": asked["model"], "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def agent(users_python: str) -> None:
    if sys.prefix != users_python:
        sys.exit(f"The agent was started in {sys.prefix}, and its packages are in {users_python}.")
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    messages = [{"role": "user", "content": "Where is my order?"}]
    messages.append(post(url, {"model": "scripted", "messages": messages})["choices"][0]["message"])
    messages.append({"role": "tool", "tool_call_id": "call_1", "content": '{"status": "shipped"}'})
    post(url, {"model": "scripted", "messages": messages})


def record(callgauge: list[str], data: str) -> None:
    with HTTPServer((HOST, 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        environment = os.environ | {"OPENAI_BASE_URL": f"http://{HOST}:{model.server_port}/v1"}
        command = [*callgauge, "run", "--data", data, "--", "python", __file__, "--agent", sys.prefix]
        subprocess.run(command, env=environment, check=True)
        model.shutdown()


def count_in_server(callgauge: list[str], data: str) -> Any:
    with socket.create_server((HOST, 0)) as free:
        api = f"{HOST}:{free.getsockname()[1]}"
    command = [*callgauge, "serve", "--data", data, f"--api={api}", f"--otlp-http={HOST}:0", f"--otlp-grpc={HOST}:0"]
    with subprocess.Popen(command) as server:
        try:
            for _ in range(300):
                try:
                    return post(f"http://{api}/api/v1/sql", {"sql": COUNT})
                except OSError as error:
                    if not isinstance(getattr(error, "reason", None), ConnectionRefusedError):
                        raise
                    time.sleep(0.1)
            sys.exit("The server did not start.")
        finally:
            server.terminate()


def main(callgauge: list[str]) -> None:
    subprocess.run([*callgauge, "demo"], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    with tempfile.TemporaryDirectory() as data:
        record(callgauge, data)
        if (rows := count_in_server(callgauge, data)) != [{"n": 1}]:
            sys.exit(f"The agent made one call, and the store gives {rows}.")
    print(f"`{' '.join(callgauge)}` works.")


if __name__ == "__main__":
    agent(sys.argv[2]) if sys.argv[1] == "--agent" else main(sys.argv[1:])
