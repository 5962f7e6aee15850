use super::*;

#[test]
fn each_direction_arrives_once_in_order_with_its_own_sequence() {
    let shop = shop();
    let initiator = shop.order(&["a", "b"]);
    shop.tx(|tx| tx.send(initiator, "c"));
    let requests = shop.take("Billing");
    assert_eq!(texts(&requests), ["a", "b", "c"]);
    assert_eq!(requests.iter().map(Message::sequence).collect::<Vec<_>>(), [0, 1, 2]);
    let first = &requests[0];
    assert_eq!((first.service(), first.far_service(), first.contract()), ("Billing", Some("Shop"), Some("DEFAULT")));

    shop.tx(|tx| tx.send(first.dialog().unwrap(), "reply"));
    let reply = &shop.take("Shop")[0];
    assert_eq!((reply.dialog(), reply.sequence()), (Some(initiator), 0));
    assert!(shop.take("Billing").is_empty() && shop.take("Shop").is_empty());
}

#[test]
fn the_two_sides_share_only_the_conversation_id() {
    let shop = shop();
    let initiator = shop.begin(DialogSpec::between("Shop", "Shop"), &["to myself"]);
    let target = shop.take("Shop")[0].dialog().unwrap();
    let [near, far] = [initiator, target].map(|handle| shop.tx(|tx| tx.dialog(handle)));
    assert_eq!(near.conversation_id, far.conversation_id);
    assert!(near.handle != far.handle && near.group != far.group && near.is_initiator && !far.is_initiator);
}

#[test]
fn beginning_sends_nothing_and_does_not_look_for_the_target() {
    let shop = shop();
    let dialog = shop.begin(DialogSpec::between("Shop", "Nobody"), &[]);
    assert_eq!(shop.state(dialog), DialogState::StartedOutbound);
    assert_eq!(shop.column(View::ConversationEndpoints, "state"), ["SO".into()]);
}

#[test]
fn nothing_shows_before_the_commit_and_a_rollback_leaves_no_trace() {
    let shop = shop();
    let tx = shop.transaction();
    let dialog = tx.begin_dialog(to_billing()).unwrap();
    tx.send(dialog, "a").unwrap();
    assert_eq!(tx.dialog(dialog).unwrap().state, DialogState::Conversing);
    assert!(tx.receive("Billing", all()).unwrap().is_empty() && shop.take("Billing").is_empty());
    tx.rollback().unwrap();
    shop.assert_nothing_is_left();
}

#[test]
fn rollback_returns_messages_in_their_original_order_with_the_same_ids() {
    let shop = shop();
    shop.order(&["a", "b", "c"]);
    let tx = shop.transaction();
    let first = tx.receive("Billing", Receive::up_to(2)).unwrap();
    assert_eq!(texts(&tx.receive("Billing", all()).unwrap()), ["c"]);
    drop(tx);
    let again = shop.take("Billing");
    assert_eq!(texts(&again), ["a", "b", "c"]);
    assert_eq!((again[0].id(), again[0].attempts()), (first[0].id(), 2));
}

#[test]
fn a_savepoint_undoes_later_work_without_a_strike_and_keeps_the_lock() {
    let shop = shop();
    shop.order(&["a", "b"]);
    let tx = shop.transaction();
    let target = tx.receive("Billing", Receive::one()).unwrap()[0].dialog().unwrap();
    let savepoint = tx.savepoint().unwrap();
    tx.receive("Billing", Receive::one()).unwrap();
    tx.send(target, "undone").unwrap();
    tx.put("state", "k", "undone").unwrap();
    let later = tx.savepoint().unwrap();
    tx.end_conversation(target).unwrap();
    tx.rollback_to(savepoint).unwrap();
    fails(tx.rollback_to(later), ErrorKind::NotFound, 6401);
    assert!(shop.take("Billing").is_empty());
    tx.send(target, "kept").unwrap();
    tx.commit().unwrap();

    let rest = shop.take("Billing");
    assert_eq!((texts(&rest), rest[0].attempts()), (vec!["b".into()], 1));
    assert_eq!((shop.drain("Shop"), shop.get("state", "k").unwrap()), (vec!["kept".into()], None));
}

#[test]
fn a_multicast_reaches_every_dialog_or_none() {
    let shop = shop();
    let [first, second] = [(); 2].map(|()| shop.order(&[]));
    shop.tx(|tx| {
        fails(tx.multicast([first, Uuid::nil()], "lost"), ErrorKind::NotFound, 8426);
        fails(tx.multicast([first, second, first], "lost"), ErrorKind::InvalidArgument, None);
        tx.multicast([first, second], "both")
    });
    assert_eq!(shop.drain("Billing"), ["both", "both"]);
}

