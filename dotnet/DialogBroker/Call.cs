using System.Runtime.InteropServices;
using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>
/// A native call that blocks. Each method that starts with one gets a Task form, which tools/csharp.py makes by putting
/// an <see cref="AsyncCall"/> in its place.
/// </summary>
internal readonly unsafe ref struct Call
{
    internal const int OutputSize = 128;

    [ThreadStatic] private static byte[]? output;

    internal static Call Blocking() => default;

    internal nint Handle => 0;

    internal T* Out<T>() where T : unmanaged =>
        (T*)Marshal.UnsafeAddrOfPinnedArrayElement(output ??= GC.AllocateArray<byte>(OutputSize, pinned: true), 0);

    internal void Finish(Status status) => BrokerException.ThrowIfFailed(status);

    internal T Finish<TOut, T>(Status status, Func<TOut, T> read) where TOut : unmanaged
    {
        Finish(status);
        return read(*Out<TOut>());
    }

    public void Dispose() => Arguments.Reset();
}

/// <summary>A native call that completes a task, and holds no thread until then.</summary>
internal sealed unsafe class AsyncCall : IDisposable
{
    private readonly CancellationToken token;
    private readonly CancellationTokenRegistration registration;
    private readonly GCHandle self;
    private readonly void* output = NativeMemory.Alloc(Call.OutputSize);
    // The completion may come before the function that started the call has returned.
    private readonly TaskCompletionSource<Exception?> outcome = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private bool hasStarted;

    internal AsyncCall(CancellationToken token)
    {
        (this.token, self) = (token, GCHandle.Alloc(this));
        Handle = dialogbroker_call_new(&Complete, (void*)GCHandle.ToIntPtr(self));
        registration = token.UnsafeRegister(static call => dialogbroker_call_cancel(((AsyncCall)call!).Handle), this);
    }

    internal nint Handle { get; }

    internal T* Out<T>() where T : unmanaged => (T*)output;

    internal Task Finish(Status status) => Finish(status, static (byte _) => true);

    internal Task<T> Finish<TOut, T>(Status status, Func<TOut, T> read) where TOut : unmanaged
    {
        hasStarted = true;
        if (status != Status.Pending) Settle(status);
        return Outcome.Of(outcome.Task, () => read(*Out<TOut>()), Free);
    }

    public void Dispose()
    {
        Arguments.Reset();
        if (!hasStarted) Free();
    }

    private void Settle(Status status) =>
        outcome.SetResult(status == Status.Cancelled ? new OperationCanceledException(token) : BrokerException.Of(status));

    private void Free()
    {
        registration.Dispose();
        dialogbroker_call_free(Handle);
        NativeMemory.Free(output);
        self.Free();
    }

    [UnmanagedCallersOnly]
    private static void Complete(void* context, Status status) =>
        ((AsyncCall)GCHandle.FromIntPtr((nint)context).Target!).Settle(status);
}

/// <summary>The part of <see cref="AsyncCall"/> that awaits, which unsafe code may not.</summary>
file static class Outcome
{
    internal static async Task<T> Of<T>(Task<Exception?> outcome, Func<T> read, Action free)
    {
        try
        {
            return await outcome.ConfigureAwait(false) is { } failure ? throw failure : read();
        }
        finally
        {
            free();
        }
    }
}
