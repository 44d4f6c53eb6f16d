//! A consumer group: a shared position in the log, and who holds which delivered entry.

use super::log::count_one_more;
use super::pending::{ConsumerId, Pending, PendingList};
use super::{Entry, Log, StreamId};
use crate::collection::Weigh;
use slab::Slab;
use std::collections::BTreeMap;
use std::ops::Bound;

#[derive(Clone)]
pub struct Consumer {
    pub name: Box<[u8]>,
    /// When it last tried to read or claim.
    pub seen_at_ms: u64,
    /// When it last got an entry to acknowledge.
    pub active_at_ms: Option<u64>,
    pending: usize,
}

impl Consumer {
    pub fn pending(&self) -> usize {
        self.pending
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + 2 * (self.name.len() + size_of::<(Box<[u8]>, ConsumerId)>())
    }
}

/// What a claim does to an entry's delivery count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deliveries {
    Keep,
    Increment,
    Set(i64),
}

/// Who gets an entry, and how that goes on its record.
#[derive(Clone, Copy)]
pub struct Claim {
    pub consumer: ConsumerId,
    pub at_ms: u64,
    pub deliveries: Deliveries,
}

/// What serverCron and `INFO streams` report about a group.
#[derive(Clone, Copy)]
pub struct GroupFigures {
    pub pending: usize,
    pub oldest_delivery_ms: Option<u64>,
    pub lag: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Group {
    pub last_delivered: StreamId,
    /// How many entries the stream had been given when `last_delivered` was added, if known.
    pub entries_read: Option<u64>,
    pending: PendingList,
    released: usize,
    consumers: Slab<Consumer>,
    consumer_ids: BTreeMap<Box<[u8]>, ConsumerId>,
    consumer_bytes: usize,
    /// Every entry below this ID was found to be needed by the last trim that spared needed
    /// entries. An acknowledgement lowers it, and the next such trim starts at the groups' lowest.
    pub(super) spared_below: StreamId,
    /// Where cron's sweeps go on from.
    swept_to: (StreamId, Box<[u8]>),
}

impl Group {
    pub(super) fn new(last_delivered: StreamId, entries_read: Option<u64>) -> Self {
        Self { last_delivered, entries_read, ..Self::default() }
    }

    pub fn pending(&self) -> &PendingList {
        &self.pending
    }

    /// For the searches that tidy the list's indexes as they go.
    pub fn pending_mut(&mut self) -> &mut PendingList {
        &mut self.pending
    }

    /// How many pending entries have no owner.
    pub fn released(&self) -> usize {
        self.released
    }

    /// The consumers, in order of name.
    pub fn consumers(&self) -> impl ExactSizeIterator<Item = (ConsumerId, &Consumer)> {
        self.consumer_ids.values().map(|&id| (id, self.consumer(id)))
    }

    pub fn consumer(&self, id: ConsumerId) -> &Consumer {
        &self.consumers[id.0 as usize]
    }

    pub fn consumer_mut(&mut self, id: ConsumerId) -> &mut Consumer {
        &mut self.consumers[id.0 as usize]
    }

    pub fn find_consumer(&self, name: &[u8]) -> Option<ConsumerId> {
        self.consumer_ids.get(name).copied()
    }

    pub fn mark_seen(&mut self, name: &[u8], now_ms: u64) {
        if let Some(id) = self.find_consumer(name) {
            self.consumer_mut(id).seen_at_ms = now_ms;
        }
    }

    /// Shows `visit` the next `count` consumers. At the end, it stops, and next time starts again.
    pub fn sweep_consumers(&mut self, count: usize, visit: impl FnMut(&Consumer)) {
        let mut rest = self
            .consumer_ids
            .range::<[u8], _>((Bound::Included(&*self.swept_to.1), Bound::Unbounded));
        rest.by_ref().take(count).map(|(_, &id)| self.consumer(id)).for_each(visit);
        self.swept_to.1 = rest.next().map(|(name, _)| name.clone()).unwrap_or_default();
    }

    /// The same for pending entries.
    pub fn sweep_pending<T>(&mut self, count: usize, mut visit: impl FnMut(&Pending) -> T) {
        let mut rest = self.pending.starting_at(self.swept_to.0);
        rest.by_ref().take(count).for_each(|pending| _ = visit(pending));
        self.swept_to.0 = rest.next().map(Pending::id).unwrap_or_default();
    }

    /// `name` must be new.
    pub fn add_consumer(&mut self, name: &[u8], now_ms: u64) -> ConsumerId {
        let consumer =
            Consumer { name: name.into(), seen_at_ms: now_ms, active_at_ms: None, pending: 0 };
        self.consumer_bytes += consumer.bytes();
        let id = ConsumerId(self.consumers.insert(consumer) as u32);
        self.consumer_ids.insert(name.into(), id);
        id
    }

