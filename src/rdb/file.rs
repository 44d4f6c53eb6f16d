//! A whole snapshot: a header, named facts about it, the keys, and a checksum.

use super::{
    Decoder, Defaults, Encoder, VALKEY_VERSION, VERSION, ensure, invalid, read_value, type_code,
    unsupported, write_value,
};
use crate::resp::{parse_digits, quote};
use crate::state::{Record, Value};
use std::io::{self, Read, Write};

/// The codes that stand where a value's type would.
const SLOT_SIZES: u8 = 0xf4;
const FUNCTION: u8 = 0xf5;
const MODULE_DATA: u8 = 0xf7;
const IDLE_TIME: u8 = 0xf8;
const FREQUENCY: u8 = 0xf9;
const AUXILIARY: u8 = 0xfa;
const TABLE_SIZES: u8 = 0xfb;
const EXPIRY_MS: u8 = 0xfc;
const DATABASE: u8 = 0xfe;
const END: u8 = 0xff;

pub struct FileWriter<W> {
    out: Encoder<W>,
    db: Option<usize>,
}

impl<W: Write> FileWriter<W> {
    /// Redis skips the `facts` that it does not know.
    pub fn new(out: W, facts: &[(&str, String)]) -> Self {
        let mut out = Encoder::new(out);
        out.bytes(format!("REDIS{VERSION:04}").as_bytes());
        let mut writer = Self { out, db: None };
        facts.iter().for_each(|(name, value)| writer.put_fact(name, value.as_bytes()));
        writer
    }

    fn put_fact(&mut self, name: &str, value: &[u8]) {
        self.out.byte(AUXILIARY);
        self.out.string(name.as_bytes());
        self.out.string(value);
    }

    pub fn add_fact(&mut self, name: &str, value: &[u8]) -> io::Result<()> {
        self.put_fact(name, value);
        self.out.spill_if_full()
    }

    /// Keys may come in any order, and from any database.
    pub fn add(&mut self, db: usize, key: &[u8], record: &Record) -> io::Result<()> {
        let out = &mut self.out;
        if self.db.replace(db) != Some(db) {
            out.byte(DATABASE);
            out.count(db);
        }
        if record.expires_at_ms().is_some() {
            out.byte(EXPIRY_MS);
            out.time(record.expires_at_ms());
        }
        out.byte(type_code(&record.value));
        out.string(key);
        write_value(out, &record.value)?;
        out.spill_if_full()
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.out.byte(END);
        self.out.finish()
    }
}

pub enum Item {
    Fact { name: Vec<u8>, value: Vec<u8> },
    Key { db: u64, key: Vec<u8>, value: Value, expires_at_ms: Option<u64> },
}

pub struct FileReader<R> {
    input: Decoder<R>,
    db: u64,
    needs_checksum: bool,
}

impl<R: Read> FileReader<R> {
    pub fn new(input: R) -> Self {
        Self { input: Decoder::new(input), db: 0, needs_checksum: true }
    }

    /// Redis can be told to write zeros in place of the checksum.
    pub fn of_redis(input: R) -> Self {
        Self { needs_checksum: false, ..Self::new(input) }
    }

    /// How far it has read.
    pub fn offset(&self) -> u64 {
        self.input.offset()
    }

    /// `None` at the end. Only then has the checksum vouched for the items.
    pub fn next(&mut self, defaults: Defaults) -> io::Result<Option<Item>> {
        let (input, mut expires_at_ms) = (&mut self.input, None);
        if input.offset() == 0 {
            let header = input.array::<9>()?;
            let version = |name: &[u8]| header.strip_prefix(name).and_then(parse_digits);
            let is_known = match (version(b"REDIS"), version(b"VALKEY")) {
                (Some(version), _) => version <= VERSION.into(),
                (_, Some(version)) => version <= VALKEY_VERSION.into(),
                _ => return Err(invalid("it is not an RDB file")),
            };
            if !is_known {
                return Err(unsupported("it is in a newer RDB format than this build reads"));
            }
        }
        loop {
            match input.byte()? {
                AUXILIARY => {
                    return Ok(Some(Item::Fact { name: input.string()?, value: input.string()? }));
                }
                DATABASE => self.db = input.number()?,
                EXPIRY_MS => expires_at_ms = Some(input.time()?.unwrap_or(0).max(1)),
                TABLE_SIZES => drop((input.number()?, input.number()?)),
                IDLE_TIME => drop(input.number()?),
                FREQUENCY => drop(input.byte()?),
                END => {
                    let (expected, found) = (input.checksum(), u64::from_le_bytes(input.array()?));
                    let is_right = found == expected || (found == 0 && !self.needs_checksum);
                    return ensure(is_right, "its checksum is wrong").and(Ok(None));
                }
                SLOT_SIZES => drop((input.number()?, input.number()?, input.number()?)),
                FUNCTION => {
                    let source = input.string()?;
                    let title = source.split(|&byte| byte == b'\n').next().unwrap_or_default();
                    return Err(unsupported(format!(
                        "it holds the functions {}, and aeddy has none",
                        quote(title)
                    )));
                }
                MODULE_DATA => {
                    return Err(unsupported("it holds a module's data, and aeddy has no modules"));
                }
                code => {
                    let key = input.string()?;
                    let value = read_value(input, code, defaults).map_err(|error| {
                        let key = quote(&key[..key.len().min(200)]);
                        io::Error::new(
                            error.kind(),
                            format!("the key {key} in database {}: {error}", self.db),
                        )
                    })?;
                    // Older versions of Redis can leave an empty collection behind, and skip it on loading.
                    let expires_at_ms = expires_at_ms.take();
                    if !value.is_void() {
                        return Ok(Some(Item::Key { db: self.db, key, value, expires_at_ms }));
                    }
                }
            }
        }
    }
}
