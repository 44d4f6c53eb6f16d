//! Replacing and deleting whole strings, on conditions and with expiry.

use super::get;
use crate::collection::Text;
use crate::command::expiry::{self, MILLISECONDS, SECONDS};
use crate::command::parse::is;
use crate::command::parse::{integer, upper};
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::Args;
use crate::state::{Record, Type};

/// How a time is given: its unit, and whether it counts from now.
type Scale = (u32, bool);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Expiry<'a> {
    #[default]
    Unstated,
    /// SET's KEEPTTL, or GETEX's PERSIST.
    Keyword,
    Time(&'a [u8], Scale),
}

#[derive(Clone, Copy)]
struct Comparison<'a> {
    value: &'a [u8],
    must_equal: bool,
}

impl Comparison<'_> {
    fn holds(self, text: Option<&Text>) -> bool {
        text.is_some_and(|text| **text == *self.value) == self.must_equal
    }
}

#[derive(Default)]
struct Options<'a> {
    must_exist: Option<bool>,
    comparison: Option<Comparison<'a>>,
    returns_old: bool,
    expiry: Expiry<'a>,
}

impl<'a> Options<'a> {
    /// An option may be repeated, but not contradicted.
    #[inline]
    fn parse(mut words: Args<'a>, is_set: bool) -> Result<Self> {
        let mut options = Self::default();
        while let [option, rest @ ..] = words {
            let (option, mut values) = (upper(option), 0);
            let is_allowed = match (&*option, rest) {
                (b"GET", _) if is_set => {
                    options.returns_old = true;
                    true
                }
                (b"NX" | b"XX", _) if is_set => {
                    let must_exist = *option == *b"XX";
                    options.must_exist.replace(must_exist) != Some(!must_exist)
                }
                (b"IFEQ" | b"IFNE", [value, ..]) if is_set && options.must_exist.is_none() => {
                    let must_equal = *option == *b"IFEQ";
                    let old = options.comparison.replace(Comparison { value, must_equal });
                    values = 1;
                    old.is_none_or(|old| old.must_equal == must_equal)
                }
                (b"KEEPTTL", _) => is_set && options.choose(Expiry::Keyword),
                (b"PERSIST", _) => !is_set && options.choose(Expiry::Keyword),
                (b"EX" | b"PX" | b"EXAT" | b"PXAT", [time, ..]) => {
                    let unit_ms = if option[0] == b'E' { SECONDS } else { MILLISECONDS };
                    values = 1;
                    options.choose(Expiry::Time(time, (unit_ms, option.len() == 2)))
                }
                _ => false,
            };
            words = is_allowed.then_some(&rest[values..]).ok_or(Error::SYNTAX)?;
        }
        Ok(options)
    }

    /// Returns whether it agrees with any earlier choice.
    fn choose(&mut self, expiry: Expiry<'a>) -> bool {
        match (std::mem::replace(&mut self.expiry, expiry), expiry) {
            (Expiry::Time(_, old), Expiry::Time(_, new)) => old == new,
            (old, new) => old == Expiry::Unstated || old == new,
        }
    }

    #[inline]
    fn expires_at_ms(&self, call: &Call, args: Args) -> Result<Option<u64>> {
        let Expiry::Time(time, (unit_ms, is_relative)) = self.expiry else { return Ok(None) };
        let units = Some(integer(time)?).filter(|&units| units > 0);
        let units = units.ok_or_else(|| expiry::invalid_time(args))?;
        expiry::unix_ms(args, units, unit_ms, if is_relative { call.now_ms() } else { 0 }).map(Some)
    }
}

#[inline]
pub fn set(call: &mut Call, args: Args) -> Result {
    let options = Options::parse(&args[3..], true)?;
    match (assign(call, args, args[2], &options)?, options.returns_old) {
        (_, true) => {}
        (true, false) => call.reply.ok(),
        (false, false) => call.reply.null(),
    }
    Ok(())
}

pub fn setnx(call: &mut Call, args: Args) -> Result {
    let options = Options { must_exist: Some(false), ..Options::default() };
    let is_set = assign(call, args, args[2], &options)?;
    call.count(is_set)
}

pub fn setex(call: &mut Call, args: Args) -> Result {
    set_expiring(call, args, SECONDS)
}

pub fn psetex(call: &mut Call, args: Args) -> Result {
    set_expiring(call, args, MILLISECONDS)
}

fn set_expiring(call: &mut Call, args: Args, unit_ms: u32) -> Result {
    let options = Options { expiry: Expiry::Time(args[2], (unit_ms, true)), ..Options::default() };
    assign(call, args, args[3], &options)?;
    call.ok()
}

pub fn getset(call: &mut Call, args: Args) -> Result {
    assign(call, args, args[2], &Options { returns_old: true, ..Options::default() }).map(drop)
}

