//! A file system that keeps no promise it has not made: what was not synced may be lost or torn, in
//! any order, and any call may fail.

use aeddy::testing::{Access, Disk, DiskFile};
use fastrand::Rng;
use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

/// Far smaller than a real sector, so that small frames tear too.
const SECTOR: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This call fails, and every later one.
    PowerCut,
    /// This call fails, perhaps half done.
    Error,
}

#[derive(Clone, Default)]
struct Inode {
    cached: Vec<u8>,
    durable: Vec<u8>,
    dirty: BTreeSet<usize>,
}

impl Inode {
    fn store(&mut self, sectors: impl IntoIterator<Item = usize>) {
        for start in sectors.into_iter().map(|sector| sector * SECTOR) {
            let end = (start + SECTOR).min(self.cached.len()).min(self.durable.len());
            if start < end {
                self.durable[start..end].copy_from_slice(&self.cached[start..end]);
            }
        }
    }
}

/// Names that change together: each is removed, or given to an inode. A folder has inode 0.
type Relink = Vec<(PathBuf, Option<usize>)>;

#[derive(Clone, Default)]
pub struct Machine {
    inodes: Vec<Inode>,
    names: BTreeMap<PathBuf, usize>,
    durable_names: BTreeMap<PathBuf, usize>,
    unsynced: Vec<Relink>,
    /// How many calls have tried to change something.
    pub steps: usize,
    pub syncs: usize,
    pub fault: Option<(usize, Fault)>,
    pub fails_syncs: bool,
    pub fails_writes: bool,
    /// No file may grow.
    pub is_full: bool,
}

fn apply(names: &mut BTreeMap<PathBuf, usize>, relink: &Relink) {
    for (path, inode) in relink {
        match inode {
            Some(inode) => names.insert(path.clone(), *inode),
            None => names.remove(path),
        };
    }
}

impl Machine {
    fn step(&mut self) -> io::Result<()> {
        self.steps += 1;
        match self.fault {
            Some((step, Fault::PowerCut)) if self.steps >= step => {
                Err(io::Error::other("the power is off"))
            }
            Some((step, Fault::Error)) if self.steps == step => {
                Err(io::Error::other("a simulated fault"))
            }
            _ => Ok(()),
        }
    }

    fn is_off(&self) -> bool {
        matches!(self.fault, Some((step, Fault::PowerCut)) if self.steps > step)
    }

    fn relink(&mut self, relink: Relink) {
        apply(&mut self.names, &relink);
        self.unsynced.push(relink);
    }

    fn find(&self, path: &Path) -> io::Result<usize> {
        Ok(*self.names.get(path).ok_or(ErrorKind::NotFound)?)
    }
}

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<Machine>>);

impl SimulatedDisk {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Machine { inodes: vec![Inode::default()], ..Machine::default() })))
    }

    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.0.lock().unwrap()
    }

    /// What a new process finds after `kill -9`: the kernel's cache is as it was.
    pub fn after_kill(&self) -> Self {
        let machine = Machine {
            steps: 0,
            fault: None,
            fails_syncs: false,
            fails_writes: false,
            ..self.machine().clone()
        };
        Self(Arc::new(Mutex::new(machine)))
    }

    pub fn after_power_cut(&self, random: &mut Rng) -> Self {
        let disk = self.after_kill();
        let mut machine = disk.machine();
        let luck = random.u8(..=4);
        let mut survives = || random.u8(..4) < luck;
        for inode in &mut machine.inodes {
            if survives() {
                inode.durable.resize(inode.cached.len(), 0);
            }
            let stored: Vec<_> =
                std::mem::take(&mut inode.dirty).into_iter().filter(|_| survives()).collect();
            inode.store(stored);
            inode.cached = inode.durable.clone();
        }
        let mut names = machine.durable_names.clone();
        machine
            .unsynced
            .drain(..)
            .filter(|_| survives())
            .for_each(|relink| apply(&mut names, &relink));
        let folders = names.clone();
        names.retain(|path, _| {
            path.parent()
                .is_some_and(|parent| parent == Path::new("/") || folders.contains_key(parent))
        });
        (machine.names, machine.durable_names) = (names.clone(), names);
        drop(machine);
        disk
    }

    /// Every file's path and contents.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let machine = self.machine();
        let files = machine.names.iter().filter(|(_, inode)| **inode != 0);
        files
            .map(|(path, &inode)| {
                (path.display().to_string(), machine.inodes[inode].cached.clone())
            })
            .collect()
    }

    pub fn put(&self, path: &str, contents: &[u8]) {
        self.open(path.as_ref(), Access::Create).unwrap().write_at(&[contents], 0).unwrap();
    }
}

