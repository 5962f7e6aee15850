"""How the package gets on with the interpreter: threads, signals, logging and exit."""

import ast
import pathlib
import random
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import dialogbroker
from support import eventually, hear, order, take, texts, waiting


def test_other_threads_run_while_one_waits_and_closing_ends_the_wait(broker):
    with ThreadPoolExecutor() as pool:
        woken = pool.submit(take, broker, timeout=None)
        closed = pool.submit(take, broker, "Shop", timeout=None)
        eventually(lambda: waiting(broker) == 2)
        order(broker, "wake up")
        assert texts(woken.result()) == ["wake up"]
        broker.close()
        assert isinstance(closed.exception(), dialogbroker.ClosedError)


@pytest.mark.parametrize("wait", ["tx.receive('Shop', timeout=None)", "tx.get('t', 'held')"])
def test_ctrl_c_breaks_a_wait_and_is_no_strike(broker, start, wait):
    order(broker, "in hand")
    broker.close()
    process = start(f"""
        broker = dialogbroker.open(path)
        holder = broker.transaction()
        holder.get("t", "held")
        try:
            with broker.transaction(lock_timeout=None) as tx:
                tx.receive("Billing")
                print("waiting")
                {wait}
        except KeyboardInterrupt:
            print("attempt", broker.peek("Billing")[0].attempts)
    """)
    assert hear(process) == "waiting"
    threading.Event().wait(0.1)
    process.send_signal(signal.SIGINT)
    assert (hear(process), process.wait()) == ("attempt 1", 0)


def test_the_engines_warnings_reach_logging(broker, caplog):
    with broker.transaction() as tx:
        tx.send(tx.begin_dialog("Shop", "100%s misspelt"))
    (record,) = eventually(lambda: caplog.records)
    assert (record.name, record.levelname) == ("dialogbroker", "WARNING")
    assert '"100%s misspelt"' in record.getMessage()


def test_exiting_without_a_close_is_quiet_and_no_strike(broker, start, path):
    order(broker, "in hand")
    broker.close()
    process = start(
        """
        broker = dialogbroker.open(path)
        broker.activate("Shop", print, max_readers=4)
        tx = broker.transaction()
        tx.receive("Billing")
        """,
        stderr=subprocess.STDOUT,
    )
    assert (process.stdout.read(), process.wait()) == ("", 0)
    with dialogbroker.open(path) as reopened:
        assert take(reopened)[0].attempts == 1


@pytest.mark.parametrize("durability", ["full", "delayed"])
def test_kill_9_loses_and_doubles_nothing(broker, start, path, durability):
    dialog = order(broker)
    broker.alter_queue("Billing", poison="off")
    broker.close()
    rng = random.Random(1)
    for _ in range(15):
        process = start(f"""
            import uuid
            broker = dialogbroker.open(path, durability="{durability}")

            def count(tx, messages):
                for message in messages:
                    number = int(tx.get("t", "received") or 0) + 1
                    assert int(message.text) == number
                    tx.put("t", "received", str(number))

            broker.activate("Billing", count, top=3)
            while True:
                with broker.transaction() as tx:
                    number = int(tx.get("t", "sent") or 0) + 1
                    tx.send(uuid.UUID("{dialog}"), str(number).ljust(number % 7 * 20_000))
                    tx.put("t", "sent", str(number))
                print(number)
        """)
        for _ in range(rng.randrange(1, 400)):
            last = hear(process)
        process.kill()
        acknowledged = int([last, *process.stdout.read().split("\n")[:-1]][-1])
        process.wait()
        with dialogbroker.open(path) as reopened:
            sent, received = (int(reopened.get("t", key) or 0) for key in ("sent", "received"))
            assert acknowledged <= sent <= acknowledged + 1
            queued = [int(message.text) for message in reopened.peek("Billing", limit=sent)]
            assert sorted(queued) == list(range(received + 1, sent + 1))
            reopened.check()
    assert received > 0


def test_help_shows_every_docstring_of_the_stub():
    stub = ast.parse((pathlib.Path(dialogbroker.__file__).parent / "_native.pyi").read_text(encoding="utf-8"))
    public = [node for node in stub.body if isinstance(node, ast.ClassDef) and node.name in dialogbroker.__all__]
    assert len(public) == 7
    for node in public:
        found = getattr(dialogbroker, node.name)
        assert found.__doc__ == ast.get_docstring(node)
        for method in filter(ast.get_docstring, (it for it in node.body if isinstance(it, ast.FunctionDef))):
            assert getattr(found, method.name).__doc__ == ast.get_docstring(method), method.name
