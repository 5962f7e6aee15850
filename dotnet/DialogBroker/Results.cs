using System.Globalization;
using System.Runtime.InteropServices;
using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>C values as .NET values. A batch, buffer or table is copied and then freed.</summary>
internal static unsafe class Results
{
    /// <summary>Bodies share arrays of up to this size, since making one for each costs more than filling it.</summary>
    private const int SharedArrayBytes = 16 << 10;

    internal static string? Text(byte* text) => Marshal.PtrToStringUTF8((nint)text);

    internal static ReadOnlySpan<byte> Span(Slice slice) => new(slice.Data, (int)slice.Size);

    internal static Guid Guid(Id id) => new(new ReadOnlySpan<byte>(&id, 16), bigEndian: true);

    internal static Guid? OptionalGuid(Id id) => Guid(id) is var guid && guid != default ? guid : null;

    internal static DateTimeOffset Time(long microseconds) => DateTimeOffset.UnixEpoch.AddTicks(10 * microseconds);

    internal static T Choice<T>(string word) where T : struct, Enum => Enum.Parse<T>(word.Replace("_", ""), ignoreCase: true);

    internal static QueueStats Stats(Stats from) => new(
        (long)from.Ready, (long)from.InFlight, (long)from.Delayed, (long)from.Quarantined, (long)from.Blocked,
        (long)from.Bytes, from.OldestAge < 0 ? null : TimeSpan.FromSeconds(from.OldestAge), from.Enabled);

    internal static CheckResult Check(CheckReport from) => new((long)from.Rows, (long)from.Endpoints, (long)from.Messages);

    internal static byte[]? Bytes(nint buffer) =>
        Consume(buffer, &dialogbroker_buffer_free, static it => it == 0 ? null : Span(dialogbroker_buffer_get(it)).ToArray());

    internal static string String(nint buffer) => Arguments.Utf8.GetString(Bytes(buffer)!);

    internal static IReadOnlyList<Message> Messages(nint batch) => Consume(batch, &dialogbroker_batch_free, Lent);

    internal static IReadOnlyList<Message> Lent(nint batch)
    {
        var messages = new Message[dialogbroker_batch_count(batch)];
        Native.Message* previous = null;
        Message.Shared? shared = null;
        (byte[] bodies, int used) = ([], 0);
        for (int index = 0; index < messages.Length; index++)
        {
            var from = dialogbroker_batch_get(batch, (nuint)index);
            if (shared is null || !Message.Shared.Fits(previous, from)) shared = new(from);
            var body = Span(from->Body);
            if (body.Length > bodies.Length - used)
            {
                long likely = Math.Min((long)body.Length * (messages.Length - index), SharedArrayBytes);
                (bodies, used) = (new byte[Math.Max(body.Length, likely - likely % body.Length)], 0);
            }
            body.CopyTo(bodies.AsSpan(used));
            messages[index] = new Message(from, shared, new(bodies, used, body.Length));
            used += body.Length;
            previous = from;
        }
        return messages;
    }

    internal static IReadOnlyList<FailedMessage> Failed(nint batch) => Consume(batch, &dialogbroker_batch_free, static batch =>
        Lent(batch).Select((message, index) =>
        {
            var from = dialogbroker_batch_get(batch, (nuint)index);
            return new FailedMessage(message.Id, message, Text(from->Queue), Text(from->Reason)!, Time(from->FailedAt));
        }).ToArray());

    internal static Dictionary<string, string> Headers(Native.Message* from) =>
        new ReadOnlySpan<Header>(from->Headers, (int)from->HeaderCount).ToArray().ToDictionary(
            static header => Arguments.Utf8.GetString(Span(header.Name)),
            static header => Arguments.Utf8.GetString(Span(header.Value)));

    internal static IReadOnlyList<IReadOnlyDictionary<string, object?>> Rows(nint rows) =>
        Consume(rows, &dialogbroker_rows_free, static rows =>
        {
            List<string> columns = [];
            while (Text(dialogbroker_rows_column(rows, (nuint)columns.Count)) is { } name) columns.Add(name);
            var table = new IReadOnlyDictionary<string, object?>[dialogbroker_rows_count(rows)];
            for (int index = 0; index < table.Length; index++)
            {
                var row = new OrderedDictionary<string, object?>(columns.Count);
                foreach (string name in columns) row.Add(name, Cell(dialogbroker_rows_at(rows, (nuint)index, (nuint)row.Count)));
                table[index] = row;
            }
            return table;
        });

    internal static IReadOnlyList<Finding> Findings(nint rows) => [.. Rows(rows).Select(static row => new Finding(
        Choice<Severity>((string)row["level"]!), (string)row["code"]!, (string)row["cause"]!, (string?)row["fix"]))];

    internal static IReadOnlyList<DialogInfo> Dialogs(nint rows) => [.. Rows(rows).Select(static row => new DialogInfo(
        (Guid)row["handle"]!, (Guid)row["conversation_id"]!, (Guid)row["group"]!, Choice<DialogState>((string)row["state"]!),
        (bool)row["is_initiator"]!, (string)row["service"]!, (string)row["far_service"]!, (string)row["contract"]!,
        (int)(long)row["priority"]!, (string?)row["transmission_status"]))];

    internal static IReadOnlyList<KeyValuePair<byte[], byte[]>> Entries(nint rows) =>
        [.. Rows(rows).Select(static row => KeyValuePair.Create((byte[])row["key"]!, (byte[])row["value"]!))];

    private static object? Cell(Value* value) => value->Kind switch
    {
        Native.ValueType.TypeBool => value->Integer != 0,
        Native.ValueType.TypeInteger => value->Integer,
        Native.ValueType.TypeFloat => value->Real,
        Native.ValueType.TypeDecimal => decimal.Parse(Span(value->Bytes), CultureInfo.InvariantCulture),
        Native.ValueType.TypeText => Arguments.Utf8.GetString(Span(value->Bytes)),
        Native.ValueType.TypeBytes => Span(value->Bytes).ToArray(),
        Native.ValueType.TypeId => Guid(value->Id),
        Native.ValueType.TypeTime => Time(value->Integer),
        _ => null,
    };

    private static T Consume<T>(nint pointer, delegate*<nint, void> free, Func<nint, T> read)
    {
        try
        {
            return read(pointer);
        }
        finally
        {
            free(pointer);
        }
    }
}
