//! Parses a few pipelined requests ahead of running them.

use super::request::ProtocolError;
use super::{Args, Limits, Parser, Request};

const MAX_REQUESTS: usize = 16;
/// Requests behind one that blocks are parsed again, so a batch must not be much work.
const MAX_BYTES: usize = 16 << 10;

pub struct Batch<'a> {
    pub parser: Parser,
    words: Vec<&'a [u8]>,
    /// Where each request's words start, and then where the last one's end.
    starts: [usize; MAX_REQUESTS + 1],
    lengths: [usize; MAX_REQUESTS],
    len: usize,
    taken: usize,
}

impl<'a> Batch<'a> {
    #[inline]
    pub fn new(parser: Parser) -> Self {
        let (words, (starts, lengths, len, taken)) = (Vec::with_capacity(32), Default::default());
        Self { parser, words, starts, lengths, len, taken }
    }

    /// Says what the front of `input` holds. Arrays go into the batch, as many as follow in a row.
    #[inline(never)]
    pub fn refill(
        &mut self,
        input: &'a [u8],
        limits: Limits,
    ) -> Result<Request<'a>, ProtocolError> {
        self.words.clear();
        (self.len, self.taken) = (0, 0);
        let (mut parser, mut used) = (self.parser, 0);
        while self.len < MAX_REQUESTS && used < MAX_BYTES {
            match parser.parse(&input[used..], limits, &mut self.words) {
                Ok(Request::Multibulk(length)) => {
                    (self.lengths[self.len], self.starts[self.len + 1]) =
                        (length, self.words.len());
                    (self.len, used) = (self.len + 1, used + length);
                    self.parser = Parser::default();
                }
                other if self.len == 0 => {
                    self.parser = parser;
                    return other;
                }
                _ => break,
            }
        }
        Ok(Request::Multibulk(used))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn get(&self, index: usize) -> Args<'_> {
        &self.words[self.starts[index]..self.starts[index + 1]]
    }

    pub fn iter(&self) -> impl Iterator<Item = Args<'_>> {
        (0..self.len).map(|index| self.get(index))
    }

    /// The next request, and how many bytes it took.
    #[inline]
    pub fn next(&mut self) -> Option<(Args<'_>, usize)> {
        let index = Some(self.taken).filter(|&index| index < self.len)?;
        self.taken += 1;
        Some((self.get(index), self.lengths[index]))
    }
}
