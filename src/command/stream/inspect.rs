//! XINFO.

use super::ids::{write_entries, write_entry, write_id};
use super::no_group;
use super::pending::owner_name;
use crate::command::parse::{integer, is, limit};
use crate::command::{Call, Error, Result};
use crate::resp::{Args, Writer};
use crate::stream::{Group, Log, Pending, Stream, StreamId};

pub fn stream(call: &mut Call, args: Args) -> Result {
    const DEFAULT_COUNT: usize = 10;
    let stream =
        call.state.keyspace.read_as::<Stream>(call.db, args[2])?.ok_or(Error::NO_SUCH_KEY)?;
    match &args[3..] {
        [] => write_short(&mut call.reply, stream),
        [full] if is(full, "FULL") => write_full(&mut call.reply, stream, DEFAULT_COUNT),
        [full, option, count] if is(full, "FULL") && is(option, "COUNT") => {
            let count = integer(count)?;
            write_full(
                &mut call.reply,
                stream,
                if count < 0 { DEFAULT_COUNT } else { limit(count) },
            );
        }
        _ => return Err(Error::subcommand_syntax(args)),
    }
    Ok(())
}

/// Starts a map that has `more` pairs after the ones that both forms share.
fn write_counters(reply: &mut Writer, Stream { log, idempotency, .. }: &Stream, more: usize) {
    reply.map(13 + more);
    reply.field("length").count(log.entries.len());
    // There is no radix tree. Tools read these two as the number of blocks.
    reply.field("radix-tree-keys").count(log.entries.block_count());
    reply.field("radix-tree-nodes").count(log.entries.block_count() + 1);
    write_id(reply.field("last-generated-id"), log.last_id);
    write_id(reply.field("max-deleted-entry-id"), log.max_deleted_id);
    reply.field("entries-added").integer(log.entries_added as i64);
    write_id(reply.field("recorded-first-entry-id"), log.first_id());
    reply.field("idmp-duration").integer(idempotency.limits().duration_seconds.into());
    reply.field("idmp-maxsize").integer(idempotency.limits().keys_per_producer.into());
    reply.field("pids-tracked").count(idempotency.producer_count());
    reply.field("iids-tracked").count(idempotency.key_count());
    reply.field("iids-added").integer(idempotency.keys_added as i64);
    reply.field("iids-duplicates").integer(idempotency.duplicates as i64);
}

fn write_short(reply: &mut Writer, stream: &Stream) {
    write_counters(reply, stream, 3);
    reply.field("groups").count(stream.groups.len());
    let entries = &stream.log.entries;
    for (name, entry) in
        [("first-entry", entries.starting_at(StreamId::MIN).next()), ("last-entry", entries.last())]
    {
        match entry {
            Some(entry) => write_entry(reply.field(name), entry),
            None => reply.field(name).null(),
        }
    }
}

/// `count` bounds each list of entries.
fn write_full(reply: &mut Writer, stream: &Stream, count: usize) {
    let entries = &stream.log.entries;
    write_counters(reply, stream, 2);
    write_entries(
        reply.field("entries"),
        entries.starting_at(StreamId::MIN),
        |_| true,
        count,
        entries.len(),
    );
    reply.field("groups").array(stream.groups.len());
    for (name, group) in stream.groups.iter() {
        reply.map(8);
        reply.field("name").bulk(name);
        write_position(reply, group, &stream.log);
        reply.field("pel-count").count(group.pending().len());
        reply.field("nacked-count").count(group.released());
        reply.field("pending").array(group.pending().len().min(count));
        for pending in group.pending().starting_at(StreamId::MIN).take(count) {
            write_pending(reply, pending, Some(owner_name(group, pending)));
        }
        reply.field("consumers").array(group.consumers().len());
        for (id, consumer) in group.consumers() {
            reply.map(5);
            reply.field("name").bulk(&consumer.name);
            reply.field("seen-time").integer(consumer.seen_at_ms as i64);
            reply.field("active-time").integer(consumer.active_at_ms.map_or(-1, |at| at as i64));
            reply.field("pel-count").count(consumer.pending());
            reply.field("pending").array(consumer.pending().min(count));
            group
                .owned_by(id, StreamId::MIN)
                .take(count)
                .for_each(|pending| write_pending(reply, pending, None));
        }
    }
}

fn write_position(reply: &mut Writer, group: &Group, log: &Log) {
    write_id(reply.field("last-delivered-id"), group.last_delivered);
    reply.field("entries-read").integer_or_null(group.entries_read.map(|read| read as i64));
    reply.field("lag").integer_or_null(group.lag(log));
}

fn write_pending(reply: &mut Writer, pending: &Pending, owner: Option<&[u8]>) {
    reply.array(3 + usize::from(owner.is_some()));
    write_id(reply, pending.id());
    if let Some(owner) = owner {
        reply.bulk(owner);
    }
    reply.integer(pending.delivered_at_ms().unwrap_or(0) as i64);
    reply.integer(pending.deliveries());
}

pub fn groups(call: &mut Call, args: Args) -> Result {
    let stream =
        call.state.keyspace.read_as::<Stream>(call.db, args[2])?.ok_or(Error::NO_SUCH_KEY)?;
    let reply = &mut call.reply;
    reply.array(stream.groups.len());
    for (name, group) in stream.groups.iter() {
        reply.map(6);
        reply.field("name").bulk(name);
        reply.field("consumers").count(group.consumers().len());
        reply.field("pending").count(group.pending().len());
        write_position(reply, group, &stream.log);
    }
    Ok(())
}

pub fn consumers(call: &mut Call, args: Args) -> Result {
    let now_ms = call.now_ms();
    let stream =
        call.state.keyspace.read_as::<Stream>(call.db, args[2])?.ok_or(Error::NO_SUCH_KEY)?;
    let group = stream.groups.get(args[3]).ok_or_else(|| no_group(args[2], args[3]))?;
    let (reply, since) = (&mut call.reply, |then: u64| now_ms.saturating_sub(then) as i64);
    reply.array(group.consumers().len());
    for (_, consumer) in group.consumers() {
        reply.map(4);
        reply.field("name").bulk(&consumer.name);
        reply.field("pending").count(consumer.pending());
        reply.field("idle").integer(since(consumer.seen_at_ms));
        reply.field("inactive").integer(consumer.active_at_ms.map_or(-1, since));
    }
    Ok(())
}
