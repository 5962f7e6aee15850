"""The servers that some peers need, on loopback, each for one run."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import dialogbroker

COMMAND = str(Path(sys.executable).with_name("dialogbroker"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def listening(command: list[str], port: int, **settings: str) -> Iterator[None]:
    environment = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin", **settings}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield
        finally:
            server.terminate()


@contextlib.contextmanager
def rabbitmq(folder: Path, port: int) -> Iterator[None]:
    names = free_port()
    (folder / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{port}\n")
    settings = {
        **{f"RABBITMQ_{name}": str(folder / name) for name in ["MNESIA_BASE", "LOG_BASE", "ENABLED_PLUGINS_FILE"]},
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_NODENAME": "bench@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
        "ERL_EPMD_PORT": str(names),
        "HOME": str(folder),
    }
    with listening(["epmd", "-address", "127.0.0.1", "-port", str(names)], names):
        with listening(["/usr/lib/rabbitmq/bin/rabbitmq-server"], port, **settings):
            yield


@contextlib.contextmanager
def postgresql(folder: Path, port: int) -> Iterator[None]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    # It refuses to run as root.
    user = ["setpriv", "--reuid=nobody"] if os.geteuid() == 0 else []
    if user:
        shutil.chown(folder, "nobody")
    subprocess.run([*user, programs / "initdb", "-U", "bench", "-A", "trust", folder], check=True, capture_output=True)
    place = ["-h", "127.0.0.1", "-p", str(port)]
    with listening([*user, str(programs / "postgres"), "-D", str(folder), "-k", "", *place], port):
        while subprocess.run([programs / "pg_isready", "-q", "-U", "bench", *place]).returncode == 1:
            time.sleep(0.05)
        yield


def shop(path: object) -> dialogbroker.Broker:
    broker = dialogbroker.open(str(path))
    broker.create_service("Shop")
    broker.create_service("Billing")
    broker.create_topic("Sales")
    broker.subscribe("Sales", "Billing")
    return broker


@contextlib.contextmanager
def serving(peer: str, folder: Path) -> Iterator[str]:
    """Yields what a client of this peer opens: a path, a port, or the arguments of `connect`."""
    port, store = free_port(), str(folder / "store")
    if peer == "remote":
        with shop(store) as broker:
            place = json.dumps([f"127.0.0.1:{port}", broker.create_token("bench", "full"), broker.identity()])
        with listening([COMMAND, "--store", store, "serve", "--listen", f"127.0.0.1:{port}"], port):
            yield place
    elif peer == "redis":
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", "", "--dir", str(folder)]
        with listening(["redis-server", "--bind", "127.0.0.1", "--port", str(port), *durable], port):
            yield str(port)
    elif peer == "nats":
        with listening(["nats-server", "-js", "-sd", store, "-a", "127.0.0.1", "-p", str(port)], port):
            yield str(port)
    elif peer in ("rabbitmq", "pgmq"):
        with (rabbitmq if peer == "rabbitmq" else postgresql)(folder, port):
            yield str(port)
    else:
        yield store
