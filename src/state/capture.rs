//! A snapshot of the keyspace as it was at one moment, taken a slice at a time and without a fork.
//!
//! A walk copies keys in the background. A key that is about to change before the walk has reached
//! it is copied first. Copies share their bulk with the originals, so each is cheap.

use super::{Keyspace, Record, State};
use crate::collection::{Text, Weigh};
use crate::stream::Schedule;

/// A key as it was when the snapshot began.
pub struct Captured {
    pub db: usize,
    pub key: Text,
    pub record: Record,
}

/// One database's part. It stays with the keys through SWAPDB and FLUSHDB.
pub(super) struct Capture {
    /// The number that the database had.
    db: usize,
    /// Records marked with this have been copied, or are newer than the snapshot.
    pub epoch: u32,
    /// The positions below this are still to be walked.
    pub remaining: usize,
    pub copies: Vec<Captured>,
}

impl Capture {
    #[inline]
    pub fn preserve(&mut self, key: &[u8], record: &mut Record) {
        if std::mem::replace(&mut record.epoch, self.epoch) != self.epoch {
            self.copies.push(Captured {
                db: self.db,
                key: Text::new(key),
                record: record.for_snapshot(),
            });
        }
    }
}

/// The entries that were scheduled when the snapshot began.
pub struct Schedules {
    pub last_ticket: u64,
    pub by_database: Vec<(usize, Schedule)>,
}

impl Keyspace {
    pub fn copy_schedules(&self) -> Schedules {
        let all = self.databases.iter().map(|database| &database.schedule).enumerate();
        let copies = all
            .filter(|(_, schedule)| schedule.len() > 0)
            .map(|(db, schedule)| (db, schedule.for_snapshot()));
        Schedules { last_ticket: self.last_ticket, by_database: copies.collect() }
    }

    pub fn begin_capture(&mut self) {
        (self.epoch, self.is_capturing) = (self.epoch + 1, true);
        for (db, database) in self.databases.iter_mut().enumerate() {
            let remaining = database.records().len();
            database.capture = (remaining > 0).then(|| Capture {
                db,
                epoch: self.epoch,
                remaining,
                copies: Vec::new(),
            });
        }
    }

    /// There is one snapshot at a time.
    pub fn is_being_captured(&self) -> bool {
        self.is_capturing
    }

    /// Walks on for about a third of a millisecond. Returns the keys copied since last time, and whether that is all.
    pub fn continue_capture(&mut self) -> (Vec<Captured>, bool) {
        let (mut copies, mut is_complete, mut steps) = (Vec::new(), true, 1500);
        for database in self.databases.iter_mut().chain(&mut self.flushed) {
            is_complete &= database.continue_capture(&mut steps, &mut copies);
        }
        (copies, is_complete)
    }
}

impl State {
    /// It frees the databases that were flushed meanwhile, and were kept for the snapshot's sake.
    pub fn end_capture(&mut self) {
        self.keyspace.is_capturing = false;
        self.keyspace.databases.iter_mut().for_each(|database| database.capture = None);
        for flushed in std::mem::take(&mut self.keyspace.flushed) {
            self.reaper.dispose(flushed.bytes(), flushed);
        }
    }
}
