use std::sync::mpsc;
use std::time::Duration;

use broker_core::*;
use fastrand::Rng;

use crate::disk::{SimulatedDisk, State};
use crate::ledger::{audit, commit, options};

#[test]
fn after_any_one_failed_write_or_flush_the_store_recovers_and_no_outcome_is_misreported() {
    let mut unknown_outcomes = 0;
    for failing in 1.. {
        let disk = SimulatedDisk::default();
        disk.state().fails_at = Some(failing);
        let broker = options().open_on(disk.shared()).or_else(|_| options().open_on(disk.shared())).unwrap();
        let mut committed = 0;
        while committed < 12 {
            let outcome = commit(&broker, "a", committed + 1).map_err(|error| error.kind());
            let found = if outcome.is_ok() { committed + 1 } else { audit(&broker, "a") };
            match outcome {
                Ok(()) => {}
                Err(ErrorKind::CommitUnknown) => unknown_outcomes += 1,
                Err(kind) => assert_eq!(found, committed, "operation {failing} gave {kind:?}, yet the commit is there"),
            }
            assert!((committed..=committed + 1).contains(&found));
            committed = found;
        }
        let _ = broker.close();
        let image = disk.state().after_power_loss(&mut Rng::with_seed(failing));
        assert_eq!(audit(&options().open_on(image.shared()).unwrap(), "a"), 12, "operation {failing} failed");
        if disk.state().operations < failing {
            break;
        }
    }
    assert!(unknown_outcomes >= 12);
}

#[test]
fn a_checkpoint_in_stages_that_meets_a_failed_write_saves_none_of_them() {
    const ROWS: usize = 5000;
    let has_failed = |step: &u64| {
        let disk = SimulatedDisk::default();
        let broker = Options::new().open_on(disk.shared()).unwrap();
        broker.run(|tx| (0..ROWS).try_for_each(|row| tx.put("rows", &row.to_be_bytes(), "old"))).unwrap();
        let failing = disk.state().operations + step;
        disk.state().fails_at = Some(failing);
        let _ = broker.close();
        let image = disk.state().after_kill();
        // Without its journal, the store shows what the data file holds.
        image.open("journal-0").unwrap().write_at(0, &[0; 1 << 20]).unwrap();
        let saved = options().open_on(image.shared()).unwrap().run(|tx| tx.scan("rows", "")).unwrap().len();
        assert!([0, ROWS].contains(&saved), "{saved} rows were saved after operation {step} failed");
        disk.state().operations >= failing
    };
    assert!((1..).take_while(has_failed).count() > 10);
}

/// Fills a store until it refuses. With `is_sudden`, something else takes all the free space first.
fn fill(disk: &SimulatedDisk, is_sudden: bool) -> (Broker, usize) {
    disk.state().capacity = Some(16 << 20);
    let broker = Options::new().checkpoint_bytes(256 << 10).open_on(disk.shared()).unwrap();
    broker.create_service("q").unwrap();
    for sent in 0.. {
        if is_sudden && sent == 1000 {
            let mut state = disk.state();
            state.capacity = Some(state.used());
        }
        if let Err(error) = broker.run(|tx| tx.post("q", Post::new(vec![7; 3000]).key("k"))) {
            assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("disk is full"), "{error}");
            assert!(sent >= 1000);
            return (broker, sent);
        }
    }
    unreachable!()
}

#[test]
fn a_full_disk_refuses_sends_and_still_lets_the_store_recover_drain_and_purge() {
    for is_sudden in [false, true] {
        let disk = SimulatedDisk::default();
        let (_killed, sent) = fill(&disk, is_sudden);
        let disk = {
            let state = disk.state();
            let image = state.after_kill();
            image.state().capacity = state.capacity;
            image
        };
        let broker = Options::new().checkpoint_bytes(256 << 10).open_on(disk.shared()).unwrap();
        (0..500).for_each(|_| assert_eq!(broker.run(|tx| tx.receive("q", Receive::one())).unwrap().len(), 1));
        assert_eq!(broker.purge(Purge::Queue("q".into())).unwrap() as usize, sent - 500);
        disk.state().capacity = None;
        broker.run(|tx| tx.post("q", "there is room again")).unwrap();
        assert_eq!(broker.check().unwrap().messages, 1);
    }
}

