use std::sync::mpsc;
use std::task::{Context, Waker};

use futures_util::FutureExt;
use futures_util::future::try_join_all;

use super::*;

fn poll_once<T>(call: &mut Call<T>) -> bool {
    call.poll_unpin(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[test]
fn a_thousand_waiting_futures_share_one_thread() {
    let shop = live_shop();
    let broker = shop.broker.clone().into_mode::<Async>();
    let receive = |tx: Transaction<Async>| async move {
        let messages = tx.receive("Billing", all().wait(LONG)).await?;
        tx.commit().await.map(|()| messages.len())
    };
    let receivers = Call::new(try_join_all((0..1000).map(|_| receive(broker.transaction()))));
    let executor = std::thread::spawn(|| receivers.wait());
    wait_for_waiters(&shop, 1000);
    shop.tx(|tx| (0..1000).try_for_each(|_| tx.post("Billing", "").map(drop)));
    assert_eq!(executor.join().unwrap().unwrap(), [1; 1000]);
}

#[test]
fn a_dropped_wait_passes_its_wake_up_on_and_leaves_its_transaction_usable() {
    let shop = live_shop();
    let quitter = shop.transaction().into_mode::<Async>();
    let mut dropped = quitter.receive("Billing", all().wait(LONG));
    assert!(!poll_once(&mut dropped));
    std::thread::scope(|scope| {
        let other = scope.spawn(|| shop.tx(|tx| tx.receive("Billing", all().wait(LONG))));
        wait_for_waiters(&shop, 2);
        shop.order(&["one"]);
        drop(dropped);
        assert_eq!(texts(&other.join().unwrap()), ["one"]);
    });
    quitter.put("t", "k", "v").wait().and_then(|()| quitter.commit().wait()).unwrap();
}

#[test]
fn a_receive_that_is_dropped_before_its_answer_takes_nothing() {
    let shop = live_shop();
    let broker = shop.broker.clone().into_mode::<Async>();
    let mut dropped = 0;
    for _ in 0..200 {
        // The receive finds a message that is not on disk yet, and so has to wait with it in hand.
        let (sender, receiver) = (broker.transaction(), broker.transaction());
        sender.post("Billing", "").wait().unwrap();
        let mut commit = sender.commit();
        let is_committed = poll_once(&mut commit);
        let was_seen = poll_once(&mut receiver.receive("Billing", all()));
        receiver.put("t", "k", "").wait().and_then(|()| receiver.commit().wait()).unwrap();
        if !is_committed {
            commit.wait().unwrap();
        }
        dropped += usize::from(!was_seen);
        assert_eq!(shop.take("Billing").iter().map(Message::attempts).sum::<u32>(), u32::from(!was_seen));
    }
    assert!(dropped > 0);
}

#[test]
fn an_async_handler_runs_on_the_callers_executor() {
    let shop = live_shop();
    let (spawned, readers) = mpsc::channel::<Reader>();
    let handler = |tx: Transaction<Async>, messages: Vec<Message>| async move {
        Ok(tx.send(messages[0].dialog().unwrap(), "handled").await?)
    };
    let activation =
        shop.activate_async("Billing", Activate::default(), move |reader| spawned.send(reader).unwrap(), handler);
    let executor = std::thread::spawn(move || Call::new(readers.recv().unwrap().map(Ok)).wait());
    shop.order(&["request"]);
    assert_eq!(texts(&shop.tx(|tx| tx.receive("Shop", all().wait(LONG)))), ["handled"]);
    activation.unwrap().stop().and(executor.join().unwrap()).unwrap();
}
