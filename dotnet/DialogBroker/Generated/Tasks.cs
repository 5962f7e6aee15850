// Made by tools/csharp.py. Run `make generated` after changing what it reads.
#nullable enable
using static DialogBroker.Arguments;
using static DialogBroker.Native;

namespace DialogBroker;

unsafe partial class Activation
{
    /// <summary>Takes no more messages, and waits for the handlers that are running.</summary>
    public override Task StopAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_activation_stop(As<ActivationHandle>(), !Handlers.IsInside, call.Handle));
    }
}

unsafe partial class Broker
{
    /// <summary>Runs a handler for a queue's messages, on threads of its own. It commits by returning, and rolls back by throwing.</summary>
    public Task<Activation> ActivateAsync(
        string queue, Action<Transaction, IReadOnlyList<Message>> handler, int? maxReaders = null,
        int? top = null, TimeSpan? backoff = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        byte* name = Text(queue);
        var options = Handlers.Options(handler, maxReaders, top, backoff);
        var status = dialogbroker_activate(handle, name, &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint activation) => new Activation(activation));
    }

    /// <summary>Runs an asynchronous handler for a queue's messages, on the thread pool.</summary>
    public Task<Activation> ActivateAsync(
        string queue, Func<Transaction, IReadOnlyList<Message>, Task> handler, int? maxReaders = null,
        int? top = null, TimeSpan? backoff = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        byte* name = Text(queue);
        var options = Handlers.Options(handler, maxReaders, top, backoff);
        var status = dialogbroker_activate(handle, name, &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint activation) => new Activation(activation));
    }
}

unsafe partial class Broker
{
    /// <summary>Uses the store that a transport serves at host:port. The certificate is that store's identity.</summary>
    public static Task<Broker> ConnectAsync(
        string address, string token, string certificate, string? database = null, Durability? durability = null,
        TimeSpan? timeout = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = new Options
        {
            Size = (nuint)sizeof(Options),
            Database = Text(database),
            Durability = Word(durability),
            OwnerTimeout = Seconds(timeout),
        };
        var status = dialogbroker_connect(Text(address), Text(token), Text(certificate), &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint broker) => new Broker(broker));
    }

    /// <summary>The store's public certificate, as PEM. Other stores trust it, and clients pin it.</summary>
    public Task<string> IdentityAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_identity(handle, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint text) => Results.String(text));
    }

    /// <summary>Accepts the store with this certificate, and lets it send to some services or to all.</summary>
    public Task TrustAsync(string name, string certificate, IReadOnlyCollection<string>? services = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_trust(handle, Text(name), Text(certificate), Texts(services), (nuint)(services?.Count ?? 0), call.Handle));
    }

    /// <summary>Stops accepting a store, at once. Messages for it wait.</summary>
    public Task UntrustAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_untrust(handle, Text(name), call.Handle));
    }

    /// <summary>Makes a token for remote clients, and returns its secret. Limited rights cover only the names given.</summary>
    public Task<string> CreateTokenAsync(string name, Rights rights, IReadOnlyCollection<string>? names = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_create_token(
            handle, Text(name), Word<Rights>(rights), Texts(names), (nuint)(names?.Count ?? 0), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint text) => Results.String(text));
    }

    /// <summary>Refuses a token from its next request on.</summary>
    public Task RevokeTokenAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_revoke_token(handle, Text(name), call.Handle));
    }

    /// <summary>Carries messages to and from other stores. It can be reached only if it is told where to listen.</summary>
    public Task<Transport> StartTransportAsync(string? listen = null, bool forward = false, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_start_transport(handle, Text(listen), forward, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint transport) => new Transport(transport));
    }
}