#[test]
fn a_store_that_filled_its_disk_takes_sends_again_once_it_is_drained() {
    let disk = SimulatedDisk::default();
    let (broker, sent) = fill(&disk, false);
    assert_eq!(broker.run(|tx| tx.receive("q", Receive::up_to(usize::MAX))).unwrap().len(), sent);
    let attempts = (0..1000).map(|_| {
        std::thread::sleep(Duration::from_millis(10));
        broker.run(|tx| tx.post("q", vec![7; 1 << 20]))
    });
    attempts.enumerate().find(|(number, outcome)| outcome.is_ok() || *number == 999).unwrap().1.unwrap();
}

#[test]
fn a_nearly_full_disk_is_diagnosed() {
    let disk = SimulatedDisk::default();
    let broker = options().open_on(disk.shared()).unwrap();
    let codes = || broker.diagnose(Subject::Everything).unwrap().iter().map(|it| it.code).collect::<Vec<_>>();
    assert!(codes().is_empty());
    disk.state().capacity = Some(100 << 20);
    assert_eq!(codes(), ["disk_nearly_full"]);
}

#[test]
fn closing_says_so_if_delayed_commits_could_not_be_flushed() {
    // The first operation that can fail without the commit failing is its flush.
    let committed = (1..10).find_map(|later| {
        let disk = SimulatedDisk::default();
        let broker = Options::new().durability(Durability::Delayed).open_on(disk.shared()).unwrap();
        let failing = disk.state().operations + later;
        disk.state().fails_at = Some(failing);
        broker.run(|tx| tx.put("t", "k", "value")).is_ok().then_some(broker)
    });
    assert!(committed.unwrap().close().unwrap_err().to_string().contains("delayed commits"));
}

#[test]
fn a_compaction_that_meets_a_failed_write_or_a_full_disk_loses_nothing_and_leaves_nothing() {
    let sparse = {
        let (broker, disk) = with_a_large_row();
        (1..=4).for_each(|number| commit(&broker, "a", number).unwrap());
        broker.close().unwrap();
        disk
    };
    for is_full in [false, true] {
        let has_failed = |step: &u64| {
            let (disk, step) = (sparse.state().after_kill(), *step);
            let broker = Options::new().open_on(disk.shared()).unwrap();
            broker.run(|tx| tx.delete("bulk", "k")).unwrap();
            let mut steps = 0;
            // Counted from the moment that the new file is made. It gets no more room, even from the reserve.
            disk.state().observer = Some(Box::new(move |state| {
                steps += u64::from(state.holds("data.new"));
                if steps == step && is_full {
                    state.capacity = Some(0);
                } else if steps == step && state.fails_at.is_none() {
                    state.fails_at = Some(state.operations + 1);
                }
            }));
            let closed = broker.close();
            let image = disk.state().after_power_loss(&mut Rng::with_seed(step));
            assert_eq!(audit(&options().open_on(image.shared()).unwrap(), "a"), 4, "step {step}");
            let state = disk.state();
            // Only a rename that fails, or the flush after it, leaves the store in doubt.
            assert!(closed.is_ok() != state.holds("data.new") || state.used() < 20 << 20, "step {step}: {closed:?}");
            closed.is_ok() && state.used() > 20 << 20
        };
        assert!((1..).take_while(has_failed).count() > 8);
    }
}

