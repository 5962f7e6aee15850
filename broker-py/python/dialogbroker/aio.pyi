# Made by tools/aio_stub.py from _native.pyi. Run `make generated` after changing either.
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from datetime import datetime
from os import PathLike
from typing import Any, Literal, TypeVar, final
from uuid import UUID

from typing_extensions import Self

from . import _records
from ._asyncio import Entering
from ._native import Message
from ._records import (
    BrokerOption,
    CheckReport,
    Data,
    DialogInfo,
    Duration,
    FailedMessage,
    Finding,
    Poison,
    SentBy,
    Stats,
)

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

@final
class Savepoint:
    """A point in a transaction. An `async with` block that raises rolls back to it."""

    async def rollback(self) -> None:
        """Undo everything since this point. Messages go back without a strike, and locks are kept."""
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exception: object) -> None: ...

@final
class Activation:
    """A running activation. It goes on until it is stopped or its broker is closed."""

    async def stop(self) -> None:
        """Take no more messages, and wait for the handlers that are running."""
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exception: object) -> None: ...

@final
class Procedures:
    """The activation procedures of a store, running. They go on until they are stopped or the broker is closed."""

    async def until_idle(self) -> None:
        """Wait until the procedures have done the work that is ready."""
    async def stop(self) -> None:
        """Interrupt the procedures. What they have not committed goes back, with no strike."""
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exception: object) -> None: ...

@final
class Transport:
    """A running transport. It goes on until it is stopped or its broker is closed."""

    @property
    def address(self) -> str | None:
        """The "host:port" where it listens for TCP, if it does."""
    async def stop(self) -> None:
        """Hang up on every store and client. What is not acknowledged stays in the transmission queue."""
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exception: object) -> None: ...

@final
class Transaction:
    """Work that reaches the disk whole or not at all. An `async with` block commits it, or rolls it back on an exception."""

    async def begin_dialog(
        self,
        from_service: str,
        to_service: str,
        contract: str = "DEFAULT",
        related: UUID | None = None,
        group: UUID | None = None,
        lifetime: Duration | None = None,
        broker_id: str | UUID | None = None,
        encryption: bool = True,
    ) -> UUID:
        """Begin a dialog and return this side's handle. It joins the group of `related`, or `group`, or its own."""
    async def send(
        self,
        dialog: UUID | Iterable[UUID],
        body: Data = b"",
        message_type: str = "DEFAULT",
        delay: Duration | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        """Send a message on one dialog or on several. A delay holds back the rest of the dialog too."""
    async def send_many(self, dialog: UUID, bodies: Iterable[Data], message_type: str = "DEFAULT") -> None:
        """Send several messages on one dialog, or none of them."""
    async def post(
        self,
        service: str,
        body: Data = b"",
        key: Data | None = None,
        message_type: str = "DEFAULT",
        delay: Duration | None = None,
        headers: dict[str, str] | None = None,
        dedupe_id: Data | None = None,
    ) -> bool:
        """Send a one-way message, in order within its key. Return false if its dedupe id was seen within 7 days."""
    async def publish(
        self,
        topic: str,
        body: Data = b"",
        key: Data | None = None,
        message_type: str = "DEFAULT",
        delay: Duration | None = None,
        headers: dict[str, str] | None = None,
        dedupe_id: Data | None = None,
    ) -> int:
        """Post to every subscriber of a topic. Return the number to which it was new."""
    async def receive(
        self,
        queue: str,
        top: int = 1,
        timeout: Duration | None = 0,
        dialog: UUID | None = None,
        group: UUID | None = None,
    ) -> list[Message]:
        """Take messages of one group, which stays locked until the transaction ends. `timeout=None` waits for ever."""
    async def get_conversation_group(self, queue: str, timeout: Duration | None = 0) -> UUID | None:
        """Lock the group that `receive` would choose, and take nothing from it."""
    async def move_conversation(self, dialog: UUID, group: UUID) -> None:
        """Move a dialog, with its messages, into another group of the same service."""
    async def begin_timer(self, dialog: UUID, timeout: Duration) -> None:
        """Have a timer message put in this side's own queue, replacing any timer that is running."""
    async def cancel_timer(self, dialog: UUID) -> None: ...
    async def dialog(self, handle: UUID) -> DialogInfo: ...
    async def dialogs(self, group: UUID) -> list[DialogInfo]: ...
    async def end_conversation(self, dialog: UUID, error: tuple[int, str] | None = None, cleanup: bool = False) -> None:
        """End this side. Messages that it has not received become dead letters, or with `cleanup` are destroyed."""
    async def get(self, table: str, key: Data) -> bytes | None:
        """Read a value of an application table, and lock its key."""
    async def put(self, table: str, key: Data, value: Data) -> None: ...
    async def delete(self, table: str, key: Data) -> None: ...
    async def scan(self, table: str, prefix: Data = b"") -> list[tuple[bytes, bytes]]:
        """The keys that start with `prefix` and their values, in order, as of one moment. Takes no lock."""
    def savepoint(self) -> Entering[Savepoint]: ...
    async def execute(
        self, sql: str, parameters: Mapping[str, object] | None = None, on_print: Callable[[str], None] | None = None
    ) -> list[list[dict[str, Any]]]:
        """Run T-SQL as part of this transaction, like `Broker.execute`. A script that fails leaves nothing."""
    async def commit(self) -> None: ...
    async def rollback(self, retry_after: Duration | None = None, reason: str | None = None) -> None:
        """Undo the work, which is a strike against each message that it puts back."""
    def cancel(self) -> None:
        """Undo the work with no strike. It never waits."""
    def in_database(self, database: str) -> Transaction:
        """The same transaction, working in another database of the store."""
    @property
    def committed(self) -> bool:
        """Whether it is known to have committed."""
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exception: object) -> None: ...