/// Gives the key `args[1]` a value, and returns whether the options allowed it.
#[inline]
fn assign(call: &mut Call, args: Args, value: &[u8], options: &Options) -> Result<bool> {
    let (key, stated_ms) = (args[1], options.expires_at_ms(call, args)?);
    if options.returns_old {
        get(call, args)?;
    }
    let found = call.state.keyspace[call.db].records().find(key);
    let (position, old) = found.unzip();
    if let Some(comparison) = options.comparison
        && !comparison.holds(old.map(|old| Text::of(&old.value)).transpose()?)
    {
        return Ok(false);
    }
    if options.must_exist.is_some_and(|must_exist| must_exist != old.is_some()) {
        return Ok(false);
    }
    if stated_ms.is_some_and(|at_ms| at_ms <= call.state.expiry_now_ms()) {
        if call.delete(key) {
            call.journal(&[b"DEL", key]);
        }
        return Ok(true);
    }

    let kept_ms = old.filter(|_| options.expiry == Expiry::Keyword).and_then(Record::expires_at_ms);
    let record = Record::new(Text::new(value).into_value(), stated_ms.or(kept_ms));
    call.state.put(call.db, key, position, record);
    call.changed(key, EventClass::String, "set");
    if stated_ms.is_some() {
        call.notify(key, EventClass::Generic, "expire");
    }
    call.state.journal.effect(call.db, |effect| match stated_ms.or(kept_ms) {
        None => effect.bulks(&[b"SET", key, value]),
        Some(at_ms) => effect.bulks(&[
            b"SET",
            key,
            value,
            b"PXAT",
            itoa::Buffer::new().format(at_ms).as_bytes(),
        ]),
    });
    Ok(true)
}

pub fn mset(call: &mut Call, args: Args) -> Result {
    let (pairs, []) = args[1..].as_chunks() else { return Err(Error::arity("mset")) };
    assign_all(call, args, pairs);
    call.ok()
}

pub fn msetnx(call: &mut Call, args: Args) -> Result {
    let (pairs, []) = args[1..].as_chunks() else { return Err(Error::arity("msetnx")) };
    let are_free = pairs.iter().all(|[key, _]| call.state.keyspace[call.db].get(key).is_none());
    if are_free {
        assign_all(call, args, pairs);
    }
    call.count(are_free)
}

fn assign_all(call: &mut Call, args: Args, pairs: &[[&[u8]; 2]]) {
    for [key, value] in pairs {
        call.store(key, Some(Text::new(value).into_value()), EventClass::String, "set");
    }
    call.journal(args);
}

pub fn getex(call: &mut Call, args: Args) -> Result {
    let (key, options) = (args[1], Options::parse(&args[2..], false)?);
    let Some(text) = call.state.keyspace.read_as::<Text>(call.db, key)? else {
        return call.null();
    };
    let at_ms = options.expires_at_ms(call, args)?;
    call.reply.bulk(text);
    match at_ms {
        Some(at_ms) => expiry::expire_at(call, key, at_ms),
        None if options.expiry == Expiry::Keyword => _ = expiry::clear_expiry(call, key),
        None => {}
    }
    Ok(())
}

pub fn getdel(call: &mut Call, args: Args) -> Result {
    get(call, args)?;
    delete(call, args[1]);
    Ok(())
}

pub fn delex(call: &mut Call, args: Args) -> Result {
    let is_due = match *args {
        [_, _] => true,
        [_, key, condition, value] => match call.state.keyspace[call.db].get_as::<Text>(key) {
            Err(_) => {
                return Err("ERR Key should be of string type if conditions are specified".into());
            }
            Ok(None) => false,
            Ok(text) => match &*upper(condition) {
                b"IFEQ" => Comparison { value, must_equal: true }.holds(text),
                b"IFNE" => Comparison { value, must_equal: false }.holds(text),
                b"IFDEQ" | b"IFDNE" => return Err(Error::SYNTAX),
                _ => return Err("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE".into()),
            },
        },
        _ => return Err(Error::arity("delex")),
    };
    let is_deleted = is_due && delete(call, args[1]);
    call.count(is_deleted)
}

fn delete(call: &mut Call, key: &[u8]) -> bool {
    let existed = call.delete(key);
    if existed {
        call.journal(&[b"DEL", key]);
    }
    existed
}

/// What a SET does to its key, for the sake of permissions.
pub fn key_flags(args: Args) -> &'static str {
    let has = |keywords: &[&str]| {
        args[3..].iter().any(|word| keywords.iter().any(|keyword| is(word, keyword)))
    };
    match (has(&["GET"]), has(&["IFEQ", "IFNE"])) {
        (true, _) => "RW access update",
        (false, true) => "RW update",
        (false, false) => "OW update",
    }
}
