//! Reading a stream by ID, with no effect on anything.

use super::ids::{parse_range, write_entries};
use crate::command::parse::{clamped, integer, is};
use crate::command::{Call, Error, Result};
use crate::resp::Args;
use crate::stream::Stream;

pub fn xlen(call: &mut Call, args: Args) -> Result {
    call.count_of(args[1], |stream: &Stream| stream.log.entries.len())
}

pub fn xrange(call: &mut Call, args: Args) -> Result {
    range(call, args, false)
}

pub fn xrevrange(call: &mut Call, args: Args) -> Result {
    range(call, args, true)
}

fn range(call: &mut Call, args: Args, is_reversed: bool) -> Result {
    let (start, end) =
        if is_reversed { parse_range(args[3], args[2]) } else { parse_range(args[2], args[3]) }?;
    let mut count = usize::MAX;
    for option in args[4..].chunks(2) {
        match option {
            [name, number] if is(name, "COUNT") => count = clamped(integer(number)?),
            _ => return Err(Error::SYNTAX),
        }
    }
    let reply = &mut call.reply;
    match call.state.keyspace.read_as::<Stream>(call.db, args[1])?.map(|stream| &stream.log.entries)
    {
        None => reply.array(0),
        Some(_) if count == 0 => reply.null_array(),
        Some(entries) if is_reversed => {
            write_entries(reply, entries.ending_at(end), |id| id >= start, count, entries.len());
        }
        Some(entries) => {
            write_entries(reply, entries.starting_at(start), |id| id <= end, count, entries.len());
        }
    }
    Ok(())
}
