//! What follows a change to a key: watchers, waiters and listeners for events are told.

use super::{Call, Result};
use crate::config::EventClass;
use crate::resp::Args;
use crate::state::{Record, Type, Value};

impl Call<'_> {
    #[inline(always)]
    pub(super) fn notify(&self, key: &[u8], class: EventClass, event: &'static str) {
        self.state.keyspace.events.add(self.db, key, class, event);
    }

    /// For a key that has come, gone or grown, which may matter to those who wait for it.
    #[inline(always)]
    pub(super) fn changed(&mut self, key: &[u8], class: EventClass, event: &'static str) {
        self.state.touch(self.db, key);
        self.notify(key, class, event);
    }

    /// For any other change.
    #[inline]
    pub(super) fn altered(&mut self, key: &[u8], class: EventClass, event: &'static str) {
        self.state.spoil_watches(self.db, key);
        self.notify(key, class, event);
    }

    /// For a collection that has lost members. With none `left`, its key goes too.
    #[inline]
    pub(super) fn shrank(
        &mut self,
        key: &[u8],
        left: usize,
        class: EventClass,
        event: &'static str,
    ) {
        self.altered(key, class, event);
        if left == 0 {
            self.delete(key);
        }
    }

    /// Runs `key member...`, and replies with how many of the members were there to remove.
    #[inline]
    pub(super) fn remove_members<T: Type>(
        &mut self,
        args: Args,
        remove: impl Fn(&mut T, &[u8]) -> bool,
        len: impl Fn(&T) -> usize,
        (class, event): (EventClass, &'static str),
    ) -> Result {
        let (removed, left) =
            self.state.keyspace.edit::<T>(self.db, args[1])?.map_or((0, 0), |mut found| {
                (args[2..].iter().filter(|member| remove(&mut found, member)).count(), len(&found))
            });
        if removed > 0 {
            self.shrank(args[1], left, class, event);
            self.journal(args);
        }
        self.count(removed)
    }

    /// Returns whether the key existed. The caller journals the deletion.
    pub(super) fn delete(&mut self, key: &[u8]) -> bool {
        let existed = self.state.delete(self.db, key);
        if existed {
            self.notify(key, EventClass::Generic, "del");
        }
        existed
    }

    /// Puts a result in place of whatever `key` holds, or deletes the key if there is no result.
    /// Returns whether anything changed.
    pub(super) fn store(
        &mut self,
        key: &[u8],
        result: Option<Value>,
        class: EventClass,
        event: &'static str,
    ) -> bool {
        let Some(value) = result.filter(|value| !value.is_void()) else { return self.delete(key) };
        let position = self.state.keyspace[self.db].records().position(key);
        self.state.put(self.db, key, position, Record::new(value, None));
        self.changed(key, class, event);
        true
    }
}
