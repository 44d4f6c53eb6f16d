//! A few byte strings in one buffer, at a cost of two bytes each.
//!
//! ```text
//! pack = element* start:u16*
//! ```
//!
//! Only starts are stored, so the last element may have any length.

use super::text::grow;
use crate::short;
use std::ops::Range;

#[derive(Clone, Default)]
pub struct Pack {
    bytes: Vec<u8>,
    len: u32,
}

impl Pack {
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// The length of all the elements together.
    #[inline]
    pub fn payload(&self) -> usize {
        self.bytes.len() - 2 * self.len()
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.bytes.capacity()
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    fn start(&self, index: usize) -> usize {
        let payload = self.payload();
        let start = self.bytes[payload..].as_chunks().0.get(index);
        start.map_or(payload, |start| u16::from_ne_bytes(*start).into())
    }

    /// Empty past the end.
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.start(index)..self.start(index + 1)]
    }

    /// The first of every `step`th element that is `wanted` after `skipped` bytes.
    #[inline]
    pub fn position(&self, step: usize, skipped: usize, wanted: &[u8]) -> Option<usize> {
        (0..self.len()).step_by(step).find(|&at| short::equal(&self.get(at)[skipped..], wanted))
    }

    /// Adds an element made of `parts`. Afterwards every element must start within 64 KiB.
    #[inline]
    pub fn insert<const N: usize>(&mut self, index: usize, parts: [&[u8]; N]) {
        let size: usize = parts.iter().map(|part| part.len()).sum();
        let (start, entry, end) = (self.start(index), self.payload() + 2 * index, self.bytes.len());
        grow(&mut self.bytes, size + 2);
        self.bytes.resize(end + size + 2, 0);
        self.bytes.copy_within(entry..end, entry + size + 2);
        self.bytes.copy_within(start..entry, start + size);
        let mut at = start;
        for part in parts {
            self.bytes[at..][..part.len()].copy_from_slice(part);
            at += part.len();
        }
        self.bytes[entry + size..][..2].copy_from_slice(&(start as u16).to_ne_bytes());
        self.len += 1;
        self.shift_starts(index + 1, size as u16);
    }

    pub fn push(&mut self, element: &[u8]) {
        self.insert(self.len(), [element]);
    }

    #[inline]
    pub fn replace(&mut self, index: usize, element: &[u8]) {
        let old = self.start(index)..self.start(index + 1);
        if old.len() == element.len() {
            return self.bytes[old].copy_from_slice(element);
        }
        self.remove(index..index + 1);
        self.insert(index, [element]);
    }

    #[inline]
    pub fn remove(&mut self, range: Range<usize>) {
        let (start, end, payload) =
            (self.start(range.start), self.start(range.end), self.payload());
        let (size, entry) = (end - start, payload + 2 * range.start);
        self.bytes.copy_within(end..entry, start);
        self.bytes.copy_within(payload + 2 * range.end.., entry - size);
        self.bytes.truncate(self.bytes.len() - size - 2 * range.len());
        self.len -= range.len() as u32;
        self.shift_starts(range.start, (size as u16).wrapping_neg());
        if self.bytes.capacity() > 2 * self.bytes.len() + 64 {
            self.bytes.shrink_to(self.bytes.len() + self.bytes.len() / 4);
        }
    }

    #[inline]
    fn shift_starts(&mut self, from: usize, by: u16) {
        let first = self.payload() + 2 * from;
        for start in self.bytes[first..].as_chunks_mut().0 {
            *start = u16::from_ne_bytes(*start).wrapping_add(by).to_ne_bytes();
        }
    }

    /// Takes the elements from `index` on.
    pub fn split_off(&mut self, index: usize) -> Self {
        if index == 0 {
            return std::mem::take(self);
        }
        let mut tail = Self::default();
        tail.extend(self, index);
        self.remove(index..self.len());
        tail
    }

    /// Appends the elements of `other` from `from` on.
    pub fn extend(&mut self, other: &Self, from: usize) {
        let (start, len, payload) = (other.start(from), self.len(), self.payload());
        let (elements, starts) = other.bytes.split_at(other.payload());
        let (own_elements, own_starts) = self.bytes.split_at(payload);
        self.bytes = [own_elements, &elements[start..], own_starts, &starts[2 * from..]].concat();
        self.len += (other.len() - from) as u32;
        self.shift_starts(len, (payload as u16).wrapping_sub(start as u16));
    }
}

/// The first index below `len` at which `is_before` is false. It must never turn true again.
#[inline]
pub fn partition_point(len: usize, mut is_before: impl FnMut(usize) -> bool) -> usize {
    let (mut low, mut width) = (0, len);
    while width > 1 {
        let half = width / 2;
        low = std::hint::select_unpredictable(is_before(low + half), low + half, low);
        width -= half;
    }
    low + usize::from(len > 0 && is_before(low))
}
