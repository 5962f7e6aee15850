"""Many processes on one store."""

import contextlib
import os
import random
import signal
import socket
import struct
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import dialogbroker
from support import declare, eventually, hear, order, take, tell, texts, waiting

OWNER = """
    broker = dialogbroker.open(path)
    broker.create_service("Shop")
    broker.create_service("Billing")
    print("open")
    input()
"""


@pytest.fixture
def owner(start):
    process = start(OWNER)
    assert hear(process) == "open"
    return process


@pytest.fixture
def attached(owner, path):
    with dialogbroker.open(path) as broker:
        yield broker


def leave(owner, how):
    owner.kill() if how == "killed" else tell(owner)


def test_a_batch_crosses_the_socket_with_each_message_whole_and_in_its_place(attached):
    bodies = [f"{number} " * (number % 70) for number in range(300)] + [b"bytes", bytes(20_000), b"", "text"]
    with attached.transaction() as tx:
        dialog = tx.begin_dialog("Shop", "Billing")
        tx.send_many(dialog, bodies)
        for body in bodies:
            tx.send(dialog, body)
    peeked = attached.peek("Billing", 1000)
    received = [message for _ in range(7) for message in attached.run(lambda tx: tx.receive("Billing", 90))]
    assert texts(received) == [body if isinstance(body, str) else body.decode() for body in bodies] * 2
    assert [(it.id, it.sequence) for it in received] == [(it.id, place) for place, it in enumerate(peeked)]


def test_an_attached_process_has_the_whole_api(attached, tmp_path):
    large = os.urandom(20 << 20)
    dialog = order(attached, "small", large)
    with pytest.raises(dialogbroker.NotFoundError, match="Nothing") as raised:
        attached.stats("Nothing")
    assert raised.value.number == 208
    with attached.activate("Billing", lambda tx, messages: tx.send(messages[0].dialog, messages[0].body)):
        assert [attached.run(lambda tx: tx.receive("Shop", dialog=dialog, timeout=30))[0].body for _ in "12"] == [
            b"small",
            large,
        ]
    attached.backup(tmp_path / "backup")
    assert attached.check().endpoints == len(list(attached.view("conversation_endpoints"))) == 2


@pytest.mark.parametrize("how", ["killed", "closed"])
def test_waits_and_activation_carry_on_through_a_takeover(attached, owner, how):
    with ThreadPoolExecutor() as pool, attached.activate("Billing", lambda tx, _: tx.post("Shop", "handled")):
        waiter = pool.submit(lambda: attached.transaction().receive("Shop", timeout=60))
        eventually(lambda: waiting(attached) == 2)
        leave(owner, how)
        owner.wait()
        order(attached, "after")
        assert texts(waiter.result()) == ["handled"]


def test_a_transaction_that_a_kill_cuts_off_is_aborted_without_a_strike(attached, owner):
    order(attached, "in hand")
    tx = attached.transaction()
    tx.receive("Billing")
    owner.kill()
    owner.wait()
    with pytest.raises(dialogbroker.TransactionAbortedError):
        tx.commit()
    assert take(attached)[0].attempts == 1


def test_a_closing_owner_lets_an_open_transaction_finish(attached, owner):
    with attached.transaction() as tx:
        tx.post("Billing", "first", key="k")
        tell(owner)
        threading.Event().wait(0.3)
        tx.post("Billing", "second", key="k")
    assert (owner.wait(), texts(take(attached))) == (0, ["first", "second"])


def test_a_commit_in_flight_learns_its_true_outcome(start, path):
    rng, outcomes = random.Random(1), {}
    owner = start(OWNER)
    assert hear(owner) == "open"
    is_done = threading.Event()

    def post(thread):
        for number in range(thread, 10**9, 4):
            try:
                with broker.transaction() as tx:
                    tx.put("t", str(number), "")
            except dialogbroker.TransactionAbortedError:
                pass
            outcomes[str(number).encode()] = tx.committed
            if is_done.is_set():
                return

    with dialogbroker.open(path, attach_only=True) as broker, ThreadPoolExecutor() as pool:
        posters = [pool.submit(post, thread) for thread in range(4)]
        for _ in range(15):
            threading.Event().wait(rng.uniform(0.02, 0.05))
            owner.kill()
            owner = start(OWNER)
            assert hear(owner) == "open"
        is_done.set()
        [poster.result() for poster in posters]
        stored = {key for key, _ in broker.run(lambda tx: tx.scan("t"))}
    assert stored == {key for key, committed in outcomes.items() if committed}
    assert not all(outcomes.values())


