"""Stores and clients that talk over loopback."""

import contextlib
import os
import random
import shutil
import socket
import stat
import time

import pytest

import dialogbroker
from support import drain, eventually, free_address, hear, order, take, texts, waits_because


def introduce(**brokers):
    for broker in brokers.values():
        for name, other in brokers.items():
            if other is not broker:
                broker.trust(name, other.identity())


def link(shop, bank):
    introduce(shop=shop, bank=bank)
    address = bank.start_transport("127.0.0.1:0").address
    shop.create_route("bank", f"tcp://{address}", "Billing")
    shop.start_transport()
    return address


def has_no_rows(*brokers):
    return all((report.endpoints, report.messages) == (0, 0) for report in (broker.check() for broker in brokers))


def test_a_reply_reaches_a_store_that_does_not_listen_and_ending_leaves_no_rows(stores):
    shop, bank = stores("shop", "bank")
    link(shop, bank)
    order(shop, "one", "two")
    requests = drain(bank, 2)
    assert [(message.text, message.peer) for message in requests] == [("one", "shop"), ("two", "shop")]
    with bank.transaction() as tx:
        tx.send(requests[0].dialog, "paid")
        tx.end_conversation(requests[0].dialog)
    replies = drain(shop, 2, "Shop")
    assert texts(replies) == ["paid", "<end_dialog>"]
    shop.run(lambda tx: tx.end_conversation(replies[0].dialog))
    eventually(lambda: has_no_rows(shop, bank))
    assert len(list(bank.view("dm_broker_connections"))) == 1


def test_a_large_body_holds_nobody_up(stores):
    shop, bank = stores("shop", "bank")
    link(shop, bank)
    large = random.Random(1).randbytes(40 << 20)
    with shop.transaction() as tx:
        tx.send(tx.begin_dialog("Shop", "Billing"), large)
        tx.send(tx.begin_dialog("Shop", "Billing"), "small")
    assert [message.body for message in drain(bank, 2)] == [b"small", large]


@pytest.mark.parametrize("honors", [True, False])
def test_an_urgent_dialog_is_transmitted_first_if_its_database_honors_priorities(stores, honors):
    shop, bank = stores("shop", "bank")
    shop.alter_database("main", honor_priority=honors)
    shop.create_service("Desk")
    shop.create_priority("urgent", 10, local_service="Desk")
    for _ in range(20):
        order(shop, bytes(100_000))
    shop.run(lambda tx: tx.send(tx.begin_dialog("Desk", "Billing"), "urgent"))
    link(shop, bank)
    arrived = sorted(drain(bank, 21), key=lambda message: message.queuing_order)
    assert arrived[0 if honors else -1].body == b"urgent"


def test_posts_and_topics_cross_a_route_in_order_per_key(stores):
    shop, bank = stores("shop", "bank")
    link(shop, bank)
    shop.create_topic("Sales")
    shop.subscribe("Sales", "Billing")
    for number in range(200):
        with shop.transaction() as tx:
            (tx.post if number % 2 else tx.publish)(
                "Billing" if number % 2 else "Sales", str(number), key=str(number % 5)
            )
    messages = drain(bank, 200)
    for key in range(5):
        assert [int(it.text) for it in messages if it.key == b"%d" % key] == list(range(key, 200, 5))
    eventually(lambda: has_no_rows(shop, bank))


def test_dialogs_are_shared_among_the_copies_of_a_service(stores):
    shop, *banks = stores("shop", "bank", "bank2")
    introduce(shop=shop, bank=banks[0], bank2=banks[1])
    for number, bank in enumerate(banks):
        [database] = bank.view("databases")
        address = bank.start_transport("127.0.0.1:0").address
        shop.create_route(f"bank{number}", f"tcp://{address}", "Billing", database["service_broker_guid"])
    shop.start_transport()
    for _ in range(40):
        order(shop, "one", "two")
    eventually(lambda: sum(bank.stats("Billing").ready for bank in banks) == 80)
    assert all(bank.stats("Billing").ready in range(2, 80, 2) for bank in banks)


def test_a_mirror_is_tried_when_the_first_address_refuses(stores):
    shop, bank = stores("shop", "bank")
    introduce(shop=shop, bank=bank)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        first, mirror = f"127.0.0.1:{refusing.getsockname()[1]}", bank.start_transport("127.0.0.1:0").address
        broker_id = next(bank.view("databases"))["service_broker_guid"]
        shop.create_route("bank", f"tcp://{first}", "Billing", broker_id, mirror_address=f"tcp://{mirror}")
        shop.start_transport()
        order(shop, "teapot")
        assert texts(drain(bank, 1)) == ["teapot"]


