"""Runs one piece of work from Python: on threads, in processes or as asyncio tasks."""

import asyncio
import itertools
import multiprocessing
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import Barrier
from uuid import UUID

import dialogbroker.aio

from . import queues
from .queues import Queue
from .servers import shop
from .work import Work

Measured = tuple[float, list[list[float]]]


def drive(queue: Queue, work: Work) -> list[float]:
    rounds = work.messages // work.batch // work.workers
    passes, sends, take = (1, rounds, work.drain) if work.drain else (rounds, 1, work.batch)
    marks = [time.perf_counter()]
    for _ in range(passes):
        for _ in range(sends):
            queue.send()
            marks.append(time.perf_counter())
        for _ in range(sends * work.batch // take):
            assert queue.receive(take) == take * work.size
            marks.append(time.perf_counter())
    return [end - start for start, end in itertools.pairwise(marks)]


def on_threads(peer: str, path: str, work: Work) -> Measured:
    opened = [queues.queue(peer, path, work) for _ in range(work.workers)]
    with ThreadPoolExecutor(work.workers) as pool:
        started = time.perf_counter()
        times = list(pool.map(drive, opened, [work] * work.workers))
        return time.perf_counter() - started, times


def attached(peer: str, path: str, work: Work, ready: Barrier, results: "multiprocessing.Queue[list[float]]") -> None:
    queue = queues.queue(peer, path, work)
    ready.wait()
    results.put(drive(queue, work))


def in_processes(peer: str, path: str, work: Work) -> Measured:
    """This process owns the store and does no work, so every worker pays for the socket."""
    _owner = queues.queue(peer, path, work)
    context = multiprocessing.get_context("spawn")
    ready, results = context.Barrier(work.workers + 1), context.Queue()
    workers = [context.Process(target=attached, args=(peer, path, work, ready, results)) for _ in range(work.workers)]
    for worker in workers:
        worker.start()
    ready.wait()
    started = time.perf_counter()
    times = [results.get() for _ in workers]
    seconds = time.perf_counter() - started
    for worker in workers:
        worker.join()
    return seconds, times


async def send(tx: dialogbroker.aio.Transaction, work: Work, dialog: UUID, body: bytes, turn: int) -> None:
    if work.style == "reply":
        await tx.receive("Shop", work.batch)
    if work.style in ("send", "send_many", "reply"):
        await (tx.send_many(dialog, [body] * work.batch) if work.batch > 1 else tx.send(dialog, body))
        return
    for number in range(turn * work.batch, (turn + 1) * work.batch):
        if work.style == "keyed":
            await tx.post("Billing", body, b"%d" % (number % work.lanes))
        elif work.style == "publish":
            await tx.publish("Sales", body)
        else:
            dialog = await tx.begin_dialog("Shop", "Billing")
            await tx.send(dialog, body)
            await tx.end_conversation(dialog)


async def receive(tx: dialogbroker.aio.Transaction, work: Work) -> int:
    left, size = work.batch, 0
    while left:
        messages = await tx.receive("Billing", left + (work.style == "whole"), None)
        if work.style == "whole":
            await tx.end_conversation(messages.pop().dialog)
        elif work.style == "reply":
            for number, message in enumerate(messages):
                await tx.put("paid", b"%d" % number, message.body)
                await tx.send(message.dialog, "paid")
        left, size = left - len(messages), size + sum(len(message.body) for message in messages)
    return size


async def task(broker: dialogbroker.aio.Broker, work: Work) -> list[float]:
    body, times = b"x" * work.size, []
    dialog = await broker.run(lambda tx: tx.begin_dialog("Shop", "Billing"))
    for turn in range(work.messages // work.batch // work.workers):
        started = time.perf_counter()
        async with broker.transaction() as tx:
            await send(tx, work, dialog, body, turn)
        sent = time.perf_counter()
        async with broker.transaction() as tx:
            assert await receive(tx, work) == work.batch * work.size
        times += [sent - started, time.perf_counter() - sent]
    return times


def as_tasks(peer: str, path: str, work: Work) -> Measured:
    if peer == "sqlite":
        # SQLite has one writer at a time, so it does best with no tasks at all.
        return on_threads(peer, path, work._replace(workers=1))

    async def together() -> Measured:
        with shop(path):
            async with dialogbroker.aio.open(path) as broker:
                started = time.perf_counter()
                times = await asyncio.gather(*(task(broker, work) for _ in range(work.workers)))
                return time.perf_counter() - started, times

    return asyncio.run(together())


if __name__ == "__main__":
    way, peer, path, style, *numbers = sys.argv[1:]
    measure = {"threads": on_threads, "processes": in_processes, "asyncio": as_tasks}[way]
    seconds, each = measure(peer, path, Work(style, *map(int, numbers)))
    times = sorted(taken for times in each for taken in times)
    print(seconds, times[len(times) // 2], times[len(times) * 99 // 100])
