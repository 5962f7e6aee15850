use super::*;

#[test]
fn declaring_the_same_object_again_does_nothing_and_a_different_one_names_the_difference() {
    let shop = shop();
    shop.create_service("Shop").unwrap();
    let refusal = fails(shop.create_service(ServiceSpec::new("Shop").queue("Billing")), ErrorKind::AlreadyExists, 2714);
    assert_eq!(refusal, r#"service "Shop" exists with queue "Shop", not "Billing""#);
    shop.create_message_type("t").unwrap();
    let stricter = MessageTypeSpec::new("t").validation(Validation::Empty);
    assert!(fails(shop.create_message_type(stricter), ErrorKind::AlreadyExists, 2714).contains("validation"));
    shop.create_contract("c", [("t", SentBy::Any), ("DEFAULT", SentBy::Target)]).unwrap();
    shop.create_contract("c", [("DEFAULT", SentBy::Target), ("t", SentBy::Any)]).unwrap();
    fails(shop.create_contract("c", [("t", SentBy::Any)]), ErrorKind::AlreadyExists, 2714);
}

#[test]
fn declaring_a_queue_applies_the_given_switches_and_keeps_the_rest() {
    let mut shop = shop();
    shop.create_queue(QueueSpec::new("shop").enabled(false)).unwrap();
    shop.restart();
    shop.create_queue(QueueSpec::new("SHOP").retention(true)).unwrap();
    let row =
        shop.view(View::ServiceQueues).map(Result::unwrap).find(|row| row.get("name") == Some(&"Shop".into())).unwrap();
    assert_eq!(
        [row.get("is_receive_enabled"), row.get("is_retention_enabled")],
        [Some(&false.into()), Some(&true.into())]
    );
}

#[test]
fn bad_definitions_are_refused_whole() {
    let shop = shop();
    fails(shop.create_contract("c", [("DEFAULT", SentBy::Target)]), ErrorKind::Contract, 8492);
    fails(shop.create_contract("c", [("DEFAULT", SentBy::Any); 2]), ErrorKind::Contract, 8403);
    fails(shop.create_contract("c", [("missing", SentBy::Any)]), ErrorKind::NotFound, 15151);
    fails(shop.create_service(ServiceSpec::new("s").contracts(["DEFAULT"; 2])), ErrorKind::Contract, 8404);
    fails(shop.stats("s"), ErrorKind::NotFound, 208);
    fails(shop.create_service(ServiceSpec::new("s").queue("missing")), ErrorKind::NotFound, 15151);
    fails(shop.create_queue("#temporary"), ErrorKind::InvalidArgument, None);
    fails(shop.create_queue(""), ErrorKind::InvalidArgument, None);
    fails(shop.create_service(&*"é".repeat(129)), ErrorKind::Limit, 103);
    shop.create_service(&*"é".repeat(128)).unwrap();
    fails(shop.alter_queue("missing"), ErrorKind::NotFound, 15151);
    fails(shop.drop_contract("DEFAULT"), ErrorKind::InvalidArgument, 9663);
}

#[test]
fn names_of_services_and_types_are_compared_as_bytes() {
    let shop = shop();
    shop.create_message_type("Order").unwrap();
    shop.create_message_type(MessageTypeSpec::new("order").validation(Validation::Empty)).unwrap();
    fails(shop.run(|tx| tx.post("billing", "")), ErrorKind::NotFound, 8423);
    assert_eq!(shop.view(View::ServiceMessageTypes).count(), 14 + 2);
}

#[test]
fn an_object_cannot_be_dropped_while_another_names_it() {
    let shop = shop();
    shop.create_message_type("t").unwrap();
    shop.create_contract("c", [("t", SentBy::Any)]).unwrap();
    shop.create_service(ServiceSpec::new("s").contracts(["c"])).unwrap();
    shop.create_priority(PrioritySpec::new("p").local_service("s")).unwrap();
    let drops: [&dyn Fn() -> Result<()>; 4] =
        [&|| shop.drop_service("s"), &|| shop.drop_queue("s"), &|| shop.drop_contract("c"), &|| {
            shop.drop_message_type("t")
        }];
    drops.iter().for_each(|drop| _ = fails(drop(), ErrorKind::InUse, 3716));
    shop.drop_priority("P").unwrap();
    drops.iter().for_each(|drop| drop().unwrap());
}

#[test]
fn ddl_is_part_of_its_transaction() {
    let shop = shop();
    for commits in [false, true] {
        let tx = shop.transaction();
        tx.define(Ddl::Create(Definition::Service("New".into()))).unwrap();
        tx.post("New", "inside").unwrap();
        fails(shop.stats("New"), ErrorKind::NotFound, 208);
        if commits { tx.commit() } else { tx.rollback() }.unwrap();
    }
    assert_eq!(shop.drain("New"), ["inside"]);
}

#[test]
fn moving_a_service_carries_its_messages_and_a_shared_queue_keeps_arrival_order() {
    let shop = shop();
    for (service, body) in [("Billing", "1"), ("Shop", "2"), ("Billing", "3")] {
        shop.tx(|tx| tx.post(service, body));
    }
    shop.alter_service(ServiceSpec::new("Billing").queue("Shop")).unwrap();
    assert_eq!(shop.stats("Billing").unwrap().ready, 0);
    assert_eq!(shop.drain("Shop"), ["1", "2", "3"]);
}

#[test]
fn dropping_a_service_destroys_its_messages_and_fails_every_peer() {
    let shop = shop();
    shop.tx(|tx| (0..5000).try_for_each(|_| tx.send(tx.begin_dialog(to_billing())?, "doomed")));
    let reader = shop.transaction();
    reader.receive("Billing", all()).unwrap();
    shop.drop_service("Billing").unwrap();
    fails(reader.commit(), ErrorKind::TransactionAborted, None);
    assert_eq!((shop.stats("Shop").unwrap().ready, shop.error_code("Shop")), (5000, -8470));
    shop.create_service("Billing").unwrap();
    assert!(shop.take("Billing").is_empty() && shop.dead().is_empty());
}

#[test]
fn withdrawing_or_dropping_a_contract_fails_its_dialogs() {
    let shop = shop();
    shop.create_contract("c", [("DEFAULT", SentBy::Any)]).unwrap();
    shop.alter_service(ServiceSpec::new("Billing").contracts(["c", "DEFAULT"])).unwrap();
    let (spared, _) = shop.conversation();
    shop.begin(to_billing().contract("c"), &["sent"]);
    shop.begin(to_billing().contract("c"), &[]);
    shop.alter_service(ServiceSpec::new("Billing").contracts(["DEFAULT"])).unwrap();
    assert_eq!((shop.error_code("Shop"), shop.error_code("Billing")), (-8469, -8468));
    shop.drop_contract("c").unwrap();
    assert_eq!((shop.error_code("Shop"), shop.state(spared)), (-8487, DialogState::Conversing));
}

#[test]
fn every_view_can_be_read_and_a_long_one_shows_each_row_once() {
    let shop = shop();
    shop.tx(|tx| (0..700).try_for_each(|_| tx.send(tx.begin_dialog(to_billing())?, "")));
    View::ALL.iter().for_each(|&view| _ = shop.view(view).all().unwrap());
    let mut handles = shop.column(View::ConversationEndpoints, "conversation_handle");
    handles.dedup();
    assert_eq!(handles.len(), 1400);
    assert_eq!(shop.view(View::ConversationEndpoints).next().unwrap().unwrap().0.len(), 28);
    assert_eq!(shop.column(View::Routes, "route_id"), [65536.into()]);
}
