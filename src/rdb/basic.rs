//! Strings, lists, hashes, sets and sorted sets.
//!
//! They are written as plain sequences, which every Redis loads, and read in its packed forms too.

use super::{Decoder, Encoder, ensure, invalid, listpack, unsupported, ziplist};
use crate::collection::{Hash, List, Members, Payload, Set, SortedSet, Text};
use crate::resp::parse_rounded;
use crate::state::{Type, Value};
use std::io::{self, Read, Write};

pub const STRING: u8 = 0;
pub const LIST: u8 = 1;
pub const SET: u8 = 2;
pub const HASH: u8 = 4;
pub const SORTED_SET: u8 = 5;
const SET_OF_INTEGERS: u8 = 11;
const SORTED_SET_ZIPLIST: u8 = 12;
const HASH_ZIPLIST: u8 = 13;
const LIST_OF_ZIPLISTS: u8 = 14;
const HASH_LISTPACK: u8 = 16;
const SORTED_SET_LISTPACK: u8 = 17;
const LIST_OF_LISTPACKS: u8 = 18;
const SET_LISTPACK: u8 = 20;

pub fn write<W: Write, T>(
    out: &mut Encoder<W>,
    mut items: impl ExactSizeIterator<Item = T>,
    write_item: impl Fn(&mut Encoder<W>, T),
) -> io::Result<()> {
    out.count(items.len());
    items.try_for_each(|item| {
        write_item(out, item);
        out.spill_if_full()
    })
}

pub fn read<R: Read>(input: &mut Decoder<R>, code: u8) -> io::Result<Value> {
    let read_pack = |input: &mut Decoder<R>| match code {
        SORTED_SET_ZIPLIST..=LIST_OF_ZIPLISTS => ziplist::to_listpack(&input.string()?),
        _ => input.string(),
    };
    match code {
        STRING => Ok(Text::new(&input.string()?).into_value()),
        LIST => {
            counted(input, |list: &mut List, input| input.string().map(|text| list.push(&text)))
        }
        SET => counted(input, |set: &mut Set, input| add(set, &input.string()?, &[])),
        HASH => {
            counted(input, |hash: &mut Hash, input| add(hash, &input.string()?, &input.string()?))
        }
        SORTED_SET => counted(input, |set, input| {
            add_scored(set, &input.string()?, Some(f64::from_le_bytes(input.array()?)))
        }),
        SET_OF_INTEGERS => integers(&input.string()?),
        SET_LISTPACK => {
            packed(&read_pack(input)?, |set: &mut Set, pack| add(set, &pack.string()?, &[]))
        }
        HASH_LISTPACK | HASH_ZIPLIST => packed(&read_pack(input)?, |hash: &mut Hash, pack| {
            add(hash, &pack.string()?, &pack.string()?)
        }),
        SORTED_SET_LISTPACK | SORTED_SET_ZIPLIST => packed(&read_pack(input)?, |set, pack| {
            add_scored(set, &pack.string()?, parse_rounded(&pack.string()?))
        }),
        LIST_OF_LISTPACKS => counted(input, |list: &mut List, input| match input.number()? {
            1 => input.string().map(|element| list.push(&element)),
            2 => unpack(&input.string()?, |pack| pack.string().map(|element| list.push(&element))),
            _ => Err(invalid("a list has a node of an unknown kind")),
        }),
        LIST_OF_ZIPLISTS => counted(input, |list: &mut List, input| {
            unpack(&read_pack(input)?, |pack| pack.string().map(|element| list.push(&element)))
        }),
        6 | 7 => Err(unsupported("it is of a module's type, and aeddy has no modules")),
        22..=25 => Err(unsupported("it is a hash whose fields expire, which aeddy does not have")),
        _ => Err(unsupported(format!("it is of type {code}, which aeddy does not have"))),
    }
}

/// A count, and then so many of what `read_item` reads.
fn counted<R: Read, T: Type + Default>(
    input: &mut Decoder<R>,
    read_item: impl Fn(&mut T, &mut Decoder<R>) -> io::Result<()>,
) -> io::Result<Value> {
    let mut collection = T::default();
    (0..input.number()?).try_for_each(|_| read_item(&mut collection, input))?;
    Ok(collection.into_value())
}

/// A listpack of what `read_item` reads.
fn packed<T: Type + Default>(
    bytes: &[u8],
    read_item: impl Fn(&mut T, &mut listpack::Reader) -> io::Result<()>,
) -> io::Result<Value> {
    let mut collection = T::default();
    unpack(bytes, |pack| read_item(&mut collection, pack))?;
    Ok(collection.into_value())
}

fn unpack(
    bytes: &[u8],
    mut read_item: impl FnMut(&mut listpack::Reader) -> io::Result<()>,
) -> io::Result<()> {
    let mut pack = listpack::Reader::new(bytes)?;
    while !pack.is_empty() {
        read_item(&mut pack)?;
    }
    Ok(())
}

/// `width:u32 count:u32`, and then so many integers of that many bytes.
fn integers(bytes: &[u8]) -> io::Result<Value> {
    let damaged = || invalid("a set of integers is damaged");
    let &[width @ (2 | 4 | 8), 0, 0, 0, a, b, c, d, ref numbers @ ..] = bytes else {
        return Err(damaged());
    };
    if numbers.len() as u64 != u64::from(u32::from_le_bytes([a, b, c, d])) * u64::from(width) {
        return Err(damaged());
    }
    let mut set = Set::default();
    for digits in numbers.chunks(width.into()) {
        add(&mut set, itoa::Buffer::new().format(listpack::signed(digits)).as_bytes(), &[])?;
    }
    Ok(set.into_value())
}

fn add(members: &mut Members<impl Payload>, name: &[u8], value: &[u8]) -> io::Result<()> {
    ensure(members.insert(name, value), "a collection holds a member twice")
}

fn add_scored(set: &mut SortedSet, member: &[u8], score: Option<f64>) -> io::Result<()> {
    let score =
        score.filter(|score| !score.is_nan()).ok_or_else(|| invalid("a score is no number"));
    ensure(set.score(member).is_none(), "a collection holds a member twice")?;
    score.map(|score| set.put(member, None, score))
}
