using System.Globalization;
using System.Runtime.InteropServices;
using static DialogBroker.Arguments;
using static DialogBroker.Native;
using Kind = DialogBroker.Native.ValueType;

namespace DialogBroker;

/// <summary>A T-SQL script as the native library takes it.</summary>
internal static unsafe class Scripts
{
    internal static SqlOptions Options(IReadOnlyDictionary<string, object?>? parameters, Action<string>? onPrint) => new()
    {
        Size = (nuint)sizeof(SqlOptions),
        Parameters = Array(parameters, static given => new Parameter { Name = Text(given.Key), Value = ToValue(given.Value) }),
        ParameterCount = (nuint)(parameters?.Count ?? 0),
        OnPrint = onPrint is null ? null : &Print,
        Release = onPrint is null ? null : &Handlers.Release,
        Context = onPrint is null ? null : (void*)GCHandle.ToIntPtr(GCHandle.Alloc(onPrint)),
    };

    /// <summary>Reads and frees the cursor of a script's result sets, none of which takes any waiting.</summary>
    internal static IReadOnlyList<IReadOnlyList<IReadOnlyDictionary<string, object?>>> Read(nint pointer)
    {
        using var cursor = new CursorHandle(pointer);
        for (List<IReadOnlyList<IReadOnlyDictionary<string, object?>>> sets = []; ;)
        {
            nint rows;
            BrokerException.ThrowIfFailed(dialogbroker_cursor_next(cursor, &rows, 0));
            if (rows == 0) return sets;
            sets.Add(Results.Rows(rows));
        }
    }

    private static Value ToValue(object? value) => value switch
    {
        null or DBNull => default,
        bool flag => new() { Kind = Kind.TypeBool, Integer = flag ? 1 : 0 },
        byte or sbyte or short or ushort or int or uint or long => new() { Kind = Kind.TypeInteger, Integer = Convert.ToInt64(value) },
        float or double => new() { Kind = Kind.TypeFloat, Real = Convert.ToDouble(value) },
        decimal or ulong => new() { Kind = Kind.TypeDecimal, Bytes = Copy(Convert.ToString(value, CultureInfo.InvariantCulture)!) },
        string text => new() { Kind = Kind.TypeText, Bytes = Copy(text) },
        byte[] bytes => new() { Kind = Kind.TypeBytes, Bytes = Copy((Data)bytes) },
        Guid id => new() { Kind = Kind.TypeId, Id = ToId(id) },
        DateTimeOffset time => new() { Kind = Kind.TypeTime, Integer = (time - DateTimeOffset.UnixEpoch).Ticks / 10 },
        _ => throw new InvalidArgumentException($"a parameter cannot be a {value.GetType().Name}"),
    };

    [UnmanagedCallersOnly]
    private static void Print(void* context, byte* text)
    {
        try
        {
            ((Action<string>)GCHandle.FromIntPtr((nint)context).Target!)(Results.Text(text)!);
        }
        catch
        {
            // It must not unwind into the library, and printing is no reason to fail a script.
        }
    }
}
