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
    DeniedError,
    DialogStateError,
    InUseError,
    InvalidArgumentError,
    LimitError,
    LockTimeoutError,
    NotFoundError,
    QueueDisabledError,
    SqlError,
    StorageError,
    TransactionAbortedError,
    UnavailableError,
    ValidationError,
)
from ._glue import EVENT_NOTIFICATION_CONTRACT
from ._native import Activation, Broker, Message, Procedures, Savepoint, Transaction, Transport, __version__
from ._records import (
    BrokerOption,
    CheckReport,
    DialogError,
    DialogInfo,
    Durability,
    Duration,
    FailedMessage,
    Finding,
    Stats,
)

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
    "DeniedError",
    "DialogError",
    "DialogInfo",
    "DialogStateError",
    "FailedMessage",
    "Finding",
    "InUseError",
    "InvalidArgumentError",
    "LimitError",
    "LockTimeoutError",
    "Message",
    "NotFoundError",
    "Procedures",
    "QueueDisabledError",
    "Savepoint",
    "SqlError",
    "Stats",
    "StorageError",
    "Transaction",
    "TransactionAbortedError",
    "Transport",
    "UnavailableError",
    "ValidationError",
    "__version__",
    "connect",
    "open",
    "restore",
    "salvage",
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


def salvage(damaged: str | PathLike[str], path: str | PathLike[str]) -> list[str]:
    """Copy what is intact in a damaged store to a new one at `path`, and return what is not, in words."""
    losses: list[str] = _native.salvage(False, damaged, path)
    return losses


def connect(
    address: str,
    token: str,
    certificate: str,
    database: str = "main",
    durability: Durability = "full",
    *,
    timeout: Duration | None = None,
) -> Broker:
    """Use the store that a transport serves at "host:port". `certificate` is the text of that store's identity.

    Calls fail once the server has been silent for `timeout`, 10 seconds by default.
    """
    broker: Broker = _native.connect(False, address, token, certificate, database, durability, timeout)
    return broker
