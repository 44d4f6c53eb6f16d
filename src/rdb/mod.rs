//! Redis's snapshot format, version 14, as Redis 8.8 reads and writes it.
//!
//! One codec serves SAVE, compaction, DUMP and RESTORE. Whatever is read is distrusted: no length
//! is believed before its bytes have arrived, and a value that contradicts itself is refused.

mod basic;
mod decoder;
mod encoder;
mod file;
mod listpack;
mod stream;
mod ziplist;

pub use file::{FileReader, FileWriter, Item};

use crate::state::{Type, Value};
use crate::stream::Defaults;
use crc_fast::CrcAlgorithm;
use decoder::Decoder;
use encoder::Encoder;
use std::io::{self, Read, Write};

const VERSION: u16 = 14;

/// Valkey numbers its versions apart from Redis's.
const VALKEY_VERSION: u16 = 80;

const CRC: CrcAlgorithm = CrcAlgorithm::Crc64Redis;

/// DUMP's reply: a value, the format's version and a checksum.
pub fn dump(value: &Value) -> io::Result<Vec<u8>> {
    let mut encoder = Encoder::new(Vec::new());
    encoder.byte(type_code(value));
    write_value(&mut encoder, value)?;
    encoder.bytes(&VERSION.to_le_bytes());
    encoder.finish()
}

/// The body of a DUMP payload, if its version and checksum are right.
pub fn unwrap_dump(payload: &[u8]) -> Option<&[u8]> {
    let (covered, checksum) = payload.split_last_chunk()?;
    let (body, version) = covered.split_last_chunk()?;
    (matches!(u16::from_le_bytes(*version), 0..=VERSION | VALKEY_VERSION)
        && u64::from_le_bytes(*checksum) == crc_fast::checksum(CRC, covered))
    .then_some(body)
}

/// Reads what [`unwrap_dump`] returns.
pub fn restore(body: &[u8], defaults: Defaults) -> io::Result<Value> {
    let mut decoder = Decoder::new(body);
    let code = decoder.byte()?;
    let value = read_value(&mut decoder, code, defaults)?;
    ensure(!value.is_void(), "a collection is empty").and(Ok(value))
}

fn type_code(value: &Value) -> u8 {
    match value {
        Value::String(_) => basic::STRING,
        Value::List(_) => basic::LIST,
        Value::Hash(_) => basic::HASH,
        Value::Set(_) => basic::SET,
        Value::SortedSet(_) => basic::SORTED_SET,
        Value::Stream(_) => stream::Layout::NEWEST as u8,
    }
}

fn write_value(out: &mut Encoder<impl Write>, value: &Value) -> io::Result<()> {
    match value {
        Value::String(text) => out.long_string(text),
        Value::List(list) => basic::write(out, list.iter(), Encoder::string),
        Value::Set(set) => basic::write(out, set.names(), Encoder::string),
        Value::Hash(hash) => basic::write(out, hash.iter(), |out, (field, value)| {
            out.string(field);
            out.string(value);
        }),
        Value::SortedSet(set) => basic::write(out, set.iter(), |out, (member, score)| {
            out.string(member);
            out.bytes(&score.to_le_bytes());
        }),
        Value::Stream(stream) => stream::write(out, stream),
    }
}

fn read_value(decoder: &mut Decoder<impl Read>, code: u8, defaults: Defaults) -> io::Result<Value> {
    match stream::Layout::from_code(code) {
        Some(layout) => stream::read(decoder, layout, defaults).map(Type::into_value),
        None => basic::read(decoder, code),
    }
}

fn invalid(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}

/// For data that is sound, and that aeddy cannot hold.
fn unsupported(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, what.into())
}

#[inline(always)]
fn ensure(is_so: bool, otherwise: &'static str) -> io::Result<()> {
    if is_so { Ok(()) } else { Err(invalid(otherwise)) }
}