#[test]
fn bodies_of_every_size_survive_a_restart() {
    let mut shop = shop();
    let sizes = [0, 1, 12 << 10, (12 << 10) + 1, 48 << 10, 65_399, 65_536, 130_798, 3 << 20];
    let bodies = sizes.map(|size| (0..size).map(|index| (index % 251) as u8).collect::<Vec<_>>());
    let dialog = shop.order(&[]);
    shop.tx(|tx| tx.send_many(dialog, &bodies));
    shop.restart();
    assert!(shop.take("Billing").iter().map(|message| message.body().to_vec()).eq(bodies));
}

#[test]
fn a_call_past_a_limit_is_refused_and_the_transaction_goes_on() {
    let shop = shop();
    let dialog = shop.order(&[]);
    let largest = Bytes::from(vec![0; limits::MAX_BODY_BYTES + 1]);
    let tx = shop.transaction();
    fails(tx.send(dialog, largest.clone()), ErrorKind::Limit, 8459);
    fails(tx.put("t", "k", largest.clone()), ErrorKind::Limit, None);
    fails(tx.send(dialog, Outgoing::new("").header("h", "x".repeat(limits::MAX_HEADER_BYTES))), ErrorKind::Limit, None);
    fails(tx.begin_dialog(DialogSpec::between("Shop", "x".repeat(257))), ErrorKind::Limit, 103);
    let savepoint = tx.savepoint().unwrap();
    (0..3).for_each(|_| tx.send(dialog, largest.slice(1..)).unwrap());
    assert!(fails(tx.send(dialog, largest.slice(1..)), ErrorKind::Limit, None).contains("transaction"));
    tx.rollback_to(savepoint).unwrap();
    tx.send(dialog, Outgoing::new("fits").header("h", "x".repeat(limits::MAX_HEADER_BYTES - 1))).unwrap();
    tx.commit().unwrap();
    assert_eq!(shop.drain("Billing"), ["fits"]);
}

#[test]
fn unknown_names_and_handles_are_named_in_the_error() {
    let shop = shop();
    let (tx, dialog) = (shop.transaction(), shop.order(&[]));
    assert!(
        fails(tx.begin_dialog(DialogSpec::between("Shoop", "Billing")), ErrorKind::NotFound, 8423).contains("Shoop")
    );
    fails(tx.begin_dialog(to_billing().contract("none")), ErrorKind::NotFound, 8425);
    fails(tx.send(dialog, Outgoing::new("").message_type("none")), ErrorKind::NotFound, 8428);
    fails(tx.send(Uuid::max(), ""), ErrorKind::NotFound, 8426);
    fails(tx.receive("none", all()), ErrorKind::NotFound, 208);
    fails(tx.receive("Billing", all().dialog(Uuid::max())), ErrorKind::NotFound, 8426);
    assert!(tx.receive("Billing", all().group(Uuid::max())).unwrap().is_empty());
    tx.clone().commit().unwrap();
    fails(tx.send(dialog, ""), ErrorKind::Closed, None);
}

