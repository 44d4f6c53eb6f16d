//! A stream's entries together with its history: what was added and deleted before.

use super::{BlockLimits, Entries, StreamId};
use crate::resp::Args;

#[derive(Clone, Default)]
pub struct Log {
    pub entries: Entries,
    /// The highest ID ever given out. It outlives its entry, so that IDs never repeat.
    pub last_id: StreamId,
    /// The highest ID deleted by name. Trimming does not count.
    pub max_deleted_id: StreamId,
    pub entries_added: u64,
}

/// How much of a new entry's ID the client has chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewId {
    /// `*`
    Auto,
    /// `ms-*`
    AutoSeq {
        ms: u64,
    },
    Exact(StreamId),
}

#[derive(Debug, PartialEq, Eq)]
pub enum NewIdError {
    /// The stream has reached the highest possible ID.
    Exhausted,
    NotAboveLast,
}

impl Log {
    /// The ID that an entry added now would get. It rises even if the clock has gone back.
    #[inline(always)]
    pub fn resolve(&self, wanted: NewId, now_ms: u64) -> Result<StreamId, NewIdError> {
        let lowest = self.last_id.next().ok_or(NewIdError::Exhausted)?;
        let id = match wanted {
            NewId::Auto => lowest.max(StreamId::new(now_ms, 0)),
            NewId::AutoSeq { ms } if ms == lowest.ms => lowest,
            NewId::AutoSeq { ms } => StreamId::new(ms, 0),
            NewId::Exact(id) => id,
        };
        if id >= lowest { Ok(id) } else { Err(NewIdError::NotAboveLast) }
    }

    /// `id` must come from [`resolve`](Self::resolve).
    #[inline(always)]
    pub fn append(&mut self, id: StreamId, fields: Args, limits: BlockLimits) {
        self.entries.append(id, fields, limits);
        self.last_id = id;
        self.entries_added = count_one_more(self.entries_added);
    }

    pub fn delete(&mut self, id: StreamId) -> bool {
        let existed = self.entries.remove(id);
        if existed {
            self.max_deleted_id = self.max_deleted_id.max(id);
        }
        existed
    }

    /// The first entry's ID, or `0-0` if there is none.
    pub fn first_id(&self) -> StreamId {
        self.entries.first_id().unwrap_or_default()
    }

    /// Whether a deletion may have left a gap at `id` or after it. Counting entries while reading
    /// across a gap gives less than the number that were added.
    pub(super) fn has_gap_from(&self, id: StreamId) -> bool {
        !self.entries.is_empty()
            && self.max_deleted_id != StreamId::MIN
            && id <= self.max_deleted_id
    }

    /// How many entries were ever added up to `id`, where that follows from the counters alone:
    /// at the end of the log, and at its start if it has no gaps.
    pub(super) fn added_up_to(&self, id: StreamId) -> Option<u64> {
        let is_at_end = id == self.last_id || (self.entries.is_empty() && id < self.last_id);
        let gone = self.entries_added.saturating_sub(self.entries.len() as u64);
        if self.entries_added == 0 || (self.entries.is_empty() && is_at_end) {
            Some(self.entries_added)
        } else if id != StreamId::MIN && id < self.max_deleted_id {
            None
        } else if is_at_end {
            Some(self.entries_added)
        } else {
            let first = self.entries.first_id().filter(|&first| self.max_deleted_id < first)?;
            (id <= first).then_some(gone + u64::from(id == first))
        }
    }
}

/// Counters stop at the highest number that the protocol can carry, which XSETID can set them to.
#[inline]
pub(super) fn count_one_more(count: u64) -> u64 {
    (count + 1).min(i64::MAX as u64)
}
