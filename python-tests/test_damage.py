"""Real stores with bytes flipped or cut off."""

import os
import random
import shutil

import pytest

import dialogbroker
from support import declare, hear, order

BODIES = {f"{dialog} {number} ".encode().ljust(number * 97, b".") for dialog in range(20) for number in range(20)}


def contents(path):
    with dialogbroker.open(path) as broker:
        broker.check()
        rows = broker.run(lambda tx: list(tx.scan("rows")))
        return {message.body for message in broker.peek("Billing", 1000)}, set(rows)


@pytest.fixture(params=["closed", "killed"])
def original(request, path, start):
    with dialogbroker.open(path) as broker:
        declare(broker)
        for dialog in range(20):
            order(broker, *sorted(body for body in BODIES if body.startswith(b"%d " % dialog)))
            broker.run(lambda tx, dialog=dialog: tx.put("rows", str(dialog), "old"))
    if request.param == "killed":
        writer = start("""
            broker = dialogbroker.open(path)
            for key in range(20):
                broker.run(lambda tx: tx.put("rows", str(key), "new" * 6000))
            print("written")
            input()
        """)
        assert hear(writer) == "written"
        writer.kill()
        writer.wait()
    (path / "reserve").unlink()
    return path


def damaged(original, copy, rng):
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(original, copy, ignore=shutil.ignore_patterns("socket"))
    file = copy / rng.choice(["data"] * 6 + ["journal-0", "journal-1", "flushed", "format"])
    data = bytearray(file.read_bytes())
    pages = [start for start in range(0, len(data), 4096) if any(data[start : start + 4096])] or [0]
    start = rng.choice(pages)
    place = start + rng.randrange(len(data[start : start + 4096].rstrip(b"\0")) or 1)
    if rng.random() < 0.1:
        del data[place:]
    else:
        data[place] ^= 1 << rng.randrange(8)
    file.write_bytes(data)
    return copy


def test_damage_gives_the_whole_data_or_an_error_and_salvage_invents_and_hides_nothing(original, tmp_path):
    shutil.copytree(original, tmp_path / "whole", ignore=shutil.ignore_patterns("socket"))
    whole, outcomes = contents(tmp_path / "whole"), []
    for seed in range(int(os.environ.get("DIALOGBROKER_SEEDS", "100"))):
        try:
            assert contents(damaged(original, tmp_path / "copy", random.Random(seed))) == whole, seed
            outcomes.append("whole")
            continue
        except dialogbroker.CorruptStoreError:
            copy, rescued = damaged(original, tmp_path / "copy", random.Random(seed)), tmp_path / "rescued"
        shutil.rmtree(rescued, ignore_errors=True)
        before = (copy / "data").read_bytes()
        try:
            losses = dialogbroker.salvage(copy, rescued)
            bodies, rows = contents(rescued)
        except (dialogbroker.CorruptStoreError, dialogbroker.NotFoundError):
            outcomes.append("lost")
            continue
        assert (copy / "data").read_bytes() == before
        assert bodies <= BODIES and (losses or (bodies, rows) == whole), seed
        outcomes.append("salvaged")
    print({outcome: outcomes.count(outcome) for outcome in set(outcomes)})
    assert outcomes.count("salvaged") > 2 * outcomes.count("lost")


@pytest.mark.parametrize("original", ["killed"], indirect=True)
@pytest.mark.parametrize("is_cut", [True, False])
def test_a_journal_that_has_lost_its_end_is_not_taken_for_a_torn_write(original, tmp_path, is_cut):
    journal = original / "journal-0"
    whole = journal.read_bytes()
    kept = 256 << 10 if is_cut else whole.rindex(b"newnew")
    journal.write_bytes(whole[:kept].ljust(0 if is_cut else len(whole), b"\0"))
    with pytest.raises(dialogbroker.CorruptStoreError, match="journal has lost commit"):
        dialogbroker.open(original)
    assert "what they sent is missing" in dialogbroker.salvage(original, tmp_path / "rescued")[0]


def test_the_salvage_command_lists_what_was_lost(broker, path, command, tmp_path):
    order(broker, "intact")
    order(broker, "DOOMED" * 5000, "behind it")
    broker.close()
    (path / "data").write_bytes((path / "data").read_bytes().replace(b"DOOMED", b"doomed"))
    assert "damaged" in command("check", status=1)
    assert "1 of 2 messages of dialog" in command("salvage", tmp_path / "rescued", status=1)
    assert command("receive", "Billing", "--top", "9", "--raw", store=tmp_path / "rescued") == "intact\nbehind it\n"
