use super::*;

fn with_error(code: i32, description: &str) -> Ending {
    Ending::Error(DialogError { code, description: description.into() })
}

#[test]
fn end_dialog_comes_last_and_the_state_changes_on_delivery() {
    let shop = shop();
    let (initiator, target) = shop.conversation();
    shop.tx(|tx| tx.send(initiator, "last").and_then(|()| tx.end_conversation(initiator)));
    assert_eq!(shop.state(target), DialogState::DisconnectedInbound);
    assert!(fails(shop.run(|tx| tx.send(target, "")), ErrorKind::DialogState, 8429).contains("DI"));
    fails(shop.run(|tx| tx.end_conversation(initiator)), ErrorKind::NotFound, 8426);
    let rest = shop.take("Billing");
    assert_eq!((texts(&rest), rest[1].sequence()), (vec!["last".into(), "<end_dialog>".into()], 2));
    assert_eq!((rest[1].message_type(), rest[1].body().len()), (system::END_DIALOG, 0));
}

#[test]
fn an_error_overtakes_earlier_messages_and_has_service_brokers_form() {
    let shop = shop();
    let initiator = shop.order(&["earlier"]);
    shop.tx(|tx| tx.end_conversation_with(initiator, with_error(50, "a < 'b' & \"c\"")));
    let messages = shop.take("Billing");
    assert_eq!(texts(&messages), ["<error>", "earlier"]);
    let error = &messages[0];
    assert_eq!((error.sequence(), &error.body()[..4]), (-1, &b"\xff\xfe<\0"[..]));
    let expected = "<?xml version=\"1.0\"?><Error xmlns=\"http://schemas.microsoft.com/SQL/ServiceBroker/Error\">\
        <Code>50</Code><Description>a &lt; &apos;b&apos; &amp; &quot;c&quot;</Description></Error>";
    assert_eq!(error.text().unwrap(), expected);
    assert_eq!(shop.state(error.dialog().unwrap()), DialogState::Error);
}

#[test]
fn an_applications_error_has_a_positive_code_and_a_bounded_text() {
    let shop = shop();
    let (tx, dialog) = (shop.transaction(), shop.order(&[]));
    fails(tx.end_conversation_with(dialog, with_error(0, "")), ErrorKind::InvalidArgument, 8165);
    fails(tx.end_conversation_with(dialog, with_error(1, &"é".repeat(3001))), ErrorKind::Limit, 8165);
    tx.end_conversation_with(dialog, with_error(1, &"é".repeat(3000))).unwrap();
}

#[test]
fn every_way_of_ending_both_sides_leaves_no_rows() {
    let shop = shop();
    let rows = shop.conversation();
    shop.tx(|tx| tx.end_conversation(rows.0).and_then(|()| tx.end_conversation(rows.1)));
    let rows = shop.check().unwrap().rows;
    let endings = [Ending::Plain, with_error(1, "no"), Ending::Cleanup];
    for (first, second) in endings.iter().flat_map(|first| endings.iter().map(move |second| (first, second))) {
        for initiator_first in [true, false] {
            let (initiator, target) = shop.conversation();
            let order = if initiator_first { [initiator, target] } else { [target, initiator] };
            shop.tx(|tx| tx.end_conversation_with(order[0], first.clone()));
            shop.tx(|tx| tx.end_conversation_with(order[1], second.clone()));
            assert_eq!(shop.check().unwrap().rows, rows, "{first:?}, then {second:?}");
        }
    }
}

#[test]
fn ending_before_the_first_message_tells_nobody() {
    let shop = shop();
    let dialog = shop.order(&[]);
    shop.tx(|tx| tx.end_conversation_with(dialog, with_error(1, "never mind")));
    shop.assert_nothing_is_left();
}

#[test]
fn unread_messages_become_dead_letters_however_many() {
    let mut shop = shop();
    let (initiator, target) = shop.conversation();
    shop.tx(|tx| tx.send_many(initiator, (0..10_000).map(|number| number.to_string())));
    shop.tx(|tx| tx.end_conversation(target));
    assert_eq!(shop.stats("Billing").unwrap().ready, 0);
    shop.restart();
    shop.advance(Duration::ZERO).unwrap();
    assert!(shop.dead().into_iter().eq((0..10_000).map(|number| number.to_string())));
    let letter = shop.dead_letters().next().unwrap().unwrap();
    assert!(letter.reason.contains("without receiving") && letter.queue.as_deref() == Some("Billing"));
}

