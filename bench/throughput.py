"""Messages a second through each interface, beside the SQLite baseline called from the same language."""

import os
import time
from statistics import median

from .work import Work, heading, row, run, scratch

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))
NATIVE = ("Rust", "Python")
BINDINGS = (*NATIVE, "C", "C#")
# These have no SQLite of their own, so they are set beside the broker from Rust.
OVER_RUST = ("C", "C#")
CASES = [
    ("1 per commit", Work(messages=4_000), (*BINDINGS, "asyncio", "attached")),
    ("100 per commit", Work(messages=300_000, batch=100), BINDINGS),
    ("100 per commit by send_many", Work("send_many", 300_000, 100), (*NATIVE, "asyncio", "attached")),
    ("16 threads, 1 per commit", Work(messages=16_000, workers=16), BINDINGS),
    ("8 processes, 1 per commit", Work(messages=8_000, workers=8), ("attached",)),
    ("1,000 tasks, 1 per commit", Work(messages=20_000, workers=1000), ("asyncio",)),
    ("2 million over 1,000 dialogs, then drained", Work("send", 2_000_000, 100, lanes=1000, drain=100), NATIVE),
    ("64 KiB bodies, 10 per commit", Work(messages=6_000, batch=10, size=64 << 10), NATIVE),
    ("a whole dialog per message, 100 per commit", Work("whole", 100_000, 100), NATIVE),
    ("posts over 1,000 keys, 100 per commit", Work("keyed", 200_000, 100, lanes=1000), NATIVE),
    ("posts with no key, 100 per commit", Work("post", 200_000, 100), NATIVE),
    ("posts, 1 per commit", Work("post", 4_000), NATIVE),
    ("16 threads posting to one key, then drained by 100", Work("keyed", 16_000, workers=16, drain=100), NATIVE),
]


def flushes_a_second() -> float:
    """The most that any durable queue could do with one writer: overwriting a file that is already on disk."""
    with scratch() as folder, open(folder / "flushed", "wb", buffering=0) as file:
        file.write(bytes(4096))
        os.fsync(file.fileno())
        started = time.perf_counter()
        for _ in range(8_000):
            os.pwrite(file.fileno(), bytes(512), 0)
            os.fdatasync(file.fileno())
        return 8_000 / (time.perf_counter() - started)


def main(only: str) -> None:
    heading("work", "from", "messages/s", "baseline", "ratio")
    for name, work, interfaces in CASES:
        for interface in interfaces:
            if only in f"{name}/{interface}":
                baseline = ("Rust", "dialogbroker") if interface in OVER_RUST else (interface, "sqlite")
                rates = [(run(interface, "dialogbroker", work).rate, run(*baseline, work).rate) for _ in range(ROUNDS)]
                ours, theirs = (median(side) for side in zip(*rates, strict=True))
                row(
                    name,
                    interface,
                    f"{ours:,.0f}",
                    f"{'Rust' if interface in OVER_RUST else 'SQLite'} {theirs:,.0f}",
                    f"{median(a / b for a, b in rates):.2f}x",
                )
    if not only:
        limit = median(flushes_a_second() for _ in range(ROUNDS)) / 2
        row("the disk's limit, 1 per commit", "", f"{limit:,.0f}", "", "")
