use broker_core::transmission::Collect;

use crate::*;

fn trust(broker: &Broker, name: &str, store: Uuid) {
    let peer = PeerSpec { name: name.into(), store, certificate: String::new(), services: None };
    broker.define(Ddl::Create(Definition::Peer(peer))).unwrap();
}

#[test]
fn a_trusted_peer_cannot_speak_on_another_peers_dialog() {
    let (shop, bank, [shop_id, bank_id, impostor]) = (shop(), shop(), [1, 2, 3].map(Uuid::from_u128));
    trust(&shop, "bank", bank_id);
    trust(&bank, "shop", shop_id);
    trust(&bank, "impostor", impostor);
    bank.create_service("Far").unwrap();
    shop.create_route(RouteSpec::new("far").service("Far").address("tcp://simulated:1")).unwrap();
    let dialog = shop.begin(DialogSpec::between("Shop", "Far"), &["one"]);
    let unpinned = shop.transmitter().destinations().unwrap().into_iter().find(|it| !it.is_pinned).unwrap();
    shop.transmitter().pin(unpinned.id, vec![bank_id]).unwrap();
    let carry_as = |sender| {
        let collect = Collect { peer: bank_id, bytes: 1 << 20, ..Collect::default() };
        bank.transmitter().deliver(sender, vec![shop.transmitter().collect(collect).unwrap().frame]).unwrap();
        bank.drain("Far")
    };
    assert_eq!(carry_as(shop_id), ["one"]);
    shop.tx(|tx| tx.send(dialog, "two"));
    assert!(carry_as(impostor).is_empty());
    assert_eq!(carry_as(shop_id), ["two"]);
}
