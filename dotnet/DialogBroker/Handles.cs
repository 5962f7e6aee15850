using System.Runtime.InteropServices;
using static DialogBroker.Native;

namespace DialogBroker;

/// <summary>Owns a native pointer, which is not freed while any call is using it.</summary>
internal abstract class Handle : SafeHandle
{
    protected Handle(nint pointer) : base(0, ownsHandle: true) => SetHandle(pointer);

    public override bool IsInvalid => handle == 0;

    protected abstract void Free();

    protected sealed override bool ReleaseHandle()
    {
        Free();
        return true;
    }
}

internal sealed class BrokerHandle(nint pointer) : Handle(pointer)
{
    protected override void Free() => dialogbroker_free(handle);
}

internal sealed class TxHandle(nint pointer, bool isLent = false) : Handle(pointer)
{
    protected override void Free() => dialogbroker_tx_free(isLent ? 0 : handle);
}

internal sealed class SavepointHandle(nint pointer) : Handle(pointer)
{
    protected override void Free() => dialogbroker_savepoint_free(handle);
}

internal sealed class CursorHandle(nint pointer) : Handle(pointer)
{
    protected override void Free() => dialogbroker_cursor_free(handle);
}

internal sealed class ActivationHandle(nint pointer) : Handle(pointer)
{
    protected override void Free() => dialogbroker_activation_free(handle);
}

internal sealed class TransportHandle(nint pointer) : Handle(pointer)
{
    protected override void Free() => dialogbroker_transport_free(handle);
}

internal sealed class ProceduresHandle(nint pointer) : Handle(pointer)
{
    protected override void Free() => dialogbroker_procedures_free(handle);
}