@pytest.mark.parametrize("worker_owns", [False, True])
def test_a_message_that_kills_its_worker_ends_in_quarantine(broker, start, path, worker_owns):
    order(broker, "fatal")
    if worker_owns:
        broker.close()
    for attempt in "12345":
        worker = start("""
            tx = dialogbroker.open(path).transaction()
            print(tx.receive("Billing", timeout=30)[0].attempts)
            os.kill(os.getpid(), 9)
        """)
        assert (hear(worker), worker.wait()) == (attempt, -9)
    with dialogbroker.open(path) as broker:
        assert eventually(lambda: broker.quarantined("Billing"))[0].reason == "the process that held it died"


def test_a_stopped_process_delays_only_what_it_holds(broker, start):
    order(broker, "held")
    worker = start("""
        broker = dialogbroker.open(path)
        tx = broker.transaction()
        tx.receive("Billing")
        broker.transaction().receive("Shop", timeout=None)
    """)
    eventually(lambda: waiting(broker) == 1)
    worker.send_signal(signal.SIGSTOP)
    broker.run(lambda tx: tx.post("Shop", bytes(30 << 20)))
    eventually(lambda: broker.stats("Shop").in_flight)
    order(broker, "free")
    assert (texts(take(broker)), take(broker)) == (["free"], [])
    worker.kill()
    assert texts(take(broker, timeout=30)) == ["held"]


def test_a_stopped_owner_gives_a_time_out_and_never_a_second_owner(owner, path):
    with dialogbroker.open(path, owner_timeout=0.3) as broker:
        cut_off, committing = broker.transaction(), broker.transaction()
        committing.post("Shop", "in doubt")
        owner.send_signal(signal.SIGSTOP)
        os.waitpid(owner.pid, os.WUNTRACED)
        for call in [lambda: dialogbroker.open(path, owner_timeout=0.3), lambda: cut_off.post("Billing", "lost")]:
            with pytest.raises(dialogbroker.UnavailableError, match="may be stopped"):
                call()
        with pytest.raises(dialogbroker.CommitUnknownError):
            committing.commit()
        owner.send_signal(signal.SIGCONT)
        with pytest.raises(dialogbroker.UnavailableError):
            cut_off.commit()
        assert (texts(take(broker, "Shop", timeout=30)), take(broker)) == (["in doubt"], [])


def test_activation_procedures_go_on_once_a_stopped_owner_is_back(owner, path, caplog):
    with dialogbroker.open(path, owner_timeout=0.3) as broker:
        broker.execute("""
            CREATE PROCEDURE Take AS RECEIVE * FROM Billing;
            GO
            ALTER QUEUE Billing WITH ACTIVATION (STATUS = ON, PROCEDURE_NAME = Take, MAX_QUEUE_READERS = 1, EXECUTE AS SELF)
        """)
        with broker.activate_procedures():
            owner.send_signal(signal.SIGSTOP)
            eventually(lambda: "held up" in caplog.text)
            owner.send_signal(signal.SIGCONT)
            order(broker, "later")
            eventually(lambda: not broker.peek("Billing"))


def test_garbage_on_the_socket_closes_that_connection_only(attached, path):
    greeting, rng = b"dialogbroker" + struct.pack("<I", 1), random.Random(1)
    hello = struct.pack("<Q", 20) + b"\0\x10" + bytes(18)
    frames = [struct.pack("<Q", size) + b"\1\1" + rng.randbytes(size - 2) for size in range(3, 200)]
    endings = [b"\xff" * 16, *frames]
    for garbage in [b"GET / HTTP/1.1\r\n\r\n", greeting + b"\xff" * 8, *(greeting + hello + end for end in endings)]:
        with socket.socket(socket.AF_UNIX) as stranger, contextlib.suppress(ConnectionError):
            stranger.settimeout(30)
            stranger.connect(str(path / "socket"))
            stranger.sendall(garbage)
            stranger.shutdown(socket.SHUT_WR)
            while stranger.recv(4096):
                pass
    order(attached, "still served")
    assert texts(take(attached)) == ["still served"]


