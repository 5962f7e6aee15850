"""Store to store, over loopback. Both stores flush, and each is in a process of its own."""

import asyncio
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median

import dialogbroker

from .scale import peak_memory
from .servers import free_port
from .work import Work, heading, row, run, scratch

BODIES = [b"x" * 256] * 100
COUNT = 300_000
SPAWN = multiprocessing.get_context("spawn")


def receive(path: Path, sender: str, report: Connection) -> None:
    with dialogbroker.open(path) as broker:
        broker.create_service("Billing")
        broker.trust("shop", sender)
        report.send((broker.identity(), broker.start_transport("127.0.0.1:0").address))
        left = COUNT
        while left:
            with broker.transaction() as tx:
                left -= sum(bool(message.body) for message in tx.receive("Billing", 100, None))
        report.send(None)


def delay(port: int, address: str, seconds: float) -> None:
    """A proxy that holds whatever passes, in each direction."""

    async def pass_on(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while data := await reader.read(1 << 20):
            asyncio.get_running_loop().call_later(seconds, writer.write, data)

    async def join(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection(*address.split(":"), limit=1 << 20)
        await asyncio.gather(pass_on(reader, far_writer), pass_on(far_reader, writer), return_exceptions=True)

    async def serve() -> None:
        await (await asyncio.start_server(join, "127.0.0.1", port, limit=1 << 20)).serve_forever()

    asyncio.run(serve())


def send(broker: dialogbroker.Broker, address: str, count: int) -> None:
    broker.create_service("Shop")
    broker.create_route("bank", f"tcp://{address}", "Billing")
    broker.start_transport()
    dialog = broker.run(lambda tx: tx.begin_dialog("Shop", "Billing"))
    for _ in range(count // len(BODIES)):
        with broker.transaction() as tx:
            tx.send_many(dialog, BODIES)


def rate(round_trip: float) -> float:
    reports, report = SPAWN.Pipe()
    with scratch() as folder, dialogbroker.open(folder / "shop") as broker:
        helpers = [SPAWN.Process(target=receive, args=(folder / "bank", broker.identity(), report))]
        helpers[0].start()
        identity, address = reports.recv()
        if round_trip:
            port = free_port()
            helpers.append(SPAWN.Process(target=delay, args=(port, address, round_trip / 2)))
            helpers[1].start()
            address = f"127.0.0.1:{port}"
            time.sleep(1)
        broker.trust("bank", identity)
        started = time.perf_counter()
        send(broker, address, COUNT)
        reports.recv()
        seconds = time.perf_counter() - started
        for helper in helpers:
            helper.kill()
            helper.join()
    return COUNT / seconds


def backlog() -> float:
    with scratch() as folder, dialogbroker.open(folder / "shop") as broker:
        send(broker, f"127.0.0.1:{free_port()}", 5_000_000)
        return peak_memory()


def main(only: str) -> None:
    heading("100 per commit", "measured", "ratio")
    work = Work("send_many", COUNT, 100)
    rounds = [
        (run("Python", "dialogbroker", work).rate, run("Python", "sqlite", work).rate, rate(0), rate(0.05))
        for _ in range(3)
    ]
    local, sqlite, near, far = map(median, zip(*rounds, strict=True))
    row("store to store", f"{near:,.0f}/s", f"{near / local:.2f}x the local rate, {near / sqlite:.2f}x SQLite's")
    row("with a round trip of 50 ms", f"{far:,.0f}/s", f"{far / near:.2f}x that")
    if not only:
        with ProcessPoolExecutor(1, SPAWN) as pool:
            row("5 million waiting for an absent peer", f"{pool.submit(backlog).result():.0f} MiB at most", "")
