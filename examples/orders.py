"""A shop and its inventory: a request, a rollback, a restart and a reply."""

import json
import tempfile
from pathlib import Path

import dialogbroker
from dialogbroker import Broker, Transaction


def declare(broker: Broker) -> None:
    broker.create_message_type("reserve")
    broker.create_message_type("reserved")
    broker.create_contract("reservation", {"reserve": "initiator", "reserved": "target"})
    broker.create_service("Shop", contracts=[])
    broker.create_service("Inventory", contracts=["reservation"])


def reserve(tx: Transaction) -> None:
    """Takes a request, lowers the stock and replies. All three happen, or none does."""
    (request,) = tx.receive("Inventory")
    order = json.loads(request.body)
    left = int(tx.get("stock", order["item"]) or 0) - order["quantity"]
    tx.put("stock", order["item"], str(left))
    tx.send(request.dialog, f"{order['quantity']} reserved, {left} left", "reserved")
    tx.end_conversation(request.dialog)
    print(f"inventory: attempt {request.attempts} at {request.text}")


def show(broker: Broker, moment: str) -> None:
    stock = int(broker.get("stock", "teapot") or 0)
    print(f"{moment}: {stock} teapots in stock, {broker.stats('Inventory').ready} request waiting")


def main(path: Path) -> None:
    with dialogbroker.open(path) as broker:
        declare(broker)
        with broker.transaction() as tx:
            tx.put("stock", "teapot", "10")
            dialog = tx.begin_dialog("Shop", "Inventory", "reservation")
            tx.send(dialog, json.dumps({"item": "teapot", "quantity": 3}), "reserve")
        show(broker, "after the request")

        with broker.transaction() as tx:
            reserve(tx)
            tx.rollback(reason="the warehouse printer is jammed")
        show(broker, "after a rollback")

    with dialogbroker.open(path) as broker:
        declare(broker)
        show(broker, "after a restart")
        broker.run(reserve)
        with broker.transaction() as tx:
            reply, _end = tx.receive("Shop", top=2, dialog=dialog, timeout=5)
            print(f"shop: {reply.text}")
            tx.end_conversation(dialog)
        show(broker, "after the reply")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "shop.broker")
