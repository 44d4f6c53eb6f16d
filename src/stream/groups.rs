//! A stream's groups, and what they need of its entries together.

use super::{Group, StreamId};
use crate::collection::{Weigh, Weighed};
use std::collections::BTreeMap;
use std::ops::Bound;

/// In order of name.
#[derive(Clone, Default)]
pub struct Groups {
    by_name: BTreeMap<Box<[u8]>, Box<Group>>,
    bytes: usize,
}

impl Groups {
    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    pub fn get(&self, name: &[u8]) -> Option<&Group> {
        self.by_name.get(name).map(Box::as_ref)
    }

    #[inline]
    pub fn get_mut(&mut self, name: &[u8]) -> Option<Weighed<'_, Group>> {
        Some(Weighed::new(self.by_name.get_mut(name)?, &mut self.bytes))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &Group)> {
        self.by_name.iter().map(|(name, group)| (&**name, &**group))
    }

    /// Changes the groups whose names are not below `from`, until `change` returns `false`.
    pub fn change_from(&mut self, from: &[u8], mut change: impl FnMut(&[u8], &mut Group) -> bool) {
        for (name, group) in
            self.by_name.range_mut::<[u8], _>((Bound::Included(from), Bound::Unbounded))
        {
            if !change(name, &mut Weighed::new(&mut **group, &mut self.bytes)) {
                break;
            }
        }
    }

    pub fn change_all(&mut self, mut change: impl FnMut(&[u8], &mut Group)) {
        self.change_from(b"", |name, group| {
            change(name, group);
            true
        });
    }

    /// Returns `false` if the name is taken.
    pub fn create(
        &mut self,
        name: &[u8],
        last_delivered: StreamId,
        entries_read: Option<u64>,
    ) -> bool {
        if self.by_name.contains_key(name) {
            return false;
        }
        let group = Group::new(last_delivered, entries_read);
        self.bytes += name.len() + group.bytes();
        self.by_name.insert(name.into(), Box::new(group));
        true
    }

    pub fn remove(&mut self, name: &[u8]) -> Option<Box<Group>> {
        let group = self.by_name.remove(name)?;
        self.bytes -= name.len() + group.bytes();
        self.reconsider_spared();
        Some(group)
    }

    /// Makes the next trim look again at the entries that earlier ones spared.
    pub fn reconsider_spared(&mut self) {
        if let Some(any) = self.by_name.values_mut().next() {
            any.spared_below = StreamId::MIN;
        }
    }

    /// The ID up to which every group has read.
    pub(super) fn read_by_all(&self) -> StreamId {
        self.iter().map(|(_, group)| group.last_delivered).min().unwrap_or(StreamId::MAX)
    }

    /// Whether some group has yet to read or acknowledge `id`.
    pub fn need(&self, id: StreamId) -> bool {
        self.iter().any(|(_, group)| group.last_delivered < id || group.pending().get(id).is_some())
    }

    /// Whether some group has an entry from `first` to `last` pending.
    pub(super) fn hold_any(&self, first: StreamId, last: StreamId) -> bool {
        let is_held = |group: &Group| {
            group.pending().starting_at(first).next().is_some_and(|entry| entry.id() <= last)
        };
        self.iter().any(|(_, group)| is_held(group))
    }

    /// Takes `id` off every group's pending list. Returns whether it was on any.
    pub fn forget(&mut self, id: StreamId) -> bool {
        let mut found = false;
        self.change_all(|_, group| found |= group.acknowledge(id));
        found
    }
}

impl Weigh for Groups {
    fn bytes(&self) -> usize {
        self.bytes
    }
}
