//! The entries of a stream, in ID order.

use super::StreamId;
use super::block::{Block, BlockEntries, BlockLimits, Entry, Verdict};
use super::shelf::{Row, Shelf, Totals};
use crate::collection::Weigh;
use crate::resp::Args;
use triomphe::Arc;

/// The block being filled stands apart from the full ones. No block is empty.
#[derive(Clone, Default)]
pub struct Entries {
    pub(super) full: Shelf,
    /// Never larger than the block limit, since a clone copies it.
    tail: Option<Block>,
}

impl Entries {
    #[inline]
    fn totals(&self) -> Totals {
        self.full
            .totals
            .with(Totals::default(), self.tail.as_ref().map(Totals::of).unwrap_or_default())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.totals().len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn block_count(&self) -> usize {
        self.totals().blocks
    }

    /// The memory that holds entries, without room that is allocated but not in use.
    #[inline]
    pub fn stored_bytes(&self) -> usize {
        self.totals().stored_bytes
    }

    pub fn first_id(&self) -> Option<StreamId> {
        self.block_from(StreamId::MIN).map(Block::first_id)
    }

    pub fn last_id(&self) -> Option<StreamId> {
        self.tail.as_ref().map(Block::last_id).or_else(|| self.full.last_id())
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.full.iter().chain(&self.tail)
    }

    pub fn last(&self) -> Option<Entry<'_>> {
        self.get(self.last_id()?)
    }

    pub fn get(&self, id: StreamId) -> Option<Entry<'_>> {
        self.block_from(id)?.iter().find(|entry| entry.id >= id).filter(|entry| entry.id == id)
    }

    pub fn contains(&self, id: StreamId) -> bool {
        self.get(id).is_some()
    }

    /// The entries from `start` on, oldest first.
    #[inline]
    pub fn starting_at(&self, start: StreamId) -> impl Iterator<Item = Entry<'_>> {
        let first = self.block_from(start);
        Onward {
            all: self,
            block: first,
            rest: first.map(Block::iter).unwrap_or_default().starting_at(start),
        }
    }

    /// The entries up to `end`, newest first.
    pub fn ending_at(&self, end: StreamId) -> impl Iterator<Item = Entry<'_>> {
        let before = |id| self.full.before(id);
        let last = self.block_from(end).or(self.tail.as_ref()).or_else(|| before(end));
        // A block can only be decoded forwards.
        std::iter::successors(last, move |block| before(block.last_id())).flat_map(move |block| {
            let mut entries = Vec::with_capacity(block.len());
            entries.extend(block.iter().take_while(|entry| entry.id <= end));
            entries.into_iter().rev()
        })
    }

    /// `id` must be higher than any that is here.
    #[inline(never)]
    pub(super) fn append(&mut self, id: StreamId, fields: Args, limits: BlockLimits) {
        if let Some(tail) = &mut self.tail
            && let Some(size) = tail.size_if_room(fields, limits)
        {
            return tail.append(id, fields, size, limits);
        }
        self.start_block(id, fields, limits);
    }

    #[cold]
    fn start_block(&mut self, id: StreamId, fields: Args, limits: BlockLimits) {
        let block = Block::new(id, fields, self.tail.as_ref(), limits);
        self.seal_tail();
        if self.tail.insert(block).stored_bytes() > limits.bytes {
            self.seal_tail();
        }
    }

    fn seal_tail(&mut self) {
        let Some(mut block) = self.tail.take() else { return };
        if block.is_wasting(12) {
            block.shrink();
        }
        self.full.push(block);
    }

    pub(super) fn remove(&mut self, id: StreamId) -> bool {
        let len = self.len();
        self.sweep_block(id, |found, _| match found.cmp(&id) {
            std::cmp::Ordering::Less => Verdict::Keep,
            std::cmp::Ordering::Equal => Verdict::Remove,
            std::cmp::Ordering::Greater => Verdict::Stop,
        });
        self.len() < len
    }

    /// The first block with an entry at or after `id`.
    #[inline]
    pub(super) fn block_from(&self, id: StreamId) -> Option<&Block> {
        let full = self.full.find(id).map(|place| self.full.get(place));
        full.or(self.tail.as_ref().filter(|tail| tail.last_id() >= id))
    }

    /// The bulk of a stream that is being dropped.
    pub fn take_rows(&mut self) -> Vec<Row> {
        std::mem::take(&mut self.full).rows.into()
    }

    /// Takes out the block that [`block_from`](Self::block_from) names.
    pub(super) fn take_block(&mut self, id: StreamId) -> Option<Arc<Block>> {
        match self.full.find(id) {
            Some(place) => self.full.take(place),
            None => self.tail.take().map(Arc::new),
        }
    }

    /// [Sweeps](Block::sweep) the same block.
    pub(super) fn sweep_block(
        &mut self,
        id: StreamId,
        judge: impl FnMut(StreamId, usize) -> Verdict,
    ) {
        if let Some(place) = self.full.find(id) {
            self.full.change(place, |block| {
                block.sweep(judge);
                if block.len() > 0 && block.is_wasting(2) {
                    block.shrink();
                }
            });
        } else if let Some(tail) = &mut self.tail {
            tail.sweep(judge);
            self.tail.take_if(|tail| tail.len() == 0);
        }
    }
}

