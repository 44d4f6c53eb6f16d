//! XREAD, and the options that it shares with XREADGROUP.

use super::ids::{parse_id, write_entries};
use crate::collection::Text;
use crate::command::parse::{integer, integer_or, limit, upper};
use crate::command::{Call, Error, ReplyLimit, Result};
use crate::resp::Args;
use crate::state::{Awaited, Wait};
use crate::stream::{Stream, StreamId};
use std::time::Duration;

#[derive(Default)]
pub struct Read<'a> {
    /// The group's name and the consumer's.
    pub reader: Option<(&'a [u8], &'a [u8])>,
    pub count: usize,
    /// Present with BLOCK. Inside is the deadline, if there is one.
    pub block: Option<Option<Duration>>,
    pub claim_idle_ms: Option<u64>,
    pub is_noack: bool,
    pub keys: Args<'a>,
    pub ids: Args<'a>,
}

impl<'a> Read<'a> {
    pub fn parse(call: &Call, args: Args<'a>, in_group: bool) -> Result<Self> {
        let mut read = Self { count: usize::MAX, ..Self::default() };
        let mut words = &args[1..];
        loop {
            let [option, rest @ ..] = words else { return Err(Error::SYNTAX) };
            let (option, mut values) = (upper(option), 1);
            match (&*option, rest) {
                (b"STREAMS", [_, ..]) => return read.with_streams(rest, in_group),
                (b"COUNT", [count, ..]) => read.count = limit(integer(count)?),
                (b"BLOCK", [timeout, ..]) => read.block = Some(call.parse_deadline(timeout)?),
                (b"GROUP", [_, _, ..]) | (b"CLAIM", [_, ..]) | (b"NOACK", _) if !in_group => {
                    let option = option.escape_ascii();
                    return Err(format!("ERR The {option} option is only supported by XREADGROUP. You called XREAD instead.").into());
                }
                (b"GROUP", &[group, consumer, ..]) => {
                    (read.reader, values) = (Some((group, consumer)), 2)
                }
                (b"NOACK", _) => (read.is_noack, values) = (true, 0),
                (b"CLAIM", [idle, ..]) => {
                    let idle =
                        integer_or(idle, "ERR min-idle-time is not an integer or out of range")?;
                    read.claim_idle_ms = Some(
                        idle.try_into()
                            .map_err(|_| "ERR min-idle-time must be a positive integer")?,
                    );
                }
                _ => return Err(Error::SYNTAX),
            }
            words = &rest[values..];
        }
    }

    fn with_streams(self, words: Args<'a>, in_group: bool) -> Result<Self> {
        if words.len() % 2 == 1 {
            let (command, ids) = if in_group {
                ("xreadgroup", "an ID or '>'")
            } else {
                ("xread", "an ID, '+', or '$'")
            };
            return Err(format!("ERR Unbalanced '{command}' list of streams: for each stream key {ids} must be specified.").into());
        }
        let (keys, ids) = words.split_at(words.len() / 2);
        Ok(Self { keys, ids, ..self })
    }

    /// The wait for this read's keys, after which `request` is tried again.
    pub fn wait(&self, request: Args, line: Awaited) -> Wait {
        let reader = self.reader.map(|names| <[_; 2]>::from(names).map(Text::new));
        Wait { reader, ..Wait::new(request, self.keys, line, self.block.flatten()) }
    }
}

pub fn xread(call: &mut Call, args: Args) -> Result {
    let read = Read::parse(call, args, false)?;
    let mut sources = Vec::with_capacity(read.keys.len());
    for (key, id) in read.keys.iter().zip(read.ids) {
        let stream = call.state.keyspace.read_as::<Stream>(call.db, key)?;
        sources.push((key, stream, parse_after(id, stream)?));
    }

    let ready = sources.iter().filter_map(|&(key, stream, after)| {
        let entries = &stream?.log.entries;
        let start = after.next()?;
        (entries.last_id()? >= start).then_some((key, entries, start))
    });
    let ready_count = ready.clone().count();
    if ready_count > 0 {
        let (limit, reply) = (ReplyLimit::new(call), &mut call.reply);
        let streams = reply.open_pairs(ready_count);
        for (key, entries, start) in ready {
            limit.check(reply)?;
            reply.pair();
            reply.bulk(key);
            write_entries(reply, entries.starting_at(start), |_| true, read.count, entries.len());
        }
        reply.close(streams, ready_count);
    } else if read.block.is_some() {
        let positions: Vec<_> = sources.iter().map(|&(_, _, after)| after).collect();
        call.wait(None, || {
            // `$` means the last ID as of now, not as of the next try.
            let fixed: Vec<_> = positions.iter().map(StreamId::to_string).collect();
            let ids = read
                .ids
                .iter()
                .zip(&fixed)
                .map(|(&id, fixed)| if id == b"$" { fixed.as_bytes() } else { id });
            let request: Vec<_> =
                args[..args.len() - fixed.len()].iter().copied().chain(ids).collect();
            read.wait(&request, Awaited::Entries)
        });
    } else {
        call.reply.null_array();
    }
    Ok(())
}

/// The ID after which to read.
fn parse_after(word: &[u8], stream: Option<&Stream>) -> Result<StreamId> {
    match word {
        b"$" => Ok(stream.map(|stream| stream.log.last_id).unwrap_or_default()),
        b"+" => Ok(stream.and_then(|stream| stream.log.entries.last_id()?.previous()).unwrap_or_default()),
        b">" => Err("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.".into()),
        _ => parse_id(word),
    }
}
