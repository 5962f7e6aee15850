// Made by tools/csharp.py. Run `make generated` after changing what it reads.
#nullable enable
#pragma warning disable CS0649
using System.Runtime.InteropServices;

namespace DialogBroker;

internal static unsafe partial class Native
{
    internal enum Status
    {
        Ok = 0,
        Pending = 1,
        Cancelled = 2,
        NotFound = 10,
        AlreadyExists = 11,
        Contract = 12,
        Validation = 13,
        DialogState = 14,
        QueueDisabled = 15,
        LockTimeout = 16,
        TransactionAborted = 17,
        CommitUnknown = 18,
        Limit = 19,
        CorruptStore = 20,
        InvalidArgument = 21,
        InUse = 22,
        Closed = 23,
        Storage = 24,
        Unavailable = 25,
        HandlerFailed = 26,
        Internal = 27,
        Sql = 28,
        Denied = 29,
    }

    internal enum Kind
    {
        KindApplication = 0,
        KindEndDialog = 1,
        KindError = 2,
        KindTimer = 3,
    }

    internal enum Encoding
    {
        EncodingNone = 0,
        EncodingUtf8 = 1,
        EncodingUtf16 = 2,
    }

    internal enum ValueType
    {
        TypeNull = 0,
        TypeBool = 1,
        TypeInteger = 2,
        TypeText = 3,
        TypeBytes = 4,
        TypeId = 5,
        TypeTime = 6,
        TypeFloat = 7,
        TypeDecimal = 8,
    }

    internal struct ActivateOptions
    {
        public nuint Size;
        public delegate* unmanaged<void*, nint, nint, byte*> Handler;
        public delegate* unmanaged<void*, nint, nint, nint, void> AsyncHandler;
        public void* Context;
        public delegate* unmanaged<void*, void> Release;
        public ulong MaxReaders;
        public ulong Top;
        public double Backoff;
    }

    internal struct Id
    {
        public fixed byte Bytes[16];
    }

    internal struct Slice
    {
        public void* Data;
        public nuint Size;
    }

    internal struct Header
    {
        public Slice Name;
        public Slice Value;
    }

    internal struct Message
    {
        public Id Id;
        public Id Dialog;
        public Id Group;
        public Kind Kind;
        public Encoding Encoding;
        public byte* MessageType;
        public Slice Body;
        public byte* ErrorDescription;
        public int ErrorCode;
        public uint Attempts;
        public long Sequence;
        public ulong QueuingOrder;
        public byte* Service;
        public byte* FarService;
        public byte* Peer;
        public byte* Contract;
        public uint Priority;
        public long SentAt;
        public long EnqueuedAt;
        public Slice Key;
        public Header* Headers;
        public nuint HeaderCount;
        public byte* Status;
        public byte* Queue;
        public byte* Reason;
        public long FailedAt;
    }

    internal struct Options
    {
        public nuint Size;
        public byte* Database;
        public byte* Durability;
        public int AttachOnly;
        public int Create;
        public double OwnerTimeout;
    }

    internal struct Stats
    {
        public ulong Ready;
        public ulong InFlight;
        public ulong Delayed;
        public ulong Quarantined;
        public ulong Blocked;
        public ulong Bytes;
        public double OldestAge;
        public bool Enabled;
        public fixed ulong Reserved[4];
    }

    internal struct CheckReport
    {
        public ulong Rows;
        public ulong Endpoints;
        public ulong Messages;
        public fixed ulong Reserved[4];
    }

    internal struct DatabaseOptions
    {
        public nuint Size;
        public byte* Broker;
        public int HonorPriority;
        public double DeadLetterRetention;
    }

    internal struct MessageTypeOptions
    {
        public nuint Size;
        public byte* Validation;
        public byte* Schema;
        public byte* SchemaCollection;
    }

    internal struct QueueOptions
    {
        public nuint Size;
        public int Enabled;
        public int Retention;
        public byte* Poison;
        public ulong MaxAttempts;
        public ulong MaxMessages;
        public ulong MaxBytes;
    }

    internal struct ServiceOptions
    {
        public nuint Size;
        public byte* Queue;
        public byte** Contracts;
        public nuint ContractCount;
    }

    internal struct PriorityOptions
    {
        public nuint Size;
        public ulong Level;
        public byte* Contract;
        public byte* LocalService;
        public byte* RemoteService;
    }

    internal struct RouteOptions
    {
        public nuint Size;
        public byte* Address;
        public byte* Service;
        public byte* BrokerId;
        public double Lifetime;
        public byte* MirrorAddress;
    }

    internal struct NotificationOptions
    {
        public nuint Size;
        public byte* Service;
        public byte** Events;
        public nuint EventCount;
        public byte* Queue;
        public int AllDatabases;
        public byte* BrokerId;
    }

    internal struct Usage
    {
        public byte* MessageType;
        public byte* SentBy;
    }

    internal struct Value
    {
        public ValueType Kind;
        public long Integer;
        public Slice Bytes;
        public Id Id;
        public double Real;
    }

