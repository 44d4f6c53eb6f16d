//! Strings as rows of bits.

mod field;

use super::Flag::*;
use super::parse::{integer, upper};
use super::string::{
    string_span, {check_growth, check_length},
};
use super::{Call, Error, Family, Keys, Result, Spec};
use crate::collection::{Text, combine_bits, count_bits, find_bit, read_bits, write_bits};
use crate::config::EventClass;
use crate::resp::{Args, parse_integer};
use crate::state::Type;
use std::ops::Range;

pub static FAMILY: Family = Family {
    group: "bitmap",
    categories: &["bitmap"],
    commands: &[
        Spec::new("getbit", 3, getbit, &[ReadOnly, Fast])
            .keys(Keys::READ)
            .docs("key offset", "Returns one bit."),
        Spec::new("setbit", 4, setbit, &[Write, DenyOom])
            .keys(Keys::READ_AND_UPDATED)
            .docs("key offset bit", "Sets one bit, and returns what it was."),
        Spec::new("bitcount", -2, bitcount, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key [start end [BYTE|BIT]]", "Counts the ones."),
        Spec::new("bitpos", -3, bitpos, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key bit [start [end [BYTE|BIT]]]", "Finds the first one, or the first zero."),
        Spec::new("bitop", -4, bitop, &[Write, DenyOom])
            .keys(&[Keys::at(2, "OW update"), Keys::from(3, "RO access")])
            .docs("<AND|OR|XOR|NOT> destination-key key...", "Combines strings bit by bit."),
        Spec::new("bitfield", -2, field::bitfield, &[Write, DenyOom])
            .keys(&[Keys::at(1, "RW access update variable_flags").refined_by(field::key_flags)])
            .docs(
                "key [GET encoding offset|OVERFLOW <WRAP|SAT|FAIL>|SET encoding offset value\
                 |INCRBY encoding offset increment]...",
                "Reads and changes integers of any width, at any bit.",
            ),
        Spec::new("bitfield_ro", -2, field::bitfield_ro, &[ReadOnly, Fast])
            .keys(Keys::READ)
            .docs("key [GET encoding offset]...", "Reads integers of any width, at any bit."),
    ],
};

/// The bits that a field takes. With `may_count_fields`, `#2` is the place of the third field.
fn parse_bits(
    call: &Call,
    word: &[u8],
    width: usize,
    may_count_fields: bool,
) -> Result<Range<usize>> {
    let (digits, unit) = match word {
        [b'#', digits @ ..] if may_count_fields => (digits, width),
        _ => (word, 1),
    };
    let start =
        parse_integer(digits).and_then(|count| usize::try_from(count).ok()?.checked_mul(unit));
    let start = start.filter(|start| check_length(call, start / 8 + 1).is_ok());
    Ok(start
        .map(|start| start..start + width)
        .ok_or("ERR bit offset is not an integer or out of range")?)
}

fn read<'a>(call: &'a Call, key: &[u8]) -> Result<Option<&'a [u8]>> {
    Ok(call.state.keyspace.read_as::<Text>(call.db, key)?.map(Text::as_ref))
}

fn getbit(call: &mut Call, args: Args) -> Result {
    let bits = parse_bits(call, args[2], 1, false)?;
    call.count(read_bits(read(call, args[1])?.unwrap_or_default(), bits) == 1)
}

fn setbit(call: &mut Call, args: Args) -> Result {
    let bits = parse_bits(call, args[2], 1, false)?;
    let [digit @ (b'0' | b'1')] = args[3] else {
        return Err("ERR bit is not an integer or out of range".into());
    };
    check_growth(call, args[1], bits.end.div_ceil(8))?;
    let mut text = call.state.keyspace.edit_or_create::<Text>(call.db, args[1])?;
    let (old, new, len) =
        (read_bits(&text, bits.clone()), (digit - b'0').into(), bits.end.div_ceil(8));
    if old != new || text.len() < len {
        write_bits(text.edit(len), bits, new);
        drop(text);
        call.changed(args[1], EventClass::String, "setbit");
        call.journal(args);
    } else {
        drop(text);
    }
    call.count(old == 1)
}

