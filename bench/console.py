"""What looking costs, on a store of 10 million messages."""

import http.client
import json
import subprocess
import threading
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from urllib.parse import urlsplit

from .driver import drive
from .queues import Dialogs
from .scale import BODY
from .servers import COMMAND, shop
from .work import ROOT, Work, heading, row, scratch

PAGES = [
    "status",
    "findings",
    "topology",
    "messages?queue=Shop",
    "dialogs",
    "transmission",
    "quarantined?queue=Shop",
    "dead-letters",
]
REFRESH_SECONDS = 2
# The difference is small beside the noise of a shared machine.
PAIRS = 21


def milliseconds(work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return 1e3 * (time.perf_counter() - started)

    return median(once() for _ in range(9))


def ask(url: str, page: str) -> object:
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", f"/api/{page}", headers={"Authorization": f"Bearer {url.split('=')[1]}"})
    return json.load(connection.getresponse())


def main(_only: str) -> None:
    heading("with 10 million messages", "measured")
    with scratch() as folder, shop(folder / "store") as broker:
        for _ in range(10_000):
            broker.run(lambda tx: tx.send_many(tx.begin_dialog("Billing", "Shop"), [BODY] * 1000))
        command, work = [COMMAND, "--store", str(folder / "store")], Work("send_many", 600_000, 100)
        queue = Dialogs(str(folder / "store"), work)
        for origin, program in [("cargo", str(ROOT / "target/release/dialogbroker")), ("the wheel", COMMAND)]:
            status = milliseconds(partial(subprocess.check_output, [program, *command[1:], "status"]))
            row(f"`dialogbroker status`, from {origin}", f"{status:.0f} ms")
        shares, slowest = [], 0.0
        for _ in range(PAIRS):
            alone = sum(drive(queue, work))
            with subprocess.Popen(
                [*command, "serve", "--console=127.0.0.1:0", "--json"], stdout=subprocess.PIPE
            ) as server:
                assert server.stdout
                url, is_done = json.loads(server.stdout.readline())["console"], threading.Event()
                slowest = max(slowest, *(milliseconds(partial(ask, url, page)) for page in PAGES))

                def look(url: str = url, is_done: threading.Event = is_done) -> None:
                    while (ask(url, "status"), ask(url, "findings")) and not is_done.wait(REFRESH_SECONDS):
                        pass

                (looking := threading.Thread(target=look)).start()
                shares.append(alone / sum(drive(queue, work)))
                is_done.set()
                looking.join()
                server.terminate()
        queue.broker.close()
        row("the slowest of the console's requests", f"{slowest:.0f} ms")
        row("throughput with the console open", f"{median(shares):.0%}")
