"""What the native module finds easier to have written in Python, for the blocking API."""

import atexit
import inspect
import logging
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from typing import Any, TypeVar

from . import _native

T = TypeVar("T")

EVENT_NOTIFICATION_CONTRACT = "http://schemas.microsoft.com/SQL/Notifications/PostEventNotification"
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
UNKNOWN_SAFETY = uuid.SafeUUID.unknown
new_object = object.__new__
set_attribute = object.__setattr__

logger = logging.getLogger("dialogbroker")
open_brokers: weakref.WeakSet[Any] = weakref.WeakSet()


@atexit.register
def close_all() -> None:
    """An orderly exit is no strike against the messages in hand, and leaves nothing to recover."""
    try:
        for broker in list(open_brokers):
            broker._close_at_exit()
    finally:
        _native.stop_logging()


def handles_signals() -> bool:
    return threading.current_thread() is threading.main_thread()


def finished(result: T) -> T:
    """Committing after a function that has not really run would lose its messages."""
    if result is not None and (
        inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result)
    ):
        getattr(result, "close", lambda: None)()
        raise TypeError(f"the function returned {result!r} instead of doing its work; see dialogbroker.aio")
    return result


def run(broker: Any, function: Callable[[Any], T]) -> T:
    while True:
        tx = broker.transaction()
        try:
            result = finished(function(tx))
        except BaseException as exception:
            if tx._conclude(exception):
                raise
        else:
            if tx._conclude(None):
                return result


def rows(pages: Any) -> Iterator[dict[str, Any]]:
    while page := pages.next_page():
        yield from page


def check_handler(handler: object, is_async: bool) -> None:
    if not callable(handler):
        raise TypeError(f"a handler must be callable, and {handler!r} is not")
    if inspect.iscoroutinefunction(handler) and not is_async:
        raise TypeError("an async handler needs a broker from dialogbroker.aio")


def handle(
    handler: Callable[..., object], tx: Any, messages: Any, done: Callable[[BaseException | None], None]
) -> None:
    try:
        finished(handler(tx, messages))
    except BaseException as exception:
        done(exception)
    else:
        done(None)


def log_failure(queue: str, exception: BaseException) -> None:
    logger.error("a handler of queue %r failed", queue, exc_info=exception)


def start_thread(reader: Callable[[], None]) -> None:
    threading.Thread(target=reader, name="dialogbroker-reader", daemon=True).start()


def microseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(microseconds=1)
