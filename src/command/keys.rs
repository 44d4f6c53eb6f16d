//! Commands that work on keys of any type, and on whole databases.

use super::Flag::*;
use super::parse::{database, int32, is, is_flush_mode, upper};
use super::scan::{Scan, Scanned};
use super::{Call, Error, Family, Keys, Result, Spec};
use crate::config::EventClass;
use crate::glob;
use crate::resp::Args;
use crate::state::{DbIndex, Record};

type Place<'a> = (DbIndex, &'a [u8]);

const REMOVED: &[Keys] = &[Keys::from(1, "RM delete")];
const LOOKED_AT: &[Keys] = &[Keys::from(1, "RO")];
const SAME_OBJECT: Error = Error::new("ERR source and destination objects are the same");

pub static FAMILY: Family = Family {
    group: "generic",
    categories: &["keyspace"],
    commands: &[
        Spec::new("del", -2, del, &[Write])
            .keys(REMOVED)
            .docs("key...", "Deletes keys, and counts those that existed."),
        Spec::new("unlink", -2, del, &[Write, Fast])
            .keys(REMOVED)
            .docs("key...", "The same as DEL."),
        Spec::new("exists", -2, exists, &[ReadOnly, Fast])
            .keys(LOOKED_AT)
            .docs("key...", "Counts the keys that exist."),
        Spec::new("touch", -2, touch, &[ReadOnly, Fast])
            .keys(LOOKED_AT)
            .docs("key...", "Counts the keys that exist, and marks them as used."),
        Spec::new("type", 2, type_of, &[ReadOnly, Fast])
            .keys(&[Keys::at(1, "RO")])
            .docs("key", "Names a key's type."),
        Spec::new("rename", 3, rename, &[Write])
            .keys(&[Keys::at(1, "RW access delete"), Keys::at(2, "OW update")])
            .docs("key newkey", "Renames a key, replacing whatever has the new name."),
        Spec::new("renamenx", 3, renamenx, &[Write, Fast])
            .keys(&[Keys::at(1, "RW access delete"), Keys::at(2, "OW insert")])
            .docs("key newkey", "Renames a key if the new name is free."),
        Spec::new("copy", -3, copy, &[Write, DenyOom])
            .keys(&[Keys::at(1, "RO access"), Keys::at(2, "OW update")])
            .docs(
                "source-key destination-key [DB database] [REPLACE]",
                "Copies a key, with its expiry.",
            ),
        Spec::new("move", 3, move_key, &[Write, Fast])
            .keys(&[Keys::at(1, "RW access update")])
            .docs("key database", "Moves a key to another database, if its name is free there."),
        Spec::new("keys", 2, keys, &[ReadOnly, Dangerous])
            .docs("pattern", "Lists every key that a glob matches."),
        Spec::new("scan", -2, scan, &[ReadOnly]).docs(
            "cursor [MATCH pattern] [COUNT count] [TYPE type]",
            "Lists keys a page at a time.",
        ),
        Spec::new("randomkey", 1, randomkey, &[ReadOnly]).docs("", "Picks a key at random."),
        Spec::new(
            "dbsize",
            1,
            |call, _| call.count(call.state.keyspace[call.db].records().len()),
            &[ReadOnly, Fast],
        )
        .docs("", "Counts the keys in this database."),
        Spec::new("flushdb", -1, |call, args| flush(call, args, [call.db]), &[Write, Dangerous])
            .docs("[ASYNC|SYNC]", "Deletes every key in this database."),
        Spec::new(
            "flushall",
            -1,
            |call, args| flush(call, args, call.state.keyspace.indexes()),
            &[Write, Dangerous],
        )
        .docs("[ASYNC|SYNC]", "Deletes every key in every database."),
        Spec::new("swapdb", 3, swapdb, &[Write, Fast, Dangerous])
            .docs("database other-database", "Exchanges the contents of two databases."),
    ],
};

fn del(call: &mut Call, args: Args) -> Result {
    let deleted = args[1..].iter().filter(|key| call.delete(key)).count();
    if deleted > 0 {
        call.journal(args);
    }
    call.count(deleted)
}

fn exists(call: &mut Call, args: Args) -> Result {
    call.count(args[1..].iter().filter_map(|key| call.state.keyspace.peek(call.db, key)).count())
}

fn touch(call: &mut Call, args: Args) -> Result {
    call.count(args[1..].iter().filter_map(|key| call.state.keyspace.read(call.db, key)).count())
}

fn type_of(call: &mut Call, args: Args) -> Result {
    call.reply.simple(
        call.state
            .keyspace
            .peek(call.db, args[1])
            .map_or("none", |record| record.value.type_name()),
    );
    Ok(())
}

fn rename(call: &mut Call, args: Args) -> Result {
    call.state.keyspace[call.db].get(args[1]).ok_or(Error::NO_SUCH_KEY)?;
    if args[1] != args[2] {
        relocate(call, args, call.db, args[2]);
    }
    call.ok()
}

fn renamenx(call: &mut Call, args: Args) -> Result {
    call.state.keyspace[call.db].get(args[1]).ok_or(Error::NO_SUCH_KEY)?;
    let moved = is_free(call, call.db, args[2]) && relocate(call, args, call.db, args[2]);
    call.count(moved)
}

