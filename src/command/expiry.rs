//! Giving keys a time to live, and asking about it.

use super::Flag::*;
use super::error::shown;
use super::parse::{integer, upper};
use super::{Call, Family, Keys, Result, Spec};
use crate::resp::Args;

pub static FAMILY: Family = Family {
    group: "generic",
    category: Some("keyspace"),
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
            .keys(CHANGED)
            .docs("key", "Takes away a key's expiry."),
    ],
};

const CHANGED: &[Keys] = &[Keys::at(1, "RW update")];
const READ: &[Keys] = &[Keys::at(1, "RO access")];
const SECONDS: u32 = 1000;
const MILLISECONDS: u32 = 1;

const fn setter(name: &'static str, handler: super::spec::Handler) -> Spec {
    Spec::new(name, -3, handler, &[Write, Fast]).keys(CHANGED)
}

const fn getter(name: &'static str, handler: super::spec::Handler) -> Spec {
    Spec::new(name, 2, handler, &[ReadOnly, Fast]).keys(READ)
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
    let at_ms = integer(args[2])?
        .checked_mul(unit_ms.into())
        .and_then(|ms| ms.checked_add_unsigned(base_ms));
    let at_ms = at_ms.ok_or_else(|| {
        format!("ERR invalid expire time in '{}' command", shown(args[0]).to_lowercase())
    })?;
    let at_ms = at_ms.max(0).unsigned_abs();

    if !call.state.keyspace[call.db]
        .get(key)
        .is_some_and(|record| condition.allows(record.expires_at_ms(), at_ms))
    {
        return call.count(false);
    }
    if at_ms <= call.state.expiry_now_ms() {
        call.state.delete(call.db, key);
        call.journal(&[b"DEL", key]);
    } else {
        call.state.keyspace.set_expiry(call.db, key, Some(at_ms));
        call.state.spoil_watches(call.db, key);
        call.journal(&[b"PEXPIREAT", key, itoa::Buffer::new().format(at_ms).as_bytes()]);
    }
    call.count(true)
}

fn ttl(call: &mut Call, args: Args, unit_ms: u32, base_ms: u64) -> Result {
    let unit_ms = u64::from(unit_ms);
    call.reply.integer(
        match call.state.keyspace.read(call.db, args[1]).map(|record| record.expires_at_ms()) {
            None => -2,
            Some(None) => -1,
            Some(Some(at_ms)) => ((at_ms.saturating_sub(base_ms) + unit_ms / 2) / unit_ms) as i64,
        },
    );
    Ok(())
}

fn persist(call: &mut Call, args: Args) -> Result {
    let had_expiry = call.state.keyspace[call.db]
        .get(args[1])
        .is_some_and(|record| record.expires_at_ms().is_some());
    if had_expiry {
        call.state.keyspace.set_expiry(call.db, args[1], None);
        call.state.spoil_watches(call.db, args[1]);
        call.journal(args);
    }
    call.count(had_expiry)
}
