//! Bytes on their way to a client.

use crate::collection::Text;
use crate::short;
use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{self, IoSlice, Write};
use std::rc::Rc;

/// POSIX systems take at least this many slices in one `writev`.
const MAX_SLICES: usize = 1024;

/// Once a socket has refused bytes, later ones are gathered into segments of about this size.
const SEGMENT_BYTES: usize = 64 << 10;
const LONG_BYTES: usize = 4 * SEGMENT_BYTES;

/// Bytes that are waiting, perhaps for many clients at once. It counts its own memory, once.
pub struct Segment {
    contents: Contents,
    total: Rc<Cell<usize>>,
}

enum Contents {
    Own(Vec<u8>),
    /// A key's value, which is copied if the key is changed meanwhile.
    Stored(Text),
}

impl Segment {
    #[inline]
    fn bytes(&self) -> &[u8] {
        match &self.contents {
            Contents::Own(bytes) => bytes,
            Contents::Stored(text) => text,
        }
    }

    fn heap_bytes(&self) -> usize {
        if let Contents::Own(bytes) = &self.contents {
            bytes.capacity()
        } else {
            self.bytes().len()
        }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        self.total.update(|total| total - self.heap_bytes());
    }
}

/// Lends out buffers, so that an idle client holds none and a busy one rarely allocates.
#[derive(Default)]
pub struct Buffers {
    spare: Vec<Vec<u8>>,
    spare_bytes: usize,
    /// The fewest that were spare since the last [`shrink`](Self::shrink).
    unneeded: usize,
    segment_bytes: Rc<Cell<usize>>,
}

impl Buffers {
    #[inline]
    pub fn take(&mut self) -> Vec<u8> {
        let buffer = self.spare.pop().unwrap_or_default();
        self.spare_bytes -= buffer.capacity();
        self.unneeded = self.unneeded.min(self.spare.len());
        buffer
    }

    #[inline]
    pub fn give_back(&mut self, mut buffer: Vec<u8>) {
        const MAX_KEPT_BYTES: usize = 16 << 20;
        if (1..=MAX_KEPT_BYTES).contains(&buffer.capacity()) {
            buffer.clear();
            self.spare_bytes += buffer.capacity();
            self.spare.push(buffer);
        }
    }

    /// Frees the buffers that nobody has needed since the last call, and those that a burst has
    /// made large, which a trickle of small replies would otherwise keep for ever.
    pub fn shrink(&mut self) {
        self.spare.drain(..self.unneeded);
        self.spare.retain(|buffer| buffer.capacity() <= SEGMENT_BYTES);
        self.unneeded = self.spare.len();
        self.spare_bytes = self.spare.iter().map(Vec::capacity).sum();
    }

    /// Makes a segment of a buffer's contents.
    pub fn seal(&mut self, mut bytes: Vec<u8>) -> Rc<Segment> {
        // A backlog should have little room to spare, but a long reply is not worth copying for that.
        let allowance = if bytes.len() > LONG_BYTES { 3 * bytes.len() } else { bytes.len() / 4 };
        if bytes.capacity() > bytes.len() + allowance {
            let exact = bytes.clone();
            self.give_back(std::mem::replace(&mut bytes, exact));
        }
        self.count(Contents::Own(bytes))
    }

    pub fn share(&mut self, text: Text) -> Rc<Segment> {
        self.count(Contents::Stored(text))
    }

    fn count(&mut self, contents: Contents) -> Rc<Segment> {
        let segment = Segment { contents, total: self.segment_bytes.clone() };
        self.segment_bytes.update(|total| total + segment.heap_bytes());
        Rc::new(segment)
    }

    /// Keeps the buffer of a long reply that has been sent, since fresh memory is slow to fault in.
    fn recycle(&mut self, mut segment: Rc<Segment>) {
        if let Some(Segment { contents: Contents::Own(bytes), .. }) = Rc::get_mut(&mut segment)
            && bytes.len() > LONG_BYTES
        {
            self.segment_bytes.update(|total| total - bytes.capacity());
            self.give_back(std::mem::take(bytes));
        }
    }

    pub fn bytes(&self) -> usize {
        self.segment_bytes.get() + self.spare_bytes
    }
}

/// Segments first, then the client's own fresh bytes.
#[derive(Default)]
pub struct Output {
    segments: VecDeque<Rc<Segment>>,
    /// How much of the first segment has been sent.
    sent: usize,
    segment_bytes: usize,
    fresh: Vec<u8>,
    is_stalled: bool,
}

