//! A stream's full blocks, in ID order.
//!
//! They stand in rows, which are copied on write. So a snapshot's copy of a stream, and a trim of
//! millions of entries, each take one step for a row and not for each block.

use super::{Block, StreamId};
use std::collections::VecDeque;
use triomphe::Arc;

const BLOCKS_PER_ROW: usize = 128;

/// What some neighbouring entries come to.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub blocks: usize,
    pub len: usize,
    /// The bytes in use, which `max-bytes` counts.
    pub stored_bytes: usize,
    /// The bytes allocated.
    pub heap_bytes: usize,
}

impl Totals {
    #[inline]
    pub fn of(block: &Block) -> Self {
        Self {
            blocks: 1,
            len: block.len(),
            stored_bytes: block.stored_bytes(),
            heap_bytes: block.heap_bytes(),
        }
    }

    /// With `new` in the place of a part that was `old`.
    #[inline]
    pub fn with(self, old: Self, new: Self) -> Self {
        Self {
            blocks: self.blocks - old.blocks + new.blocks,
            len: self.len - old.len + new.len,
            stored_bytes: self.stored_bytes - old.stored_bytes + new.stored_bytes,
            heap_bytes: self.heap_bytes - old.heap_bytes + new.heap_bytes,
        }
    }
}

/// It is never empty.
#[derive(Clone, Default)]
pub struct Row {
    /// Each under its last ID, so that a search need not visit them.
    blocks: Arc<VecDeque<(StreamId, Arc<Block>)>>,
    pub last_id: StreamId,
    pub totals: Totals,
}

#[derive(Clone, Default)]
pub struct Shelf {
    pub rows: VecDeque<Row>,
    pub totals: Totals,
    /// How many entries the first block has, which each capped XADD asks.
    pub first_len: usize,
}

/// Where a block is, until the shelf changes.
#[derive(Clone, Copy)]
pub struct Place {
    row: usize,
    block: usize,
}

impl Shelf {
    pub fn last_id(&self) -> Option<StreamId> {
        self.rows.back().map(|row| row.last_id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Block> {
        self.rows.iter().flat_map(|row| row.blocks.iter()).map(|(_, block)| &**block)
    }

    /// The first block with an entry at or after `id`.
    #[inline]
    pub fn find(&self, id: StreamId) -> Option<Place> {
        self.last_id().filter(|&last_id| id <= last_id)?;
        let row = first_reaching(&self.rows, id, |row| row.last_id);
        Some(Place {
            row,
            block: first_reaching(&self.rows[row].blocks, id, |&(last_id, _)| last_id),
        })
    }

    #[inline]
    pub fn get(&self, place: Place) -> &Block {
        &self.rows[place.row].blocks[place.block].1
    }

    /// The last block that ends before `id`.
    pub fn before(&self, id: StreamId) -> Option<&Block> {
        let Place { row, block } =
            self.find(id).unwrap_or(Place { row: self.rows.len(), block: 0 });
        match block.checked_sub(1) {
            Some(block) => Some(self.get(Place { row, block })),
            None => Some(&self.rows[row.checked_sub(1)?].blocks.back()?.1),
        }
    }

    /// The row that starts with the block at `place`, if one does.
    pub fn row_at(&self, place: Place) -> Option<&Row> {
        (place.block == 0).then(|| &self.rows[place.row])
    }

    pub fn push(&mut self, block: Block) {
        if self.rows.back().is_none_or(|row| row.blocks.len() == BLOCKS_PER_ROW) {
            // Most streams never have a second row.
            self.rows.reserve_exact(usize::from(self.rows.is_empty()));
            self.rows.push_back(Row::default());
        }
        let (row, totals) = (self.rows.len() - 1, Totals::of(&block));
        Arc::make_mut(&mut self.rows[row].blocks).push_back((block.last_id(), Arc::new(block)));
        self.settle(row, Totals::default(), totals);
    }

    /// A block that `change` leaves empty is dropped.
    pub fn change(&mut self, place: Place, change: impl FnOnce(&mut Block)) {
        let (last_id, block) = &mut Arc::make_mut(&mut self.rows[place.row].blocks)[place.block];
        let old = Totals::of(block);
        change(Arc::make_mut(block));
        let new = Totals::of(block);
        *last_id = block.last_id();
        self.settle(place.row, old, new);
        if new.len == 0 {
            self.take(place);
        }
    }

    pub fn take(&mut self, place: Place) -> Option<Arc<Block>> {
        let (_, block) = Arc::make_mut(&mut self.rows[place.row].blocks).remove(place.block)?;
        self.settle(place.row, Totals::of(&block), Totals::default());
        Some(block)
    }

    pub fn take_row(&mut self, place: Place) -> Row {
        let row = std::mem::take(&mut self.rows[place.row]);
        self.rows[place.row].totals = row.totals;
        self.settle(place.row, row.totals, Totals::default());
        row
    }

    /// Brings the figures up to date, after some blocks of a row have gone from `old` to `new`.
    fn settle(&mut self, index: usize, old: Totals, new: Totals) {
        let row = &mut self.rows[index];
        (row.totals, self.totals) = (row.totals.with(old, new), self.totals.with(old, new));
        match row.blocks.back() {
            Some(&(last_id, _)) => row.last_id = last_id,
            None => _ = self.rows.remove(index),
        }
        if index == 0 {
            self.first_len = self.rows.front().map_or(0, |row| row.blocks[0].1.len());
        }
    }
}

/// The first item that ends at or after `id`, which the last must. Trims ask for the front, and
/// readers who keep up for the back.
#[inline]
fn first_reaching<T>(items: &VecDeque<T>, id: StreamId, end: impl Fn(&T) -> StreamId) -> usize {
    match items.len() - 1 {
        _ if id <= end(&items[0]) => 0,
        last if id > end(&items[last - 1]) => last,
        _ => items.partition_point(|item| end(item) < id),
    }
}
