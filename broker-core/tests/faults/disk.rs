//! A disk in memory that knows which of its writes have been flushed.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use broker_core::{Disk, DiskFile, Scratch};
use fastrand::Rng;

const SECTOR: usize = 512;
const BLOCK: usize = 4096;

/// Whatever lies past `bytes` is zeros.
#[derive(Clone, Default)]
struct Contents {
    bytes: Vec<u8>,
    size: usize,
    /// Which blocks take space. The rest are holes.
    blocks: Vec<bool>,
}

#[derive(Clone)]
enum Edit {
    Write(usize, Vec<u8>),
    Resize(usize),
    Allocate(usize),
}

impl Contents {
    fn apply(&mut self, edit: &Edit) {
        match *edit {
            Edit::Write(offset, ref bytes) => {
                let end = offset + bytes.len();
                self.bytes.resize(self.bytes.len().max(end), 0);
                self.bytes[offset..end].copy_from_slice(bytes);
                self.allocate(offset..end);
            }
            Edit::Resize(size) => {
                self.bytes.truncate(size);
                self.blocks.truncate(size.div_ceil(BLOCK));
                self.size = size;
            }
            Edit::Allocate(size) => self.allocate(0..size),
        }
    }

    fn allocate(&mut self, range: Range<usize>) {
        self.size = self.size.max(range.end);
        self.blocks.resize(self.size.div_ceil(BLOCK), false);
        self.blocks[range.start / BLOCK..range.end.div_ceil(BLOCK)].fill(true);
    }

    fn holes_in(&self, range: Range<usize>) -> usize {
        (range.start / BLOCK..range.end.div_ceil(BLOCK)).filter(|&block| self.blocks.get(block) != Some(&true)).count()
    }

    fn used(&self) -> usize {
        BLOCK * self.blocks.iter().filter(|&&is_used| is_used).count()
    }
}

#[derive(Clone, Default)]
struct File {
    current: Contents,
    flushed: Contents,
    unflushed: Vec<Edit>,
}

/// Changes to names that reach the disk together.
type Relink = Vec<(String, Option<usize>)>;
type Observer = Box<dyn FnMut(&mut State) + Send>;

#[derive(Default)]
pub struct State {
    files: Vec<File>,
    names: BTreeMap<String, usize>,
    flushed_names: BTreeMap<String, usize>,
    unflushed_names: Vec<Relink>,
    /// Changes and flushes so far.
    pub operations: u64,
    /// The operation that fails, once.
    pub fails_at: Option<u64>,
    pub capacity: Option<usize>,
    /// Sees the disk after each change and each flush.
    pub observer: Option<Observer>,
}

fn relink(names: &mut BTreeMap<String, usize>, changes: &Relink) {
    for (name, file) in changes {
        match file {
            Some(file) => names.insert(name.clone(), *file),
            None => names.remove(name),
        };
    }
}

impl State {
    /// What is left after the power fails: each unflushed change is kept, lost or torn, whatever came before it.
    pub fn after_power_loss(&self, random: &mut Rng) -> SimulatedDisk {
        let mut names = self.flushed_names.clone();
        self.unflushed_names.iter().filter(|_| random.bool()).for_each(|changes| relink(&mut names, changes));
        let kept_in_four = random.u8(0..=4);
        self.copy(names, |file| {
            let mut contents = file.flushed.clone();
            for edit in &file.unflushed {
                match edit {
                    Edit::Write(offset, bytes) if random.u8(..4) == 0 => {
                        for start in (offset - offset % SECTOR..offset + bytes.len()).step_by(SECTOR) {
                            let part = start.max(*offset) - offset..(start + SECTOR - offset).min(bytes.len());
                            if random.bool() {
                                contents.apply(&Edit::Write(offset + part.start, bytes[part].to_vec()));
                            }
                        }
                    }
                    _ if random.u8(..4) < kept_in_four => contents.apply(edit),
                    _ => {}
                }
            }
            File { current: contents.clone(), flushed: contents, unflushed: Vec::new() }
        })
    }

    /// What the next process finds after a kill: everything, flushed or not.
    pub fn after_kill(&self) -> SimulatedDisk {
        let Self { files, names, flushed_names, unflushed_names, .. } = self;
        let (files, names) = (files.clone(), names.clone());
        let (flushed_names, unflushed_names) = (flushed_names.clone(), unflushed_names.clone());
        SimulatedDisk(Arc::new(Mutex::new(Self { files, names, flushed_names, unflushed_names, ..Self::default() })))
    }

    fn copy(&self, mut names: BTreeMap<String, usize>, mut survive: impl FnMut(&File) -> File) -> SimulatedDisk {
        let mut files = Vec::new();
        for file in names.values_mut() {
            files.push(survive(&self.files[*file]));
            *file = files.len() - 1;
        }
        SimulatedDisk(Arc::new(Mutex::new(Self { files, flushed_names: names.clone(), names, ..Self::default() })))
    }

    pub fn has_unflushed_writes(&self) -> bool {
        self.names.iter().any(|(name, &file)| name.starts_with("journal") && !self.files[file].unflushed.is_empty())
    }

