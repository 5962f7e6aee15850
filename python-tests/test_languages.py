"""Python, C and C# on one store."""

import os
import random
import subprocess
import sys
import time

import pytest

import bank
import dialogbroker
from native import run
from support import declare, take


def test_c_begins_a_dialog_csharp_replies_and_python_ends_it(broker, path, c_actor, csharp):
    handle, conversation = run(*c_actor, "begin", path).split()
    [request] = broker.peek("Billing")
    assert run(*csharp, "reply", path) == f"{request.id} {request.dialog} {conversation} größe 🫖\n"
    with broker.transaction() as tx:
        [reply] = tx.receive("Shop")
        assert (str(reply.dialog), reply.text) == (handle, "größe 🫖 paid")
        assert str(tx.dialog(reply.dialog).conversation_id) == conversation
        tx.end_conversation(reply.dialog)
    assert [message.kind for message in take(broker)] == ["end_dialog"]


@pytest.mark.timeout(3600)
def test_money_is_kept_while_owners_and_others_are_killed_at_random(path, tmp_path, c_actor, csharp):
    with dialogbroker.open(path) as broker, declare(broker).transaction() as tx:
        broker.alter_queue("Billing", poison="off")
        for account in map(str, bank.ACCOUNTS):
            tx.put("dialog", account, tx.begin_dialog("Shop", "Billing"))
            for table in ["balance", "sent", "seen"]:
                tx.put(table, account, "0")

    rng, programs = random.Random(1), [[sys.executable, bank.__file__], c_actor, csharp] * 2
    with open(tmp_path / "acknowledged", "a+") as log:

        def start(program):
            return subprocess.Popen([*program, "bank", path, str(rng.getrandbits(30))], stdout=log)

        workers = list(map(start, programs))
        try:
            for _ in range(int(os.environ.get("DIALOGBROKER_KILLS", "60"))):
                time.sleep(rng.uniform(0, 0.25))
                victim = rng.randrange(len(workers))
                workers[victim].kill()
                assert workers[victim].wait() == -9
                workers[victim] = start(programs[victim])
        finally:
            for worker in workers:
                worker.kill()
        assert {worker.wait() for worker in workers} == {-9}
        log.seek(0)
        acknowledged = [tuple(map(int, line.split()[:2])) for line in log]

    with dialogbroker.open(path) as broker:
        while broker.run(bank.collect):
            pass
        balance, sent, seen = (
            [int(broker.get(table, str(account))) for account in bank.ACCOUNTS] for table in ["balance", "sent", "seen"]
        )
        assert (sum(balance), seen, broker.check().messages) == (0, sent, 0)
    assert len(set(acknowledged)) == len(acknowledged) > 100
    assert all(number < sent[payer] for payer, number in acknowledged)
    print(f"{len(acknowledged)} payments")
