import array
import pickle
import threading
import uuid
from datetime import datetime, timedelta, timezone

import pytest

import dialogbroker
from support import order, take, texts


def test_a_message_describes_itself(broker):
    with broker.transaction() as tx:
        dialog = tx.begin_dialog("Shop", "Billing")
        tx.send(dialog, "naïve ☕", headers={"trace": "7"})
    (message,) = take(broker)
    assert (message.kind, message.message_type, message.contract) == ("application", "DEFAULT", "DEFAULT")
    assert (message.text, message.body, message.headers) == ("naïve ☕", "naïve ☕".encode(), {"trace": "7"})
    assert (message.service, message.far_service, message.peer, message.key) == ("Billing", "Shop", None, None)
    assert (message.sequence, message.priority, message.attempts, message.error) == (0, 5, 1, None)
    assert abs(datetime.now(timezone.utc) - message.sent_at) < timedelta(minutes=1)
    assert message.id == uuid.UUID(str(message.id)) == pickle.loads(pickle.dumps(message.id))
    assert len({message.id, message.dialog, message.group, dialog}) == 4
    info = broker.run(lambda tx: tx.dialog(message.dialog))
    assert (info.state, info.group, info.far_service, info.is_initiator) == ("conversing", message.group, "Shop", False)


def test_any_bytes_like_object_is_a_body_and_text_and_bytes_are_one_key(broker):
    large = bytes(range(256)) * 300
    order(broker, b"", bytearray(b"a"), memoryview(b"abc")[::2], array.array("B", [1, 2]), large)
    assert [message.body for message in take(broker)] == [b"", b"a", b"ac", b"\x01\x02", large]
    key = uuid.uuid4()
    with broker.transaction() as tx:
        tx.put("t", "é", "text")
        tx.put("t", key, b"id")
        tx.put("t", "gone", b"")
        tx.delete("t", b"gone")
        assert tx.scan("t") == [(str(key).encode(), b"id"), ("é".encode(), b"text")]
    assert (broker.get("t", "é".encode()), broker.get("t", key), broker.get("t", "gone")) == (b"text", b"id", None)


def test_an_exception_rolls_back_the_receive_the_state_and_the_reply(broker):
    order(broker, "a", "b")
    with pytest.raises(ZeroDivisionError), broker.transaction() as tx:
        (message,) = tx.receive("Billing")
        tx.put("t", "k", "v")
        tx.send(message.dialog, "reply")
        raise ZeroDivisionError
    assert (tx.committed, broker.get("t", "k"), take(broker, "Shop")) == (False, None, [])
    assert [(message.text, message.attempts) for message in take(broker)] == [("a", 2), ("b", 1)]


def test_a_savepoint_block_undoes_only_its_own_work(broker):
    with broker.transaction() as tx:
        with tx.savepoint():
            tx.post("Billing", "kept", key="k")
        with pytest.raises(KeyError), tx.savepoint():
            tx.post("Billing", "undone", key="k")
            raise KeyError
    assert texts(take(broker)) == ["kept"]


def test_groups_can_be_related_multicast_to_locked_and_moved(broker):
    with broker.transaction() as tx:
        first = tx.begin_dialog("Shop", "Billing")
        second = tx.begin_dialog("Shop", "Billing", related=first)
        assert [info.handle for info in tx.dialogs(tx.dialog(first).group)] == [first, second]
        tx.send([first, second], "both")
    with broker.transaction() as tx:
        group = tx.get_conversation_group("Billing")
        tx.move_conversation(broker.peek("Billing")[1].dialog, group)
        assert texts(tx.receive("Billing", top=5, group=group)) == ["both", "both"]


def test_each_way_of_ending_reaches_the_other_side_as_it_should(broker):
    for ending, expected in [({}, ["<end_dialog>"]), ({"error": (7, "no")}, ["<error>"]), ({"cleanup": True}, [])]:
        dialog = order(broker, "hello")
        with broker.transaction() as tx:
            tx.end_conversation(tx.receive("Billing")[0].dialog, **ending)
        replies = take(broker, "Shop", dialog=dialog)
        assert texts(replies) == expected
        assert [reply.error for reply in replies] == [ending.get("error")] * len(expected)
        with broker.transaction() as tx:
            tx.end_conversation(dialog)
    assert list(broker.view("conversation_endpoints")) == []


def test_run_repeats_the_loser_of_a_deadlock(broker):
    both_hold_one, tries = threading.Barrier(2), []

    def cross(mine, theirs):
        def work(tx):
            tries.append(mine)
            tx.put("t", mine, mine)
            if tries.count(mine) == 1:
                both_hold_one.wait()
            tx.put("t", theirs, mine)

        broker.run(work)

    other = threading.Thread(target=cross, args=("x", "y"))
    other.start()
    cross("y", "x")
    other.join()
    assert len(tries) == 3
    assert broker.get("t", "x") == broker.get("t", "y")


def test_a_block_that_swallows_an_abort_does_not_pass_for_committed(broker):
    order(broker, "a")
    with pytest.raises(dialogbroker.TransactionAbortedError), broker.transaction() as tx:
        tx.receive("Billing")
        broker.purge("Billing")


