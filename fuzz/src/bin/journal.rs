//! The journal and the stored values in it, with checksums mended so that the edits reach the parsers.
#![no_main]

use std::sync::LazyLock;

use broker_fuzz::disk::SimulatedDisk;
use broker_fuzz::{edit, options, rummage, trade};

const HEADER: usize = 44;

static KILLED: LazyLock<SimulatedDisk> = LazyLock::new(|| {
    let disk = SimulatedDisk::default();
    let broker = options().open_on(disk.shared()).unwrap();
    broker.create_service("Billing").and_then(|()| trade(&broker)).unwrap();
    disk.state().after_kill()
});

fn records(journal: &[u8]) -> Vec<std::ops::Range<usize>> {
    let record = |start: usize| {
        let length = u64::from_le_bytes(journal[start + 32..][..8].try_into().unwrap()) as usize;
        (length > 0).then_some(start..start + HEADER + length)
    };
    std::iter::successors(record(0), |last| record(last.end)).collect()
}

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    let disk = KILLED.state().after_kill().shared();
    let (file, mut journal) = (disk.open("journal-0").unwrap(), vec![0; 16 << 10]);
    file.read_at(0, &mut journal).unwrap();
    let records = records(&journal);
    edit(&mut journal[..records.last().unwrap().end], edits);
    for record in records {
        let record = &mut journal[record];
        let sum = crc32fast::hash(&[&record[..HEADER - 4], &record[HEADER..]].concat());
        record[HEADER - 4..HEADER].copy_from_slice(&sum.to_le_bytes());
    }
    file.write_at(0, &journal).unwrap();
    options().open_on(disk).iter().for_each(rummage);
});
