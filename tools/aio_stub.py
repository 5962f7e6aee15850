"""Prints the stub of `dialogbroker.aio`, made from that of the blocking API so that the two cannot differ."""

import re
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "broker-py" / "python" / "dialogbroker"
NEVER_WAITS = "transaction|in_database|cancel|view|activate|activate_procedures|start_transport|address|savepoint|committed|database"
HEADER = """# Made by tools/aio_stub.py from _native.pyi. Run `make generated` after changing either.
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from datetime import datetime
from os import PathLike
from typing import Any, Literal, TypeVar, final
from uuid import UUID

from typing_extensions import Self

from . import _records
from ._asyncio import Entering
from ._native import Message
from ._records import BrokerOption, CheckReport, Data, DialogInfo, Duration, FailedMessage, Finding, Poison, SentBy, Stats

__all__ = ["Activation", "Broker", "Procedures", "Savepoint", "Transaction", "Transport", "connect", "open", "restore", "salvage"]

_T = TypeVar("_T")

def open(
    path: str | PathLike[str],
    database: str = "main",
    durability: _records.Durability = "full",
    attach_only: bool = False,
    *,
    create: bool = True,
    owner_timeout: Duration | None = None,
) -> Entering[Broker]: ...
async def restore(
    backup: str | PathLike[str], path: str | PathLike[str], option: BrokerOption | None = None
) -> None: ...
async def salvage(damaged: str | PathLike[str], path: str | PathLike[str]) -> list[str]: ...
def connect(
    address: str,
    token: str,
    certificate: str,
    database: str = "main",
    durability: _records.Durability = "full",
    *,
    timeout: Duration | None = None,
) -> Entering[Broker]: ...

"""
REPLACEMENTS = {
    rf"def (?!(?:{NEVER_WAITS})\()": "async def ",
    r"__(enter|exit)__": r"__a\1__",
    r"-> (Activation|Procedures|Savepoint|Transport):": r"-> Entering[\1]:",
    r"Iterator\[": "AsyncIterator[",
    r"\], (_T|object)\]": r"], Awaitable[\1]]",
    r": Validation": ": _records.Validation",
    r"A `with` block": "An `async with` block",
}

blocking = (PACKAGE / "_native.pyi").read_text(encoding="utf-8")
classes = blocking[blocking.index("@final\nclass Savepoint") :]
for pattern, replacement in REPLACEMENTS.items():
    classes = re.sub(pattern, replacement, classes)
print(HEADER + classes, end="")
