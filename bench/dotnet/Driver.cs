// Runs one piece of work from C#, and prints what bench/work.py says that every driver prints.
using System.Diagnostics;
using DialogBroker;

(int batch, int workers, int size) = (int.Parse(args[4]), int.Parse(args[5]), int.Parse(args[6]));
byte[][] bodies = [.. Enumerable.Repeat(new byte[size], batch)];
using var broker = Broker.Open(args[1]);
broker.CreateService("Shop");
broker.CreateService("Billing");

List<double> Drive(int rounds)
{
    var dialog = broker.Run(tx => tx.BeginDialog("Shop", "Billing"));
    List<double> times = [];
    for (int step = 0; step < 2 * rounds; step++)
    {
        long started = Stopwatch.GetTimestamp();
        using var tx = broker.BeginTransaction();
        if (step % 2 == 1)
            Trace.Assert(tx.Receive("Billing", batch, Timeout.InfiniteTimeSpan).Sum(message => message.Body.Length) == batch * size);
        else if (args[2] == "send_many")
            tx.SendMany(dialog, bodies);
        else
            foreach (var body in bodies) tx.Send(dialog, body);
        tx.Commit();
        times.Add(Stopwatch.GetElapsedTime(started).TotalSeconds);
    }
    return times;
}

Drive(1);
var clock = Stopwatch.StartNew();
var each = await Task.WhenAll(Enumerable.Range(0, workers).Select(_ =>
    Task.Factory.StartNew(() => Drive(int.Parse(args[3]) / batch / workers), TaskCreationOptions.LongRunning)));
double seconds = clock.Elapsed.TotalSeconds;
double[] all = [.. each.SelectMany(times => times).Order()];
Console.WriteLine(FormattableString.Invariant($"{seconds} {all[all.Length / 2]} {all[all.Length * 99 / 100]}"));
