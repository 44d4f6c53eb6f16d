//! OBJECT: how a value is held, and when it was last used.

use super::Flag::*;
use super::{Call, Family, Keys, Result, Spec};
use crate::collection::{Members, Text};
use crate::resp::{Args, Writer, parse_integer};
use crate::state::{Keyspace, Record, Value};

const KEY: &[Keys] = &[Keys::at(2, "RO")];

pub static FAMILY: Family = Family {
    group: "generic",
    categories: &["keyspace"],
    commands: &[Spec::container(
        "object",
        "Describes a key's value.",
        &[
            Spec::new("object|encoding", 3, encoding, &[ReadOnly])
                .keys(KEY)
                .docs("key", "Names the encoding of Redis's that is most like the value's."),
            Spec::new("object|idletime", 3, idletime, &[ReadOnly])
                .keys(KEY)
                .docs("key", "The seconds since the key was last read or written."),
            Spec::new("object|refcount", 3, refcount, &[ReadOnly])
                .keys(KEY)
                .docs("key", "Counts the keys that share the value, which is always one."),
            Spec::new("object|freq", 3, freq, &[ReadOnly])
                .keys(KEY)
                .docs("key", "Fails, since keys are never evicted and their uses are not counted."),
            Spec::help("object|help"),
        ],
    )],
};

fn describe(
    call: &mut Call,
    args: Args,
    write: impl FnOnce(&mut Writer, &Record, &Keyspace),
) -> Result {
    match call.state.keyspace.peek(call.db, args[2]) {
        Some(record) => write(&mut call.reply, record, &call.state.keyspace),
        None => call.reply.null(),
    }
    Ok(())
}

fn encoding(call: &mut Call, args: Args) -> Result {
    describe(call, args, |reply, record, _| {
        reply.bulk(match &record.value {
            Value::String(Text::Edited(_)) => "raw",
            Value::String(text) if parse_integer(text).is_some() => "int",
            Value::String(text) if text.len() <= 44 => "embstr",
            Value::String(_) => "raw",
            Value::List(list) if !list.is_packed() => "quicklist",
            Value::Set(set) if matches!(**set, Members::Numbers(_)) => "intset",
            Value::Set(set) if set.is_indexed() => "hashtable",
            Value::Hash(hash) if hash.is_indexed() => "hashtable",
            Value::SortedSet(set) if set.index().is_some() => "skiplist",
            Value::Stream(_) => "stream",
            _ => "listpack",
        })
    })
}

fn idletime(call: &mut Call, args: Args) -> Result {
    describe(call, args, |reply, record, keys| reply.integer(keys.idle_seconds(record).into()))
}

fn refcount(call: &mut Call, args: Args) -> Result {
    describe(call, args, |reply, _, _| reply.integer(1))
}

fn freq(call: &mut Call, args: Args) -> Result {
    if call.state.keyspace.peek(call.db, args[2]).is_none() {
        return call.null();
    }
    Err("ERR An LFU maxmemory policy is not selected, access frequency not tracked. Please note that \
         when switching between policies at runtime LRU and LFU data will take some time to adjust."
        .into())
}
