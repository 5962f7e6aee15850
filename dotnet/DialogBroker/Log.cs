using System.Diagnostics;
using System.Runtime.InteropServices;

namespace DialogBroker;

/// <summary>The broker's events: failed handlers, quarantined messages, recoveries and the like.</summary>
public static unsafe class Log
{
    static Log() => Native.dialogbroker_set_logger(&Forward, null);

    private static Action<TraceLevel, string>? listener;

    /// <summary>Sets what is told of each event, on a thread of the library's, or with null removes it.</summary>
    public static void SetLogger(Action<TraceLevel, string>? logger) => listener = logger;

    [UnmanagedCallersOnly]
    private static void Forward(void* context, int level, byte* message)
    {
        try
        {
            listener?.Invoke((TraceLevel)level, Results.Text(message)!);
        }
        catch (Exception failure)
        {
            Trace.TraceError($"the broker's logger threw {failure.GetType()}");
        }
    }
}
