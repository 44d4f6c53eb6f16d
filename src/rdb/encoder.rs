//! Writes the lengths, strings and times that everything else is made of.

use super::CRC;
use crc_fast::Digest;
use std::io::{self, Write};

const FULL_BYTES: usize = 128 << 10;

/// Gathers bytes, and passes them on in large pieces with a running checksum.
pub struct Encoder<W> {
    out: W,
    buffer: Vec<u8>,
    digest: Digest,
}

impl<W: Write> Encoder<W> {
    pub fn new(out: W) -> Self {
        Self { out, buffer: Vec::new(), digest: Digest::new(CRC) }
    }

    pub fn byte(&mut self, byte: u8) {
        self.buffer.push(byte);
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The top two bits of the first byte tell a number of 6 bits from one of 14, 32 or 64.
    pub fn number(&mut self, number: u64) {
        match (number, u32::try_from(number)) {
            (..0x40, _) => self.byte(number as u8),
            (..0x4000, _) => self.bytes(&(0x4000 | number as u16).to_be_bytes()),
            (_, Ok(number)) => {
                self.byte(0x80);
                self.bytes(&number.to_be_bytes());
            }
            _ => {
                self.byte(0x81);
                self.bytes(&number.to_be_bytes());
            }
        }
    }

    pub fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    pub fn string(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.bytes(bytes);
    }

    /// A string that may be too long to be worth holding twice.
    pub fn long_string(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.count(bytes.len());
        bytes.chunks(FULL_BYTES).try_for_each(|piece| {
            self.bytes(piece);
            self.spill_if_full()
        })
    }

    /// `None` is written as -1.
    pub fn time(&mut self, unix_ms: Option<u64>) {
        self.bytes(&unix_ms.unwrap_or(u64::MAX).to_le_bytes());
    }

    /// Call this now and then, so that a large value is never held whole.
    pub fn spill_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= FULL_BYTES {
            self.digest.update(&self.buffer);
            self.out.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    /// Ends with the checksum of everything before it.
    pub fn finish(mut self) -> io::Result<W> {
        self.digest.update(&self.buffer);
        self.buffer.extend(self.digest.finalize().to_le_bytes());
        self.out.write_all(&self.buffer)?;
        Ok(self.out)
    }
}
