using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>Tables that come one after another.</summary>
internal sealed unsafe partial class Cursor(nint pointer) : IDisposable
{
    private readonly CursorHandle handle = new(pointer);

    /// <summary>The next table, or null after the last.</summary>
    internal IReadOnlyList<IReadOnlyDictionary<string, object?>>? Next()
    {
        using var call = Call.Blocking();
        var status = dialogbroker_cursor_next(handle, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint rows) => rows == 0 ? null : Results.Rows(rows));
    }

    public void Dispose() => handle.Dispose();
}