def test_a_message_waits_with_its_reason_until_each_cause_is_fixed(stores):
    shop, bank = stores("shop", "bank")
    address = free_address()
    shop.create_route("bank", f"tcp://{address}", "Billing")
    order(shop, "teapot")

    def found(code):
        return eventually(lambda: code in [finding.code for finding in shop.diagnose()])

    found("no_transport")
    shop.start_transport()
    found("unreachable_peer")
    waits_because(shop, "next try")
    bank.start_transport(address)
    found("untrusted_peer")
    shop.trust("bank", bank.identity())
    bank.trust("shop", shop.identity(), ["Elsewhere"])
    waits_because(shop, "Billing")
    assert bank.stats("Billing").ready == 0
    bank.alter_queue("Billing", enabled=False)
    bank.trust("shop", shop.identity(), ["Billing"])
    found("receiver_not_ready")
    bank.alter_queue("Billing", enabled=True)
    assert texts(drain(bank, 1)) == ["teapot"]


def test_garbage_and_floods_of_silent_connections_disturb_no_peer(stores):
    shop, bank = stores("shop", "bank")
    host, port = link(shop, bank).split(":")
    order(shop, "before")
    drain(bank, 1)
    with contextlib.ExitStack() as stack:
        for number in range(300):
            with contextlib.suppress(OSError):
                junk = [b"", b"\x16\x03\x01\xff\xff", random.Random(number).randbytes(5000)][number % 3]
                stack.enter_context(socket.create_connection((host, port), timeout=5)).sendall(junk)
        order(shop, "after")
        assert texts(drain(bank, 1)) == ["after"]


def test_a_peer_restored_from_an_old_backup_fails_its_dialogs_aloud(stores, tmp_path):
    shop, bank = stores("shop", "bank")
    address = link(shop, bank)
    dialog = order(shop, "one")
    drain(bank, 1)
    bank.backup(tmp_path / "old")
    shop.run(lambda tx: tx.send(dialog, "two"))
    drain(bank, 1)
    eventually(lambda: not list(shop.view("transmission_queue")))
    bank.close()
    dialogbroker.restore(tmp_path / "old", tmp_path / "restored")
    with dialogbroker.open(tmp_path / "restored") as bank:
        assert [finding.code for finding in bank.diagnose()] == ["restored"]
        bank.alter_database("main", broker="enable_broker")
        bank.start_transport(address)
        shop.run(lambda tx: tx.send(dialog, "three"))
        assert "restored" in drain(shop, 1, "Shop")[0].error.description
        assert texts(drain(bank, 1)) == ["<error>"]
        eventually(lambda: "went_back" in [finding.code for finding in shop.diagnose()])


def test_what_a_store_sends_once_it_is_told_that_it_went_back_is_not_in_doubt(stores, tmp_path):
    shop, bank = stores("shop", "bank")
    link(shop, bank)
    order(shop, "one")
    drain(bank, 1)
    shop.backup(tmp_path / "old")
    for body in ["lost", "also lost"]:
        shop.run(lambda tx, body=body: tx.post("Billing", body, key="k"))
        drain(bank, 1)
    shop.close()
    dialogbroker.restore(tmp_path / "old", tmp_path / "restored", "error_broker_conversations")
    with dialogbroker.open(tmp_path / "restored") as shop:
        shop.run(lambda tx: tx.post("Billing", "new post", key="k"))
        order(shop, "new dialog")
        shop.start_transport()
        assert sorted(texts(drain(bank, 3))) == ["<error>", "new dialog", "new post"]
        assert texts(take(shop, "Shop")) == ["<error>"]
        assert "new post" not in texts(letter.message for letter in shop.dead_letters())


@pytest.fixture
def cluster(background, tmp_path):
    program = shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no nats-server")
    clients, routes = ([free_address() for _ in range(3)] for _ in range(2))
    nodes = [
        background(
            *[program, "-js", "-sd", tmp_path / f"nats{number}", "-n", f"n{number}", "-l", tmp_path / f"{number}.log"],
            *["-a", "127.0.0.1", "-p", clients[number].split(":")[1], "--cluster_name", "test"],
            *["--cluster", f"nats://{routes[number]}", "--routes", ",".join(f"nats://{it}" for it in routes)],
        )
        for number in range(3)
    ]
    return "nats://" + ",".join(clients), nodes


