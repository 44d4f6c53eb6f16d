//! A stream: its entries, its counters, its groups, and its IDMP keys, in that order.

mod entries;
mod groups;

use super::{Decoder, Defaults, Encoder, ensure};
use crate::stream::{Idempotency, IdempotencyLimits, Stream, StreamId};
use std::io::{self, Read, Write};

/// The type codes of streams. Each layout adds to the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    Original = 15,
    WithCounters = 19,
    WithActiveTime = 21,
    WithIdempotency = 26,
    WithReleased = 27,
}

impl Layout {
    pub const NEWEST: Self = Self::WithReleased;

    pub fn from_code(code: u8) -> Option<Self> {
        let all = [
            Self::Original,
            Self::WithCounters,
            Self::WithActiveTime,
            Self::WithIdempotency,
            Self::WithReleased,
        ];
        all.into_iter().find(|&layout| layout as u8 == code)
    }
}

pub fn write(
    out: &mut Encoder<impl Write>,
    Stream { log, groups, idempotency }: &Stream,
) -> io::Result<()> {
    entries::write(out, &log.entries)?;
    out.count(log.entries.len());
    [log.last_id, log.first_id(), log.max_deleted_id].into_iter().for_each(|id| write_id(out, id));
    out.number(log.entries_added);

    out.count(groups.len());
    groups.iter().try_for_each(|(name, group)| groups::write(out, name, group))?;

    out.number(idempotency.limits().duration_seconds.into());
    out.number(idempotency.limits().keys_per_producer.into());
    out.count(idempotency.producer_count());
    for (name, keys) in idempotency.producers() {
        out.string(name);
        out.count(keys.len());
        for (key, id) in keys {
            out.string(key);
            write_id(out, id);
        }
        out.spill_if_full()?;
    }
    out.number(idempotency.keys_added);
    out.number(idempotency.duplicates);
    Ok(())
}

pub fn read(
    input: &mut Decoder<impl Read>,
    layout: Layout,
    defaults: Defaults,
) -> io::Result<Stream> {
    let mut stream = Stream::new(defaults.idempotency);
    let log = &mut stream.log;
    entries::read(input, log, defaults.blocks)?;
    ensure(
        input.number()? == log.entries.len() as u64,
        "a stream's length is not its number of entries",
    )?;
    let last_id = read_id(input)?;
    ensure(last_id >= log.last_id, "a stream's last ID is below its last entry")?;
    log.last_id = last_id;
    if layout >= Layout::WithCounters {
        let _first_id = read_id(input)?;
        log.max_deleted_id = read_id(input)?;
        log.entries_added = read_counter(input)?;
    }
    for _ in 0..input.number()? {
        groups::read(input, &mut stream.groups, layout)?;
    }
    if layout >= Layout::WithIdempotency {
        stream.idempotency = read_idempotency(input)?;
    }
    Ok(stream)
}

fn read_idempotency(input: &mut Decoder<impl Read>) -> io::Result<Idempotency> {
    let mut read_limit = |max: u32| {
        let limit = input.number()?;
        ensure((1..=max.into()).contains(&limit), "an IDMP limit is out of range")
            .and(Ok(limit as u32))
    };
    let mut idempotency = Idempotency::new(IdempotencyLimits {
        duration_seconds: read_limit(IdempotencyLimits::MAX.duration_seconds)?,
        keys_per_producer: read_limit(IdempotencyLimits::MAX.keys_per_producer)?,
    });
    for _ in 0..input.number()? {
        let producer = input.string()?;
        for _ in 0..input.number()? {
            idempotency.record(&producer, &input.string()?, read_id(input)?);
        }
    }
    idempotency.keys_added = read_counter(input)?;
    idempotency.duplicates = read_counter(input)?;
    Ok(idempotency)
}

fn read_counter(input: &mut Decoder<impl Read>) -> io::Result<u64> {
    Ok(input.number()?.min(i64::MAX as u64))
}

fn write_id(out: &mut Encoder<impl Write>, id: StreamId) {
    out.number(id.ms);
    out.number(id.seq);
}

fn read_id(input: &mut Decoder<impl Read>) -> io::Result<StreamId> {
    Ok(StreamId::new(input.number()?, input.number()?))
}