@final
class Broker:
    """One database of a store. Any thread may use it.

    A program declares its objects at every start. `create_*` does nothing if the same object exists, and raises
    `AlreadyExistsError` if a different one does; for a queue or database it applies the settings that are given.
    `alter_*` keeps what is not given.
    """

    def transaction(self, lock_timeout: Duration | None = 30) -> Transaction: ...
    async def run(self, function: Callable[[Transaction], Awaitable[_T]]) -> _T:
        """Call `function(tx)` and commit. If the transaction is aborted, by a deadlock or a takeover, call it again."""
    def activate(
        self,
        queue: str,
        handler: Callable[[Transaction, list[Message]], Awaitable[object]],
        max_readers: int = 1,
        top: int = 1,
        backoff: Duration = 0.25,
    ) -> Entering[Activation]:
        """Call `handler(tx, messages)` for a queue's messages, and commit when it returns.

        After an exception the messages are tried again singly, after a wait that starts at `backoff` and doubles.
        """
    async def get(self, table: str, key: Data) -> bytes | None:
        """Read a committed value. Takes no lock."""
    async def peek(self, queue: str, limit: int = 100, retained: bool = False) -> list[Message]:
        """The messages that are ready or in flight, then those that wait, then with `retained` those that are kept."""
    async def stats(self, queue: str) -> Stats: ...
    def view(self, name: str) -> AsyncIterator[dict[str, Any]]:
        """The rows of a catalog view, such as "conversation_endpoints" or "transmission_queue"."""
    async def quarantined(self, queue: str, limit: int | None = None) -> list[FailedMessage]: ...
    async def dead_letters(self, limit: int | None = None) -> list[FailedMessage]: ...
    async def retry(self, id: UUID | Iterable[UUID]) -> None:
        """Put quarantined messages back in their places, and post dead letters to their services."""
    async def discard(self, id: UUID | Iterable[UUID]) -> None:
        """Destroy quarantined messages or dead letters. What waited behind them goes on."""
    async def purge(self, queue: str | None = None, *, dead_letters: bool = False) -> int:
        """Destroy the application messages that wait in a queue, or the dead letters. Return how many."""
    async def backup(self, path: str | PathLike[str]) -> None:
        """Copy the whole store, as of one moment, to a new store while traffic goes on."""
    async def check(self) -> CheckReport:
        """Read the whole store, and raise `CorruptStoreError` at the first bad checksum or broken invariant."""
    async def execute(
        self, sql: str, parameters: Mapping[str, object] | None = None, on_print: Callable[[str], None] | None = None
    ) -> list[list[dict[str, Any]]]:
        """Run T-SQL and return its result sets, or raise at its first uncaught error. What it committed stays.

        Each parameter is a variable of the script, and is never read as SQL. When the script has ended, `on_print` is
        called with each line that it printed; without it they go to the log.
        """
    def activate_procedures(self) -> Entering[Procedures]:
        """Run the procedure of each queue that has `ACTIVATION (STATUS = ON)`, on threads of this process."""
    async def diagnose(
        self,
        from_service: str | None = None,
        to_service: str | None = None,
        contract: str | None = None,
        *,
        dialog: UUID | None = None,
    ) -> list[Finding]:
        """What is wrong with the database, with the path between two services, or with one dialog. Worst first."""
    async def identity(self) -> str:
        """The store's public certificate, as PEM. Other stores trust it, and clients pin it."""
    async def trust(self, name: str, certificate: str, services: Iterable[str] | None = None) -> None:
        """Accept the store with this certificate, and let it send to `services`, or to all."""
    async def untrust(self, name: str) -> None:
        """Stop accepting a store, at once. Messages for it wait."""
    async def create_token(
        self, name: str, rights: Literal["read_only", "limited", "full"], names: Iterable[str] | None = None
    ) -> str:
        """Make a token for `connect`, and return its secret. A limited one may use only the objects in `names`."""
    async def revoke_token(self, name: str) -> None: ...
    def start_transport(self, listen: str | None = None, forward: bool = False) -> Entering[Transport]:
        """Carry messages to and from other stores. `listen` is "host:port" or "nats://host:port"."""
    async def create_database(
        self,
        name: str,
        broker: BrokerOption | None = None,
        honor_priority: bool | None = None,
        dead_letter_retention: Duration | None = None,
    ) -> None: ...
    async def alter_database(
        self,
        name: str,
        broker: BrokerOption | None = None,
        honor_priority: bool | None = None,
        dead_letter_retention: Duration | None = None,
    ) -> None: ...
    async def drop_database(self, name: str) -> None: ...
    async def create_schema_collection(self, name: str, schema: str) -> None: ...
    async def alter_schema_collection(self, name: str, schema: str) -> None:
        """Add XSD documents to a collection."""
    async def drop_schema_collection(self, name: str) -> None: ...
    async def create_message_type(
        self,
        name: str,
        validation: _records.Validation = "none",
        schema: str | None = None,
        schema_collection: str | None = None,
    ) -> None: ...
    async def alter_message_type(
        self,
        name: str,
        validation: _records.Validation | None = None,
        schema: str | None = None,
        schema_collection: str | None = None,
    ) -> None: ...
    async def drop_message_type(self, name: str) -> None: ...
    async def create_contract(self, name: str, message_types: dict[str, SentBy]) -> None: ...
    async def drop_contract(self, name: str) -> None: ...
    async def create_queue(
        self,
        name: str,
        enabled: bool | None = None,
        retention: bool | None = None,
        poison: Poison | None = None,
        max_attempts: int | None = None,
        max_messages: int | None = None,
        max_bytes: int | None = None,
    ) -> None:
        """A new queue is enabled, retains nothing, quarantines after 5 attempts and has no limits (0)."""
    async def alter_queue(
        self,
        name: str,
        enabled: bool | None = None,
        retention: bool | None = None,
        poison: Poison | None = None,
        max_attempts: int | None = None,
        max_messages: int | None = None,
        max_bytes: int | None = None,
    ) -> None: ...
    async def drop_queue(self, name: str) -> None: ...
    async def create_service(
        self, name: str, queue: str | None = None, contracts: Iterable[str] = ("DEFAULT",)
    ) -> None:
        """Without `queue`, it gets a queue of the same name. `contracts` are those that it accepts as target."""
    async def alter_service(
        self, name: str, queue: str | None = None, contracts: Iterable[str] | None = None
    ) -> None: ...
    async def drop_service(self, name: str) -> None:
        """Destroy a service with its messages. The other side of each of its dialogs gets an Error."""
    async def create_priority(
        self,
        name: str,
        level: int = 5,
        contract: str | None = None,
        local_service: str | None = None,
        remote_service: str | None = None,
    ) -> None:
        """Rank the dialogs that match, from 1 (lowest) to 10."""
    async def alter_priority(
        self,
        name: str,
        level: int | None = None,
        contract: str | None = None,
        local_service: str | None = None,
        remote_service: str | None = None,
    ) -> None:
        """A criterion of "ANY" is cleared."""
    async def drop_priority(self, name: str) -> None: ...
    async def create_route(
        self,
        name: str,
        address: str,
        service: str | None = None,
        broker_id: str | UUID | None = None,
        lifetime: Duration | None = None,
        mirror_address: str | None = None,
    ) -> None: ...
    async def alter_route(
        self,
        name: str,
        address: str | None = None,
        service: str | None = None,
        broker_id: str | UUID | None = None,
        lifetime: Duration | None = None,
        mirror_address: str | None = None,
    ) -> None: ...
    async def drop_route(self, name: str) -> None: ...
    async def create_topic(self, name: str) -> None: ...
    async def drop_topic(self, name: str) -> None: ...
    async def subscribe(self, topic: str, service: str) -> None: ...
    async def unsubscribe(self, topic: str, service: str) -> None: ...
    async def create_event_notification(
        self,
        name: str,
        service: str,
        events: Iterable[str],
        queue: str | None = None,
        all_databases: bool = False,
        broker_id: str | UUID | None = None,
    ) -> None:
        """Send `service`, which lists `EVENT_NOTIFICATION_CONTRACT`, a message for each of these events."""
    async def drop_event_notification(self, name: str) -> None: ...
    @property
    def database(self) -> str: ...
    def in_database(self, database: str) -> Broker:
        """Another database of the same store, on the same handle."""
    async def now(self) -> datetime:
        """The broker's time."""
    async def advance(self, time: Duration) -> None:
        """Move the clock of a broker from `dialogbroker.testing`, and do all that falls due."""
    async def run_until_idle(self) -> int:
        """Run the handlers of a broker from `dialogbroker.testing` until nothing is ready. Return how often they ran."""
    async def close(self) -> None:
        """Stop this handle's activations and roll back its transactions. Later calls raise `ClosedError`."""
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exception: object) -> None: ...
