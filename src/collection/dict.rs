//! A map from names that never pauses to rehash, and can be walked while it changes.

use crate::short;
use hashbrown::HashTable;
use std::hash::{BuildHasher, Hasher};

/// How many buckets of the old index each insertion or removal empties. A new index has room for
/// twice the entries, and an old one is at least a sixteenth full, so the move ends in time.
const BUCKETS_PER_STEP: usize = 32;

struct Slot<V> {
    hash: u64,
    name: Box<[u8]>,
    value: V,
}

/// Entries sit side by side in a vector, and a hash index holds their positions.
///
/// Removal moves the last entry into the gap, so an entry only ever moves *down*. A walk from the
/// top position to zero therefore meets every entry that exists throughout, whatever else comes and
/// goes. That makes a position a cursor for SCAN and for cron.
pub struct Dict<V> {
    slots: Vec<Slot<V>>,
    index: HashTable<usize>,
    /// The index being replaced, which is emptied into the new one a step at a time.
    old_index: HashTable<usize>,
    next_old_bucket: usize,
    hasher: ahash::RandomState,
}

impl<V> Default for Dict<V> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            index: HashTable::new(),
            old_index: HashTable::new(),
            next_old_bucket: 0,
            hasher: ahash::RandomState::new(),
        }
    }
}

impl<V> Dict<V> {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// The memory of the table itself, without what names and values point to.
    pub fn table_bytes(&self) -> usize {
        let indexes = self.index.allocation_size() + self.old_index.allocation_size();
        self.slots.capacity() * size_of::<Slot<V>>() + indexes
    }

    #[inline]
    fn hash(&self, name: &[u8]) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name);
        hasher.finish()
    }

    #[inline]
    pub fn position(&self, name: &[u8]) -> Option<usize> {
        let hash = self.hash(name);
        let is_it = |&position: &usize| short::equal(&self.slots[position].name, name);
        self.index.find(hash, is_it).or_else(|| self.old_index.find(hash, is_it)).copied()
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<&V> {
        self.position(name).map(|position| &self.slots[position].value)
    }

    #[inline]
    pub fn get_mut(&mut self, name: &[u8]) -> Option<&mut V> {
        self.position(name).map(|position| &mut self.slots[position].value)
    }

    /// The entry at `position`, which must be below [`len`](Self::len).
    pub fn at(&self, position: usize) -> (&[u8], &V) {
        let slot = &self.slots[position];
        (&slot.name, &slot.value)
    }

    /// Like [`at`](Self::at), with the value mutable.
    #[inline]
    pub fn at_mut(&mut self, position: usize) -> (&[u8], &mut V) {
        let slot = &mut self.slots[position];
        (&slot.name, &mut slot.value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &V)> {
        self.slots.iter().map(|slot| (&*slot.name, &slot.value))
    }

    /// Adds a name that is not there yet, and returns its position.
    pub fn insert_new(&mut self, name: &[u8], value: V) -> usize {
        self.maintain_index();
        let (hash, position) = (self.hash(name), self.slots.len());
        self.slots.push(Slot { hash, name: name.into(), value });
        self.index.insert_unique(hash, position, |&position| self.slots[position].hash);
        position
    }

    pub fn get_or_insert_with(&mut self, name: &[u8], make: impl FnOnce() -> V) -> &mut V {
        let position = self.position(name).unwrap_or_else(|| self.insert_new(name, make()));
        &mut self.slots[position].value
    }

    pub fn remove(&mut self, name: &[u8]) -> Option<V> {
        let position = self.position(name)?;
        let removed = self.slots.swap_remove(position);
        for index in [&mut self.index, &mut self.old_index] {
            if let Ok(entry) = index.find_entry(removed.hash, |&found| found == position) {
                entry.remove();
            }
            if let Some(moved) = self.slots.get(position)
                && let Some(entry) = index.find_mut(moved.hash, |&found| found == self.slots.len())
            {
                *entry = position;
            }
        }
        if self.slots.len() * 4 < self.slots.capacity() {
            self.slots.shrink_to(self.slots.len() * 2);
        }
        self.maintain_index();
        Some(removed.value)
    }

    /// Starts a new index when the present one is full or mostly empty, and moves a few entries.
    fn maintain_index(&mut self) {
        if self.old_index.is_empty() {
            let is_full = self.index.len() == self.index.capacity();
            let is_sparse = self.index.num_buckets() > 16 * self.len().max(1);
            if !is_full && !is_sparse {
                return;
            }
            let fresh = HashTable::with_capacity(2 * self.len() + 1);
            self.old_index = std::mem::replace(&mut self.index, fresh);
            self.next_old_bucket = 0;
        }
        for bucket in self.next_old_bucket..self.next_old_bucket + BUCKETS_PER_STEP {
            if let Ok(entry) = self.old_index.get_bucket_entry(bucket) {
                let hash_of = |&position: &usize| self.slots[position].hash;
                let (position, _) = entry.remove();
                self.index.insert_unique(hash_of(&position), position, hash_of);
            }
        }
        self.next_old_bucket += BUCKETS_PER_STEP;
        if self.old_index.is_empty() {
            self.old_index = HashTable::new();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::{HashMap, HashSet};

    #[test]
    fn agrees_with_a_plain_map_while_growing_and_shrinking() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut dict, mut model) = (Dict::default(), HashMap::new());
        for insert_percent in [90, 2, 60, 0] {
            for step in 0..60_000 {
                let name = random.u16(..5000).to_le_bytes();
                assert_eq!(dict.get(&name), model.get(&name));
                if random.u8(..100) < insert_percent {
                    *dict.get_or_insert_with(&name, || 0) = step;
                    model.insert(name, step);
                } else {
                    assert_eq!(dict.remove(&name), model.remove(&name));
                }
            }
            assert_eq!(dict.len(), model.len());
        }
        assert!(dict.table_bytes() < 1000, "{} bytes are left", dict.table_bytes());
    }

    #[test]
    fn no_insertion_moves_more_than_a_step() {
        let mut dict = Dict::default();
        for number in 0..100_000_u32 {
            let waiting = dict.old_index.len();
            let buckets = dict.index.num_buckets();
            dict.insert_new(&number.to_le_bytes(), ());
            if dict.index.num_buckets() != buckets {
                assert_eq!(waiting, 0);
                assert!(dict.index.len() <= BUCKETS_PER_STEP + 1);
            }
        }
    }

    #[test]
    fn a_downward_walk_meets_every_lasting_entry() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut dict = Dict::default();
        for number in 0..2000_u32 {
            dict.insert_new(&number.to_le_bytes(), number);
        }
        let (mut cursor, mut seen) = (dict.len(), HashSet::new());
        while cursor > 0 {
            cursor -= 1;
            seen.insert(*dict.at(cursor).1);
            dict.remove(&(random.u32(..1500) * 2 + 1).to_le_bytes());
            let odd = random.u32(..1500) * 2 + 1;
            dict.get_or_insert_with(&odd.to_le_bytes(), || odd);
            cursor = cursor.min(dict.len());
        }
        assert!((0..2000).step_by(2).all(|even| seen.contains(&even)));
    }
}
