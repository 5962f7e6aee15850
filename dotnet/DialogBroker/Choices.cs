namespace DialogBroker;

/// <summary>When a commit returns.</summary>
public enum Durability
{
    /// <summary>Once it is on disk.</summary>
    Full,
    /// <summary>Once it is written. It survives a killed process, and power loss may undo the last 50 ms.</summary>
    Delayed,
}

/// <summary>What a message type demands of a body.</summary>
public enum Validation
{
    /// <summary>Nothing.</summary>
    None,
    /// <summary>That there is none.</summary>
    Empty,
    /// <summary>That it is XML.</summary>
    WellFormedXml,
    /// <summary>That it is XML which satisfies a schema.</summary>
    ValidXml,
}

/// <summary>Which side of a dialog may send a message type.</summary>
public enum SentBy
{
    /// <summary>The side that began the dialog.</summary>
    Initiator,
    /// <summary>The other side.</summary>
    Target,
    /// <summary>Either side.</summary>
    Any,
}

/// <summary>What a queue does about messages that keep being rolled back.</summary>
public enum Poison
{
    /// <summary>Sets the message aside. Its dialog or key waits, and everything else flows.</summary>
    Quarantine,
    /// <summary>Switches the queue off, as SQL Server does.</summary>
    Disable,
    /// <summary>Nothing.</summary>
    Off,
}

/// <summary>A change to the broker of a database.</summary>
public enum BrokerOption
{
    /// <summary>Delivers messages, keeping the broker id and every dialog.</summary>
    EnableBroker,
    /// <summary>Holds every message in the transmission queue.</summary>
    DisableBroker,
    /// <summary>Takes a new broker id and erases every dialog with its messages.</summary>
    NewBroker,
    /// <summary>Fails every dialog with Error -9719.</summary>
    ErrorBrokerConversations,
}

/// <summary>What a message is.</summary>
public enum MessageKind
{
    /// <summary>Sent by a program.</summary>
    Application,
    /// <summary>The other side has ended the dialog.</summary>
    EndDialog,
    /// <summary>The dialog has failed.</summary>
    Error,
    /// <summary>This side's timer has run out.</summary>
    Timer,
}

/// <summary>Where a message stands.</summary>
public enum MessageStatus
{
    /// <summary>It can be received, or has just been.</summary>
    Ready,
    /// <summary>It waits for a delay, its own or that of an earlier message.</summary>
    Delayed,
    /// <summary>It is quarantined, or waits behind a message that is.</summary>
    Quarantined,
    /// <summary>It was received, and the queue retains it.</summary>
    Received,
    /// <summary>It was sent, and the queue retains a copy.</summary>
    Sent,
    /// <summary>It is a dead letter.</summary>
    Dead,
}

/// <summary>The state of one side of a dialog.</summary>
public enum DialogState
{
    /// <summary>Begun, with nothing sent yet.</summary>
    StartedOutbound,
    /// <summary>Open in both directions.</summary>
    Conversing,
    /// <summary>The other side has ended.</summary>
    DisconnectedInbound,
    /// <summary>This side has ended, and some of its messages are not delivered yet.</summary>
    DisconnectedOutbound,
    /// <summary>The dialog has failed.</summary>
    Error,
}

/// <summary>What a remote client may do.</summary>
public enum Rights
{
    /// <summary>Look at anything, and change nothing.</summary>
    ReadOnly,
    /// <summary>Use only some queues, services, topics and tables.</summary>
    Limited,
    /// <summary>Anything but write a backup on the store's machine.</summary>
    Full,
}

/// <summary>How much a finding matters.</summary>
public enum Severity
{
    /// <summary>Messages are stuck or have failed.</summary>
    Error,
    /// <summary>Something needs a look.</summary>
    Warning,
    /// <summary>Nothing is wrong.</summary>
    Info,
}