#[test]
fn a_contract_limits_who_sends_what() {
    let shop = shop();
    ["ask", "answer"].into_iter().for_each(|name| shop.create_message_type(name).unwrap());
    shop.create_contract("quiz", [("ask", SentBy::Initiator), ("answer", SentBy::Target)]).unwrap();
    shop.alter_service(ServiceSpec::new("Billing").contracts(["quiz"])).unwrap();
    let typed = |name: &str| Outgoing::new(name).message_type(name);
    shop.tx(|tx| {
        let dialog = tx.begin_dialog(to_billing().contract("quiz"))?;
        fails(tx.send(dialog, "untyped"), ErrorKind::Contract, 8431);
        fails(tx.send(dialog, typed("answer")), ErrorKind::Contract, 8432);
        tx.send(dialog, typed("ask"))
    });
    let question = &shop.take("Billing")[0];
    assert_eq!(question.message_type(), "ask");
    let refusal = fails(shop.run(|tx| tx.send(question.dialog().unwrap(), typed("ask"))), ErrorKind::Contract, 8434);
    assert_eq!(refusal, r#"contract "quiz" does not let the target send "ask""#);
}

#[test]
fn stats_and_peek_see_a_queue_without_disturbing_it() {
    let shop = shop();
    let first = shop.order(&["a"]);
    shop.advance(5 * SECOND).unwrap();
    shop.order(&["bb"]);
    shop.tx(|tx| tx.send(first, "ccc"));
    let tx = shop.transaction();
    tx.receive("Billing", Receive::one()).unwrap();
    let expected =
        Stats { ready: 2, in_flight: 1, bytes: 6, oldest_age: Some(5 * SECOND), enabled: true, ..Stats::default() };
    assert_eq!(shop.stats("billing").unwrap(), expected);
    assert_eq!(texts(&shop.peek("Billing", 100, false).unwrap()), ["a", "bb", "ccc"]);
    assert_eq!(texts(&shop.peek("Billing", 2, false).unwrap()), ["a", "bb"]);
    tx.commit().unwrap();
    assert_eq!(shop.stats("Billing").unwrap().oldest_age, Some(Duration::ZERO));
}

#[test]
fn retention_keeps_what_was_received_and_sent_until_the_end() {
    let shop = shop();
    shop.alter_queue(QueueSpec::new("Billing").retention(true)).unwrap();
    let (_, target) = shop.conversation();
    shop.tx(|tx| tx.send(target, "x".repeat(20_000)));
    let kept = shop.peek("Billing", 100, true).unwrap();
    let summary: Vec<_> = kept.iter().map(|message| (message.status(), message.body().len())).collect();
    assert_eq!(summary, [(Status::Received, 5), (Status::Sent, 20_000)]);
    assert!(shop.take("Billing").is_empty() && shop.peek("Billing", 100, false).unwrap().is_empty());

    shop.alter_queue(QueueSpec::new("Billing").enabled(false)).unwrap();
    fails(shop.run(|tx| tx.send(target, "")), ErrorKind::QueueDisabled, 9618);
    shop.tx(|tx| tx.end_conversation(target));
    assert!(shop.peek("Billing", 100, true).unwrap().is_empty() && shop.dead().is_empty());
    assert_eq!(shop.take("Shop")[0].body().len(), 20_000);
}

#[test]
fn every_send_of_a_long_run_is_seen_by_the_next_call_and_undone_with_its_savepoint() {
    let shop = shop();
    let (dialog, tx) = (shop.order(&[]), shop.transaction());
    let bodies: Vec<_> = (0..3000).map(|number| format!("{number:0200}")).collect();
    bodies.iter().for_each(|body| tx.send(dialog, body).unwrap());
    let savepoint = tx.savepoint().unwrap();
    (0..3).for_each(|_| tx.send(dialog, "undone").unwrap());
    assert_eq!(tx.peek("Billing", usize::MAX, false).unwrap().len(), 3003);
    (0..3).for_each(|_| tx.send(dialog, "undone").unwrap());
    tx.rollback_to(savepoint).unwrap();
    tx.commit().unwrap();
    assert_eq!(shop.drain("Billing"), bodies);
}

#[test]
fn a_message_that_differs_from_the_run_before_it_is_checked_and_keeps_its_place() {
    let shop = shop();
    shop.create_message_type(MessageTypeSpec::new("other")).unwrap();
    shop.create_database("elsewhere").unwrap();
    let (dialog, tx) = (shop.order(&[]), shop.transaction());
    let run = || (0..2).for_each(|_| tx.send(dialog, "plain").unwrap());
    run();
    fails(
        tx.send(dialog, Outgoing { message_type: Some("other".into()), ..Outgoing::new("") }),
        ErrorKind::Contract,
        8431,
    );
    run();
    assert_eq!(tx.in_database("elsewhere").send(dialog, "").unwrap_err().kind(), ErrorKind::NotFound);
    run();
    tx.send(dialog, Outgoing::new("headed").header("h", "v")).unwrap();
    run();
    (0..2).for_each(|_| assert!(tx.post("Shop", Post::new("").key("k")).unwrap()));
    fails(tx.post("Shop", Post::new("").key(vec![0; limits::MAX_KEY_BYTES + 1])), ErrorKind::Limit, None);
    let is_new = [(); 3].map(|()| tx.post("Shop", Post::new("").key("k").dedupe_id("1")).unwrap());
    tx.commit().unwrap();
    let headers: Vec<_> = shop.take("Billing").iter().map(|message| message.headers().len()).collect();
    assert_eq!((headers, is_new, shop.take("Shop").len()), (vec![0, 0, 0, 0, 0, 0, 1, 0, 0], [true, false, false], 3));
}
