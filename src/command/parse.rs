//! Reading a command's arguments.

use super::{Error, Result};
use crate::resp::parse_integer;
use crate::state::{DbIndex, Keyspace};
use std::ops::{Deref, Range};

/// A word in upper case, to `match` against keywords without allocating.
pub struct Upper {
    bytes: [u8; 16],
    len: usize,
}

/// A word too long to be a keyword comes back empty.
#[inline]
pub fn upper(word: &[u8]) -> Upper {
    let word = if word.len() <= size_of::<u128>() { word } else { &[] };
    // It is gathered in registers. Bytes that were stored one by one could not be read back together
    // until every store before them had reached the cache.
    let gathered =
        word.iter().rfold(0, |later, byte| later << 8 | u128::from(byte.to_ascii_uppercase()));
    Upper { bytes: gathered.to_le_bytes(), len: word.len() }
}

impl Deref for Upper {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

#[inline]
pub fn is(word: &[u8], keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword.as_bytes())
}

#[inline]
pub fn integer(word: &[u8]) -> Result<i64> {
    parse_integer(word).ok_or(Error::NOT_AN_INTEGER)
}

/// An integer, where the command has its own words for a word that is none.
pub fn integer_or(word: &[u8], error: &'static str) -> Result<i64> {
    parse_integer(word).ok_or(Error::new(error))
}

/// An integer of at least one, with the same words for any failure.
pub fn positive_or(word: &[u8], error: &'static str) -> Result<usize> {
    parse_integer(word).filter(|&number| number > 0).map(clamped).ok_or(Error::new(error))
}

/// The same for an integer of at least zero.
pub fn natural_or(word: &[u8], error: &'static str) -> Result<usize> {
    parse_integer(word).filter(|&number| number >= 0).map(clamped).ok_or(Error::new(error))
}

pub fn natural(word: &[u8]) -> Result<usize> {
    natural_or(word, "ERR value is out of range, must be positive")
}

/// An integer that can be negated.
pub fn symmetric(word: &[u8]) -> Result<i64> {
    let out_of_range = "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807";
    Some(integer(word)?).filter(|&number| number != i64::MIN).ok_or(out_of_range.into())
}

/// An index that may count from the end.
#[inline]
pub fn index(index: i64, len: usize) -> Option<usize> {
    let index = if index < 0 { index + len as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < len)
}

/// What exists of the items from `first` to `last`, either of which may count from the end.
#[inline]
pub fn span(first: i64, last: i64, len: usize) -> Range<usize> {
    let resolve = |index: i64| if index < 0 { index + len as i64 } else { index };
    let end = clamped(resolve(last).saturating_add(1)).min(len);
    clamped(resolve(first)).min(end)..end
}

/// A count, where Redis takes a negative one as zero.
#[inline]
pub fn clamped(number: i64) -> usize {
    usize::try_from(number.max(0)).unwrap_or(usize::MAX)
}

/// A count, where zero or less means no limit.
pub fn limit(number: i64) -> usize {
    or_all(clamped(number))
}

/// A count, where zero means no limit.
pub fn or_all(count: usize) -> usize {
    if count > 0 { count } else { usize::MAX }
}

pub fn int32(word: &[u8]) -> Result<i32> {
    let out_of_range = "ERR value is out of range, value must between -2147483648 and 2147483647";
    integer(word)?.try_into().map_err(|_| out_of_range.into())
}

pub fn database(keyspace: &Keyspace, number: i32) -> Result<DbIndex> {
    let db = usize::try_from(number).ok().and_then(|number| keyspace.find_db(number));
    db.ok_or("ERR DB index is out of range".into())
}

/// Whether the words are `[ASYNC|SYNC]`.
pub fn is_flush_mode(words: &[&[u8]]) -> bool {
    words.len() <= 1 && words.iter().all(|mode| is(mode, "ASYNC") || is(mode, "SYNC"))
}
