"""T-SQL beside the same work from Python."""

import threading
import time
from collections.abc import Callable
from statistics import median

from dialogbroker import Broker, Message, Transaction

from .servers import shop
from .work import heading, row, scratch

BODY = b"x" * 256
SEND_LOOP = """
WHILE @commits > 0 BEGIN
    DECLARE @left int = @batch;
    BEGIN TRANSACTION;
    WHILE @left > 0 BEGIN SEND ON CONVERSATION @dialog (@body); SET @left -= 1; END
    COMMIT;
    SET @commits -= 1;
END"""
PROCEDURE = """
CREATE PROCEDURE Drain AS
DECLARE @body varbinary(max);
WHILE 1 = 1 BEGIN
    BEGIN TRANSACTION;
    RECEIVE TOP (1) @body = message_body FROM Billing;
    IF @@ROWCOUNT = 0 BEGIN COMMIT; BREAK; END
    COMMIT;
END
GO
ALTER QUEUE Billing WITH ACTIVATION (STATUS = ON, PROCEDURE_NAME = Drain, MAX_QUEUE_READERS = 1, EXECUTE AS SELF)"""
Task = Callable[[Broker], Callable[[], object]]


def sending(commits: int, batch: int, is_sql: bool) -> Task:
    def prepare(broker: Broker) -> Callable[[], object]:
        dialog = broker.run(lambda tx: tx.begin_dialog("Shop", "Billing"))

        def send() -> None:
            for _ in range(commits):
                with broker.transaction() as tx:
                    for _ in range(batch):
                        tx.send(dialog, BODY)

        parameters = {"commits": commits, "batch": batch, "dialog": dialog, "body": BODY}
        return (lambda: broker.execute(SEND_LOOP, parameters)) if is_sql else send

    return prepare


def draining(count: int, is_sql: bool) -> Task:
    def prepare(broker: Broker) -> Callable[[], object]:
        sending(1, count, False)(broker)()
        broker.execute(PROCEDURE)
        drained = threading.Event()

        def handle(_: Transaction, messages: list[Message]) -> None:
            if messages[0].body and messages[0].sequence == count - 1:
                drained.set()

        if is_sql:
            return lambda: broker.activate_procedures().until_idle()
        return lambda: (broker.activate("Billing", handle), drained.wait())

    return prepare


def statements(count: int) -> Task:
    inserts = "".join(f"INSERT Numbers VALUES ({number}, N'row {number}')\n" for number in range(count))
    script = f"CREATE TABLE Numbers (id int PRIMARY KEY, name nvarchar(20))\nBEGIN TRANSACTION\n{inserts}COMMIT"
    return lambda broker: lambda: broker.execute(script)


def seconds(task: Task) -> float:
    def once() -> float:
        with scratch() as folder, shop(folder / "store") as broker:
            work, started = task(broker), time.perf_counter()
            work()
            return time.perf_counter() - started

    return median(once() for _ in range(5))


def main(only: str) -> None:
    heading("work", "T-SQL, a second", "Python, a second", "ratio")
    cases: list[tuple[str, int, Callable[[bool], Task]]] = [
        ("a send loop, 1 per commit", 3_000, lambda is_sql: sending(3_000, 1, is_sql)),
        ("a send loop, 100 per commit", 100_000, lambda is_sql: sending(1_000, 100, is_sql)),
        ("an activated procedure, 1 per commit", 3_000, lambda is_sql: draining(3_000, is_sql)),
    ]
    for name, count, task in cases:
        if only in name:
            sql, python = seconds(task(True)), seconds(task(False))
            row(name, f"{count / sql:,.0f}", f"{count / python:,.0f}", f"{python / sql:.2f}x")
    for count in [1_000, 10_000, 100_000] * (not only):
        row(f"a script of {count:,} statements", f"{count / seconds(statements(count)):,.0f}", "", "")
