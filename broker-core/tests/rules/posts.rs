use super::*;

fn post(shop: &Fixture, post: impl Into<Post>) -> bool {
    let post = post.into();
    shop.tx(|tx| tx.post("Billing", post.clone()))
}

#[test]
fn a_key_is_one_group_in_commit_order_and_a_keyless_post_is_its_own() {
    let shop = shop();
    let rows = { post(&shop, "warm up") && shop.drain("Billing").len() == 1 }.then(|| shop.check().unwrap().rows);
    for (body, key) in [("a1", Some("a")), ("x", None), ("y", None), ("b1", Some("b")), ("a2", Some("a"))] {
        post(&shop, Post { key: key.map(Into::into), ..Post::new(Outgoing::new(body).header("trace", body)) });
    }
    let first = shop.take("Billing");
    assert_eq!(
        (texts(&first), first[1].key(), first[1].dialog()),
        (vec!["a1".into(), "a2".into()], Some(&b"a"[..]), None)
    );
    assert_eq!(first[1].headers()["trace"], "a2");
    assert_eq!([(); 3].map(|()| texts(&shop.take("Billing"))), [["x"], ["y"], ["b1"]]);
    assert_eq!(Some(shop.check().unwrap().rows), rows);
}

#[test]
fn a_key_stays_with_one_worker_even_as_it_empties_and_refills() {
    let shop = shop();
    post(&shop, Post::new("1").key("k"));
    let worker = shop.transaction();
    let group = worker.receive("Billing", all()).unwrap()[0].group();
    post(&shop, Post::new("2").key("k"));
    assert!(shop.take("Billing").is_empty());
    worker.commit().unwrap();
    assert_eq!(shop.take("Billing")[0].group(), group);
}

#[test]
fn a_delayed_post_joins_its_key_when_it_is_due() {
    let mut shop = shop();
    let delayed = |body, seconds| Post::new(Outgoing::new(body).delay(seconds * SECOND));
    post(&shop, delayed("third", 9).key("k"));
    shop.tx(|tx| {
        tx.post("Billing", delayed("second", 5).key("k")).and_then(|_| tx.post("Billing", Post::new("first").key("k")))
    });
    post(&shop, delayed("keyless", 20));
    assert_eq!((shop.stats("Billing").unwrap().delayed, shop.peek("Billing", 9, false).unwrap().len()), (3, 4));
    shop.restart();
    shop.advance(10 * SECOND).unwrap();
    assert_eq!(texts(&shop.take("Billing")), ["first", "second", "third"]);
    shop.advance(10 * SECOND).unwrap();
    assert_eq!(shop.drain("Billing"), ["keyless"]);
    shop.assert_nothing_is_left();
}

#[test]
fn a_dedupe_id_is_remembered_per_service_for_seven_days_once_committed() {
    let mut shop = shop();
    let once = Post::new("once").dedupe_id("id");
    let abandoned = shop.transaction();
    assert!(abandoned.post("Billing", once.clone()).unwrap() && !abandoned.post("Billing", once.clone()).unwrap());
    fails(shop.transaction_with(Duration::ZERO).post("Billing", once.clone()), ErrorKind::LockTimeout, 1222);
    drop(abandoned);
    assert!(post(&shop, once.clone()) && shop.tx(|tx| tx.post("Shop", once.clone())));
    assert_eq!([shop.drain("Billing"), shop.drain("Shop")], [["once"]; 2]);
    shop.restart();
    let rows = shop.check().unwrap().rows;
    shop.advance(limits::DEDUPE_WINDOW - SECOND).unwrap();
    assert!(!post(&shop, once.clone()));
    shop.advance(SECOND).unwrap();
    assert_eq!(shop.check().unwrap().rows, rows - 4);
    assert!(post(&shop, once));
}

