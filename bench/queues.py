"""The same two transactions, on the broker and on the baseline."""

import json
import mmap
import os
import sqlite3
import subprocess
from typing import Protocol

import dialogbroker

from .servers import COMMAND, shop
from .work import Work


class Queue(Protocol):
    def __init__(self, path: str, work: Work) -> None: ...

    def send(self) -> None:
        """Commit one batch."""

    def receive(self, count: int) -> int:
        """Take `count` messages in a commit, and return the bytes that it read."""


class Sqlite:
    def __init__(self, path: str, work: Work) -> None:
        self.connection = sqlite3.connect(path, timeout=600, isolation_level=None, check_same_thread=False)
        self.connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;"
            "CREATE TABLE IF NOT EXISTS queue (id INTEGER PRIMARY KEY, body BLOB)"
        )
        self.rows = [(b"x" * work.size,)] * work.batch

    def send(self) -> None:
        self.connection.execute("BEGIN IMMEDIATE")
        self.connection.executemany("INSERT INTO queue (body) VALUES (?)", self.rows)
        self.connection.execute("COMMIT")

    def receive(self, count: int) -> int:
        self.connection.execute("BEGIN IMMEDIATE")
        rows = self.connection.execute("SELECT id, body FROM queue ORDER BY id LIMIT ?", (count,)).fetchall()
        self.connection.execute("DELETE FROM queue WHERE id <= ?", (rows[-1][0],))
        self.connection.execute("COMMIT")
        return sum(len(body) for _, body in rows)


