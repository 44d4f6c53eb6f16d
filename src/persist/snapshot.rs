//! Writing the whole keyspace to an RDB file, and reading it back.

use super::disk::Sequential;
use super::manifest::LogId;
use super::progress::{Progress, Reported};
use super::{Access, DataError, Disk, DiskFile, FORMAT, contents};
use crate::REDIS_VERSION;
use crate::rdb::{FileReader, FileWriter, Item};
use crate::resp::parse_digits;
use crate::state::{Record, Schedules, State};
use std::io::{self, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Where a snapshot of ours comes from. It is kept in auxiliary fields, which Redis skips.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    /// The log that was being written, or else the last one that the data came through.
    pub log: Option<LogId>,
    /// That log had ended, so this snapshot is newer than all of it.
    pub log_had_ended: bool,
    pub saved_ms: u64,
}

impl Origin {
    fn facts(&self) -> Vec<(&'static str, String)> {
        vec![
            ("aeddy-format", FORMAT.to_string()),
            ("aeddy-version", env!("CARGO_PKG_VERSION").into()),
            ("aeddy-log", self.log.map(|id| id.0.to_string()).unwrap_or_default()),
            ("aeddy-log-had-ended", u8::from(self.log_had_ended).to_string()),
            ("aeddy-saved-ms", self.saved_ms.to_string()),
            ("redis-ver", REDIS_VERSION.into()),
            ("ctime", (self.saved_ms / 1000).to_string()),
        ]
    }
}

/// A snapshot on its way to disk, under a temporary name. Dropping it removes the file.
pub struct Draft {
    writer: FileWriter<Sink>,
}

impl Draft {
    /// Setting `is_cancelled` makes the next write fail.
    pub fn begin(
        disk: &Arc<dyn Disk>,
        path: &Path,
        (origin, schedules): (Origin, Schedules),
        is_cancelled: Arc<AtomicBool>,
    ) -> io::Result<Self> {
        let temporary = Temporary {
            disk: disk.clone(),
            path: path.with_added_extension("tmp"),
            destination: path.into(),
        };
        let file = disk.open(&temporary.path, Access::Create)?;
        let sink = Sink { file, temporary, size: 0, synced: 0, is_cancelled };
        let mut draft = Self { writer: FileWriter::new(sink, &origin.facts()) };
        contents::write_schedules(&mut draft.writer, &schedules).and(Ok(draft))
    }

    /// The whole keyspace at once, while the loop waits.
    pub fn of_everything(
        disk: &Arc<dyn Disk>,
        path: &Path,
        origin: Origin,
        state: &State,
    ) -> io::Result<Self> {
        let mut draft =
            Self::begin(disk, path, (origin, state.keyspace.copy_schedules()), Arc::default())?;
        for db in state.keyspace.indexes() {
            state.keyspace[db]
                .records()
                .iter()
                .try_for_each(|(key, record)| draft.add(db.number(), key, record))?;
        }
        Ok(draft)
    }

    pub fn add(&mut self, db: usize, key: &[u8], record: &Record) -> io::Result<()> {
        self.writer.add(db, key, record)
    }

    /// Syncs it, lets `make_way` see to the file that it replaces, and gives it its name.
    /// Returns its size. The caller syncs the folder.
    pub fn finish(self, make_way: impl FnOnce() -> io::Result<()>) -> io::Result<u64> {
        let Sink { file, temporary, size, .. } = self.writer.finish()?;
        file.sync()?;
        make_way()?;
        temporary.disk.rename(&temporary.path, &temporary.destination).and(Ok(size))
    }
}

struct Temporary {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    destination: PathBuf,
}

impl Drop for Temporary {
    /// After the rename there is nothing to remove, and otherwise the next draft overwrites it.
    fn drop(&mut self) {
        let _ = self.disk.remove(&self.path);
    }
}

struct Sink {
    file: Arc<dyn DiskFile>,
    temporary: Temporary,
    size: u64,
    synced: u64,
    is_cancelled: Arc<AtomicBool>,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        /// The log's syncs may have to wait for this file's, so none may be long.
        const SYNC_EVERY_BYTES: u64 = 4 << 20;
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(io::Error::other("it was cancelled"));
        }
        self.file.write_at(&[bytes], self.size)?;
        self.size += bytes.len() as u64;
        if self.size - self.synced >= SYNC_EVERY_BYTES {
            self.file.sync()?;
            self.synced = self.size;
        }
        // On a single core, the loop would otherwise wait out this thread's whole time slice.
        std::thread::yield_now();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A snapshot of ours that has been read as far as its first key.
pub struct Snapshot {
    pub origin: Origin,
    pub size: u64,
    path: PathBuf,
    reader: FileReader<BufReader<Reported<Sequential>>>,
}

impl Snapshot {
    pub fn open(disk: &dyn Disk, path: &Path, state: &State) -> Result<Self, DataError> {
        let file =
            disk.open(path, Access::Read).map_err(|error| DataError::opening(path, error))?;
        let size = file.size()?;
        let input = BufReader::with_capacity(
            256 << 10,
            Progress::new(path, size).reading(Sequential::new(file, 0)),
        );
        let mut snapshot = Self {
            origin: Origin::default(),
            size,
            path: path.into(),
            reader: FileReader::new(input),
        };
        loop {
            let Some(Item::Fact { name, value }) = snapshot.next(state)? else {
                return Err(DataError::damaged(
                    path,
                    snapshot.reader.offset(),
                    "it does not say where it comes from",
                ));
            };
            match &name[..] {
                b"aeddy-format" => {
                    DataError::check_format(path, parse_digits(&value).unwrap_or(FORMAT))?
                }
                b"aeddy-log" => snapshot.origin.log = parse_digits(&value).map(LogId),
                b"aeddy-log-had-ended" => snapshot.origin.log_had_ended = value == b"1",
                b"aeddy-saved-ms" => {
                    snapshot.origin.saved_ms = parse_digits(&value).unwrap_or(0);
                    return Ok(snapshot);
                }
                _ => {}
            }
        }
    }

    pub fn load(mut self, state: &mut State) -> Result<(), DataError> {
        let defaults = state.stream_defaults();
        let loaded = contents::load(&mut self.reader, &mut state.keyspace, defaults, |_, _| ());
        loaded.map_err(|error| self.explain(error))
    }

    fn next(&mut self, state: &State) -> Result<Option<Item>, DataError> {
        self.reader.next(state.stream_defaults()).map_err(|error| self.explain(error))
    }

    fn explain(&self, error: io::Error) -> DataError {
        match error.kind() {
            ErrorKind::InvalidData | ErrorKind::Unsupported => {
                DataError::damaged(&self.path, self.reader.offset(), error)
            }
            contents::TOO_FEW_DATABASES => DataError::TooFewDatabases { file: self.path.clone() },
            _ => error.into(),
        }
    }
}
