//! Setting a stream's counters and its IDMP records by hand: XSETID, XCFGSET and XIDMPRECORD.

use super::announce;
use super::ids::parse_id;
use crate::command::parse::{integer, upper};
use crate::command::{Call, Error, Result};
use crate::resp::Args;
use crate::stream::{IdempotencyLimits, Stream, StreamId};

pub fn xsetid(call: &mut Call, args: Args) -> Result {
    let id = parse_id(args[2])?;
    let (mut entries_added, mut max_deleted_id) = (None, StreamId::MIN);
    for option in args[3..].chunks(2) {
        match (&*upper(option[0]), option.get(1)) {
            (b"ENTRIESADDED", Some(count)) => {
                entries_added = Some(
                    u64::try_from(integer(count)?)
                        .map_err(|_| "ERR entries_added must be positive")?,
                );
            }
            (b"MAXDELETEDID", Some(word)) => max_deleted_id = parse_id(word)?,
            _ => return Err(Error::SYNTAX),
        }
        if id < max_deleted_id {
            return Err(
                "ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id"
                    .into(),
            );
        }
    }
    {
        let Stream { log, groups, .. } = &mut *call
            .state
            .keyspace
            .edit::<Stream>(call.db, args[1])?
            .ok_or(Error::NO_SUCH_KEY)?;
        if id < log.max_deleted_id {
            return Err(
                "ERR The ID specified in XSETID is smaller than current max_deleted_entry_id"
                    .into(),
            );
        }
        if log.entries.last_id().is_some_and(|top| id < top) {
            return Err(
                "ERR The ID specified in XSETID is smaller than the target stream top item".into(),
            );
        }
        if entries_added.is_some_and(|added| added < log.entries.len() as u64) {
            return Err("ERR The entries_added specified in XSETID is smaller than the target stream length".into());
        }
        log.last_id = id;
        log.entries_added = entries_added.unwrap_or(log.entries_added);
        if max_deleted_id != StreamId::MIN {
            log.max_deleted_id = max_deleted_id;
        }
        // IDs that a trim has already passed may now be used again.
        groups.reconsider_spared();
    }
    call.journal(args);
    announce(call, args[1], "xsetid");
    call.ok()
}

pub fn xcfgset(call: &mut Call, args: Args) -> Result {
    let changed = {
        let mut stream =
            call.state.keyspace.edit::<Stream>(call.db, args[1])?.ok_or(Error::NO_SUCH_KEY)?;
        let limits = parse_limits(&args[2..], stream.idempotency.limits())?;
        stream.idempotency.set_limits(limits)
    };
    if changed {
        call.journal(args);
    }
    call.ok()
}

fn parse_limits(words: Args, current: IdempotencyLimits) -> Result<IdempotencyLimits> {
    if words.is_empty() {
        return Err("ERR At least one parameter must be specified".into());
    }
    let (mut duration, mut size) = (None, None);
    for option in words.chunks(2) {
        let &[name, value] = option else { return Err(Error::SYNTAX) };
        let (name, setting, max, unit) = match &*upper(name) {
            b"IDMP-DURATION" => {
                ("IDMP-DURATION", &mut duration, IdempotencyLimits::MAX.duration_seconds, "seconds")
            }
            b"IDMP-MAXSIZE" => {
                ("IDMP-MAXSIZE", &mut size, IdempotencyLimits::MAX.keys_per_producer, "entries")
            }
            _ => return Err(Error::SYNTAX),
        };
        if setting.is_some() {
            return Err(format!("ERR {name} specified multiple times").into());
        }
        let value = u32::try_from(integer(value)?).ok().filter(|value| (1..=max).contains(value));
        *setting =
            Some(value.ok_or_else(|| format!("ERR {name} must be between 1 and {max} {unit}"))?);
    }
    Ok(IdempotencyLimits {
        duration_seconds: duration.unwrap_or(current.duration_seconds),
        keys_per_producer: size.unwrap_or(current.keys_per_producer),
    })
}

pub fn xidmprecord(call: &mut Call, args: Args) -> Result {
    let (producer, message_id, id) = (args[2], args[3], parse_id(args[4])?);
    {
        let mut stream =
            call.state.keyspace.edit::<Stream>(call.db, args[1])?.ok_or(Error::NO_SUCH_KEY)?;
        match (producer, message_id, stream.idempotency.get(producer, message_id)) {
            ([], _, _) => return Err("ERR producer ID must be non-empty".into()),
            (_, [], _) => return Err("ERR idempotent ID must be non-empty".into()),
            _ if !stream.log.entries.contains(id) => {
                return Err("ERR No such message in stream".into());
            }
            (_, _, Some(known)) if known != id && !call.state.is_replaying => {
                return Err(
                    "ERR IID already exists for this producer with a different stream ID".into()
                );
            }
            (_, _, Some(_)) if !call.state.is_replaying => {}
            _ => {
                stream.idempotency.record(producer, message_id, id);
                call.state.journal.command(call.db, args);
            }
        }
    }
    call.ok()
}
