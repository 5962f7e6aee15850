//! What befalls the store: stops of every kind, failed writes and a full disk.

use broker_core::*;

use super::expected::count;
use super::{Open, Run};
use crate::disk::SimulatedDisk;

/// A key of the table that tells whether a commit took effect.
const WITNESS: u8 = 9;

impl Run {
    /// Goes on after a close, a kill, power loss, or a backup and a restore.
    pub fn restart(&mut self) {
        let way = self.random.u8(..4);
        let disk = match way {
            0 => self.disk.clone(),
            1 => SimulatedDisk::default(),
            _ => self.crash(),
        };
        if way == 1 {
            self.broker.backup_on(disk.shared()).unwrap();
        }
        self.broker.close().unwrap();
        self.reopen(disk);
        if way == 1 {
            let enable = DatabaseSpec { broker: Some(BrokerOption::Enable), ..DatabaseSpec::new("main") };
            self.broker.alter_database(enable).unwrap();
        }
    }

    fn crash(&mut self) -> SimulatedDisk {
        let state = self.disk.state();
        if self.is_delayed || self.random.bool() {
            state.after_kill()
        } else {
            state.after_power_loss(&mut self.random)
        }
    }

    fn reopen(&mut self, disk: SimulatedDisk) {
        self.open.clear();
        (self.broker, self.disk) = (self.options.open_on(disk.shared()).unwrap(), disk);
    }

    /// Whatever the commit then says has to be true after a crash.
    pub fn commit_on_a_failing_disk(&mut self, mut open: Open) {
        self.count_up(&mut open, WITNESS).unwrap();
        let now = self.broker.now().unwrap();
        {
            let mut state = self.disk.state();
            match self.random.u64(..4) {
                0 => state.capacity = Some(state.used()),
                later => state.fails_at = Some(state.operations + later),
            }
        }
        let outcome = open.tx.commit().map_err(|error| error.kind());
        let disk = self.crash();
        drop(self.broker.close());
        self.reopen(disk);
        let witness = self.broker.get("t", &[WITNESS]).unwrap().map(count);
        let took_effect = witness == self.model.value(&open.effects, WITNESS);
        assert!(outcome == Err(ErrorKind::CommitUnknown) || took_effect == outcome.is_ok(), "it gave {outcome:?}");
        if took_effect {
            self.model.commit(open.effects, now);
        }
    }
}
