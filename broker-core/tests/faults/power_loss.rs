use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use broker_core::*;
use fastrand::Rng;

use crate::disk::SimulatedDisk;
use crate::ledger::{audit, commit, options};

pub const ACCOUNTS: [&str; 2] = ["a", "b"];
pub type Acknowledged = Arc<[AtomicU64; 2]>;

/// Runs `work`, and calls `inspect` with what power loss would leave after each of its writes in turn.
pub fn lose_power_throughout(
    disk: &SimulatedDisk,
    seed: u64,
    acknowledged: Acknowledged,
    work: impl FnOnce() + Send,
    mut inspect: impl FnMut(SimulatedDisk, [u64; 2]),
) {
    let (sender, images) = mpsc::sync_channel(8);
    let mut random = Rng::with_seed(seed);
    disk.state().observer = Some(Box::new(move |state| {
        let _ =
            sender.send((state.after_power_loss(&mut random), acknowledged.each_ref().map(|count| count.load(SeqCst))));
    }));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            disk.state().observer = None;
            outcome.unwrap();
        });
        images.into_iter().for_each(|(image, acknowledged)| inspect(image, acknowledged));
    });
}

fn recover(disk: &SimulatedDisk, acknowledged: [u64; 2]) -> [u64; 2] {
    let broker = options().open_on(disk.shared()).unwrap();
    let found = ACCOUNTS.map(|account| audit(&broker, account));
    let is_right = found.iter().zip(acknowledged).all(|(found, at_least)| (at_least..=at_least + 1).contains(found));
    assert!(is_right, "{acknowledged:?} were acknowledged, and {found:?} are there");
    found
}

#[test]
fn power_loss_at_any_write_even_during_recovery_keeps_each_acknowledged_commit_whole_and_once() {
    for seed in crate::seeds(2) {
        let (disk, acknowledged) = (SimulatedDisk::default(), Acknowledged::default());
        let work = || {
            for numbers in [1..=20, 21..=30] {
                let broker = options().open_on(disk.shared()).unwrap();
                let run = |account, count: &AtomicU64| {
                    for number in numbers.clone() {
                        commit(&broker, account, number).unwrap();
                        count.store(number, SeqCst);
                    }
                };
                std::thread::scope(|scope| {
                    scope.spawn(|| run(ACCOUNTS[0], &acknowledged[0]));
                    run(ACCOUNTS[1], &acknowledged[1]);
                });
            }
        };
        let mut losses = 0;
        lose_power_throughout(&disk, seed, acknowledged.clone(), work, |image, acknowledged| {
            losses += 1;
            if losses % 25 != seed % 25 {
                recover(&image, acknowledged);
                return;
            }
            let recovery = || _ = recover(&image, acknowledged);
            lose_power_throughout(&image, losses, Arc::default(), recovery, |again, _| {
                _ = recover(&again, acknowledged)
            });
        });
        assert!(losses > 200, "only {losses} writes were tried");
    }
}

#[test]
fn power_loss_after_recovering_from_a_kill_undoes_nothing_that_the_recovery_showed() {
    let disk = SimulatedDisk::default();
    let (sender, images) = mpsc::channel();
    let broker = options().open_on(disk.shared()).unwrap();
    disk.state().observer = Some(Box::new(move |state| sender.send(state.after_kill()).unwrap()));
    (1..=12).for_each(|number| commit(&broker, "a", number).unwrap());
    broker.close().unwrap();
    disk.state().observer = None;
    for (seed, killed) in (0..).zip(images) {
        let recovered = options().open_on(killed.shared()).unwrap();
        let shown = audit(&recovered, "a");
        let image = killed.state().after_power_loss(&mut Rng::with_seed(seed));
        assert_eq!(recover(&image, [shown, 0]), [shown, 0]);
    }
}

#[test]
fn power_loss_while_the_journal_grows_keeps_each_acknowledged_commit() {
    for seed in crate::seeds(3) {
        let (disk, acknowledged) = (SimulatedDisk::default(), Acknowledged::default());
        let broker = Options::new().open_on(disk.shared()).unwrap();
        let work = || {
            for number in 1..=60 {
                commit(&broker, "a", number).unwrap();
                acknowledged[0].store(number, SeqCst);
            }
        };
        lose_power_throughout(&disk, seed, acknowledged.clone(), work, |image, counts| _ = recover(&image, counts));
        assert!(disk.open("journal-0").unwrap().size().unwrap() > 512 << 10);
    }
}

#[test]
fn a_commit_that_aborts_leaves_nothing_in_the_record_that_it_would_have_shared() {
    let disk = SimulatedDisk::default();
    let broker = Options::new().open_on(disk.shared()).unwrap();
    broker.create_service("q").unwrap();
    broker.run(|tx| tx.post("q", "purged")).unwrap();
    let [kept, aborted] = [1u8, 2].map(|mark| {
        let tx = broker.transaction();
        [9000, 9, 5000].into_iter().for_each(|size| tx.put("t", format!("{mark} {size}"), vec![mark; size]).unwrap());
        tx
    });
    aborted.receive("q", Receive::one()).unwrap();
    broker.purge(Purge::Queue("q".into())).unwrap();
    let mut unwritten = kept.into_mode::<Async>().commit();
    assert!(unwritten.try_now().is_pending());
    assert_eq!(aborted.commit().unwrap_err().kind(), ErrorKind::TransactionAborted);
    unwritten.wait().unwrap();
    let image = disk.state().after_power_loss(&mut Rng::with_seed(0));
    let rows = options().open_on(image.shared()).unwrap().run(|tx| tx.scan("t", "")).unwrap();
    assert!(rows.into_iter().map(|row| row.1).eq([5000, 9, 9000].map(|size| vec![1; size])));
}

