"""Messages a second from Python, beside other queues."""

from collections import defaultdict
from itertools import product
from statistics import median

from .throughput import ROUNDS
from .work import Work, heading, row, run

PEERS = {
    "dialogbroker": ("**dialogbroker**, embedded", "flushes each commit"),
    "remote": ("**dialogbroker**, remote over TLS", "flushes each commit"),
    "sqlite": ("SQLite baseline", "flushes each commit"),
    "huey": ("huey on SQLite", "flushes each message; no batches"),
    "honker": ("honker on SQLite", "does not flush each commit"),
    "pgmq": ("pgmq on PostgreSQL", "flushes each commit"),
    "redis": ("Redis streams", "`appendfsync always`"),
    "rabbitmq": ("RabbitMQ, classic queue", "persistent messages in transactions"),
    "nats": ("NATS JetStream, one node", "does not flush before it acknowledges"),
}
WORKS = [Work(messages=2_000), Work("send_many", 40_000, 100), Work(messages=8_000, workers=16)]


def main(only: str) -> None:
    heading("queue", "durability", "1 per commit", "100 per commit", "16 threads, 1 per commit")
    rates: dict[tuple[str, Work], list[float]] = defaultdict(list)
    chosen = [peer for peer in PEERS if only in peer]
    # They run in turn, so that a slow minute falls on them all.
    for work, _, peer in product(WORKS, range(min(ROUNDS, 3)), chosen):
        rates[peer, work].append(run("Python", peer, work).rate)
    for peer in chosen:
        row(*PEERS[peer], *(f"{median(rates[peer, work]):,.0f}" for work in WORKS))