def test_an_owner_of_another_release_is_named(broker, path):
    broker.close()
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind(str(path / "socket"))
        listener.listen()
        opening = pool.submit(dialogbroker.open, path)
        with listener.accept()[0] as connection:
            connection.sendall(b"dialogbroker" + struct.pack("<I", 999))
            assert "protocol 999" in str(opening.exception())


def test_attach_only_never_owns(broker, path):
    broker.close()
    with pytest.raises(dialogbroker.UnavailableError, match="only attach"):
        dialogbroker.open(path, attach_only=True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_cannot_attach_unless_the_folder_lets_them(start, tmp_path):
    for mode, expected in [(0o700, "StorageError"), (0o755, "StorageError"), (0o777, "attached")]:
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, mode)
            with dialogbroker.open(folder):
                stranger = start(f"""
                    os.setuid(65534)
                    try:
                        dialogbroker.open({folder!r}).close()
                        print("attached")
                    except dialogbroker.BrokerError as error:
                        print(type(error).__name__)
                """)
                assert hear(stranger) == expected


def test_twenty_processes_can_create_one_store_with_a_long_path_at_once(start, tmp_path):
    deep = tmp_path.joinpath(*["a long name for a folder"] * 12)
    code = f"""
        print("ready")
        input()
        with dialogbroker.open({str(deep)!r}) as broker:
            broker.create_service("Jobs")
            broker.run(lambda tx: tx.post("Jobs", sys.argv[1], key="k"))
    """
    processes = [start(code, number) for number in range(20)]
    assert all(hear(process) == "ready" for process in processes)
    for process in processes:
        tell(process)
    assert [process.wait() for process in processes] == [0] * 20
    with dialogbroker.open(deep) as broker:
        assert sorted(map(int, texts(take(broker, "Jobs")))) == list(range(20))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_children_use_the_store_of_their_parent(path, tmp_path, start, method):
    script = tmp_path / "parent.py"
    script.write_text(f"""
import multiprocessing, dialogbroker
broker = dialogbroker.open({str(path)!r})
broker.create_service("Jobs")

def post(number):
    return broker.run(lambda tx: tx.post("Jobs", str(number)))

if __name__ == "__main__":
    with broker.activate("Jobs", lambda tx, messages: tx.put("t", messages[0].body, "")):
        with multiprocessing.get_context({method!r}).Pool(4, maxtasksperchild=5) as pool:
            assert all(pool.map(post, range(60), chunksize=1))
        while broker.stats("Jobs").bytes:
            pass
    print(len(broker.run(lambda tx: tx.scan("t"))))
""")
    parent = start("os.execv(sys.executable, [sys.executable, sys.argv[1]])", script)
    assert (hear(parent), parent.wait()) == ("60", 0)


def test_a_forked_child_that_exits_or_lingers_harms_nobody(start, path):
    parent = start("""
        broker = dialogbroker.open(path)
        broker.create_service("Billing")
        tx = broker.transaction()
        tx.post("Billing", "from the parent")
        if os.fork() == 0:
            try:
                tx.commit()
            except dialogbroker.ClosedError:
                print("refused")
            del tx
            sys.exit()
        os.wait()
        tx.commit()
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        print("committed")
        os.kill(os.getpid(), 9)
    """)
    assert (hear(parent), hear(parent), parent.wait()) == ("refused", "committed", -9)
    with dialogbroker.open(path, owner_timeout=1) as broker:
        assert texts(take(declare(broker))) == ["from the parent"]
        broker.check()


def test_an_owner_that_hangs_up_on_every_request_is_an_error_and_not_an_endless_loop(path):
    def hang_up():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    connection.recv(999)
                    connection.sendall(b"dialogbroker\1\0\0\0" + b"\1" + bytes(8))
                    connection.recv(999)

    dialogbroker.open(path).close()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path / "socket"))
        listener.listen()
        listener.settimeout(5)
        threading.Thread(target=hang_up, daemon=True).start()
        with pytest.raises(dialogbroker.UnavailableError, match="keeps hanging up"):
            dialogbroker.open(path)
