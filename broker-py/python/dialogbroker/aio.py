"""The whole API for asyncio. Each call that could wait is a coroutine, and no waiting task holds a thread."""

from . import _native
from ._native import Activation, Broker, Procedures, Savepoint, Transaction, Transport

__all__ = [
    "Activation",
    "Broker",
    "Procedures",
    "Savepoint",
    "Transaction",
    "Transport",
    "connect",
    "open",
    "restore",
    "salvage",
]


def open(path, database="main", durability="full", attach_only=False, *, create=True, owner_timeout=None):
    """Like `dialogbroker.open`. Await it, or use it in `async with`."""
    return _native.open(True, path, database, durability, attach_only, create, owner_timeout)


async def restore(backup, path, option=None):
    """Like `dialogbroker.restore`."""
    await _native.restore(True, backup, path, option)


async def salvage(damaged, path):
    """Like `dialogbroker.salvage`."""
    return await _native.salvage(True, damaged, path)


def connect(address, token, certificate, database="main", durability="full", *, timeout=None):
    """Like `dialogbroker.connect`. Await it, or use it in `async with`."""
    return _native.connect(True, address, token, certificate, database, durability, timeout)