/// `[start [end [BYTE|BIT]]]`
struct Stretch {
    first: i64,
    last: i64,
    bits_per_unit: usize,
}

impl Stretch {
    fn parse(words: Args) -> Result<Self> {
        let number =
            |index, default| words.get(index).map_or(Ok(default), |word: &&[u8]| integer(word));
        if words.len() > 3 {
            return Err(Error::SYNTAX);
        }
        let (first, last) = (number(0, 0)?, number(1, -1)?);
        let bits_per_unit = match words.get(2).map(|unit| upper(unit)).as_deref() {
            None | Some(b"BYTE") => 8,
            Some(b"BIT") => 1,
            _ => return Err(Error::SYNTAX),
        };
        Ok(Self { first, last, bits_per_unit })
    }

    fn bits_of(&self, bytes: &[u8]) -> Range<usize> {
        let units = string_span(self.first, self.last, bytes.len() * 8 / self.bits_per_unit);
        units.start * self.bits_per_unit..units.end * self.bits_per_unit
    }
}

fn bitcount(call: &mut Call, args: Args) -> Result {
    let stretch = if args.len() == 3 { Err(Error::SYNTAX) } else { Stretch::parse(&args[2..]) }?;
    let bytes = read(call, args[1])?.unwrap_or_default();
    let is_backwards = stretch.last < stretch.first && stretch.first < 0;
    call.count(if is_backwards { 0 } else { count_bits(bytes, stretch.bits_of(bytes)) })
}

fn bitpos(call: &mut Call, args: Args) -> Result {
    let wanted = match integer(args[2])? {
        bit @ (0 | 1) => bit == 1,
        _ => return Err("ERR The bit argument must be 1 or 0.".into()),
    };
    // As on Redis, a wrong unit is reported ahead of a wrong end.
    if let [_, _, _, start, _, unit] = args {
        Stretch::parse(&[start, start, unit])?;
    }
    let (stretch, has_end) = (Stretch::parse(&args[3..])?, args.len() > 4);
    let found = match read(call, args[1])?.map(|bytes| (bytes, stretch.bits_of(bytes))) {
        None => (!wanted).then_some(0),
        // Unless an end is given, a string goes on in zeros.
        Some((bytes, bits)) => find_bit(bytes, bits.clone(), wanted)
            .or((!wanted && !has_end && !bits.is_empty()).then_some(bits.end)),
    };
    call.reply.integer(found.map_or(-1, |index| index as i64));
    Ok(())
}

fn bitop(call: &mut Call, args: Args) -> Result {
    let operation = upper(args[1]);
    match (&*operation, args.len()) {
        (b"AND" | b"OR" | b"XOR", _) | (b"NOT", 4) => {}
        (b"NOT", _) => return Err("ERR BITOP NOT must be called with a single source key.".into()),
        _ => return Err(Error::SYNTAX),
    }
    let sources = args[3..].iter().map(|key| read(call, key).map(Option::unwrap_or_default));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);

    // A stretch at a time, so that it is still in the cache for each further source.
    const STRETCH_BYTES: usize = 16 << 10;
    let mut result = Vec::with_capacity(len);
    for start in (0..len).step_by(STRETCH_BYTES) {
        let end = len.min(start + STRETCH_BYTES);
        let mut parts = sources
            .iter()
            .map(|source| source.get(start..end.min(source.len())).unwrap_or_default());
        result.extend_from_slice(parts.next().unwrap_or_default());
        result.resize(end, 0);
        let stretch = &mut result[start..];
        match &*operation {
            b"NOT" => stretch.iter_mut().for_each(|byte| *byte = !*byte),
            b"OR" => parts.for_each(|part| combine_bits(stretch, part, |a, b| a | b)),
            b"XOR" => parts.for_each(|part| combine_bits(stretch, part, |a, b| a ^ b)),
            _ => parts.for_each(|part| {
                combine_bits(stretch, part, |a, b| a & b);
                stretch[part.len()..].fill(0);
            }),
        }
    }
    if call.store(
        args[2],
        (len > 0).then(|| Text::Edited(result.into()).into_value()),
        EventClass::String,
        "set",
    ) {
        call.journal(args);
    }
    call.count(len)
}
