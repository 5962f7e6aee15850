use super::*;

fn with_depot(shop: &Fixture) -> Broker {
    shop.create_database("depot").unwrap();
    let depot = shop.in_database("Depot");
    depot.create_service("Stock").unwrap();
    depot
}

fn received(broker: &Broker, queue: &str) -> Vec<Message> {
    broker.run(|tx| tx.receive(queue, all())).unwrap()
}

fn broker_id(shop: &Fixture, index: usize) -> String {
    let Value::Uuid(id) = shop.column(View::Databases, "service_broker_guid")[index] else { panic!() };
    id.to_string()
}

fn set(shop: &Fixture, database: &str, option: BrokerOption) {
    shop.alter_database(DatabaseSpec::new(database).broker(option)).unwrap();
}

fn to_stock() -> DialogSpec {
    DialogSpec::between("Shop", "Stock")
}

#[test]
fn databases_have_their_own_objects_and_tables_and_hold_dialogs_with_each_other() {
    let shop = shop();
    let depot = with_depot(&shop);
    fails(depot.stats("Shop"), ErrorKind::NotFound, 208);
    let dialog = shop.begin(to_stock(), &["reserve"]);
    fails(depot.run(|tx| tx.send(dialog, "")), ErrorKind::NotFound, 8426);
    depot
        .run(|tx| {
            let request = &tx.receive("Stock", all())?[0];
            tx.put("t", "k", "depot")?;
            tx.in_database("main").put("t", "k", "main")?;
            tx.send(request.dialog().unwrap(), "reserved")
        })
        .unwrap();
    assert_eq!(shop.drain("Shop"), ["reserved"]);
    assert_eq!([&depot, &*shop].map(|broker| broker.get("t", "k").unwrap().unwrap()), ["depot", "main"]);
}

#[test]
fn the_own_database_comes_first_unless_a_broker_id_or_a_route_says_otherwise() {
    let shop = shop();
    let depot = with_depot(&shop);
    shop.create_service("Stock").unwrap();
    shop.begin(to_stock(), &["here"]);
    shop.begin(to_stock().broker_id(broker_id(&shop, 1).to_uppercase()), &["by id"]);
    shop.create_route(
        RouteSpec::new("r").address("LOCAL").service("Stock").broker_id(broker_id(&shop, 1)).lifetime(SECOND),
    )
    .unwrap();
    shop.begin(to_stock(), &["by route"]);
    shop.begin(to_stock().broker_id("Current Database"), &["pinned here"]);
    shop.advance(SECOND).unwrap();
    shop.begin(to_stock(), &["route expired"]);
    assert_eq!(shop.drain("Stock"), ["here", "pinned here", "route expired"]);
    assert_eq!(texts(&depot.peek("Stock", 9, false).unwrap()), ["by id", "by route"]);
}

#[test]
fn a_missing_service_is_an_error_only_when_a_broker_id_pins_the_database() {
    let shop = shop();
    shop.begin(to_stock().broker_id("current database"), &["refused"]);
    assert_eq!(shop.error_code("Shop"), -8490);
    let waiting = shop.begin(to_stock().broker_id(Uuid::max().to_string()), &["waits"]);
    assert!(shop.tx(|tx| tx.dialog(waiting)).transmission_status.unwrap().contains("no database"));
}

#[test]
fn local_delivery_needs_a_route_too() {
    let shop = shop();
    shop.drop_route("AutoCreatedLocal").unwrap();
    shop.order(&["waits"]);
    assert_eq!(shop.parked_because("no route"), 1);
    shop.create_route(RouteSpec::new("away").address("TCP://localhost:4022/")).unwrap();
    assert_eq!(shop.parked_because("no transport"), 1);
    shop.create_route(RouteSpec::new("home").address("local")).unwrap();
    assert_eq!(shop.drain("Billing"), ["waits"]);
}

