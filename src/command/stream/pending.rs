//! XPENDING.

use super::ids::{parse_range, write_id};
use super::no_key_or_group;
use crate::command::parse::{clamped, integer, is};
use crate::command::{Call, Error, Result};
use crate::resp::{Args, Writer};
use crate::stream::{Group, Pending, Stream, StreamId};

struct Query<'a> {
    idle_ms: u64,
    start: StreamId,
    end: StreamId,
    count: usize,
    consumer: Option<&'a [u8]>,
}

pub fn xpending(call: &mut Call, args: Args) -> Result {
    let (key, group_name, now_ms) = (args[1], args[2], call.now_ms());
    let query = (args.len() > 3).then(|| Query::parse(&args[3..])).transpose()?;
    let group = call
        .state
        .keyspace
        .read_as::<Stream>(call.db, key)?
        .and_then(|stream| stream.groups.get(group_name));
    let group = group.ok_or_else(|| no_key_or_group(key, group_name))?;
    match query {
        Some(query) => write_list(&mut call.reply, group, &query, now_ms),
        None => write_summary(&mut call.reply, group),
    }
    Ok(())
}

impl<'a> Query<'a> {
    fn parse(words: Args<'a>) -> Result<Self> {
        let (idle_ms, words) = match words {
            _ if !(3..=6).contains(&words.len()) => return Err(Error::SYNTAX),
            [option, ms, rest @ ..] if is(option, "IDLE") => (clamped(integer(ms)?) as u64, rest),
            _ => (0, words),
        };
        let [start, end, count, rest @ ..] = words else { return Err(Error::SYNTAX) };
        let count = clamped(integer(count)?);
        let (start, end) = parse_range(start, end)?;
        Ok(Self { idle_ms, start, end, count, consumer: rest.first().copied() })
    }
}

fn write_summary(reply: &mut Writer, group: &Group) {
    let pending = group.pending();
    reply.array(4);
    reply.count(pending.len());
    let Some((first, last)) = pending.starting_at(StreamId::MIN).next().zip(pending.last()) else {
        reply.null();
        reply.null();
        return reply.null_array();
    };
    write_id(reply, first.id());
    write_id(reply, last.id());
    let owners = || {
        group.consumers().map(|(_, consumer)| consumer).filter(|consumer| consumer.pending() > 0)
    };
    reply.array(owners().count());
    for consumer in owners() {
        reply.array(2);
        reply.bulk(&consumer.name);
        reply.bulk_number(consumer.pending());
    }
}

fn write_list(reply: &mut Writer, group: &Group, query: &Query, now_ms: u64) {
    let owner = match query.consumer.map(|name| group.find_consumer(name)) {
        Some(None) => return reply.array(0),
        owner => owner.flatten(),
    };
    let (array, mut written) = (reply.open_array(query.count.min(group.pending().len())), 0);
    for pending in group
        .pending()
        .select(query.start, query.end, owner, query.idle_ms, now_ms)
        .take(query.count)
    {
        reply.array(4);
        write_id(reply, pending.id());
        reply.bulk(owner_name(group, pending));
        reply.integer(pending.idle_ms(now_ms).map_or(-1, |idle| idle as i64));
        reply.integer(pending.deliveries());
        written += 1;
    }
    reply.close(array, written);
}

/// Empty for a released entry.
pub fn owner_name<'a>(group: &'a Group, pending: &Pending) -> &'a [u8] {
    pending.owner().map_or(b"", |owner| &group.consumer(owner).name)
}
