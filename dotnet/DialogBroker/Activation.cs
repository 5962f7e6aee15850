using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>A running activation.</summary>
public sealed partial class Activation : Running
{
    internal Activation(nint pointer) : base(new ActivationHandle(pointer)) { }

    /// <summary>Takes no more messages, and waits for the handlers that are running.</summary>
    public override void Stop()
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_activation_stop(As<ActivationHandle>(), !Handlers.IsInside, call.Handle));
    }
}
