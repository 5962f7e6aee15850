"""Does the jobs that app.py posts, until it is interrupted."""

import contextlib
import os
import threading

import dialogbroker
from dialogbroker import Message, Transaction


def make_thumbnail(tx: Transaction, messages: list[Message]) -> None:
    for message in messages:
        tx.put("thumbnails", message.body, f"a small {message.text}")


with dialogbroker.open(os.environ.get("DIALOGBROKER_STORE", "jobs.broker")) as broker:
    broker.create_service("Thumbnails")
    with broker.activate("Thumbnails", make_thumbnail, max_readers=4), contextlib.suppress(KeyboardInterrupt):
        threading.Event().wait()
