using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>A running transport.</summary>
public sealed unsafe partial class Transport : Running
{
    internal Transport(nint pointer) : base(new TransportHandle(pointer)) =>
        Address = Results.Text(dialogbroker_transport_address(As<TransportHandle>()));

    /// <summary>The host and port where it listens for TCP, if it does.</summary>
    public string? Address { get; }

    /// <summary>Hangs up on every store and client. What is not acknowledged stays in the transmission queue.</summary>
    public override void Stop()
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_transport_stop(As<TransportHandle>(), call.Handle));
    }
}
