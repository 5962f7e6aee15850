using static DialogBroker.Arguments;
using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>Work that reaches the disk whole or not at all. Disposing it without a commit rolls it back.</summary>
public sealed unsafe partial class Transaction : IDisposable
{
    private readonly TxHandle handle;
    private List<Transaction>? twins;

    internal Transaction(TxHandle handle) => this.handle = handle;

    /// <summary>Whether it is known to have committed.</summary>
    public bool Committed => dialogbroker_tx_committed(handle);

    /// <summary>The same transaction, working in another database of the store, until this one is disposed.</summary>
    public Transaction InDatabase(string database)
    {
        nint tx;
        using var call = Call.Blocking();
        call.Finish(dialogbroker_tx_in_database(handle, Text(database), &tx));
        var twin = new Transaction(new TxHandle(tx));
        (twins ??= []).Add(twin);
        return twin;
    }

    /// <summary>Undoes the work with no strike against its messages. It never waits.</summary>
    public void Cancel() => BrokerException.ThrowIfFailed(dialogbroker_tx_cancel(handle));

    /// <inheritdoc/>
    public void Dispose()
    {
        twins?.ForEach(static twin => twin.Dispose());
        handle.Dispose();
    }

    /// <summary>Begins a dialog and returns this side's handle. It joins the group of a related one, a group, or its own.</summary>
    public Guid BeginDialog(
        string fromService, string toService, string? contract = null, Guid? related = null, Guid? group = null,
        TimeSpan? lifetime = null, string? brokerId = null, bool? encryption = null)
    {
        using var call = Call.Blocking();
        var options = new DialogOptions
        {
            Size = (nuint)sizeof(DialogOptions),
            Contract = Text(contract),
            Related = Optional(related),
            Group = Optional(group),
            Lifetime = Seconds(lifetime),
            BrokerId = Text(brokerId),
            Encryption = Switch(encryption),
        };
        var status = dialogbroker_tx_begin_dialog(
            handle, Text(fromService), Text(toService), &options, call.Out<Id>(), call.Handle);
        return call.Finish(status, static (Id result) => Results.Guid(result));
    }

    /// <summary>Sends a message, which is delivered when the transaction commits.</summary>
    public void Send(
        Guid dialog, Data body = default, string? messageType = null, TimeSpan? delay = null,
        IReadOnlyDictionary<string, string>? headers = null)
    {
        using var call = Call.Blocking();
        var options = Outgoing(body.IsText, messageType, delay, headers);
        fixed (byte* pinned = body.Bytes)
        {
            call.Finish(dialogbroker_tx_send(handle, ToId(dialog), body.At(pinned), &options, call.Handle));
        }
    }

    /// <summary>Sends one message on several dialogs, or on none of them.</summary>
    public void Multicast(
        IReadOnlyCollection<Guid> dialogs, Data body = default, string? messageType = null,
        TimeSpan? delay = null, IReadOnlyDictionary<string, string>? headers = null)
    {
        using var call = Call.Blocking();
        var options = Outgoing(body.IsText, messageType, delay, headers);
        fixed (byte* pinned = body.Bytes)
        {
            var status = dialogbroker_tx_multicast(
                handle, Ids(dialogs), (nuint)dialogs.Count, body.At(pinned), &options, call.Handle);
            call.Finish(status);
        }
    }

    /// <summary>Sends several messages on one dialog, or none of them.</summary>
    public void SendMany(Guid dialog, IReadOnlyCollection<byte[]> bodies, string? messageType = null)
    {
        using var call = Call.Blocking();
        var options = Outgoing(false, messageType, null, null);
        var slices = Array(bodies, static body => Copy(body));
        var status = dialogbroker_tx_send_many(
            handle, ToId(dialog), slices, (nuint)bodies.Count, &options, call.Handle);
        call.Finish(status);
    }

