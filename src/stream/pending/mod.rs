//! The pending entries list (PEL): what a group has delivered and not yet seen acknowledged.
//!
//! It is asked for in three orders: by ID, by owner, and oldest first. An index of entries for each
//! would triple its size and its cost. So entries are kept once, in ID-ordered chunks, and the other
//! two indexes name *chunks*. A chunk is filed under an age that none of its entries exceeds, so an
//! acknowledgement can leave that index alone.

mod chunk;
mod entry;

pub use entry::{ConsumerId, Pending};

use super::StreamId;
use crate::collection::{Weigh, unshare};
use chunk::{Chunk, Indexes};
use entry::{NOBODY, Stamp};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::ops::ControlFlow;
use triomphe::Arc;

const CHUNK_LEN: usize = 128;

/// Chunks are keyed by the lowest ID that they may hold, and the first key is `0-0`.
/// Only the last chunk is ever empty: a group that keeps up would otherwise make one per delivery.
#[derive(Clone, Default)]
pub struct PendingList {
    /// Copied on write, so that a snapshot's clone of the list copies no entries.
    chunks: BTreeMap<StreamId, Arc<Chunk>>,
    indexes: Indexes,
    len: usize,
    bytes: usize,
    releases: i64,
    tie: i64,
    newest_ms: u64,
}

