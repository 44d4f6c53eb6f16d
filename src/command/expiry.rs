//! Giving keys a time to live, and asking about it.

use super::Flag::*;
use super::error::shown;
use super::parse::{integer, upper};
use super::{Call, Error, Family, Keys, Result, Spec};
use crate::config::EventClass;
use crate::resp::Args;
use crate::state::Record;

pub static FAMILY: Family = Family {
    group: "generic",
    categories: &["keyspace"],
    commands: &[
        setter("expire", |call, args| expire(call, args, SECONDS, call.now_ms()))
            .docs("key seconds [NX|XX|GT|LT]", "Has a key deleted after so many seconds."),
        setter("pexpire", |call, args| expire(call, args, MILLISECONDS, call.now_ms())).docs(
            "key milliseconds [NX|XX|GT|LT]",
            "Has a key deleted after so many milliseconds.",
        ),
        setter("expireat", |call, args| expire(call, args, SECONDS, 0))
            .docs("key unix-seconds [NX|XX|GT|LT]", "Has a key deleted at a Unix time in seconds."),
        setter("pexpireat", |call, args| expire(call, args, MILLISECONDS, 0)).docs(
            "key unix-milliseconds [NX|XX|GT|LT]",
            "Has a key deleted at a Unix time in milliseconds.",
        ),
        getter("ttl", |call, args| ttl(call, args, SECONDS, call.now_ms()))
            .docs("key", "The seconds that a key has left."),
        getter("pttl", |call, args| ttl(call, args, MILLISECONDS, call.now_ms()))
            .docs("key", "The milliseconds that a key has left."),
        getter("expiretime", |call, args| ttl(call, args, SECONDS, 0))
            .docs("key", "When a key expires, in Unix seconds."),
        getter("pexpiretime", |call, args| ttl(call, args, MILLISECONDS, 0))
            .docs("key", "When a key expires, in Unix milliseconds."),
        Spec::new("persist", 2, persist, &[Write, Fast])
            .keys(Keys::UPDATED)
            .docs("key", "Takes away a key's expiry."),
    ],
};

pub const SECONDS: u32 = 1000;
pub const MILLISECONDS: u32 = 1;

const fn setter(name: &'static str, handler: super::spec::Handler) -> Spec {
    Spec::new(name, -3, handler, &[Write, Fast]).keys(Keys::UPDATED)
}

const fn getter(name: &'static str, handler: super::spec::Handler) -> Spec {
    Spec::new(name, 2, handler, &[ReadOnly, Fast]).keys(Keys::READ)
}

/// NX, XX, GT and LT.
#[derive(Default)]
struct Condition {
    if_unset: bool,
    if_set: bool,
    if_later: bool,
    if_sooner: bool,
}

impl Condition {
    fn parse(options: Args) -> Result<Self> {
        let mut condition = Self::default();
        for option in options {
            *match &*upper(option) {
                b"NX" => &mut condition.if_unset,
                b"XX" => &mut condition.if_set,
                b"GT" => &mut condition.if_later,
                b"LT" => &mut condition.if_sooner,
                _ => return Err(format!("ERR Unsupported option {}", shown(option)).into()),
            } = true;
        }
        if condition.if_unset && (condition.if_set || condition.if_later || condition.if_sooner) {
            return Err(
                "ERR NX and XX, GT or LT options at the same time are not compatible".into()
            );
        }
        if condition.if_later && condition.if_sooner {
            return Err("ERR GT and LT options at the same time are not compatible".into());
        }
        Ok(condition)
    }

    /// No expiry counts as later than any.
    fn allows(&self, current_ms: Option<u64>, new_ms: u64) -> bool {
        match current_ms {
            None => !self.if_set && !self.if_later,
            Some(current) => {
                !self.if_unset
                    && (!self.if_later || new_ms > current)
                    && (!self.if_sooner || new_ms < current)
            }
        }
    }
}

fn expire(call: &mut Call, args: Args, unit_ms: u32, base_ms: u64) -> Result {
    let (key, condition) = (args[1], Condition::parse(&args[3..])?);
    let at_ms = unix_ms(args, integer(args[2])?, unit_ms, base_ms)?;
    let record = call.state.keyspace[call.db].get(key);
    let is_allowed = record.is_some_and(|record| condition.allows(record.expires_at_ms(), at_ms));
    if is_allowed {
        expire_at(call, key, at_ms);
    }
    call.count(is_allowed)
}

/// The date that is so many units after `base_ms`.
pub fn unix_ms(args: Args, units: i64, unit_ms: u32, base_ms: u64) -> Result<u64> {
    let at_ms = units.checked_mul(unit_ms.into()).and_then(|ms| ms.checked_add_unsigned(base_ms));
    at_ms.map(|at_ms| at_ms.max(0).unsigned_abs()).ok_or_else(|| invalid_time(args))
}

pub fn invalid_time(args: Args) -> Error {
    format!("ERR invalid expire time in '{}' command", shown(args[0]).to_lowercase()).into()
}

/// `key` must exist.
pub fn expire_at(call: &mut Call, key: &[u8], at_ms: u64) {
    if at_ms <= call.state.expiry_now_ms() {
        call.delete(key);
        call.journal(&[b"DEL", key]);
    } else {
        call.state.keyspace.set_expiry(call.db, key, Some(at_ms));
        call.altered(key, EventClass::Generic, "expire");
        call.journal(&[b"PEXPIREAT", key, itoa::Buffer::new().format(at_ms).as_bytes()]);
    }
}

fn ttl(call: &mut Call, args: Args, unit_ms: u32, base_ms: u64) -> Result {
    let unit_ms = u64::from(unit_ms);
    call.reply.integer(
        match call.state.keyspace.peek(call.db, args[1]).map(|record| record.expires_at_ms()) {
            None => -2,
            Some(None) => -1,
            Some(Some(at_ms)) => ((at_ms.saturating_sub(base_ms) + unit_ms / 2) / unit_ms) as i64,
        },
    );
    Ok(())
}

fn persist(call: &mut Call, args: Args) -> Result {
    let had_expiry = clear_expiry(call, args[1]);
    call.count(had_expiry)
}

/// Returns whether there was one.
pub fn clear_expiry(call: &mut Call, key: &[u8]) -> bool {
    let had_expiry =
        call.state.keyspace[call.db].get(key).and_then(Record::expires_at_ms).is_some();
    if had_expiry {
        call.state.keyspace.set_expiry(call.db, key, None);
        call.altered(key, EventClass::Generic, "persist");
        call.journal(&[b"PERSIST", key]);
    }
    had_expiry
}
