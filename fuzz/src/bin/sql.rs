//! T-SQL. The store has no folder and so no identity, which is the only thing that a script can write to a file.
#![no_main]

use std::time::Duration;

use broker_core::Async;
use broker_fuzz::disk::SimulatedDisk;
use broker_sql::{Execute, Sql};

libfuzzer_sys::fuzz_target!(|script: &str| {
    let broker = broker_fuzz::options().open_on(SimulatedDisk::default().shared()).unwrap();
    // A script may loop or wait for ever, and dropping the call interrupts it.
    let _ = broker
        .clone()
        .into_mode::<Async>()
        .execute(Sql::new(script).on_print(|_| ()))
        .wait_for(Duration::from_millis(50));
    broker.check().unwrap();
});
