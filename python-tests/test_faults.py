"""Real processes that are killed, or whose disk fails or fills, at each write and flush in turn."""

import fcntl
import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

import dialogbroker
from native import run
from support import ROOT, declare, hear, order, take, texts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it preloads a library")
each_fault = pytest.mark.parametrize("fault", ["kill", "fail", "fill"])


@pytest.fixture(scope="module")
def spoiling(tmp_path_factory):
    library = tmp_path_factory.mktemp("fault") / "fault.so"
    run("cc", "-shared", "-fPIC", "-Wall", "-Werror", ROOT / "python-tests/fault.c", "-ldl", "-o", library)

    def spoiling(fault, step, folder):
        settings = {"LD_PRELOAD": library, "FAULT": fault, "FAULT_AT": step, "FAULT_IN": folder.resolve()}
        return {"env": os.environ | {name: str(value) for name, value in settings.items()}, "stderr": subprocess.PIPE}

    return spoiling


@each_fault
@pytest.mark.parametrize("copying", ["dialogbroker.open(path).backup(copy)", "dialogbroker.restore(path, copy)"])
def test_a_backup_or_restore_is_whole_or_no_store_at_all(path, tmp_path, start, spoiling, fault, copying):
    with dialogbroker.open(path) as broker:
        order(declare(broker), "one", "two")
        identity = broker.identity()
    for step in itertools.count(1):
        copy = tmp_path / f"copy{step}"
        copier = start(f"copy = {str(copy)!r}\n{copying}", **spoiling(fault, step, copy))
        was_spoilt = "spoilt" in copier.communicate()[1]
        try:
            with dialogbroker.open(copy, create=False) as broker:
                assert (texts(broker.peek("Billing")), broker.identity()) == (["one", "two"], identity), step
        except dialogbroker.NotFoundError:
            assert copier.returncode != 0, step
            with dialogbroker.open(copy) as fresh:
                assert fresh.identity() != identity, step
        if not was_spoilt:
            break
    assert step > 10


def test_a_restore_that_is_killed_leaves_no_store_without_its_option(path, tmp_path, start, spoiling):
    def ids(broker):
        return {row["service_broker_guid"] for row in broker.view("databases")}

    with dialogbroker.open(path) as broker:
        broker.create_database("second")
        old, kept = ids(broker), set()
    for step in itertools.count(1):
        copy = tmp_path / f"copy{step}"
        restorer = start("dialogbroker.restore(path, sys.argv[1], 'new_broker')", copy, **spoiling("kill", step, copy))
        restorer.communicate()
        if (copy / "format").exists():
            with dialogbroker.open(copy) as broker:
                kept.add((len(ids(broker) & old), "restored" in [finding.code for finding in broker.diagnose()]))
        if restorer.returncode == 0:
            break
    assert kept == {(0, False)}


@pytest.mark.parametrize("copy", [dialogbroker.restore, dialogbroker.salvage])
def test_a_copy_is_never_made_in_a_folder_that_a_program_is_opening(broker, path, tmp_path, copy):
    broker.close()
    (tmp_path / "new").mkdir()
    folder = os.open(tmp_path / "new", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    with pytest.raises(dialogbroker.AlreadyExistsError, match="in use"):
        copy(path, tmp_path / "new")
    os.close(folder)
    assert not os.listdir(tmp_path / "new")


def test_a_process_that_is_out_of_descriptors_keeps_its_store_running(start):
    code = """
        import resource
        with dialogbroker.open(path) as broker, broker.transaction() as tx:
            tx.put("t", "k", "value")
            limits = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
            assert list(broker.view("store_status")) and broker.diagnose() is not None
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    """
    assert start(code).wait() == 0


def test_a_request_that_cannot_be_sent_never_leaves_a_commit_with_a_gap(broker, start, spoiling):
    code = """
        with dialogbroker.open(path) as broker:
            broker.run(lambda tx: [tx.post("Billing", str(number), key="k") for number in range(5)])
    """
    for step in range(1, 10):
        poster = start(code, **spoiling("fail", step, Path("/socket")))
        assert poster.communicate() and poster.returncode == 0
        assert texts(take(broker)) == list("01234"), step


@each_fault
def test_an_attached_process_learns_the_true_outcome_wherever_the_owner_goes_wrong(tmp_path, start, spoiling, fault):
    for step in itertools.count(1):
        store = tmp_path / f"store{step}"
        with dialogbroker.open(store) as broker:
            dialog = order(declare(broker))
        code = "broker = dialogbroker.open(sys.argv[1])\nprint('owns')\nsys.stdin.read()\nbroker.close()"
        owner = start(code, store, **spoiling(fault, step, store))
        hear(owner)
        acknowledged = []
        with dialogbroker.open(store) as broker:
            for body in "abcd":
                if body == "d":
                    was_spoilt = "spoilt" in owner.communicate()[1]
                try:
                    with broker.transaction() as tx:
                        tx.send(dialog, body)
                    acknowledged.append(body)
                except (dialogbroker.TransactionAbortedError, dialogbroker.LimitError):
                    pass
            assert texts(broker.peek("Billing")) == acknowledged and "d" in acknowledged, step
            broker.check()
        if not was_spoilt:
            break
    assert step > 10
