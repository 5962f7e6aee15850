using System.Runtime.InteropServices;
using static DialogBroker.Arguments;
using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>Delegates as native handlers. No exception gets past these into the native library.</summary>
internal static class Handlers
{
    private static readonly AsyncLocal<bool> isInside = new();

    /// <summary>Whether an asynchronous handler is the caller, which must not wait for itself to finish.</summary>
    internal static bool IsInside => isInside.Value;

    internal static unsafe ActivateOptions Options(Delegate handler, int? maxReaders, int? top, TimeSpan? backoff)
    {
        ArgumentNullException.ThrowIfNull(handler);
        bool blocks = handler is Action<Transaction, IReadOnlyList<Message>>;
        return new ActivateOptions
        {
            Size = (nuint)sizeof(ActivateOptions),
            MaxReaders = Count(maxReaders),
            Top = Count(top),
            Backoff = Seconds(backoff),
            Handler = blocks ? &Handle : null,
            AsyncHandler = blocks ? null : &Start,
            Release = &Release,
            Context = (void*)GCHandle.ToIntPtr(GCHandle.Alloc(handler)),
        };
    }

    [UnmanagedCallersOnly]
    internal static unsafe void Release(void* context) => GCHandle.FromIntPtr((nint)context).Free();

    [UnmanagedCallersOnly]
    private static unsafe byte* Handle(void* context, nint lent, nint batch)
    {
        try
        {
            using var tx = Own(lent);
            ((Action<Transaction, IReadOnlyList<Message>>)GCHandle.FromIntPtr((nint)context).Target!)(tx, Results.Lent(batch));
            return null;
        }
        catch (Exception failure)
        {
            Reset();
            return Reason(Describe(failure));
        }
    }

    [UnmanagedCallersOnly]
    private static unsafe void Start(void* context, nint lent, nint batch, nint work)
    {
        var handler = (Func<Transaction, IReadOnlyList<Message>, Task>)GCHandle.FromIntPtr((nint)context).Target!;
        Task.Run(() => Run(handler, lent, batch, work));
    }

    private static async Task Run(Func<Transaction, IReadOnlyList<Message>, Task> handler, nint lent, nint batch, nint work)
    {
        string? reason = null;
        try
        {
            isInside.Value = true;
            using var tx = Own(lent);
            await handler(tx, Results.Lent(batch)).ConfigureAwait(false);
        }
        catch (Exception failure)
        {
            reason = Describe(failure);
        }
        unsafe
        {
            using var call = Call.Blocking();
            dialogbroker_work_finish(work, Reason(reason));
        }
    }

    /// <summary>A handler may keep its transaction too long, so it gets a handle of its own.</summary>
    private static unsafe Transaction Own(nint lent)
    {
        nint tx;
        using var borrowed = new TxHandle(lent, isLent: true);
        BrokerException.ThrowIfFailed(dialogbroker_tx_in_database(borrowed, null, &tx));
        return new Transaction(new TxHandle(tx));
    }

    private static string Describe(Exception failure)
    {
        try
        {
            return failure.ToString() ?? failure.GetType().Name;
        }
        catch
        {
            return failure.GetType().Name;
        }
    }
}
