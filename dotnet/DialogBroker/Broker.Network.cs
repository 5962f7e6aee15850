using static DialogBroker.Arguments;
using static DialogBroker.Native;

namespace DialogBroker;

// Other stores, and remote clients.
public sealed unsafe partial class Broker
{
    /// <summary>Uses the store that a transport serves at host:port. The certificate is that store's identity.</summary>
    public static Broker Connect(
        string address, string token, string certificate, string? database = null, Durability? durability = null,
        TimeSpan? timeout = null)
    {
        using var call = Call.Blocking();
        var options = new Options
        {
            Size = (nuint)sizeof(Options),
            Database = Text(database),
            Durability = Word(durability),
            OwnerTimeout = Seconds(timeout),
        };
        var status = dialogbroker_connect(Text(address), Text(token), Text(certificate), &options, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint broker) => new Broker(broker));
    }

    /// <summary>The store's public certificate, as PEM. Other stores trust it, and clients pin it.</summary>
    public string Identity()
    {
        using var call = Call.Blocking();
        var status = dialogbroker_identity(handle, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint text) => Results.String(text));
    }

    /// <summary>Accepts the store with this certificate, and lets it send to some services or to all.</summary>
    public void Trust(string name, string certificate, IReadOnlyCollection<string>? services = null)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_trust(handle, Text(name), Text(certificate), Texts(services), (nuint)(services?.Count ?? 0), call.Handle));
    }

    /// <summary>Stops accepting a store, at once. Messages for it wait.</summary>
    public void Untrust(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_untrust(handle, Text(name), call.Handle));
    }

    /// <summary>Makes a token for remote clients, and returns its secret. Limited rights cover only the names given.</summary>
    public string CreateToken(string name, Rights rights, IReadOnlyCollection<string>? names = null)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_create_token(
            handle, Text(name), Word<Rights>(rights), Texts(names), (nuint)(names?.Count ?? 0), call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint text) => Results.String(text));
    }

    /// <summary>Refuses a token from its next request on.</summary>
    public void RevokeToken(string name)
    {
        using var call = Call.Blocking();
        call.Finish(dialogbroker_revoke_token(handle, Text(name), call.Handle));
    }

    /// <summary>Carries messages to and from other stores. It can be reached only if it is told where to listen.</summary>
    public Transport StartTransport(string? listen = null, bool forward = false)
    {
        using var call = Call.Blocking();
        var status = dialogbroker_start_transport(handle, Text(listen), forward, call.Out<nint>(), call.Handle);
        return call.Finish(status, static (nint transport) => new Transport(transport));
    }
}
