using System.Diagnostics;
using System.Runtime.CompilerServices;
using DialogBroker;

static class Promises
{
    static readonly TimeSpan Long = TimeSpan.FromSeconds(30);

    static void Expect(bool holds, [CallerArgumentExpression(nameof(holds))] string claim = "")
    {
        if (!holds) throw new Exception($"expected {claim}");
    }

    static async Task<T> Throws<T>(Func<Task> work) where T : Exception
    {
        try
        {
            await work();
        }
        catch (T thrown)
        {
            return thrown;
        }
        throw new Exception($"expected {typeof(T)}");
    }

    static T Throws<T>(Action work) where T : Exception => Throws<T>(() => Task.Run(work)).Result;

    static Guid Order(Broker broker, params string[] bodies) => broker.Run(tx =>
    {
        var dialog = tx.BeginDialog("Shop", "Billing");
        tx.SendMany(dialog, bodies);
        return dialog;
    });

    static IReadOnlyList<Message> Take(Broker broker, string queue) => broker.Run(tx => tx.Receive(queue, 1000, Long));

    public static async Task ARemoteClientRunsAScriptWithParameters(Broker broker)
    {
        await using var transport = await broker.StartTransportAsync("127.0.0.1:0");
        using var procedures = broker.ActivateProcedures();
        await using var remote = await Broker.ConnectAsync(transport.Address!, broker.CreateToken("test", Rights.Full), broker.Identity());
        object?[] values = [null, true, 7L, 0.5, 12.50m, "it's 🫖", Guid.NewGuid(), DateTimeOffset.UnixEpoch.AddDays(9)];
        foreach (object? value in values)
            Expect(Equals((await remote.ExecuteAsync("SELECT @v AS v", new Dictionary<string, object?> { ["v"] = value }))[0][0]["v"], value));
        List<string> printed = [];
        remote.Run(tx => tx.Execute("ALTER QUEUE Shop WITH STATUS = OFF; PRINT 'off'", onPrint: printed.Add));
        Expect(printed is ["off"] && remote.Diagnose() is [{ Code: "disabled_queue", Level: Severity.Error }]);
        Expect(Throws<SqlException>(() => remote.Execute("THROW 50001, 'no', 1")).Number == 50001);
        broker.RevokeToken("test");
        Throws<DeniedException>(() => remote.Stats("Shop"));
    }

    public static void APostComesFromAStoreThatIsTrusted(Broker broker)
    {
        using var far = Broker.Open("far.broker");
        broker.Trust("far", far.Identity(), ["Billing"]);
        far.Trust("near", broker.Identity());
        using var listening = broker.StartTransport("127.0.0.1:0");
        far.CreateRoute("near", $"tcp://{listening.Address}", "Billing");
        using var calling = far.StartTransport();
        far.Run(tx => tx.Post("Billing", "teapot"));
        Expect(Take(broker, "Billing") is [{ Text: "teapot", Peer: "far" }]);
        broker.Untrust("far");
        Throws<NotFoundException>(() => broker.Untrust("far"));
    }

    public static async Task AMessageOutlastsABackupARestoreAndASalvage(Broker broker)
    {
        Order(broker, "kept");
        await broker.BackupAsync("backup.broker");
        Broker.Restore("backup.broker", "restored.broker");
        Expect(await Broker.SalvageAsync("restored.broker", "salvaged.broker") is []);
        using var salvaged = Broker.Open("salvaged.broker");
        Expect(salvaged.Check().Messages == 1 && Take(salvaged, "Billing") is [{ Text: "kept" }]);
    }

