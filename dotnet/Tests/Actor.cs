using System.Text;
using DialogBroker;

/// <summary>C#'s part in the tests that share a store between languages.</summary>
static class Actor
{
    public static void Play(string[] arguments)
    {
        Console.OutputEncoding = new UTF8Encoding(false);
        using var broker = Broker.Open(arguments[1]);
        if (arguments[0] == "reply") broker.Run(Reply);
        else Bank(broker, new Random(int.Parse(arguments[2])));
    }

    static void Reply(Transaction tx)
    {
        var request = tx.Receive("Billing").Single();
        tx.Send(request.Dialog, $"{request.Text} paid");
        Console.WriteLine($"{request.Id} {request.Dialog} {tx.Dialog(request.Dialog).ConversationId} {request.Text}");
    }

    static string Read(Transaction tx, string table, int account) => Encoding.UTF8.GetString(tx.Get(table, $"{account}")!);

    static int Add(Transaction tx, string table, int account, int amount)
    {
        int before = int.Parse(Read(tx, table, account));
        tx.Put(table, $"{account}", $"{before + amount}");
        return before;
    }

    static void Bank(Broker broker, Random random)
    {
        while (true)
        {
            Console.WriteLine(broker.Run(tx =>
            {
                (int payer, int amount) = (random.Next(4), random.Next(100));
                Add(tx, "balance", payer, -amount);
                string note = $"{payer} {Add(tx, "sent", payer, 1)} {random.Next(4)} {amount}";
                tx.Send(Guid.Parse(Read(tx, "dialog", payer)), note);
                return note;
            }));
            broker.Run(tx =>
            {
                foreach (var message in tx.Receive("Billing", top: 3))
                {
                    int[] note = [.. message.Text.Split().Select(int.Parse)];
                    Add(tx, "balance", note[2], note[3]);
                    if (Add(tx, "seen", note[0], 1) != note[1]) Environment.FailFast("a payment is out of order");
                }
            });
        }
    }
}
