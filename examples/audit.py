"""An audit trail: every change to the broker's objects, recorded by a handler in an application table."""

import tempfile
from pathlib import Path
from xml.etree import ElementTree

import dialogbroker
from dialogbroker import Message, Transaction


def record(tx: Transaction, messages: list[Message]) -> None:
    for message in messages:
        if message.kind == "application":
            event = ElementTree.fromstring(message.text)
            line = f"{event.findtext('EventType')} {event.findtext('ObjectName')}"
            tx.put("audit", f"{event.findtext('PostTime')} {message.sequence:012}", line)
        else:
            tx.end_conversation(message.dialog)
            tx.post("Finished")


def main(path: Path) -> None:
    with dialogbroker.open(path) as broker:
        broker.create_service("Finished")
        broker.create_service("Audit", contracts=[dialogbroker.EVENT_NOTIFICATION_CONTRACT])
        broker.create_event_notification("changes", "Audit", ["DDL_SSB_EVENTS"])
        with broker.activate("Audit", record, top=100):
            broker.create_service("Billing")
            broker.alter_queue("Billing", retention=True)
            broker.drop_service("Billing")
            broker.drop_event_notification("changes")
            with broker.transaction() as tx:
                tx.receive("Finished", timeout=30)
                for _, line in tx.scan("audit"):
                    print(line.decode())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "audit.broker")
