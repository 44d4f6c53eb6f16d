//! All the databases.

use super::{Database, Record};
use crate::collection::Weigh;
use crate::stream::Stream;
use std::cell::Cell;
use std::ops::{Index, IndexMut};

/// The number of a database that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DbIndex(u16);

impl DbIndex {
    #[inline]
    pub fn number(self) -> usize {
        self.0.into()
    }
}

pub struct Keyspace {
    pub(super) databases: Vec<Database>,
    /// Flushed databases that a snapshot has yet to finish with.
    pub(super) flushed: Vec<Database>,
    /// How many snapshots have begun.
    pub(super) epoch: u32,
    /// No key expires before this, so until then no command needs to check its keys.
    earliest_expiry_ms: u64,
    pub hits: Cell<u64>,
    pub misses: Cell<u64>,
}

impl Keyspace {
    pub(super) fn new(databases: usize) -> Self {
        Self {
            databases: (0..databases).map(|_| Database::default()).collect(),
            flushed: Vec::new(),
            epoch: 0,
            earliest_expiry_ms: u64::MAX,
            hits: Cell::default(),
            misses: Cell::default(),
        }
    }

    pub fn find_db(&self, number: usize) -> Option<DbIndex> {
        (number < self.databases.len()).then_some(DbIndex(number as u16))
    }

    pub fn indexes(&self) -> impl Iterator<Item = DbIndex> + use<> {
        (0..self.databases.len() as u16).map(DbIndex)
    }

    /// Looks a key up for a client, which counts as a hit or a miss.
    #[inline]
    pub fn read(&self, db: DbIndex, key: &[u8]) -> Option<&Record> {
        let record = self[db].get(key);
        if record.is_some() { &self.hits } else { &self.misses }.update(|count| count + 1);
        record
    }

    #[inline]
    pub fn read_stream(&self, db: DbIndex, key: &[u8]) -> Option<&Stream> {
        self.read(db, key).map(Record::stream)
    }

    /// `key` must not exist. Returns its position in the database.
    pub fn insert(&mut self, db: DbIndex, key: &[u8], record: Record) -> usize {
        self.expect_expiry(record.expires_at_ms());
        self[db].insert(key, record)
    }

    pub fn set_expiry(&mut self, db: DbIndex, key: &[u8], at_ms: Option<u64>) {
        self.expect_expiry(at_ms);
        self[db].set_expiry(key, at_ms);
    }

    fn expect_expiry(&mut self, at_ms: Option<u64>) {
        self.earliest_expiry_ms = self.earliest_expiry_ms.min(at_ms.unwrap_or(u64::MAX));
    }

    /// The first millisecond in which some key may have expired.
    #[inline]
    pub fn next_expired_at_ms(&self) -> Option<u64> {
        self.earliest_expiry_ms.checked_add(1)
    }

    #[inline]
    pub fn may_have_expired(&self, now_ms: u64) -> bool {
        self.earliest_expiry_ms < now_ms
    }

    /// Moves the bound up to the truth, after expired keys have been removed.
    pub fn recount_expiry(&mut self) {
        let times = self.databases.iter().filter_map(Database::next_expiry).map(|(at, _)| at);
        self.earliest_expiry_ms = times.min().unwrap_or(u64::MAX);
    }

    /// Empties a database. Returns its old contents, unless a snapshot still needs them.
    pub(super) fn flush(&mut self, db: DbIndex) -> Option<Database> {
        let old = std::mem::take(&mut self[db]);
        if !old.is_being_captured() {
            return Some(old);
        }
        self.flushed.push(old);
        None
    }

    pub fn key_count(&self) -> usize {
        self.databases.iter().map(|database| database.records().len()).sum()
    }

    pub fn swap(&mut self, a: DbIndex, b: DbIndex) {
        self.databases.swap(a.number(), b.number());
    }
}

impl Index<DbIndex> for Keyspace {
    type Output = Database;

    #[inline]
    fn index(&self, db: DbIndex) -> &Database {
        &self.databases[db.number()]
    }
}

impl IndexMut<DbIndex> for Keyspace {
    #[inline]
    fn index_mut(&mut self, db: DbIndex) -> &mut Database {
        &mut self.databases[db.number()]
    }
}

impl Weigh for Keyspace {
    fn bytes(&self) -> usize {
        self.databases.iter().chain(&self.flushed).map(Database::bytes).sum()
    }
}