    /// <summary>Sends several texts on one dialog, or none of them.</summary>
    public void SendMany(Guid dialog, IReadOnlyCollection<string> bodies, string? messageType = null)
    {
        using var call = Call.Blocking();
        var options = Outgoing(true, messageType, null, null);
        var slices = Array(bodies, static body => Copy(body));
        var status = dialogbroker_tx_send_many(
            handle, ToId(dialog), slices, (nuint)bodies.Count, &options, call.Handle);
        call.Finish(status);
    }

    /// <summary>Sends a one-way message, in order within its key. Returns false if its dedupe id has been seen.</summary>
    public bool Post(
        string service, Data body = default, Data key = default, string? messageType = null,
        TimeSpan? delay = null, IReadOnlyDictionary<string, string>? headers = null, Data dedupeId = default)
    {
        using var call = Call.Blocking();
        var options = Outgoing(body.IsText, messageType, delay, headers);
        (options.Key, options.DedupeId) = (Copy(key), Copy(dedupeId));
        fixed (byte* pinned = body.Bytes)
        {
            var status = dialogbroker_tx_post(
                handle, Text(service), body.At(pinned), &options, call.Out<bool>(), call.Handle);
            return call.Finish(status, static (bool value) => value);
        }
    }

    /// <summary>Posts to every subscriber of a topic, and returns the number to which it was new.</summary>
    public int Publish(
        string topic, Data body = default, Data key = default, string? messageType = null,
        TimeSpan? delay = null, IReadOnlyDictionary<string, string>? headers = null, Data dedupeId = default)
    {
        using var call = Call.Blocking();
        var options = Outgoing(body.IsText, messageType, delay, headers);
        (options.Key, options.DedupeId) = (Copy(key), Copy(dedupeId));
        fixed (byte* pinned = body.Bytes)
        {
            var status = dialogbroker_tx_publish(
                handle, Text(topic), body.At(pinned), &options, call.Out<nuint>(), call.Handle);
            return call.Finish(status, static (nuint count) => (int)count);
        }
    }

    /// <summary>Takes messages of one group, which stays locked until the transaction ends.</summary>
    public IReadOnlyList<Message> Receive(
        string queue, int top = 1, TimeSpan timeout = default, Guid? dialog = null, Guid? group = null)
    {
        using var call = Call.Blocking();
        var options = new ReceiveOptions
        {
            Size = (nuint)sizeof(ReceiveOptions),
            Top = Count(top),
            Timeout = Seconds(timeout),
            Dialog = Optional(dialog),
            Group = Optional(group),
        };
        var status = dialogbroker_tx_receive(handle, Text(queue), &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Messages(result));
    }