def test_timers_lifetimes_delays_and_priorities_follow_the_test_clock(clocked):
    clocked.create_priority("urgent", 9, local_service="Billing")
    start = clocked.now()
    dialog = order(clocked, lifetime=timedelta(hours=1))
    with clocked.transaction() as tx:
        tx.begin_timer(dialog, 0.5)
        tx.send(dialog, "later", delay=60)
    clocked.advance(0.5)
    assert (texts(take(clocked, "Shop")), clocked.stats("Billing").delayed) == (["<timer>"], 1)
    clocked.advance(timedelta(minutes=1))
    assert (clocked.stats("Billing").oldest_age, take(clocked)[0].priority) == (0, 9)
    with clocked.transaction() as tx:
        tx.begin_timer(dialog, 1)
        tx.cancel_timer(dialog)
    clocked.advance(3600)
    assert [message.error.code for message in take(clocked, "Shop")] == [-8489]
    assert clocked.now() - start == timedelta(seconds=3660.5)


def test_posts_keep_their_keys_order_and_topics_reach_every_subscriber(broker):
    broker.create_topic("news")
    broker.subscribe("news", "Shop")
    broker.subscribe("news", "Billing")
    with broker.transaction() as tx:
        assert [tx.post("Billing", "1", key="k", dedupe_id="once") for _ in range(2)] == [True, False]
        assert tx.publish("news", "2", key=b"k") == 2
    assert [(message.text, message.key, message.dialog) for message in take(broker)] == [
        ("1", b"k", None),
        ("2", b"k", None),
    ]
    broker.unsubscribe("news", "Billing")
    assert list(broker.view("subscriptions")) == [{"topic_name": "news", "service_name": "Shop"}]


def test_each_post_of_a_loop_keeps_its_own_key_body_and_service(broker):
    name = uuid.uuid4()
    with broker.transaction() as tx:
        for key in [b"a", "b", bytearray(b"a"), name, None, b""]:
            assert tx.post("Billing", b"bytes", key) is True
            assert tx.post("Billing", memoryview(b"view"), key) is True
        tx.post("Shop", b"elsewhere", b"")
        with pytest.raises(TypeError, match="key"):
            tx.post("Shop", b"refused", 7)
    received = [(message.key, message.body) for _ in range(6) for message in take(broker)]
    keys = [b"a", b"a", b"b", str(name).encode(), None, b""]
    assert received == [(key, body) for key in keys for body in [b"bytes", b"view"]]
    assert [message.body for message in take(broker, "Shop")] == [b"elsewhere"]


def test_failed_messages_can_be_listed_retried_discarded_and_purged(clocked):
    clocked.create_queue("Billing", max_attempts=2)
    order(clocked, "poison", "unread 1", "unread 2", "unread 3")
    for _ in range(2):
        with clocked.transaction() as tx:
            (message,) = tx.receive("Billing")
            tx.rollback(retry_after=10, reason="no")
        assert take(clocked) == []
        clocked.advance(10)
    (entry,) = clocked.quarantined("Billing")
    assert (entry.id, entry.queue, entry.reason, entry.message.text) == (message.id, "Billing", "no", "poison")
    clocked.discard(entry.id)
    with clocked.transaction() as tx:
        tx.end_conversation(message.dialog)
    clocked.retry([letter.id for letter in clocked.dead_letters(limit=2)])
    assert (texts(take(clocked)), clocked.purge(dead_letters=True)) == (["unread 1", "unread 2"], 1)


def test_databases_hold_dialogs_and_a_backup_restores_with_a_choice(broker, path, tmp_path):
    with dialogbroker.open(path, database="depot") as depot:
        depot.create_service("Stock")
        depot_id = next(row for row in depot.view("databases") if row["name"] == "depot")["service_broker_guid"]
    broker.alter_database("depot", broker="disable_broker")
    with broker.transaction() as tx:
        tx.send(tx.begin_dialog("Shop", "Stock", broker_id=depot_id), "reserve")
    assert "disabled" in next(broker.view("transmission_queue"))["transmission_status"]
    broker.backup(tmp_path / "backup")
    dialogbroker.restore(tmp_path / "backup", tmp_path / "restored", "enable_broker")
    with dialogbroker.open(tmp_path / "restored") as restored:
        assert texts(take(restored.in_database("depot"), "Stock")) == ["reserve"]
        assert restored.check().endpoints == 2


def test_every_kind_of_object_can_be_created_altered_and_dropped(broker):
    schema = '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="{}" type="int"/></schema>'
    rows = broker.check().rows
    objects = [
        ("database", {}, {"dead_letter_retention": timedelta(days=1)}),
        ("schema_collection", {"schema": schema.format("a")}, {"schema": schema.format("b")}),
        ("message_type", {"validation": "empty"}, {"validation": "valid_xml", "schema_collection": "x"}),
        ("contract", {"message_types": {"x": "any"}}, None),
        ("queue", {"retention": True}, {"poison": "off", "max_messages": 5}),
        ("service", {"queue": "x"}, {"contracts": ["x", dialogbroker.EVENT_NOTIFICATION_CONTRACT]}),
        ("priority", {"level": 2, "contract": "x"}, {"contract": "ANY", "remote_service": "far"}),
        ("route", {"address": "tcp://localhost:4022", "service": "far"}, {"lifetime": 60}),
        ("topic", {}, None),
        ("event_notification", {"service": "x", "events": ["QUEUE_ACTIVATION"], "queue": "Shop"}, None),
    ]
    for kind, created, altered in objects:
        getattr(broker, f"create_{kind}")("x", **created)
        if altered:
            getattr(broker, f"alter_{kind}")("x", **altered)
    with broker.transaction() as tx:
        tx.post("x", "<b>1</b>".encode("utf-16"), message_type="x")
        with pytest.raises(dialogbroker.ValidationError, match="<a>"):
            tx.post("x", "<a>one</a>", message_type="x")
    for kind, _, _ in reversed(objects):
        getattr(broker, f"drop_{kind}")("x")
    assert broker.check().rows - rows <= 1, "only the counters are new"
