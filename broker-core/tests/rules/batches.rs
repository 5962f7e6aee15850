use std::collections::HashSet;

use fastrand::Rng;

use crate::*;

/// Long stretches of like messages, broken by ones that differ in each way that a message can.
fn mixed_messages(random: &mut Rng) -> Vec<Outgoing> {
    let (mut size, mut is_text) = (0, false);
    let message = |number| {
        if random.u8(..40) == 0 {
            (size, is_text) = (random.choice([0, 3, 300, 5_000, 12 << 10, (12 << 10) + 1]).unwrap(), random.bool());
        }
        let text = format!("{number:04}").chars().cycle().take(size).collect::<String>();
        let message = if is_text { Outgoing::new(text) } else { Outgoing::new(text.into_bytes()) };
        match random.u8(..100) {
            0 => message.header("number", format!("{number}")),
            1 => message.message_type("other"),
            _ => message,
        }
    };
    (0..600).map(message).collect()
}

#[test]
fn each_message_of_a_batch_keeps_its_own_body_type_id_and_place_however_it_is_sent_and_received() {
    for seed in 0..12 {
        let (mut shop, mut random) = (shop(), Rng::with_seed(seed));
        shop.create_message_type("other").unwrap();
        shop.create_contract("both", [("DEFAULT", SentBy::Any), ("other", SentBy::Any)]).unwrap();
        match seed % 4 {
            1 => shop.alter_queue(QueueSpec::new("Shop").retention(true)).unwrap(),
            2 => shop.create_queue(QueueSpec::new("Orders").max_messages(1000u64)).unwrap(),
            _ => {}
        }
        let create_target = || shop.create_service(ServiceSpec::new("Orders").contracts(["both"])).unwrap();
        let is_parked_first = seed % 4 == 3;
        (!is_parked_first).then(create_target);
        let sent = mixed_messages(&mut random);
        let dialog = shop.begin(DialogSpec::between("Shop", "Orders").contract("both"), &[]);
        for part in sent.chunks(250) {
            let in_a_loop = |tx: &Transaction| part.iter().try_for_each(|message| tx.send(dialog, message.clone()));
            shop.tx(|tx| if random.bool() { in_a_loop(tx) } else { tx.send_many(dialog, part.iter().cloned()) });
        }
        is_parked_first.then(create_target);
        shop.advance(Duration::ZERO).unwrap();

        let (peeked, mut received) = (shop.peek("Orders", usize::MAX, false).unwrap(), Vec::new());
        while received.len() < sent.len() {
            let tx = shop.transaction();
            let taken = [(); 2].map(|()| tx.receive("Orders", Receive::up_to(random.usize(1..90))).unwrap()).concat();
            match random.u8(..8) {
                0 => tx.rollback().unwrap(),
                1 => shop.restart(),
                _ => tx.commit().map(|()| received.extend(taken)).unwrap(),
            }
        }
        for (((message, peeked), sent), sequence) in received.iter().zip(&peeked).zip(&sent).zip(0..) {
            assert_eq!((message.body(), message.encoding()), (&*sent.body.bytes, sent.body.encoding), "seed {seed}");
            assert_eq!(message.message_type(), sent.message_type.as_deref().unwrap_or("DEFAULT"));
            assert_eq!((message.headers(), message.sequence()), (&sent.headers, sequence));
            assert_eq!((message.id(), message.queuing_order()), (peeked.id(), peeked.queuing_order()));
        }
        assert_eq!(received.iter().map(Message::id).collect::<HashSet<_>>().len(), sent.len());
        assert!(received.is_sorted_by(|one, next| one.queuing_order() < next.queuing_order()));
        assert_eq!((peeked.len(), shop.stats("Orders").unwrap().ready), (sent.len(), 0));
    }
}

#[test]
fn a_batch_whose_receiver_has_ended_the_dialog_meanwhile_becomes_a_dead_letter_for_each_message() {
    let shop = shop();
    let (initiator, target) = shop.conversation();
    let tx = shop.transaction();
    tx.send_many(initiator, ["a", "b", "c"]).unwrap();
    shop.tx(|tx| tx.end_conversation(target));
    tx.commit().unwrap();
    assert_eq!(shop.dead(), ["a", "b", "c"]);
    assert!(shop.dead_letters().map(|letter| letter.unwrap().message.sequence()).eq(1..=3));
}

#[test]
fn printing_a_message_shows_nothing_of_the_others_in_its_batch() {
    let shop = shop();
    shop.order(&["mine", "secret"]);
    let printed = format!("{:?}", shop.take("Billing")[0]);
    assert!(printed.contains("mine") && !printed.contains("secret"), "{printed}");
}
