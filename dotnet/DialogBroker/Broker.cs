using static DialogBroker.Arguments;
using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>One database of a store. Any thread may use it.</summary>
public sealed unsafe partial class Broker : IDisposable, IAsyncDisposable
{
    private readonly BrokerHandle handle;
    private readonly bool closesOnDispose;

    private Broker(nint pointer, bool closesOnDispose = true) =>
        (handle, this.closesOnDispose) = (new BrokerHandle(pointer), closesOnDispose);

    /// <summary>The release of the native library.</summary>
    public static string Version => Results.Text(dialogbroker_version())!;

    /// <summary>The name of its database.</summary>
    public string Database
    {
        get
        {
            nint name;
            BrokerException.ThrowIfFailed(dialogbroker_database(handle, &name));
            return Results.String(name);
        }
    }

    /// <summary>Opens the store in a folder, as its owner or attached to the process that is, making what is missing.</summary>
    public static Broker Open(
        string path, string? database = null, Durability? durability = null, bool? attachOnly = null,
        bool? create = null, TimeSpan? ownerTimeout = null)
    {
        using var call = Call.Blocking();
        var options = new Options
        {
            Size = (nuint)sizeof(Options),
            Database = Text(database),
            Durability = Word(durability),
            AttachOnly = Switch(attachOnly),
            Create = Switch(create),
            OwnerTimeout = Seconds(ownerTimeout),
        };
        var status = dialogbroker_open(Text(path), &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint broker) => new Broker(broker));
    }

    /// <summary>A throwaway store whose time moves only by Advance, and whose handlers run only in RunUntilIdle.</summary>
    public static Broker OpenForTesting()
    {
        nint broker;
        BrokerException.ThrowIfFailed(dialogbroker_open_for_testing(&broker));
        return new Broker(broker);
    }

    /// <summary>Another database of the same store, for as long as this broker is open.</summary>
    public Broker InDatabase(string database)
    {
        nint broker;
        using var call = Call.Blocking();
        call.Finish(dialogbroker_in_database(handle, Text(database), &broker));
        return new Broker(broker, closesOnDispose: false);
    }

    /// <summary>Starts a transaction, which waits up to 30 seconds for a lock unless it is told otherwise.</summary>
    public Transaction BeginTransaction(TimeSpan? lockTimeout = null)
    {
        nint tx;
        BrokerException.ThrowIfFailed(
            lockTimeout is null ? dialogbroker_begin(handle, &tx) : dialogbroker_begin_with(handle, Seconds(lockTimeout), &tx));
        return new Transaction(new TxHandle(tx));
    }

    private Cursor OpenView(string name)
    {
        nint cursor;
        using var call = Call.Blocking();
        call.Finish(dialogbroker_view(handle, Text(name), &cursor));
        return new Cursor(cursor);
    }

    /// <summary>Makes a new store from a backup, and applies an option to each of its databases.</summary>
    public static void Restore(string backup, string path, BrokerOption? option = null)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_restore(Text(backup), Text(path), Word(option), call.Handle));
    }

    /// <summary>Reads a committed value of an application table. Takes no lock.</summary>
    public byte[]? Get(string table, Data key)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_get(handle, Text(table), Copy(key), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Bytes(result));
    }

    /// <summary>Messages of a queue, which stay there. Takes no lock.</summary>
    public IReadOnlyList<Message> Peek(string queue, int limit = 100, bool retained = false)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_peek(handle, Text(queue), Limit(limit), retained, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Messages(result));
    }

    /// <summary>Counts a queue's messages.</summary>
    public QueueStats Stats(string queue)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_get_stats(handle, Text(queue), call.Out<Native.Stats>(), call.Handle);
        return call.Finish(status, static (Native.Stats result) => Results.Stats(result));
    }

    /// <summary>The messages of a queue that are in quarantine.</summary>
    public IReadOnlyList<FailedMessage> Quarantined(string queue, int limit = int.MaxValue)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_quarantined(handle, Text(queue), Limit(limit), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Failed(result));
    }

    /// <summary>The messages that could never be received, oldest first.</summary>
    public IReadOnlyList<FailedMessage> DeadLetters(int limit = int.MaxValue)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_dead_letters(handle, Limit(limit), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Failed(result));
    }

    /// <summary>Puts quarantined messages back in their places, and posts dead letters to their services.</summary>
    public void Retry(IReadOnlyCollection<Guid> ids)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_retry(handle, Ids(ids), (nuint)ids.Count, call.Handle));
    }

    /// <summary>Destroys quarantined messages or dead letters. What waited behind them goes on.</summary>
    public void Discard(IReadOnlyCollection<Guid> ids)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_discard(handle, Ids(ids), (nuint)ids.Count, call.Handle));
    }

    /// <summary>Destroys the application messages that wait in a queue, and returns how many.</summary>
    public long Purge(string queue)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_purge(handle, Text(queue), call.Out<ulong>(), call.Handle);
        return call.Finish(status, static (ulong count) => (long)count);
    }

    /// <summary>Destroys the dead letters, and returns how many.</summary>
    public long PurgeDeadLetters()
    {
        using var call = Call.Blocking();
        var status = dialogbroker_purge_dead_letters(handle, call.Out<ulong>(), call.Handle);
        return call.Finish(status, static (ulong count) => (long)count);
    }

    /// <summary>Copies the whole store, as of one moment, to a new store while traffic goes on.</summary>
    public void Backup(string path)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_backup(handle, Text(path), call.Handle));
    }

    /// <summary>Reads the whole store, and throws at the first bad checksum or broken invariant.</summary>
    public CheckResult Check()
    {
        using var call = Call.Blocking();
        var status = dialogbroker_check(handle, call.Out<CheckReport>(), call.Handle);
        return call.Finish(status, static (CheckReport result) => Results.Check(result));
    }

    /// <summary>Runs T-SQL and returns its result sets, or throws at its first uncaught error. What it committed stays.</summary>
    /// <remarks>Each parameter is a variable of the script. PRINT calls onPrint on another thread, or else goes to the log.</remarks>
    public IReadOnlyList<IReadOnlyList<IReadOnlyDictionary<string, object?>>> Execute(
        string sql, IReadOnlyDictionary<string, object?>? parameters = null, Action<string>? onPrint = null)
    {
        using var call = Call.Blocking();
        byte* text = Text(sql);
        var options = Scripts.Options(parameters, onPrint);
        var status = dialogbroker_execute(handle, text, &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint sets) => Scripts.Read(sets));
    }

    /// <summary>Runs the procedure of each queue that has ACTIVATION (STATUS = ON), on threads of this process.</summary>
    public Procedures ActivateProcedures()
    {
        using var call = Call.Blocking();
        var status = dialogbroker_activate_procedures(handle, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint procedures) => new Procedures(procedures));
    }

    /// <summary>What is wrong with the database, with the path between two services, or with one dialog. Worst first.</summary>
    public IReadOnlyList<Finding> Diagnose(
        string? fromService = null, string? toService = null, string? contract = null, Guid? dialog = null)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_diagnose(
            handle, Text(fromService), Text(toService), Text(contract), Optional(dialog), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint rows) => Results.Findings(rows));
    }

    /// <summary>Copies what is intact in a damaged store to a new one, and returns what is not, in words.</summary>
    public static IReadOnlyList<string> Salvage(string damaged, string path)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_salvage(Text(damaged), Text(path), call.Out<nint>(), call.Handle);
        return call.Finish<nint, IReadOnlyList<string>>(status, static rows => [.. Results.Rows(rows).Select(row => (string)row["lost"]!)]);
    }

    /// <summary>The broker's time.</summary>
    public DateTimeOffset Now()
    {
        using var call = Call.Blocking();
        var status = dialogbroker_now(handle, call.Out<long>(), call.Handle);
        return call.Finish(status, static (long result) => Results.Time(result));
    }

    /// <summary>Moves the clock of a broker for testing, and does all that falls due.</summary>
    public void Advance(TimeSpan time)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_advance(handle, Seconds(time), call.Handle));
    }

    /// <summary>Runs the handlers of a broker for testing until nothing is ready, and returns how often they ran.</summary>
    public int RunUntilIdle()
    {
        using var call = Call.Blocking();
        var status = dialogbroker_run_until_idle(handle, call.Out<nuint>(), call.Handle);
        return call.Finish(status, static (nuint count) => (int)count);
    }

    /// <summary>Stops its activations and rolls back its transactions. Calls in progress, and later ones, throw.</summary>
    public void Close()
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_close(handle, call.Handle));
    }
}
