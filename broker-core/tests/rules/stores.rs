use std::fs;
use std::path::Path;

use super::*;

fn size_of_folder(path: &Path) -> u64 {
    fs::read_dir(path).unwrap().filter_map(|entry| entry.ok()?.metadata().ok()).map(|file| file.len()).sum()
}

#[test]
fn a_path_that_is_no_store_is_refused_and_left_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("data"), "mine").unwrap();
    assert!(fails(Broker::open(folder.path()), ErrorKind::CorruptStore, None).contains("not a store"));
    assert!(fails(Broker::open(folder.path().join("data")), ErrorKind::CorruptStore, None).contains("is a file"));
    fails(Options::new().create(false).open(folder.path().join("missing")), ErrorKind::NotFound, None);
    assert_eq!((fs::read_dir(&folder).unwrap().count(), size_of_folder(folder.path())), (1, 4));
}

#[test]
fn a_missing_empty_or_foreign_file_is_corruption() {
    let damages: [fn(&Path) -> std::io::Result<()>; 3] =
        [|file| fs::remove_file(file), |file| fs::write(file, ""), |file| fs::write(file, [b'x'; 5000])];
    for (name, damage) in
        ["format", "data", "journal-0", "journal-1"].into_iter().flat_map(|name| damages.map(|it| (name, it)))
    {
        let shop = shop();
        shop.close().unwrap();
        damage(&shop.folder.path().join("store").join(name)).unwrap();
        fails(Broker::open(shop.folder.path().join("store")), ErrorKind::CorruptStore, None);
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let shop = shop();
    shop.close().unwrap();
    fs::write(shop.folder.path().join("store/format"), "dialogbroker store, format 7\n").unwrap();
    assert!(fails(Broker::open(shop.folder.path().join("store")), ErrorKind::CorruptStore, None).contains("version 7"));
}

#[test]
fn a_flipped_bit_in_a_stored_body_is_reported_and_never_returned() {
    let shop = shop();
    shop.order(&["pay 100 to ada"]);
    shop.close().unwrap();
    let path = shop.folder.path().join("store/data");
    let mut data = fs::read(&path).unwrap();
    let offset = data.windows(7).position(|window| window == b"pay 100").unwrap();
    data[offset + 4] ^= 8;
    fs::write(&path, data).unwrap();
    // Opening may itself read the page.
    let open = || Broker::open(shop.folder.path().join("store"));
    fails(open().and_then(|broker| broker.run(|tx| tx.receive("Billing", all()))), ErrorKind::CorruptStore, None);
    fails(open().and_then(|broker| broker.check()), ErrorKind::CorruptStore, None);
}

#[cfg(unix)]
#[test]
fn a_store_is_private_unless_its_folder_was_made_wider() {
    use std::os::unix::fs::PermissionsExt;
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let shop = shop();
    let (private, shared) = (shop.folder.path().join("store"), shop.folder.path().join("shared"));
    fs::create_dir(&shared).and_then(|()| fs::set_permissions(&shared, fs::Permissions::from_mode(0o770))).unwrap();
    let _open = Broker::open(&shared).unwrap();
    for (folder, expected) in [(&private, 0o600), (&shared, 0o660)] {
        assert!(fs::read_dir(folder).unwrap().all(|entry| mode(&entry.unwrap().path()) == expected));
    }
    assert_eq!(mode(&private), 0o700);
}

#[test]
fn handles_in_one_process_share_the_store_until_the_last_is_closed() {
    let shop = shop();
    let second = Broker::open(shop.folder.path().join("store/../store")).unwrap();
    let open = second.transaction();
    open.post("Billing", "goes on").unwrap();
    shop.close().unwrap();
    open.commit().unwrap();
    assert_eq!(second.stats("Billing").unwrap().ready, 1);
    fails(shop.stats("Billing"), ErrorKind::Closed, None);
}

#[test]
fn space_is_given_back_after_a_drain_without_a_restart() {
    let shop = Fixture::new(Options::new().checkpoint_bytes(1 << 20));
    let (dialog, store) = (shop.order(&[]), shop.folder.path().join("store"));
    (0..120).for_each(|_| shop.tx(|tx| tx.send(dialog, vec![1; 1 << 20])));
    shop.tx(|tx| tx.put("t", "written last, so near the end of the file", "kept"));
    assert!(size_of_folder(&store) > 100 << 20);
    while !shop.tx(|tx| tx.receive("Billing", Receive::up_to(8))).is_empty() {}
    eventually(|| size_of_folder(&store) < 40 << 20);
    assert_eq!(shop.tx(|tx| tx.scan("t", "")).len(), 1);
}

#[test]
fn an_hour_of_steady_traffic_gives_a_steady_store() {
    let shop = Fixture::new(
        Options::new().manual_clock(Timestamp(0)).checkpoint_bytes(128 << 10).durability(Durability::Delayed),
    );
    let mut samples = Vec::new();
    for second in 1..=3600u32 {
        shop.tx(|tx| {
            tx.send(tx.begin_dialog(to_billing().lifetime(600 * SECOND))?, vec![0; 300])?;
            tx.post("Billing", Post::new(Outgoing::new(vec![0; 300]).delay(60 * SECOND)).key(second.to_string()))
        });
        shop.advance(SECOND).unwrap();
        shop.tx(|tx| {
            for queue in ["Billing", "Billing", "Shop"] {
                tx.receive(queue, all())?
                    .iter()
                    .filter_map(Message::dialog)
                    .try_for_each(|dialog| tx.end_conversation(dialog))?;
            }
            Ok(())
        });
        if second % 900 == 0 {
            samples.push((shop.check().unwrap().rows, size_of_folder(&shop.folder.path().join("store"))));
        }
    }
    assert!(samples.iter().all(|&(rows, bytes)| rows == samples[0].0 && bytes <= samples[0].1 * 3 / 2), "{samples:?}");
}

#[test]
fn a_backlog_larger_than_the_cache_is_received_in_order_while_checkpoints_write_more() {
    let (shop, body) = (live_shop(), |number: usize| number.to_le_bytes().repeat(1000));
    let dialog = shop.order(&[]);
    for round in 0..300 {
        shop.tx(|tx| tx.send_many(dialog, (round * 80..).take(80).map(body)));
        let received = shop.tx(|tx| tx.receive("Billing", Receive::up_to(40)));
        assert!(received.iter().map(Message::body).eq((round * 40..).take(40).map(body)));
    }
}

/// The rest of that store is gone through from Python, which cannot set the clock back to when it was made.
#[test]
fn a_store_of_format_1_remembers_its_dedupe_ids() {
    let folder = tempfile::tempdir().unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/../python-tests/stores/format-1.tar.gz");
    assert!(std::process::Command::new("tar").args(["-xzf", archive]).current_dir(&folder).status().unwrap().success());
    for database in ["main", "journalled"] {
        let options = Options::new().manual_clock(Timestamp(1_799_172_000_000_000)).database(database);
        let broker = options.open(folder.path().join("store")).unwrap();
        let reached =
            ["once", "new"].map(|id| broker.run(|tx| tx.publish("Sales", Post::new("").dedupe_id(id))).unwrap());
        assert_eq!(reached, [0, 1]);
    }
}
