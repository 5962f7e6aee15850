use super::*;

/// Receives and rolls back. Returns the attempt that it was.
fn fail(shop: &Fixture, failure: Failure) -> u32 {
    let tx = shop.transaction();
    let attempts = tx.receive("Billing", Receive::one()).unwrap()[0].attempts();
    tx.rollback_with(failure).unwrap();
    attempts
}

fn quarantine(shop: &Fixture) -> Uuid {
    (0..5).for_each(|_| _ = fail(shop, Failure::default().reason("bad")));
    shop.quarantined("Billing").last().unwrap().unwrap().message.id()
}

#[test]
fn a_message_that_keeps_failing_is_quarantined_and_only_its_dialog_waits() {
    let mut shop = shop();
    shop.order(&["poison", "behind"]);
    for attempt in 1..=5 {
        assert_eq!(fail(&shop, Failure::default().reason(format!("try {attempt}"))), attempt);
        shop.restart();
    }
    shop.order(&["other"]);
    assert_eq!(shop.drain("Billing"), ["other"]);
    let stats = shop.stats("Billing").unwrap();
    assert_eq!((stats.ready, stats.quarantined, stats.blocked, stats.enabled), (0, 1, 1, true));
    let [entry] = &shop.quarantined("Billing").all().unwrap()[..] else { panic!() };
    assert_eq!((&*entry.reason, entry.message.attempts(), &*entry.message.text().unwrap()), ("try 5", 5, "poison"));
}

#[test]
fn retry_puts_a_message_back_in_its_place_and_discard_lets_the_rest_go_on() {
    let shop = shop();
    shop.order(&["retried", "a"]);
    let retried = quarantine(&shop);
    shop.order(&["discarded", "b"]);
    let discarded = quarantine(&shop);
    fails(shop.retry([retried, Uuid::max()]), ErrorKind::NotFound, None);
    assert_eq!(shop.stats("Billing").unwrap().quarantined, 2);
    shop.discard([discarded]).unwrap();
    shop.retry([retried]).unwrap();
    assert_eq!(shop.peek("Billing", 1, false).unwrap()[0].attempts(), 1);
    assert_eq!(shop.drain("Billing"), ["retried", "a", "b"]);
    fails(shop.retry([retried]), ErrorKind::NotFound, None);
}

#[test]
fn each_message_counts_its_own_strikes() {
    let shop = shop();
    shop.order(&["a", "b", "c", "d"]);
    for top in [3, 1, 2] {
        let tx = shop.transaction();
        tx.receive("Billing", Receive::up_to(top)).unwrap();
        tx.rollback().unwrap();
    }
    assert_eq!(shop.take("Billing").iter().map(Message::attempts).collect::<Vec<_>>(), [4, 3, 2, 1]);
}

#[test]
fn cancelling_and_closing_are_no_strikes_but_failing_out_of_a_savepoint_is() {
    let mut shop = shop();
    shop.order(&["a"]);
    let receiving = |shop: &Fixture| {
        let tx = shop.transaction();
        let savepoint = tx.savepoint().unwrap();
        assert_eq!(tx.receive("Billing", all()).unwrap()[0].attempts(), 1);
        (tx, savepoint)
    };
    receiving(&shop).0.cancel();
    let open = receiving(&shop);
    shop.restart();
    drop(open);
    let (tx, savepoint) = receiving(&shop);
    tx.rollback_to(savepoint).unwrap();
    tx.rollback().unwrap();
    assert_eq!(shop.take("Billing")[0].attempts(), 2);
}

#[test]
fn retry_after_holds_only_that_dialog() {
    let shop = shop();
    shop.order(&["a1", "a2"]);
    shop.order(&["b"]);
    fail(&shop, Failure::default().retry_after(5 * SECOND));
    assert_eq!((shop.drain("Billing"), shop.stats("Billing").unwrap().delayed), (vec!["b".into()], 2));
    shop.advance(5 * SECOND).unwrap();
    assert_eq!(shop.drain("Billing"), ["a1", "a2"]);
}

#[test]
fn the_disable_policy_counts_rollbacks_in_a_row_that_took_a_message() {
    let shop = shop();
    shop.alter_queue(QueueSpec::new("Billing").poison(Poison::Disable)).unwrap();
    let empty_handed = shop.transaction();
    empty_handed.receive("Billing", all()).unwrap();
    shop.order(&["a", "b"]);
    (0..4).for_each(|_| _ = fail(&shop, Failure::default()));
    empty_handed.rollback().unwrap();
    shop.tx(|tx| tx.receive("Billing", Receive::one()));
    (0..5).for_each(|_| _ = fail(&shop, Failure::default()));
    fails(shop.run(|tx| tx.receive("Billing", all())), ErrorKind::QueueDisabled, 9617);
    shop.alter_queue(QueueSpec::new("Billing").enabled(true)).unwrap();
    fail(&shop, Failure::default());
    assert_eq!(shop.drain("Billing"), ["b"]);
}

#[test]
fn with_the_policy_off_a_message_comes_back_for_ever() {
    let shop = shop();
    shop.alter_queue(QueueSpec::new("Billing").poison(Poison::Off)).unwrap();
    shop.order(&["a"]);
    assert!((1..20).all(|attempt| fail(&shop, Failure::default()) == attempt));
}

#[test]
fn retried_dead_letters_are_posted_to_their_service_in_order_with_their_ids() {
    let shop = shop();
    let large = "x".repeat(50_000);
    shop.order(&["a", &large, "discarded", "purged"]);
    let waiting = shop.peek("Billing", 4, false).unwrap();
    shop.tx(|tx| tx.end_conversation(waiting[0].dialog().unwrap()));
    shop.retry([waiting[0].id(), waiting[1].id()]).unwrap();
    shop.discard([waiting[2].id()]).unwrap();
    assert_eq!(shop.purge(Purge::DeadLetters).unwrap(), 1);
    let again = shop.take("Billing");
    assert_eq!((texts(&again), again[0].id(), again[0].dialog()), (vec!["a".into(), large], waiting[0].id(), None));
}

#[test]
fn purge_destroys_every_waiting_application_message_and_aborts_those_who_hold_one() {
    let shop = shop();
    shop.order(&["quarantined", "blocked"]);
    quarantine(&shop);
    let ended = shop.order(&vec!["backlog"; 9000]);
    shop.tx(|tx| tx.end_conversation(ended));
    shop.tx(|tx| tx.post("Billing", Outgoing::new("delayed").delay(SECOND)).and_then(|_| tx.post("Shop", "spared")));
    let holder = shop.transaction();
    holder.receive("Billing", Receive::one()).unwrap();
    assert_eq!(shop.purge(Purge::Queue("Billing".into())).unwrap(), 9003);
    holder.receive("Billing", Receive::one()).unwrap();
    fails(holder.commit(), ErrorKind::TransactionAborted, None);
    assert_eq!([shop.drain("Billing"), shop.drain("Shop")], [["<end_dialog>"], ["spared"]]);
}