    pub fn holds(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }

    pub fn used(&self) -> usize {
        self.names.values().map(|&file| self.files[file].current.used()).sum()
    }

    /// Flips a bit of the first place where a journal holds `text`.
    pub fn damage(&mut self, text: &str) {
        let journals = self.names.iter().filter(|(name, _)| name.starts_with("journal"));
        let find =
            |&file: &usize| self.files[file].current.bytes.windows(text.len()).position(|it| it == text.as_bytes());
        let (file, offset) = journals.filter_map(|(_, file)| Some((*file, find(file)?))).next().unwrap();
        self.files[file].current.bytes[offset] ^= 1;
    }

    fn observe(&mut self) {
        if let Some(mut observer) = self.observer.take() {
            observer(self);
            self.observer = Some(observer);
        }
    }

    fn operate(&mut self, change: impl FnOnce(&mut Self)) -> io::Result<()> {
        self.operations += 1;
        if self.fails_at == Some(self.operations) {
            return Err(io::Error::other("the simulated disk failed"));
        }
        change(self);
        self.observe();
        Ok(())
    }

    fn relink(&mut self, changes: Relink) -> io::Result<()> {
        self.operate(|state| {
            relink(&mut state.names, &changes);
            state.unflushed_names.push(changes);
        })
    }
}

#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

impl std::fmt::Debug for SimulatedDisk {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("SimulatedDisk")
    }
}

impl SimulatedDisk {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn shared(&self) -> Arc<dyn Disk> {
        Arc::new(self.clone())
    }
}

impl Disk for SimulatedDisk {
    fn names(&self) -> io::Result<Vec<String>> {
        Ok(self.state().names.keys().cloned().collect())
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let mut state = self.state();
        if !state.names.contains_key(name) {
            state.files.push(File::default());
            let file = state.files.len() - 1;
            state.relink(vec![(name.into(), Some(file))])?;
        }
        Ok(Arc::new(SimulatedFile(self.clone(), state.names[name])))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.state();
        let file = state.names[from];
        state.relink(vec![(from.into(), None), (to.into(), Some(file))])
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.state().relink(vec![(name.into(), None)])
    }

    fn flush(&self) -> io::Result<()> {
        self.state().operate(|state| {
            state.flushed_names = state.names.clone();
            state.unflushed_names.clear();
        })
    }

    fn available(&self) -> io::Result<u64> {
        let state = self.state();
        Ok(state.capacity.map_or(u64::MAX, |capacity| capacity.saturating_sub(state.used()) as u64))
    }

    fn scratch(&self, _: &str, size: usize) -> io::Result<Scratch> {
        Ok(Box::new(vec![0; size]))
    }
}

#[derive(Debug)]
struct SimulatedFile(SimulatedDisk, usize);

impl SimulatedFile {
    fn edit(&self, covers: Range<usize>, edit: Edit) -> io::Result<()> {
        let mut state = self.0.state();
        let growth = BLOCK * state.files[self.1].current.holes_in(covers);
        if growth > 0 && state.capacity.is_some_and(|capacity| state.used() + growth > capacity) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        state.operate(|state| {
            state.files[self.1].current.apply(&edit);
            state.files[self.1].unflushed.push(edit);
        })
    }
}

impl DiskFile for SimulatedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.state().files[self.1].current.size as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (state, offset) = (self.0.state(), offset as usize);
        let contents = &state.files[self.1].current;
        if offset + buffer.len() > contents.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let stored = contents.bytes.get(offset..).unwrap_or_default();
        let (start, zeros) = buffer.split_at_mut(buffer.len().min(stored.len()));
        start.copy_from_slice(&stored[..start.len()]);
        zeros.fill(0);
        Ok(())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.edit(offset as usize..offset as usize + bytes.len(), Edit::Write(offset as usize, bytes.to_vec()))
    }

    fn try_write_durably(&self, offset: u64, bytes: &[u8]) -> io::Result<bool> {
        // A real disk does not always take it either.
        if self.0.state().operations.is_multiple_of(3) {
            return Ok(false);
        }
        self.write_at(offset, bytes)?;
        self.0.state().operate(|state| {
            let file = &mut state.files[self.1];
            // Another thread may have made the file longer meanwhile.
            let own =
                file.unflushed.iter().rposition(|edit| matches!(edit, Edit::Write(at, _) if *at as u64 == offset));
            file.flushed.apply(&file.unflushed.remove(own.unwrap()));
        })?;
        Ok(true)
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        self.edit(0..0, Edit::Resize(size as usize))
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        self.edit(0..size as usize, Edit::Allocate(size as usize))
    }

    fn start_flush(&self) -> io::Result<()> {
        self.0.state().operate(|_| ())
    }

    fn flush(&self) -> io::Result<()> {
        self.0.state().operate(|state| {
            let file = &mut state.files[self.1];
            std::mem::take(&mut file.unflushed).iter().for_each(|edit| file.flushed.apply(edit));
        })
    }
}
