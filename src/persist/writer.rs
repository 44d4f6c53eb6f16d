//! The end of the log that is being written: frames, reserved space, and syncs.

use super::DiskFile;
use super::frame::{self, Header, SEGMENT_HEADER_BYTES};
use super::helper::{Helper, Helpers};
use super::manifest::{LogId, Manifest};
use crate::config::Fsync;
use crate::state::Journal;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// Reserved beyond what writes are told of, for frame headers and for effects that nobody asked for.
const SLACK_BYTES: u64 = 32 << 10;
/// Past this much unsynced journal, writers are not read until the disk catches up.
const MAX_UNSYNCED_BYTES: u64 = 32 << 20;

pub struct Segment {
    file: Arc<dyn DiskFile>,
    end: u64,
    /// Disk space is claimed up to here.
    allocated: u64,
    /// Something has been written up to here, if only zeros.
    touched: u64,
}

impl Segment {
    pub fn create(file: Arc<dyn DiskFile>, id: LogId) -> io::Result<Self> {
        file.write_at(&[&frame::segment_header(id)], 0)?;
        let mut segment = Self::ending_at(file, SEGMENT_HEADER_BYTES);
        segment.reserve(0)?;
        segment.file.sync().and(Ok(segment))
    }

    pub fn ending_at(file: Arc<dyn DiskFile>, end: u64) -> Self {
        Self { file, end, allocated: end, touched: end }
    }

    /// Gives back the reserve if it can, and syncs.
    fn close(self) -> io::Result<()> {
        if let Err(error) = self.file.truncate(self.end) {
            log::warn!("Cannot give back the log's reserved space: {error}");
        }
        self.file.sync()
    }

    fn room(&self) -> u64 {
        self.allocated.saturating_sub(self.end + SLACK_BYTES)
    }

    /// Takes a generous step if the disk has it, and otherwise just what is needed.
    fn reserve(&mut self, bytes: u64) -> io::Result<()> {
        let needed = self.end + SLACK_BYTES + bytes;
        if needed <= self.allocated {
            return Ok(());
        }
        let generous = needed + (self.end / 4).clamp(256 << 10, 16 << 20);
        self.grow_to(generous).or_else(|_| self.grow_to(needed))
    }

    fn grow_to(&mut self, size: u64) -> io::Result<()> {
        // A failed attempt may have taken what space there was.
        self.file
            .allocate(self.allocated, size - self.allocated)
            .inspect_err(|_| drop(self.file.truncate(self.allocated)))?;
        self.allocated = size;
        Ok(())
    }

    /// The first write to a block makes the next sync record that in the file system's own journal,
    /// which takes as long again as the data. So where frames are small, zeros go on ahead of them.
    fn append(&mut self, header: &[u8], payload: &[u8], expects_sync: bool) -> io::Result<()> {
        static ZEROS: [u8; 128 << 10] = [0; _];
        let end = self.end + (header.len() + payload.len()) as u64;
        let clears_the_way = expects_sync && end > self.touched && payload.len() < ZEROS.len() / 8;
        let zeros = if clears_the_way {
            ZEROS.len().min(self.allocated.saturating_sub(end) as usize)
        } else {
            0
        };
        self.file.write_at(&[header, payload, &ZEROS[..zeros]], self.end)?;
        (self.end, self.allocated, self.touched) =
            (end, self.allocated.max(end), self.touched.max(end + zeros as u64));
        Ok(())
    }
}

pub struct LogWriter {
    pub manifest: Manifest,
    segment: Segment,
    /// The size of the snapshot, and of the segments before this one.
    pub snapshot_bytes: u64,
    pub earlier_bytes: u64,
    /// Earlier segments that the next sync must cover too.
    unsynced_segments: Vec<Segment>,
    /// These four are positions in the journal.
    segment_start: u64,
    pub written: u64,
    pub synced: u64,
    marked: u64,
    /// Its news is the position that was synced. It has one job at a time.
    syncer: Helper<(), io::Result<u64>>,
    last_sync_at: Duration,
    pub is_sync_wanted: bool,
    /// Why the journal's unread part is not in the file yet.
    pub write_error: Option<io::Error>,
}

impl LogWriter {
    /// All up to `position` must be synced.
    pub fn new(manifest: Manifest, segment: Segment, position: u64, helpers: Helpers) -> Self {
        Self {
            marked: manifest.position,
            segment_start: manifest.position,
            manifest,
            segment,
            snapshot_bytes: 0,
            earlier_bytes: 0,
            unsynced_segments: Vec::new(),
            written: position,
            synced: position,
            syncer: Helper::new("aeddy-sync", helpers),
            last_sync_at: Duration::ZERO,
            is_sync_wanted: false,
            write_error: None,
        }
    }

    pub fn total_bytes(&self) -> u64 {
        self.snapshot_bytes + self.earlier_bytes + self.segment.end
    }

    pub fn is_syncing(&self) -> bool {
        self.syncer.unanswered() > 0
    }

