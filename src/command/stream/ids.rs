//! IDs and entries, as they are read from requests and written to replies.

use crate::command::parse::is;
use crate::command::{Error, Result};
use crate::resp::{Args, Writer, parse_digits};
use crate::short;
use crate::stream::{Entry, References, StreamId};
use smallvec::SmallVec;

pub const INVALID_ID: Error =
    Error::new("ERR Invalid stream ID specified as stream command argument");

/// An ID that names one entry. A bare time means its sequence number 0.
#[inline]
pub fn parse_id(word: &[u8]) -> Result<StreamId> {
    StreamId::parse(word, 0).ok_or(INVALID_ID)
}

pub type Ids = SmallVec<[StreamId; 4]>;

pub fn parse_ids(words: Args) -> Result<Ids> {
    // Neighbours mostly share their thirteen-digit time, so that is read once.
    let (mut ids, mut ms, mut ms_and_dash) = (Ids::with_capacity(words.len()), 0, &b"0-"[..]);
    for word in words {
        let halves = word.split_at_checked(ms_and_dash.len());
        match halves
            .filter(|(left, _)| short::equal(left, ms_and_dash))
            .and_then(|(_, right)| parse_digits(right))
        {
            Some(seq) => ids.push(StreamId::new(ms, seq)),
            None => {
                let id = parse_id(word)?;
                ids.push(id);
                if let Some(dash) = word.iter().position(|&byte| byte == b'-') {
                    (ms, ms_and_dash) = (id.ms, &word[..=dash]);
                }
            }
        }
    }
    Ok(ids)
}

/// An ID, or `-` or `+` for the lowest or highest.
pub fn parse_position(word: &[u8], default_seq: u64) -> Result<StreamId> {
    match word {
        b"-" => Ok(StreamId::MIN),
        b"+" => Ok(StreamId::MAX),
        _ => StreamId::parse(word, default_seq).ok_or(INVALID_ID),
    }
}

/// Both ends of a range, made inclusive. `(` in front of an ID leaves that ID out.
pub fn parse_range(start: &[u8], end: &[u8]) -> Result<(StreamId, StreamId)> {
    let start = parse_start(start)?;
    let end = match end {
        [b'(', id @ ..] => {
            let excluded = StreamId::parse(id, u64::MAX).ok_or(INVALID_ID)?;
            excluded.previous().ok_or("ERR invalid end ID for the interval")?
        }
        _ => parse_position(end, u64::MAX)?,
    };
    Ok((start, end))
}

pub fn parse_start(word: &[u8]) -> Result<StreamId> {
    match word {
        [b'(', id @ ..] => {
            Ok(parse_id(id)?.next().ok_or("ERR invalid start ID for the interval")?)
        }
        _ => parse_position(word, 0),
    }
}

pub fn parse_references(word: &[u8]) -> Option<References> {
    References::ALL.into_iter().find(|references| is(word, references.keyword()))
}

#[inline(always)]
pub fn write_id(reply: &mut Writer, id: StreamId) {
    reply.bulk_pair(id.ms, id.seq);
}

pub fn write_ids(reply: &mut Writer, ids: &[StreamId]) {
    reply.array(ids.len());
    ids.iter().for_each(|&id| write_id(reply, id));
}

/// An ID and its fields, as the first two elements of an array of `len`.
#[inline(always)]
pub fn start_entry(reply: &mut Writer, entry: Entry, len: usize) {
    reply.array(len);
    write_id(reply, entry.id);
    let fields = entry.fields();
    reply.array(2 * fields.len());
    for (name, value) in fields {
        reply.bulk(name);
        reply.bulk(value);
    }
}

#[inline(always)]
pub fn write_entry(reply: &mut Writer, entry: Entry) {
    start_entry(reply, entry, 2);
}

/// An array of the entries that come before the first unwanted one, and at most `count` of them.
/// `available` is only a hint.
#[inline]
pub fn write_entries<'a>(
    reply: &mut Writer,
    entries: impl Iterator<Item = Entry<'a>>,
    is_wanted: impl Fn(StreamId) -> bool,
    count: usize,
    available: usize,
) {
    let (array, mut written) = (reply.open_array(count.min(available)), 0);
    for entry in entries {
        if written == count || !is_wanted(entry.id) {
            break;
        }
        write_entry(reply, entry);
        written += 1;
    }
    reply.close(array, written);
}
