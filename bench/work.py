"""A piece of work, and running it in a process of its own.

A driver takes a peer, a path and the fields of `Work`. It prints three numbers: the seconds that the work took, and
the median and 99th percentile of the seconds that a transaction took.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import servers

ROOT = Path(__file__).parent.parent
PYTHON = [sys.executable, "-m", "bench.driver"]
RUST = [str(ROOT / "target/release/broker-bench")]
DRIVERS = {
    "Rust": RUST,
    "Rust, unwatched": [sys.executable, "-m", "bench.filtered", *RUST],
    "C": [str(ROOT / "target/release/c-driver")],
    "C#": ["dotnet", str(ROOT / "target/release/dotnet-driver/Driver.dll")],
    "Python": [*PYTHON, "threads"],
    "asyncio": [*PYTHON, "asyncio"],
    "attached": [*PYTHON, "processes"],
}


class Work(NamedTuple):
    """Each worker commits a batch and then receives one, or commits them all and then takes `drain` at a time."""

    style: str = "send"
    """send, send_many, post, keyed (a post with a key), publish, whole (a dialog for each message), or reply (the receiver
    writes a value and answers each message, and the sender takes the answers in its next commit)."""
    messages: int = 0
    batch: int = 1
    workers: int = 1
    size: int = 256
    lanes: int = 1
    """The dialogs or keys that a worker takes in turn."""
    drain: int = 0


class Timing(NamedTuple):
    rate: float
    median: float
    tail: float
    memory: int


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A folder on the checkout's disk, since the system's temporary one may be in memory."""
    with tempfile.TemporaryDirectory(dir=os.environ.get("BENCH_DIR", ROOT / "target")) as folder:
        yield Path(folder)


def run(interface: str, peer: str, work: Work) -> Timing:
    with scratch() as folder, servers.serving(peer, folder) as place:
        # A child's peak memory starts at its parent's, so a small program stands between.
        command = ["time", "--format=%M", *DRIVERS[interface], peer, place, *map(str, work)]
        finished = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    if finished.returncode:
        raise RuntimeError(f"{command} failed: {finished.stderr}")
    seconds, median, tail = map(float, finished.stdout.split())
    done = work.messages - work.messages % (work.batch * work.workers)
    return Timing(done / seconds, median, tail, int(finished.stderr.split()[-1]) << 10)


def heading(*cells: str) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
