"""Stores that earlier releases wrote."""

import decimal
import subprocess

import pytest

import dialogbroker
from support import ROOT, take, texts


@pytest.mark.parametrize("database", ["main", "journalled"])
def test_a_store_of_format_1_opens_with_everything_in_it(tmp_path, database):
    subprocess.check_call(["tar", "-xzf", ROOT / "python-tests/stores/format-1.tar.gz", "-C", tmp_path])
    with dialogbroker.open(tmp_path / "store", database, create=False) as broker:
        broker.check()
        views = ["peers", "tokens", "topics", "conversation_priorities", "event_notifications"]
        assert [row["name"] for view in views for row in broker.view(view)] == [
            "peer",
            "web",
            "Sales",
            "urgent",
            "audit",
        ]
        assert ("far", "Far") in [(row["name"], row["remote_service_name"]) for row in broker.view("routes")]
        assert [row["max_messages"] for row in broker.view("service_queues") if row["name"] == "Billing"] == [99]
        [timed] = [row for row in broker.view("conversation_endpoints") if row["dialog_timer"].year > 2080]
        assert round((timed["lifetime"] - timed["dialog_timer"]).total_seconds()) == 1
        related = broker.run(lambda tx: tx.dialogs(timed["conversation_group_id"]))
        assert sorted(dialog.far_service for dialog in related) == ["Billing", "Missing"]
        assert broker.execute("EXEC Total") == [[{"total": decimal.Decimal("12.50")}]]
        assert broker.get("state", "key") == b"value"
        assert [(it.message.text, it.reason) for it in broker.quarantined("Billing")] == [("poison", "it was bad")]
        assert texts(letter.message for letter in broker.dead_letters()) == ["dead"]
        assert sorted(row["message_body"] for row in broker.view("transmission_queue")) == [b"outbound", b"parked"]
        assert {b"later", b"<order>1</order>"} < {message.body for message in broker.peek("Billing", retained=True)}
        assert any("DROP_SERVICE" in message.text for message in broker.peek("Audit"))
        assert [(it.text, it.key, it.headers) for it in take(broker, "Shop")] == [("sale", b"k", {"trace": "1"})]
        assert [(it.text, it.sequence) for it in take(broker, "Batches")] == [("second", 2001), ("third", 2002)]
        large, text = take(broker)
        assert (large.body, text.text, text.sequence, text.priority) == (bytes(range(256)) * 400, "größe", 2, 9)
        with broker.transaction() as tx:
            tx.send(text.dialog, "still open")
            with pytest.raises(dialogbroker.ValidationError):
                tx.send(tx.begin_dialog("Shop", "Billing", "orders"), "<order>x</order>", "order")
        assert texts(take(broker, "Shop")) == ["still open"]
