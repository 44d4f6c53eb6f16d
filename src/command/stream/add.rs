//! XADD and XTRIM.

use super::add_options::Options;
use super::ids::{INVALID_ID, parse_id, write_id};
use super::{find_or_create, journal_limits, notes};
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::{Args, Writer};
use crate::state::{DbIndex, Journal, State};
use crate::stream::{BlockLimits, NewId, NewIdError, Stream, StreamId};

#[inline]
pub fn xadd(call: &mut Call, args: Args) -> Result {
    let (key, state) = (args[1], &mut *call.state);
    let mut options = Options::default();
    let rest = options.parse(&args[2..], true)?;
    let wanted = rest.first().map(|word| parse_new_id(word)).transpose()?;
    // Redis sends such an entry on with the ID that it chose, and a duplicate with its `*`.
    let is_decided = state.is_replaying;
    if options.producer.is_some()
        && wanted.is_some_and(|wanted| wanted != NewId::Auto)
        && !is_decided
    {
        return Err(
            "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs".into()
        );
    }
    let trim = options.trim(state)?;
    let (Some(wanted), [_, fields @ ..], 3.., 1) = (wanted, rest, rest.len(), rest.len() % 2)
    else {
        return Err(Error::arity("xadd"));
    };
    if wanted == NewId::Exact(StreamId::MIN) {
        return Err("ERR The ID specified in XADD must be greater than 0-0".into());
    }
    if options.must_exist && state.keyspace[call.db].get(key).is_none() {
        call.reply.null();
        return Ok(());
    }

    let ((position, is_new), blocks) =
        (find_or_create(state, call.db, key), state.stream_defaults().blocks);
    let mut stream = state.keyspace.edit_at::<Stream>(call.db, position)?;
    if let Some(first_id) = options
        .producer
        .as_ref()
        .and_then(|producer| producer.first_use(&stream, fields, wanted, is_decided))
    {
        stream.idempotency.duplicates += 1;
        notes::duplicate(&mut state.journal, call.db, key);
        write_id(&mut call.reply, first_id);
        return Ok(());
    }
    let id = append_to(&mut stream, wanted, fields, state.clock.unix_ms(), blocks)?;
    write_id(&mut call.reply, id);
    journal_entry(&mut state.journal, call.db, key, id, fields);
    if is_new {
        journal_limits(&mut state.journal, call.db, key, stream.idempotency.limits());
    }
    if let Some(producer) = &options.producer {
        producer.record(&mut stream, fields, id, |name, message_id| {
            state.journal.effect(call.db, |effect| {
                effect.array(5);
                [b"XIDMPRECORD", key, name, message_id].iter().for_each(|word| effect.bulk(word));
                write_id(effect, id);
            })
        });
    }
    let trimmed = trim.and_then(|trim| stream.trim(&trim));
    drop(stream);
    state.keyspace.events.add(call.db, key, EventClass::Stream, "xadd");
    if let Some(trimmed) = trimmed {
        state.after_trim(call.db, key, trimmed);
    }
    state.touch(call.db, key);
    Ok(())
}

/// A plain XADD, for the entries that the server adds itself. The caller has found room in the log.
pub fn append(state: &mut State, db: DbIndex, key: &[u8], fields: Args) -> Result {
    state.expire_if_due(db, key);
    let ((position, is_new), defaults) = (find_or_create(state, db, key), state.stream_defaults());
    let mut stream = state.keyspace.edit_at::<Stream>(db, position)?;
    let id = append_to(&mut stream, NewId::Auto, fields, state.clock.unix_ms(), defaults.blocks)?;
    drop(stream);
    journal_entry(&mut state.journal, db, key, id, fields);
    if is_new {
        journal_limits(&mut state.journal, db, key, defaults.idempotency);
    }
    state.keyspace.events.add(db, key, EventClass::Stream, "xadd");
    state.touch(db, key);
    Ok(())
}

#[inline(always)]
fn append_to(
    stream: &mut Stream,
    wanted: NewId,
    fields: Args,
    now_ms: u64,
    blocks: BlockLimits,
) -> Result<StreamId> {
    let id = stream.log.resolve(wanted, now_ms).map_err(|error| match error {
        NewIdError::Exhausted => {
            "ERR The stream has exhausted the last possible ID, unable to add more items"
        }
        NewIdError::NotAboveLast => {
            "ERR The ID specified in XADD is equal or smaller than the target stream top item"
        }
    })?;
    stream.log.append(id, fields, blocks);
    Ok(id)
}

#[inline(always)]
fn journal_entry(journal: &mut Journal, db: DbIndex, key: &[u8], id: StreamId, fields: Args) {
    journal.effect(db, |effect| write_xadd(effect, key, id, fields));
}

#[inline(never)]
fn write_xadd(effect: &mut Writer, key: &[u8], id: StreamId, fields: Args) {
    effect.array(3 + fields.len());
    effect.raw(b"$4\r\nXADD\r\n");
    effect.bulk(key);
    write_id(effect, id);
    for word in fields {
        effect.bulk(word);
    }
}

pub fn xtrim(call: &mut Call, args: Args) -> Result {
    let mut options = Options::default();
    if !options.parse(&args[2..], false)?.is_empty() {
        return Err(Error::SYNTAX);
    }
    if options.retention.is_none() && options.limit.unwrap_or(0) == 0 {
        return Err("ERR syntax error, XTRIM must be called with a trimming strategy".into());
    }
    let trim = options.trim(call.state)?;
    let trimmed = call
        .state
        .keyspace
        .edit::<Stream>(call.db, args[1])?
        .zip(trim)
        .and_then(|(mut stream, trim)| stream.trim(&trim));
    let count = trimmed.map_or(0, |trimmed| call.state.after_trim(call.db, args[1], trimmed));
    call.count(count)
}

#[inline(always)]
fn parse_new_id(word: &[u8]) -> Result<NewId> {
    match word {
        b"*" => Ok(NewId::Auto),
        [time @ .., b'-', b'*'] if time.contains(&b'-') => Err(INVALID_ID),
        [time @ .., b'-', b'*'] => Ok(NewId::AutoSeq { ms: parse_id(time)?.ms }),
        _ => parse_id(word).map(NewId::Exact),
    }
}
