using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>The activation procedures of a store, running.</summary>
public sealed partial class Procedures : Running
{
    internal Procedures(nint pointer) : base(new ProceduresHandle(pointer)) { }

    /// <summary>Waits until the procedures have done the work that is ready.</summary>
    public void UntilIdle()
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_procedures_until_idle(As<ProceduresHandle>(), call.Handle));
    }

    /// <summary>Interrupts the procedures. What they have not committed goes back, with no strike.</summary>
    public override void Stop()
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_procedures_stop(As<ProceduresHandle>(), call.Handle));
    }
}