    public static void EachLimitCanBeReachedAndNotPassed(Broker broker)
    {
        broker.CreateMessageType("xml", Validation.WellFormedXml);
        broker.CreateContract("xml", new Dictionary<string, SentBy> { ["xml"] = SentBy.Any });
        using var tx = broker.BeginTransaction();
        Guid Begun(string? contract = null) => tx.BeginDialog("Shop", "Billing", contract);
        string Repeated(string text, long count) => string.Concat(Enumerable.Repeat(text, (int)count));
        void Limit(long limit, Action<long> attempt) => Refused<LimitException>(limit, attempt);
        void Refused<T>(long limit, Action<long> attempt) where T : Exception
        {
            attempt(limit);
            Throws<T>(() => attempt(limit + 1));
        }
        Limit(256 << 20, size => tx.Send(Begun(), new byte[size]));
        Limit(256 << 20, size => tx.Put("t", "k", new byte[size]));
        Limit(4096, size => tx.Put("t", new byte[size], ""));
        Limit(4096, size => tx.Post("Billing", key: new byte[size]));
        Limit(4096, size => tx.Post("Billing", dedupeId: new byte[size]));
        Limit(65536, size => tx.Post("Billing", headers: new Dictionary<string, string> { [Repeated("h", size)] = "" }));
        Limit(int.MaxValue, size => tx.Post("Billing", delay: TimeSpan.FromSeconds(size)));
        Refused<InvalidArgumentException>(int.MaxValue - 1, size => tx.BeginTimer(Begun(), TimeSpan.FromSeconds(size)));
        Refused<InvalidArgumentException>(int.MaxValue, size => tx.BeginDialog("Shop", "Billing", lifetime: TimeSpan.FromSeconds(size)));
        Limit(128, size => tx.Put(Repeated("é", size), "k", ""));
        Limit(256, size => tx.BeginDialog("Shop", Repeated("é", size)));
        Limit(3000, size => tx.EndConversationWithError(Begun(), 1, Repeated("é", size)));
        Refused<ValidationException>(128, size => tx.Send(Begun("xml"), Repeated("<a>", size) + Repeated("</a>", size), "xml"));
        // Three of the largest bodies fit in a transaction, and a fourth does not.
        Limit(3, _ => tx.Send(Begun(), new byte[256 << 20]));
    }

    public static void AMessageArrivesWithAllThatWasSentAndOutlivesItsTransaction(Broker broker)
    {
        var headers = new Dictionary<string, string> { ["trace"] = "a\0é" };
        Expect(broker.Run(tx => tx.Post("Billing", "größe 🫖", key: "", headers: headers, dedupeId: Guid.Empty)));
        Expect(!broker.Run(tx => tx.Post("Billing", stackalloc byte[3], dedupeId: Guid.Empty)));
        var message = Take(broker, "Billing").Single();
        GC.Collect();
        Expect(message is { Text: "größe 🫖", Key.Length: 0, Attempts: 1, Status: MessageStatus.Ready, FarService: null });
        Expect(message.Headers.SequenceEqual(headers) && (broker.Now() - message.SentAt).Duration() < Long);
    }

    public static void DisposingWithoutACommitRollsBackAndASavepointUndoesPart(Broker broker)
    {
        string[] bodies = [.. Enumerable.Range(0, 500).Select(number => new string('x', number))];
        var dialog = Order(broker, bodies);
        using (var tx = broker.BeginTransaction()) tx.Receive("Billing");
        using (var tx = broker.BeginTransaction())
        {
            var messages = tx.Receive("Billing", top: 1000);
            Expect(messages[0].Attempts == 2 && messages.Select(message => message.Text).SequenceEqual(bodies));
            Expect(messages.Index().All(it => it.Item.Sequence == it.Index && it.Item.QueuingOrder == messages[0].QueuingOrder + it.Index));
            Expect(messages.DistinctBy(message => message.Id).Count() == bodies.Length);
            tx.Put("t", "a", "kept");
            using var point = tx.Savepoint();
            tx.Put("t", "b", "undone");
            tx.RollbackTo(point);
            Expect(tx.Scan("t").Single().Value.SequenceEqual("kept"u8) && tx.Get("t", "b") is null);
            tx.EndConversationWithError(messages[0].Dialog, 17, "no stock");
            tx.Commit();
        }
        Expect(Take(broker, "Shop") is [{ Error: { Code: 17 }, Kind: MessageKind.Error } error] && error.Text.StartsWith("<?xml"));
        Expect(broker.Run(tx => tx.Dialog(dialog)).State == DialogState.Error);
        Expect(broker.View("conversation_endpoints").Single()["conversation_handle"]!.Equals(dialog));
    }

    public static void BadInputIsATypedException(Broker broker)
    {
        broker.CreateMessageType("xml", Validation.WellFormedXml);
        broker.CreateContract("c", new Dictionary<string, SentBy> { ["xml"] = SentBy.Initiator });
        broker.AlterService("Billing", contracts: ["c"]);
        var tx = broker.BeginTransaction();
        Expect(Throws<NotFoundException>(() => tx.Post("Biling")).Number == 8423);
        Throws<ValidationException>(() => tx.Post("Billing", "<a>", messageType: "xml"));
        Throws<ContractException>(() => tx.Post("Billing"));
        Throws<InvalidArgumentException>(() => tx.Put("a\0b", "key", "value"));
        Throws<InvalidArgumentException>(() => tx.BeginDialog("Shop", "Billing", lifetime: TimeSpan.Zero));
        Throws<InvalidArgumentException>(() => tx.Receive("Billing", dialog: Guid.Empty));
        Throws<InvalidArgumentException>(() => { broker.Run(async _ => await Task.Yield()); });
        Throws<LimitException>(() => tx.Put("t", new byte[4097], "value"));
        tx.Commit();
        Throws<ClosedException>(() => tx.Receive("Billing"));
        tx.Dispose();
        Throws<ObjectDisposedException>(() => tx.Receive("Billing"));
    }

