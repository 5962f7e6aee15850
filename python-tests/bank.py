"""Python's part in the chaos test: `bank.py bank PATH SEED` moves money until it is killed."""

import random
import sys
import uuid

import dialogbroker

ACCOUNTS = range(4)


def add(tx, table, account, amount):
    before = int(tx.get(table, str(account)))
    tx.put(table, str(account), str(before + amount))
    return before


def pay(tx):
    payer, amount = random.choice(ACCOUNTS), random.randrange(100)
    add(tx, "balance", payer, -amount)
    note = f"{payer} {add(tx, 'sent', payer, 1)} {random.choice(ACCOUNTS)} {amount}"
    tx.send(uuid.UUID(tx.get("dialog", str(payer)).decode()), note)
    return note


def collect(tx):
    messages = tx.receive("Billing", top=3)
    for message in messages:
        payer, number, payee, amount = map(int, message.text.split())
        add(tx, "balance", payee, amount)
        assert add(tx, "seen", payer, 1) == number == message.sequence
    return messages


if __name__ == "__main__":
    random.seed(sys.argv[3])
    broker = dialogbroker.open(sys.argv[2])
    while True:
        sys.stdout.write(broker.run(pay) + "\n")
        sys.stdout.flush()
        broker.run(collect)
