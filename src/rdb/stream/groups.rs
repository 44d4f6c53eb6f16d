//! A consumer group: its position, its pending list, its consumers, and its released entries.

use super::{Layout, read_counter, read_id, write_id};
use crate::rdb::{Decoder, Encoder, ensure, invalid};
use crate::stream::{Claim, ConsumerId, Deliveries, Group, Groups, StreamId};
use std::io::{self, Read, Write};

pub fn write(out: &mut Encoder<impl Write>, name: &[u8], group: &Group) -> io::Result<()> {
    out.string(name);
    write_id(out, group.last_delivered);
    out.number(group.entries_read.unwrap_or(u64::MAX));

    out.count(group.pending().len());
    for pending in group.pending().starting_at(StreamId::MIN) {
        out.bytes(&StreamId::to_bytes(pending.id()));
        out.time(pending.delivered_at_ms().or(Some(0)));
        out.number(pending.deliveries().unsigned_abs());
        out.spill_if_full()?;
    }

    out.count(group.consumers().len());
    for (id, consumer) in group.consumers() {
        out.string(&consumer.name);
        out.time(Some(consumer.seen_at_ms));
        out.time(consumer.active_at_ms);
        out.count(consumer.pending());
        write_ids(out, group.owned_by(id, StreamId::MIN).map(|pending| pending.id()))?;
    }

    out.count(group.released());
    write_ids(out, group.pending().released_in_order().into_iter())
}

fn write_ids(out: &mut Encoder<impl Write>, ids: impl Iterator<Item = StreamId>) -> io::Result<()> {
    for id in ids {
        out.bytes(&StreamId::to_bytes(id));
        out.spill_if_full()?;
    }
    out.spill_if_full()
}

/// A pending entry whose holder comes later in the data.
struct Listed {
    id: StreamId,
    at_ms: u64,
    deliveries: i64,
    owner: Option<ConsumerId>,
    is_accounted_for: bool,
}

pub fn read(input: &mut Decoder<impl Read>, groups: &mut Groups, layout: Layout) -> io::Result<()> {
    let (name, last_delivered) = (input.string()?, read_id(input)?);
    let entries_read = if layout >= Layout::WithCounters { Some(input.number()?) } else { None };
    let is_new = groups.create(
        &name,
        last_delivered,
        entries_read.filter(|&read| i64::try_from(read).is_ok()),
    );
    let mut group = groups
        .get_mut(&name)
        .filter(|_| is_new)
        .ok_or_else(|| invalid("two groups have one name"))?;

    let mut list: Vec<Listed> = Vec::new();
    for _ in 0..input.number()? {
        let (id, at_ms, deliveries) = (
            StreamId::from_bytes(input.array()?),
            input.time()?.unwrap_or(0),
            read_counter(input)? as i64,
        );
        ensure(list.last().is_none_or(|last| last.id < id), "a pending list is out of order")?;
        list.push(Listed { id, at_ms, deliveries, owner: None, is_accounted_for: false });
    }

    for _ in 0..input.number()? {
        let (name, seen_at_ms) = (input.string()?, input.time()?.unwrap_or(0));
        ensure(group.find_consumer(&name).is_none(), "two consumers have one name")?;
        let consumer = group.add_consumer(&name, seen_at_ms);
        group.consumer_mut(consumer).active_at_ms =
            if layout >= Layout::WithActiveTime { input.time()? } else { Some(seen_at_ms) };
        for _ in 0..input.number()? {
            read_listed(input, &mut list)?.owner = Some(consumer);
        }
    }
    for &Listed { id, at_ms, deliveries, owner, .. } in &list {
        if let Some(consumer) = owner {
            group.claim(id, Claim { consumer, at_ms, deliveries: Deliveries::Set(deliveries) });
        }
    }

    for _ in 0..if layout >= Layout::WithReleased { input.number()? } else { 0 } {
        let released = read_listed(input, &mut list)?;
        group.release(released.id, released.deliveries);
    }
    ensure(group.pending().len() == list.len(), "a pending entry has no owner and was not released")
}

fn read_listed<'a>(
    input: &mut Decoder<impl Read>,
    list: &'a mut [Listed],
) -> io::Result<&'a mut Listed> {
    let id = StreamId::from_bytes(input.array()?);
    let index = list
        .binary_search_by_key(&id, |listed| listed.id)
        .map_err(|_| invalid("a held entry is not pending"))?;
    ensure(
        !std::mem::replace(&mut list[index].is_accounted_for, true),
        "a pending entry is held twice",
    )?;
    Ok(&mut list[index])
}
