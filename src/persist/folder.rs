//! The log's folder, and the order of steps that keeps it whole through a crash at any of them.

use super::disk::read_start;
use super::manifest::Manifest;
use super::writer::Segment;
use super::{Access, DataError, Disk};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub const NAME: &str = "aeddy-log";
const MANIFEST: &str = "manifest";
/// While this file is there, having no manifest means having no log, and not that one was lost.
const NO_LOG: &str = "no-log";

#[derive(Clone)]
pub struct Folder {
    pub disk: Arc<dyn Disk>,
    /// The folder that `dir` names, which holds this one.
    pub parent: PathBuf,
    pub path: PathBuf,
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, dir: &Path) -> Self {
        Self { disk, parent: dir.into(), path: dir.join(NAME) }
    }

    pub fn snapshot(&self, number: u64) -> PathBuf {
        self.path.join(format!("{number:06}.rdb"))
    }

    pub fn segment(&self, number: u64) -> PathBuf {
        self.path.join(format!("{number:06}.log"))
    }

    /// The numbers of the files that end with `.extension`, in order.
    pub fn numbers(&self, extension: &str) -> io::Result<Vec<u64>> {
        let names = self.disk.list(&self.path)?;
        let mut numbers: Vec<_> = names
            .iter()
            .filter_map(|name| parse_name(name))
            .filter(|(_, found)| *found == extension)
            .map(|(number, _)| number)
            .collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// A name beside the log's folder that nothing has yet, like `dump.rdb.foreign-1`.
    pub fn free_name(&self, original: &Path, label: &str) -> io::Result<PathBuf> {
        let taken: Vec<_> =
            self.disk.list(&self.parent)?.into_iter().map(|name| self.parent.join(name)).collect();
        let mut names = (1..=taken.len() + 1)
            .map(|number| original.with_added_extension(format!("{label}-{number}")));
        Ok(names.find(|name| !taken.contains(name)).ok_or(io::ErrorKind::AlreadyExists)?)
    }

    /// `None` if there is no log.
    pub fn read_manifest(&self) -> Result<Option<Manifest>, DataError> {
        let (names, file) = (self.disk.list(&self.path)?, self.path.join(MANIFEST));
        if !names.iter().any(|name| name == MANIFEST) {
            let is_lost = names.iter().any(|name| parse_name(name).is_some())
                && !names.iter().any(|name| name == NO_LOG);
            return if is_lost { Err(DataError::Missing { file }) } else { Ok(None) };
        }
        let bytes = read_start(self.disk.open(&file, Access::Read)?, 4096)?;
        Manifest::decode(&bytes, &file).map(Some)
    }

    /// Gets the folder ready for a new log, and returns a number that no file in it has.
    pub fn prepare(&self) -> io::Result<u64> {
        self.disk.make_folder(&self.path)?;
        self.disk.sync_folder(&self.parent)?;
        self.mark_no_log()?;
        let names = self.disk.list(&self.path)?;
        Ok(names
            .iter()
            .filter_map(|name| parse_name(name))
            .map(|(number, _)| number.saturating_add(1))
            .max()
            .unwrap_or(1))
    }

    fn mark_no_log(&self) -> io::Result<()> {
        self.disk.open(&self.path.join(NO_LOG), Access::Create)?;
        self.disk.sync_folder(&self.path)
    }

    /// Makes the manifest's last segment, and then commits the manifest.
    pub fn add_segment(&self, manifest: &Manifest) -> io::Result<Segment> {
        // An earlier attempt that seemed to fail may have got it listed, so it must not be emptied.
        let path = self.segment(manifest.last);
        let file = self.disk.open(&path, Access::Write).or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => self.disk.open(&path, Access::Create),
            _ => Err(error),
        })?;
        let segment = Segment::create(file, manifest.id)?;
        self.commit(manifest).and(Ok(segment))
    }

    /// The files that it names must have been synced. After an error, either manifest may be the
    /// one that survives, so the files of both must stay.
    pub fn commit(&self, manifest: &Manifest) -> io::Result<()> {
        let temporary = self.path.join("manifest.tmp");
        let file = self.disk.open(&temporary, Access::Create)?;
        file.write_at(&[manifest.encode().as_bytes()], 0)?;
        file.sync()?;
        // Their names must be durable before anything refers to them.
        self.disk.sync_folder(&self.path)?;
        self.disk.rename(&temporary, &self.path.join(MANIFEST))?;
        self.disk.sync_folder(&self.path)?;
        self.remove_unlisted(Some(manifest));
        Ok(())
    }

    /// Does away with a log that a snapshot has made obsolete.
    pub fn retire(&self) -> io::Result<()> {
        if !self.disk.list(&self.path)?.iter().any(|name| name == MANIFEST) {
            return Ok(());
        }
        self.mark_no_log()?;
        self.disk.remove(&self.path.join(MANIFEST))?;
        self.disk.sync_folder(&self.path)?;
        self.remove_unlisted(None);
        Ok(())
    }

    /// Removes files of ours that the manifest does not name. One that stays only takes up space.
    fn remove_unlisted(&self, manifest: Option<&Manifest>) {
        let is_obsolete = |name: &String| match (parse_name(name), manifest) {
            (Some((number, "rdb")), Some(manifest)) => number != manifest.first,
            (Some((number, "log")), Some(manifest)) => !manifest.segments().contains(&number),
            (Some(_), _) => true,
            (None, _) => name == NO_LOG && manifest.is_some(),
        };
        for name in self.disk.list(&self.path).unwrap_or_default().into_iter().filter(is_obsolete) {
            if let Err(error) = self.disk.remove(&self.path.join(name)) {
                log::warn!("Cannot remove an obsolete file: {error}");
            }
        }
    }
}

fn parse_name(name: &str) -> Option<(u64, &str)> {
    let (number, extension) = name
        .split_once('.')
        .filter(|(_, extension)| ["rdb", "rdb.tmp", "log"].contains(extension))?;
    Some((number.parse().ok()?, extension))
}
