using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>A running activation. It goes on until it is stopped or disposed, or its broker is closed.</summary>
public sealed partial class Activation : IDisposable, IAsyncDisposable
{
    private readonly ActivationHandle handle;

    internal Activation(nint pointer) => handle = new ActivationHandle(pointer);

    /// <summary>Takes no more messages, and waits for the handlers that are running.</summary>
    public void Stop()
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_activation_stop(handle, !Handlers.IsInside, call.Handle));
    }

    /// <inheritdoc/>
    public void Dispose()
    {
        if (!handle.IsClosed) Stop();
        handle.Dispose();
    }

    /// <inheritdoc/>
    public async ValueTask DisposeAsync()
    {
        if (!handle.IsClosed) await StopAsync().ConfigureAwait(false);
        handle.Dispose();
    }
}
