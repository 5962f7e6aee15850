import logging
import threading

import pytest

from support import eventually, order, take, texts


def test_handlers_run_side_by_side_and_keep_their_thread_local_state(broker):
    all_busy, local, reused = threading.Barrier(3), threading.local(), []

    def handler(tx, messages):
        reused.append(hasattr(local, "connection"))
        local.connection = object()
        all_busy.wait(30)
        tx.send(messages[0].dialog, "done")

    with broker.activate("Billing", handler, max_readers=3):
        dialogs = [order(broker, "work") for _ in range(6)]
        assert all(texts(take(broker, "Shop", dialog=dialog, timeout=30)) == ["done"] for dialog in dialogs)
    assert sorted(reused) == [False] * 3 + [True] * 3


def test_a_failing_handler_is_logged_with_its_traceback_and_its_message_quarantined(broker, caplog):
    def picky(tx, messages):
        tx.put("t", messages[0].body, str(int(messages[0].text)))

    with broker.activate("Billing", picky, backoff=0.001):
        order(broker, "seven")
        order(broker, "8")
        (entry,) = eventually(lambda: broker.quarantined("Billing"))
        eventually(lambda: broker.get("t", "8"))
    assert entry.reason == "ValueError: invalid literal for int() with base 10: 'seven'"
    assert [record.levelno for record in caplog.records if record.exc_info] == [logging.ERROR] * 5
    assert "in picky" in caplog.text
    eventually(lambda: "is quarantined" in caplog.text)


def test_a_handler_may_finish_its_transaction_or_stop_its_activation(broker):
    stopped = threading.Event()

    def handler(tx, messages):
        tx.rollback(retry_after=3600)
        activation.stop()
        stopped.set()

    activation = broker.activate("Billing", handler)
    order(broker, "not now")
    assert stopped.wait(30)
    activation.stop()
    assert broker.stats("Billing").delayed == 1


def test_run_until_idle_follows_work_from_queue_to_queue_and_raises_a_handlers_exception(clocked):
    def bill(tx, messages):
        tx.post("Shop", messages[0].body, delay=60)

    def confirm(tx, messages):
        tx.put("t", "k", str(1 / int(messages[0].text)))

    clocked.activate("Billing", bill)
    clocked.activate("Shop", confirm)
    order(clocked, "4", "0")
    assert (clocked.run_until_idle(), clocked.get("t", "k")) == (2, None)
    clocked.advance(60)
    with pytest.raises(ZeroDivisionError):
        clocked.run_until_idle()
    assert (clocked.get("t", "k"), clocked.peek("Shop")[0].attempts) == (b"0.25", 2)
