//! One numbered database: keys, their values and their expiry times.

use super::capture::{Capture, Captured};
use crate::collection::{Dict, Weigh, Weighed};
use crate::stream::Stream;
use std::collections::BTreeSet;
use std::num::NonZeroU64;

#[derive(Clone)]
pub enum Value {
    Stream(Box<Stream>),
}

impl Value {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Stream(_) => "stream",
        }
    }

    /// About how long a clone takes, in steps of a few hundred nanoseconds.
    fn steps_to_copy(&self) -> usize {
        match self {
            Self::Stream(stream) => {
                let groups = stream
                    .groups
                    .iter()
                    .map(|(_, group)| 3 + group.consumers().len() + group.pending().len() / 256);
                1 + groups.sum::<usize>()
            }
        }
    }
}

impl Weigh for Value {
    fn bytes(&self) -> usize {
        match self {
            Self::Stream(stream) => stream.bytes(),
        }
    }
}

#[derive(Clone)]
pub struct Record {
    pub value: Value,
    expires_at_ms: Option<NonZeroU64>,
    /// The last snapshot that has no more need of it.
    pub(super) epoch: u32,
}

impl Record {
    pub fn new(value: Value, expires_at_ms: Option<u64>) -> Self {
        Self { value, expires_at_ms: expires_at_ms.and_then(NonZeroU64::new), epoch: 0 }
    }

    #[inline]
    pub fn stream(&self) -> &Stream {
        let Value::Stream(stream) = &self.value;
        stream
    }

    pub fn expires_at_ms(&self) -> Option<u64> {
        self.expires_at_ms.map(NonZeroU64::get)
    }

    /// A key lives through the millisecond that it expires in.
    pub fn is_expired(&self, now_ms: u64) -> bool {
        self.expires_at_ms().is_some_and(|at| at < now_ms)
    }

    /// What MEMORY USAGE reports.
    pub fn bytes_with_key(&self, key: &[u8]) -> usize {
        const EXPIRY_BYTES: usize = 48;
        key.len() + self.value.bytes() + self.expires_at_ms.map_or(0, |_| key.len() + EXPIRY_BYTES)
    }
}

/// What is known about all of a database's records together.
#[derive(Default)]
struct Ledger {
    expiries: BTreeSet<(u64, Box<[u8]>)>,
    expiry_sum_ms: u128,
    bytes: usize,
}

impl Ledger {
    fn add(&mut self, key: &[u8], record: &Record) {
        self.bytes += record.bytes_with_key(key);
        if let Some(at) = record.expires_at_ms() {
            self.expiries.insert((at, key.into()));
            self.expiry_sum_ms += u128::from(at);
        }
    }

    fn subtract(&mut self, key: &[u8], record: &Record) {
        self.bytes -= record.bytes_with_key(key);
        if let Some(at) = record.expires_at_ms() {
            self.expiries.remove(&(at, key.into()));
            self.expiry_sum_ms -= u128::from(at);
        }
    }
}

#[derive(Default)]
pub struct Database {
    records: Dict<Record>,
    ledger: Ledger,
    /// Present while a snapshot needs some of these keys. Every way to change one goes past it.
    pub(super) capture: Option<Capture>,
}

impl Database {
    pub fn records(&self) -> &Dict<Record> {
        &self.records
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&Record> {
        self.records.get(key)
    }

    pub fn stream(&self, key: &[u8]) -> Option<&Stream> {
        self.get(key).map(Record::stream)
    }

    #[inline]
    pub fn stream_mut(&mut self, key: &[u8]) -> Option<Weighed<'_, Stream>> {
        Some(self.stream_at(self.records.position(key)?).1)
    }

    /// The stream at a position of [`records`](Self::records), with its key.
    #[inline]
    pub fn stream_at(&mut self, position: usize) -> (&[u8], Weighed<'_, Stream>) {
        self.preserve(position);
        let (key, Record { value: Value::Stream(stream), .. }) = self.records.at_mut(position);
        (key, Weighed::new(stream, &mut self.ledger.bytes))
    }

    #[inline]
    fn preserve(&mut self, position: usize) {
        if let Some(capture) = &mut self.capture {
            let (key, record) = self.records.at_mut(position);
            capture.preserve(key, record);
        }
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
    pub(super) fn insert(&mut self, key: &[u8], mut record: Record) -> usize {
        record.epoch = self.capture.as_ref().map_or(0, |capture| capture.epoch);
        self.ledger.add(key, &record);
        self.records.insert_new(key, record)
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<Record> {
        self.preserve(self.records.position(key)?);
        self.records.remove(key).inspect(|record| self.ledger.subtract(key, record))
    }

    pub(super) fn set_expiry(&mut self, key: &[u8], at_ms: Option<u64>) {
        let Some(position) = self.records.position(key) else { return };
        self.preserve(position);
        let (_, record) = self.records.at_mut(position);
        self.ledger.subtract(key, record);
        record.expires_at_ms = at_ms.and_then(NonZeroU64::new);
        self.ledger.add(key, record);
    }

    /// The key that expires first, and when.
    pub fn next_expiry(&self) -> Option<(u64, &[u8])> {
        self.ledger.expiries.first().map(|(at, key)| (*at, &**key))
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
        self.ledger.bytes + self.records.table_bytes()
    }
}
