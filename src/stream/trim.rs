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
    pub rows: Vec<Row>,
    pub blocks: Vec<Arc<Block>>,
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
                trimmed.rows.push(row);
            } else if can_go_whole(totals, last_id) {
                trimmed.count_whole(totals, last_id);
                trimmed.blocks.extend(entries.take_block(start));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::{BlockLimits, Claim, Deliveries, IdempotencyLimits};

    /// With two entries to a block, a row is 256 entries.
    #[test]
    fn a_trim_across_rows_removes_what_one_by_single_entries_would() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..300 {
            let mut stream = Stream::new(IdempotencyLimits::USUAL);
            let ids: Vec<_> = (1..random.u64(2..1500)).map(|ms| StreamId::new(ms, 0)).collect();
            ids.iter().for_each(|&id| stream.log.append(id, &[b"f", b"v"], BlockLimits::new(2, 0)));
            let [read_to, stuck, min_id] = [(); 3].map(|()| *random.choice(&ids).unwrap());
            stream.groups.create(b"g", read_to, None);
            stream.groups.change_all(|_, group| {
                let claim = Claim {
                    consumer: group.add_consumer(b"c", 0),
                    at_ms: 0,
                    deliveries: Deliveries::Keep,
                };
                group.claim(stuck, claim);
            });
            let retention = match random.bool() {
                true => Retention { max_len: random.usize(..=ids.len()), ..Retention::UNBOUNDED },
                false => Retention { min_id, ..Retention::UNBOUNDED },
            };
            let (references, approximate) =
                (*random.choice(&References::ALL).unwrap(), random.bool());
            let trim = Trim {
                retention,
                references,
                approximate,
                max_entries: usize::MAX,
                max_steps: usize::MAX,
            };

            let (mut expected, mut len) = (ids.clone(), ids.len());
            expected.retain(|&id| {
                let is_spared = references == References::Spare && (id == stuck || id > read_to);
                let is_kept = is_spared || (len <= retention.max_len && id >= retention.min_id);
                len -= usize::from(!is_kept);
                is_kept
            });
            if trim.keeps_blocks_whole() && len > 0 {
                expected = ids[(ids.len() - len) / 2 * 2..].into();
            }
            let before = stream.clone();
            let count = stream.trim(&trim).map_or(0, |trimmed| trimmed.count);
            let left = |stream: &Stream| -> Vec<_> {
                stream.log.entries.starting_at(StreamId::MIN).map(|entry| entry.id).collect()
            };
            assert_eq!(
                (count, stream.log.entries.len()),
                (ids.len() - expected.len(), expected.len())
            );
            assert_eq!((left(&stream), left(&before)), (expected.clone(), ids));
            let is_forgotten = references == References::Delete && !expected.contains(&stuck);
            assert_eq!(stream.groups.hold_any(stuck, stuck), !is_forgotten);
        }
    }
}
