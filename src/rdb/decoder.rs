//! Reads the lengths, strings and times that everything else is made of.

use super::{CRC, ensure, invalid};
use crc_fast::Digest;
use std::io::{self, ErrorKind, Read};

pub struct Decoder<R> {
    input: R,
    offset: u64,
    digest: Digest,
}

impl<R: Read> Decoder<R> {
    pub fn new(input: R) -> Self {
        Self { input, offset: 0, digest: Digest::new(CRC) }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Of everything read so far.
    pub fn checksum(&self) -> u64 {
        self.digest.finalize()
    }

    fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.input.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => invalid("the data ends too soon"),
            _ => error,
        })?;
        self.digest.update(bytes);
        self.offset += bytes.len() as u64;
        Ok(())
    }

    pub fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).and(Ok(bytes))
    }

    pub fn byte(&mut self) -> io::Result<u8> {
        self.array().map(|[byte]| byte)
    }

    pub fn number(&mut self) -> io::Result<u64> {
        let first = self.byte()?;
        self.number_from(first)
    }

    fn number_from(&mut self, first: u8) -> io::Result<u64> {
        Ok(match first {
            ..0x40 => first.into(),
            0x40..0x80 => u16::from_be_bytes([first & 0x3f, self.byte()?]).into(),
            0x80 => u32::from_be_bytes(self.array()?).into(),
            0x81 => u64::from_be_bytes(self.array()?),
            _ => return Err(invalid("a length has an unknown encoding")),
        })
    }

    /// `None` for a negative time.
    pub fn time(&mut self) -> io::Result<Option<u64>> {
        Ok(i64::from_le_bytes(self.array()?).try_into().ok())
    }

    /// Redis writes some strings as integers, and compresses long ones.
    pub fn string(&mut self) -> io::Result<Vec<u8>> {
        let integer: i32 = match self.byte()? {
            0xc0 => i8::from_le_bytes(self.array()?).into(),
            0xc1 => i16::from_le_bytes(self.array()?).into(),
            0xc2 => i32::from_le_bytes(self.array()?),
            0xc3 => return self.compressed(),
            first => return self.number_from(first).and_then(|len| self.exactly(len)),
        };
        Ok(integer.to_string().into_bytes())
    }

    fn compressed(&mut self) -> io::Result<Vec<u8>> {
        /// LZF's longest back reference turns three bytes into 264.
        const MAX_RATIO: u64 = 88;
        let (packed_len, len) = (self.number()?, self.number()?);
        let packed = self.exactly(packed_len)?;
        ensure(
            len <= (packed_len * MAX_RATIO).min(i32::MAX as u64),
            "a compressed string claims an impossible length",
        )?;
        let bytes =
            lzf::decompress(&packed, len as usize).ok().filter(|bytes| bytes.len() as u64 == len);
        bytes.ok_or_else(|| invalid("a compressed string is damaged"))
    }

    /// Grows in steps, so that a false length runs into the end of the data and not out of memory.
    fn exactly(&mut self, len: u64) -> io::Result<Vec<u8>> {
        const STEP_BYTES: u64 = 1 << 20;
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < len {
            let start = bytes.len();
            bytes.resize(start + (len - start as u64).min(STEP_BYTES) as usize, 0);
            self.fill(&mut bytes[start..])?;
        }
        Ok(bytes)
    }
}
