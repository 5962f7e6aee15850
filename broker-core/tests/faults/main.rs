//! The promises under power loss, failing disks and random use, on a simulated disk under both the journal and redb.

mod disk;
mod disk_errors;
mod ledger;
mod model;
mod power_loss;
mod reuse;

/// The seeds to run: `usual` of them, unless `DIALOGBROKER_SEEDS` gives a count or a range such as `17..18`.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(given) = std::env::var("DIALOGBROKER_SEEDS") else { return 0..usual };
    let (first, end) = given.split_once("..").unwrap_or(("0", &given));
    first.parse().unwrap()..end.parse().unwrap()
}
