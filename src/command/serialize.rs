//! DUMP and RESTORE: one value, in the format of a snapshot.

use super::Flag::*;
use super::keys::store;
use super::parse::{integer, upper};
use super::{Call, Error, Family, Keys, Result, Spec};
use crate::rdb;
use crate::resp::Args;
use crate::state::Record;

pub static FAMILY: Family = Family {
    group: "generic",
    categories: &["keyspace"],
    commands: &[
        Spec::new("dump", 2, dump, &[ReadOnly])
            .keys(&[Keys::at(1, "RO access")])
            .docs("key", "Encodes a key's value for RESTORE."),
        Spec::new("restore", -4, restore, &[Write, DenyOom, Dangerous])
            .keys(&[Keys::at(1, "OW update")])
            .docs(
                "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
                "Makes a key from what DUMP gave, here or on Redis.",
            ),
    ],
};

fn dump(call: &mut Call, args: Args) -> Result {
    let payload = call.state.keyspace.read(call.db, args[1]).map(|record| rdb::dump(&record.value));
    call.reply.bulk_or_null(payload.transpose().map_err(|error| format!("ERR {error}"))?);
    Ok(())
}

fn restore(call: &mut Call, args: Args) -> Result {
    let (key, options) = (args[1], Options::parse(&args[4..])?);
    if !options.replaces && call.state.keyspace[call.db].get(key).is_some() {
        return Err("BUSYKEY Target key name already exists.".into());
    }
    let ttl_ms =
        u64::try_from(integer(args[2])?).map_err(|_| "ERR Invalid TTL value, must be >= 0")?;
    let body = rdb::unwrap_dump(args[3]).ok_or("ERR DUMP payload version or checksum are wrong")?;
    let value =
        rdb::restore(body, call.state.stream_defaults()).map_err(|_| "ERR Bad data format")?;

    let base_ms = if options.is_absolute { 0 } else { call.now_ms() };
    let expires_at_ms = (ttl_ms > 0).then(|| (base_ms + ttl_ms).min(i64::MAX as u64));
    if expires_at_ms.is_some_and(|at_ms| at_ms <= call.state.expiry_now_ms()) {
        if call.delete(key) {
            call.journal(&[b"DEL", key]);
        }
    } else {
        let at_ms = expires_at_ms.unwrap_or(0).to_string();
        let effect = [b"RESTORE", key, at_ms.as_bytes(), args[3], b"REPLACE", b"ABSTTL"];
        store(call, &effect, (call.db, key), Record::new(value, expires_at_ms), "restore");
        let keyspace = &call.state.keyspace;
        if let Some((record, seconds)) = keyspace[call.db].get(key).zip(options.idle_seconds) {
            keyspace.set_idle_seconds(record, seconds.try_into().unwrap_or(i32::MAX) as u32);
        }
    }
    call.ok()
}

#[derive(Default)]
struct Options {
    replaces: bool,
    is_absolute: bool,
    idle_seconds: Option<u64>,
}

impl Options {
    /// FREQ is for eviction, which a broker never does. It is only checked.
    fn parse(mut words: Args) -> Result<Self> {
        let (mut options, mut has_frequency) = (Self::default(), false);
        while let [option, rest @ ..] = words {
            match (&*upper(option), rest) {
                (b"REPLACE", _) => (options.replaces, words) = (true, rest),
                (b"ABSTTL", _) => (options.is_absolute, words) = (true, rest),
                (b"IDLETIME", [seconds, rest @ ..]) if !has_frequency => {
                    let seconds = u64::try_from(integer(seconds)?)
                        .map_err(|_| "ERR Invalid IDLETIME value, must be >= 0")?;
                    (options.idle_seconds, words) = (Some(seconds), rest);
                }
                (b"FREQ", [frequency, rest @ ..]) if options.idle_seconds.is_none() => {
                    u8::try_from(integer(frequency)?)
                        .map_err(|_| "ERR Invalid FREQ value, must be >= 0 and <= 255")?;
                    (has_frequency, words) = (true, rest);
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }
}