unsafe partial class Broker
{
    /// <summary>Creates a database, or applies the settings that are given to one that exists.</summary>
    public Task CreateDatabaseAsync(
        string name, BrokerOption? broker = null, bool? honorPriority = null,
        TimeSpan? deadLetterRetention = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = DatabaseSettings(broker, honorPriority, deadLetterRetention);
        return call.Finish(dialogbroker_create_database(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a database that are given, and keeps the rest.</summary>
    public Task AlterDatabaseAsync(
        string name, BrokerOption? broker = null, bool? honorPriority = null,
        TimeSpan? deadLetterRetention = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = DatabaseSettings(broker, honorPriority, deadLetterRetention);
        return call.Finish(dialogbroker_alter_database(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Creates a message type, unless the same one exists.</summary>
    public Task CreateMessageTypeAsync(
        string name, Validation? validation = null, string? schema = null, string? schemaCollection = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = MessageTypeSettings(validation, schema, schemaCollection);
        return call.Finish(dialogbroker_create_message_type(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a message type that are given, and keeps the rest.</summary>
    public Task AlterMessageTypeAsync(
        string name, Validation? validation = null, string? schema = null, string? schemaCollection = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = MessageTypeSettings(validation, schema, schemaCollection);
        return call.Finish(dialogbroker_alter_message_type(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Creates a queue, or applies the settings that are given to one that exists.</summary>
    public Task CreateQueueAsync(
        string name, bool? enabled = null, bool? retention = null, Poison? poison = null,
        int? maxAttempts = null, long? maxMessages = null, long? maxBytes = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = QueueSettings(enabled, retention, poison, maxAttempts, maxMessages, maxBytes);
        return call.Finish(dialogbroker_create_queue(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a queue that are given, and keeps the rest.</summary>
    public Task AlterQueueAsync(
        string name, bool? enabled = null, bool? retention = null, Poison? poison = null,
        int? maxAttempts = null, long? maxMessages = null, long? maxBytes = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = QueueSettings(enabled, retention, poison, maxAttempts, maxMessages, maxBytes);
        return call.Finish(dialogbroker_alter_queue(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Creates a service, unless the same one exists.</summary>
    public Task CreateServiceAsync(string name, string? queue = null, IReadOnlyCollection<string>? contracts = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = ServiceSettings(queue, contracts);
        return call.Finish(dialogbroker_create_service(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a service that are given, and keeps the rest.</summary>
    public Task AlterServiceAsync(string name, string? queue = null, IReadOnlyCollection<string>? contracts = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = ServiceSettings(queue, contracts);
        return call.Finish(dialogbroker_alter_service(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Creates a priority, unless the same one exists.</summary>
    public Task CreatePriorityAsync(
        string name, int? level = null, string? contract = null, string? localService = null,
        string? remoteService = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = PrioritySettings(level, contract, localService, remoteService);
        return call.Finish(dialogbroker_create_priority(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a priority that are given, and keeps the rest.</summary>
    public Task AlterPriorityAsync(
        string name, int? level = null, string? contract = null, string? localService = null,
        string? remoteService = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = PrioritySettings(level, contract, localService, remoteService);
        return call.Finish(dialogbroker_alter_priority(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Creates a route, unless the same one exists.</summary>
    public Task CreateRouteAsync(
        string name, string? address = null, string? service = null, string? brokerId = null,
        TimeSpan? lifetime = null, string? mirrorAddress = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = RouteSettings(address, service, brokerId, lifetime, mirrorAddress);
        return call.Finish(dialogbroker_create_route(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a route that are given, and keeps the rest.</summary>
    public Task AlterRouteAsync(
        string name, string? address = null, string? service = null, string? brokerId = null,
        TimeSpan? lifetime = null, string? mirrorAddress = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = RouteSettings(address, service, brokerId, lifetime, mirrorAddress);
        return call.Finish(dialogbroker_alter_route(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Creates a contract, which says who may send each message type, unless the same one exists.</summary>
    public Task CreateContractAsync(string name, IReadOnlyDictionary<string, SentBy> messageTypes, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var usages = Array(messageTypes, static it => new Usage { MessageType = Text(it.Key), SentBy = Word<SentBy>(it.Value) });
        return call.Finish(dialogbroker_create_contract(handle, Text(name), usages, (nuint)messageTypes.Count, call.Handle));
    }

    /// <summary>Has a service sent a message for each of these events of the broker's.</summary>
    public Task CreateEventNotificationAsync(
        string name, string service, IReadOnlyCollection<string> events, string? queue = null,
        bool? allDatabases = null, string? brokerId = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = new NotificationOptions
        {
            Size = (nuint)sizeof(NotificationOptions),
            Service = Text(service),
            Events = Texts(events),
            EventCount = (nuint)events.Count,
            Queue = Text(queue),
            AllDatabases = Switch(allDatabases),
            BrokerId = Text(brokerId),
        };
        return call.Finish(dialogbroker_create_event_notification(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Creates a collection of XSD documents, unless the same one exists.</summary>
    public Task CreateSchemaCollectionAsync(string name, string schema, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_create_schema_collection(handle, Text(name), Text(schema), call.Handle));
    }

    /// <summary>Adds XSD documents to a collection.</summary>
    public Task AlterSchemaCollectionAsync(string name, string schema, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_alter_schema_collection(handle, Text(name), Text(schema), call.Handle));
    }

    /// <summary>Creates a topic, unless it exists.</summary>
    public Task CreateTopicAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_create_topic(handle, Text(name), call.Handle));
    }

    /// <summary>Has a service get everything that is published to a topic from now on.</summary>
    public Task SubscribeAsync(string topic, string service, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_subscribe(handle, Text(topic), Text(service), call.Handle));
    }

    /// <summary>Ends a subscription.</summary>
    public Task UnsubscribeAsync(string topic, string service, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_unsubscribe(handle, Text(topic), Text(service), call.Handle));
    }

    /// <summary>Destroys a database with everything in it.</summary>
    public Task DropDatabaseAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_drop_database(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a schema collection that no message type uses.</summary>
    public Task DropSchemaCollectionAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_drop_schema_collection(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a message type that no contract lists.</summary>
    public Task DropMessageTypeAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_drop_message_type(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a contract that no service or priority names, and fails the dialogs that use it.</summary>
    public Task DropContractAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_drop_contract(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a queue that no service uses.</summary>
    public Task DropQueueAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_drop_queue(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a service and destroys its messages.</summary>
    public Task DropServiceAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_drop_service(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a priority.</summary>
    public Task DropPriorityAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_drop_priority(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a route.</summary>
    public Task DropRouteAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_drop_route(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a topic with its subscriptions.</summary>
    public Task DropTopicAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_drop_topic(handle, Text(name), call.Handle));
    }

    /// <summary>Drops an event notification.</summary>
    public Task DropEventNotificationAsync(string name, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_drop_event_notification(handle, Text(name), call.Handle));
    }
}

unsafe partial class Broker
{
    /// <summary>Opens the store in a folder, as its owner or attached to the process that is, making what is missing.</summary>
    public static Task<Broker> OpenAsync(
        string path, string? database = null, Durability? durability = null, bool? attachOnly = null,
        bool? create = null, TimeSpan? ownerTimeout = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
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

    /// <summary>Makes a new store from a backup, and applies an option to each of its databases.</summary>
    public static Task RestoreAsync(string backup, string path, BrokerOption? option = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_restore(Text(backup), Text(path), Word(option), call.Handle));
    }

    /// <summary>Reads a committed value of an application table. Takes no lock.</summary>
    public Task<byte[]?> GetAsync(string table, Data key, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_get(handle, Text(table), Copy(key), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Bytes(result));
    }

    /// <summary>Messages of a queue, which stay there. Takes no lock.</summary>
    public Task<IReadOnlyList<Message>> PeekAsync(string queue, int limit = 100, bool retained = false, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_peek(handle, Text(queue), Limit(limit), retained, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Messages(result));
    }

    /// <summary>Counts a queue's messages.</summary>
    public Task<QueueStats> StatsAsync(string queue, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_get_stats(handle, Text(queue), call.Out<Native.Stats>(), call.Handle);
        return call.Finish(status, static (Native.Stats result) => Results.Stats(result));
    }

    /// <summary>The messages of a queue that are in quarantine.</summary>
    public Task<IReadOnlyList<FailedMessage>> QuarantinedAsync(string queue, int limit = int.MaxValue, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_quarantined(handle, Text(queue), Limit(limit), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Failed(result));
    }

    /// <summary>The messages that could never be received, oldest first.</summary>
    public Task<IReadOnlyList<FailedMessage>> DeadLettersAsync(int limit = int.MaxValue, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_dead_letters(handle, Limit(limit), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Failed(result));
    }

    /// <summary>Puts quarantined messages back in their places, and posts dead letters to their services.</summary>
    public Task RetryAsync(IReadOnlyCollection<Guid> ids, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_retry(handle, Ids(ids), (nuint)ids.Count, call.Handle));
    }

    /// <summary>Destroys quarantined messages or dead letters. What waited behind them goes on.</summary>
    public Task DiscardAsync(IReadOnlyCollection<Guid> ids, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_discard(handle, Ids(ids), (nuint)ids.Count, call.Handle));
    }

    /// <summary>Destroys the application messages that wait in a queue, and returns how many.</summary>
    public Task<long> PurgeAsync(string queue, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_purge(handle, Text(queue), call.Out<ulong>(), call.Handle);
        return call.Finish(status, static (ulong count) => (long)count);
    }

    /// <summary>Destroys the dead letters, and returns how many.</summary>
    public Task<long> PurgeDeadLettersAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_purge_dead_letters(handle, call.Out<ulong>(), call.Handle);
        return call.Finish(status, static (ulong count) => (long)count);
    }

    /// <summary>Copies the whole store, as of one moment, to a new store while traffic goes on.</summary>
    public Task BackupAsync(string path, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_backup(handle, Text(path), call.Handle));
    }

    /// <summary>Reads the whole store, and throws at the first bad checksum or broken invariant.</summary>
    public Task<CheckResult> CheckAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_check(handle, call.Out<CheckReport>(), call.Handle);
        return call.Finish(status, static (CheckReport result) => Results.Check(result));
    }

    /// <summary>Runs T-SQL and returns its result sets, or throws at its first uncaught error. What it committed stays.</summary>
    /// <remarks>Each parameter is a variable of the script. PRINT calls onPrint on another thread, or else goes to the log.</remarks>
    public Task<IReadOnlyList<IReadOnlyList<IReadOnlyDictionary<string, object?>>>> ExecuteAsync(
        string sql, IReadOnlyDictionary<string, object?>? parameters = null, Action<string>? onPrint = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        byte* text = Text(sql);
        var options = Scripts.Options(parameters, onPrint);
        var status = dialogbroker_execute(handle, text, &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint sets) => Scripts.Read(sets));
    }

    /// <summary>Runs the procedure of each queue that has ACTIVATION (STATUS = ON), on threads of this process.</summary>
    public Task<Procedures> ActivateProceduresAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_activate_procedures(handle, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint procedures) => new Procedures(procedures));
    }

    /// <summary>What is wrong with the database, with the path between two services, or with one dialog. Worst first.</summary>
    public Task<IReadOnlyList<Finding>> DiagnoseAsync(
        string? fromService = null, string? toService = null, string? contract = null, Guid? dialog = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_diagnose(
            handle, Text(fromService), Text(toService), Text(contract), Optional(dialog), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint rows) => Results.Findings(rows));
    }

    /// <summary>Copies what is intact in a damaged store to a new one, and returns what is not, in words.</summary>
    public static Task<IReadOnlyList<string>> SalvageAsync(string damaged, string path, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_salvage(Text(damaged), Text(path), call.Out<nint>(), call.Handle);
        return call.Finish<nint, IReadOnlyList<string>>(status, static rows => [.. Results.Rows(rows).Select(row => (string)row["lost"]!)]);
    }

    /// <summary>The broker's time.</summary>
    public Task<DateTimeOffset> NowAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_now(handle, call.Out<long>(), call.Handle);
        return call.Finish(status, static (long result) => Results.Time(result));
    }

    /// <summary>Moves the clock of a broker for testing, and does all that falls due.</summary>
    public Task AdvanceAsync(TimeSpan time, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_advance(handle, Seconds(time), call.Handle));
    }

    /// <summary>Runs the handlers of a broker for testing until nothing is ready, and returns how often they ran.</summary>
    public Task<int> RunUntilIdleAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_run_until_idle(handle, call.Out<nuint>(), call.Handle);
        return call.Finish(status, static (nuint count) => (int)count);
    }

    /// <summary>Stops its activations and rolls back its transactions. Calls in progress, and later ones, throw.</summary>
    public Task CloseAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_close(handle, call.Handle));
    }
}

unsafe partial class Cursor
{
    /// <summary>The next table, or null after the last.</summary>
    internal Task<IReadOnlyList<IReadOnlyDictionary<string, object?>>?> NextAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_cursor_next(handle, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint rows) => rows == 0 ? null : Results.Rows(rows));
    }
}

unsafe partial class Procedures
{
    /// <summary>Waits until the procedures have done the work that is ready.</summary>
    public Task UntilIdleAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_procedures_until_idle(As<ProceduresHandle>(), call.Handle));
    }

    /// <summary>Interrupts the procedures. What they have not committed goes back, with no strike.</summary>
    public override Task StopAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_procedures_stop(As<ProceduresHandle>(), call.Handle));
    }
}

unsafe partial class Transaction
{
    /// <summary>Begins a dialog and returns this side's handle. It joins the group of a related one, a group, or its own.</summary>
    public Task<Guid> BeginDialogAsync(
        string fromService, string toService, string? contract = null, Guid? related = null, Guid? group = null,
        TimeSpan? lifetime = null, string? brokerId = null, bool? encryption = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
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
    public Task SendAsync(
        Guid dialog, Data body = default, string? messageType = null, TimeSpan? delay = null,
        IReadOnlyDictionary<string, string>? headers = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = Outgoing(body.IsText, messageType, delay, headers);
        fixed (byte* pinned = body.Bytes)
        {
            return call.Finish(dialogbroker_tx_send(handle, ToId(dialog), body.At(pinned), &options, call.Handle));
        }
    }

    /// <summary>Sends one message on several dialogs, or on none of them.</summary>
    public Task MulticastAsync(
        IReadOnlyCollection<Guid> dialogs, Data body = default, string? messageType = null,
        TimeSpan? delay = null, IReadOnlyDictionary<string, string>? headers = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = Outgoing(body.IsText, messageType, delay, headers);
        fixed (byte* pinned = body.Bytes)
        {
            var status = dialogbroker_tx_multicast(
                handle, Ids(dialogs), (nuint)dialogs.Count, body.At(pinned), &options, call.Handle);
            return call.Finish(status);
        }
    }

    /// <summary>Sends several messages on one dialog, or none of them.</summary>
    public Task SendManyAsync(Guid dialog, IReadOnlyCollection<byte[]> bodies, string? messageType = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = Outgoing(false, messageType, null, null);
        var slices = Array(bodies, static body => Copy(body));
        var status = dialogbroker_tx_send_many(
            handle, ToId(dialog), slices, (nuint)bodies.Count, &options, call.Handle);
        return call.Finish(status);
    }

    /// <summary>Sends several texts on one dialog, or none of them.</summary>
    public Task SendManyAsync(Guid dialog, IReadOnlyCollection<string> bodies, string? messageType = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var options = Outgoing(true, messageType, null, null);
        var slices = Array(bodies, static body => Copy(body));
        var status = dialogbroker_tx_send_many(
            handle, ToId(dialog), slices, (nuint)bodies.Count, &options, call.Handle);
        return call.Finish(status);
    }

    /// <summary>Sends a one-way message, in order within its key. Returns false if its dedupe id has been seen.</summary>
    public Task<bool> PostAsync(
        string service, Data body = default, Data key = default, string? messageType = null,
        TimeSpan? delay = null, IReadOnlyDictionary<string, string>? headers = null, Data dedupeId = default, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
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
    public Task<int> PublishAsync(
        string topic, Data body = default, Data key = default, string? messageType = null,
        TimeSpan? delay = null, IReadOnlyDictionary<string, string>? headers = null, Data dedupeId = default, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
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
    public Task<IReadOnlyList<Message>> ReceiveAsync(
        string queue, int top = 1, TimeSpan timeout = default, Guid? dialog = null, Guid? group = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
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
    public Task<Guid?> GetConversationGroupAsync(string queue, TimeSpan timeout = default, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_tx_get_conversation_group(
            handle, Text(queue), Seconds(timeout), call.Out<Id>(), call.Handle);
        return call.Finish(status, static (Id result) => Results.OptionalGuid(result));
    }

    /// <summary>Moves a dialog, with its messages, into another group of the same service.</summary>
    public Task MoveConversationAsync(Guid dialog, Guid group, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_tx_move_conversation(handle, ToId(dialog), ToId(group), call.Handle));
    }

    /// <summary>Has a timer message put in this side's own queue, replacing any timer that is running.</summary>
    public Task BeginTimerAsync(Guid dialog, TimeSpan timeout, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_tx_begin_timer(handle, ToId(dialog), Seconds(timeout), call.Handle));
    }

    /// <summary>Stops the dialog's timer.</summary>
    public Task CancelTimerAsync(Guid dialog, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_tx_cancel_timer(handle, ToId(dialog), call.Handle));
    }

    /// <summary>Ends this side of a dialog. Application messages that it has not received become dead letters.</summary>
    public Task EndConversationAsync(Guid dialog, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_tx_end_conversation(handle, ToId(dialog), call.Handle));
    }

    /// <summary>Ends this side of a dialog, and gives the other an Error with this positive code.</summary>
    public Task EndConversationWithErrorAsync(Guid dialog, int code, string description, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_tx_end_conversation_with_error(
            handle, ToId(dialog), code, Reason(description), call.Handle);
        return call.Finish(status);
    }

    /// <summary>Destroys this side of a dialog with its messages, and tells the other side nothing.</summary>
    public Task EndConversationWithCleanupAsync(Guid dialog, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_tx_end_conversation_with_cleanup(handle, ToId(dialog), call.Handle));
    }

    /// <summary>Describes one side of a dialog. Takes no lock.</summary>
    public Task<DialogInfo> DialogAsync(Guid dialog, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_tx_dialog(handle, ToId(dialog), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint rows) => Results.Dialogs(rows)[0]);
    }

    /// <summary>Describes the dialogs of a group. Takes no lock.</summary>
    public Task<IReadOnlyList<DialogInfo>> DialogsAsync(Guid group, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_tx_dialogs(handle, ToId(group), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Dialogs(result));
    }

    /// <summary>Reads a value of an application table, and locks its key.</summary>
    public Task<byte[]?> GetAsync(string table, Data key, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_tx_get(handle, Text(table), Copy(key), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Bytes(result));
    }

    /// <summary>Writes a value, and locks its key.</summary>
    public Task PutAsync(string table, Data key, Data value, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        fixed (byte* pinned = value.Bytes)
        {
            return call.Finish(dialogbroker_tx_put(handle, Text(table), Copy(key), value.At(pinned), call.Handle));
        }
    }

    /// <summary>Removes a value if there is one, and locks its key.</summary>
    public Task DeleteAsync(string table, Data key, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_tx_delete(handle, Text(table), Copy(key), call.Handle));
    }

    /// <summary>The keys that start with a prefix and their values, in order. Takes no lock.</summary>
    public Task<IReadOnlyList<KeyValuePair<byte[], byte[]>>> ScanAsync(string table, Data prefix = default, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_tx_scan(handle, Text(table), Copy(prefix), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint result) => Results.Entries(result));
    }

    /// <summary>Marks a point to roll back to.</summary>
    public Task<Savepoint> SavepointAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_tx_savepoint(handle, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint point) => new Savepoint(point));
    }

    /// <summary>Undoes everything since a savepoint. Messages go back without a strike, and locks are kept.</summary>
    public Task RollbackToAsync(Savepoint savepoint, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_tx_rollback_to(handle, savepoint.Handle, call.Handle));
    }

    /// <summary>Runs T-SQL as part of this transaction. A script that fails leaves nothing.</summary>
    /// <remarks>Each parameter is a variable of the script. PRINT calls onPrint on another thread, or else goes to the log.</remarks>
    public Task<IReadOnlyList<IReadOnlyList<IReadOnlyDictionary<string, object?>>>> ExecuteAsync(
        string sql, IReadOnlyDictionary<string, object?>? parameters = null, Action<string>? onPrint = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        byte* text = Text(sql);
        var options = Scripts.Options(parameters, onPrint);
        var status = dialogbroker_tx_execute(handle, text, &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint sets) => Scripts.Read(sets));
    }

    /// <summary>Makes the work durable. It cannot be cancelled, so that its outcome is known.</summary>
    public Task CommitAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_tx_commit(handle, call.Handle));
    }

    /// <summary>Undoes the work, which is a strike against each message that it puts back.</summary>
    public Task RollbackAsync(TimeSpan? retryAfter = null, string? reason = null, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_tx_rollback(handle, Seconds(retryAfter), Reason(reason), call.Handle));
    }

    /// <summary>Ends one attempt at some work. Returns false if it is to be run again.</summary>
    internal Task<bool> ConcludeAsync(Exception? failure, CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        var status = dialogbroker_tx_conclude(handle, Reason(failure?.ToString()), call.Out<bool>(), call.Handle);
        return call.Finish(status, static (bool value) => value);
    }
}

unsafe partial class Transport
{
    /// <summary>Hangs up on every store and client. What is not acknowledged stays in the transmission queue.</summary>
    public override Task StopAsync(CancellationToken cancellationToken = default)
    {
        using var call = new AsyncCall(cancellationToken);
        return call.Finish(dialogbroker_transport_stop(As<TransportHandle>(), call.Handle));
    }
}
