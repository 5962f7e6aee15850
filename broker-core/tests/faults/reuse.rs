//! A journal file is written over, with no checkpoint, while what it holds comes and goes.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use broker_core::*;

use crate::disk::SimulatedDisk;
use crate::power_loss::{ACCOUNTS, Acknowledged, lose_power_throughout};

const COMMITS: u64 = 120;

fn options() -> Options {
    Options::new().checkpoint_bytes(1 << 20)
}

fn body(number: u64) -> String {
    format!("<entry {number}>{}", "x".repeat(number as usize * 997 % 9000))
}

/// The row "old" is in the data file, and the first commit deletes it.
fn prepare(disk: &SimulatedDisk) -> Broker {
    let broker = options().open_on(disk.shared()).unwrap();
    for account in ACCOUNTS {
        broker.create_service(account).unwrap();
        broker.run(|tx| tx.put(account, "old", "")).unwrap();
    }
    broker.close().unwrap();
    options().open_on(disk.shared()).unwrap()
}

/// An odd commit posts its body, and the next receives it.
fn commit(broker: &Broker, account: &str, number: u64) {
    let tx = broker.transaction();
    if number == 1 {
        tx.delete(account, "old").unwrap();
    }
    if number % 2 == 1 {
        tx.post(account, body(number)).unwrap();
    } else {
        tx.receive(account, Receive::one()).unwrap();
    }
    tx.put(account, "count", &number.to_be_bytes()).unwrap();
    tx.commit().unwrap();
}

fn audit(broker: &Broker, account: &str) -> u64 {
    let count =
        broker.get(account, "count").unwrap().map_or(0, |count| u64::from_be_bytes(count[..].try_into().unwrap()));
    let queued = broker.peek(account, 9, false).unwrap();
    assert!(queued.iter().map(|message| message.text().unwrap()).eq((count % 2 == 1).then(|| body(count))));
    assert_eq!(broker.get(account, "old").unwrap().is_some(), count == 0);
    broker.check().unwrap();
    count
}

/// How far each file has been written with anything but zeros, together.
fn journal_bytes(disk: &SimulatedDisk) -> usize {
    let written = |name| {
        let file = disk.open(name).unwrap();
        let mut bytes = vec![0; file.size().unwrap() as usize];
        file.read_at(0, &mut bytes).unwrap();
        bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0)
    };
    written("journal-0") + written("journal-1")
}

#[test]
fn power_loss_while_a_journal_file_is_written_over_keeps_each_acknowledged_commit() {
    for seed in crate::seeds(2) {
        let (disk, acknowledged) = (SimulatedDisk::default(), Acknowledged::default());
        let broker = prepare(&disk);
        let run = |account, count: &AtomicU64| {
            for number in 1..=COMMITS {
                commit(&broker, account, number);
                count.store(number, SeqCst);
            }
        };
        let work = || {
            std::thread::scope(|scope| {
                scope.spawn(|| run(ACCOUNTS[0], &acknowledged[0]));
                run(ACCOUNTS[1], &acknowledged[1]);
            });
        };
        lose_power_throughout(&disk, seed, acknowledged.clone(), work, |image, acknowledged| {
            let recovered = options().open_on(image.shared()).unwrap();
            for (account, least) in ACCOUNTS.into_iter().zip(acknowledged) {
                assert!((least..=least + 1).contains(&audit(&recovered, account)));
            }
        });
    }
}

#[test]
fn a_journal_that_is_written_over_stays_small_and_damage_to_it_never_brings_back_an_older_state() {
    let disk = SimulatedDisk::default();
    let broker = prepare(&disk);
    let mut refusals = 0;
    for number in 1..=COMMITS {
        commit(&broker, "a", number);
        for offset in [50, 20_000, 40_000] {
            let image = disk.state().after_kill().shared();
            image.open("journal-0").unwrap().write_at(offset, b"damage").unwrap();
            match options().open_on(image) {
                // The last record cannot be told from one that was torn.
                Ok(recovered) => assert!(audit(&recovered, "a") >= number - 1),
                Err(error) => refusals += u32::from(error.kind() == ErrorKind::CorruptStore),
            }
        }
    }
    assert!(refusals > 50, "{refusals}");
    assert!(journal_bytes(&disk) <= 128 << 10, "{}", journal_bytes(&disk));
}