impl Output {
    /// The bytes waiting. A shared segment counts in full.
    #[inline]
    pub fn len(&self) -> usize {
        self.segment_bytes - self.sent + self.fresh.len()
    }

    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    /// Whether more is waiting than is worth a copy of its own.
    #[inline]
    pub fn is_backlogged(&self) -> bool {
        self.is_stalled || self.len() >= SEGMENT_BYTES
    }

    /// Whether the last write left bytes behind.
    #[inline]
    pub fn is_stalled(&self) -> bool {
        self.is_stalled
    }

    pub(super) fn forget_stall(&mut self) {
        self.is_stalled = false;
    }

    #[inline(always)]
    pub(super) fn copy(&mut self, bytes: &[u8], buffers: &mut Buffers) {
        if self.is_stalled && self.fresh.len() + bytes.len() > SEGMENT_BYTES {
            self.seal(buffers);
        }
        if self.fresh.capacity() == 0 && !self.is_stalled {
            self.fresh = buffers.take();
        }
        short::append(&mut self.fresh, bytes);
    }

    /// Takes over a whole buffer where that saves copying it.
    pub(super) fn append(&mut self, bytes: Vec<u8>, buffers: &mut Buffers) {
        if self.len() == 0 || bytes.len() >= SEGMENT_BYTES {
            self.seal(buffers);
            self.fresh = bytes;
        } else {
            self.copy(&bytes, buffers);
            buffers.give_back(bytes);
        }
    }

    #[inline]
    pub(super) fn share(&mut self, segment: Rc<Segment>, buffers: &mut Buffers) {
        self.seal(buffers);
        self.segment_bytes += segment.bytes().len();
        self.segments.push_back(segment);
    }

    #[inline]
    fn seal(&mut self, buffers: &mut Buffers) {
        if !self.fresh.is_empty() {
            self.segment_bytes += self.fresh.len();
            self.segments.push_back(buffers.seal(std::mem::take(&mut self.fresh)));
        }
    }

    /// Makes one call on `socket`, and returns the number of bytes that it took.
    pub(super) fn write_to(
        &mut self,
        socket: &mut impl Write,
        buffers: &mut Buffers,
    ) -> io::Result<usize> {
        let result = if self.segments.is_empty() {
            socket.write(&self.fresh)
        } else {
            let pieces =
                self.segments.iter().map(|segment| segment.bytes()).chain([&self.fresh[..]]);
            let mut slices: Vec<_> = pieces.take(MAX_SLICES).map(IoSlice::new).collect();
            slices[0].advance(self.sent);
            socket.write_vectored(&slices)
        };
        self.consume(*result.as_ref().unwrap_or(&0), buffers);
        result
    }

    fn consume(&mut self, count: usize, buffers: &mut Buffers) {
        if count == self.len() {
            let Self { segments, fresh, .. } = std::mem::take(self);
            segments.into_iter().for_each(|segment| buffers.recycle(segment));
            return buffers.give_back(fresh);
        }
        self.is_stalled = true;
        self.sent += count;
        if self.sent >= self.segment_bytes {
            self.seal(buffers);
        }
        while let Some(done) = self.segments.pop_front_if(|first| first.bytes().len() <= self.sent)
        {
            self.sent -= done.bytes().len();
            self.segment_bytes -= done.bytes().len();
            buffers.recycle(done);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_leave_in_order_however_they_came_and_however_little_is_taken() {
        let mut random = fastrand::Rng::with_seed(8);
        let (mut output, mut buffers) = (Output::default(), Buffers::default());
        let (mut expected, mut received) = (Vec::new(), Vec::new());
        for step in 0..5000 {
            let bytes =
                vec![step as u8; if step % 50 == 0 { 70_000 } else { random.usize(1..300) }];
            expected.extend_from_slice(&bytes);
            match random.u8(..3) {
                0 => output.copy(&bytes, &mut buffers),
                1 => output.append(bytes, &mut buffers),
                _ => output.share(buffers.seal(bytes), &mut buffers),
            }
            if step == 4999 || random.bool() {
                let mut room =
                    vec![0; if step == 4999 { expected.len() } else { random.usize(..7000) }];
                let count = output.write_to(&mut &mut room[..], &mut buffers).unwrap();
                received.extend_from_slice(&room[..count]);
            }
            assert_eq!(output.len(), expected.len() - received.len());
        }
        assert!(received == expected);
        buffers.shrink();
        buffers.shrink();
        assert_eq!(buffers.bytes(), 0);
    }
}
