namespace DialogBroker;

/// <summary>A body, key or value. Bytes, text and ids all convert to it; text is UTF-8.</summary>
public readonly ref struct Data
{
    internal readonly ReadOnlySpan<byte> Bytes;
    internal readonly bool IsGiven, IsText;

    private Data(ReadOnlySpan<byte> bytes, bool isText = false)
    {
        Bytes = bytes;
        (IsGiven, IsText) = (true, isText);
    }

    /// <summary>Bytes.</summary>
    public static implicit operator Data(ReadOnlySpan<byte> bytes) => new(bytes);

    /// <summary>Bytes.</summary>
    public static implicit operator Data(Span<byte> bytes) => new(bytes);

    /// <summary>Bytes.</summary>
    public static implicit operator Data(ReadOnlyMemory<byte> bytes) => new(bytes.Span);

    /// <summary>Bytes, or none.</summary>
    public static implicit operator Data(byte[]? bytes) => bytes is null ? default : new Data(bytes);

    /// <summary>Text, which reads back as the same text in every language, or none.</summary>
    public static implicit operator Data(string? text) => text is null ? default : new(Arguments.Utf8.GetBytes(text), true);

    /// <summary>An id, as it is printed.</summary>
    public static implicit operator Data(Guid id) => new(Arguments.Utf8.GetBytes(id.ToString()));

    internal unsafe Native.Slice At(byte* pinned) => new() { Data = pinned, Size = (nuint)Bytes.Length };
}
