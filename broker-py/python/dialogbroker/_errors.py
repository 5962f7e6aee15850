"""The exceptions. A transaction stays usable after one unless its class says otherwise."""


class BrokerError(Exception):
    """Any failure of the broker. `number` is Service Broker's number for it, where there is one."""

    def __init__(self, message: str, number: int | None = None) -> None:
        super().__init__(message)
        self.number = number


class NotFoundError(BrokerError):
    """There is no such object, dialog, group, message or store."""


class AlreadyExistsError(BrokerError):
    """The name is taken by a different definition."""


class ContractError(BrokerError):
    """The contract does not allow the message, or is itself unusable."""


class ValidationError(BrokerError):
    """The body does not satisfy its message type."""


class DialogStateError(BrokerError):
    """The state of the dialog or its group forbids the call."""


class QueueDisabledError(BrokerError):
    """The queue is switched off."""


class LockTimeoutError(BrokerError):
    """Another transaction held a group or key for longer than the lock time-out."""


class TransactionAbortedError(BrokerError):
    """The transaction was rolled back, and is safe to run again."""


class CommitUnknownError(BrokerError):
    """The commit may or may not have reached the disk. Either way it is whole."""


class LimitError(BrokerError):
    """A stated limit, a queue's limit or the disk's capacity was reached."""


class CorruptStoreError(BrokerError):
    """The store is damaged, is no store, or is from a newer release."""


class InvalidArgumentError(BrokerError, ValueError):
    """An argument is out of range or malformed."""


class InUseError(BrokerError):
    """The object cannot be dropped while another names it."""


class ClosedError(BrokerError):
    """The broker is closed, or the transaction has finished."""


class StorageError(BrokerError):
    """The operating system refused an operation on the store."""


class UnavailableError(BrokerError):
    """The process that owns the store does not answer. The transaction is rolled back."""


class SqlError(BrokerError):
    """A T-SQL script has a mistake, or raised an error that it did not catch."""


class DeniedError(BrokerError):
    """The token is unknown or does not allow the call, or the server is not the one that was expected."""


for _error in (BrokerError, *BrokerError.__subclasses__()):
    _error.__module__ = "dialogbroker"
