import socket
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
COMMAND = Path(sys.executable).with_name("dialogbroker")


def declare(broker):
    broker.create_service("Shop")
    broker.create_service("Billing")
    return broker


def order(broker, *bodies, **options):
    with broker.transaction() as tx:
        dialog = tx.begin_dialog("Shop", "Billing", **options)
        tx.send_many(dialog, bodies)
    return dialog


def take(broker, queue="Billing", **options):
    return broker.run(lambda tx: tx.receive(queue, top=1000, **options))


def texts(messages):
    return [message.text if message.kind == "application" else f"<{message.kind}>" for message in messages]


def eventually(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := holds()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.005)
    return result


def waiting(broker):
    return sum(row["tasks_waiting"] for row in broker.view("dm_broker_queue_monitors"))


def hear(process):
    return process.stdout.readline().strip()


def tell(process, line=""):
    print(line, file=process.stdin, flush=True)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def drain(broker, count, queue="Billing"):
    messages = []
    while len(messages) < count:
        more = take(broker, queue, timeout=60)
        assert more, f"only {len(messages)} of {count} came"
        messages += more
    return messages


def waits_because(broker, words):
    return eventually(lambda: any(words in row["transmission_status"] for row in broker.view("transmission_queue")))
