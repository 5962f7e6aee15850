//! The files of a store, and making them all or none.

use std::sync::Arc;

use super::base::{Base, Mark};
use super::{Disk, DiskFile, RealDisk, journal};
use crate::model::{Result, ensure, error};

const FORMAT_VERSION: u32 = 1;
const FORMAT_PREFIX: &str = "dialogbroker store, format ";
const FORMAT: &str = "format";
/// Becomes [`FORMAT`] once everything else is on disk. While it is there, the folder holds nothing worth keeping.
const UNFINISHED_FORMAT: &str = "format.new";
pub(super) const DATA: &str = "data";
pub(super) const COMPACTED_DATA: &str = "data.new";
pub(super) const JOURNALS: [&str; 2] = ["journal-0", "journal-1"];
pub(super) const RESERVE: &str = "reserve";
pub(super) const FLUSHED: &str = "flushed";
pub(crate) const HELD: &str = "held";
/// The private key, which a transport makes. It is a file apart so that only its owner can read it.
pub const IDENTITY_FILE: &str = "identity";
pub(crate) const SOCKET: &str = "socket";
/// All that says what a folder holds, once nobody has it open.
pub(super) const LASTING: [&str; 7] =
    [FORMAT, UNFINISHED_FORMAT, DATA, JOURNALS[0], JOURNALS[1], FLUSHED, IDENTITY_FILE];

/// Whether the folder holds a store (`true`) or is free to become one. Anything else is an error.
pub(crate) fn inspect(disk: &dyn Disk) -> Result<bool> {
    let names = disk.names()?;
    let has = |name: &str| names.iter().any(|found| found == name);
    if has(FORMAT) {
        return check_format(&*disk.open(FORMAT)?).map(|()| true);
    }
    if has(UNFINISHED_FORMAT) {
        return Ok(false);
    }
    ensure!(!JOURNALS.into_iter().any(has), CorruptStore, "the store is damaged: its file {FORMAT:?} is missing");
    // A volume's own folder, the lock that Windows needs and hidden files do not make a folder somebody else's.
    match names.iter().find(|name| !name.starts_with('.') && !["lost+found", "lock"].contains(&name.as_str())) {
        Some(name) => Err(error!(CorruptStore, "the folder is not a store: it holds {name:?}")),
        None => Ok(false),
    }
}

fn check_format(file: &dyn DiskFile) -> Result<()> {
    let mut text = vec![0; file.size()?.min(64) as usize];
    file.read_at(0, &mut text)?;
    let version = str::from_utf8(&text).ok().and_then(|text| text.strip_prefix(FORMAT_PREFIX)?.trim().parse().ok());
    match version {
        Some(FORMAT_VERSION) => Ok(()),
        Some(newer @ FORMAT_VERSION..) => Err(error!(
            CorruptStore,
            "the store has format version {newer}, and this release reads up to {FORMAT_VERSION}: upgrade dialogbroker"
        )),
        _ => Err(error!(CorruptStore, "the folder is not a store, or is damaged: {FORMAT:?} names no format version")),
    }
}

/// Opens a file that every store has.
pub(super) fn required(disk: &dyn Disk, name: &str, least_bytes: u64) -> Result<Arc<dyn DiskFile>> {
    let exists = disk.names()?.iter().any(|found| found == name);
    ensure!(exists, CorruptStore, "the store is damaged: its file {name:?} is missing");
    let file = disk.open(name)?;
    ensure!(file.size()? >= least_bytes, CorruptStore, "the store is damaged: its file {name:?} is cut short");
    Ok(file)
}

pub(super) fn emptied(disk: &dyn Disk, name: &str) -> Result<Arc<dyn DiskFile>> {
    let file = disk.open(name)?;
    file.resize(0)?;
    Ok(file)
}

/// Makes a closed store with whatever `fill` commits.
pub(super) fn create(disk: &dyn Disk, fill: impl FnOnce(&mut Base, Mark) -> Result<()>) -> Result<()> {
    assemble(disk, || {
        for name in JOURNALS {
            let file = emptied(disk, name)?;
            journal::write_zeros(&*file, 0, journal::FIRST_BYTES)?;
            file.flush()?;
        }
        let mut base = Base::new(emptied(disk, DATA)?, None)?;
        fill(&mut base, Mark { closed: true, ..Mark::default() })?;
        base.close()
    })
}

/// Moves a closed store to a free folder on the same disk.
pub(crate) fn move_store(from: &RealDisk, to: &RealDisk) -> Result<()> {
    assemble(to, || {
        let mut names = from.names()?.into_iter().filter(|name| name != FORMAT && LASTING.contains(&name.as_str()));
        Ok(names.try_for_each(|name| std::fs::rename(from.0.join(&name), to.0.join(&name)))?)
    })
}

/// Makes a store of the flushed files that `add_files` puts there. A crash leaves a folder that is still free to become one.
fn assemble(disk: &dyn Disk, add_files: impl FnOnce() -> Result<()>) -> Result<()> {
    let format = emptied(disk, UNFINISHED_FORMAT)?;
    format.write_at(0, format!("{FORMAT_PREFIX}{FORMAT_VERSION}\n").as_bytes())?;
    format.flush()?;
    // A backup that was cut short may have left another store's.
    if disk.names()?.iter().any(|name| name == IDENTITY_FILE) {
        disk.remove(IDENTITY_FILE)?;
    }
    disk.flush()?;
    add_files()?;
    disk.flush()?;
    disk.rename(UNFINISHED_FORMAT, FORMAT)?;
    Ok(disk.flush()?)
}
