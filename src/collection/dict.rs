//! A map from names that never pauses to rehash, and can be walked while it changes.

use super::Text;
use super::paged::Paged;
use crate::short;
use hashbrown::HashTable;
use std::hash::{BuildHasher, Hasher};

/// How many buckets of the old index each insertion or removal empties. A new index has room for
/// twice the entries, and an old one is at least a sixteenth full, so the move ends in time.
const BUCKETS_PER_STEP: usize = 32;

pub const FETCHED_AT_ONCE: usize = 16;

#[derive(Clone)]
struct Slot<V> {
    name: Text,
    value: V,
}

/// Entries sit side by side, and a hash index holds their positions. As on Redis, there can be 2^32.
///
/// Removal moves the last entry into the gap, so an entry only ever moves *down*. A walk from the
/// top position to zero therefore meets every entry that exists throughout, whatever else comes and
/// goes. That makes a position a cursor for SCAN and for cron.
#[derive(Clone)]
pub struct Dict<V> {
    slots: Paged<Slot<V>>,
    index: HashTable<u32>,
    /// The index being replaced, which is emptied into the new one a step at a time.
    old_index: HashTable<u32>,
    next_old_bucket: usize,
    name_bytes: usize,
    hasher: ahash::RandomState,
}

impl<V> Default for Dict<V> {
    fn default() -> Self {
        Self {
            slots: Paged::default(),
            index: HashTable::new(),
            old_index: HashTable::new(),
            next_old_bucket: 0,
            name_bytes: 0,
            hasher: ahash::RandomState::new(),
        }
    }
}

impl<V: Clone> Dict<V> {
    /// What an entry takes, without what its name and value point to.
    pub const ENTRY_BYTES: usize = size_of::<Slot<V>>() + 8;

    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory of the table and the names, without what the values point to.
    pub fn table_bytes(&self) -> usize {
        let indexes = self.index.allocation_size() + self.old_index.allocation_size();
        self.slots.heap_bytes() + self.name_bytes + indexes
    }

