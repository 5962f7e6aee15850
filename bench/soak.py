"""Mixed traffic for 20 minutes, which fails unless memory, threads, descriptors and the store's size stay flat."""

import itertools
import os
import time
from pathlib import Path
from statistics import mean

import dialogbroker
from dialogbroker import Broker, Message, Transaction

from .scale import size_of
from .servers import shop
from .work import heading, row, scratch

SECONDS = float(os.environ.get("SOAK_SECONDS", "1200"))
ROUNDS_A_SECOND = 20


def answer(tx: Transaction, messages: list[Message]) -> None:
    for message in messages:
        if message.body == b"flaky" and message.attempts == 1:
            tx.rollback(retry_after=0.01)
            return
        if message.dialog and message.kind == "application":
            tx.send(message.dialog, "paid")
            tx.end_conversation(message.dialog)


def finish(tx: Transaction, messages: list[Message]) -> None:
    if messages[0].kind == "end_dialog":
        tx.end_conversation(messages[0].dialog)


def trade(broker: Broker, number: int) -> None:
    with broker.transaction() as tx:
        for service in ["Billing", "Far"] * 2:
            tx.send(tx.begin_dialog("Shop", service, lifetime=600), bytes(number * 37 % 20_000))
            tx.post(service, "flaky" * (number % 50 == 0), key=str(number), delay=number % 3)
        tx.put("state", str(number % 500), bytes(number % 999))
    broker.execute("SELECT COUNT(*) FROM sys.services")


def usage(folder: Path) -> list[float]:
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    threads, descriptors = (len(os.listdir(f"/proc/self/{name}")) for name in ["task", "fd"])
    return [resident, threads, descriptors, size_of(folder / "near") + size_of(folder / "far")]


with scratch() as folder, shop(folder / "near") as near, shop(folder / "far") as far:
    far.create_service("Far")
    far.trust("near", near.identity())
    near.trust("far", far.identity())
    near.create_route("far", f"tcp://{far.start_transport('127.0.0.1:0').address}", "Far")
    remote = (str(near.start_transport("127.0.0.1:0").address), near.create_token("soak", "full"), near.identity())
    near.activate("Billing", answer, max_readers=4)
    near.activate("Shop", finish, max_readers=2)
    far.activate("Far", answer, max_readers=4)

    samples: list[list[float]] = []
    started = time.monotonic()
    for number in itertools.takewhile(lambda _: time.monotonic() < started + SECONDS, itertools.count()):
        trade(near, number)
        if number % ROUNDS_A_SECOND == 0:
            with dialogbroker.connect(*remote) if len(samples) % 2 else shop(folder / "near") as visitor:
                trade(visitor, number)
            samples.append(usage(folder))
        time.sleep(max(0, started + number / ROUNDS_A_SECOND - time.monotonic()))

    heading("quarter", "MiB resident", "threads", "descriptors", "MiB in the stores")
    length = len(samples) // 4
    quarters = [list(map(mean, zip(*samples[part * length :][:length], strict=True))) for part in range(4)]
    for part, figures in enumerate(quarters, 1):
        row(part, *(f"{figure:.0f}" for figure in figures))
    assert all(late <= 1.15 * early for early, late in zip(quarters[1], quarters[3], strict=True)), "something grows"
