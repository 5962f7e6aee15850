use super::*;

fn listening(spec: EventNotificationSpec) -> Fixture {
    let shop = shop();
    shop.create_service(ServiceSpec::new("Audit").contracts([system::POST_EVENT_NOTIFICATION])).unwrap();
    shop.create_event_notification(spec.service("Audit")).unwrap();
    shop
}

fn on(events: &[&str]) -> EventNotificationSpec {
    EventNotificationSpec::new("n").events(events.iter().copied())
}

/// The type and object of each event.
fn events(shop: &Fixture) -> Vec<String> {
    shop.advance(Duration::ZERO).unwrap();
    let field = |xml: &str, name| {
        xml.split(&format!("<{name}>")).nth(1).and_then(|rest| rest.split('<').next()).unwrap().to_owned()
    };
    shop.drain("Audit").iter().map(|xml| format!("{} {}", field(xml, "EventType"), field(xml, "ObjectName"))).collect()
}

#[test]
fn committed_ddl_is_reported_on_one_dialog_in_service_brokers_form() {
    let shop = listening(on(&["ddl_ssb_events"]));
    let abandoned = shop.transaction();
    abandoned.define(Ddl::Create(Definition::Queue("Never".into()))).unwrap();
    drop(abandoned);
    shop.create_service("A&B").unwrap();
    shop.create_service("A&B").unwrap();
    shop.drop_service("A&B").unwrap();
    let waiting = shop.peek("Audit", 9, false).unwrap();
    assert!(
        waiting.iter().all(|event| event.dialog() == waiting[0].dialog() && event.body().starts_with(b"\xff\xfe<\0E"))
    );
    assert_eq!(waiting[0].message_type(), system::EVENT_NOTIFICATION);
    let start = "<EVENT_INSTANCE><EventType>CREATE_QUEUE</EventType><PostTime>2030-03-17T17:46:40.000</PostTime><SPID>";
    assert!(waiting[0].text().unwrap().starts_with(start), "{}", waiting[0].text().unwrap());
    assert_eq!(events(&shop), ["CREATE_QUEUE A&amp;B", "CREATE_SERVICE A&amp;B", "DROP_SERVICE A&amp;B"]);
    shop.drop_event_notification("n").unwrap();
    assert_eq!(shop.drain("Audit"), ["<end_dialog>"]);
}

#[test]
fn a_notification_hears_only_its_events_and_goes_when_its_dialog_is_ended() {
    let shop = listening(on(&["DROP_QUEUE", "CREATE_DATABASE"]).all_databases(true));
    shop.create_database("other").unwrap();
    shop.in_database("other").create_queue("q").and_then(|()| shop.in_database("other").drop_queue("q")).unwrap();
    let dialog = shop.peek("Audit", 1, false).unwrap()[0].dialog().unwrap();
    assert_eq!(events(&shop), ["CREATE_DATABASE other", "DROP_QUEUE q"]);
    shop.tx(|tx| tx.end_conversation(dialog));
    assert_eq!(shop.view(View::EventNotifications).count(), 0);
    shop.assert_nothing_is_left();
}

#[test]
fn only_poison_reports_a_disabled_queue() {
    let shop = listening(on(&["BROKER_QUEUE_DISABLED"]).queue("Billing"));
    shop.alter_queue(QueueSpec::new("Billing").enabled(false)).unwrap();
    shop.alter_queue(QueueSpec::new("Billing").enabled(true).poison(Poison::Disable).max_attempts(1)).unwrap();
    shop.order(&["poison"]);
    shop.transaction().receive("Billing", all()).unwrap();
    assert_eq!(events(&shop), ["BROKER_QUEUE_DISABLED Billing"]);
}

#[test]
fn queue_activation_asks_for_a_reader_and_stays_silent_until_one_comes_or_time_passes() {
    let shop = listening(on(&["QUEUE_ACTIVATION"]).queue("Billing"));
    let count = || events(&shop).len();
    assert_eq!(count(), 0);
    shop.order(&["a"]);
    assert_eq!(
        (events(&shop), shop.column(View::QueueMonitors, "state")),
        (vec!["QUEUE_ACTIVATION Billing".into()], vec!["NOTIFIED".into()])
    );
    shop.order(&["b"]);
    shop.advance(59 * SECOND).unwrap();
    assert_eq!(count(), 0);
    shop.advance(SECOND).unwrap();
    assert_eq!(count(), 1, "nobody came");
    shop.take("Billing");
    shop.advance(5 * SECOND).unwrap();
    assert_eq!(count(), 1, "the reader is not keeping up");
    shop.take("Billing");
    shop.advance(600 * SECOND).unwrap();
    assert_eq!(count(), 0);
    shop.order(&["c"]);
    assert_eq!(count(), 1);
}

#[test]
fn events_must_exist_suit_the_scope_and_have_a_service_that_takes_them() {
    let shop = listening(on(&["DDL_EVENTS"]));
    let create = |spec: EventNotificationSpec| shop.create_event_notification(spec.service("Audit"));
    fails(create(on(&["NONSENSE"])), ErrorKind::InvalidArgument, 1084);
    fails(create(on(&["QUEUE_ACTIVATION"])), ErrorKind::InvalidArgument, 1098);
    fails(create(on(&["CREATE_QUEUE"]).queue("Shop")), ErrorKind::InvalidArgument, 1098);
    fails(create(on(&["CREATE_QUEUE", "create_queue"])), ErrorKind::InvalidArgument, 1095);
    fails(shop.create_event_notification(on(&["DDL_EVENTS"]).service("Shop")), ErrorKind::Contract, 8408);
}
