"""Memory, opening time and space with millions of things in the store. Each step has a process of its own."""

import multiprocessing
import os
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import dialogbroker.testing
from dialogbroker import Broker, Message, Transaction

from .servers import shop
from .work import heading, row, scratch

now = time.perf_counter
BODY = b"x" * 256
MIB = 1 << 20


def queued(tx: Transaction, _: int) -> None:
    tx.send_many(tx.begin_dialog("Shop", "Billing"), [BODY] * 1000)


def dialogs(tx: Transaction, _: int) -> None:
    for _ in range(1000):
        tx.send(tx.begin_dialog("Shop", "Billing"), BODY)


def delayed(tx: Transaction, first: int) -> None:
    for number in range(first, first + 1000):
        tx.post("Billing", BODY, delay=86_400 + number % 977)


def keys(tx: Transaction, first: int) -> None:
    for number in range(first, first + 1000):
        tx.post("Billing", BODY, key=f"customer {number}")


def deduped(tx: Transaction, first: int) -> None:
    for number in range(first, first + 1000):
        tx.post("Billing", BODY, key="one", dedupe_id=f"order {number * 7919 % 1_000_003}")


Filler = Callable[[Transaction, int], None]
CASES: dict[str, tuple[Filler, int]] = {
    "10 million queued messages": (queued, 10_000_000),
    "1 million open dialogs": (dialogs, 1_000_000),
    "1 million keys": (keys, 1_000_000),
    "1 million dedupe ids": (deduped, 1_000_000),
    "1 million delayed posts": (delayed, 1_000_000),
}


def peak_memory() -> float:
    """In MiB. What getrusage gives starts at the peak of the process that started this one."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def size_of(path: Path) -> float:
    return sum(file.stat().st_size for file in path.iterdir()) / MIB


def fill_and_die(path: Path, filler: Filler, count: int, report: Connection) -> None:
    broker = shop(path)
    for first in range(0, count, 1000):
        with broker.transaction() as tx:
            filler(tx, first)
    report.send(peak_memory())
    os.kill(os.getpid(), 9)


def receive(broker: Broker, count: int) -> None:
    for _ in range(count // 100):
        with broker.transaction() as tx:
            left = 100
            while left and (messages := tx.receive("Billing", left)):
                left -= len(messages)


def drain(path: Path, waits: bool, report: Connection) -> None:
    opening = []
    for _ in range(2):
        started = now()
        with shop(path) as broker:
            opening.append(now() - started)
    with shop(path) as broker:
        ready, started = broker.stats("Billing").ready, now()
        receive(broker, ready)
        rate = ready / (now() - started)
        time.sleep(60 * waits)
        report.send((*opening, rate, size_of(path), peak_memory()))


def measure(filler: Filler, count: int, waits: bool) -> list[float]:
    context = multiprocessing.get_context("spawn")
    reports, report = context.Pipe()
    with scratch() as folder:
        filling = context.Process(target=fill_and_die, args=(folder / "store", filler, count, report))
        for process in [filling, context.Process(target=drain, args=(folder / "store", waits, report))]:
            process.start()
            process.join()
    return [reports.recv(), *reports.recv()]


def end(tx: Transaction, messages: list[Message]) -> None:
    if messages[0].dialog:
        tx.end_conversation(messages[0].dialog)


def steady_rows() -> list[int]:
    """Rows at each quarter of a simulated hour of keyed, delayed and whole-dialog traffic."""
    counts = []
    with dialogbroker.testing.open() as broker:
        broker.create_service("Billing")
        broker.activate("Billing", end, top=9)
        for second in range(1, 3601):
            with broker.transaction() as tx:
                for number in range(20):
                    tx.post("Billing", BODY, key=f"{second}/{number}", delay=number)
                dialog = tx.begin_dialog("Billing", "Billing")
                tx.send(dialog, BODY)
            broker.advance(1)
            broker.run_until_idle()
            if second % 900 == 0:
                counts.append(broker.check().rows)
    return counts


def main(only: str) -> None:
    heading(
        "in the store", "peak memory", "opens", "after a kill", "received/s", "at a tenth", "a minute after draining"
    )
    for name, (filler, count) in CASES.items():
        if only in name:
            filling, recovery, opening, rate, size, draining = measure(filler, count, waits=filler is queued)
            rates = [f"{rate:,.0f}", f"{measure(filler, count // 10, False)[3]:,.0f}"] if rate else ["", ""]
            space = f"{size:.0f} MiB" if filler is queued else ""
            row(name, f"{max(filling, draining):.0f} MiB", f"{opening:.3f} s", f"{recovery:.2f} s", *rates, space)
    if not only:
        print(f"\nRows in the store at each quarter of a simulated hour of steady traffic: {steady_rows()}")
