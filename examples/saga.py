"""An order saga. Each order asks three services on related dialogs, and undoes their work if one refuses or is late.

The dialogs of an order share a conversation group, so one worker at a time sees its replies, and the group's id is
the key of its state.
"""

import json
import tempfile
import time
from pathlib import Path
from uuid import UUID, uuid4

import dialogbroker
from dialogbroker import Message, Transaction

STEPS = ["Stock", "Payment", "Shipping"]
DEADLINE = 1.0


def place(tx: Transaction, item: str) -> None:
    group = uuid4()
    dialogs = [tx.begin_dialog("Orders", step, group=group) for step in STEPS]
    tx.send(dialogs, item, headers={"action": "do"})
    tx.begin_timer(dialogs[0], DEADLINE)
    tx.put("orders", group, json.dumps({"item": item, "done": []}))


def conclude(tx: Transaction, group: UUID, item: str, failure: str | None) -> None:
    for dialog in tx.dialogs(group):
        if failure and dialog.state == "conversing":
            tx.send(dialog.handle, item, headers={"action": "undo"})
        tx.end_conversation(dialog.handle)
    tx.delete("orders", group)
    tx.post("Customer", f"{item}: {failure or 'on its way'}")


def coordinate(tx: Transaction, messages: list[Message]) -> None:
    group = messages[0].group
    order = json.loads(tx.get("orders", group) or "")
    failure = None
    for message in messages:
        if message.error:
            failure = f"cancelled, {message.error.description}"
        elif message.kind == "timer":
            failure = "cancelled, no answer in time"
        else:
            order["done"].append(message.far_service)
    if failure or len(order["done"]) == len(STEPS):
        conclude(tx, group, order["item"], failure)
    else:
        tx.put("orders", group, json.dumps(order))


def participate(tx: Transaction, messages: list[Message]) -> None:
    for message in messages:
        if message.kind != "application":
            tx.end_conversation(message.dialog)
        elif message.headers["action"] == "undo":
            tx.delete(message.service, message.text)
        elif tx.dialog(message.dialog).state != "conversing":
            pass  # The order was given up before this service got to it.
        elif (message.service, message.text) == ("Payment", "yacht"):
            tx.end_conversation(message.dialog, error=(402, "card declined"))
            return
        elif (message.service, message.text) != ("Shipping", "piano"):
            tx.put(message.service, message.text, "booked")
            tx.send(message.dialog, "done")


def main(path: Path) -> None:
    with dialogbroker.open(path) as broker:
        for service in ["Orders", "Customer", *STEPS]:
            broker.create_service(service)
        broker.activate("Orders", coordinate, max_readers=4, top=10)
        for step in STEPS:
            broker.activate(step, participate, max_readers=2, top=10)

        for item in ["teapot", "yacht", "piano"]:
            with broker.transaction() as tx:
                place(tx, item)
            with broker.transaction() as tx:
                print(tx.receive("Customer", timeout=30)[0].text)

        while any(broker.view("conversation_endpoints")):
            time.sleep(0.01)
        with broker.transaction() as tx:
            print({step: [item.decode() for item, _ in tx.scan(step)] for step in STEPS})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "saga.broker")
