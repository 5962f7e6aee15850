use std::sync::Barrier;
use std::thread::scope;

use super::*;

#[test]
fn a_held_group_is_skipped_but_keeps_getting_messages_and_never_blocks_the_other_side() {
    let shop = shop();
    let held = shop.order(&["a1"]);
    shop.order(&["b1"]);
    let tx = shop.transaction();
    tx.receive("Billing", all()).unwrap();
    shop.tx(|tx| tx.send(held, "a2"));
    assert_eq!(shop.drain("Billing"), ["b1"]);
    tx.commit().unwrap();
    assert_eq!(shop.drain("Billing"), ["a2"]);
}

#[test]
fn a_call_on_a_held_dialog_times_out_and_leaves_its_transaction_usable() {
    let shop = shop();
    let dialog = shop.order(&[]);
    let (holder, waiter) = (shop.transaction(), shop.transaction_with(Duration::from_millis(20)));
    holder.send(dialog, "first").unwrap();
    assert!(fails(waiter.send(dialog, "late"), ErrorKind::LockTimeout, 1222).contains("conversation group"));
    holder.commit().unwrap();
    waiter.send(dialog, "second").unwrap();
    waiter.commit().unwrap();
    assert_eq!(shop.drain("Billing"), ["first", "second"]);
}

#[test]
fn a_deadlock_aborts_one_side_without_a_strike_and_run_repeats_it() {
    let shop = shop();
    ["a", "b"].into_iter().for_each(|body| _ = shop.order(&[body]));
    let both_hold_one = Barrier::new(2);
    let cross = |mine: &str, theirs: &str| {
        let mut tries = 0;
        shop.tx(|tx| {
            tries += 1;
            assert_eq!(tx.receive("Billing", all())?[0].attempts(), 1);
            tx.put("t", mine, "")?;
            if tries == 1 {
                both_hold_one.wait();
            }
            tx.put("t", theirs, "").inspect_err(|error| assert_eq!(error.number(), Some(1205)))
        });
        tries
    };
    assert_eq!(
        scope(|scope| [scope.spawn(|| cross("x", "y")), scope.spawn(|| cross("y", "x"))].map(|it| it.join().unwrap()))
            .iter()
            .sum::<i32>(),
        3
    );
}

#[test]
fn a_wait_ends_with_an_arrival_a_freed_group_or_a_rollback() {
    let shop = shop();
    let wait = |after: &dyn Fn()| {
        scope(|scope| {
            let waiter = scope.spawn(|| shop.tx(|tx| tx.receive("Billing", all().wait(LONG))));
            wait_for_waiters(&shop, 1);
            after();
            texts(&waiter.join().unwrap())
        })
    };
    let dialog = shop.order(&[]);
    assert_eq!(wait(&|| shop.tx(|tx| tx.send(dialog, "arrived"))), ["arrived"]);
    for (commits, expected) in [(true, &["b"][..]), (false, &["a", "b"])] {
        shop.tx(|tx| tx.send_many(dialog, ["a", "b"]));
        let holder = shop.transaction();
        holder.receive("Billing", Receive::one()).unwrap();
        assert_eq!(
            wait(&|| if commits { holder.clone().commit() } else { holder.clone().rollback() }.unwrap()),
            expected
        );
    }
    assert!(shop.tx(|tx| tx.receive("Billing", all().wait(Duration::from_millis(10)))).is_empty());
}

#[test]
fn a_wait_for_one_dialog_ends_with_its_reply() {
    let shop = shop();
    let (initiator, target) = shop.conversation();
    scope(|scope| {
        let waiter = scope.spawn(|| shop.tx(|tx| tx.receive("Shop", all().dialog(initiator).wait(LONG))));
        std::thread::sleep(Duration::from_millis(20));
        shop.tx(|tx| tx.send(target, "reply"));
        assert_eq!(texts(&waiter.join().unwrap()), ["reply"]);
    });
}

#[test]
fn a_wait_fails_when_its_queue_is_switched_off_or_dropped_or_its_broker_closed() {
    type Interruption = fn(&Broker) -> Result<()>;
    let interruptions: [(Interruption, _, _); 3] = [
        (|broker| broker.alter_queue(QueueSpec::new("Spare").enabled(false)), ErrorKind::QueueDisabled, Some(9617)),
        (|broker| broker.drop_queue("Spare"), ErrorKind::NotFound, Some(208)),
        (Broker::close, ErrorKind::Closed, None),
    ];
    for (interrupt, kind, number) in interruptions {
        let shop = shop();
        shop.create_queue("Spare").unwrap();
        scope(|scope| {
            let waiter = scope.spawn(|| shop.run(|tx| tx.receive("Spare", all().wait(Duration::MAX))));
            wait_for_waiters(&shop, 1);
            interrupt(&shop).unwrap();
            fails(waiter.join().unwrap(), kind, number);
        });
    }
}

#[test]
fn many_threads_lose_and_double_nothing_and_keep_each_key_in_order() {
    let shop = Fixture::new(Options::new().checkpoint_bytes(64 << 10));
    let count = |tx: &Transaction, key: &[u8]| Ok(tx.get("next", key)?.map_or(0, |value| value[0]));
    scope(|scope| {
        for key in ["a", "b", "c", "d"] {
            let shop = &shop;
            scope.spawn(move || {
                (0..250).for_each(|number| _ = shop.tx(|tx| tx.post("Billing", Post::new(&[number]).key(key))))
            });
            scope.spawn(move || {
                for _ in 0..250 {
                    shop.tx(|tx| {
                        let message = &tx.receive("Billing", Receive::one().wait(LONG))?[0];
                        assert_eq!(count(tx, message.key().unwrap())?, message.body()[0]);
                        tx.put("next", message.key().unwrap(), &[message.body()[0] + 1])
                    });
                }
            });
        }
    });
    assert_eq!(shop.tx(|tx| count(tx, b"d")), 250);
    assert_eq!(shop.check().unwrap().messages, 0);
}

#[test]
fn closing_under_busy_threads_keeps_every_acknowledged_commit() {
    let mut shop = live_shop();
    let acknowledged: usize = scope(|scope| {
        let post_until_closed = || {
            std::iter::repeat_with(|| shop.run(|tx| tx.post("Billing", "")))
                .position(|it| it.is_err_and(|error| error.kind() == ErrorKind::Closed))
                .unwrap()
        };
        let posters = [(); 8].map(|()| scope.spawn(post_until_closed));
        eventually(|| shop.stats("Billing").unwrap().ready > 200);
        shop.close().unwrap();
        posters.into_iter().map(|poster| poster.join().unwrap()).sum()
    });
    shop.restart();
    assert_eq!(shop.stats("Billing").unwrap().ready, acknowledged as u64);
}
