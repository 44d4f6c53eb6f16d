//! All the databases.

use super::events::Events;
use super::{Database, Record, Type, WrongType};
use crate::collection::{Weigh, Weighed};
use crate::config::EventClass;
use crate::resp::decode_words;
use crate::stream::Ticket;
use std::cell::Cell;
use std::ops::{Index, IndexMut};
use std::sync::atomic::Ordering::Relaxed;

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
    pub(super) is_capturing: bool,
    /// No key expires before this, so until then no command needs to check its keys.
    earliest_expiry_ms: u64,
    /// Clients are not shown keys that expired before this.
    pub(super) hidden_before_ms: u64,
    /// No scheduled entry is due before this.
    earliest_scheduled_ms: Option<u64>,
    /// The number of the newest ticket.
    pub last_ticket: u64,
    /// The uptime as of cron's last tick, which is fine enough for OBJECT IDLETIME.
    pub now_seconds: u32,
    pub events: Events,
    pub hits: Cell<u64>,
    pub misses: Cell<u64>,
}

impl Keyspace {
    pub fn new(databases: usize) -> Self {
        Self {
            databases: (0..databases).map(|_| Database::default()).collect(),
            flushed: Vec::new(),
            epoch: 0,
            is_capturing: false,
            earliest_expiry_ms: u64::MAX,
            hidden_before_ms: 0,
            earliest_scheduled_ms: None,
            last_ticket: 0,
            now_seconds: 0,
            events: Events::default(),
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
    pub fn peek(&self, db: DbIndex, key: &[u8]) -> Option<&Record> {
        let record = self[db].get(key).filter(|record| !record.is_expired(self.hidden_before_ms));
        if record.is_some() { &self.hits } else { &self.misses }.update(|count| count + 1);
        if record.is_none() {
            self.events.add(db, key, EventClass::KeyMiss, "keymiss");
        }
        record
    }

    /// The same, and it counts as a use of the key.
    #[inline]
    pub fn read(&self, db: DbIndex, key: &[u8]) -> Option<&Record> {
        self.peek(db, key).inspect(|record| self.set_idle_seconds(record, 0))
    }

    #[inline]
    pub fn read_as<T: Type>(&self, db: DbIndex, key: &[u8]) -> Result<Option<&T>, WrongType> {
        self.read(db, key).map(|record| T::of(&record.value)).transpose()
    }

    pub fn idle_seconds(&self, record: &Record) -> u32 {
        self.now_seconds.wrapping_sub(record.used_at.load(Relaxed))
    }

    #[inline]
    pub fn set_idle_seconds(&self, record: &Record, seconds: u32) {
        record.used_at.store(self.now_seconds.wrapping_sub(seconds), Relaxed);
    }

    /// A key's value, to be changed.
    #[inline]
    pub fn edit<T: Type>(
        &mut self,
        db: DbIndex,
        key: &[u8],
    ) -> Result<Option<Weighed<'_, T>>, WrongType> {
        let position = self[db].records().position(key);
        position.map(|position| self.edit_at(db, position)).transpose()
    }

    /// The same, for a position in the database.
    #[inline(always)]
    pub fn edit_at<T: Type>(
        &mut self,
        db: DbIndex,
        position: usize,
    ) -> Result<Weighed<'_, T>, WrongType> {
        self.databases[db.number()].edit_at(position, self.now_seconds)
    }

    /// A collection that is made here must not be left empty.
    #[inline]
    pub fn edit_or_create<T: Type + Default>(
        &mut self,
        db: DbIndex,
        key: &[u8],
    ) -> Result<Weighed<'_, T>, WrongType> {
        let found = self[db].records().position(key);
        let create = || self.insert(db, key, Record::new(T::default().into_value(), None));
        let position = found.unwrap_or_else(create);
        self.edit_at(db, position)
    }

    /// `key` must not exist. Returns its position in the database.
    pub fn insert(&mut self, db: DbIndex, key: &[u8], record: Record) -> usize {
        self.expect_expiry(record.expires_at_ms());
        self.set_idle_seconds(&record, 0);
        self.events.add(db, key, EventClass::New, "new");
        self[db].insert(key, record)
    }

    /// Returns the record that was at `position`.
    #[inline]
    pub(super) fn replace(&mut self, db: DbIndex, position: usize, record: Record) -> Record {
        self.expect_expiry(record.expires_at_ms());
        self.set_idle_seconds(&record, 0);
        self[db].replace(position, record)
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

    /// `fields` are encoded as an array. Returns `false` if the ticket is taken.
    pub fn schedule(&mut self, db: DbIndex, key: &[u8], ticket: Ticket, fields: &[u8]) -> bool {
        self.last_ticket = self.last_ticket.max(ticket.seq);
        self.earliest_scheduled_ms =
            self.earliest_scheduled_ms.into_iter().chain([ticket.ms]).min();
        self[db].schedule.add(key, ticket, fields)
    }

    /// The same for what has been read from a file. `None` if it makes no sense.
    pub fn restore_scheduled(
        &mut self,
        db: DbIndex,
        key: &[u8],
        ticket: &[u8],
        fields: &[u8],
    ) -> Option<()> {
        let ticket = Ticket::parse(ticket, 0)
            .filter(|ticket| i64::try_from(ticket.ms.max(ticket.seq)).is_ok())?;
        decode_words(fields).filter(|words| !words.is_empty() && words.len() % 2 == 0)?;
        self.schedule(db, key, ticket, fields).then_some(())
    }

    #[inline]
    pub fn next_scheduled_ms(&self) -> Option<u64> {
        self.earliest_scheduled_ms
    }

    /// Moves that bound up to the truth.
    pub fn recount_schedule(&mut self) {
        let turns = self.databases.iter().filter_map(|database| database.schedule.next());
        self.earliest_scheduled_ms = turns.map(|(at_ms, _)| at_ms).min();
    }

    pub fn scheduled_count(&self) -> usize {
        self.databases.iter().map(|database| database.schedule.len()).sum()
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

    /// Swaps the data, and not the counters and settings. No snapshot may be under way.
    pub(super) fn exchange(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.databases, &mut other.databases);
        self.last_ticket = self.last_ticket.max(other.last_ticket);
        self.recount_expiry();
        self.recount_schedule();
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
        // With `maxmemory` each write asks, and most databases are never used.
        let is_used =
            |database: &&Database| !database.records().is_empty() || database.schedule.len() > 0;
        self.databases.iter().filter(is_used).chain(&self.flushed).map(Database::bytes).sum()
    }
}