    public static async Task AThousandWaitsHoldNoThreadsAndCancellingLosesNothing(Broker broker)
    {
        using var cancellation = new CancellationTokenSource();
        var waits = Enumerable.Range(0, 1000)
            .Select(_ => broker.RunAsync(tx => tx.ReceiveAsync("Billing", 1, Timeout.InfiniteTimeSpan, cancellationToken: cancellation.Token)))
            .ToList();
        Expect(Process.GetCurrentProcess().Threads.Count < 100);
        broker.Run(tx => Enumerable.Range(0, 500).Count(number => tx.Post("Billing", $"{number}")));
        cancellation.Cancel();
        await Throws<OperationCanceledException>(() => Task.WhenAll(waits));
        var seen = waits.Where(wait => wait.IsCompletedSuccessfully).SelectMany(wait => wait.Result);
        var all = seen.Concat(await broker.PeekAsync("Billing", 1000)).ToList();
        Expect(all.All(message => message.Attempts == 1));
        Expect(all.Select(message => int.Parse(message.Text)).Order().SequenceEqual(Enumerable.Range(0, 500)));
    }

    public static async Task WorkThatIsCancelledBeforeItsCommitLeavesNothing(Broker broker)
    {
        using var cancellation = new CancellationTokenSource();
        await Throws<OperationCanceledException>(() => broker.RunAsync(async tx =>
        {
            await tx.PostAsync("Billing", "never");
            cancellation.Cancel();
        }, cancellation.Token));
        Expect(broker.Peek("Billing").Count == 0);
    }

    public static async Task ClosingEndsAWait(Broker broker)
    {
        using var tx = broker.BeginTransaction();
        var wait = tx.ReceiveAsync("Billing", timeout: Long);
        await broker.CloseAsync();
        await Throws<ClosedException>(() => wait);
    }

    public static async Task AnExceptionInAHandlerRollsBackAndIsLogged(Broker broker)
    {
        var quarantined = new TaskCompletionSource();
        Log.SetLogger((level, text) => _ = level == TraceLevel.Warning && text.Contains("quarantined") && quarantined.TrySetResult());
        using var activation = broker.Activate("Billing", backoff: TimeSpan.Zero, handler: void (tx, messages) =>
        {
            tx.Put("t", "key", "value");
            throw new InvalidOperationException("out of \0 \ud800 stock");
        });
        Order(broker, "teapot");
        await quarantined.Task.WaitAsync(Long);
        Expect(broker.Quarantined("Billing").Single().Reason.Contains("InvalidOperationException: out of"));
        Expect(broker.Get("t", "key") is null && broker.Stats("Billing").Quarantined == 1);
    }

    public static async Task AnAsynchronousHandlerCommitsWhenItsTaskEndsAndCanStopItself(Broker broker)
    {
        Activation? activation = null;
        activation = await broker.ActivateAsync("Billing", backoff: TimeSpan.Zero, handler: async (tx, messages) =>
        {
            await Task.Delay(5);
            await tx.SendAsync(messages[0].Dialog, $"attempt {messages[0].Attempts}");
            if (messages[0].Attempts == 1) throw new TimeoutException();
            await activation!.StopAsync();
        });
        Order(broker, "teapot");
        Expect(Take(broker, "Shop").Single().Text == "attempt 2");
        await activation.DisposeAsync();
    }

    public static void ABrokerForTestingRunsHandlersOnItsOwnClock(Broker _)
    {
        using var broker = Broker.OpenForTesting();
        broker.CreateService("Mail");
        using var activation = broker.Activate("Mail", (tx, messages) => tx.Put("sent", messages[0].Body, "yes"));
        broker.Run(tx => tx.Post("Mail", "reminder", delay: TimeSpan.FromDays(1)));
        Expect(broker.RunUntilIdle() == 0);
        broker.Advance(TimeSpan.FromDays(1));
        Expect(broker.RunUntilIdle() == 1 && broker.Get("sent", "reminder") is not null);
    }
}