impl Disk for SimulatedDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        let mut machine = self.machine();
        if access == Access::Create {
            machine.step()?;
            if machine.find(path).is_err() {
                machine.inodes.push(Inode::default());
                let inode = machine.inodes.len() - 1;
                machine.relink(vec![(path.into(), Some(inode))]);
            }
            let inode = machine.find(path)?;
            machine.inodes[inode].cached.clear();
        }
        Ok(Arc::new(File {
            disk: self.clone(),
            inode: machine.find(path)?,
            is_writable: access != Access::Read,
        }))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let machine = self.machine();
        let inside = machine.names.keys().filter(|path| path.parent() == Some(folder));
        Ok(inside.map(|path| path.file_name().unwrap().to_str().unwrap().into()).collect())
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        machine.step().map(|()| machine.relink(vec![(folder.into(), Some(0))]))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        let inode = machine.find(from)?;
        machine.step().map(|()| machine.relink(vec![(from.into(), None), (to.into(), Some(inode))]))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        machine.find(path)?;
        machine.step().map(|()| machine.relink(vec![(path.into(), None)]))
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let machine = &mut *self.machine();
        machine.step()?;
        let inside = machine.unsynced.extract_if(.., |relink| relink[0].0.parent() == Some(folder));
        inside.for_each(|relink| apply(&mut machine.durable_names, &relink));
        Ok(())
    }

    fn lock(&self, _: &Path) -> io::Result<Option<Box<dyn Any>>> {
        Ok(Some(Box::new(())))
    }
}

struct File {
    disk: SimulatedDisk,
    inode: usize,
    is_writable: bool,
}

impl File {
    fn grow_to(&self, machine: &mut Machine, len: usize) -> io::Result<()> {
        assert!(self.is_writable);
        if len > machine.inodes[self.inode].cached.len() {
            if machine.is_full {
                return Err(ErrorKind::StorageFull.into());
            }
            machine.inodes[self.inode].cached.resize(len, 0);
        }
        Ok(())
    }
}

impl DiskFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.machine().inodes[self.inode].cached.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        io::Read::read(
            &mut self.disk.machine().inodes[self.inode]
                .cached
                .get(offset as usize..)
                .unwrap_or_default(),
            buffer,
        )
    }

    fn write_at(&self, parts: &[&[u8]], offset: u64) -> io::Result<()> {
        let (mut machine, mut bytes, start) =
            (self.disk.machine(), parts.concat(), offset as usize);
        let result = machine.step().and(if machine.fails_writes {
            Err(io::Error::other("a failing disk"))
        } else {
            Ok(())
        });
        if result.is_err() {
            bytes.truncate(if machine.is_off() { 0 } else { bytes.len().min(200) / 2 });
        }
        self.grow_to(&mut machine, start + bytes.len())?;
        let inode = &mut machine.inodes[self.inode];
        inode.dirty.extend(start / SECTOR..(start + bytes.len()).div_ceil(SECTOR));
        inode.cached[start..][..bytes.len()].copy_from_slice(&bytes);
        result
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        let mut machine = self.disk.machine();
        machine.step().and_then(|()| self.grow_to(&mut machine, (offset + len) as usize))
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let mut machine = self.disk.machine();
        machine.step()?;
        machine.inodes[self.inode].cached.resize(len as usize, 0);
        Ok(())
    }

    /// As on Linux, a failed sync marks the pages clean. They still read well, and are never stored.
    fn sync(&self) -> io::Result<()> {
        let mut machine = self.disk.machine();
        machine.syncs += 1;
        let result = machine.step().and(if machine.fails_syncs {
            Err(io::Error::other("a failing disk"))
        } else {
            Ok(())
        });
        let is_cut = result.is_err() && matches!(machine.fault, Some((_, Fault::PowerCut)));
        let inode = &mut machine.inodes[self.inode];
        let dirty = if is_cut { BTreeSet::new() } else { std::mem::take(&mut inode.dirty) };
        if result.is_ok() {
            inode.durable.resize(inode.cached.len(), 0);
            inode.store(dirty);
        }
        result
    }
}