impl PendingList {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, id: StreamId) -> Option<Pending> {
        let (_, chunk) = self.chunks.range(..=id).next_back()?;
        chunk.search(id).ok().map(|index| chunk.entries[index])
    }

    pub fn last(&self) -> Option<&Pending> {
        self.chunks.values().rev().find_map(|chunk| chunk.entries.back())
    }

    /// The entries from `start` on, in ID order.
    pub fn starting_at(&self, start: StreamId) -> impl Iterator<Item = &Pending> {
        self.select(start, StreamId::MAX, None, 0, 0)
    }

    /// The entries from `start` to `end` that have been idle for `idle_ms`, and belong to `owner`
    /// if one is given, in ID order.
    pub fn select(
        &self,
        start: StreamId,
        end: StreamId,
        owner: Option<ConsumerId>,
        idle_ms: u64,
        now_ms: u64,
    ) -> impl Iterator<Item = &Pending> {
        let first_key = self.key_for(start);
        let all = owner.is_none().then(|| self.chunks.range(first_key..));
        let owned = owner.map(|owner| {
            let keys = self.indexes.by_owner.range((owner, first_key)..=(owner, StreamId::MAX));
            keys.filter_map(|(_, key)| self.chunks.get_key_value(key))
        });
        let newest = Stamp::idle_for(idle_ms, now_ms);
        (all.into_iter().flatten())
            .chain(owned.into_iter().flatten())
            .take_while(move |(key, _)| **key <= end)
            .filter(move |(_, chunk)| chunk.oldest.iter().flatten().any(|&oldest| oldest <= newest))
            .flat_map(move |(_, chunk)| chunk.starting_at(start))
            .take_while(move |entry| entry.id() <= end)
            .filter(move |entry| {
                ({ entry.stamp }) <= newest && owner.is_none_or(|owner| owner == { entry.owner })
            })
    }

    /// Shows `visit` the entries, longest idle first, until it breaks. Released ones come first.
    pub fn visit_oldest<B>(&mut self, visit: impl FnMut(&Pending) -> ControlFlow<B>) -> Option<B> {
        self.visit_from(Stamp::released(0), visit)
    }

    /// The entries that have no owner, in the order of their release.
    pub fn released_in_order(&self) -> Vec<StreamId> {
        let mut released: Vec<_> =
            self.select(StreamId::MIN, StreamId::MAX, Some(NOBODY), 0, 0).collect();
        released.sort_unstable_by_key(|entry| entry.stamp);
        released.into_iter().map(Pending::id).collect()
    }

    /// The earliest delivery that is still pending and has an owner.
    pub fn oldest_delivery_ms(&mut self) -> Option<u64> {
        self.visit_from(Stamp::new(0, 0), |entry| ControlFlow::Break(entry.delivered_at_ms()))?
    }

    /// A chunk is opened only when it may hold the next entry. If its bound proves out of date, it
    /// is put right, so each change to a chunk costs at most one needless look.
    fn visit_from<B>(
        &mut self,
        from: Stamp,
        mut visit: impl FnMut(&Pending) -> ControlFlow<B>,
    ) -> Option<B> {
        let mut unopened = self.indexes.by_age.range((from, StreamId::MIN)..).peekable();
        let (mut opened, mut outdated) = (BinaryHeap::new(), Vec::new());
        let result = loop {
            let next = opened.peek().map(|&Reverse((stamp, key, _))| (stamp, key));
            if let Some(&(bound, key)) =
                unopened.next_if(|&&filed| next.is_none_or(|next| filed <= next))
            {
                let oldest = self.chunks[&key].next_by_age(bound.is_delivery(), None);
                if oldest.map(|(stamp, _)| stamp) != Some(bound) {
                    outdated.push((bound, key));
                }
                opened.extend(oldest.map(|(stamp, index)| Reverse((stamp, key, index))));
            } else if let Some(Reverse((stamp, key, index))) = opened.pop() {
                let chunk = &self.chunks[&key];
                if let ControlFlow::Break(result) = visit(&chunk.entries[index]) {
                    break Some(result);
                }
                let later = chunk.next_by_age(stamp.is_delivery(), Some((stamp, index)));
                opened.extend(later.map(|(stamp, index)| Reverse((stamp, key, index))));
            } else {
                break None;
            }
        };
        for (bound, key) in outdated {
            if let Some(chunk) = self.chunks.get_mut(&key) {
                self.indexes.refile(key, Arc::make_mut(chunk), bound.is_delivery());
            }
        }
        result
    }

    /// Makes `id` pending for `owner`, and returns what it was before.
    #[inline]
    pub(super) fn assign(
        &mut self,
        id: StreamId,
        owner: ConsumerId,
        at_ms: u64,
        deliveries: i64,
    ) -> Option<Pending> {
        // The tie-breaker starts again only between two milliseconds, where that changes no order.
        if at_ms > self.newest_ms && self.tie > Stamp::MAX_TIE / 2 {
            self.tie = 0;
        }
        self.newest_ms = self.newest_ms.max(at_ms);
        self.tie = (self.tie + 1).min(Stamp::MAX_TIE);
        self.put(Pending { id, stamp: Stamp::new(at_ms, self.tie), deliveries, owner })
    }

    /// Makes `id` pending for nobody, and returns what it was before.
    pub(super) fn release(&mut self, id: StreamId, deliveries: i64) -> Option<Pending> {
        self.releases += 1;
        self.put(Pending { id, stamp: Stamp::released(self.releases), deliveries, owner: NOBODY })
    }

    #[inline]
    fn put(&mut self, entry: Pending) -> Option<Pending> {
        let Some((key, chunk)) = chunk_for(&mut self.chunks, entry.id()) else {
            self.insert_chunk(StreamId::MIN, [entry].into());
            return None;
        };
        let place = chunk.search(entry.id());
        if let (Err(index), CHUNK_LEN) = (place, chunk.entries.len()) {
            self.split(key, index, entry);
            return None;
        }
        let chunk = unshare(chunk);
        self.bytes -= chunk.bytes();
        let previous = match place {
            Ok(index) => Some(std::mem::replace(&mut chunk.entries[index], entry)),
            Err(index) => {
                chunk.entries.insert(index, entry);
                self.len += 1;
                None
            }
        };
        self.indexes.cover(key, chunk, &entry);
        if let Some(previous) = &previous {
            self.indexes.uncover(key, chunk, previous);
        }
        self.bytes += chunk.bytes();
        previous
    }

    /// Makes room for `entry` at `index` of a full chunk. A delivery in order starts a new one.
    #[cold]
    fn split(&mut self, key: StreamId, index: usize, entry: Pending) {
        if index == CHUNK_LEN && self.chunks.keys().next_back() == Some(&key) {
            let mut entries = VecDeque::with_capacity(CHUNK_LEN);
            entries.push_back(entry);
            return self.insert_chunk(entry.id(), entries);
        }
        let mut lower = self.take_chunk(key);
        let upper = lower.split_off(CHUNK_LEN / 2);
        self.insert_chunk(upper[0].id(), upper);
        self.insert_chunk(key, lower);
        self.put(entry);
    }

    #[inline]
    pub(super) fn remove(&mut self, id: StreamId) -> Option<Pending> {
        let (key, chunk) = chunk_for(&mut self.chunks, id)?;
        let index = chunk.search(id).ok()?;
        let chunk = unshare(chunk);
        self.bytes -= chunk.bytes();
        let removed = chunk
            .entries
            .remove(index)
            .inspect(|removed| self.indexes.uncover(key, chunk, removed));
        self.bytes += chunk.bytes();
        self.len -= 1;
        if matches!(chunk.entries.len(), 0 | 4 | 16) {
            self.merge_if_sparse(key);
        }
        removed
    }

    /// Folds a nearly empty chunk into the one before, so that stuck entries pin little memory.
    fn merge_if_sparse(&mut self, key: StreamId) {
        let len = self.chunks[&key].entries.len();
        let Some((&next_key, _)) = self.chunks.range(key..).nth(1) else { return };
        let (into, from) = match self.chunks.range(..key).next_back() {
            Some((&before, chunk)) if chunk.entries.len() + len <= CHUNK_LEN => (before, key),
            None if len == 0 => (key, next_key),
            _ => return,
        };
        let (mut entries, mut moved) = (self.take_chunk(into), self.take_chunk(from));
        if entries.is_empty() {
            entries = moved;
        } else {
            entries.append(&mut moved);
        }
        self.insert_chunk(into, entries);
    }

    /// Frees the chunk that an empty list keeps in reserve.
    pub(super) fn shrink(&mut self) {
        if self.len == 0 {
            *self = Self::default();
        }
    }

    fn key_for(&self, id: StreamId) -> StreamId {
        self.chunks.range(..=id).next_back().map_or(StreamId::MIN, |(&key, _)| key)
    }

    fn insert_chunk(&mut self, key: StreamId, entries: VecDeque<Pending>) {
        let mut chunk = Chunk { entries: VecDeque::new(), oldest: [None; 2], owners: Vec::new() };
        entries.iter().for_each(|entry| self.indexes.cover(key, &mut chunk, entry));
        chunk.entries = entries;
        self.len += chunk.entries.len();
        self.bytes += chunk.bytes();
        self.chunks.insert(key, Arc::new(chunk));
    }

    fn take_chunk(&mut self, key: StreamId) -> VecDeque<Pending> {
        let Some(chunk) = self.chunks.remove(&key) else { return VecDeque::new() };
        self.indexes.forget(key, &chunk);
        self.len -= chunk.entries.len();
        self.bytes -= chunk.bytes();
        Arc::unwrap_or_clone(chunk).entries
    }
}

/// Deliveries go to the last chunk, and so do the acknowledgements of a group that keeps up.
#[inline(always)]
fn chunk_for(
    chunks: &mut BTreeMap<StreamId, Arc<Chunk>>,
    id: StreamId,
) -> Option<(StreamId, &mut Arc<Chunk>)> {
    if *chunks.last_key_value()?.0 <= id {
        return chunks.last_entry().map(|last| (*last.key(), last.into_mut()));
    }
    chunks.range_mut(..=id).next_back().map(|(&key, chunk)| (key, chunk))
}

impl Weigh for PendingList {
    fn bytes(&self) -> usize {
        self.bytes
    }
}

#[cfg(test)]
mod tests;
