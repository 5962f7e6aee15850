"""Made format-1.tar.gz. Half of it is in the data file, and half in the journal of a process that was killed.

Once the format is released, the archive must never be made again: it stands for the stores that users have.
"""

import os
import sys
import tempfile

import dialogbroker

AGES = 60 * 365 * 86_400
SCHEMA = '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="order" type="int"/></schema>'


def fill(broker):
    broker.alter_database(broker.database, dead_letter_retention=AGES, honor_priority=True)
    broker.create_message_type("order", "valid_xml", SCHEMA)
    broker.create_contract("orders", {"order": "initiator", "DEFAULT": "any"})
    broker.create_queue("Billing", retention=True, max_attempts=1, max_messages=99)
    broker.create_service("Billing", contracts=["orders", "DEFAULT"])
    for name in ["Shop", "Gone", "Audit"]:
        broker.create_service(name, contracts=["DEFAULT", dialogbroker.EVENT_NOTIFICATION_CONTRACT])
    broker.create_priority("urgent", 9, "orders")
    broker.create_route("far", "tcp://127.0.0.1:1", "Far")
    broker.create_topic("Sales")
    broker.subscribe("Sales", "Shop")
    broker.create_event_notification("audit", "Audit", ["DROP_SERVICE"], broker_id="current database")
    broker.execute("CREATE TABLE Paid (id int IDENTITY PRIMARY KEY, sum numeric(9, 2)) INSERT Paid VALUES (12.5)")
    broker.execute("CREATE PROCEDURE Total AS SELECT SUM(sum) AS total FROM Paid")
    broker.create_service("Batches")
    batches = broker.run(lambda tx: tx.begin_dialog("Shop", "Batches"))
    # So much comes and goes that the journal is written over.
    for _ in range(40):
        broker.run(lambda tx: tx.send_many(batches, [bytes(1000)] * 50))
        broker.run(lambda tx: tx.receive("Batches", 50))
    broker.run(lambda tx: tx.send_many(batches, ["taken", "second", "third"]))
    broker.run(lambda tx: tx.receive("Batches"))
    broker.run(lambda tx: tx.post("Billing", "poison"))
    with broker.transaction() as tx:
        tx.receive("Billing")
        tx.rollback(reason="it was bad")
    with broker.transaction() as tx:
        dialog = tx.begin_dialog("Shop", "Billing", "orders", lifetime=AGES)
        tx.send(dialog, "<order>1</order>", "order")
        tx.send_many(dialog, [bytes(range(256)) * 400, "größe"])
        tx.begin_timer(dialog, AGES - 1)
        tx.send(tx.begin_dialog("Shop", "Missing", related=dialog), "parked")
        tx.post("Billing", "later", delay=AGES)
        tx.send(tx.begin_dialog("Audit", "Gone"), "dead")
        tx.post("Far", "outbound", key="k")
        tx.publish("Sales", "sale", key="k", headers={"trace": "1"}, dedupe_id="once")
        tx.put("state", "key", "value")
    broker.run(lambda tx: tx.receive("Billing"))
    broker.run(lambda tx: tx.end_conversation(broker.peek("Gone")[0].dialog))
    broker.drop_service("Gone")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, dialogbroker.open(folder) as peer:
        with dialogbroker.open(sys.argv[1]) as broker:
            broker.trust("peer", peer.identity(), ["Billing"])
            broker.create_token("web", "limited", ["Billing"])
            fill(broker)
    fill(dialogbroker.open(sys.argv[1], "journalled"))
    os._exit(0)