/// `flat_map` would do, but it does not inline, and this is the inner loop of every read.
struct Onward<'a> {
    all: &'a Entries,
    block: Option<&'a Block>,
    rest: BlockEntries<'a>,
}

impl<'a> Iterator for Onward<'a> {
    type Item = Entry<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Entry<'a>> {
        loop {
            if let Some(entry) = self.rest.next() {
                return Some(entry);
            }
            self.block = self.all.block_from(self.block?.last_id().next()?);
            self.rest = self.block?.iter();
        }
    }
}

impl Weigh for Entries {
    #[inline]
    fn bytes(&self) -> usize {
        self.totals().heap_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    type Model = BTreeMap<StreamId, Vec<Vec<u8>>>;

    fn words(entry: Entry) -> (StreamId, Vec<Vec<u8>>) {
        (
            entry.id,
            entry.fields().flat_map(|(name, value)| [name.to_vec(), value.to_vec()]).collect(),
        )
    }

    #[test]
    fn agrees_with_a_plain_map() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut entries, mut model) = (Entries::default(), Model::new());
        let mut last = StreamId::MIN;
        for _ in 0..20_000 {
            let probe = StreamId::new(last.ms.saturating_sub(random.u64(..40)), random.u64(..3));
            if random.u8(..5) < 2 {
                let jump =
                    StreamId::new(last.ms + 1, if random.u8(..9) == 0 { u64::MAX } else { 0 });
                last = if random.bool() { last.next().unwrap() } else { jump };
                let name = [random.u8(..20).saturating_sub(17)];
                let value = vec![random.u8(..); random.usize(..200)];
                let fields = [&name[..], &value, b"", b"x"];
                let fields = &fields[..if random.u8(..9) == 0 { 2 } else { 4 }];
                entries.append(last, fields, BlockLimits::new(7, 700));
                model.insert(last, fields.iter().map(|word| word.to_vec()).collect());
            } else {
                assert_eq!(entries.remove(probe), model.remove(&probe).is_some());
            }
            let owned = |(id, fields): (&StreamId, &Vec<Vec<u8>>)| (*id, fields.clone());
            assert!(
                entries
                    .starting_at(probe)
                    .take(9)
                    .map(words)
                    .eq(model.range(probe..).take(9).map(owned))
            );
            assert!(
                entries.ending_at(probe).take(9).map(words).eq(model
                    .range(..=probe)
                    .rev()
                    .take(9)
                    .map(owned))
            );
            assert_eq!(entries.first_id().as_ref(), model.keys().next());
            assert_eq!(entries.last_id().as_ref(), model.keys().next_back());
            assert_eq!(entries.len(), model.len());
        }
        let snapshot = entries.clone();
        assert!(model.keys().all(|&id| entries.remove(id)));
        assert!(snapshot.starting_at(StreamId::MIN).map(words).eq(model));
        assert_eq!((entries.bytes(), entries.stored_bytes(), entries.block_count()), (0, 0, 0));
    }
}