def test_two_stores_that_are_never_up_together_hold_a_dialog_through_nats(cluster, stores):
    (servers, _), (shop, bank) = cluster, stores("shop", "bank")
    introduce(shop=shop, bank=bank)
    shop.create_route("bank", f"{servers}/bank", "Billing")

    def take_turns(is_done):
        for _ in range(10):
            for broker, listen in [(shop, None), (bank, servers)]:
                with broker.start_transport(listen):
                    eventually(lambda broker=broker: list(broker.view("dm_broker_connections")), 60)
                    time.sleep(0.5)
            if is_done():
                return
        pytest.fail("it never came about")

    order(shop, "teapot")
    take_turns(lambda: bank.stats("Billing").ready)
    [request] = take(bank)
    bank.run(lambda tx: tx.send(request.dialog, request.text + " paid"))
    take_turns(lambda: shop.stats("Shop").ready and not list(bank.view("transmission_queue")))
    assert (texts(take(shop, "Shop")), take(bank), list(shop.view("transmission_queue"))) == (["teapot paid"], [], [])


@pytest.mark.parametrize("way", ["direct", "forwarder", "nats"])
def test_messages_arrive_once_and_in_order_while_each_side_is_killed(way, tmp_path, background, request):
    names = ["shop", "bank", "relay"][: 3 if way == "forwarder" else 2]
    listens = {"shop": None, "bank": free_address(), "relay": free_address()}
    route, nodes = "tcp://" + listens[names[-1]], []
    if way == "nats":
        route, nodes = request.getfixturevalue("cluster")
        listens["bank"], route = route, route + "/bank"
    with contextlib.ExitStack() as stack:
        brokers = {name: stack.enter_context(dialogbroker.open(tmp_path / name)) for name in names}
        introduce(**brokers)
        brokers["shop"].create_service("Shop")
        brokers["shop"].create_route("bank", route, "Billing")
        brokers["bank"].create_service("Billing")
        if way == "forwarder":
            brokers["relay"].create_route("bank", "tcp://" + listens["bank"], "Billing")
        dialogs = [order(brokers["shop"]) for _ in range(4)]

    def serve(name):
        options = ["--listen", listens[name]] * bool(listens[name]) + ["--forward"] * (name == "relay")
        process = background("serve", *options, store=tmp_path / name)
        assert hear(process)
        return process

    servers, rng, sent = {name: serve(name) for name in names}, random.Random(way), 0
    shop, bank = (dialogbroker.open(tmp_path / name, attach_only=True) for name in names[:2])
    with shop, bank:
        for turn in range(6):
            arrived = bank.stats("Billing").ready
            with shop.transaction() as tx:
                for number, dialog in enumerate(dialogs):
                    tx.send_many(dialog, [f"{number} {count} " + "x" * 2000 for count in range(sent, sent + 500)])
            sent += 500
            eventually(lambda arrived=arrived: bank.stats("Billing").ready > arrived, 90)
            time.sleep(rng.uniform(0, 0.01))
            victim = names[turn % len(names)]
            servers[victim].kill()
            servers[victim].wait()
            servers[victim] = serve(victim)
            if nodes and turn == 2:
                nodes[0].kill()
        received = [tuple(map(int, message.text.split()[:2])) for message in drain(bank, 4 * sent)]
        for number in range(4):
            assert [count for dialog, count in received if dialog == number] == list(range(sent))
        eventually(lambda: not next(shop.view("transmission_queue"), None), 90)
        assert take(bank) == []


