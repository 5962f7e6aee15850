import asyncio
import contextlib
import os
import random
import time

import pytest

import dialogbroker
import dialogbroker.testing
from dialogbroker import aio
from support import hear, texts


@pytest.fixture(params=["owner", "attached"])
def store(request, broker, path, start):
    broker.close()
    if request.param == "attached":
        assert hear(start("broker = dialogbroker.open(path); print('open'); input()")) == "open"
    return path


def with_broker(test):
    def run(store):
        async def main():
            async with aio.open(store) as broker:
                await test(broker)

        asyncio.run(main())

    return run


async def waiting(broker):
    return sum([row["tasks_waiting"] async for row in broker.view("dm_broker_queue_monitors")])


@with_broker
async def test_a_dialog_runs_with_savepoints_rollbacks_and_typed_errors(broker):
    async with broker.transaction() as tx:
        dialog = await tx.begin_dialog("Shop", "Billing")
        await asyncio.gather(tx.send(dialog, "a"), tx.send(dialog, "b"))
        with pytest.raises(dialogbroker.NotFoundError):
            async with tx.savepoint():
                await tx.send(dialog, "undone")
                await tx.post("Nobody", "")
    with pytest.raises(KeyError):
        async with broker.transaction() as tx:
            await tx.receive("Billing")
            raise KeyError
    messages = await broker.run(lambda tx: tx.receive("Billing", top=9))
    assert [(message.text, message.attempts) for message in messages] == [("a", 2), ("b", 1)]
    with pytest.raises(TypeError, match="async with"), broker.transaction():
        pass


@with_broker
async def test_a_thousand_waiting_tasks_cost_no_threads(broker):
    threads = len(os.listdir("/proc/self/task"))
    tasks = [asyncio.create_task(broker.run(lambda tx: tx.receive("Billing", timeout=None))) for _ in range(1000)]
    while await waiting(broker) < 1000:
        await asyncio.sleep(0.01)
    assert len(os.listdir("/proc/self/task")) <= threads + 1
    async with broker.transaction() as tx:
        for number in range(1000):
            await tx.post("Billing", str(number))
    assert sorted(int(messages[0].text) for messages in await asyncio.gather(*tasks)) == list(range(1000))


@with_broker
async def test_the_loop_goes_on_while_a_crowd_of_tasks_wakes(broker):
    received = []

    async def receive(tx):
        received.extend(await tx.receive("Billing", timeout=None))

    tasks = [asyncio.create_task(broker.run(receive)) for _ in range(500)]
    while await waiting(broker) < 500:
        await asyncio.sleep(0.01)
    async with broker.transaction() as tx:
        for _ in range(500):
            await tx.post("Billing", delay=0.05)
    time.sleep(0.3)
    while (before := len(received)) < 500:
        await asyncio.sleep(0)
        assert len(received) - before <= 100
    await asyncio.gather(*tasks)


@with_broker
async def test_the_loop_goes_on_while_a_task_waits_for_a_lock(broker):
    async with broker.transaction() as holder:
        await holder.put("t", "k", "first")
        waiter = asyncio.create_task(broker.run(lambda tx: tx.get("t", "k")))
        await asyncio.sleep(0.05)
        assert not waiter.done()
    assert await waiter == b"first"


@with_broker
async def test_cancelling_at_any_await_loses_and_doubles_nothing(broker):
    rng, committed, cancelled = random.Random(1), [], 0

    async def send(number):
        tx = broker.transaction()
        try:
            async with tx:
                await tx.post("Billing", str(number), key=str(number % 3))
        finally:
            committed.extend([number] * tx.committed)

    async def consume():
        async with broker.transaction() as tx:
            with contextlib.suppress(asyncio.CancelledError):
                # A cancelled receive must leave nothing in this transaction, which goes on to commit.
                messages = await tx.receive("Billing", timeout=0.01)
                for message in messages:
                    try:
                        assert message.attempts == 1
                        assert await tx.get("seen", message.body) is None
                        await tx.put("seen", message.body, "")
                    except BaseException:
                        tx.cancel()
                        raise

    for number in range(400):
        tasks = [asyncio.create_task(send(number)), asyncio.create_task(consume())]
        for _ in range(rng.randrange(1, 12)):
            await asyncio.sleep(0)
        cancelled += rng.choice(tasks).cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            assert outcome is None or isinstance(outcome, asyncio.CancelledError), outcome
    while (await broker.stats("Billing")).bytes:
        await consume()
    seen = await broker.run(lambda tx: tx.scan("seen"))
    assert sorted(int(key) for key, _ in seen) == committed
    assert cancelled > 20


@with_broker
async def test_async_handlers_run_side_by_side_and_a_failure_is_retried(broker):
    running, all_busy = set(), asyncio.Event()

    async def handler(tx, messages):
        running.add(messages[0].id)
        if len(running) == 5:
            all_busy.set()
        await all_busy.wait()
        if messages[0].attempts == 1:
            raise KeyError
        await tx.post("Shop", messages[0].body)

    async with broker.activate("Billing", handler, max_readers=5, backoff=0.001):
        for number in range(5):
            await broker.run(lambda tx, number=number: tx.post("Billing", str(number)))
        replies = [await broker.run(lambda tx: tx.receive("Shop", timeout=30)) for _ in range(5)]
    assert sorted(messages[0].text for messages in replies) == list("01234")


def test_a_loop_that_ends_under_a_running_handler_is_no_strike(store):
    async def main():
        started = asyncio.Event()

        async def handler(tx, messages):
            started.set()
            await asyncio.Event().wait()

        broker = await aio.open(store)
        await broker.activate("Billing", handler)
        await broker.run(lambda tx: tx.post("Billing", "in hand"))
        await started.wait()

    asyncio.run(main())
    with dialogbroker.open(store) as broker:
        assert broker.run(lambda tx: tx.receive("Billing", timeout=30))[0].attempts == 1


def test_the_test_clock_runs_async_handlers():
    async def handler(tx, messages):
        await asyncio.sleep(0)
        await tx.put("t", "k", str(1 / int(messages[0].text)))

    async def main():
        async with dialogbroker.testing.open_async() as broker:
            await broker.create_service("Jobs")
            await broker.activate("Jobs", handler)
            await broker.run(lambda tx: tx.post("Jobs", "0", delay=3600))
            assert await broker.run_until_idle() == 0
            await broker.advance(3600)
            with pytest.raises(ZeroDivisionError):
                await broker.run_until_idle()
            assert texts(await broker.peek("Jobs")) == ["0"]

    asyncio.run(main())


@with_broker
async def test_a_forgotten_await_is_reported_as_a_call_to_the_broker(broker):
    with pytest.warns(RuntimeWarning, match="dialogbroker.aio.*never awaited"):
        broker.create_service("Forgotten")
