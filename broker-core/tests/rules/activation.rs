use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};

use super::*;

fn readers(max_readers: usize) -> Activate {
    Activate { max_readers, ..Activate::default() }
}

#[test]
fn readers_start_as_soon_as_there_are_groups_and_never_exceed_the_limit() {
    let shop = live_shop();
    let (all_busy, running) = (Barrier::new(4), AtomicUsize::new(0));
    let activation = shop.activate("Billing", readers(4), move |tx, messages| {
        assert!(running.fetch_add(1, SeqCst) < 4);
        all_busy.wait();
        running.fetch_sub(1, SeqCst);
        Ok(tx.put("done", messages[0].id(), messages[0].attempts().to_string())?)
    });
    shop.tx(|tx| (0..4).try_for_each(|_| tx.post("Billing", "").map(drop)));
    eventually(|| shop.tx(|tx| tx.scan("done", "")).len() == 4);
    shop.tx(|tx| (0..16).try_for_each(|_| tx.post("Billing", "").map(drop)));
    eventually(|| shop.tx(|tx| tx.scan("done", "")).len() == 20);
    activation.unwrap().stop().unwrap();
    assert!(shop.tx(|tx| tx.scan("done", "")).iter().all(|(_, attempts)| attempts == "1"));
}

#[test]
fn a_failed_batch_is_retried_singly_with_a_growing_wait_and_only_the_culprit_is_quarantined() {
    let shop = shop();
    shop.alter_queue(QueueSpec::new("Billing").max_attempts(3)).unwrap();
    shop.order(&["good", "bad", "behind"]);
    let batches = Arc::new(Mutex::new(Vec::new()));
    let seen = batches.clone();
    let options = Activate { top: 10, backoff: SECOND, ..readers(1) };
    let handler = move |_: &Transaction, messages: Vec<Message>| {
        seen.lock().unwrap().push(texts(&messages).join(" "));
        assert!(!texts(&messages).contains(&"bad".into()), "it is bad");
        Ok(())
    };
    shop.activate("Billing", options, handler).unwrap();
    for wait in [1, 2] {
        fails(shop.run_until_idle(), ErrorKind::HandlerFailed, None);
        shop.advance(wait * SECOND - Duration::from_millis(1)).unwrap();
        assert_eq!(shop.run_until_idle().unwrap(), 0);
        shop.advance(Duration::from_millis(1)).unwrap();
    }
    fails(shop.run_until_idle(), ErrorKind::HandlerFailed, None);
    let entry = shop.quarantined("Billing").next().unwrap().unwrap();
    assert_eq!(entry.reason, "the handler panicked: it is bad");
    shop.discard([entry.message.id()]).unwrap();
    assert_eq!(shop.run_until_idle().unwrap(), 1);
    assert_eq!(*batches.lock().unwrap(), ["good bad behind", "good", "bad", "bad", "behind"]);
}

#[test]
fn stopping_and_closing_let_a_running_handler_commit() {
    for closes in [false, true] {
        let mut shop = live_shop();
        let (started, has_started) = mpsc::channel();
        let handler = move |tx: &Transaction, _| {
            started.send(())?;
            std::thread::sleep(Duration::from_millis(50));
            Ok(tx.put("t", "k", "done")?)
        };
        let activation = shop.activate("Billing", readers(1), handler).unwrap();
        shop.order(&["first", "second"]);
        has_started.recv().unwrap();
        assert_eq!(shop.view(View::ActivatedTasks).count(), 1);
        if closes {
            shop.restart()
        } else {
            activation.stop().unwrap()
        }
        assert!(shop.get("t", "k").unwrap().is_some());
        let rest = shop.take("Billing");
        assert_eq!((texts(&rest), rest[0].attempts()), (vec!["second".into()], 1));
    }
}

#[test]
fn an_activation_sleeps_while_its_queue_is_off_and_then_carries_on() {
    let shop = live_shop();
    shop.order(&["waiting"]);
    shop.alter_queue(QueueSpec::new("Billing").enabled(false)).unwrap();
    let activation = shop.activate("Billing", readers(1), |_, _| Ok(())).unwrap();
    wait_for_waiters(&shop, 1);
    assert_eq!(shop.stats("Billing").unwrap().ready, 1);
    shop.alter_queue(QueueSpec::new("Billing").enabled(true)).unwrap();
    eventually(|| shop.stats("Billing").unwrap().bytes == 0);
    activation.stop().unwrap();
}

#[test]
fn bad_settings_are_refused() {
    let shop = shop();
    fails(shop.activate("Nothing", readers(1), |_, _| Ok(())), ErrorKind::NotFound, 208);
    fails(shop.activate("Billing", readers(0), |_, _| Ok(())), ErrorKind::InvalidArgument, 187);
    fails(shop.activate("Billing", Activate { top: 0, ..readers(1) }, |_, _| Ok(())), ErrorKind::InvalidArgument, None);
}
