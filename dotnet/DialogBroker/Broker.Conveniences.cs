using System.Runtime.CompilerServices;

namespace DialogBroker;

// What is built from several native calls.
public sealed partial class Broker
{
    /// <summary>Runs work in a transaction and commits. After a deadlock or a takeover it is run again.</summary>
    public T Run<T>(Func<Transaction, T> work)
    {
        // Committing before the task had finished would lose what it did.
        if (typeof(T).IsAssignableTo(typeof(Task)) || typeof(T).Name.StartsWith(nameof(ValueTask), StringComparison.Ordinal))
            throw new InvalidArgumentException("asynchronous work needs RunAsync");
        while (true)
        {
            using var tx = BeginTransaction();
            T result;
            try
            {
                result = work(tx);
            }
            catch (Exception failure)
            {
                if (failure is OperationCanceledException) tx.Cancel();
                if (tx.Conclude(failure)) throw;
                continue;
            }
            if (tx.Conclude(null)) return result;
        }
    }

    /// <inheritdoc cref="Run{T}"/>
    public void Run(Action<Transaction> work) => Run(tx =>
    {
        work(tx);
        return true;
    });

    /// <inheritdoc cref="Run{T}"/>
    public async Task<T> RunAsync<T>(Func<Transaction, Task<T>> work, CancellationToken cancellationToken = default)
    {
        while (true)
        {
            cancellationToken.ThrowIfCancellationRequested();
            using var tx = BeginTransaction();
            T result;
            try
            {
                result = await work(tx);
                cancellationToken.ThrowIfCancellationRequested();
            }
            catch (Exception failure)
            {
                if (failure is OperationCanceledException) tx.Cancel();
                if (await tx.ConcludeAsync(failure)) throw;
                continue;
            }
            if (await tx.ConcludeAsync(null)) return result;
        }
    }

    /// <inheritdoc cref="Run{T}"/>
    public Task RunAsync(Func<Transaction, Task> work, CancellationToken cancellationToken = default) => RunAsync(async tx =>
    {
        await work(tx).ConfigureAwait(false);
        return true;
    }, cancellationToken);

    /// <summary>The rows of a catalog view, such as "conversation_endpoints" or "transmission_queue".</summary>
    public IEnumerable<IReadOnlyDictionary<string, object?>> View(string name)
    {
        using var cursor = OpenView(name);
        while (cursor.Next() is { } page)
            foreach (var row in page) yield return row;
    }

    /// <inheritdoc cref="View"/>
    public async IAsyncEnumerable<IReadOnlyDictionary<string, object?>> ViewAsync(
        string name, [EnumeratorCancellation] CancellationToken cancellationToken = default)
    {
        using var cursor = OpenView(name);
        while (await cursor.NextAsync(cancellationToken).ConfigureAwait(false) is { } page)
            foreach (var row in page) yield return row;
    }

    /// <inheritdoc/>
    public void Dispose()
    {
        using var owned = handle;
        if (closesOnDispose && !handle.IsClosed) Close();
    }

    /// <inheritdoc/>
    public async ValueTask DisposeAsync()
    {
        using var owned = handle;
        if (closesOnDispose && !handle.IsClosed) await CloseAsync().ConfigureAwait(false);
    }
}
