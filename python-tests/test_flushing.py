"""How commits reach a real disk. On Linux, all but a process's first few may go through io_uring."""

import fcntl
import os
import platform
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

import dialogbroker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it looks at Linux's own ways")


def test_each_lone_commit_flushes_the_cache_of_the_disk(broker, path):
    number = path.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    device = device.parent if (device / "partition").exists() else device

    def flushes():
        return int((device / "stat").read_text().split()[15])

    if not device.exists() or not flushes() or (device / "queue/fua").read_text() != "0\n":
        pytest.skip("this disk counts no flushes, or needs none")
    before = flushes()
    for _ in range(2000):
        broker.run(lambda tx: tx.put("t", "k", ""))
    assert flushes() - before >= 2000


@pytest.mark.parametrize("commits", [1, 20])
def test_a_commit_whose_write_the_system_refuses_is_never_acknowledged(start, path, commits):
    code = f"""
        import resource
        broker = dialogbroker.open(path)
        for number in range({commits}):
            broker.run(lambda tx: tx.put("t", str(number), ""))
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        try:
            broker.run(lambda tx: tx.put("t", "refused", ""))
        except dialogbroker.CommitUnknownError:
            print("unknown")
        os._exit(0)
    """
    assert start(code).communicate()[0] == "unknown\n"
    with dialogbroker.open(path) as broker:
        assert len(broker.run(lambda tx: tx.scan("t"))) == commits


def test_a_forked_child_and_its_busy_parent_each_commit_to_a_store_of_their_own(start, path, tmp_path):
    code = """
        def fill(path, word):
            with dialogbroker.open(path) as broker:
                for number in range(1100):
                    broker.run(lambda tx: tx.put("t", f"{word} {number}", word))
        fill(path, "before")
        if os.fork() == 0:
            fill(sys.argv[1], "child")
            os._exit(0)
        fill(path, "after")
        sys.exit(os.wait()[1] != 0)
    """
    assert start(code, tmp_path / "other").wait() == 0
    for store, words in [(path, [b"after", b"before"]), (tmp_path / "other", [b"child"])]:
        with dialogbroker.open(store) as broker:
            assert [value for _, value in broker.run(lambda tx: tx.scan("t"))] == sorted(words * 1100)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the filter is for one processor")
def test_a_process_whose_filter_would_kill_it_for_io_uring_goes_on_committing(start):
    load_number, jump_if_equal, answer, kill, allow = 0x20, 0x15, 0x06, 0x8000_0000, 0x7FFF_0000
    setup_and_enter = [(jump_if_equal, 2, 0, 425), (jump_if_equal, 1, 0, 426)]
    rules = [(load_number, 0, 0, 0), *setup_and_enter, (answer, 0, 0, allow), (answer, 0, 0, kill)]
    code = f"""
        import ctypes, struct
        broker = dialogbroker.open(path)
        def commit_many():
            for _ in range(100):
                broker.run(lambda tx: tx.put("t", "k", ""))
        commit_many()
        rules = ctypes.create_string_buffer({b"".join(struct.pack("HBBI", *rule) for rule in rules)!r})
        prctl, no_new_privileges, set_filter = ctypes.CDLL(None).prctl, 38, 22
        assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
        assert prctl(set_filter, 2, struct.pack("HP", {len(rules)}, ctypes.addressof(rules))) == 0
        commit_many()
    """
    assert start(code).wait() == 0


def test_a_new_owner_waits_for_a_write_that_has_outlived_the_last(broker, path):
    if subprocess.check_output(["stat", "--file-system", "--format=%t", path]).strip() not in (b"ef53", b"58465342"):
        pytest.skip("no write outlives a process on this file system")
    broker.close()
    with ThreadPoolExecutor() as pool, open(path / "journal-0", "rb") as in_flight:
        fcntl.flock(in_flight, fcntl.LOCK_EX)
        with pytest.raises(dialogbroker.StorageError, match="lock on the journal"):
            dialogbroker.open(path)
        opening = pool.submit(dialogbroker.open, path)
        assert not wait([opening], timeout=0.3).done
    opening.result().close()
