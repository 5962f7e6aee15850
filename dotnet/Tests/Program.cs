// With no arguments, runs every public method of Promises on a new store. With some, plays a part as the Actor.
using System.Reflection;
using DialogBroker;

if (args.Length > 0)
{
    Actor.Play(args);
    return;
}
foreach (var test in typeof(Promises).GetMethods(BindingFlags.Public | BindingFlags.Static))
{
    Console.WriteLine(test.Name);
    await using var broker = await Broker.OpenAsync($"{test.Name}.broker");
    broker.CreateService("Shop");
    await broker.CreateServiceAsync("Billing");
    await (test.Invoke(null, [broker]) as Task ?? Task.CompletedTask);
}
