//! The stream commands.

mod acknowledge;
mod add;
mod add_options;
mod claim;
mod claimant;
mod dead_letters;
mod groups;
mod ids;
mod inspect;
mod notes;
mod pending;
mod range;
mod read;
mod read_group;
mod remove;
mod schedule;
mod settings;
mod tending;

pub use add::append;
pub use notes::apply_note;
pub use schedule::{FAMILY as SCHEDULING, add_due_entries};
pub use tending::{Chores, mark_readers_seen};

use super::Flag::*;
use super::error::shown;
use super::{Call, Error, Family, Keys, Result, Spec};
use crate::config::EventClass;
use crate::state::{DbIndex, Journal, Keyspace, Record, State, Value};
use crate::stream::{Group, IdempotencyLimits, Log, Stream};

const INSPECTED: &[Keys] = &[Keys::at(2, "RO access")];
const NEW_CONSUMER: &str = "xgroup-createconsumer";

pub static FAMILY: Family = Family {
    group: "stream",
    categories: &["stream"],
    commands: &[
        Spec::new("xadd", -5, add::xadd, &[Write, DenyOom, Fast]).keys(Keys::UPDATED).docs(
            "key [NOMKSTREAM] [KEEPREF|DELREF|ACKED] [IDMPAUTO producer|IDMP producer message-id] \
             [<MAXLEN|MINID> [=|~] threshold [LIMIT count]] <*|id> <field value>...",
            "Appends an entry, and returns its ID.",
        ),
        Spec::new("xlen", 2, range::xlen, &[ReadOnly, Fast]).keys(Keys::MEASURED).docs("key", "Counts the entries."),
        Spec::new("xrange", -4, range::xrange, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key start end [COUNT count]", "Returns the entries between two IDs, oldest first."),
        Spec::new("xrevrange", -4, range::xrevrange, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key end start [COUNT count]", "Returns the entries between two IDs, newest first."),
        Spec::new("xread", -4, read::xread, &[ReadOnly, Blocking, MovableKeys])
            .keys(&[Keys::streams(1, "RO access")])
            .docs("[COUNT count] [BLOCK milliseconds] <STREAMS key... id...>", "Returns the entries after an ID, or waits for some."),
        Spec::new("xreadgroup", -7, read_group::xreadgroup, &[Write, Blocking, MovableKeys])
            .extra_journal(read_group::journal_bytes)
            .keys(&[Keys::streams(4, "RO access")])
            .docs(
                "<GROUP group consumer> [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] <STREAMS key... id...>",
                "Hands a consumer entries that its group has not seen, or its own pending ones again.",
            ),
        Spec::new("xack", -4, acknowledge::xack, &[Write, Fast])
            .keys(Keys::UPDATED)
            .docs("key group id...", "Takes entries off a group's pending list."),
        Spec::new("xnack", -7, acknowledge::xnack, &[Write, Fast]).keys(Keys::UPDATED).docs(
            "key group <SILENT|FAIL|FATAL> <IDS numids id...> [RETRYCOUNT count] [FORCE]",
            "Gives up pending entries, so that any consumer can claim them at once.",
        ),
        Spec::new("xpending", -3, pending::xpending, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key group [[IDLE min-idle-time] start end count [consumer]]", "Sums up or lists a group's pending entries."),
        Spec::new("xclaim", -6, claim::xclaim, &[Write, Fast]).extra_journal(claim::xclaim_journal_bytes).keys(Keys::UPDATED).docs(
            "key group consumer min-idle-time id... [IDLE ms] [TIME unix-milliseconds] [RETRYCOUNT count] [FORCE] \
             [JUSTID] [LASTID id]",
            "Gives a consumer these pending entries, if they have been idle for long enough.",
        ),
        Spec::new("xautoclaim", -6, claim::xautoclaim, &[Write, Fast]).extra_journal(claim::xautoclaim_journal_bytes).keys(Keys::SHRUNK).docs(
            "key group consumer min-idle-time start [COUNT count] [JUSTID]",
            "Gives a consumer the idle entries in the next stretch of the pending list.",
        ),
        Spec::new("xdel", -3, remove::xdel, &[Write, Fast]).keys(Keys::SHRUNK).docs("key id...", "Deletes entries."),
        Spec::new("xdelex", -5, remove::xdelex, &[Write, Fast])
            .keys(Keys::SHRUNK)
            .docs("key [KEEPREF|DELREF|ACKED] <IDS numids id...>", "Deletes entries, with a say over those that groups still need."),
        Spec::new("xackdel", -6, remove::xackdel, &[Write, Fast])
            .keys(&[Keys::at(1, "RW update delete")])
            .docs("key group [KEEPREF|DELREF|ACKED] <IDS numids id...>", "Acknowledges entries and deletes them."),
        Spec::new("xtrim", -4, add::xtrim, &[Write])
            .keys(Keys::SHRUNK)
            .docs("key <MAXLEN|MINID> [=|~] threshold [LIMIT count] [KEEPREF|DELREF|ACKED]", "Removes the oldest entries."),
        Spec::new("xsetid", -3, settings::xsetid, &[Write, DenyOom, Fast])
            .keys(Keys::UPDATED)
            .docs("key last-id [ENTRIESADDED count] [MAXDELETEDID id]", "Sets a stream's last ID and counters."),
        Spec::new("xcfgset", -2, settings::xcfgset, &[Write, Fast])
            .keys(Keys::UPDATED)
            .docs("key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]", "Sets how long a stream remembers IDMP keys, and how many."),
        Spec::new("xidmprecord", 5, settings::xidmprecord, &[Write, DenyOom, Fast])
            .keys(Keys::UPDATED)
            .docs("key producer message-id id", "Ties an IDMP key to an entry that exists."),
        Spec::container(
            "xgroup",
            "Manages consumer groups.",
            &[
                Spec::new("xgroup|create", -5, groups::create, &[Write, DenyOom])
                    .keys(&[Keys::at(2, "RW insert")])
                    .docs("key group <id|$> [MKSTREAM] [ENTRIESREAD count]", "Adds a group that will read what follows an ID."),
                Spec::new("xgroup|setid", -5, groups::setid, &[Write])
                    .keys(&[Keys::at(2, "RW update")])
                    .docs("key group <id|$> [ENTRIESREAD count]", "Moves a group forwards or back."),
                Spec::new("xgroup|destroy", 4, groups::destroy, &[Write])
                    .keys(&[Keys::at(2, "RW delete")])
                    .docs("key group", "Removes a group, with its pending list."),
                Spec::new("xgroup|createconsumer", 5, groups::createconsumer, &[Write, DenyOom])
                    .keys(&[Keys::at(2, "RW insert")])
                    .docs("key group consumer", "Adds a consumer ahead of its first read."),
                Spec::new("xgroup|delconsumer", 5, groups::delconsumer, &[Write])
                    .keys(&[Keys::at(2, "RW delete")])
                    .docs("key group consumer", "Removes a consumer, and forgets its pending entries."),
                Spec::help("xgroup|help"),
            ],
        ),
        Spec::container(
            "xinfo",
            "Describes streams, groups and consumers.",
            &[
                Spec::new("xinfo|stream", -3, inspect::stream, &[ReadOnly])
                    .keys(INSPECTED)
                    .docs("key [FULL [COUNT count]]", "Describes a stream, in short or with its entries and pending lists."),
                Spec::new("xinfo|groups", 3, inspect::groups, &[ReadOnly]).keys(INSPECTED).docs("key", "Describes a stream's groups."),
                Spec::new("xinfo|consumers", 4, inspect::consumers, &[ReadOnly])
                    .keys(INSPECTED)
                    .docs("key group", "Describes a group's consumers."),
                Spec::help("xinfo|help"),
            ],
        ),
    ],
};

/// The position of `key`, where a stream is made if there is nothing. Also whether it is new, in
/// which case the caller journals [its limits](journal_limits) after the command that makes it.
#[inline(always)]
fn find_or_create(state: &mut State, db: DbIndex, key: &[u8]) -> (usize, bool) {
    let found = state.keyspace[db].records().position(key);
    (found.unwrap_or_else(|| create(state, db, key)), found.is_none())
}

#[cold]
fn create(state: &mut State, db: DbIndex, key: &[u8]) -> usize {
    let limits = if state.is_replaying {
        IdempotencyLimits::USUAL
    } else {
        state.stream_defaults().idempotency
    };
    let record = Record::new(Value::Stream(Box::new(Stream::new(limits))), None);
    state.keyspace.insert(db, key, record)
}

/// A new stream takes its IDMP limits from settings that may be others when the journal is replayed.
fn journal_limits(journal: &mut Journal, db: DbIndex, key: &[u8], limits: IdempotencyLimits) {
    if limits != IdempotencyLimits::USUAL {
        let [duration, size] =
            [limits.duration_seconds, limits.keys_per_producer].map(|limit| limit.to_string());
        journal.command(
            db,
            &[
                b"XCFGSET",
                key,
                b"IDMP-DURATION",
                duration.as_bytes(),
                b"IDMP-MAXSIZE",
                size.as_bytes(),
            ],
        );
    }
}

/// Lets `change` at a key's group, and fails if either is missing.
#[inline]
fn change_group<R>(
    keyspace: &mut Keyspace,
    db: DbIndex,
    [key, name]: [&[u8]; 2],
    change: impl FnOnce(&mut Group, &Log) -> Result<R>,
) -> Result<R> {
    let missing = || no_key_or_group(key, name);
    let Stream { log, groups, .. } = &mut *keyspace.edit::<Stream>(db, key)?.ok_or_else(missing)?;
    change(&mut *groups.get_mut(name).ok_or_else(missing)?, log)
}

fn announce(call: &Call, key: &[u8], event: &'static str) {
    call.notify(key, EventClass::Stream, event);
}

fn no_key_or_group(key: &[u8], group: &[u8]) -> Error {
    format!("NOGROUP No such key '{}' or consumer group '{}'", shown(key), shown(group)).into()
}

fn no_group(key: &[u8], group: &[u8]) -> Error {
    format!("NOGROUP No such consumer group '{}' for key name '{}'", shown(group), shown(key))
        .into()
}