#[test]
fn a_send_whose_peer_ended_meanwhile_becomes_a_dead_letter() {
    let shop = shop();
    let (initiator, target) = shop.conversation();
    let sender = shop.transaction();
    sender.send(initiator, "too late").unwrap();
    shop.tx(|tx| tx.end_conversation(target));
    sender.commit().unwrap();
    assert_eq!(shop.dead(), ["too late"]);
    assert_eq!(shop.dead_letters().all().unwrap()[0].message.service(), "Billing");
}

#[test]
fn cleanup_destroys_one_side_and_the_other_learns_when_it_next_sends() {
    let shop = shop();
    let (initiator, target) = shop.conversation();
    shop.tx(|tx| tx.send(initiator, "destroyed"));
    shop.tx(|tx| tx.end_conversation_with(target, Ending::Cleanup));
    assert!(shop.take("Shop").is_empty() && shop.dead().is_empty());
    shop.tx(|tx| tx.send(initiator, "into the void"));
    assert_eq!((shop.error_code("Shop"), shop.parked_because("gone")), (-8462, 1));
    shop.tx(|tx| tx.end_conversation(initiator));
    assert_eq!(shop.dead(), ["into the void"]);
}

#[test]
fn messages_to_a_missing_service_wait_and_flow_in_order_once_it_exists() {
    let shop = shop();
    let bodies: Vec<_> = (0..5000).map(|number| number.to_string()).collect();
    let dialog =
        shop.begin(DialogSpec::between("Shop", "Later"), &bodies.iter().map(String::as_str).collect::<Vec<_>>());
    shop.tx(|tx| tx.end_conversation(dialog));
    assert_eq!(shop.parked_because("no service \"Later\""), 5001);
    assert_eq!(shop.state(dialog), DialogState::DisconnectedOutbound);
    shop.create_service("Later").unwrap();
    shop.advance(Duration::ZERO).unwrap();
    assert_eq!(shop.drain("Later"), [bodies, vec!["<end_dialog>".into()]].concat());
    assert_eq!(shop.view(View::ConversationEndpoints).count(), 1);
}

#[test]
fn a_disabled_queue_gives_and_takes_nothing_until_it_is_enabled() {
    let shop = shop();
    let (initiator, target) = shop.conversation();
    shop.alter_queue(QueueSpec::new("Billing").enabled(false)).unwrap();
    fails(shop.run(|tx| tx.receive("Billing", all())), ErrorKind::QueueDisabled, 9617);
    shop.tx(|tx| tx.send(initiator, "sent").and_then(|()| tx.post("Billing", "posted")));
    shop.tx(|tx| tx.send(target, "it can still send"));
    assert_eq!((shop.parked_because("is disabled"), shop.stats("Billing").unwrap().ready), (2, 0));
    shop.alter_queue(QueueSpec::new("Billing").enabled(true)).unwrap();
    assert_eq!(shop.drain("Billing"), ["sent", "posted"]);
    assert_eq!(shop.drain("Shop"), ["it can still send"]);
}

#[test]
fn waiting_messages_that_can_never_go_become_dead_letters() {
    let shop = shop();
    let dialog = shop.begin(DialogSpec::between("Shop", "Nobody"), &["dropped by an error"]);
    shop.tx(|tx| tx.end_conversation_with(dialog, with_error(1, "")));

    let (initiator, target) = shop.conversation();
    shop.alter_queue(QueueSpec::new("Billing").enabled(false)).unwrap();
    shop.tx(|tx| tx.send(initiator, "peer ended").and_then(|()| tx.end_conversation(initiator)));
    shop.tx(|tx| tx.end_conversation(target));

    shop.create_service(ServiceSpec::new("Mute").contracts([""; 0])).unwrap();
    shop.tx(|tx| {
        let dialog = tx.begin_dialog(DialogSpec::between("Shop", "Mute"))?;
        tx.send(dialog, "fire and forget").and_then(|()| tx.end_conversation(dialog))
    });
    assert_eq!(shop.dead(), ["dropped by an error", "peer ended", "fire and forget"]);
    assert!(shop.dead_letters().all().unwrap()[2].reason.contains("does not accept the contract"));
    assert_eq!(shop.check().unwrap().endpoints, 0);
}

#[test]
fn a_contract_that_the_target_does_not_accept_comes_back_as_an_error() {
    let shop = shop();
    shop.alter_service(ServiceSpec::new("Billing").contracts([""; 0])).unwrap();
    let dialog = shop.order(&["refused", "behind it"]);
    assert_eq!((shop.error_code("Shop"), shop.state(dialog)), (-8408, DialogState::Error));
    assert_eq!((shop.parked_because("does not accept"), shop.check().unwrap().endpoints), (2, 1));
}
