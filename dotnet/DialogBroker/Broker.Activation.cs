using static DialogBroker.Arguments;
using static DialogBroker.Native;

namespace DialogBroker;

public sealed unsafe partial class Broker
{
    /// <summary>Runs a handler for a queue's messages, on threads of its own. It commits by returning, and rolls back by throwing.</summary>
    public Activation Activate(
        string queue, Action<Transaction, IReadOnlyList<Message>> handler, int? maxReaders = null,
        int? top = null, TimeSpan? backoff = null)
    {
        using var call = Call.Blocking();
        byte* name = Text(queue);
        var options = Handlers.Options(handler, maxReaders, top, backoff);
        var status = dialogbroker_activate(handle, name, &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint activation) => new Activation(activation));
    }

    /// <summary>Runs an asynchronous handler for a queue's messages, on the thread pool.</summary>
    public Activation Activate(
        string queue, Func<Transaction, IReadOnlyList<Message>, Task> handler, int? maxReaders = null,
        int? top = null, TimeSpan? backoff = null)
    {
        using var call = Call.Blocking();
        byte* name = Text(queue);
        var options = Handlers.Options(handler, maxReaders, top, backoff);
        var status = dialogbroker_activate(handle, name, &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint activation) => new Activation(activation));
    }
}