    internal struct Parameter
    {
        public byte* Name;
        public Value Value;
    }

    internal struct SqlOptions
    {
        public nuint Size;
        public Parameter* Parameters;
        public nuint ParameterCount;
        public delegate* unmanaged<void*, byte*, void> OnPrint;
        public void* Context;
        public delegate* unmanaged<void*, void> Release;
    }

    internal struct DialogOptions
    {
        public nuint Size;
        public byte* Contract;
        public Id Related;
        public Id Group;
        public double Lifetime;
        public byte* BrokerId;
        public int Encryption;
    }

    internal struct Outgoing
    {
        public nuint Size;
        public byte* MessageType;
        public bool IsText;
        public double Delay;
        public Header* Headers;
        public nuint HeaderCount;
        public Slice Key;
        public Slice DedupeId;
    }

    internal struct ReceiveOptions
    {
        public nuint Size;
        public ulong Top;
        public double Timeout;
        public Id Dialog;
        public Id Group;
    }

    [DllImport("dialogbroker")] internal static extern Status dialogbroker_activate(BrokerHandle @broker, byte* @queue, ActivateOptions* @options, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_work_finish(nint @work, byte* @failure);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_activation_stop(ActivationHandle @activation, [MarshalAs(UnmanagedType.U1)] bool @waits, nint @call);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_activation_free(nint @activation);
    [DllImport("dialogbroker"), SuppressGCTransition] internal static extern nuint dialogbroker_batch_count(nint @batch);
    [DllImport("dialogbroker"), SuppressGCTransition] internal static extern Message* dialogbroker_batch_get(nint @batch, nuint @index);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_batch_text(nint @batch, nuint @index, nint* @out);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_batch_free(nint @batch);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_open(byte* @path, Options* @options, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_open_for_testing(nint* @out);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_restore(byte* @backup, byte* @path, byte* @option, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_close(BrokerHandle @broker, nint @call);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_free(nint @broker);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_in_database(BrokerHandle @broker, byte* @database, nint* @out);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_database(BrokerHandle @broker, nint* @out);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_get(BrokerHandle @broker, byte* @table, Slice @key, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_peek(BrokerHandle @broker, byte* @queue, nuint @limit, [MarshalAs(UnmanagedType.U1)] bool @retained, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_get_stats(BrokerHandle @broker, byte* @queue, Stats* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_view(BrokerHandle @broker, byte* @name, nint* @out);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_quarantined(BrokerHandle @broker, byte* @queue, nuint @limit, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_dead_letters(BrokerHandle @broker, nuint @limit, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_retry(BrokerHandle @broker, Id* @messages, nuint @count, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_discard(BrokerHandle @broker, Id* @messages, nuint @count, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_purge(BrokerHandle @broker, byte* @queue, ulong* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_purge_dead_letters(BrokerHandle @broker, ulong* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_backup(BrokerHandle @broker, byte* @path, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_check(BrokerHandle @broker, CheckReport* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_now(BrokerHandle @broker, long* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_advance(BrokerHandle @broker, double @time, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_run_until_idle(BrokerHandle @broker, nuint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_diagnose(BrokerHandle @broker, byte* @from_service, byte* @to_service, byte* @contract, Id @dialog, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_salvage(byte* @damaged, byte* @path, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern nint dialogbroker_call_new(delegate* unmanaged<void*, Status, void> @completion, void* @context);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_call_cancel(nint @call);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_call_free(nint @call);
    [DllImport("dialogbroker")] internal static extern byte* dialogbroker_id_format(Id @id, byte* @text);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_id_parse(byte* @text, Id* @out);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_set_logger(delegate* unmanaged<void*, int, byte*, void> @logger, void* @context);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_connect(byte* @address, byte* @token, byte* @certificate, Options* @options, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_identity(BrokerHandle @broker, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_trust(BrokerHandle @broker, byte* @name, byte* @certificate, byte** @services, nuint @count, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_untrust(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_token(BrokerHandle @broker, byte* @name, byte* @rights, byte** @names, nuint @count, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_revoke_token(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_start_transport(BrokerHandle @broker, byte* @listen, [MarshalAs(UnmanagedType.U1)] bool @forward, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern byte* dialogbroker_transport_address(TransportHandle @transport);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_transport_stop(TransportHandle @transport, nint @call);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_transport_free(nint @transport);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_database(BrokerHandle @broker, byte* @name, DatabaseOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_alter_database(BrokerHandle @broker, byte* @name, DatabaseOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_message_type(BrokerHandle @broker, byte* @name, MessageTypeOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_alter_message_type(BrokerHandle @broker, byte* @name, MessageTypeOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_queue(BrokerHandle @broker, byte* @name, QueueOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_alter_queue(BrokerHandle @broker, byte* @name, QueueOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_service(BrokerHandle @broker, byte* @name, ServiceOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_alter_service(BrokerHandle @broker, byte* @name, ServiceOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_priority(BrokerHandle @broker, byte* @name, PriorityOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_alter_priority(BrokerHandle @broker, byte* @name, PriorityOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_route(BrokerHandle @broker, byte* @name, RouteOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_alter_route(BrokerHandle @broker, byte* @name, RouteOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_event_notification(BrokerHandle @broker, byte* @name, NotificationOptions* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_contract(BrokerHandle @broker, byte* @name, Usage* @usages, nuint @count, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_schema_collection(BrokerHandle @broker, byte* @name, byte* @schema, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_alter_schema_collection(BrokerHandle @broker, byte* @name, byte* @schema, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_create_topic(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_subscribe(BrokerHandle @broker, byte* @topic, byte* @service, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_unsubscribe(BrokerHandle @broker, byte* @topic, byte* @service, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_drop_database(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_drop_schema_collection(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_drop_message_type(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_drop_contract(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_drop_queue(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_drop_service(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_drop_priority(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_drop_route(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_drop_topic(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_drop_event_notification(BrokerHandle @broker, byte* @name, nint @call);
    [DllImport("dialogbroker")] internal static extern Slice dialogbroker_buffer_get(nint @buffer);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_buffer_free(nint @buffer);
    [DllImport("dialogbroker")] internal static extern nuint dialogbroker_rows_count(nint @rows);
    [DllImport("dialogbroker")] internal static extern byte* dialogbroker_rows_column(nint @rows, nuint @column);
    [DllImport("dialogbroker")] internal static extern Value* dialogbroker_rows_at(nint @rows, nuint @row, nuint @column);
    [DllImport("dialogbroker")] internal static extern Value* dialogbroker_rows_get(nint @rows, nuint @row, byte* @column);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_rows_free(nint @rows);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_cursor_next(CursorHandle @cursor, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_cursor_free(nint @cursor);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_execute(BrokerHandle @broker, byte* @sql, SqlOptions* @options, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_execute(TxHandle @tx, byte* @sql, SqlOptions* @options, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_activate_procedures(BrokerHandle @broker, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_procedures_until_idle(ProceduresHandle @procedures, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_procedures_stop(ProceduresHandle @procedures, nint @call);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_procedures_free(nint @procedures);
    [DllImport("dialogbroker")] internal static extern byte* dialogbroker_last_error();
    [DllImport("dialogbroker")] internal static extern int dialogbroker_last_error_number();
    [DllImport("dialogbroker")] internal static extern byte* dialogbroker_version();
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_begin(BrokerHandle @broker, nint* @out);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_begin_with(BrokerHandle @broker, double @lock_timeout, nint* @out);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_tx_free(nint @tx);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_in_database(TxHandle @tx, byte* @database, nint* @out);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_begin_dialog(TxHandle @tx, byte* @from_service, byte* @to_service, DialogOptions* @options, Id* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_send(TxHandle @tx, Id @dialog, Slice @body, Outgoing* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_send_many(TxHandle @tx, Id @dialog, Slice* @bodies, nuint @count, Outgoing* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_multicast(TxHandle @tx, Id* @dialogs, nuint @count, Slice @body, Outgoing* @options, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_post(TxHandle @tx, byte* @service, Slice @body, Outgoing* @options, bool* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_publish(TxHandle @tx, byte* @topic, Slice @body, Outgoing* @options, nuint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_receive(TxHandle @tx, byte* @queue, ReceiveOptions* @options, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_get_conversation_group(TxHandle @tx, byte* @queue, double @timeout, Id* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_move_conversation(TxHandle @tx, Id @dialog, Id @group, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_begin_timer(TxHandle @tx, Id @dialog, double @timeout, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_cancel_timer(TxHandle @tx, Id @dialog, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_end_conversation(TxHandle @tx, Id @dialog, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_end_conversation_with_error(TxHandle @tx, Id @dialog, int @code, byte* @description, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_end_conversation_with_cleanup(TxHandle @tx, Id @dialog, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_dialog(TxHandle @tx, Id @handle, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_dialogs(TxHandle @tx, Id @group, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_get(TxHandle @tx, byte* @table, Slice @key, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_put(TxHandle @tx, byte* @table, Slice @key, Slice @value, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_delete(TxHandle @tx, byte* @table, Slice @key, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_scan(TxHandle @tx, byte* @table, Slice @prefix, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_savepoint(TxHandle @tx, nint* @out, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_rollback_to(TxHandle @tx, SavepointHandle @savepoint, nint @call);
    [DllImport("dialogbroker")] internal static extern void dialogbroker_savepoint_free(nint @savepoint);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_commit(TxHandle @tx, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_rollback(TxHandle @tx, double @retry_after, byte* @reason, nint @call);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_cancel(TxHandle @tx);
    [DllImport("dialogbroker")] internal static extern Status dialogbroker_tx_conclude(TxHandle @tx, byte* @failure, bool* @out, nint @call);
    [DllImport("dialogbroker")] [return: MarshalAs(UnmanagedType.U1)] internal static extern bool dialogbroker_tx_committed(TxHandle @tx);
}
