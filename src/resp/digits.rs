//! The small numbers that replies are full of, spelled in a register or ahead of time.

use crate::short;

/// All of a [pair](super::Writer::bulk_pair) that comes before a right half of so many digits.
#[derive(Default)]
pub struct Spelled {
    pub left: u64,
    pub right_digits: usize,
    pub text: [u8; 32],
    pub len: usize,
}

impl Spelled {
    #[inline(never)]
    pub fn new(left: u64, right_digits: usize) -> Self {
        let (mut buffer, mut text) = (itoa::Buffer::new(), [0; 32]);
        let digits = buffer.format(left).as_bytes();
        let (header, width) = BULK_HEADERS[digits.len() + 1 + right_digits];
        let dash = usize::from(width) + digits.len();
        text[..8].copy_from_slice(&header);
        text[width.into()..dash].copy_from_slice(digits);
        text[dash] = b'-';
        Self { left, right_digits, text, len: dash + 1 }
    }
}

/// Numbers below this fit a [`short_line`], with a byte to spare.
pub const SHORT_NUMBERS: u32 = 100_000;

/// A number's digits and the end of the line, first byte lowest, and how many bytes those are.
#[inline(always)]
pub const fn short_line(mut number: u32) -> (u64, usize) {
    let (mut line, mut width) = (u16::from_le_bytes(*b"\r\n") as u64, 2);
    loop {
        (line, width) = (line << 8 | (b'0' as u32 + number % 10) as u64, width + 1);
        number /= 10;
        if number == 0 {
            return (line, width);
        }
    }
}

/// The header of each short string, and its width.
pub static BULK_HEADERS: [([u8; 8], u8); short::MAX_BYTES + 1] = {
    let (mut headers, mut len) = ([([0; 8], 0); _], 0);
    while len <= short::MAX_BYTES {
        let (line, width) = short_line(len as u32);
        headers[len] = ((line << 8 | b'$' as u64).to_le_bytes(), width as u8 + 1);
        len += 1;
    }
    headers
};
