using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>Any failure of the broker. A transaction stays usable after one unless its class says otherwise.</summary>
public class BrokerException(string message) : Exception(message)
{
    /// <summary>Service Broker's number for the failure, where it has one.</summary>
    public int? Number { get; private set; }

    internal static void ThrowIfFailed(Status status)
    {
        if (status != Status.Ok) throw Of(status)!;
    }

    /// <summary>It has to be called on the thread that got the status.</summary>
    internal static unsafe BrokerException? Of(Status status)
    {
        if (status == Status.Ok) return null;
        string message = Results.Text(dialogbroker_last_error())!;
        BrokerException exception = status switch
        {
            Status.NotFound => new NotFoundException(message),
            Status.AlreadyExists => new AlreadyExistsException(message),
            Status.Contract => new ContractException(message),
            Status.Validation => new ValidationException(message),
            Status.DialogState => new DialogStateException(message),
            Status.QueueDisabled => new QueueDisabledException(message),
            Status.LockTimeout => new LockTimeoutException(message),
            Status.TransactionAborted => new TransactionAbortedException(message),
            Status.CommitUnknown => new CommitUnknownException(message),
            Status.Limit => new LimitException(message),
            Status.CorruptStore => new CorruptStoreException(message),
            Status.InvalidArgument => new InvalidArgumentException(message),
            Status.InUse => new InUseException(message),
            Status.Closed => new ClosedException(message),
            Status.Storage => new StorageException(message),
            Status.Unavailable => new UnavailableException(message),
            Status.HandlerFailed => new HandlerFailedException(message),
            Status.Sql => new SqlException(message),
            Status.Denied => new DeniedException(message),
            _ => new BrokerException(message),
        };
        exception.Number = dialogbroker_last_error_number() is not 0 and var number ? number : null;
        return exception;
    }
}

/// <summary>There is no such object, dialog, group, message or store.</summary>
public sealed class NotFoundException(string message) : BrokerException(message);

/// <summary>The name is taken by a different definition.</summary>
public sealed class AlreadyExistsException(string message) : BrokerException(message);

/// <summary>The contract does not allow the message, or is itself unusable.</summary>
public sealed class ContractException(string message) : BrokerException(message);

/// <summary>The body does not satisfy its message type.</summary>
public sealed class ValidationException(string message) : BrokerException(message);

/// <summary>The state of the dialog or its group forbids the call.</summary>
public sealed class DialogStateException(string message) : BrokerException(message);

/// <summary>The queue is switched off.</summary>
public sealed class QueueDisabledException(string message) : BrokerException(message);

/// <summary>Another transaction held a group or key for longer than the lock time-out.</summary>
public sealed class LockTimeoutException(string message) : BrokerException(message);

/// <summary>The transaction was rolled back, and is safe to run again.</summary>
public sealed class TransactionAbortedException(string message) : BrokerException(message);

/// <summary>The commit may or may not have reached the disk. Either way it is whole.</summary>
public sealed class CommitUnknownException(string message) : BrokerException(message);

/// <summary>A stated limit, a queue's limit or the disk's capacity was reached.</summary>
public sealed class LimitException(string message) : BrokerException(message);

/// <summary>The store is damaged, is no store, or is from a newer release.</summary>
public sealed class CorruptStoreException(string message) : BrokerException(message);

/// <summary>An argument is out of range or malformed.</summary>
public sealed class InvalidArgumentException(string message) : BrokerException(message);

/// <summary>The object cannot be dropped while another names it.</summary>
public sealed class InUseException(string message) : BrokerException(message);

/// <summary>The broker is closed, or the transaction has finished.</summary>
public sealed class ClosedException(string message) : BrokerException(message);

/// <summary>The operating system refused an operation on the store.</summary>
public sealed class StorageException(string message) : BrokerException(message);

/// <summary>The process that owns the store does not answer. The transaction is rolled back.</summary>
public sealed class UnavailableException(string message) : BrokerException(message);

/// <summary>A handler threw under <see cref="Broker.RunUntilIdle"/>.</summary>
public sealed class HandlerFailedException(string message) : BrokerException(message);

/// <summary>A T-SQL script has a mistake, or raised an error that it did not catch.</summary>
public sealed class SqlException(string message) : BrokerException(message);

/// <summary>The token is unknown or does not allow the call, or the server is not the one that was expected.</summary>
public sealed class DeniedException(string message) : BrokerException(message);
