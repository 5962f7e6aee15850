"""Each finding names its cause, and its fix works. Those about other stores are in test_network."""

import os
import shlex

import pytest

from support import eventually, order, take, texts


def found(broker, code, *services, **options):
    [finding] = [finding for finding in broker.diagnose(*services, **options) if finding.code == code]
    return finding


def apply(command, finding):
    command(*shlex.split(finding.fix)[1:])


def test_nothing_is_found_when_all_is_well(broker, command):
    dialog = order(broker, "teapot")
    assert broker.diagnose() == []
    assert "would be delivered" in command("diagnose", "--from", "Shop", "--to", "Billing")
    assert "open in both directions" in found(broker, "dialog", dialog=dialog).cause


def test_a_misspelt_service_is_named_with_its_near_match(broker, command):
    broker.run(lambda tx: tx.send(tx.begin_dialog("Shop", "Biling"), "teapot"))
    assert 'did you mean "Billing"' in command("diagnose", status=1)
    apply(command, found(broker, "unknown_service"))
    assert texts(take(broker, "Biling", timeout=30)) == ["teapot"]


def test_a_contract_that_the_target_does_not_accept(broker, command):
    broker.create_contract("It's ]odd", {"DEFAULT": "any"})
    apply(command, found(broker, "contract_not_accepted", "Shop", "Billing", "It's ]odd"))
    assert found(broker, "path", "Shop", "Billing", "It's ]odd").level == "info"


@pytest.mark.parametrize("code", ["disabled_queue", "disabled_broker"])
def test_what_is_disabled(broker, command, code):
    if code == "disabled_queue":
        broker.alter_queue("Billing", enabled=False)
    else:
        broker.alter_database("main", broker="disable_broker")
    apply(command, found(broker, code))
    assert broker.diagnose() == []


def test_no_route(broker):
    broker.drop_route("AutoCreatedLocal")
    broker.run(lambda tx: tx.send(tx.begin_dialog("Shop", "Far"), "teapot"))
    assert "CREATE ROUTE" in found(broker, "no_route").fix


def test_a_backlog_with_no_reader(clocked):
    order(clocked, "teapot")
    clocked.advance(60)
    assert '"Billing" has 1 message' in found(clocked, "no_reader").cause


def test_a_handler_that_keeps_failing_and_its_quarantine(broker):
    order(broker, "teapot")
    with broker.activate("Billing", lambda tx, messages: 1 / 0, backoff=0):
        eventually(lambda: broker.stats("Billing").quarantined)
    assert "ZeroDivisionError" in found(broker, "failing_handler").cause
    assert "1 message(s) in quarantine" in found(broker, "quarantine").cause


def test_a_group_held_for_long_names_the_process(clocked):
    order(clocked, "teapot")
    with clocked.transaction() as tx:
        tx.receive("Billing")
        clocked.advance(60)
        assert f"process {os.getpid()} " in found(clocked, "held_group").cause


def test_half_ended_dialogs(broker):
    with broker.transaction() as tx:
        for _ in range(100):
            tx.send(dialog := tx.begin_dialog("Shop", "Billing"))
            tx.end_conversation(dialog)
    while take(broker):
        pass
    assert "100 dialogs" in found(broker, "half_ended_dialogs").cause


def test_dead_letters(broker, command):
    order(broker, "teapot")
    broker.run(lambda tx: tx.end_conversation(broker.peek("Billing")[0].dialog))
    assert "teapot" in command(*shlex.split(found(broker, "dead_letters").fix)[1:])
