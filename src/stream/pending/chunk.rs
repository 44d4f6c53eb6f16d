//! A run of pending entries, and the indexes that lead to it.

use super::entry::{ConsumerId, Pending, Stamp};
use crate::stream::StreamId;
use std::collections::{BTreeSet, VecDeque};

pub(super) struct Chunk {
    pub entries: VecDeque<Pending>,
    /// No released entry here is older than the first, and no delivered one than the second.
    pub oldest: [Option<Stamp>; 2],
    /// Who owns entries here, and how many.
    pub owners: Vec<(ConsumerId, u32)>,
}

impl Chunk {
    #[inline(always)]
    pub fn search(&self, id: StreamId) -> Result<usize, usize> {
        // Deliveries come at the back and most acknowledgements at the front.
        match (self.entries.front(), self.entries.back()) {
            (Some(front), _) if front.id() == id => Ok(0),
            (_, Some(back)) if back.id() < id => Err(self.entries.len()),
            _ => self.entries.binary_search_by_key(&id, Pending::id),
        }
    }

    pub fn starting_at(&self, id: StreamId) -> impl Iterator<Item = &Pending> {
        self.entries.range(self.search(id).unwrap_or_else(|later| later)..)
    }

    /// The stamp and index of the oldest delivered entry, or released one, that comes after `after`.
    pub fn next_by_age(
        &self,
        is_delivery: bool,
        after: Option<(Stamp, usize)>,
    ) -> Option<(Stamp, usize)> {
        let all = self.entries.iter().map(|entry| entry.stamp).zip(0..);
        all.filter(|&place| place.0.is_delivery() == is_delivery && Some(place) > after).min()
    }

    pub fn bytes(&self) -> usize {
        const TREE_BYTES: usize = 200;
        const BYTES_PER_OWNER: usize = 48;
        TREE_BYTES
            + self.entries.capacity() * size_of::<Pending>()
            + self.owners.len() * BYTES_PER_OWNER
    }
}

/// A copy keeps the spare room, so that it weighs what its original was counted at.
impl Clone for Chunk {
    fn clone(&self) -> Self {
        let mut entries = VecDeque::with_capacity(self.entries.capacity());
        entries.extend(&self.entries);
        Self { entries, oldest: self.oldest, owners: self.owners.clone() }
    }
}

/// The keys of chunks, under each of their [`oldest`](Chunk::oldest) and [`owners`](Chunk::owners).
#[derive(Clone, Default)]
pub(super) struct Indexes {
    pub by_age: BTreeSet<(Stamp, StreamId)>,
    pub by_owner: BTreeSet<(ConsumerId, StreamId)>,
}

impl Indexes {
    /// Makes sure that a search for `entry` leads to the chunk at `key`.
    #[inline(always)]
    pub fn cover(&mut self, key: StreamId, chunk: &mut Chunk, entry: &Pending) {
        let Pending { stamp, owner, .. } = *entry;
        let oldest = &mut chunk.oldest[usize::from(stamp.is_delivery())];
        if oldest.is_none_or(|oldest| stamp < oldest) {
            if let Some(outdone) = oldest.replace(stamp) {
                self.by_age.remove(&(outdone, key));
            }
            self.by_age.insert((stamp, key));
        }
        match chunk.owners.iter_mut().rfind(|(known, _)| *known == owner) {
            Some((_, count)) => *count += 1,
            None => {
                chunk.owners.push((owner, 1));
                self.by_owner.insert((owner, key));
            }
        }
    }

    /// Files a chunk under the true age of its oldest delivered entry, or released one.
    pub fn refile(&mut self, key: StreamId, chunk: &mut Chunk, is_delivery: bool) {
        let oldest = chunk.next_by_age(is_delivery, None).map(|(stamp, _)| stamp);
        if let Some(outdated) =
            std::mem::replace(&mut chunk.oldest[usize::from(is_delivery)], oldest)
        {
            self.by_age.remove(&(outdated, key));
        }
        self.by_age.extend(oldest.map(|stamp| (stamp, key)));
    }

    /// For an entry that has left the chunk at `key`. Its age may still lead there.
    #[inline(always)]
    pub fn uncover(&mut self, key: StreamId, chunk: &mut Chunk, &Pending { owner, .. }: &Pending) {
        let Some(index) = chunk.owners.iter().position(|(known, _)| *known == owner) else {
            return;
        };
        chunk.owners[index].1 -= 1;
        if chunk.owners[index].1 == 0 {
            chunk.owners.swap_remove(index);
            self.by_owner.remove(&(owner, key));
        }
    }

    pub fn forget(&mut self, key: StreamId, chunk: &Chunk) {
        for &oldest in chunk.oldest.iter().flatten() {
            self.by_age.remove(&(oldest, key));
        }
        for &(owner, _) in &chunk.owners {
            self.by_owner.remove(&(owner, key));
        }
    }
}
