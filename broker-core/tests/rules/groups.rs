use super::*;

#[test]
fn one_receive_returns_one_group_and_the_earliest_goes_first() {
    let shop = shop();
    let first = shop.order(&["a1"]);
    shop.order(&["b1"]);
    shop.tx(|tx| tx.send(first, "a2"));
    assert_eq!(texts(&shop.take("Billing")), ["a1", "a2"]);
    assert_eq!(texts(&shop.take("Billing")), ["b1"]);
}

#[test]
fn groups_that_a_transaction_holds_compete_on_equal_terms() {
    let shop = shop();
    let [a, b] = [["a1"], ["b1"]].map(|bodies| shop.order(&bodies));
    [(a, "a2"), (b, "b2"), (a, "a3")].into_iter().for_each(|(dialog, body)| shop.tx(|tx| tx.send(dialog, body)));
    let tx = shop.transaction();
    let next = || texts(&tx.receive("Billing", Receive::one()).unwrap()).concat();
    assert_eq!([(); 6].map(|()| next()), ["a1", "b1", "a2", "b2", "a3", ""]);
    shop.tx(|tx| tx.send(b, "b3"));
    assert_eq!(next(), "b3");
}

/// Two related dialogs, each with replies waiting at Shop.
fn related_with_replies(shop: &Fixture) -> [Uuid; 2] {
    let first = shop.order(&["1"]);
    let second = shop.begin(to_billing().related(first), &["2"]);
    let targets = [(); 2].map(|()| shop.take("Billing").remove(0));
    assert_ne!(targets[0].group(), targets[1].group(), "grouping is not transmitted");
    for (index, body) in [(1, "second a"), (0, "first a"), (1, "second b"), (0, "first b")] {
        shop.tx(|tx| tx.send(targets[index].dialog().unwrap(), body));
    }
    [first, second]
}

#[test]
fn related_dialogs_are_received_together_and_never_interleaved() {
    let shop = shop();
    let dialogs = related_with_replies(&shop);
    let replies = shop.take("Shop");
    assert_eq!(texts(&replies), ["second a", "second b", "first a", "first b"]);
    let members = shop.tx(|tx| tx.dialogs(replies[0].group()));
    assert_eq!(members.iter().map(|member| member.handle).collect::<Vec<_>>(), dialogs);
    assert_eq!(shop.view(View::ConversationGroups).count(), 3);
}

#[test]
fn receiving_by_handle_yields_that_dialog_and_locks_its_whole_group() {
    let shop = shop();
    let [first, _] = related_with_replies(&shop);
    let tx = shop.transaction();
    assert!(tx.receive("Billing", all().dialog(first)).unwrap().is_empty(), "it belongs to another queue");
    assert_eq!(texts(&tx.receive("Shop", all().dialog(first)).unwrap()), ["first a", "first b"]);
    assert!(shop.take("Shop").is_empty());
    assert_eq!(texts(&tx.receive("Shop", all()).unwrap()), ["second a", "second b"]);
}

#[test]
fn a_group_of_many_dialogs_is_received_whole_in_arrival_order() {
    let shop = shop();
    let group = Uuid::from_u128(7);
    (0..200).for_each(|number| _ = shop.begin(to_billing().group(group), &[&number.to_string()]));
    shop.tx(|tx| {
        while let [request] = &tx.receive("Billing", all())?[..] {
            tx.send(request.dialog().unwrap(), request.body())?;
        }
        Ok(())
    });
    let replies = shop.tx(|tx| tx.receive("Shop", all().group(group)));
    assert!(texts(&replies).into_iter().eq((0..200).map(|number| number.to_string())));
}

#[test]
fn a_group_belongs_to_one_service() {
    let shop = shop();
    let (initiator, target) = shop.conversation();
    let billing_group = shop.tx(|tx| tx.dialog(target)).group;
    let tx = shop.transaction();
    fails(tx.begin_dialog(to_billing().related(target)), ErrorKind::DialogState, 9610);
    fails(tx.begin_dialog(to_billing().related(Uuid::max())), ErrorKind::NotFound, 8426);
    fails(tx.move_conversation(initiator, billing_group), ErrorKind::DialogState, 8439);
    fails(tx.move_conversation(initiator, Uuid::max()), ErrorKind::NotFound, 8439);
}