fn with_a_large_row() -> (Broker, SimulatedDisk) {
    let disk = SimulatedDisk::default();
    let broker = options().open_on(disk.shared()).unwrap();
    broker.run(|tx| tx.put("bulk", "k", vec![1; 26 << 20])).unwrap();
    broker.close().unwrap();
    (options().open_on(disk.shared()).unwrap(), disk)
}

/// `interrupt` runs once the backup has begun, and before it reads any row.
fn back_up_during(interrupt: impl FnOnce(Broker, SimulatedDisk) + Send + 'static) -> Result<SimulatedDisk> {
    let ((broker, disk), copy) = (with_a_large_row(), SimulatedDisk::default());
    let mut once = Some((interrupt, broker.clone(), disk));
    copy.state().observer = Some(Box::new(move |_| once.take().into_iter().for_each(|it| it.0(it.1, it.2))));
    broker.backup_on(copy.shared()).map(|()| copy)
}

#[test]
fn a_backup_outlasts_the_data_file_that_it_started_on() {
    let copy = back_up_during(|broker, disk| {
        broker.run(|tx| tx.delete("bulk", "k")).unwrap();
        let is_compacted = || disk.open("data").unwrap().size().unwrap() < 20 << 20;
        // The last few see the compaction through to its end.
        let commits = (1..2000).map(|number| commit(&broker, "a", number).unwrap());
        assert_eq!(commits.filter(|()| is_compacted()).take(40).count(), 40);
    });
    assert_eq!(options().open_on(copy.unwrap().shared()).unwrap().get("bulk", "k").unwrap().unwrap().len(), 26 << 20);
}

#[test]
fn closing_ends_a_backup_and_waits_for_it_so_that_the_next_owner_can_start_it_again() {
    let (sender, closed) = mpsc::channel();
    let backup = back_up_during(move |broker, _| {
        let closing = std::thread::spawn(move || broker.close());
        std::thread::sleep(Duration::from_millis(300));
        sender.send((closing.is_finished(), closing)).unwrap();
    });
    let (did_not_wait, closing) = closed.recv().unwrap();
    assert!(closing.join().unwrap().is_ok() && !did_not_wait);
    assert_eq!(backup.unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn a_backup_gives_way_to_commits_on_a_full_disk() {
    let backup = back_up_during(|broker, disk| {
        (1..=12).for_each(|number| commit(&broker, "a", number).unwrap());
        let nearly_full = disk.state().used() + (1 << 20);
        disk.state().capacity = Some(nearly_full);
        (0..300u32).for_each(|key| broker.run(|tx| tx.delete("t", key.to_be_bytes().repeat(200))).unwrap());
    });
    let error = backup.unwrap_err();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("disk is full"), "{error}");
}

#[test]
fn a_backup_that_meets_a_failed_write_or_a_full_disk_says_so_and_can_be_made_again() {
    let broker = options().open_on(SimulatedDisk::default().shared()).unwrap();
    (1..=12).for_each(|number| commit(&broker, "a", number).unwrap());
    for is_full in [false, true] {
        let has_failed = |step: &u64| {
            let copy = SimulatedDisk::default();
            let fault = if is_full { (None, Some(*step as usize * 4096)) } else { (Some(*step), None) };
            let set = |state: &mut State, fault| (state.fails_at, state.capacity) = fault;
            set(&mut copy.state(), fault);
            let outcome = broker.backup_on(copy.shared()).map_err(|error| error.kind());
            set(&mut copy.state(), (None, None));
            let again = broker.backup_on(copy.shared()).map_err(|error| error.kind());
            assert!([Ok(()), Err(if is_full { ErrorKind::Limit } else { ErrorKind::Storage })].contains(&outcome));
            assert!(again == Err(ErrorKind::AlreadyExists) || (again.is_ok() && outcome.is_err()));
            assert_eq!(audit(&options().open_on(copy.shared()).unwrap(), "a"), 12);
            outcome.is_err()
        };
        assert!((1..).take_while(has_failed).count() > 20);
    }
}
