import pickle
import uuid
from datetime import timedelta

import pytest

import dialogbroker as db
from support import order, take, texts

CALLS = [
    (lambda tx, d: tx.begin_dialog("Shoop", "Billing"), db.NotFoundError, "Shoop"),
    (lambda tx, d: tx.send(uuid.uuid4(), ""), db.NotFoundError, "handle"),
    (lambda tx, d: tx.send("not an id", ""), db.InvalidArgumentError, "not a UUID"),
    (lambda tx, d: tx.send(None, ""), TypeError, "UUID"),
    (lambda tx, d: tx.send(d, 17), TypeError, "bytes-like"),
    (lambda tx, d: tx.send(d, None), TypeError, "bytes-like"),
    (lambda tx, d: tx.send(d, "\ud800"), UnicodeEncodeError, "surrogates"),
    (lambda tx, d: tx.send(d, "", "typed"), db.ContractError, "typed"),
    (lambda tx, d: tx.send(d, bytes(256 * 2**20 + 1)), db.LimitError, "body"),
    (lambda tx, d: tx.send_many(d, "one string"), TypeError, "list"),
    (lambda tx, d: tx.send_many(d, ["fine", 17]), TypeError, "bytes-like"),
    (lambda tx, d: tx.post("Biling", ""), db.NotFoundError, "Biling"),
    (lambda tx, d: tx.post("Billing", "", key="k" * 4097), db.LimitError, "key"),
    (lambda tx, d: tx.post("Billing", "", headers={"h": "v" * 65536}), db.LimitError, "headers"),
    (lambda tx, d: tx.post("Billing", "", headers={"h": 1}), TypeError, "str"),
    (lambda tx, d: tx.post("Billing", "", delay=-1), db.InvalidArgumentError, "-1"),
    (lambda tx, d: tx.post("Billing", "", delay=timedelta(seconds=-1)), db.InvalidArgumentError, "-1"),
    (lambda tx, d: tx.post("Billing", "", delay=float("nan")), db.InvalidArgumentError, "NaN"),
    (lambda tx, d: tx.post("Billing", "", delay=float("inf")), db.LimitError, "delay"),
    (lambda tx, d: tx.receive("Billing", top=-1), db.InvalidArgumentError, "negative"),
    (lambda tx, d: tx.receive("Billing", timeout="5"), TypeError, "seconds"),
    (lambda tx, d: tx.end_conversation(d, error=(0, "")), db.InvalidArgumentError, "code"),
    (lambda tx, d: tx.end_conversation(d, error=(1, ""), cleanup=True), db.InvalidArgumentError, "cleanup"),
    (lambda tx, d: tx.put("", "k", "v"), db.InvalidArgumentError, "table"),
]


@pytest.mark.parametrize(("call", "error", "cause"), CALLS)
def test_a_bad_call_names_its_cause_and_the_transaction_goes_on(clocked, call, error, cause):
    clocked.create_message_type("typed")
    dialog = order(clocked)
    with clocked.transaction() as tx:
        tx.send(dialog, "before")
        with pytest.raises(error, match=cause):
            call(tx, dialog)
        tx.send(dialog, "after")
    assert texts(take(clocked)) == ["before", "after"]
    assert take(clocked) == []


def test_an_unknown_choice_lists_the_choices(broker, path):
    for call in [
        lambda: db.open(path, durability="fast"),
        lambda: broker.create_queue("q", poison="drop"),
        lambda: broker.create_message_type("t", "json"),
        lambda: broker.create_contract("c", {"DEFAULT": "both"}),
        lambda: broker.view("everything"),
    ]:
        with pytest.raises(db.InvalidArgumentError, match="the choices are"):
            call()


def test_errors_carry_service_brokers_number_even_through_a_pickle(broker):
    dialog = order(broker)
    holder = broker.transaction()
    holder.send(dialog)
    broker.alter_queue("Shop", enabled=False)
    for call, error, number in [
        (lambda: broker.create_service("Shop", queue="Billing"), db.AlreadyExistsError, 2714),
        (lambda: broker.drop_queue("Shop"), db.InUseError, 3716),
        (lambda: broker.transaction(lock_timeout=0.01).send(dialog), db.LockTimeoutError, 1222),
        (lambda: take(broker, "Shop"), db.QueueDisabledError, 9617),
    ]:
        with pytest.raises(error) as raised:
            call()
        copy = pickle.loads(pickle.dumps(raised.value))
        assert (type(copy), copy.number, str(copy)) == (error, number, str(raised.value))


def test_a_finished_transaction_and_a_closed_broker_say_so(broker):
    with broker.transaction() as tx:
        tx.put("t", "k", "v")
    assert tx.committed
    with pytest.raises(db.ClosedError, match="finished"):
        tx.get("t", "k")
    unfinished = broker.transaction()
    unfinished.put("t", "k", "lost")
    broker.close()
    broker.close()
    for call in [unfinished.commit, lambda: broker.stats("Shop")]:
        with pytest.raises(db.ClosedError, match="closed"):
            call()


def test_a_path_that_is_no_store_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path in [tmp_path, tmp_path / "notes.txt"]:
        with pytest.raises(db.CorruptStoreError, match="store"):
            db.open(path)
    for path in ["", "nul\0"]:
        with pytest.raises(db.BrokerError):
            db.open(path)
    with pytest.raises(db.NotFoundError):
        db.open(tmp_path / "missing", create=False)
    assert [entry.name for entry in tmp_path.iterdir()] == ["notes.txt"]


def test_a_body_that_is_not_text_says_so(broker):
    order(broker, b"\xff")
    with pytest.raises(db.ValidationError, match="UTF-8"):
        texts(take(broker))


def test_a_function_that_would_not_really_run_is_never_committed(clocked):
    async def asynchronous(tx, messages=None):
        pass

    order(clocked, "kept")
    with pytest.raises(TypeError, match="aio"):
        clocked.activate("Billing", asynchronous)
    with pytest.raises(TypeError, match="aio"):
        clocked.run(asynchronous)
    clocked.activate("Billing", lambda tx, messages: asynchronous(tx))
    with pytest.raises(TypeError, match="aio"):
        clocked.run_until_idle()
    assert texts(clocked.peek("Billing")) == ["kept"]
