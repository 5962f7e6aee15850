"""The `dialogbroker` command, as the wheel installs it."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from support import COMMAND, eventually, hear, order, take, texts

SCRIPT = "-- größe\nDECLARE @text nvarchar(9) = N'größe'\nPRINT @text\ngo\nPRINT 2\n"


def rows(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
def test_a_script_runs_however_it_was_saved(command, tmp_path, encoding):
    (tmp_path / "script.sql").write_text("\ufeff" * ("16" in encoding) + SCRIPT, encoding, newline="\r\n")
    assert command("sql", tmp_path / "script.sql") == "größe\n2\n"


def test_other_bytes_need_an_encoding(command):
    assert "--encoding" in command("sql", input=SCRIPT.encode("cp1252"), status=1)
    assert command("sql", "--encoding", "windows-1252", input=SCRIPT.encode("cp1252")) == "größe\n2\n"


def test_files_share_a_connection_and_an_error_names_its_file_and_line(command, tmp_path):
    (tmp_path / "one.sql").write_text("CREATE TABLE #t (n int); INSERT #t VALUES ($(n))")
    (tmp_path / "two.sql").write_text("SELECT n FROM #t\nGO\n\nMERGE #t")
    output = command("sql", "-v", "n=42", tmp_path / "one.sql", tmp_path / "two.sql", status=1)
    assert all(part in output for part in ["42", "two.sql", "ine 4", "MERGE"])


@pytest.mark.parametrize(
    "script", ["SELECT " + "(" * 100_000, "CREATE PROCEDURE p AS EXEC p\nGO\nEXEC p"], ids=["nesting", "recursion"]
)
def test_depth_ends_in_an_error(command, script):
    assert "nest" in command("sql", input=script.encode(), status=1)


def test_ctrl_c_ends_an_endless_loop_and_rolls_it_back(broker, background, path):
    process = background(
        "sql",
        "-c",
        "BEGIN TRAN; DROP SERVICE Shop; PRINT 'in'; WHILE 1 = 1 BEGIN TRY WAITFOR DELAY '01:00' END TRY BEGIN CATCH END CATCH",
        store=path,
    )
    assert hear(process) == "in"
    process.send_signal(signal.SIGINT)
    assert process.wait() == 1
    order(broker, "still there")


def test_the_prompt_runs_batches_and_keeps_a_history(background, path, tmp_path):
    keyboard, terminal = pty.openpty()
    process = background("sql", store=path, stdin=terminal, env={**os.environ, "HOME": str(tmp_path), "TERM": "dumb"})
    os.write(keyboard, b"PRINT 6 * 7\nGO\nexit\n")
    assert "42" in process.stdout.read()
    assert "PRINT 6 * 7" in (tmp_path / ".dialogbroker_history").read_text()
    os.close(keyboard), os.close(terminal)


def test_posts_come_from_an_argument_the_input_or_its_lines(broker, command):
    command("post", "Billing", "one", "--key", "k", "--header", "a=b")
    command("post", "Billing", "--key", "k", input=b"two\n")
    command("post", "Billing", "--key", "k", "--lines", input="\ufeffthree\r\n\r\nfour".encode())
    assert [row["body"] for row in rows(command("peek", "Billing", "--json"))] == ["one", "two\n", "three", "four"]
    assert command("receive", "Billing", "--top", "9", "--raw") == "one\ntwo\n\nthree\nfour\n"
    assert "Biling" in command("post", "Biling", "x", status=1)


@pytest.mark.parametrize("arguments", [["receive", "Billing"], ["sql", "-c", "RECEIVE * FROM Billing"]])
def test_receive_commits_nothing_that_it_could_not_write(broker, path, arguments):
    order(broker, "precious")
    with open("/dev/full", "w") as full:
        assert subprocess.run([COMMAND, "--store", path, *arguments], stdout=full).returncode == 1
    assert texts(take(broker)) == ["precious"]


def test_control_characters_do_not_reach_the_terminal(broker, command):
    order(broker, "\x1b]0;title\x07\x9b2J")
    broker.create_queue("\x1b[2J")
    for arguments in [["peek", "Billing"], ["peek", "Billing", "--json"], ["status"], ["sql", "-c", "PRINT CHAR(27)"]]:
        assert not set(command(*arguments)) & set("\x1b\x07\x9b")


def test_a_program_handles_messages_and_its_failures_can_be_retried_or_discarded(broker, command):
    broker.alter_queue("Billing", max_attempts=1)
    order(broker, "good")
    order(broker, "bad")
    program = [sys.executable, "-c", "text = input(); assert text == 'good'; print(text.upper(), end='')"]
    command("activate", "Billing", "--reply", "--until-empty", "--", *program, status=1)
    assert texts(take(broker, "Shop")) == ["GOOD"]
    [failed] = rows(command("quarantined", "Billing", "--json"))
    command("retry", failed["id"])
    command("activate", "Billing", "--until-empty", "--", "false", status=1)
    assert "1 message" in command("discard", "--quarantined", "Billing", status=1)
    command("discard", "--quarantined", "Billing", "--yes")
    assert broker.check().messages == 0


@pytest.mark.parametrize(
    "arguments",
    [["receive", "Billing", "--top", "9"], ["activate", "Billing", "--reply", "--until-empty", "--", "cat"]],
)
def test_a_dialog_that_its_asker_has_ended_is_handled_and_leaves_nothing(broker, command, arguments):
    dialog = order(broker, "and goodbye")
    broker.run(lambda tx: tx.end_conversation(dialog))
    assert "and goodbye" in command(*arguments)
    assert broker.check().endpoints == 0


def test_the_messages_that_an_error_overtakes_are_still_received(broker, command):
    dialog = order(broker, "one", "two")
    broker.run(lambda tx: tx.end_conversation(dialog, error=(7, "never mind")))
    assert [command("receive", "Billing", "--raw") for _ in range(3)][1:] == ["one\n", "two\n"]
    assert (broker.check().endpoints, broker.dead_letters()) == (0, [])


def test_activating_until_empty_ends_when_the_queue_is_disabled(broker, command):
    broker.alter_queue("Billing", poison="disable", max_attempts=1)
    order(broker, "bad")
    assert "is disabled" in command("activate", "Billing", "--until-empty", "--", "false", status=1)


def test_status_shows_each_queue_and_can_watch(broker, command, background, path):
    order(broker, "a", "b")
    command("disable", "Shop")
    shown = {
        row["queue"]: (row["ready"], row["enabled"]) for row in rows(command("status", "--json")) if "queue" in row
    }
    assert shown == {"Billing": (2, True), "Shop": (0, False)}
    watching = background("status", "--watch", "--json", store=path)
    take(broker)
    eventually(lambda: json.loads(hear(watching)).get("received_total") == 2)


def test_a_backup_restores_and_a_purge_asks_first(broker, command, tmp_path):
    order(broker, "kept")
    command("backup", tmp_path / "backup")
    assert "1 message(s)" in command("purge", "Billing", status=1)
    command("purge", "Billing", "--yes")
    command("restore", tmp_path / "backup", "--with", "enable_broker", store=tmp_path / "new")
    assert "sound" in command("check", store=tmp_path / "new")
    assert (command("receive", "Billing", "--raw", store=tmp_path / "new"), take(broker)) == ("kept\n", [])


def test_looking_makes_no_store_and_every_command_has_an_example(command, path):
    assert "no such store" in command("status", status=1)
    assert not path.exists()
    names = [line.split()[0] for line in command("--help").split("\n\n")[2].splitlines()[1:] if line[2] != " "]
    assert len(names) > 15
    assert all("Example" in command(name, "--help") for name in names if name != "help")
    assert "dead-letters" in command("completions", "bash")
