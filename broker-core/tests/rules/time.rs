use super::*;

#[test]
fn a_timer_fires_once_on_its_own_side_ahead_of_other_messages_and_survives_a_restart() {
    let mut shop = shop();
    let (initiator, target) = shop.conversation();
    shop.tx(|tx| tx.begin_timer(initiator, SECOND).and_then(|()| tx.begin_timer(initiator, 10 * SECOND)));
    shop.tx(|tx| tx.send(target, "reply"));
    shop.advance(9 * SECOND).unwrap();
    assert_eq!(shop.stats("Shop").unwrap().ready, 1);
    shop.restart();
    shop.advance(100 * SECOND).unwrap();
    let messages = shop.take("Shop");
    assert_eq!((texts(&messages), messages[0].sequence()), (vec!["<timer>".into(), "reply".into()], -2));
    assert!(shop.take("Billing").is_empty());
}

#[test]
fn a_timer_is_stopped_by_cancelling_or_ending_and_must_fit_the_lifetime() {
    let shop = shop();
    let [cancelled, ended] = [(); 2].map(|()| shop.begin(to_billing().lifetime(60 * SECOND), &[]));
    shop.tx(|tx| {
        fails(tx.begin_timer(ended, 61 * SECOND), ErrorKind::InvalidArgument, 8410);
        fails(tx.begin_timer(ended, Duration::ZERO), ErrorKind::InvalidArgument, 8165);
        fails(tx.begin_dialog(to_billing().lifetime(Duration::ZERO)), ErrorKind::InvalidArgument, 8411);
        [cancelled, ended].into_iter().try_for_each(|dialog| tx.begin_timer(dialog, SECOND))
    });
    shop.tx(|tx| tx.cancel_timer(cancelled).and_then(|()| tx.end_conversation(ended)));
    shop.advance(2 * SECOND).unwrap();
    assert!(shop.take("Shop").is_empty());
}

#[test]
fn at_the_end_of_its_lifetime_both_sides_fail_and_can_still_read() {
    let mut shop = shop();
    let dialog = shop.begin(to_billing().lifetime(3600 * SECOND), &["in time"]);
    shop.restart();
    shop.advance(3600 * SECOND).unwrap();
    assert_eq!(shop.error_code("Shop"), -8489);
    assert_eq!(shop.drain("Billing"), ["<error>", "in time"]);
    fails(shop.run(|tx| tx.send(dialog, "")), ErrorKind::DialogState, 8429);
    fails(shop.run(|tx| tx.begin_timer(dialog, SECOND)), ErrorKind::DialogState, 8458);
    shop.advance(3600 * SECOND).unwrap();
    assert!(shop.take("Shop").is_empty());
}

#[test]
fn an_ended_dialog_whose_target_never_comes_leaves_dead_letters_which_expire() {
    let shop = shop();
    let dialog = shop.begin(DialogSpec::between("Shop", "Nobody").lifetime(SECOND), &["waiting"]);
    shop.tx(|tx| tx.end_conversation(dialog));
    shop.advance(SECOND).unwrap();
    shop.advance(limits::DEAD_LETTER_RETENTION - SECOND).unwrap();
    assert_eq!(shop.dead(), ["waiting"]);
    shop.advance(SECOND).unwrap();
    shop.assert_nothing_is_left();
}

#[test]
fn a_delayed_send_holds_the_rest_of_its_dialog_and_nothing_else() {
    let shop = shop();
    let dialog = shop.order(&["now"]);
    shop.tx(|tx| tx.send(dialog, Outgoing::new("later").delay(5 * SECOND)));
    shop.tx(|tx| tx.send(dialog, "behind").and_then(|()| tx.end_conversation(dialog)));
    shop.order(&["other"]);
    assert_eq!(shop.stats("Billing").unwrap().delayed, 3);
    assert_eq!(shop.drain("Billing"), ["now", "other"]);
    shop.advance(5 * SECOND).unwrap();
    assert_eq!(shop.drain("Billing"), ["later", "behind", "<end_dialog>"]);
}

#[test]
fn on_the_systems_clock_timers_fire_by_themselves() {
    let shop = live_shop();
    let [slow, quick] = [(); 2].map(|()| shop.order(&[]));
    shop.tx(|tx| tx.begin_timer(slow, 3600 * SECOND));
    shop.tx(|tx| tx.begin_timer(quick, Duration::from_millis(30)));
    assert_eq!(shop.tx(|tx| tx.receive("Shop", all().wait(LONG)))[0].dialog(), Some(quick));
    fails(shop.advance(SECOND), ErrorKind::InvalidArgument, None);
}

#[test]
fn many_deadlines_at_once_are_all_met() {
    let shop = shop();
    shop.tx(|tx| (0..6000).try_for_each(|_| tx.begin_timer(tx.begin_dialog(to_billing())?, SECOND)));
    shop.advance(SECOND).unwrap();
    assert_eq!(shop.stats("Shop").unwrap().ready, 6000);
}
