//! The entries of a stream, in ID order.

use super::StreamId;
use super::block::{Block, BlockEntries, BlockLimits, Entry, Verdict};
use crate::collection::Weigh;
use crate::resp::Args;
use imbl::OrdMap;
use std::sync::Arc;

/// Full blocks sit in a tree under their last ID, so a lookup or a removal anywhere is logarithmic.
/// The block being filled stands apart, and a short stream has no tree at all. No block is empty.
///
/// The tree and its blocks are copied on write. So a clone, which is what a snapshot takes, costs
/// the same for ten entries as for ten million.
#[derive(Clone, Default)]
pub struct Entries {
    full: OrdMap<StreamId, Arc<Block>>,
    /// Never larger than the block limit, since a clone copies it.
    tail: Option<Block>,
    totals: Totals,
}

#[derive(Clone, Default)]
struct Totals {
    len: usize,
    stored_bytes: usize,
    heap_bytes: usize,
}

impl Totals {
    #[inline]
    fn add(&mut self, block: &Block) {
        self.len += block.len();
        self.stored_bytes += block.stored_bytes();
        self.heap_bytes += block.heap_bytes();
    }

    #[inline]
    fn subtract(&mut self, block: &Block) {
        self.len -= block.len();
        self.stored_bytes -= block.stored_bytes();
        self.heap_bytes -= block.heap_bytes();
    }

    #[inline]
    fn change<R>(&mut self, block: &mut Block, change: impl FnOnce(&mut Block) -> R) -> R {
        self.subtract(block);
        let result = change(block);
        self.add(block);
        result
    }
}

impl Entries {
    pub fn len(&self) -> usize {
        self.totals.len
    }

    pub fn is_empty(&self) -> bool {
        self.totals.len == 0
    }

    pub fn block_count(&self) -> usize {
        self.full.len() + usize::from(self.tail.is_some())
    }

    /// The memory that holds entries, without room that is allocated but not in use.
    pub fn stored_bytes(&self) -> usize {
        self.totals.stored_bytes
    }

    pub fn first_id(&self) -> Option<StreamId> {
        self.block_from(StreamId::MIN).map(Block::first_id)
    }

    pub fn last_id(&self) -> Option<StreamId> {
        self.tail
            .as_ref()
            .map(Block::last_id)
            .or_else(|| self.full.get_max().map(|&(last_id, _)| last_id))
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.full.values().map(Arc::as_ref).chain(&self.tail)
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
        let before = |id: StreamId| Some(&**self.full.get_prev(&id.previous()?)?.1);
        let last = self.block_from(end).or(self.tail.as_ref()).or_else(|| before(end));
        // A block can only be decoded forwards.
        std::iter::successors(last, move |block| before(block.last_id())).flat_map(move |block| {
            let mut entries = Vec::with_capacity(block.len());
            entries.extend(block.iter().take_while(|entry| entry.id <= end));
            entries.into_iter().rev()
        })
    }

    /// `id` must be higher than any that is here.
    #[inline]
    pub(super) fn append(&mut self, id: StreamId, fields: Args, limits: BlockLimits) {
        match self.tail.as_mut().and_then(|tail| Some((tail.size_if_room(fields, limits)?, tail))) {
            Some((size, tail)) => {
                self.totals.change(tail, |tail| tail.append(id, fields, size, limits))
            }
            None => self.start_block(id, fields, limits),
        }
    }

    fn start_block(&mut self, id: StreamId, fields: Args, limits: BlockLimits) {
        let block = Block::new(id, fields, self.tail.as_ref(), limits);
        self.totals.add(&block);
        self.seal_tail();
        if self.tail.insert(block).stored_bytes() > limits.bytes {
            self.seal_tail();
        }
    }

    fn seal_tail(&mut self) {
        let Some(mut block) = self.tail.take() else { return };
        if block.is_wasting(12) {
            self.totals.change(&mut block, Block::shrink);
        }
        self.full.insert(block.last_id(), Arc::new(block));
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
        let full = self.full.get_next(&id).map(|(_, block)| &**block);
        full.or(self.tail.as_ref().filter(|tail| tail.last_id() >= id))
    }

    /// Takes out the block that ends with `last_id`.
    pub(super) fn take_block(&mut self, last_id: StreamId) -> Option<Arc<Block>> {
        let tail = self.tail.take_if(|tail| tail.last_id() == last_id);
        tail.map(Arc::new)
            .or_else(|| self.full.remove(&last_id))
            .inspect(|block| self.totals.subtract(block))
    }

    /// [Sweeps](Block::sweep) the block that [`block_from`](Self::block_from) names.
    pub(super) fn sweep_block(
        &mut self,
        id: StreamId,
        judge: impl FnMut(StreamId, usize) -> Verdict,
    ) {
        let Some((&key, block)) = self.full.get_next_mut(&id) else {
            if let Some(tail) = &mut self.tail {
                self.totals.change(tail, |tail| tail.sweep(judge));
            }
            if let Some(emptied) = self.tail.take_if(|tail| tail.len() == 0) {
                self.totals.subtract(&emptied);
            }
            return;
        };
        self.totals.change(Arc::make_mut(block), |block| {
            block.sweep(judge);
            if block.is_wasting(2) {
                block.shrink();
            }
        });
        if (block.len() == 0 || block.last_id() != key)
            && let Some(block) = self.take_block(key)
            && block.len() > 0
        {
            self.totals.add(&block);
            self.full.insert(block.last_id(), block);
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
    fn bytes(&self) -> usize {
        self.totals.heap_bytes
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