#[test]
fn power_loss_during_a_checkpoint_in_stages_leaves_a_commit_whole_or_absent() {
    const ROWS: usize = 5000;
    let disk = SimulatedDisk::default();
    let broker = options().durability(Durability::Delayed).open_on(disk.shared()).unwrap();
    let work = || {
        broker.run(|tx| (0..ROWS).try_for_each(|row| tx.put("rows", &row.to_be_bytes(), "value"))).unwrap();
        broker.close().unwrap();
    };
    let mut counts = std::collections::BTreeSet::new();
    lose_power_throughout(&disk, 0, Arc::default(), work, |image, _| {
        counts.insert(options().open_on(image.shared()).unwrap().run(|tx| tx.scan("rows", "")).unwrap().len());
    });
    assert_eq!(counts, [0, ROWS].into());
}

#[test]
fn power_loss_during_compaction_keeps_everything() {
    let disk = SimulatedDisk::default();
    let broker = Options::new().open_on(disk.shared()).unwrap();
    broker.run(|tx| tx.put("bulk", "k", vec![1; 26 << 20])).unwrap();
    broker.close().unwrap();
    let broker = Options::new().open_on(disk.shared()).unwrap();
    (1..=4).for_each(|number| commit(&broker, "a", number).unwrap());
    broker.close().unwrap();
    let broker = Options::new().open_on(disk.shared()).unwrap();
    broker.run(|tx| tx.delete("bulk", "k")).unwrap();
    let before = disk.state().used();
    lose_power_throughout(&disk, 0, Arc::default(), || broker.close().unwrap(), |image, _| _ = recover(&image, [4, 0]));
    assert!(before - disk.state().used() > 20 << 20);
}

#[test]
fn power_loss_during_a_backup_or_a_restore_leaves_a_whole_copy_or_none() {
    let mut source = options().open_on(SimulatedDisk::default().shared()).unwrap();
    (1..=12).for_each(|number| commit(&source, "a", number).unwrap());
    // A restore is a backup of a backup, so each copy is the next one's source.
    for seed in crate::seeds(10) {
        let (copy, is_done) = (SimulatedDisk::default(), Acknowledged::default());
        let enable = DatabaseSpec { broker: Some(BrokerOption::Enable), ..DatabaseSpec::new("main") };
        let work = || {
            source.backup_on(copy.shared()).unwrap();
            is_done[0].store(1, SeqCst);
            options().open_on(copy.shared()).unwrap().alter_database(enable).unwrap();
        };
        lose_power_throughout(&copy, seed, is_done.clone(), work, |image, [is_done, _]| {
            let found = audit(&options().open_on(image.shared()).unwrap(), "a");
            assert!(found == 12 || (found, is_done) == (0, 0), "{found} commits are in the copy");
        });
        source = options().open_on(copy.shared()).unwrap();
    }
}

#[test]
fn a_delayed_commit_survives_a_kill_at_once_and_power_loss_soon_after() {
    let disk = SimulatedDisk::default();
    let broker = Options::new().durability(Durability::Delayed).open_on(disk.shared()).unwrap();
    let mut random = Rng::with_seed(0);
    for number in 1..=30 {
        commit(&broker, "a", number).unwrap();
        let (killed, unpowered) = {
            let state = disk.state();
            (state.after_kill(), state.after_power_loss(&mut random))
        };
        assert_eq!(recover(&killed, [number, 0]), [number, 0]);
        assert!(audit(&options().open_on(unpowered.shared()).unwrap(), "a") <= number);
    }
    assert!((0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(1));
        !disk.state().has_unflushed_writes()
    }));
    let unpowered = disk.state().after_power_loss(&mut random);
    assert_eq!(recover(&unpowered, [30, 0]), [30, 0]);
}

#[test]
fn damage_that_a_later_record_vouches_for_is_corruption_rather_than_a_torn_tail() {
    let disk = SimulatedDisk::default();
    let broker = Options::new().open_on(disk.shared()).unwrap();
    (1..=4).for_each(|number| commit(&broker, "a", number).unwrap());
    let damaged = |text| {
        let image = disk.state().after_kill();
        image.state().damage(text);
        options().open_on(image.shared())
    };
    assert_eq!(damaged("<entry 2>").err().unwrap().kind(), ErrorKind::CorruptStore);
    assert_eq!(audit(&damaged("<entry 4>").unwrap(), "a"), 3);
}

#[test]
fn a_record_with_impossible_commit_numbers_is_damage_even_if_its_checksum_holds() {
    let disk = SimulatedDisk::default();
    let broker = Options::new().open_on(disk.shared()).unwrap();
    (1..=4).for_each(|number| commit(&broker, "a", number).unwrap());
    for numbers in [[0, 0, 5], [1, u64::MAX, 0], [u64::MAX, u64::MAX, 5], [1, 0, 0]] {
        let image = disk.state().after_kill().shared();
        let (file, mut record) = (image.open("journal-0").unwrap(), vec![0; 4096]);
        file.read_at(0, &mut record).unwrap();
        record.truncate(44 + u64::from_le_bytes(record.as_chunks().0[4]) as usize);
        record[8..32].copy_from_slice(numbers.map(u64::to_le_bytes).as_flattened());
        let sum = crc32fast::hash(&[&record[..40], &record[44..]].concat());
        record[40..44].copy_from_slice(&sum.to_le_bytes());
        file.write_at(0, &record).unwrap();
        assert_eq!(options().open_on(image).err().unwrap().kind(), ErrorKind::CorruptStore);
    }
}
