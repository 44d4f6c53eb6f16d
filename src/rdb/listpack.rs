//! Listpacks: Redis's packed lists of strings and integers.
//!
//! ```text
//! listpack = total-bytes:u32 count:u16 element* 0xff
//! element  = tag-and-data back-length      the second is for reading backwards, which we never do
//! ```

use super::{ensure, invalid};
use crate::resp::parse_integer;
use crate::short;
use std::borrow::Cow;
use std::io;

const HEADER_BYTES: usize = 6;
const END: u8 = 0xff;

/// Builds one listpack after another in the same buffer.
#[derive(Default)]
pub struct Builder {
    bytes: Vec<u8>,
    count: usize,
}

impl Builder {
    pub fn start(&mut self) {
        self.bytes.clear();
        self.bytes.resize(HEADER_BYTES, 0);
        self.count = 0;
    }

    #[inline(always)]
    pub fn integer(&mut self, number: i64) {
        let [low, high, ..] = number.to_le_bytes();
        match number {
            0..128 => self.element([low], &[]),
            -4096..4096 => self.element([0xc0 | (high & 0x1f), low], &[]),
            -32_768..32_768 => self.element([0xf1, low, high], &[]),
            _ => self.element([0xf4], &number.to_le_bytes()),
        }
    }

    #[inline(always)]
    pub fn string(&mut self, bytes: &[u8]) {
        let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
        match bytes.len() {
            0..64 => self.element([0x80 | a], bytes),
            64..4096 => self.element([0xe0 | b, a], bytes),
            _ => self.element([0xf0, a, b, c, d], bytes),
        }
    }

    #[inline(always)]
    fn element<const N: usize>(&mut self, tag: [u8; N], data: &[u8]) {
        self.bytes.extend_from_slice(&tag);
        short::append(&mut self.bytes, data);
        // Seven bits a byte, highest first. Every byte but the first has its top bit set.
        let len = tag.len() + data.len();
        let mut more = 0;
        for index in (1..back_length_bytes(len)).rev() {
            self.bytes.push((len >> (7 * index)) as u8 & 0x7f | more);
            more = 0x80;
        }
        self.bytes.push(len as u8 & 0x7f | more);
        self.count += 1;
    }

    pub fn finish(&mut self) -> io::Result<&[u8]> {
        self.bytes.push(END);
        let total = u32::try_from(self.bytes.len())
            .map_err(|_| invalid("an entry is larger than the format allows"))?;
        self.bytes[..4].copy_from_slice(&total.to_le_bytes());
        // The highest count means "too many to say".
        self.bytes[4..HEADER_BYTES]
            .copy_from_slice(&u16::try_from(self.count).unwrap_or(u16::MAX).to_le_bytes());
        Ok(&self.bytes)
    }
}

#[inline]
fn back_length_bytes(len: usize) -> usize {
    if len < 128 { 1 } else { len.ilog2() as usize / 7 + 1 }
}

enum Element<'a> {
    Integer(i64),
    String(&'a [u8]),
}

pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> io::Result<Self> {
        let &[a, b, c, d, _, _, ref elements @ .., END] = bytes else { return Err(damaged()) };
        ensure(
            u32::from_le_bytes([a, b, c, d]) as usize == bytes.len(),
            "a listpack has the wrong size",
        )?;
        Ok(Self(elements))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn integer(&mut self) -> io::Result<i64> {
        match self.next().ok_or_else(damaged)? {
            Element::Integer(number) => Ok(number),
            Element::String(text) => parse_integer(text).ok_or_else(damaged),
        }
    }

    #[inline(always)]
    pub fn string(&mut self) -> io::Result<Cow<'a, [u8]>> {
        Ok(match self.next().ok_or_else(damaged)? {
            Element::Integer(number) => number.to_string().into_bytes().into(),
            Element::String(text) => text.into(),
        })
    }

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        let string = |rest: &'a [u8], len| {
            rest.split_at_checked(len).map(|(text, rest)| (Element::String(text), rest))
        };
        let (element, rest) = match *self.0 {
            [small @ ..0x80, ref rest @ ..] => (Element::Integer(small.into()), rest),
            [tag @ 0x80..0xc0, ref rest @ ..] => string(rest, usize::from(tag & 0x3f))?,
            [tag @ 0xc0..0xe0, low, ref rest @ ..] => {
                (Element::Integer((i16::from_be_bytes([tag, low]) << 3 >> 3).into()), rest)
            }
            [tag @ 0xe0..=0xef, low, ref rest @ ..] => {
                string(rest, u16::from_be_bytes([tag & 0x0f, low]).into())?
            }
            [0xf0, a, b, c, d, ref rest @ ..] => {
                string(rest, u32::from_le_bytes([a, b, c, d]) as usize)?
            }
            [tag @ 0xf1..=0xf4, ref rest @ ..] => {
                let (digits, rest) =
                    rest.split_at_checked([2, 3, 4, 8][usize::from(tag - 0xf1)])?;
                (Element::Integer(signed(digits)), rest)
            }
            _ => return None,
        };
        self.0 = rest.get(back_length_bytes(self.0.len() - rest.len())..)?;
        Some(element)
    }
}

/// A little-endian integer of one to eight bytes.
#[inline]
pub fn signed(digits: &[u8]) -> i64 {
    // Read it into the top of eight bytes and shift it down, which spreads the sign.
    let mut wide = [0; 8];
    wide[8 - digits.len()..].copy_from_slice(digits);
    i64::from_le_bytes(wide) >> (64 - 8 * digits.len())
}

#[cold]
fn damaged() -> io::Error {
    invalid("a listpack is damaged")
}
