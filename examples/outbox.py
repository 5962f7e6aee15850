"""Exactly-once effects for data that lives in another database, here SQLite.

Two commits can never be one, so each side makes repeating the second harmless: the outbox with a dedupe id, and the
inbox with the message's id. `between` runs at the worst moment to be killed.
"""

import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import dialogbroker
from dialogbroker import Broker

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (amount INTEGER);
CREATE TABLE IF NOT EXISTS outbox (position INTEGER PRIMARY KEY, id TEXT, body TEXT);
CREATE TABLE IF NOT EXISTS inbox (id TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS charges (amount INTEGER);
"""


def place_order(database: sqlite3.Connection, amount: int) -> None:
    with database:
        database.execute("INSERT INTO orders VALUES (?)", (amount,))
        database.execute("INSERT INTO outbox (id, body) VALUES (?, ?)", (str(uuid4()), str(amount)))


def relay(database: sqlite3.Connection, broker: Broker, between: Callable[[], None]) -> None:
    while rows := database.execute("SELECT position, id, body FROM outbox ORDER BY position LIMIT 10").fetchall():
        with broker.transaction() as tx:
            for _, dedupe_id, body in rows:
                tx.post("Billing", body, dedupe_id=dedupe_id)
        between()
        with database:
            database.executemany("DELETE FROM outbox WHERE position = ?", [row[:1] for row in rows])


def charge(database: sqlite3.Connection, broker: Broker, between: Callable[[], None]) -> None:
    while True:
        with broker.transaction() as tx:
            messages = tx.receive("Billing")
            if not messages:
                return
            with database:
                if database.execute("INSERT OR IGNORE INTO inbox VALUES (?)", (str(messages[0].id),)).rowcount:
                    database.execute("INSERT INTO charges VALUES (?)", (int(messages[0].text),))
            between()


def main(folder: Path, amounts: list[int], between: Callable[[], None] = lambda: None) -> None:
    with closing(sqlite3.connect(folder / "shop.db")) as database, dialogbroker.open(folder / "shop.broker") as broker:
        database.executescript(SCHEMA)
        broker.create_service("Billing")
        for amount in amounts:
            place_order(database, amount)
        relay(database, broker, between)
        charge(database, broker, between)
        for table in ("orders", "charges"):
            print(table, *database.execute(f"SELECT count(*), sum(amount) FROM {table}").fetchone())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), [30, 12])