    /// Removes a consumer along with its pending entries, and returns how many it had.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let id = self.consumer_ids.remove(name)?;
        let owned: Vec<_> = self.owned_by(id, StreamId::MIN).map(Pending::id).collect();
        let count = owned.into_iter().filter(|&entry| self.acknowledge(entry)).count();
        self.consumer_bytes -= self.consumers.remove(id.0 as usize).bytes();
        Some(count)
    }

    /// A consumer's pending entries from `start` on.
    pub fn owned_by(
        &self,
        consumer: ConsumerId,
        start: StreamId,
    ) -> impl Iterator<Item = &Pending> {
        let owned = self.pending.select(start, StreamId::MAX, Some(consumer), 0, 0);
        owned.take(self.consumer(consumer).pending)
    }

    /// Moves the group past as many as `count` new entries, showing each to `deliver`.
    #[inline]
    pub fn read_new<'a>(
        &mut self,
        log: &'a Log,
        count: usize,
        mut deliver: impl FnMut(&mut Self, Entry<'a>),
    ) {
        let Some(start) = self.last_delivered.next() else { return };
        let first_id = log.first_id();
        for entry in log.entries.starting_at(start).take(count) {
            let skipped_none =
                self.last_delivered >= first_id && !log.has_gap_from(self.last_delivered);
            self.entries_read = match self.entries_read {
                Some(read) if skipped_none => Some(count_one_more(read)),
                _ => log.added_up_to(entry.id),
            };
            self.last_delivered = entry.id;
            deliver(self, entry);
        }
    }

    /// Makes `id` pending for the claimant. One that was not pending counts as delivered once.
    #[inline]
    pub fn claim(&mut self, id: StreamId, claim: Claim) {
        let so_far = || self.pending.get(id).map_or(1, |entry| entry.deliveries());
        let deliveries = match claim.deliveries {
            Deliveries::Keep => so_far(),
            Deliveries::Increment => so_far().saturating_add(1),
            Deliveries::Set(count) => count,
        };
        if let Some(previous) = self.pending.assign(id, claim.consumer, claim.at_ms, deliveries) {
            self.disown(previous);
        }
        self.consumer_mut(claim.consumer).pending += 1;
    }

    /// Leaves `id` pending with no owner, for anyone to claim at once.
    pub fn release(&mut self, id: StreamId, deliveries: i64) {
        if let Some(previous) = self.pending.release(id, deliveries) {
            self.disown(previous);
        }
        self.released += 1;
    }

    /// Returns whether `id` was pending.
    #[inline]
    pub fn acknowledge(&mut self, id: StreamId) -> bool {
        let Some(entry) = self.pending.remove(id) else { return false };
        self.disown(entry);
        self.spared_below = self.spared_below.min(id);
        true
    }

    #[inline]
    fn disown(&mut self, entry: Pending) {
        match entry.owner() {
            Some(owner) => self.consumer_mut(owner).pending -= 1,
            None => self.released -= 1,
        }
    }

    /// How many entries the group has yet to read, if that can be known without counting them.
    pub fn lag(&self, log: &Log) -> Option<i64> {
        let Some(first_id) = log.entries.first_id().filter(|_| log.entries_added > 0) else {
            return Some(0);
        };
        if self.last_delivered < first_id && log.max_deleted_id < first_id {
            return Some(log.entries.len() as i64);
        }
        let counted = self.entries_read.filter(|_| !log.has_gap_from(self.last_delivered));
        let read = counted.or_else(|| log.added_up_to(self.last_delivered))?;
        Some(log.entries_added.wrapping_sub(read) as i64)
    }

    /// The [lag](Self::lag) if that is known and makes sense, and otherwise a bound on it.
    pub fn most_unread(&self, log: &Log) -> usize {
        let lag = self.lag(log).and_then(|lag| lag.try_into().ok());
        lag.unwrap_or(usize::MAX).min(log.entries.len())
    }

    /// Works out the group's figures, and frees what an idle group does not need.
    pub fn account(&mut self, log: &Log) -> GroupFigures {
        self.pending.shrink();
        GroupFigures {
            pending: self.pending.len(),
            oldest_delivery_ms: self.pending.oldest_delivery_ms(),
            lag: self.lag(log).and_then(|lag| lag.try_into().ok()),
        }
    }
}

impl Weigh for Group {
    #[inline]
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.pending.bytes() + self.consumer_bytes
    }
}
