"""Commands and servers, with what they cost. Each gets only the environment that it is given."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench import workload
from bench.figures import Cost

Words = Sequence[str | Path]
HOST = "127.0.0.1"
START_SECONDS = 60


class Failed(Exception):
    """Something did not do its job, so its cost means nothing."""


def run(command: Words, environment: Mapping[str, str]) -> tuple[str, Cost]:
    """The standard output of a command that must succeed."""
    meter: Words = [sys.executable, "-I", "-S", Path(__file__).with_name("meter.py")]
    done = subprocess.run([*meter, *command], env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise Failed(f"`{' '.join(map(str, command))}` ended with {done.returncode}: {done.stderr.strip()[-600:]}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return output, Cost(*map(float, figures.split()))


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


class Server:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process

    def peak_mb(self) -> float:
        return workload.peak_rss_mb(self.process.pid)

    def reset_peak(self) -> None:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def settle(self) -> None:
        workload.settle(self.process.pid, quiet=1, limit=3600)

    def stop(self) -> Cost:
        """Lets work in the background finish, and gives the cost of the server's whole life."""
        self.settle()
        peak_mb = self.peak_mb()
        self.process.terminate()
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        return Cost(cpu_s=usage.ru_utime + usage.ru_stime, peak_mb=peak_mb)


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def started(command: Words, environment: Mapping[str, str], ports: Sequence[int]) -> Iterator[Server]:
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not all(map(listens, ports)):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise Failed(f"{command[0]} did not start: {log.read().decode(errors='replace')[-600:]}")
                time.sleep(0.02)
            yield Server(process)
        finally:
            process.kill()