#[test]
fn bad_posts_are_refused_at_the_call() {
    let shop = shop();
    shop.create_message_type("other").unwrap();
    let (tx, long) = (shop.transaction(), vec![0; limits::MAX_KEY_BYTES + 1]);
    fails(tx.post("Biling", ""), ErrorKind::NotFound, 8423);
    fails(tx.publish("nothing", ""), ErrorKind::NotFound, 208);
    fails(tx.post("Billing", Outgoing::new("").message_type("other")), ErrorKind::Contract, 8431);
    fails(tx.post("Billing", Post::new("").key(&long)), ErrorKind::Limit, None);
    fails(tx.post("Billing", Post::new("").dedupe_id(&long)), ErrorKind::Limit, None);
    fails(tx.post("Billing", Outgoing::new("").delay(Duration::MAX)), ErrorKind::Limit, None);
    fails(tx.post("Billing", Outgoing::new("").delay(limits::MAX_DURATION + SECOND)), ErrorKind::Limit, None);
    tx.post("Billing", Outgoing::new("").delay(limits::MAX_DURATION)).unwrap();
    tx.post("Billing", Post::new("fits").key(&long[1..]).dedupe_id(&long[1..])).unwrap();
    tx.commit().unwrap();
    assert_eq!(shop.drain("Billing"), ["fits"]);
}

#[test]
fn publish_reaches_every_subscriber_or_none_in_order_per_key() {
    let mut shop = shop();
    shop.create_topic("prices").unwrap();
    let publish = |shop: &Fixture, body: &str| shop.run(|tx| tx.publish("prices", Post::new(body).key("k")));
    assert_eq!(publish(&shop, "unheard").unwrap(), 0);
    ["Shop", "Billing", "Shop"].into_iter().for_each(|service| shop.subscribe("prices", service).unwrap());
    shop.restart();
    assert_eq!([publish(&shop, "1"), publish(&shop, "2")], [Ok(2), Ok(2)]);
    shop.alter_queue(QueueSpec::new("Billing").max_messages(2)).unwrap();
    shop.tx(|tx| Ok(fails(tx.publish("prices", "neither"), ErrorKind::Limit, None)));
    shop.unsubscribe("prices", "Billing").unwrap();
    publish(&shop, "3").unwrap();
    assert_eq!([texts(&shop.take("Shop")).concat(), shop.drain("Billing").concat()], ["123", "12"]);
    shop.drop_service("Shop").unwrap();
    assert_eq!(publish(&shop, "unheard").unwrap(), 0);
}

#[test]
fn a_full_queue_refuses_senders_and_drops_nothing() {
    let shop = shop();
    shop.alter_queue(QueueSpec::new("Billing").max_messages(2).max_bytes(10)).unwrap();
    let dialog = shop.order(&["1"]);
    assert!(fails(shop.run(|tx| tx.send(dialog, "0123456789")), ErrorKind::Limit, None).contains("10 bytes"));
    let racer = shop.transaction();
    racer.send(dialog, "late").unwrap();
    fails(racer.post("Billing", ""), ErrorKind::Limit, None);
    post(&shop, "2");
    assert!(fails(racer.commit(), ErrorKind::Limit, None).contains("rolled back"));
    shop.tx(|tx| tx.receive("Billing", all()).and_then(|_| tx.post("Billing", "3")));
    shop.tx(|tx| tx.end_conversation(dialog));
    assert_eq!(shop.drain("Billing"), ["2", "3", "<end_dialog>"]);
}

#[test]
fn waiting_messages_enter_a_limited_queue_only_as_it_has_room() {
    let shop = shop();
    shop.begin(DialogSpec::between("Shop", "Small"), &["1", "2", "3"]);
    shop.create_queue(QueueSpec::new("Small").max_messages(2)).unwrap();
    shop.create_service("Small").unwrap();
    assert_eq!((shop.parked_because("is full"), shop.drain("Small").concat()), (1, "12".into()));
    shop.advance(SECOND).unwrap();
    assert_eq!(shop.drain("Small"), ["3"]);
}
