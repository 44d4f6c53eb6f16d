//! What SCAN, HSCAN, SSCAN and ZSCAN share.
//!
//! The cursor is the position to go on downwards from. See [`Dict`](crate::collection::Dict).

use super::parse::{clamped, integer, upper};
use super::{Call, Error, Result};
use crate::glob;
use crate::resp::{Args, Writer, parse_digits};
use crate::state::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scanned {
    Keys,
    Fields,
    Members,
}

#[derive(Clone, Copy)]
pub struct Scan<'a> {
    cursor: usize,
    count: usize,
    pattern: &'a [u8],
    pub type_name: Option<&'a [u8]>,
    pub has_values: bool,
}

impl<'a> Scan<'a> {
    pub fn at(cursor: &[u8]) -> Result<Self> {
        let cursor = parse_digits(cursor).ok_or("ERR invalid cursor")?;
        let cursor = cursor.try_into().unwrap_or(usize::MAX);
        Ok(Self { cursor, count: 10, pattern: b"*", type_name: None, has_values: true })
    }

    pub fn with_options(mut self, mut words: Args<'a>, scanned: Scanned) -> Result<Self> {
        while let [option, rest @ ..] = words {
            match (&*upper(option), rest) {
                (b"MATCH", [pattern, rest @ ..]) => (self.pattern, words) = (pattern, rest),
                (b"TYPE", [name, rest @ ..]) if scanned == Scanned::Keys => {
                    (self.type_name, words) = (Some(*name), rest)
                }
                (b"COUNT", [count, rest @ ..]) => match integer(count)? {
                    ..1 => return Err(Error::SYNTAX),
                    count => (self.count, words) = (clamped(count), rest),
                },
                (b"NOVALUES", _) if scanned == Scanned::Fields => {
                    (self.has_values, words) = (false, rest)
                }
                (b"NOVALUES", _) => {
                    return Err("ERR NOVALUES option can only be used in HSCAN".into());
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(self)
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        glob::matches_key(self.pattern, name)
    }

    /// Replies with the next cursor and a page. `write` adds what it will for a position, and says
    /// how many strings that was. A collection that `has_cursor` not is small, and is one page.
    pub fn reply(
        &self,
        reply: &mut Writer,
        len: usize,
        has_cursor: bool,
        mut write: impl FnMut(usize, &mut Writer) -> usize,
    ) -> Result {
        let end = if self.cursor > 0 && has_cursor { self.cursor.min(len) } else { len };
        let start = if has_cursor { end.saturating_sub(self.count) } else { 0 };
        reply.array(2);
        reply.bulk_number(start);
        let page = reply.open_array(end - start);
        let written = (start..end).map(|position| write(position, reply)).sum();
        reply.close(page, written);
        Ok(())
    }
}

/// Runs `key cursor [option...]`, leaving a collection that exists to `page`.
pub fn scan_key<T: Type>(
    call: &mut Call,
    args: Args,
    scanned: Scanned,
    page: impl FnOnce(Scan, &T, &mut Writer) -> Result,
) -> Result {
    let scan = Scan::at(args[2])?;
    match call.state.keyspace.read_as(call.db, args[1])? {
        Some(found) => page(scan.with_options(&args[3..], scanned)?, found, &mut call.reply),
        None => scan.reply(&mut call.reply, 0, false, |_, _| 0),
    }
}
