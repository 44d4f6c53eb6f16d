//! What popping from lists and from sorted sets have in common.

use super::parse::{is, positive_or};
use super::{Call, Error, Result};
use crate::resp::Args;
use crate::state::Type;
use std::ops::Range;

/// A list's left or right, or a sorted set's lowest or highest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

impl End {
    /// `names` are for the front and the back.
    pub fn parse(word: &[u8], names: [&str; 2]) -> Result<Self> {
        let ends = names.into_iter().zip([Self::Front, Self::Back]);
        { ends }.find(|(name, _)| is(word, name)).map(|(_, end)| end).ok_or(Error::SYNTAX)
    }

    #[inline]
    pub fn pick<T>(self, front: T, back: T) -> T {
        if self == Self::Front { front } else { back }
    }

    /// Up to `count` of `len` items, at this end.
    #[inline]
    pub fn span(self, count: usize, len: usize) -> Range<usize> {
        self.pick(0..count.min(len), len.saturating_sub(count)..len)
    }

    /// The items, starting from this end.
    #[inline]
    pub fn walk<I: DoubleEndedIterator>(self, mut items: I) -> impl Iterator<Item = I::Item> {
        std::iter::from_fn(
            move || if self == Self::Front { items.next() } else { items.next_back() },
        )
    }
}

/// `numkeys key... end [COUNT count]`
pub struct MultiPop<'a> {
    pub keys: Args<'a>,
    pub end: End,
    pub count: usize,
}

impl<'a> MultiPop<'a> {
    pub fn parse(words: Args<'a>, ends: [&str; 2]) -> Result<Self> {
        let count = positive_or(words[0], "ERR numkeys should be greater than 0")?;
        let Some((keys, [end, options @ ..])) = words[1..].split_at_checked(count) else {
            return Err(Error::SYNTAX);
        };
        let end = End::parse(end, ends)?;
        let count = match options {
            [] => 1,
            [name, count, rest @ ..] if is(name, "COUNT") => {
                let count = positive_or(count, "ERR count should be greater than 0")?;
                rest.is_empty().then_some(count).ok_or(Error::SYNTAX)?
            }
            _ => return Err(Error::SYNTAX),
        };
        Ok(Self { keys, end, count })
    }
}

/// The first of `keys` that exists, which must hold a `T`.
pub fn first_present<'a, T: Type>(call: &Call, keys: Args<'a>) -> Result<Option<&'a [u8]>> {
    for key in keys {
        if call.state.keyspace[call.db].get_as::<T>(key)?.is_some() {
            return Ok(Some(key));
        }
    }
    Ok(None)
}
