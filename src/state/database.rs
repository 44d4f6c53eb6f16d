//! One numbered database: keys, their values and their expiry times.

use super::capture::{Capture, Captured};
use super::{Record, Type, Value, WrongType};
use crate::collection::{Dict, FETCHED_AT_ONCE, Text, Weigh, Weighed};
use crate::stream::{Schedule, Stream};
use std::collections::BTreeSet;
use std::num::NonZeroU64;

/// What is known about all of a database's records together.
#[derive(Default)]
struct Ledger {
    expiries: BTreeSet<(u64, Text)>,
    expiry_sum_ms: u128,
    /// The keys that hold streams, so that cron need not walk the others.
    streams: Dict<()>,
    bytes: usize,
}

impl Ledger {
    #[inline]
    fn add(&mut self, key: &[u8], record: &Record) {
        self.bytes += record.value.bytes();
        self.add_expiry(key, record);
        if let Value::Stream(_) = record.value {
            self.streams.insert_new(key, ());
        }
    }

    #[inline]
    fn subtract(&mut self, key: &[u8], record: &Record) {
        self.bytes -= record.value.bytes();
        self.subtract_expiry(key, record);
        if let Value::Stream(_) = record.value {
            self.streams.remove(key);
        }
    }

    #[inline]
    fn add_expiry(&mut self, key: &[u8], record: &Record) {
        if let Some(at) = record.expires_at_ms() {
            self.expiries.insert((at, Text::new(key)));
            self.expiry_sum_ms += u128::from(at);
            self.bytes += expiry_bytes(key);
        }
    }

    #[inline]
    fn subtract_expiry(&mut self, key: &[u8], record: &Record) {
        if let Some(at) = record.expires_at_ms() {
            self.expiries.remove(&(at, Text::new(key)));
            self.expiry_sum_ms -= u128::from(at);
            self.bytes -= expiry_bytes(key);
        }
    }
}

fn expiry_bytes(key: &[u8]) -> usize {
    56 + Text::heap_bytes_for(key.len())
}

#[derive(Default)]
pub struct Database {
    records: Dict<Record>,
    ledger: Ledger,
    /// It goes by names, so nothing that is done to a key touches it.
    pub schedule: Schedule,
    /// Present while a snapshot needs some of these keys. Every way to change one goes past it.
    pub(super) capture: Option<Capture>,
}

impl Database {
    #[inline]
    pub fn records(&self) -> &Dict<Record> {
        &self.records
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&Record> {
        self.records.get(key)
    }

    #[inline]
    pub fn get_as<T: Type>(&self, key: &[u8]) -> Result<Option<&T>, WrongType> {
        self.get(key).map(|record| T::of(&record.value)).transpose()
    }

    /// Reads a little of each key, so that the waits for memory overlap and later lookups have none.
    pub fn fetch(&self, keys: &[&[u8]]) {
        for keys in keys.chunks(FETCHED_AT_ONCE) {
            let records = self.records.fetch(keys);
            let first_bytes =
                records.map(|record| record.map_or(&[][..], |record| record.value.first_bytes()));
            for bytes in first_bytes {
                std::hint::black_box((bytes.first().copied(), bytes.last().copied()));
            }
        }
    }

    /// What MEMORY USAGE reports.
    pub fn bytes_of(&self, key: &[u8]) -> Option<usize> {
        let record = self.get(key)?;
        let expiry = record.expires_at_ms().map_or(0, |_| expiry_bytes(key));
        let entry = Dict::<Record>::ENTRY_BYTES + Text::heap_bytes_for(key.len());
        Some(entry + expiry + record.value.bytes())
    }

    /// The record at a position of [`records`](Self::records), to be changed.
    #[inline(always)]
    fn open(&mut self, position: usize) -> (&[u8], &mut Record, &mut Ledger) {
        let (key, record) = self.records.at_mut(position);
        if let Some(capture) = &mut self.capture {
            capture.preserve(key, record);
        }
        (key, record, &mut self.ledger)
    }

    #[inline(always)]
    pub(super) fn edit_at<T: Type>(
        &mut self,
        position: usize,
        now_seconds: u32,
    ) -> Result<Weighed<'_, T>, WrongType> {
        let (_, record, ledger) = self.open(position);
        *record.used_at.get_mut() = now_seconds;
        Ok(Weighed::new(T::of_mut(&mut record.value)?, &mut ledger.bytes))
    }

    /// The names of the streams.
    pub fn streams(&self) -> &Dict<()> {
        &self.ledger.streams
    }

    /// The stream at a position of [`streams`](Self::streams), with its key.
    pub fn stream_at(&mut self, position: usize) -> Option<(&[u8], Weighed<'_, Stream>)> {
        let (key, record, ledger) =
            self.open(self.records.position(self.streams().at(position).0)?);
        Some((key, Weighed::new(Stream::of_mut(&mut record.value).ok()?, &mut ledger.bytes)))
    }

    pub fn is_being_captured(&self) -> bool {
        self.capture.is_some()
    }

    /// Returns whether the snapshot now has all of this database.
    pub(super) fn continue_capture(
        &mut self,
        steps: &mut usize,
        copies: &mut Vec<Captured>,
    ) -> bool {
        let Some(capture) = &mut self.capture else { return true };
        capture.remaining = capture.remaining.min(self.records.len());
        while capture.remaining > 0 && *steps > 0 {
            capture.remaining -= 1;
            let (key, record) = self.records.at_mut(capture.remaining);
            capture.preserve(key, record);
            *steps = steps.saturating_sub(record.value.steps_to_copy());
        }
        copies.append(&mut capture.copies);
        self.capture.take_if(|capture| capture.remaining == 0).is_some()
    }

    /// `key` must not exist. Returns its position.
    #[inline]
    pub(super) fn insert(&mut self, key: &[u8], mut record: Record) -> usize {
        record.epoch = self.capture.as_ref().map_or(0, |capture| capture.epoch);
        self.ledger.add(key, &record);
        self.records.insert_new(key, record)
    }

    /// Returns the record that was there.
    #[inline]
    pub(super) fn replace(&mut self, position: usize, mut new: Record) -> Record {
        let (key, record, ledger) = self.open(position);
        new.epoch = record.epoch;
        ledger.subtract(key, record);
        ledger.add(key, &new);
        std::mem::replace(record, new)
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<Record> {
        let position = self.records.position(key)?;
        let (key, record, ledger) = self.open(position);
        ledger.subtract(key, record);
        Some(self.records.remove_at(position))
    }

    pub(super) fn set_expiry(&mut self, key: &[u8], at_ms: Option<u64>) {
        let Some(position) = self.records.position(key) else { return };
        let (key, record, ledger) = self.open(position);
        ledger.subtract_expiry(key, record);
        record.expires_at_ms = at_ms.and_then(NonZeroU64::new);
        ledger.add_expiry(key, record);
    }

    /// The key that expires first, and when.
    pub fn next_expiry(&self) -> Option<(u64, &Text)> {
        self.ledger.expiries.first().map(|(at, key)| (*at, key))
    }

    pub fn expiry_count(&self) -> usize {
        self.ledger.expiries.len()
    }

    pub fn average_ttl_ms(&self, now_ms: u64) -> u64 {
        let average =
            self.ledger.expiry_sum_ms.checked_div(self.ledger.expiries.len() as u128).unwrap_or(0);
        (average as u64).saturating_sub(now_ms)
    }
}

impl Weigh for Database {
    fn bytes(&self) -> usize {
        self.ledger.bytes
            + self.ledger.streams.table_bytes()
            + self.records.table_bytes()
            + self.schedule.bytes()
    }
}
