namespace DialogBroker;

/// <summary>Why a dialog failed. A positive code is an application's; a negative one is the broker's.</summary>
public sealed record DialogError(int Code, string Description);

/// <summary>The state of a queue. Each message in it is in exactly one of the first five counts.</summary>
public sealed record QueueStats(
    long Ready, long InFlight, long Delayed, long Quarantined, long Blocked, long Bytes, TimeSpan? OldestAge, bool Enabled);

/// <summary>One side of a dialog. The transmission status says why its messages wait, if they do.</summary>
public sealed record DialogInfo(
    Guid Handle, Guid ConversationId, Guid Group, DialogState State, bool IsInitiator, string Service, string FarService,
    string Contract, int Priority, string? TransmissionStatus);

/// <summary>A quarantined message or a dead letter.</summary>
public sealed record FailedMessage(Guid Id, Message Message, string? Queue, string Reason, DateTimeOffset FailedAt);

/// <summary>What a successful check went through.</summary>
public sealed record CheckResult(long Rows, long Endpoints, long Messages);

/// <summary>Something that a diagnosis has found: its kind, its cause in plain words, and a command that fixes it.</summary>
public sealed record Finding(Severity Level, string Code, string Cause, string? Fix);
