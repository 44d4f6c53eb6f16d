//! XGROUP.

use super::ids::{parse_id, parse_position, write_id};
use super::{NEW_CONSUMER, announce, find_or_create, journal_limits, no_group};
use crate::collection::Weigh;
use crate::command::parse::{integer, upper};
use crate::command::{Call, Error, Result};
use crate::resp::Args;
use crate::state::{DbIndex, Journal};
use crate::stream::{Group, Log, Stream, StreamId};

const NO_KEY: Error = Error::new(
    "ERR The XGROUP subcommand requires the key to exist. \
     Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.",
);

/// What follows the ID in CREATE and SETID.
#[derive(Default)]
struct Options {
    makes_stream: bool,
    entries_read: Option<u64>,
}

impl Options {
    fn parse(args: Args, is_create: bool) -> Result<Self> {
        let (mut options, mut words) = (Self::default(), &args[5..]);
        while let [option, rest @ ..] = words {
            match (&*upper(option), rest) {
                (b"MKSTREAM", _) if is_create => (options.makes_stream, words) = (true, rest),
                (b"ENTRIESREAD", [count, rest @ ..]) => match integer(count)? {
                    ..-1 => return Err("ERR value for ENTRIESREAD must be positive or -1".into()),
                    count => (options.entries_read, words) = (count.try_into().ok(), rest),
                },
                _ => return Err(Error::subcommand_syntax(args)),
            }
        }
        Ok(options)
    }

    fn entries_read(&self, log: &Log) -> Option<u64> {
        self.entries_read.map(|read| read.min(log.entries_added))
    }
}

pub fn create(call: &mut Call, args: Args) -> Result {
    let (key, options, state) = (args[2], Options::parse(args, true)?, &mut *call.state);
    let is_new = state.keyspace[call.db].get_as::<Stream>(key)?.is_none();
    if is_new && !options.makes_stream {
        return Err(NO_KEY);
    }
    if args.len() > 8 {
        return Err(Error::subcommand_syntax(args));
    }
    let id = (args[4] != b"$").then(|| parse_id(args[4])).transpose()?;
    {
        let (position, _) = find_or_create(state, call.db, key);
        let Stream { log, groups, .. } =
            &mut *state.keyspace.edit_at::<Stream>(call.db, position)?;
        if !groups.create(args[3], id.unwrap_or(log.last_id), options.entries_read(log)) {
            return Err("BUSYGROUP Consumer Group name already exists".into());
        }
    }
    state.journal.command(call.db, args);
    if is_new {
        let limits = state.stream_defaults().idempotency;
        journal_limits(&mut state.journal, call.db, key, limits);
        state.touch(call.db, key);
    }
    announce(call, key, "xgroup-create");
    call.ok()
}

/// Lets `change` at the group that the request names.
fn with_group<R>(
    call: &mut Call,
    args: Args,
    change: impl FnOnce(&mut Group, &Log) -> R,
) -> Result<R> {
    let Stream { log, groups, .. } =
        &mut *call.state.keyspace.edit::<Stream>(call.db, args[2])?.ok_or(NO_KEY)?;
    let mut group = groups.get_mut(args[3]).ok_or_else(|| no_group(args[2], args[3]))?;
    Ok(change(&mut group, log))
}

pub fn setid(call: &mut Call, args: Args) -> Result {
    let (options, is_replaying) = (Options::parse(args, false)?, call.state.is_replaying);
    let position = with_group(call, args, |group, log| {
        if args.len() > 7 {
            return Err(Error::subcommand_syntax(args));
        }
        group.last_delivered =
            if args[4] == b"$" { log.last_id } else { parse_position(args[4], 0)? };
        // XSETID can leave a group with more read than added, and a replay must not mend that.
        group.entries_read =
            if is_replaying { options.entries_read } else { options.entries_read(log) };
        Ok((group.last_delivered, group.entries_read))
    })??;
    journal_position(&mut call.state.journal, call.db, [args[2], args[3]], position);
    announce(call, args[2], "xgroup-setid");
    call.ok()
}

/// `names` are the key and the group.
pub fn journal_position(
    journal: &mut Journal,
    db: DbIndex,
    names: [&[u8]; 2],
    (id, entries_read): (StreamId, Option<u64>),
) {
    journal.effect(db, |effect| {
        effect.array(7);
        [b"XGROUP", &b"SETID"[..], names[0], names[1]].iter().for_each(|word| effect.bulk(word));
        write_id(effect, id);
        effect.field("ENTRIESREAD").bulk_number(entries_read.map_or(-1, |read| read as i64));
    });
}

pub fn destroy(call: &mut Call, args: Args) -> Result {
    let removed =
        call.state.keyspace.edit::<Stream>(call.db, args[2])?.ok_or(NO_KEY)?.groups.remove(args[3]);
    let Some(group) = removed else { return call.count(false) };
    call.state.reaper.dispose(group.bytes(), group);
    call.state.waiters.signal(call.db, args[2]);
    call.journal(args);
    announce(call, args[2], "xgroup-destroy");
    call.count(true)
}

pub fn createconsumer(call: &mut Call, args: Args) -> Result {
    let (name, now_ms) = (args[4], call.now_ms());
    let created = with_group(call, args, |group, _| {
        group.find_consumer(name).is_none().then(|| group.add_consumer(name, now_ms))
    })?;
    if created.is_some() {
        call.journal(args);
        announce(call, args[2], NEW_CONSUMER);
    }
    call.count(created.is_some())
}

pub fn delconsumer(call: &mut Call, args: Args) -> Result {
    let pending = with_group(call, args, |group, _| group.remove_consumer(args[4]))?;
    if pending.is_some() {
        call.journal(args);
        announce(call, args[2], "xgroup-delconsumer");
    }
    call.count(pending.unwrap_or(0))
}
