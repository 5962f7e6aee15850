"""The plain values that calls take and return."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, TypeAlias
from uuid import UUID

from ._native import Message

Data: TypeAlias = bytes | bytearray | memoryview | str | UUID
Duration: TypeAlias = float | timedelta
Durability: TypeAlias = Literal["full", "delayed"]
Validation: TypeAlias = Literal["none", "empty", "well_formed_xml", "valid_xml"]
SentBy: TypeAlias = Literal["initiator", "target", "any"]
Poison: TypeAlias = Literal["quarantine", "disable", "off"]
BrokerOption: TypeAlias = Literal["enable_broker", "disable_broker", "new_broker", "error_broker_conversations"]


class DialogError(NamedTuple):
    """Why a dialog failed. A positive code is an application's; a negative one is the broker's."""

    code: int
    description: str


@dataclass(frozen=True, slots=True)
class Stats:
    """The state of a queue. Each message in it is in exactly one of the first five counts."""

    ready: int
    in_flight: int
    """Received by transactions that are still open."""
    delayed: int
    """Waiting for a delay or a retry, their own or that of an earlier message."""
    quarantined: int
    blocked: int
    """Waiting behind a quarantined message."""
    bytes: int
    oldest_age: float | None
    """Seconds that the oldest ready or in-flight message has been in the queue."""
    enabled: bool


@dataclass(frozen=True, slots=True)
class DialogInfo:
    """One side of a dialog."""

    handle: UUID
    conversation_id: UUID
    group: UUID
    state: Literal["started_outbound", "conversing", "disconnected_inbound", "disconnected_outbound", "error"]
    is_initiator: bool
    service: str
    far_service: str
    contract: str
    priority: int
    transmission_status: str | None
    """Why its messages wait in the transmission queue, if they do."""


@dataclass(frozen=True, slots=True)
class FailedMessage:
    """A quarantined message or a dead letter."""

    id: UUID
    message: Message
    queue: str | None
    reason: str
    failed_at: datetime


@dataclass(frozen=True, slots=True)
class CheckReport:
    """What a successful `check` went through."""

    rows: int
    endpoints: int
    messages: int


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that `diagnose` has found."""

    level: Literal["error", "warning", "info"]
    code: str
    """Its kind, for a program to act on, such as "unknown_service"."""
    cause: str
    fix: str | None
    """A command that fixes it or takes it further."""
