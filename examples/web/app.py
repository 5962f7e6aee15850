"""A web app that posts jobs. Run it with `gunicorn --preload --workers 4 app:application`, beside worker.py."""

import os
from collections.abc import Callable
from typing import Any

import dialogbroker

# With --preload this runs once, before the fork. Each gunicorn worker attaches by itself on first use.
broker = dialogbroker.open(os.environ.get("DIALOGBROKER_STORE", "jobs.broker"))
broker.create_service("Thumbnails")


def application(request: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    image = request["PATH_INFO"].lstrip("/")
    if request["REQUEST_METHOD"] == "POST":
        broker.run(lambda tx: tx.post("Thumbnails", image, key=image))
        status, body = "202 Accepted", b"queued"
    elif thumbnail := broker.get("thumbnails", image):
        status, body = "200 OK", thumbnail
    else:
        status, body = "404 Not Found", b"not made yet"
    start_response(status, [("Content-Type", "text/plain"), ("X-Content-Type-Options", "nosniff")])
    return [body]