    /// The position up to which the journal is sure of room.
    pub fn reserved(&self) -> u64 {
        if self.write_error.is_some() { 0 } else { self.written + self.segment.room() }
    }

    /// Makes sure of room for the journal up to `position`.
    pub fn reserve(&mut self, position: u64) -> io::Result<()> {
        match &self.write_error {
            Some(error) => Err(io::Error::new(error.kind(), error.to_string())),
            None => self.segment.reserve(position - self.written),
        }
    }

    /// How far replies may show the journal, and how far a client may write and still be read.
    pub fn limits(&self, policy: Fsync) -> (u64, u64) {
        match policy {
            Fsync::Always => (self.synced, self.synced + MAX_UNSYNCED_BYTES),
            Fsync::EverySecond => (self.written, self.synced + MAX_UNSYNCED_BYTES),
            Fsync::No => (self.written, u64::MAX),
        }
    }

    /// One turn's work. An error is from a sync, after which nothing here can be trusted.
    pub fn turn(
        &mut self,
        journal: &mut Journal,
        policy: Fsync,
        uptime: Duration,
    ) -> io::Result<()> {
        if let Some(synced) = self.syncer.take_news() {
            self.synced = synced?;
        }
        self.write(journal, policy == Fsync::Always);
        if self.sync_due_at(policy).is_some_and(|due| due <= uptime) {
            (self.last_sync_at, self.is_sync_wanted) = (uptime, false);
            let sync = self.sync_job();
            self.syncer.submit(|()| sync());
        }
        Ok(())
    }

    /// While one sync runs the next batch gathers, so each serves as many clients as there are.
    pub fn sync_due_at(&self, policy: Fsync) -> Option<Duration> {
        let unsynced = self.written - self.synced;
        match policy {
            _ if self.is_syncing() => None,
            _ if !self.unsynced_segments.is_empty() => Some(Duration::ZERO),
            _ if unsynced == 0 => None,
            _ if self.is_sync_wanted => Some(Duration::ZERO),
            Fsync::EverySecond if unsynced < MAX_UNSYNCED_BYTES / 2 => {
                Some(self.last_sync_at + Duration::from_secs(1))
            }
            Fsync::Always | Fsync::EverySecond => Some(Duration::ZERO),
            Fsync::No => None,
        }
    }

    fn sync_job(&mut self) -> impl FnOnce() -> io::Result<u64> + use<> {
        let (earlier, file, position) =
            (std::mem::take(&mut self.unsynced_segments), self.segment.file.clone(), self.written);
        move || {
            earlier
                .into_iter()
                .try_for_each(Segment::close)
                .and_then(|()| file.sync())
                .and(Ok(position))
        }
    }

    /// Writes the journal as one frame, or a mark if only a sync has happened. What cannot be written
    /// stays in the journal for the next try, and the replies that depend on it go on waiting.
    fn write(&mut self, journal: &mut Journal, expects_sync: bool) {
        let payload = journal.unread();
        if payload.is_empty() && self.marked == self.synced {
            return;
        }
        let header = Header::new(self.written, self.synced, payload).encode(self.manifest.id);
        let result = self.segment.append(&header, payload, expects_sync);
        match (&result, &self.write_error) {
            (Ok(()), Some(_)) => {
                log::info!("The log can be written again");
                // Pieces of the failed attempt would look like damage after a power cut.
                self.is_sync_wanted = true;
            }
            (Err(error), None) => {
                log::error!("Refusing writes until the log can be written: {error}")
            }
            _ => {}
        }
        self.write_error = result.err();
        if self.write_error.is_none() {
            (self.written, self.marked) = (journal.position(), self.synced);
            journal.clear();
        }
    }

    /// Writes and syncs everything, here and now. An error is from a sync, as in [`turn`](Self::turn).
    pub fn flush(&mut self, journal: &mut Journal) -> io::Result<()> {
        // The kernel reports a failure to one caller only, so the helper's answer must be heard.
        if let Some(synced) = self.syncer.wait_for_news() {
            self.synced = synced?;
        }
        self.write(journal, false);
        self.synced = self.sync_job()()?;
        self.write(journal, false);
        Ok(())
    }

    /// Gives back the reserve, and makes the last mark durable.
    pub fn close(self) -> io::Result<()> {
        self.segment.close()
    }

    /// Whether anything has been written since the last compaction began, or failed to end.
    pub fn has_news(&self) -> bool {
        self.written > self.segment_start
    }

    /// Goes on in a new segment, which `manifest` names already.
    pub fn switch_to(&mut self, segment: Segment, manifest: Manifest) {
        let old = std::mem::replace(&mut self.segment, segment);
        self.earlier_bytes += old.end;
        self.unsynced_segments.push(old);
        self.segment_start = self.written;
        self.manifest = manifest;
    }

    /// Takes note that a snapshot has replaced all before the present segment.
    pub fn rebase(&mut self, manifest: Manifest, snapshot_bytes: u64) {
        (self.manifest, self.snapshot_bytes, self.earlier_bytes) = (manifest, snapshot_bytes, 0);
    }
}
