"""The whole API for asyncio. Each call that could wait is a coroutine, and no waiting task holds a thread."""

from . import _native
from ._native import Activation, Broker, Savepoint, Transaction

__all__ = ["Activation", "Broker", "Savepoint", "Transaction", "open", "restore"]


def open(path, database="main", durability="full", attach_only=False, *, create=True, owner_timeout=None):
    """Like `dialogbroker.open`. Await it, or use it in `async with`."""
    return _native.open(True, path, database, durability, attach_only, create, owner_timeout)


async def restore(backup, path, option=None):
    """Like `dialogbroker.restore`."""
    await _native.restore(True, backup, path, option)