#[test]
fn moving_a_dialog_takes_its_messages_along() {
    for is_same_transaction in [false, true] {
        let shop = shop();
        ["a", "b"].into_iter().for_each(|body| _ = shop.order(&[body]));
        let waiting = shop.peek("Billing", 2, false).unwrap();
        let mut tx = shop.transaction();
        tx.move_conversation(waiting[1].dialog().unwrap(), waiting[0].group()).unwrap();
        if !is_same_transaction {
            std::mem::replace(&mut tx, shop.transaction()).commit().unwrap();
        }
        let messages = tx.receive("Billing", all()).unwrap();
        assert_eq!((texts(&messages), messages[1].group()), (vec!["a".into(), "b".into()], waiting[0].group()));
        tx.commit().unwrap();
        assert!(shop.tx(|tx| tx.dialogs(waiting[1].group())).is_empty());
    }
}

#[test]
fn getting_a_group_locks_it_and_removes_nothing() {
    let shop = shop();
    let tx = shop.transaction();
    assert_eq!(tx.get_conversation_group("Billing", Duration::ZERO).unwrap(), None);
    ["a", "b"].into_iter().for_each(|body| _ = shop.order(&[body]));
    let group = tx.get_conversation_group("Billing", Duration::ZERO).unwrap().unwrap();
    assert_eq!(shop.drain("Billing"), ["b"]);
    assert_eq!(tx.get_conversation_group("Billing", Duration::ZERO).unwrap(), Some(group));
    assert_eq!(texts(&tx.receive("Billing", all().group(group)).unwrap()), ["a"]);
}

#[test]
fn the_most_specific_priority_is_fixed_on_each_side_when_it_is_made() {
    let shop = shop();
    shop.create_service("Vip").unwrap();
    let usual = shop.order(&["usual"]);
    shop.create_priority(PrioritySpec::new("from vip").level(10).remote_service("Vip")).unwrap();
    shop.create_priority(PrioritySpec::new("billing").level(2).local_service("Billing")).unwrap();
    shop.create_priority(PrioritySpec::new("both").level(7).local_service("Billing").remote_service("Vip")).unwrap();
    shop.order(&["low"]);
    let vip = shop.begin(DialogSpec::between("Vip", "Billing"), &["vip"]);
    shop.tx(|tx| tx.send(usual, "still usual"));
    let levels: Vec<_> = shop.peek("Billing", 9, false).unwrap().iter().map(Message::priority).collect();
    assert_eq!(levels, [7, 5, 5, 2]);
    assert_eq!(shop.drain("Billing"), ["vip", "usual", "still usual", "low"]);
    assert_eq!(shop.tx(|tx| tx.dialog(vip)).priority, 5);

    fails(shop.create_priority(PrioritySpec::new("high").level(11)), ErrorKind::InvalidArgument, 33302);
    fails(shop.alter_priority(PrioritySpec::new("both").remote_service("ANY")), ErrorKind::AlreadyExists, 33303);
}

#[test]
fn a_backlog_larger_than_memory_holds_comes_out_in_order() {
    let mut shop = shop();
    shop.tx(|tx| (0..10_000).try_for_each(|number| tx.post("Billing", number.to_string()).map(drop)));
    shop.restart();
    let holder = shop.transaction();
    (0..5000).for_each(|_| _ = holder.receive("Billing", all()).unwrap());
    assert_eq!(texts(&shop.take("Billing")), ["5000"]);
    holder.cancel();
    let received =
        shop.tx(|tx| (0..9999).map(|_| Ok(texts(&tx.receive("Billing", all())?).concat())).collect::<Result<Vec<_>>>());
    assert!(received.into_iter().eq((0..10_000).filter(|&number| number != 5000).map(|number| number.to_string())));
    shop.assert_nothing_is_left();
}
