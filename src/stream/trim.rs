//! Removing a stream's oldest entries, for XTRIM, XADD and `stream-policy` alike.

use super::block::Verdict;
use super::shelf::{Row, Totals};
use super::{Block, Entries, Stream, StreamId};
use triomphe::Arc;

/// What a removal does about groups that still need an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum References {
    /// `KEEPREF`: the entry goes, and stays on pending lists.
    #[default]
    Keep,
    /// `DELREF`: the entry goes, from pending lists too.
    Delete,
    /// `ACKED`: the entry stays until every group has read and acknowledged it.
    Spare,
}

impl References {
    pub const ALL: [Self; 3] = [Self::Keep, Self::Delete, Self::Spare];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Keep => "KEEPREF",
            Self::Delete => "DELREF",
            Self::Spare => "ACKED",
        }
    }
}

/// What a stream may hold. The oldest entry is surplus while any bound is exceeded.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub max_len: usize,
    pub min_id: StreamId,
    pub max_bytes: usize,
}

impl Retention {
    pub const UNBOUNDED: Self =
        Self { max_len: usize::MAX, min_id: StreamId::MIN, max_bytes: usize::MAX };

    /// Whether it is plain from the totals that nothing from `start` on is surplus.
    #[inline]
    fn allows(&self, entries: &Entries, start: StreamId) -> bool {
        entries.len() <= self.max_len
            && entries.stored_bytes() <= self.max_bytes
            && start >= self.min_id
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Trim {
    pub retention: Retention,
    pub references: References,
    /// `~`: stop rather than take a block apart. As on Redis, it applies to `KEEPREF` only.
    pub approximate: bool,
    /// `LIMIT`: leave alone any block that could take the number removed past this.
    pub max_entries: usize,
    /// Stop after about this many [steps](Trimmed::steps).
    pub max_steps: usize,
}

#[derive(Default)]
pub struct Trimmed {
    pub count: usize,
    pub references: References,
    /// The highest ID removed.
    pub last_id: StreamId,
    /// The work done: one step for each block dropped whole, and for each entry looked at.
    pub steps: usize,
    /// It ran out of steps.
    pub is_unfinished: bool,
    /// What the caller may prefer not to free on the loop, and its size.
    pub garbage: (Vec<Row>, Vec<Arc<Block>>),
    pub garbage_bytes: usize,
}

impl Trimmed {
    fn count_whole(&mut self, totals: Totals, last_id: StreamId) {
        self.count += totals.len;
        self.garbage_bytes += totals.heap_bytes;
        self.last_id = last_id;
        self.steps += totals.blocks;
    }
}

impl Trim {
    #[inline]
    fn keeps_blocks_whole(&self) -> bool {
        self.approximate && self.references == References::Keep
    }

    /// Whether the totals show that there is nothing to do, as for nearly every capped XADD.
    #[inline]
    fn is_idle(&self, entries: &Entries) -> bool {
        let slack =
            if self.keeps_blocks_whole() { entries.full.first_len.saturating_sub(1) } else { 0 };
        let max_len = self.retention.max_len.saturating_add(slack);
        Retention { max_len, ..self.retention }.allows(entries, StreamId::MIN)
    }
}

impl Stream {
    /// `None` if it is plain that nothing is surplus.
    #[inline]
    pub fn trim(&mut self, trim: &Trim) -> Option<Trimmed> {
        (!trim.is_idle(&self.log.entries)).then(|| self.remove_surplus(trim))
    }

    fn remove_surplus(&mut self, trim: &Trim) -> Trimmed {
        let mut trimmed = Trimmed { references: trim.references, ..Trimmed::default() };
        if trim.references != References::Spare {
            self.trim_between(StreamId::MIN, StreamId::MAX, trim, &mut trimmed);
            return trimmed;
        }
        // Without this, each trim would step over all the unacknowledged entries again.
        let start =
            self.groups.iter().map(|(_, group)| group.spared_below).min().unwrap_or_default();
        let reached = self.trim_between(start, self.groups.read_by_all(), trim, &mut trimmed);
        self.groups.change_all(|_, group| group.spared_below = reached);
        trimmed
    }

    /// Returns an ID below which every entry from `start` on was either removed or spared.
    fn trim_between(
        &mut self,
        mut start: StreamId,
        end: StreamId,
        trim: &Trim,
        trimmed: &mut Trimmed,
    ) -> StreamId {
        let Retention { max_len, min_id, max_bytes } = trim.retention;
        let entries = &mut self.log.entries;
        loop {
            let (mut len, mut bytes) = (entries.len(), entries.stored_bytes());
            if trim.retention.allows(entries, start) {
                break;
            }
            let Some(block) = entries.block_from(start) else { break };
            let (mut last_id, totals) = (block.last_id(), Totals::of(block));
            trimmed.is_unfinished = trimmed.steps >= trim.max_steps;
            if trimmed.is_unfinished || trimmed.count + totals.len > trim.max_entries {
                break;
            }

            let can_go_whole = |totals: Totals, last_id| {
                (len - totals.len >= max_len
                    || last_id < min_id
                    || bytes - totals.stored_bytes >= max_bytes)
                    && last_id <= end
                    && trimmed.count + totals.len <= trim.max_entries
                    && (trim.references == References::Keep
                        || !self.groups.hold_any(block.first_id(), last_id))
            };
            if let Some(place) = entries.full.find(start)
                && entries
                    .full
                    .row_at(place)
                    .is_some_and(|row| can_go_whole(row.totals, row.last_id))
            {
                let row = entries.full.take_row(place);
                last_id = row.last_id;
                trimmed.count_whole(row.totals, last_id);
                trimmed.garbage.0.push(row);
            } else if can_go_whole(totals, last_id) {
                trimmed.count_whole(totals, last_id);
                trimmed.garbage.1.extend(entries.take_block(start));
            } else if trim.keeps_blocks_whole() {
                break;
            } else {
                let mut stopped_at = None;
                entries.sweep_block(start, |id, size| {
                    trimmed.steps += 1;
                    if id > end || (len <= max_len && bytes <= max_bytes && id >= min_id) {
                        stopped_at = Some(id);
                        return Verdict::Stop;
                    }
                    match trim.references {
                        References::Keep => {}
                        References::Delete => drop(self.groups.forget(id)),
                        References::Spare if self.groups.need(id) => return Verdict::Keep,
                        References::Spare => {}
                    }
                    (len, bytes) = (len - 1, bytes - size);
                    trimmed.count += 1;
                    trimmed.last_id = id;
                    Verdict::Remove
                });
                if let Some(id) = stopped_at {
                    return id;
                }
            }
            let Some(next) = last_id.next() else { break };
            start = next;
        }
        start
    }
}
