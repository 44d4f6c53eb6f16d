//! A run of neighbouring entries, packed into one allocation.
//!
//! ```text
//! block  = count name* entry*       the field names of its first entry, stored once
//! entry  = ms seq size body         ms and seq are offsets from the block's base ID
//! body   = value*                   if it has the block's names (size is even)
//!        | count (name value)*      if it has its own (size is odd)
//! ```
//!
//! Numbers are varints, and names and values have their length in front. No entry depends on the
//! one before, so removing one closes the gap and leaves no tombstone for readers to step over.

use super::StreamId;
use super::varint::{put_string, put_varint, string_bytes, take_string, take_varint, varint_bytes};
use crate::resp::Args;
use crate::short;

/// When a block counts as full: `stream-node-max-entries` and `stream-node-max-bytes`.
#[derive(Clone, Copy)]
pub struct BlockLimits {
    entries: usize,
    pub(super) bytes: usize,
}

impl BlockLimits {
    /// Zero means no limit, but a block is searched from its start, so its size always has one.
    #[inline]
    pub fn new(entries: usize, bytes: usize) -> Self {
        const MAX_BYTES: usize = 1 << 20;
        Self {
            entries: if entries == 0 { usize::MAX } else { entries },
            bytes: if bytes == 0 { MAX_BYTES } else { bytes.min(MAX_BYTES) },
        }
    }
}

/// What to do with an entry during a [sweep](Block::sweep).
pub(super) enum Verdict {
    Remove,
    Keep,
    /// Keep this entry and all that follow.
    Stop,
}

pub struct Block {
    data: Vec<u8>,
    base: StreamId,
    last: StreamId,
    names_end: usize,
    /// Where the first entry is. Removal from the front, the usual kind, only moves this.
    start: usize,
    len: usize,
}

/// The most that an entry's three varints can take.
const MAX_HEADER_BYTES: usize = 30;

impl Block {
    /// A block of one entry. Streams are regular, so it expects to end up as big as `previous`.
    pub(super) fn new(
        id: StreamId,
        fields: Args,
        previous: Option<&Self>,
        limits: BlockLimits,
    ) -> Self {
        let expected = previous.map_or(0, |block| block.data.len() + block.data.len() / 32);
        let needed = string_bytes(fields.iter()) + MAX_HEADER_BYTES;
        let mut data = Vec::with_capacity(expected.min(limits.bytes).max(needed));
        put_varint(&mut data, fields.len() as u64 / 2);
        fields.iter().step_by(2).for_each(|name| put_string(&mut data, name));
        let names_end = data.len();
        let mut block = Self { data, base: id, last: id, names_end, start: names_end, len: 0 };
        block.put_entry(id, fields, block.body_size(fields));
        block
    }

    /// The size that an entry would have here, unless the block is too full for it.
    #[inline(always)]
    pub(super) fn size_if_room(&self, fields: Args, limits: BlockLimits) -> Option<BodySize> {
        let size = self.body_size(fields);
        (self.len < limits.entries && self.bytes_with(size) <= limits.bytes).then_some(size)
    }

    #[inline]
    fn bytes_with(&self, size: BodySize) -> usize {
        self.data.len() + size.bytes() + MAX_HEADER_BYTES / 4
    }

    /// Adds an entry that there is [room](Self::size_if_room) for, with a higher ID than the last.
    #[inline(always)]
    pub(super) fn append(
        &mut self,
        id: StreamId,
        fields: Args,
        size: BodySize,
        limits: BlockLimits,
    ) {
        if self.bytes_with(size) > self.data.capacity() {
            let doubled = (self.data.capacity() * 2).clamp(self.bytes_with(size), limits.bytes);
            self.data.reserve_exact(doubled - self.data.len());
        }
        self.put_entry(id, fields, size);
    }

    #[inline(always)]
    fn body_size(&self, fields: Args) -> BodySize {
        let (pairs, _) = fields.as_chunks::<2>();
        let mut names = &self.data[..self.names_end];
        let mut has_our_names = take_varint(&mut names) == pairs.len() as u64;
        let mut value_bytes = 0;
        for [name, value] in pairs {
            has_our_names = has_our_names && short::equal(take_string(&mut names), name);
            value_bytes += varint_bytes(value.len()) + value.len();
        }
        if has_our_names {
            BodySize(value_bytes << 1)
        } else {
            BodySize((varint_bytes(pairs.len()) + string_bytes(fields.iter())) << 1 | 1)
        }
    }

