"""Each stated limit, from both sides. The C and .NET promises try the same ones."""

import pytest

import dialogbroker
from support import order, texts

MIB = 1 << 20


def fail(tx, description):
    tx.end_conversation(tx.begin_dialog("Shop", "Billing"), error=(1, description))


def nested(tx, depth):
    tx.send(tx.begin_dialog("Shop", "Billing", "xml"), "<a>" * depth + "</a>" * depth, "xml")


LIMITS = {
    "body": (256 * MIB, lambda tx, dialog, size: tx.send(dialog, bytes(size))),
    "value": (256 * MIB, lambda tx, dialog, size: tx.put("t", "k", bytes(size))),
    "key": (4096, lambda tx, dialog, size: tx.post("Billing", key=bytes(size))),
    "table key": (4096, lambda tx, dialog, size: tx.put("t", bytes(size), "")),
    "dedupe id": (4096, lambda tx, dialog, size: tx.post("Billing", dedupe_id=bytes(size))),
    "headers": (65536, lambda tx, dialog, size: tx.send(dialog, headers={"h": "v" * (size - 1)})),
    "name": (128, lambda tx, dialog, size: tx.put("é" * size, "k", "")),
    "far service": (256, lambda tx, dialog, size: tx.begin_dialog("Shop", "é" * size)),
    "description": (3000, lambda tx, dialog, size: fail(tx, "é" * size)),
    "nesting": (128, lambda tx, dialog, size: nested(tx, size)),
    "delay": (2**31 - 1, lambda tx, dialog, size: tx.send(dialog, delay=size)),
    "timer": (2**31 - 2, lambda tx, dialog, size: tx.begin_timer(dialog, size)),
    "lifetime": (2**31 - 1, lambda tx, dialog, size: tx.begin_dialog("Shop", "Billing", lifetime=size)),
}
REFUSALS = {
    "nesting": dialogbroker.ValidationError,
    "timer": dialogbroker.InvalidArgumentError,
    "lifetime": dialogbroker.InvalidArgumentError,
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_can_be_reached_and_not_passed(clocked, name):
    clocked.create_message_type("xml", "well_formed_xml")
    clocked.create_contract("xml", {"xml": "any"})
    (limit, attempt), dialog = LIMITS[name], order(clocked)
    tx = clocked.transaction()
    attempt(tx, dialog, limit)
    with pytest.raises(REFUSALS.get(name, dialogbroker.LimitError)):
        attempt(tx, dialog, limit + 1)
    tx.cancel()


def test_the_send_that_would_take_a_transaction_past_its_limit_is_the_one_refused(clocked):
    dialog, tx, sent = order(clocked), clocked.transaction(), 0
    tx.send_many(dialog, [bytes(255 * MIB)] * 4)
    with pytest.raises(dialogbroker.LimitError, match="transaction"):
        while True:
            tx.send(dialog, bytes(1024 - 128))
            sent += 1
    # A message counts for 128 bytes more than its body.
    assert sent == 4 * 1024 - 1
    tx.cancel()


BEGIN = "DECLARE @d uniqueidentifier BEGIN DIALOG @d FROM SERVICE Shop TO SERVICE"
SCRIPTS = {
    "body": (bytes, f"{BEGIN} 'Billing' SEND ON CONVERSATION @d (@it)"),
    "far service": (lambda size: "é" * size, f"{BEGIN} @it"),
    "description": (lambda size: "é" * size, f"{BEGIN} 'Billing' END CONVERSATION @d WITH ERROR = 1 DESCRIPTION = @it"),
    "name": (lambda size: f"CREATE QUEUE [{'é' * size}]", "EXEC(@it)"),
    "nesting": (lambda size: "<a>" * size + "</a>" * size, "DECLARE @x xml = CAST(@it AS xml)"),
    "timer": (int, f"{BEGIN} 'Billing' BEGIN CONVERSATION TIMER (@d) TIMEOUT = @it"),
    "lifetime": (int, f"{BEGIN} 'Billing' WITH LIFETIME = @it"),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_t_sql_can_reach_a_limit_and_not_pass_it(clocked, name):
    (limit, _), (value, script) = LIMITS[name], SCRIPTS[name]
    tx = clocked.transaction()
    tx.execute(script, {"it": value(limit)})
    with pytest.raises(dialogbroker.BrokerError, match=r"limit|depth of 128|seconds|overflow"):
        tx.execute(script, {"it": value(limit + 1)})
    tx.cancel()


OPTIONS = {
    "key": lambda size: f"--key={'k' * size}",
    "dedupe id": lambda size: f"--dedupe-id={'d' * size}",
    "headers": lambda size: f"--header=h={'v' * (size - 1)}",
    "delay": lambda size: f"--delay={size}",
}


@pytest.mark.parametrize("name", OPTIONS)
def test_the_command_can_reach_a_limit_and_not_pass_it(broker, command, name):
    limit, _ = LIMITS[name]
    command("post", "Billing", "fits", OPTIONS[name](limit))
    assert "over the limit" in command("post", "Billing", "does not", OPTIONS[name](limit + 1), status=1)
    assert texts(broker.peek("Billing")) == ["fits"]


def test_the_command_takes_the_largest_body_and_no_more(broker, command):
    assert "over the limit" in command("post", "Billing", input=bytes(256 * MIB + 1), status=1)
    command("post", "Billing", input=bytes(256 * MIB))
    assert broker.stats("Billing").bytes == 256 * MIB
