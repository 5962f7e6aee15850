"""Service Broker as an embedded library: durable two-way dialogs, delivered exactly once and in order."""

from os import PathLike

from . import _native
from ._errors import (
    AlreadyExistsError,
    BrokerError,
    ClosedError,
    CommitUnknownError,
    ContractError,
    CorruptStoreError,
    DialogStateError,
    InUseError,
    InvalidArgumentError,
    LimitError,
    LockTimeoutError,
    NotFoundError,
    QueueDisabledError,
    StorageError,
    TransactionAbortedError,
    UnavailableError,
    ValidationError,
)
from ._glue import EVENT_NOTIFICATION_CONTRACT
from ._native import Activation, Broker, Message, Savepoint, Transaction, __version__
from ._records import BrokerOption, CheckReport, DialogError, DialogInfo, Durability, Duration, FailedMessage, Stats

__all__ = [
    "EVENT_NOTIFICATION_CONTRACT",
    "Activation",
    "AlreadyExistsError",
    "Broker",
    "BrokerError",
    "CheckReport",
    "ClosedError",
    "CommitUnknownError",
    "ContractError",
    "CorruptStoreError",
    "DialogError",
    "DialogInfo",
    "DialogStateError",
    "FailedMessage",
    "InUseError",
    "InvalidArgumentError",
    "LimitError",
    "LockTimeoutError",
    "Message",
    "NotFoundError",
    "QueueDisabledError",
    "Savepoint",
    "Stats",
    "StorageError",
    "Transaction",
    "TransactionAbortedError",
    "UnavailableError",
    "ValidationError",
    "__version__",
    "open",
    "restore",
]


def open(
    path: str | PathLike[str],
    database: str = "main",
    durability: Durability = "full",
    attach_only: bool = False,
    *,
    create: bool = True,
    owner_timeout: Duration | None = None,
) -> Broker:
    """Open the store in a folder, as its owner or attached to the process that is.

    A missing store or database is made unless `create` is false. With `durability="delayed"` a commit returns once it
    is written, and power loss may undo the last 50 ms. With `attach_only` this process never becomes the owner. Calls
    fail once another process that owns the store has been silent for `owner_timeout`, 10 seconds by default.
    """
    broker: Broker = _native.open(False, path, database, durability, attach_only, create, owner_timeout)
    return broker


def restore(backup: str | PathLike[str], path: str | PathLike[str], option: BrokerOption | None = None) -> None:
    """Make a new store at `path` from a backup, and apply `option` to each of its databases.

    Use "enable_broker" if nothing was lost, "error_broker_conversations" after going back in time, and "new_broker"
    for a copy.
    """
    _native.restore(False, backup, path, option)