    /// <summary>Locks the group that a receive would choose, and takes nothing from it.</summary>
    public Guid? GetConversationGroup(string queue, TimeSpan timeout = default)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_tx_get_conversation_group(
            handle, Text(queue), Seconds(timeout), call.Out<Id>(), call.Handle);
        return call.Finish(status, static (Id result) => Results.OptionalGuid(result));
    }

    /// <summary>Moves a dialog, with its messages, into another group of the same service.</summary>
    public void MoveConversation(Guid dialog, Guid group)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_tx_move_conversation(handle, ToId(dialog), ToId(group), call.Handle));
    }

    /// <summary>Has a timer message put in this side's own queue, replacing any timer that is running.</summary>
    public void BeginTimer(Guid dialog, TimeSpan timeout)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_tx_begin_timer(handle, ToId(dialog), Seconds(timeout), call.Handle));
    }

    /// <summary>Stops the dialog's timer.</summary>
    public void CancelTimer(Guid dialog)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_tx_cancel_timer(handle, ToId(dialog), call.Handle));
    }

    /// <summary>Ends this side of a dialog. Application messages that it has not received become dead letters.</summary>
    public void EndConversation(Guid dialog)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_tx_end_conversation(handle, ToId(dialog), call.Handle));
    }

    /// <summary>Ends this side of a dialog, and gives the other an Error with this positive code.</summary>
    public void EndConversationWithError(Guid dialog, int code, string description)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_tx_end_conversation_with_error(
            handle, ToId(dialog), code, Reason(description), call.Handle);
        call.Finish(status);
    }

    /// <summary>Destroys this side of a dialog with its messages, and tells the other side nothing.</summary>
    public void EndConversationWithCleanup(Guid dialog)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_tx_end_conversation_with_cleanup(handle, ToId(dialog), call.Handle));
    }

    /// <summary>Describes one side of a dialog. Takes no lock.</summary>
    public DialogInfo Dialog(Guid dialog)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_tx_dialog(handle, ToId(dialog), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint rows) => Results.Dialogs(rows)[0]);
    }

    /// <summary>Describes the dialogs of a group. Takes no lock.</summary>
    public IReadOnlyList<DialogInfo> Dialogs(Guid group)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_tx_dialogs(handle, ToId(group), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Dialogs(result));
    }

    /// <summary>Reads a value of an application table, and locks its key.</summary>
    public byte[]? Get(string table, Data key)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_tx_get(handle, Text(table), Copy(key), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Bytes(result));
    }

    /// <summary>Writes a value, and locks its key.</summary>
    public void Put(string table, Data key, Data value)
    {
        using var call = Call.Blocking();
        fixed (byte* pinned = value.Bytes)
        {
            call.Finish(dialogbroker_tx_put(handle, Text(table), Copy(key), value.At(pinned), call.Handle));
        }
    }

    /// <summary>Removes a value if there is one, and locks its key.</summary>
    public void Delete(string table, Data key)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_tx_delete(handle, Text(table), Copy(key), call.Handle));
    }

    /// <summary>The keys that start with a prefix and their values, in order. Takes no lock.</summary>
    public IReadOnlyList<KeyValuePair<byte[], byte[]>> Scan(string table, Data prefix = default)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_tx_scan(handle, Text(table), Copy(prefix), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Entries(result));
    }

    /// <summary>Marks a point to roll back to.</summary>
    public Savepoint Savepoint()
    {
        using var call = Call.Blocking();
        var status = dialogbroker_tx_savepoint(handle, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint point) => new Savepoint(point));
    }

    /// <summary>Undoes everything since a savepoint. Messages go back without a strike, and locks are kept.</summary>
    public void RollbackTo(Savepoint savepoint)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_tx_rollback_to(handle, savepoint.Handle, call.Handle));
    }

    /// <summary>Runs T-SQL as part of this transaction. A script that fails leaves nothing.</summary>
    /// <remarks>Each parameter is a variable of the script. PRINT calls onPrint on another thread, or else goes to the log.</remarks>
    public IReadOnlyList<IReadOnlyList<IReadOnlyDictionary<string, object?>>> Execute(
        string sql, IReadOnlyDictionary<string, object?>? parameters = null, Action<string>? onPrint = null)
    {
        using var call = Call.Blocking();
        byte* text = Text(sql);
        var options = Scripts.Options(parameters, onPrint);
        var status = dialogbroker_tx_execute(handle, text, &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint sets) => Scripts.Read(sets));
    }

    /// <summary>Makes the work durable. It cannot be cancelled, so that its outcome is known.</summary>
    public void Commit()
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_tx_commit(handle, call.Handle));
    }

    /// <summary>Undoes the work, which is a strike against each message that it puts back.</summary>
    public void Rollback(TimeSpan? retryAfter = null, string? reason = null)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_tx_rollback(handle, Seconds(retryAfter), Reason(reason), call.Handle));
    }

    /// <summary>Ends one attempt at some work. Returns false if it is to be run again.</summary>
    internal bool Conclude(Exception? failure)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_tx_conclude(handle, Reason(failure?.ToString()), call.Out<bool>(), call.Handle);
        return call.Finish(status, static (bool value) => value);
    }
}

/// <summary>A point in a transaction. Disposing it undoes nothing.</summary>
public sealed class Savepoint : IDisposable
{
    internal Savepoint(nint pointer) => Handle = new SavepointHandle(pointer);

    internal SavepointHandle Handle { get; }

    /// <inheritdoc/>
    public void Dispose() => Handle.Dispose();
}
