//! A slab whose keys are never confused, although its slots are reused.

use slab::Slab;

/// A slot, and which of the slot's successive occupants is meant.
///
/// A callback may remove an event that is queued to run later in the same turn, and add another
/// that lands in the same slot. The generation keeps the first one's turn from going to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub slot: usize,
    generation: u64,
}

pub(super) struct Table<T> {
    slots: Slab<(u64, T)>,
    generation: u64,
}

impl<T> Table<T> {
    pub fn new() -> Self {
        Self { slots: Slab::new(), generation: 0 }
    }

    pub fn insert(&mut self, value: T) -> Key {
        self.generation += 1;
        Key { slot: self.slots.insert((self.generation, value)), generation: self.generation }
    }

    pub fn remove(&mut self, key: Key) -> Option<T> {
        self.get_mut(key)?;
        Some(self.slots.remove(key.slot).1)
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        let (current, value) = self.occupant(key.slot)?;
        (current == key).then_some(value)
    }

    /// Whatever is in `slot` now.
    pub fn occupant(&mut self, slot: usize) -> Option<(Key, &mut T)> {
        let (generation, value) = self.slots.get_mut(slot)?;
        Some((Key { slot, generation: *generation }, value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        self.slots.iter().map(|(slot, &(generation, ref value))| (Key { slot, generation }, value))
    }
}
