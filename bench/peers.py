"""Messages a second from Python, beside other queues."""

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
    for peer, description in PEERS.items():
        if only in peer:
            rates = (median(run("Python", peer, work).rate for _ in range(min(ROUNDS, 3))) for work in WORKS)
            row(*description, *(f"{rate:,.0f}" for rate in rates))
