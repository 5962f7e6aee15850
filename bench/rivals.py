"""The same two transactions on other queues, through their Python clients. Each worker has a queue of its own."""

import abc
import asyncio
import atexit
import functools
import uuid

import honker
import nats
import pika
import psycopg
import redis
from huey.storage import SqliteStorage
from nats.js.api import RetentionPolicy
from pgmq import install_pgmq_from_sql

from .queues import Queue
from .work import Work


class Rival(abc.ABC):
    def __init__(self, path: str, work: Work) -> None:
        self.name, self.bodies = uuid.uuid4().hex, [b"x" * work.size] * work.batch
        self.connect(path)

    @abc.abstractmethod
    def connect(self, place: str) -> None: ...


class Huey(Rival):
    """It has no batch call, so each message is a commit."""

    def connect(self, place: str) -> None:
        self.storage = SqliteStorage(self.name, filename=place, fsync=True, timeout=600)

    def send(self) -> None:
        for body in self.bodies:
            self.storage.enqueue(body)

    def receive(self, count: int) -> int:
        return sum(len(self.storage.dequeue()) for _ in range(count))


class Honker(Rival):
    """Its payloads are JSON, and receiving takes a claim and an acknowledgement."""

    # Threads share one handle, since several would time out on each other's locks.
    open_once = staticmethod(functools.cache(honker.open))

    def connect(self, place: str) -> None:
        self.database = self.open_once(place)
        self.queue = self.database.queue(self.name)

    def send(self) -> None:
        with self.database.transaction() as tx:
            for body in self.bodies:
                self.queue.enqueue(body.decode(), tx=tx)

    def receive(self, count: int) -> int:
        jobs = self.queue.claim_batch("reader", count)
        self.queue.ack_batch([job.id for job in jobs], "reader")
        return sum(len(job.payload) for job in jobs)


class Pgmq(Rival):
    """Its messages are JSON. Each transaction is one statement."""

    def connect(self, place: str) -> None:
        address = f"host=127.0.0.1 port={place} user=bench dbname=postgres"
        self.execute = psycopg.connect(address, autocommit=True).execute
        if not self.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'pgmq'").fetchone():
            install_pgmq_from_sql(dsn=address)
        self.execute("SELECT pgmq.create(%s)", [self.name])
        self.documents = [f'"{body.decode()}"' for body in self.bodies]

    def send(self) -> None:
        self.execute("SELECT count(*) FROM pgmq.send_batch(%s, %b::jsonb[])", [self.name, self.documents])

    def receive(self, count: int) -> int:
        rows = self.execute("SELECT message #>> '{}' FROM pgmq.pop(%s, %s)", [self.name, count])
        return sum(len(body) for (body,) in rows)


class Redis(Rival):
    def connect(self, place: str) -> None:
        self.client = redis.Redis("127.0.0.1", int(place), protocol=2)

    def send(self) -> None:
        with self.client.pipeline() as commands:
            for body in self.bodies:
                commands.xadd(self.name, {"body": body})
            commands.execute()

    def receive(self, count: int) -> int:
        entries = self.client.xrange(self.name, count=count)
        self.client.xdel(self.name, *(id for id, _ in entries))
        return sum(len(fields[b"body"]) for _, fields in entries)


class Nats(Rival):
    def connect(self, place: str) -> None:
        self.run = asyncio.new_event_loop().run_until_complete
        client = self.run(nats.connect(f"nats://127.0.0.1:{place}"))
        atexit.register(lambda: self.run(client.close()))
        self.stream = client.jetstream()
        self.run(self.stream.add_stream(name=self.name, retention=RetentionPolicy.WORK_QUEUE))
        self.subscription = self.run(self.stream.pull_subscribe(self.name, "reader"))

    def send(self) -> None:
        async def publish() -> None:
            await asyncio.gather(*[await self.stream.publish_async(self.name, body) for body in self.bodies])

        self.run(publish())

    def receive(self, count: int) -> int:
        async def take() -> int:
            messages = await self.subscription.fetch(count)
            for message in messages[:-1]:
                await message.ack()
            await messages[-1].ack_sync()
            return sum(len(message.data) for message in messages)

        return self.run(take())


class Rabbit(Rival):
    def connect(self, place: str) -> None:
        self.channel = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", int(place))).channel()
        self.channel.queue_declare(self.name, durable=True)
        self.channel.tx_select()
        self.deliveries = self.channel.consume(self.name)

    def send(self) -> None:
        for body in self.bodies:
            self.channel.basic_publish("", self.name, body, pika.BasicProperties(delivery_mode=2))
        self.channel.tx_commit()

    def receive(self, count: int) -> int:
        taken = [next(self.deliveries) for _ in range(count)]
        self.channel.basic_ack(taken[-1][0].delivery_tag, multiple=True)
        self.channel.tx_commit()
        return sum(len(body) for _, _, body in taken)


RIVALS: dict[str, type[Queue]] = {
    "huey": Huey,
    "honker": Honker,
    "pgmq": Pgmq,
    "redis": Redis,
    "nats": Nats,
    "rabbitmq": Rabbit,
}