    #[inline(always)]
    fn put_entry(&mut self, id: StreamId, fields: Args, size: BodySize) {
        let data = &mut self.data;
        put_varint(data, id.ms - self.base.ms);
        put_varint(data, if id.ms == self.base.ms { id.seq - self.base.seq } else { id.seq });
        put_varint(data, size.0 as u64);
        if size.has_own_names() {
            put_varint(data, fields.len() as u64 / 2);
        }
        for [name, value] in fields.as_chunks().0 {
            if size.has_own_names() {
                put_string(data, name);
            }
            put_string(data, value);
        }
        self.last = id;
        self.len += 1;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub(super) fn first_id(&self) -> StreamId {
        self.iter().next().map_or(self.last, |entry| entry.id)
    }

    pub(super) fn last_id(&self) -> StreamId {
        self.last
    }

    /// The bytes in use, which `max-bytes` counts.
    pub(super) fn stored_bytes(&self) -> usize {
        Self::OVERHEAD + self.names_end + self.data.len() - self.start
    }

    /// The bytes allocated.
    pub fn heap_bytes(&self) -> usize {
        Self::OVERHEAD + self.data.capacity()
    }

    /// The block with its reference count, and its place on the shelf.
    const OVERHEAD: usize = size_of::<(Self, usize)>() + size_of::<(StreamId, usize)>();

    #[inline]
    pub fn iter(&self) -> BlockEntries<'_> {
        BlockEntries {
            base: self.base,
            names: &self.data[..self.names_end],
            rest: &self.data[self.start..],
        }
    }

    /// Shows `judge` each entry's ID and size in turn, and removes those that it condemns.
    pub(super) fn sweep(&mut self, mut judge: impl FnMut(StreamId, usize) -> Verdict) {
        let (mut read, mut kept_end) = (self.start, self.start);
        let mut last_kept = self.last;
        loop {
            let mut entries = BlockEntries { rest: &self.data[read..], ..self.iter() };
            let Some(id) = entries.next().map(|entry| entry.id) else {
                self.last = last_kept;
                break;
            };
            let next = self.data.len() - entries.rest.len();
            match judge(id, next - read) {
                Verdict::Stop => break,
                Verdict::Keep => {
                    if kept_end != read {
                        self.data.copy_within(read..next, kept_end);
                    }
                    kept_end += next - read;
                    last_kept = id;
                }
                Verdict::Remove => {
                    if kept_end == self.start {
                        (self.start, kept_end) = (next, next);
                    }
                    self.len -= 1;
                }
            }
            read = next;
        }
        self.data.drain(kept_end..read);
    }

    /// Whether more than one part in `parts` of the allocation is unused.
    pub(super) fn is_wasting(&self, parts: usize) -> bool {
        (self.heap_bytes() - self.stored_bytes()) * parts > self.heap_bytes()
    }

    pub(super) fn shrink(&mut self) {
        self.data = [&self.data[..self.names_end], &self.data[self.start..]].concat();
        self.start = self.names_end;
    }
}

/// A copy keeps the spare room, so that it weighs what its original was counted at.
impl Clone for Block {
    fn clone(&self) -> Self {
        let mut data = Vec::with_capacity(self.data.capacity());
        data.extend_from_slice(&self.data);
        Self { data, ..*self }
    }
}

/// A body's length, doubled, plus one if it carries its own field names.
#[derive(Clone, Copy)]
pub(super) struct BodySize(usize);

impl BodySize {
    fn bytes(self) -> usize {
        self.0 >> 1
    }

    fn has_own_names(self) -> bool {
        self.0 & 1 == 1
    }
}

#[derive(Clone, Default)]
pub struct BlockEntries<'a> {
    base: StreamId,
    names: &'a [u8],
    rest: &'a [u8],
}

impl BlockEntries<'_> {
    /// Steps over the entries before `id`.
    #[inline]
    pub(super) fn starting_at(mut self, id: StreamId) -> Self {
        let mut ahead = self.clone();
        while ahead.next().is_some_and(|entry| entry.id < id) {
            self.rest = ahead.rest;
        }
        self
    }
}

impl<'a> Iterator for BlockEntries<'a> {
    type Item = Entry<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Entry<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let (ms, seq) = (take_varint(&mut self.rest), take_varint(&mut self.rest));
        let id = StreamId::new(self.base.ms + ms, if ms == 0 { self.base.seq + seq } else { seq });
        let size = BodySize(take_varint(&mut self.rest) as usize);
        let body = self.rest.split_off(..size.bytes())?;
        Some(Entry { id, shared_names: (!size.has_own_names()).then_some(self.names), body })
    }
}

/// An entry, borrowed from its block.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub id: StreamId,
    shared_names: Option<&'a [u8]>,
    body: &'a [u8],
}

impl<'a> Entry<'a> {
    /// For two entries of one block: whether they are known to have the same field names.
    pub fn shares_names_with(&self, other: &Self) -> bool {
        self.id == other.id || (self.shared_names.is_some() && other.shared_names.is_some())
    }

    /// Names and values, in the order that they were given.
    #[inline(always)]
    pub fn fields(&self) -> Fields<'a> {
        let (mut names, mut body) = (self.shared_names, self.body);
        let left = take_varint(names.as_mut().unwrap_or(&mut body)) as usize;
        Fields { names, body, left }
    }
}

/// `map` would do, but it does not inline, and this is the inner loop of every read.
pub struct Fields<'a> {
    names: Option<&'a [u8]>,
    body: &'a [u8],
    left: usize,
}

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a [u8], &'a [u8]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let name = match &mut self.names {
            Some(names) => take_string(names),
            None => take_string(&mut self.body),
        };
        Some((name, take_string(&mut self.body)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Fields<'_> {}
