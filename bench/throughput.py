"""Messages a second through each interface, beside the SQLite baseline called from the same language."""

import os
import time
from statistics import median

from .work import Work, heading, row, run

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))
NATIVE = ("Rust", "Python")
BINDINGS = (*NATIVE, "C", "C#")
# These have no SQLite of their own, so they are set beside the broker from Rust.
OVER_RUST = ("C", "C#")
DISK = "a bare write and flush"
UNWATCHED = "Rust, unwatched"
CASES = [
    ("1 per commit", Work(messages=4_000), (DISK, UNWATCHED, *BINDINGS, "asyncio", "attached")),
    ("100 per commit", Work(messages=300_000, batch=100), (DISK, UNWATCHED, *BINDINGS, "attached")),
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


def compare(name: str, interface: str, work: Work) -> None:
    measured = ("Python", "disk") if interface == DISK else (interface, "dialogbroker")
    baseline = (
        ("Rust", "dialogbroker") if interface in OVER_RUST else ("Rust" if interface == DISK else interface, "sqlite")
    )
    # A short piece of work gets more rounds, and so does a ratio that is near 1.
    deadline = time.monotonic() + ROUNDS * (10 if interface in OVER_RUST else 4)
    rates: list[tuple[float, float]] = []
    while len(rates) < ROUNDS or time.monotonic() < deadline:
        rates.append((run(*measured, work).rate, run(*baseline, work).rate))
    ours, theirs = (median(side) for side in zip(*rates, strict=True))
    label = "Rust" if interface in OVER_RUST else "SQLite"
    row(name, interface, f"{ours:,.0f}", f"{label} {theirs:,.0f}", f"{median(a / b for a, b in rates):.2f}x")


def main(only: str) -> None:
    heading("work", "from", "messages/s", "baseline", "ratio")
    for name, work, interfaces in CASES:
        for interface in interfaces:
            if only in f"{name}/{interface}":
                compare(name, interface, work)