fn move_key(call: &mut Call, args: Args) -> Result {
    let db = database(&call.state.keyspace, int32(args[2])?)?;
    if db == call.db {
        return Err(SAME_OBJECT);
    }
    let moved = is_free(call, db, args[1]) && relocate(call, args, db, args[1]);
    call.count(moved)
}

fn copy(call: &mut Call, args: Args) -> Result {
    let (source, destination, mut options) = (args[1], args[2], &args[3..]);
    let (mut db, mut replaces) = (call.db, false);
    while let [option, rest @ ..] = options {
        options = match (&*upper(option), rest) {
            (b"REPLACE", _) => {
                replaces = true;
                rest
            }
            (b"DB", [number, rest @ ..]) => {
                db = database(&call.state.keyspace, int32(number)?)?;
                rest
            }
            _ => return Err(Error::SYNTAX),
        };
    }
    if (db, destination) == (call.db, source) {
        return Err(SAME_OBJECT);
    }
    let may_write = is_free(call, db, destination) || replaces;
    let Some(record) = call.state.keyspace.read(call.db, source).filter(|_| may_write).cloned()
    else {
        return call.count(false);
    };
    store(call, args, (db, destination), record, "copy_to");
    call.count(true)
}

fn is_free(call: &mut Call, db: DbIndex, key: &[u8]) -> bool {
    call.state.expire_if_due(db, key);
    call.state.keyspace[db].get(key).is_none()
}

/// Moves the key `args[1]`, and returns whether it existed.
fn relocate(call: &mut Call, args: Args, db: DbIndex, name: &[u8]) -> bool {
    let Some(record) = call.state.keyspace[call.db].remove(args[1]) else { return false };
    let [from, to] =
        if db == call.db { ["rename_from", "rename_to"] } else { ["move_from", "move_to"] };
    let changes_type = displace(call, (db, name), record);
    call.changed(args[1], EventClass::Generic, from);
    announce(call, args, (db, name), changes_type, to);
    true
}

/// Puts a record in place of whatever has its name, and journals `args` as the effect.
pub fn store(call: &mut Call, args: Args, place: Place, record: Record, event: &'static str) {
    let changes_type = displace(call, place, record);
    announce(call, args, place, changes_type, event);
}

/// If there was a record already, returns whether it had another type.
fn displace(call: &mut Call, (db, key): Place, record: Record) -> Option<bool> {
    let old_type = call.state.keyspace[db].get(key).map(|old| old.value.type_name());
    let changes_type = old_type.map(|name| name != record.value.type_name());
    call.state.delete(db, key);
    call.state.keyspace.insert(db, key, record);
    changes_type
}

fn announce(
    call: &mut Call,
    args: Args,
    (db, key): Place,
    changes_type: Option<bool>,
    event: &'static str,
) {
    call.state.touch(db, key);
    call.state.keyspace.events.add(db, key, EventClass::Generic, event);
    if let Some(changes_type) = changes_type {
        call.state.announce_overwrite(db, key, changes_type);
    }
    call.journal(args);
}

fn keys(call: &mut Call, args: Args) -> Result {
    let (records, now_ms) = (call.state.keyspace[call.db].records(), call.now_ms());
    let found = records
        .iter()
        .filter(|(key, record)| glob::matches_key(args[1], key) && !record.is_expired(now_ms));
    call.reply.bulks(&found.map(|(key, _)| key).collect::<Vec<_>>());
    Ok(())
}

fn scan(call: &mut Call, args: Args) -> Result {
    let scan = Scan::at(args[1])?.with_options(&args[2..], Scanned::Keys)?;
    let (records, now_ms) = (call.state.keyspace[call.db].records(), call.now_ms());
    scan.reply(&mut call.reply, records.len(), true, |position, reply| {
        let (key, record) = records.at(position);
        let has_type = scan.type_name.is_none_or(|name| is(name, record.value.type_name()));
        if has_type && scan.matches(key) && !record.is_expired(now_ms) {
            reply.bulk(key);
            return 1;
        }
        0
    })
}

fn randomkey(call: &mut Call, _: Args) -> Result {
    let (records, now_ms) = (call.state.keyspace[call.db].records(), call.now_ms());
    let first = call.state.random.usize(..records.len().max(1));
    let mut candidates =
        (first..records.len()).chain(0..first).map(|position| records.at(position));
    call.reply.bulk_or_null(
        candidates.find(|(_, record)| !record.is_expired(now_ms)).map(|(key, _)| key),
    );
    Ok(())
}

/// Either way the keys are gone at once, and large values are freed off the loop.
fn flush(call: &mut Call, args: Args, databases: impl IntoIterator<Item = DbIndex>) -> Result {
    if !is_flush_mode(&args[1..]) {
        return Err(Error::SYNTAX);
    }
    databases.into_iter().for_each(|db| call.state.flush(db));
    call.journal(args);
    call.ok()
}

fn swapdb(call: &mut Call, args: Args) -> Result {
    let a = int32(args[1]).map_err(|_| "ERR invalid first DB index")?;
    let b = int32(args[2]).map_err(|_| "ERR invalid second DB index")?;
    let (a, b) = (database(&call.state.keyspace, a)?, database(&call.state.keyspace, b)?);
    if a != b {
        for (db, contents) in [(a, a), (a, b), (b, a), (b, b)] {
            call.state.touch_all(db, contents);
        }
        call.state.keyspace.swap(a, b);
        call.journal(args);
    }
    call.ok()
}