def test_tsql_certificates_and_grants_are_trust(stores, tmp_path):
    shop, bank = stores("shop", "bank")
    port = free_address().split(":")[1]
    shop.execute(
        f"CREATE CERTIFICATE Mine WITH SUBJECT = 'shop'; BACKUP CERTIFICATE Mine TO FILE = '{tmp_path}/shop.cer'"
    )
    bank.execute(f"""
        CREATE ENDPOINT Broker STATE = STARTED AS TCP (LISTENER_PORT = {port}, LISTENER_IP = (127.0.0.1))
            FOR SERVICE_BROKER (AUTHENTICATION = CERTIFICATE Mine, ENCRYPTION = REQUIRED);
        CREATE LOGIN ShopLogin WITH PASSWORD = 'unused';
        CREATE USER ShopUser FOR LOGIN ShopLogin;
        CREATE CERTIFICATE ShopCertificate AUTHORIZATION ShopUser FROM FILE = '{tmp_path}/shop.cer';
        GRANT CONNECT ON ENDPOINT::Broker TO ShopLogin;
        GRANT SEND ON SERVICE::Billing TO ShopUser;
    """)
    assert bank.start_transport().address == f"127.0.0.1:{port}"
    shop.trust("bank", bank.identity())
    shop.execute(f"""
        CREATE ROUTE Bank WITH SERVICE_NAME = 'Billing', ADDRESS = 'TCP://127.0.0.1:{port}';
        CREATE REMOTE SERVICE BINDING Bank TO SERVICE 'Billing' WITH USER = BankUser;
    """)
    shop.start_transport()
    order(shop, "allowed")
    assert texts(drain(bank, 1)) == ["allowed"]
    bank.execute("REVOKE SEND ON SERVICE::Billing FROM ShopUser")
    order(shop, "refused")
    waits_because(shop, "Billing")
    assert take(bank) == []


def test_a_token_allows_what_it_was_made_for_until_it_is_revoked(broker, path, stores):
    address, identity = broker.start_transport("127.0.0.1:0").address, broker.identity()
    assert stat.S_IMODE((path / "identity").stat().st_mode) == 0o600
    tokens = [
        broker.create_token("a", "full"),
        broker.create_token("b", "limited", ["Billing"]),
        broker.create_token("c", "read_only"),
    ]
    full, limited, looking = (dialogbroker.connect(address, token, identity) for token in tokens)
    with full, limited, looking:
        order(full, "from afar")
        limited.run(lambda tx: tx.post("Billing", "post"))
        assert texts(looking.peek("Billing")) == ["from afar", "post"]
        assert texts(take(limited)) == ["from afar"]
        for refused in [
            lambda: take(looking),
            lambda: looking.purge("Billing"),
            lambda: looking.execute("DROP SERVICE Shop"),
            lambda: limited.run(lambda tx: tx.post("Shop")),
            lambda: limited.peek("Shop"),
            lambda: limited.create_token("mine", "full"),
            lambda: full.backup(path / "elsewhere"),
            lambda: dialogbroker.connect(address, "a guess", identity),
            lambda: dialogbroker.connect(address, tokens[0], stores("other")[0].identity()),
            lambda: (broker.revoke_token("a"), full.stats("Shop")),
        ]:
            with pytest.raises(dialogbroker.DeniedError):
                refused()
    assert not any(token.encode() in file.read_bytes() for file in path.iterdir() if file.is_file() for token in tokens)


def test_a_commit_that_a_revoked_token_cannot_make_lets_go_of_its_messages(broker):
    order(broker, "teapot")
    address = broker.start_transport("127.0.0.1:0").address
    with dialogbroker.connect(address, broker.create_token("a", "full"), broker.identity()) as remote:
        with pytest.raises(dialogbroker.DeniedError), remote.transaction() as tx:
            tx.receive("Billing")
            broker.revoke_token("a")
        assert [(message.text, message.attempts) for message in take(broker)] == [("teapot", 1)]


def test_the_commands_link_two_machines_and_reach_a_remote_store(command, background, tmp_path):
    shop, bank = tmp_path / "shop", tmp_path / "bank"
    for store in [shop, bank]:
        store.with_suffix(".pem").write_text(command("identity", store=store), encoding="utf-8-sig", newline="\r\n")
    command("sql", "-c", "CREATE QUEUE Billing; CREATE SERVICE Billing ON QUEUE Billing ([DEFAULT])", store=bank)
    command("trust", "shop", tmp_path / "shop.pem", "--service", "Billing", store=bank)
    address = hear(background("serve", "--listen", "127.0.0.1:0", store=bank)).split()[-1]
    command("trust", "bank", tmp_path / "bank.pem", store=shop)
    command("sql", "-c", f"CREATE ROUTE bank WITH SERVICE_NAME = 'Billing', ADDRESS = 'tcp://{address}'", store=shop)
    background("serve", store=shop)
    command("post", "Billing", "teapot", store=shop)
    token = command("token", "create", "me", "--only", "Billing", store=bank).strip()
    remote = ["--connect", address, "--token", token, "--certificate", tmp_path / "bank.pem"]
    assert command(*remote, "receive", "Billing", "--wait", "30", "--raw") == "teapot\n"
