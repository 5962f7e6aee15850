use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;

#[test]
fn a_backup_taken_under_traffic_is_a_whole_store_as_of_one_moment() {
    let shop = Fixture::new(Options::new().checkpoint_bytes(32 << 10));
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for count in (1u64..).take_while(|_| !is_done.load(SeqCst)) {
                shop.tx(|tx| tx.post("Billing", vec![0; 500]).and_then(|_| tx.put("t", "count", count.to_string())));
            }
        });
        for round in 1..=4 {
            eventually(|| shop.stats("Billing").unwrap().ready > 100 * round);
            shop.backup(shop.folder.path().join(format!("backups/{round}"))).unwrap();
        }
        is_done.store(true, SeqCst);
    });
    for round in 1..=4 {
        let copy = Broker::open(shop.folder.path().join(format!("backups/{round}"))).unwrap();
        let count = copy.check().unwrap().messages;
        assert!(count > 100 * round && copy.get("t", "count").unwrap().unwrap() == count.to_string());
    }
}

#[test]
fn a_backup_never_overwrites_anything() {
    let shop = shop();
    let path = |name| shop.folder.path().join(name);
    shop.backup(path("backup")).unwrap();
    fails(shop.backup(path("backup")), ErrorKind::AlreadyExists, None);
    fails(shop.backup(path("store")), ErrorKind::AlreadyExists, None);
    assert!(fails(shop.backup(shop.folder.path()), ErrorKind::CorruptStore, None).contains("not a store"));
}

#[test]
fn restoring_keeps_fails_or_erases_dialogs_as_chosen_and_leaves_the_backup_alone() {
    let shop = shop();
    shop.order(&["kept"]);
    let path = |name: &str| shop.folder.path().join(name);
    shop.backup(path("backup")).unwrap();
    let contents = || {
        let files = std::fs::read_dir(path("backup")).unwrap().map(|entry| entry.unwrap().path());
        files.map(|file| (std::fs::read(&file).unwrap(), file)).collect::<std::collections::BTreeSet<_>>()
    };
    let before = contents();
    let choices = [
        (Some(BrokerOption::New), &[][..], false),
        (Some(BrokerOption::ErrorConversations), &["<error>", "kept"], true),
        (Some(BrokerOption::Enable), &["kept"], true),
        (None, &["kept"], true),
    ];
    for (option, expected, keeps_id) in choices {
        let target = path(&format!("{option:?}"));
        Broker::<Blocking>::restore(path("backup"), &target, option).unwrap();
        let restored = Broker::open(&target).unwrap();
        assert!(std::fs::metadata(target.join("reserve")).unwrap().len() > 0);
        assert_eq!(texts(&restored.run(|tx| tx.receive("Billing", all())).unwrap()), expected);
        let id = restored.view(View::Databases).all().unwrap()[0].get("service_broker_guid").cloned();
        assert_eq!(id == shop.column(View::Databases, "service_broker_guid").pop(), keeps_id);
    }
    assert!(contents() == before);
    fails(Broker::<Blocking>::restore(path("store"), path("new"), None), ErrorKind::InvalidArgument, None);
    fails(Broker::<Blocking>::restore(path("missing"), path("new"), None), ErrorKind::NotFound, None);
}

#[test]
fn restores_share_a_backup_and_clear_away_what_a_killed_one_left() {
    let shop = shop();
    let path = |name: &str| shop.folder.path().join(name);
    shop.backup(path("backup")).unwrap();
    std::fs::create_dir_all(path("one/.unfinished/backup")).unwrap();
    std::thread::scope(|scope| {
        for name in ["one", "two", "three"] {
            scope.spawn(move || Broker::<Blocking>::restore(path("backup"), path(name), None).unwrap());
        }
    });
    assert!(!path("one/.unfinished").exists());
    std::fs::rename(path("backup/format"), path("backup/format.new")).unwrap();
    fails(Broker::<Blocking>::restore(path("backup"), path("four"), None), ErrorKind::NotFound, None);
}
