// Runs one piece of work from C#, and prints what bench/work.py says that every driver prints.
using System.Diagnostics;
using DialogBroker;

(int batch, int workers, int size, int lanes) = (int.Parse(args[4]), int.Parse(args[5]), int.Parse(args[6]), int.Parse(args[7]));
var style = Enum.Parse<Style>(args[2].Replace("_", ""), ignoreCase: true);
byte[][] keys = [.. Enumerable.Range(0, lanes).Select(BitConverter.GetBytes)];
byte[][] bodies = [.. Enumerable.Repeat(new byte[size], batch)];
using var broker = Broker.Open(args[1]);
broker.CreateService("Shop");
broker.CreateService("Billing");
broker.CreateTopic("Sales");
broker.Subscribe("Sales", "Billing");

void Send(Transaction tx, Guid dialog, int round)
{
    if (style == Style.Reply) tx.Receive("Shop", batch);
    if (style == Style.SendMany) tx.SendMany(dialog, bodies);
    else for (int index = 0; index < batch; index++)
    {
        if (style == Style.Whole) dialog = tx.BeginDialog("Shop", "Billing");
        if (style == Style.Keyed) tx.Post("Billing", bodies[index], keys[(round * batch + index) % lanes]);
        else if (style == Style.Publish) tx.Publish("Sales", bodies[index]);
        else tx.Send(dialog, bodies[index]);
        if (style == Style.Whole) tx.EndConversation(dialog);
    }
}

int Receive(Transaction tx)
{
    int left = batch, bytes = 0;
    while (left > 0)
        foreach (var message in tx.Receive("Billing", style == Style.Whole ? 2 : left, Timeout.InfiniteTimeSpan))
        {
            if (message.Kind == MessageKind.EndDialog) tx.EndConversation(message.Dialog);
            else (left, bytes) = (left - 1, bytes + message.Body.Length);
            if (style != Style.Reply) continue;
            tx.Put("paid", BitConverter.GetBytes(left), message.Body);
            tx.Send(message.Dialog, "paid");
        }
    return bytes;
}

List<double> Drive(int rounds)
{
    var dialog = broker.Run(tx => tx.BeginDialog("Shop", "Billing"));
    List<double> times = [];
    for (int step = 0; step < 2 * rounds; step++)
    {
        long started = Stopwatch.GetTimestamp();
        using var tx = broker.BeginTransaction();
        if (step % 2 == 0) Send(tx, dialog, step / 2);
        else Trace.Assert(Receive(tx) == batch * size);
        tx.Commit();
        times.Add(Stopwatch.GetElapsedTime(started).TotalSeconds);
    }
    return times;
}

Drive(1);
// A process pays once for the first touch of its young heap, which can be as large as the processor's cache.
while (GC.CollectionCount(0) == 0) GC.KeepAlive(new byte[1024]);
var clock = Stopwatch.StartNew();
var each = await Task.WhenAll(Enumerable.Range(0, workers).Select(_ =>
    Task.Factory.StartNew(() => Drive(int.Parse(args[3]) / batch / workers), TaskCreationOptions.LongRunning)));
double seconds = clock.Elapsed.TotalSeconds;
double[] all = [.. each.SelectMany(times => times).Order()];
Console.WriteLine(FormattableString.Invariant($"{seconds} {all[all.Length / 2]} {all[all.Length * 99 / 100]}"));

enum Style { Send, SendMany, Keyed, Publish, Whole, Reply }
