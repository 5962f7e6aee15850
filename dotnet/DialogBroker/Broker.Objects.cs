using static DialogBroker.Arguments;
using static DialogBroker.Native;

namespace DialogBroker;

// A program declares its objects at every start. Creating one that exists does nothing if it is the same.
public sealed unsafe partial class Broker
{
    /// <summary>Creates a database, or applies the settings that are given to one that exists.</summary>
    public void CreateDatabase(
        string name, BrokerOption? broker = null, bool? honorPriority = null,
        TimeSpan? deadLetterRetention = null)
    {
        using var call = Call.Blocking();
        var options = DatabaseSettings(broker, honorPriority, deadLetterRetention);
        call.Finish(dialogbroker_create_database(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a database that are given, and keeps the rest.</summary>
    public void AlterDatabase(
        string name, BrokerOption? broker = null, bool? honorPriority = null,
        TimeSpan? deadLetterRetention = null)
    {
        using var call = Call.Blocking();
        var options = DatabaseSettings(broker, honorPriority, deadLetterRetention);
        call.Finish(dialogbroker_alter_database(handle, Text(name), &options, call.Handle));
    }

    private static DatabaseOptions DatabaseSettings(
        BrokerOption? broker, bool? honorPriority, TimeSpan? deadLetterRetention) => new()
        {
            Size = (nuint)sizeof(DatabaseOptions),
            Broker = Word(broker),
            HonorPriority = Switch(honorPriority),
            DeadLetterRetention = Seconds(deadLetterRetention),
        };

    /// <summary>Creates a message type, unless the same one exists.</summary>
    public void CreateMessageType(
        string name, Validation? validation = null, string? schema = null, string? schemaCollection = null)
    {
        using var call = Call.Blocking();
        var options = MessageTypeSettings(validation, schema, schemaCollection);
        call.Finish(dialogbroker_create_message_type(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a message type that are given, and keeps the rest.</summary>
    public void AlterMessageType(
        string name, Validation? validation = null, string? schema = null, string? schemaCollection = null)
    {
        using var call = Call.Blocking();
        var options = MessageTypeSettings(validation, schema, schemaCollection);
        call.Finish(dialogbroker_alter_message_type(handle, Text(name), &options, call.Handle));
    }

    private static MessageTypeOptions MessageTypeSettings(
        Validation? validation, string? schema, string? schemaCollection) => new()
        {
            Size = (nuint)sizeof(MessageTypeOptions),
            Validation = Word(validation),
            Schema = Text(schema),
            SchemaCollection = Text(schemaCollection),
        };

    /// <summary>Creates a queue, or applies the settings that are given to one that exists.</summary>
    public void CreateQueue(
        string name, bool? enabled = null, bool? retention = null, Poison? poison = null,
        int? maxAttempts = null, long? maxMessages = null, long? maxBytes = null)
    {
        using var call = Call.Blocking();
        var options = QueueSettings(enabled, retention, poison, maxAttempts, maxMessages, maxBytes);
        call.Finish(dialogbroker_create_queue(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a queue that are given, and keeps the rest.</summary>
    public void AlterQueue(
        string name, bool? enabled = null, bool? retention = null, Poison? poison = null,
        int? maxAttempts = null, long? maxMessages = null, long? maxBytes = null)
    {
        using var call = Call.Blocking();
        var options = QueueSettings(enabled, retention, poison, maxAttempts, maxMessages, maxBytes);
        call.Finish(dialogbroker_alter_queue(handle, Text(name), &options, call.Handle));
    }

    private static QueueOptions QueueSettings(
        bool? enabled, bool? retention, Poison? poison, int? maxAttempts, long? maxMessages, long? maxBytes) => new()
        {
            Size = (nuint)sizeof(QueueOptions),
            Enabled = Switch(enabled),
            Retention = Switch(retention),
            Poison = Word(poison),
            MaxAttempts = Count(maxAttempts),
            MaxMessages = Count(maxMessages),
            MaxBytes = Count(maxBytes),
        };

    /// <summary>Creates a service, unless the same one exists.</summary>
    public void CreateService(string name, string? queue = null, IReadOnlyCollection<string>? contracts = null)
    {
        using var call = Call.Blocking();
        var options = ServiceSettings(queue, contracts);
        call.Finish(dialogbroker_create_service(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a service that are given, and keeps the rest.</summary>
    public void AlterService(string name, string? queue = null, IReadOnlyCollection<string>? contracts = null)
    {
        using var call = Call.Blocking();
        var options = ServiceSettings(queue, contracts);
        call.Finish(dialogbroker_alter_service(handle, Text(name), &options, call.Handle));
    }

    private static ServiceOptions ServiceSettings(
        string? queue, IReadOnlyCollection<string>? contracts) => new()
        {
            Size = (nuint)sizeof(ServiceOptions),
            Queue = Text(queue),
            Contracts = Texts(contracts),
            ContractCount = (nuint)(contracts?.Count ?? 0),
        };

    /// <summary>Creates a priority, unless the same one exists.</summary>
    public void CreatePriority(
        string name, int? level = null, string? contract = null, string? localService = null,
        string? remoteService = null)
    {
        using var call = Call.Blocking();
        var options = PrioritySettings(level, contract, localService, remoteService);
        call.Finish(dialogbroker_create_priority(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a priority that are given, and keeps the rest.</summary>
    public void AlterPriority(
        string name, int? level = null, string? contract = null, string? localService = null,
        string? remoteService = null)
    {
        using var call = Call.Blocking();
        var options = PrioritySettings(level, contract, localService, remoteService);
        call.Finish(dialogbroker_alter_priority(handle, Text(name), &options, call.Handle));
    }

    private static PriorityOptions PrioritySettings(
        int? level, string? contract, string? localService, string? remoteService) => new()
        {
            Size = (nuint)sizeof(PriorityOptions),
            Level = Count(level),
            Contract = Text(contract),
            LocalService = Text(localService),
            RemoteService = Text(remoteService),
        };

    /// <summary>Creates a route, unless the same one exists.</summary>
    public void CreateRoute(
        string name, string? address = null, string? service = null, string? brokerId = null,
        TimeSpan? lifetime = null, string? mirrorAddress = null)
    {
        using var call = Call.Blocking();
        var options = RouteSettings(address, service, brokerId, lifetime, mirrorAddress);
        call.Finish(dialogbroker_create_route(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Changes the settings of a route that are given, and keeps the rest.</summary>
    public void AlterRoute(
        string name, string? address = null, string? service = null, string? brokerId = null,
        TimeSpan? lifetime = null, string? mirrorAddress = null)
    {
        using var call = Call.Blocking();
        var options = RouteSettings(address, service, brokerId, lifetime, mirrorAddress);
        call.Finish(dialogbroker_alter_route(handle, Text(name), &options, call.Handle));
    }

    private static RouteOptions RouteSettings(
        string? address, string? service, string? brokerId, TimeSpan? lifetime, string? mirrorAddress) => new()
        {
            Size = (nuint)sizeof(RouteOptions),
            Address = Text(address),
            Service = Text(service),
            BrokerId = Text(brokerId),
            Lifetime = Seconds(lifetime),
            MirrorAddress = Text(mirrorAddress),
        };

    /// <summary>Creates a contract, which says who may send each message type, unless the same one exists.</summary>
    public void CreateContract(string name, IReadOnlyDictionary<string, SentBy> messageTypes)
    {
        using var call = Call.Blocking();
        var usages = Array(messageTypes, static it => new Usage { MessageType = Text(it.Key), SentBy = Word<SentBy>(it.Value) });
        call.Finish(dialogbroker_create_contract(handle, Text(name), usages, (nuint)messageTypes.Count, call.Handle));
    }

    /// <summary>Has a service sent a message for each of these events of the broker's.</summary>
    public void CreateEventNotification(
        string name, string service, IReadOnlyCollection<string> events, string? queue = null,
        bool? allDatabases = null, string? brokerId = null)
    {
        using var call = Call.Blocking();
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
        call.Finish(dialogbroker_create_event_notification(handle, Text(name), &options, call.Handle));
    }

    /// <summary>Creates a collection of XSD documents, unless the same one exists.</summary>
    public void CreateSchemaCollection(string name, string schema)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_create_schema_collection(handle, Text(name), Text(schema), call.Handle));
    }

    /// <summary>Adds XSD documents to a collection.</summary>
    public void AlterSchemaCollection(string name, string schema)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_alter_schema_collection(handle, Text(name), Text(schema), call.Handle));
    }

    /// <summary>Creates a topic, unless it exists.</summary>
    public void CreateTopic(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_create_topic(handle, Text(name), call.Handle));
    }

    /// <summary>Has a service get everything that is published to a topic from now on.</summary>
    public void Subscribe(string topic, string service)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_subscribe(handle, Text(topic), Text(service), call.Handle));
    }

    /// <summary>Ends a subscription.</summary>
    public void Unsubscribe(string topic, string service)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_unsubscribe(handle, Text(topic), Text(service), call.Handle));
    }

    /// <summary>Destroys a database with everything in it.</summary>
    public void DropDatabase(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_drop_database(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a schema collection that no message type uses.</summary>
    public void DropSchemaCollection(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_drop_schema_collection(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a message type that no contract lists.</summary>
    public void DropMessageType(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_drop_message_type(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a contract that no service or priority names, and fails the dialogs that use it.</summary>
    public void DropContract(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_drop_contract(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a queue that no service uses.</summary>
    public void DropQueue(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_drop_queue(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a service and destroys its messages.</summary>
    public void DropService(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_drop_service(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a priority.</summary>
    public void DropPriority(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_drop_priority(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a route.</summary>
    public void DropRoute(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_drop_route(handle, Text(name), call.Handle));
    }

    /// <summary>Drops a topic with its subscriptions.</summary>
    public void DropTopic(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_drop_topic(handle, Text(name), call.Handle));
    }

    /// <summary>Drops an event notification.</summary>
    public void DropEventNotification(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_drop_event_notification(handle, Text(name), call.Handle));
    }
}
