//! BITFIELD: integers of any width inside a string.

use super::{parse_bits, read};
use crate::collection::{Text, read_bits, write_bits};
use crate::command::parse::is;
use crate::command::parse::{integer, upper};
use crate::command::string::check_growth;
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::{Args, parse_integer};
use std::ops::Range;

#[derive(Clone, Copy)]
enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

#[derive(Clone, Copy)]
enum Change {
    Set(i64),
    Add(i64),
}

struct Step {
    bits: Range<usize>,
    is_signed: bool,
    change: Option<Change>,
    overflow: Overflow,
}

impl Step {
    /// The lowest value that the field holds, and how many values.
    fn values(&self) -> (i128, i128) {
        let count = 1 << self.bits.len();
        (if self.is_signed { -count / 2 } else { 0 }, count)
    }

    fn wrap(&self, number: i128) -> i64 {
        let (lowest, count) = self.values();
        ((number - lowest).rem_euclid(count) + lowest) as i64
    }

    fn get(&self, bytes: &[u8]) -> i64 {
        self.wrap(read_bits(bytes, self.bits.clone()).into())
    }

    /// The field's new value, unless it does not fit and that is to fail.
    fn changed(&self, old: i64, change: Change) -> Option<i64> {
        let (lowest, count) = self.values();
        let number = match change {
            Change::Add(increment) => i128::from(old) + i128::from(increment),
            Change::Set(number) if self.is_signed => number.into(),
            Change::Set(number) => number.cast_unsigned().into(),
        };
        let nearest = number.clamp(lowest, lowest + count - 1);
        match self.overflow {
            Overflow::Wrap => Some(self.wrap(number)),
            Overflow::Saturate => Some(nearest as i64),
            Overflow::Fail => (nearest == number).then_some(nearest as i64),
        }
    }
}

fn parse(call: &Call, mut words: Args) -> Result<Vec<Step>> {
    let (mut steps, mut overflow) = (Vec::new(), Overflow::Wrap);
    while let [verb, rest @ ..] = words {
        let verb = upper(verb);
        let (encoding, offset, number);
        (encoding, offset, number, words) = match (&*verb, rest) {
            (b"GET", [encoding, offset, rest @ ..]) => (encoding, offset, None, rest),
            (b"SET" | b"INCRBY", [encoding, offset, number, rest @ ..]) => {
                (encoding, offset, Some(number), rest)
            }
            (b"OVERFLOW", [rule, rest @ ..]) => {
                (overflow, words) = match &*upper(rule) {
                    b"WRAP" => (Overflow::Wrap, rest),
                    b"SAT" => (Overflow::Saturate, rest),
                    b"FAIL" => (Overflow::Fail, rest),
                    _ => return Err("ERR Invalid OVERFLOW type specified".into()),
                };
                continue;
            }
            _ => return Err(Error::SYNTAX),
        };
        let (is_signed, width) = parse_encoding(encoding)?;
        let bits = parse_bits(call, offset, width, true)?;
        let number = number.map(|number| integer(number)).transpose()?;
        let change = number.map(if *verb == *b"SET" { Change::Set } else { Change::Add });
        steps.push(Step { bits, is_signed, change, overflow });
    }
    Ok(steps)
}

/// Whether it is signed, and its width.
fn parse_encoding(word: &[u8]) -> Result<(bool, usize)> {
    match word.split_first().map(|(sign, digits)| (sign, parse_integer(digits))) {
        Some((b'i', Some(width @ 1..=64))) => Ok((true, width as usize)),
        Some((b'u', Some(width @ 1..=63))) => Ok((false, width as usize)),
        _ => Err("ERR Invalid bitfield type. Use something like i16 u8. \
                  Note that u64 is not supported but i64 is."
            .into()),
    }
}

pub fn bitfield_ro(call: &mut Call, args: Args) -> Result {
    let steps = parse(call, &args[2..])?;
    if steps.iter().any(|step| step.change.is_some()) {
        return Err("ERR BITFIELD_RO only supports the GET subcommand".into());
    }
    get_all(call, args[1], &steps)
}

fn get_all(call: &mut Call, key: &[u8], steps: &[Step]) -> Result {
    let bytes = read(call, key)?.unwrap_or_default();
    let numbers: Vec<_> = steps.iter().map(|step| step.get(bytes)).collect();
    call.reply.array(numbers.len());
    numbers.into_iter().for_each(|number| call.reply.integer(number));
    Ok(())
}

pub fn bitfield(call: &mut Call, args: Args) -> Result {
    let steps = parse(call, &args[2..])?;
    let written = steps.iter().filter(|step| step.change.is_some());
    let Some(len) = written.map(|step| step.bits.end.div_ceil(8)).max() else {
        return get_all(call, args[1], &steps);
    };
    check_growth(call, args[1], len)?;
    let mut text = call.state.keyspace.edit_or_create::<Text>(call.db, args[1])?;
    let (has_grown, mut has_changed) = (text.len() < len, false);
    let bytes = text.edit(len);
    call.reply.array(steps.len());
    for step in steps {
        let old = step.get(bytes);
        let new = step.change.map_or(Some(old), |change| step.changed(old, change));
        let is_set = matches!(step.change, Some(Change::Set(_)));
        call.reply.integer_or_null(new.map(|new| if is_set { old } else { new }));
        if let Some(new) = new.filter(|&new| new != old || (has_grown && step.change.is_some())) {
            write_bits(bytes, step.bits, new.cast_unsigned());
            has_changed = true;
        }
    }
    drop(text);
    if has_changed {
        call.notify(args[1], EventClass::String, "setbit");
    }
    // A write that fails has still made the string long enough for it.
    if has_changed || has_grown {
        call.state.touch(call.db, args[1]);
        call.journal(args);
    }
    Ok(())
}

/// What a BITFIELD does to its key, for the sake of permissions.
pub fn key_flags(args: Args) -> &'static str {
    let writes = args[2..].iter().any(|word| is(word, "SET") || is(word, "INCRBY"));
    if writes { "RW access update" } else { "RO access" }
}
