namespace DialogBroker;

/// <summary>Work in the background. It goes on until it is stopped or disposed, or its broker is closed.</summary>
public abstract class Running : IDisposable, IAsyncDisposable
{
    private readonly Handle owned;

    private protected Running(Handle owned) => this.owned = owned;

    /// <summary>Stops it, and waits until it has.</summary>
    public abstract void Stop();

    /// <inheritdoc cref="Stop"/>
    public abstract Task StopAsync(CancellationToken cancellationToken = default);

    /// <inheritdoc/>
    public void Dispose()
    {
        using var handle = owned;
        if (!handle.IsClosed) Stop();
    }

    /// <inheritdoc/>
    public async ValueTask DisposeAsync()
    {
        using var handle = owned;
        if (!handle.IsClosed) await StopAsync().ConfigureAwait(false);
    }

    private protected T As<T>() where T : Handle => (T)owned;
}