class Disk:
    """No queue at all: a write in place and a flush for each commit, sleeping through both."""

    def __init__(self, path: str, work: Work) -> None:
        self.size, self.blocks = work.size, mmap.mmap(-1, 2 << 20, mmap.MAP_PRIVATE)
        self.blocks.madvise(mmap.MADV_HUGEPAGE)
        self.blocks.write(b"x" * len(self.blocks))
        self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
        self.bodies, self.note = (
            memoryview(self.blocks)[: -(-size // 4096) * 4096] for size in [work.size * work.batch, 1]
        )
        self.commit(memoryview(self.blocks))

    def commit(self, blocks: memoryview) -> None:
        os.pwrite(self.file, blocks, 0)
        os.fdatasync(self.file)

    def send(self) -> None:
        self.commit(self.bodies)

    def receive(self, count: int) -> int:
        self.commit(self.note)
        return count * self.size


class Dialogs:
    def __init__(self, path: str, work: Work) -> None:
        self.broker, self.work, self.turn = self.open(path), work, 0
        self.bodies = [b"x" * work.size] * work.batch
        self.keys = [b"%d" % lane for lane in range(work.lanes)]
        self.dialogs = self.broker.run(lambda tx: [tx.begin_dialog("Shop", "Billing") for _ in range(work.lanes)])

    def open(self, path: str) -> dialogbroker.Broker:
        return shop(path)

    def send(self) -> None:
        style, lanes, dialog = self.work.style, self.work.lanes, self.dialogs[self.turn % self.work.lanes]
        with self.broker.transaction() as tx:
            if style == "reply":
                tx.receive("Shop", len(self.bodies))
            if style in ("send", "reply"):
                for body in self.bodies:
                    tx.send(dialog, body)
            elif style == "send_many":
                tx.send_many(dialog, self.bodies)
            elif style == "post":
                for body in self.bodies:
                    tx.post("Billing", body)
            elif style == "publish":
                for body in self.bodies:
                    tx.publish("Sales", body)
            elif style == "keyed":
                for number, body in enumerate(self.bodies, self.turn * len(self.bodies)):
                    tx.post("Billing", body, self.keys[number % lanes])
            else:
                for body in self.bodies:
                    dialog = tx.begin_dialog("Shop", "Billing")
                    tx.send(dialog, body)
                    tx.end_conversation(dialog)
        self.turn += 1

    def receive(self, count: int) -> int:
        left, size = count, 0
        with self.broker.transaction() as tx:
            if self.work.style == "whole":
                for _ in range(left):
                    message, _ = tx.receive("Billing", 2, None)
                    size += len(message.body)
                    tx.end_conversation(message.dialog)
                return size
            if self.work.style == "reply":
                for number, message in enumerate(tx.receive("Billing", left, None)):
                    size += len(message.body)
                    tx.put("paid", b"%d" % number, message.body)
                    tx.send(message.dialog, "paid")
                return size
            while left:
                for message in tx.receive("Billing", left, None):
                    size += len(message.body)
                    left -= 1
        return size


class Remote(Dialogs):
    def open(self, path: str) -> dialogbroker.Broker:
        return dialogbroker.connect(*json.loads(path))


class Scripted(Dialogs):
    """Each transaction is one call of `execute`."""

    SEND = "SEND ON CONVERSATION @dialog (@body)"
    BEGIN = "BEGIN DIALOG @dialog FROM SERVICE Shop TO SERVICE 'Billing'"
    TAKE = "RECEIVE TOP (1) @dialog = conversation_handle, @body = message_body FROM Billing SET @size += DATALENGTH(@body)"
    PAY = "UPDATE Paid SET body = @body WHERE id = @left IF @@ROWCOUNT = 0 INSERT Paid VALUES (@left, @body)"

    def __init__(self, path: str, work: Work) -> None:
        super().__init__(path, work)
        self.broker.execute("CREATE TABLE Paid (id int PRIMARY KEY, body varbinary(max))")

    def repeat(self, statements: str, before: str = "") -> int:
        script = (
            f"BEGIN TRAN {before} WHILE @left > 0 BEGIN {statements} SET @left -= 1 END COMMIT SELECT @size AS size"
        )
        variables = {"left": self.work.batch, "dialog": self.dialogs[0], "body": self.bodies[0], "size": 0}
        return int(self.broker.execute(script, variables)[-1][0]["size"])

    def send(self) -> None:
        if self.work.style == "whole":
            self.repeat(f"{self.BEGIN} {self.SEND} END CONVERSATION @dialog")
        else:
            self.repeat(self.SEND, "RECEIVE message_body FROM Shop" if self.work.style == "reply" else "")

    def receive(self, count: int) -> int:
        if self.work.style == "whole":
            return self.repeat(f"{self.TAKE} RECEIVE @body = message_body FROM Billing END CONVERSATION @dialog")
        if self.work.style == "reply":
            return self.repeat(f"{self.TAKE} {self.PAY} SEND ON CONVERSATION @dialog ('paid')")
        [rows] = self.broker.execute("RECEIVE TOP (@count) message_body FROM Billing", {"count": count})
        return sum(len(row["message_body"]) for row in rows)


class Commands(Dialogs):
    """Each transaction is a run of the command, which attaches to this process."""

    def __init__(self, path: str, work: Work) -> None:
        super().__init__(path, work)
        self.command = [COMMAND, "--store", path]

    def send(self) -> None:
        to = ["Sales", "--topic"] if self.work.style == "publish" else ["Billing", "--key=k"]
        subprocess.check_output([*self.command, "post", *to, "--lines"], input=b"\n".join(self.bodies))

    def receive(self, count: int) -> int:
        return len(subprocess.check_output([*self.command, "receive", "Billing", "--raw", f"--top={count}"])) - count


QUEUES: dict[str, type[Queue]] = {
    "sqlite": Sqlite,
    "disk": Disk,
    "dialogbroker": Dialogs,
    "remote": Remote,
    "t-sql": Scripted,
    "command": Commands,
}


def queue(peer: str, path: str, work: Work) -> Queue:
    if peer in QUEUES:
        return QUEUES[peer](path, work)
    # Importing these would count towards everyone's memory.
    from .rivals import RIVALS

    return RIVALS[peer](path, work)