#[test]
fn malformed_routes_are_refused() {
    let shop = shop();
    let route = |address: &str| RouteSpec::new("r").address(address);
    let pinned = |address| route(address).service("s").broker_id("b");
    let cases = [
        (route("localhost:4022"), 9744),
        (route(""), 9659),
        (route("LOCAL").broker_id("b"), 9662),
        (route("TRANSPORT").service("s"), 9745),
        (route("LOCAL").lifetime(Duration::ZERO), 9746),
        (route("tcp://a:1").mirror_address("tcp://b:1"), 9661),
        (pinned("LOCAL").mirror_address("tcp://b:1"), 9743),
        (pinned("tcp://a:1").mirror_address("tcp://a:1"), 9747),
    ];
    cases.into_iter().for_each(|(spec, number)| _ = fails(shop.create_route(spec), ErrorKind::InvalidArgument, number));
}

#[test]
fn the_receiving_database_judges_by_its_own_definitions() {
    let shop = shop();
    let depot = with_depot(&shop);
    shop.create_message_type("t").unwrap();
    shop.create_contract("c", [("t", SentBy::Any)]).unwrap();
    let send = |bodies: &[&str]| {
        let messages = || bodies.iter().map(|body| Outgoing::new(*body).message_type("t"));
        shop.tx(|tx| tx.send_many(tx.begin_dialog(to_stock().contract("c"))?, messages()));
        shop.error_code("Shop")
    };
    assert_eq!(send(&[""]), -8425);
    depot.create_message_type(MessageTypeSpec::new("t").validation(Validation::WellFormedXml)).unwrap();
    depot.create_contract("c", [("t", SentBy::Any)]).unwrap();
    depot.alter_service(ServiceSpec::new("Stock").contracts(["c"])).unwrap();
    assert_eq!(send(&["first is bad"]), -9615);
    assert_eq!(depot.view(View::ConversationEndpoints).count(), 0);
    assert_eq!(send(&["<good/>", "later is bad", "<behind/>"]), -8462);
    let messages = received(&depot, "Stock");
    assert_eq!((messages[0].error().unwrap().code, texts(&messages[1..])), (-9615, vec!["<good/>".into()]));
    assert_eq!(shop.view(View::TransmissionQueue).count(), 4);
}

#[test]
fn a_disabled_broker_parks_everything_until_it_is_enabled() {
    let shop = shop();
    let depot = with_depot(&shop);
    shop.order(&["queued"]);
    set(&shop, "main", BrokerOption::Disable);
    shop.order(&["local"]);
    shop.begin(to_stock(), &["outward"]);
    assert_eq!((shop.parked_because("\"main\" is disabled"), shop.drain("Billing")), (2, vec!["queued".into()]));
    set(&shop, "main", BrokerOption::Enable);
    assert_eq!((shop.drain("Billing"), received(&depot, "Stock").len()), (vec!["local".into()], 1));
}

#[test]
fn a_new_broker_erases_dialogs_silently_and_error_conversations_fails_them() {
    let shop = shop();
    let depot = with_depot(&shop);
    let id = broker_id(&shop, 0);
    shop.order(&["erased"]);
    set(&shop, "main", BrokerOption::New);
    assert_ne!(broker_id(&shop, 0), id);
    shop.assert_nothing_is_left();

    shop.order(&["kept"]);
    shop.begin(to_stock(), &["kept"]);
    set(&shop, "main", BrokerOption::ErrorConversations);
    assert_eq!([shop.error_code("Shop"), shop.error_code("Shop"), shop.error_code("Billing")], [-9719; 3]);
    assert_eq!(received(&depot, "Stock")[0].error().unwrap().code, -9720);
}

#[test]
fn dropping_a_database_takes_everything_in_it() {
    let shop = shop();
    let dialog = shop.order(&[]);
    let rows = shop.check().unwrap().rows;
    let depot = with_depot(&shop);
    let doomed = shop.begin(to_stock(), &["doomed"]);
    depot.run(|tx| (0..5000).try_for_each(|key: u32| tx.put("t", &key.to_be_bytes(), ""))).unwrap();
    let late = depot.transaction();
    late.put("t", "late", "").unwrap();
    shop.drop_database("depot").unwrap();
    fails(late.commit(), ErrorKind::TransactionAborted, None);
    fails(depot.stats("Stock"), ErrorKind::NotFound, 911);
    assert_eq!(shop.error_code("Shop"), -8470);
    shop.tx(|tx| tx.end_conversation(doomed));
    shop.advance(Duration::ZERO).unwrap();
    assert_eq!((shop.check().unwrap().rows, shop.state(dialog)), (rows, DialogState::StartedOutbound));
}
