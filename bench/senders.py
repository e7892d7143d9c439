"""Sends a folder of OTLP requests as they are, so that the sender takes little from the server's cores."""

import http.client
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import grpc

from bench.processes import HOST, START_SECONDS, Failed

CONNECTIONS = 4
ATTEMPTS = 60
GRPC_METHOD = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def request(port: int, path: str, body: bytes | None = None, content_type: str = "application/json") -> bytes:
    """One request on a connection of its own."""
    with closing(http.client.HTTPConnection(HOST, port, timeout=600)) as connection:
        return exchange(connection, path, body, content_type)


def wait_until_ready(port: int, path: str) -> None:
    """For a server that listens before it can work."""
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            request(port, path)
            return
        except Failed:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def exchange(connection: http.client.HTTPConnection, path: str, body: bytes | None, content_type: str) -> bytes:
    for _ in range(ATTEMPTS):
        try:
            connection.request("GET" if body is None else "POST", path, body, {"Content-Type": content_type})
            response = connection.getresponse()
            reply = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise Failed(f"{path}: {error!r}") from error
        if response.status == 200:
            return reply
        if response.status not in (429, 503) or not response.getheader("Retry-After"):
            break
        time.sleep(int(response.getheader("Retry-After", "")))
    raise Failed(f"{path} gave HTTP {response.status}: {reply[:300]!r}")


def over_http(folder: Path, port: int) -> None:
    """A file with `logs` in its name holds log records, and one that ends in `.json` is OTLP/JSON."""

    def send(files: Sequence[Path]) -> None:
        with closing(http.client.HTTPConnection(HOST, port, timeout=600)) as connection:
            for file in files:
                signal = "logs" if "logs" in file.name else "traces"
                encoding = "json" if file.suffix == ".json" else "x-protobuf"
                exchange(connection, f"/v1/{signal}", file.read_bytes(), f"application/{encoding}")

    share(folder, send)


def over_grpc(folder: Path, port: int) -> None:
    def send(files: Sequence[Path]) -> None:
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"{HOST}:{port}", options) as channel:
            export = channel.unary_unary(GRPC_METHOD, bytes, bytes)
            for file in files:
                call_patiently(export, file.read_bytes())

    share(folder, send)


def call_patiently(export: Callable[[bytes], bytes], body: bytes) -> None:
    for attempt in range(1, ATTEMPTS + 1):
        try:
            export(body)
            return
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE or attempt == ATTEMPTS:
                raise Failed(f"gRPC gave {error.code()}: {error.details()}") from error
            time.sleep(1)


def share(folder: Path, send: Callable[[Sequence[Path]], None]) -> None:
    files = sorted(folder.iterdir())
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(send, (files[first::CONNECTIONS] for first in range(CONNECTIONS))))
