//! Numbers at seven bits a byte, lowest first, and strings with such a length in front.

use crate::short;

pub fn string_bytes<'a>(words: impl Iterator<Item = &'a &'a [u8]>) -> usize {
    words.map(|word| varint_bytes(word.len()) + word.len()).sum()
}

#[inline(always)]
pub fn put_string(data: &mut Vec<u8>, word: &[u8]) {
    put_varint(data, word.len() as u64);
    short::append(data, word);
}

#[inline(always)]
pub fn take_string<'a>(data: &mut &'a [u8]) -> &'a [u8] {
    let len = take_varint(data) as usize;
    data.split_off(..len).unwrap_or_default()
}

#[inline(always)]
pub fn varint_bytes(number: usize) -> usize {
    if number < 0x80 { 1 } else { number.ilog2() as usize / 7 + 1 }
}

#[inline(always)]
pub fn put_varint(data: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        data.push(number as u8 | 0x80);
        number >>= 7;
    }
    data.push(number as u8);
}

#[inline(always)]
pub fn take_varint(data: &mut &[u8]) -> u64 {
    if let [byte @ ..0x80, rest @ ..] = *data {
        *data = rest;
        return (*byte).into();
    }
    let (mut number, mut shift) = (0, 0);
    while let Some(&byte) = data.split_off_first() {
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    number
}