    #[inline(always)]
    pub fn position(&self, name: &[u8]) -> Option<usize> {
        self.find(name).map(|(position, _)| position)
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<&V> {
        self.find(name).map(|(_, value)| value)
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<(usize, &V)> {
        let hash = hash(&self.hasher, name);
        self.find_in(&self.index, hash, name)
            .or_else(|| (!self.old_index.is_empty()).then(|| self.find_unmoved(hash, name))?)
    }

    #[inline(never)]
    fn find_unmoved(&self, hash: u64, name: &[u8]) -> Option<(usize, &V)> {
        self.find_in(&self.old_index, hash, name)
    }

    #[inline(always)]
    fn find_in(&self, index: &HashTable<u32>, hash: u64, name: &[u8]) -> Option<(usize, &V)> {
        for &position in index.iter_hash(hash) {
            let slot = self.slots.get(position as usize);
            if short::equal(&slot.name, name) {
                return Some((position as usize, &slot.value));
            }
        }
        None
    }

    #[inline]
    pub fn outgrows_cache(&self) -> bool {
        self.len() > 4096
    }

    /// The values that the first few names probably have. One step is taken for all of them before
    /// the next, with nothing that waits on a result, so that the processor can work on all at once.
    #[inline]
    pub fn fetch(&self, names: &[&[u8]]) -> [Option<&V>; FETCHED_AT_ONCE] {
        let mut hashes = [None; FETCHED_AT_ONCE];
        hashes
            .iter_mut()
            .zip(names)
            .for_each(|(slot, name)| *slot = Some(hash(&self.hasher, name)));
        let positions = hashes.map(|hash| self.index.find(hash?, |_| true));
        let slots = positions.map(|position| Some(self.slots.get(*position? as usize)));
        for slot in slots.iter().flatten() {
            std::hint::black_box(matches!(slot.name, Text::Inline(..)));
        }
        slots.map(|slot| slot.map(|slot| &slot.value))
    }

    /// The same for its effect alone, where it has any.
    pub fn prefetch<'a, N: AsRef<[&'a [u8]]>>(&self, names: impl FnOnce() -> N) {
        if self.outgrows_cache() {
            self.fetch(names().as_ref());
        }
    }

    #[inline]
    pub fn get_mut(&mut self, name: &[u8]) -> Option<&mut V> {
        self.position(name).map(|position| self.at_mut(position).1)
    }

    /// The entry at `position`, which must be below [`len`](Self::len).
    #[inline]
    pub fn at(&self, position: usize) -> (&[u8], &V) {
        let slot = self.slots.get(position);
        (&slot.name, &slot.value)
    }

    /// Like [`at`](Self::at), with the value mutable.
    #[inline(always)]
    pub fn at_mut(&mut self, position: usize) -> (&[u8], &mut V) {
        let slot = self.slots.get_mut(position);
        (&slot.name, &mut slot.value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &V)> {
        (0..self.len()).map(|position| self.at(position))
    }

    /// A copy for a snapshot, which shares the entries. It can be walked, but it finds no name.
    pub fn without_index(&self) -> Self {
        Self { slots: self.slots.clone(), ..Self::default() }
    }

    /// Adds a name that is not there yet, and returns its position.
    pub fn insert_new(&mut self, name: &[u8], value: V) -> usize {
        self.maintain_index();
        let (position, slot) = (self.len(), Slot { name: Text::new(name), value });
        self.name_bytes += slot.name.heap_bytes();
        self.slots.push(slot);
        self.enter(position as u32, hash(&self.hasher, name));
        position
    }

    #[inline]
    fn enter(&mut self, position: u32, name_hash: u64) {
        self.index.insert_unique(name_hash, position, |&position| {
            hash(&self.hasher, &self.slots.get(position as usize).name)
        });
    }

    pub fn get_or_insert_with(&mut self, name: &[u8], make: impl FnOnce() -> V) -> &mut V {
        let position = self.position(name).unwrap_or_else(|| self.insert_new(name, make()));
        self.at_mut(position).1
    }

    pub fn remove(&mut self, name: &[u8]) -> Option<V> {
        self.position(name).map(|position| self.remove_at(position))
    }

    pub fn remove_at(&mut self, position: usize) -> V {
        let last = self.len() - 1;
        let [hash, last_hash] = [position, last].map(|at| hash(&self.hasher, self.at(at).0));
        for index in [&mut self.index, &mut self.old_index] {
            if let Ok(entry) = index.find_entry(hash, |&found| found as usize == position) {
                entry.remove();
            }
            if let Some(entry) = index.find_mut(last_hash, |&found| found as usize == last) {
                *entry = position as u32;
            }
        }
        let removed = self.slots.swap_remove(position);
        self.name_bytes -= removed.name.heap_bytes();
        self.maintain_index();
        removed.value
    }

    /// Starts a new index when the present one is full or mostly empty, and moves a few entries.
    #[inline]
    fn maintain_index(&mut self) {
        if self.old_index.is_empty() {
            let is_full = self.index.len() == self.index.capacity();
            let is_sparse = self.index.num_buckets() > 16 * self.len().max(1);
            if !is_full && !is_sparse {
                return;
            }
            let fresh = HashTable::with_capacity(2 * self.len() + usize::from(self.is_empty()));
            self.old_index = std::mem::replace(&mut self.index, fresh);
            self.next_old_bucket = 0;
        }
        self.move_some_entries();
    }

    fn move_some_entries(&mut self) {
        for bucket in self.next_old_bucket..self.next_old_bucket + BUCKETS_PER_STEP {
            if let Ok(entry) = self.old_index.get_bucket_entry(bucket) {
                let (position, _) = entry.remove();
                self.enter(position, hash(&self.hasher, self.at(position as usize).0));
            }
        }
        self.next_old_bucket += BUCKETS_PER_STEP;
        if self.old_index.is_empty() {
            self.old_index = HashTable::new();
        }
    }
}

#[inline(always)]
fn hash(hasher: &ahash::RandomState, name: &[u8]) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(name);
    hasher.finish()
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
