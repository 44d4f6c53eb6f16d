//! Writes replies straight into a buffer, in either version of the protocol.

use super::digits::{BULK_HEADERS, SHORT_NUMBERS, Spelled, short_line};
use super::{Args, spell_double};
use crate::short;

/// The version of the protocol that a client has chosen with HELLO.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

/// A buffer of encoded replies. Each method picks the spelling that its protocol calls for.
#[derive(Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
    pub protocol: Protocol,
    /// IDs that follow each other mostly share their thirteen-digit time, so it is spelled once.
    pair: Spelled,
}

/// An aggregate whose header holds a guess until it is [closed](Writer::close).
#[must_use]
pub struct Open {
    kind: u8,
    guess: usize,
    start: usize,
    end: usize,
}

impl Writer {
    /// Writes on from the end of `bytes`.
    #[inline]
    pub fn new(bytes: Vec<u8>, protocol: Protocol) -> Self {
        Self { bytes, protocol, pair: Spelled::default() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    /// Appends bytes that are encoded already.
    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        short::append(&mut self.bytes, bytes);
    }

    #[inline]
    pub fn ok(&mut self) {
        self.fixed(*b"+OK\r\n");
    }

    pub fn simple(&mut self, text: impl AsRef<[u8]>) {
        self.line(b'+', text.as_ref());
    }

    /// `text` starts with the error's code, such as `ERR`.
    pub fn error(&mut self, text: impl AsRef<[u8]>) {
        self.line(b'-', text.as_ref());
    }

    /// A line cannot hold a line break: one from a client's own text would forge a second reply.
    fn line(&mut self, kind: u8, text: &[u8]) {
        self.bytes.push(kind);
        self.bytes
            .extend(text.iter().map(|&byte| if b"\r\n".contains(&byte) { b' ' } else { byte }));
        self.raw(b"\r\n");
    }

    #[inline]
    pub fn integer(&mut self, number: i64) {
        match usize::try_from(number) {
            Ok(count) => self.count(count),
            Err(_) => self.long_header(b':', number),
        }
    }

    /// An integer that counts something.
    #[inline]
    pub fn count(&mut self, count: usize) {
        self.header(b':', count);
    }

    #[inline(always)]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        match BULK_HEADERS.get(bytes.len()) {
            Some(&(header, width)) => {
                short::append_line(&mut self.bytes, (header, width.into()), bytes)
            }
            None => self.long_bulk(bytes),
        }
    }

    #[inline(never)]
    fn long_bulk(&mut self, bytes: &[u8]) {
        self.bulk_header(bytes.len());
        // Room for the end of the line too, which would otherwise double a buffer that is just full.
        self.bytes.reserve(bytes.len() + 2);
        self.bytes.extend_from_slice(bytes);
        self.fixed(*b"\r\n");
    }

    /// For a string whose bytes are sent some other way.
    pub fn bulk_header(&mut self, len: usize) {
        self.header(b'$', len);
    }

    #[inline(always)]
    fn fixed<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes.extend_from_slice(&bytes);
    }

    /// One string made of two numbers with a dash between them, as a stream ID is.
    #[inline]
    pub fn bulk_pair(&mut self, left: u64, right: u64) {
        if right >= SHORT_NUMBERS.into() {
            return self.bulk_long_pair(left, right);
        }
        let (line, width) = short_line(right as u32);
        if (self.pair.left, self.pair.right_digits) != (left, width - 2) {
            self.pair = Spelled::new(left, width - 2);
        }
        self.start_of(self.pair.text, self.pair.len);
        self.start_of(line.to_le_bytes(), width);
    }

    #[cold]
    fn bulk_long_pair(&mut self, left: u64, right: u64) {
        self.bulk(format!("{left}-{right}"));
    }

    #[inline(always)]
    fn start_of<const N: usize>(&mut self, bytes: [u8; N], len: usize) {
        let end = self.len() + len;
        self.fixed(bytes);
        self.bytes.truncate(end);
    }

    /// A number spelled as a string.
    pub fn bulk_number(&mut self, number: impl itoa::Integer) {
        self.bulk(itoa::Buffer::new().format(number));
    }

    #[inline]
    pub fn double(&mut self, number: f64) {
        if !self.is_resp3() {
            return self.bulk_double(number);
        }
        self.bytes.push(b',');
        spell_double(&mut self.bytes, number);
        self.fixed(*b"\r\n");
    }

    /// A double spelled as a string, whatever the protocol.
    #[inline]
    pub fn bulk_double(&mut self, number: f64) {
        let open = self.open(b'$', 10);
        spell_double(&mut self.bytes, number);
        let len = self.len() - open.end;
        self.close(open, len);
        self.fixed(*b"\r\n");
    }

    pub fn double_or_null(&mut self, number: Option<f64>) {
        match number {
            Some(number) => self.double(number),
            None => self.null(),
        }
    }

    #[inline]
    pub fn bulk_or_null(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    pub fn integer_or_null(&mut self, number: Option<i64>) {
        match number {
            Some(number) => self.integer(number),
            None => self.null(),
        }
    }

    /// An array of strings, which is also the form of a request.
    pub fn bulks(&mut self, words: Args) {
        self.array_of(words.iter().copied());
    }

    #[inline]
    pub fn array_of<'a>(&mut self, words: impl ExactSizeIterator<Item = &'a [u8]>) {
        self.array(words.len());
        words.for_each(|word| self.bulk(word));
    }

    /// Text meant for people, which redis-cli prints without escapes.
    pub fn verbatim(&mut self, text: &str) {
        self.verbatim_as(*b"txt", text.as_bytes());
    }

    pub fn verbatim_as(&mut self, [a, b, c]: [u8; 3], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        self.header(b'=', 4 + text.len());
        self.fixed([a, b, c, b':']);
        self.raw(text);
        self.raw(b"\r\n");
    }

    #[cfg(feature = "lua")]
    pub fn boolean(&mut self, truth: bool) {
        if self.is_resp3() {
            self.line(b'#', if truth { b"t" } else { b"f" })
        } else {
            self.count(truth.into())
        }
    }

    #[cfg(feature = "lua")]
    pub fn big_number(&mut self, digits: &[u8]) {
        if self.is_resp3() { self.line(b'(', digits) } else { self.bulk(digits) }
    }

    pub fn null(&mut self) {
        self.raw(if self.is_resp3() { b"_\r\n" } else { b"$-1\r\n" });
    }

    pub fn null_array(&mut self) {
        self.raw(if self.is_resp3() { b"_\r\n" } else { b"*-1\r\n" });
    }

    #[inline(always)]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len);
    }

    pub fn map(&mut self, pairs: usize) {
        if self.is_resp3() { self.header(b'%', pairs) } else { self.array(pairs * 2) }
    }

    /// Writes a map's key, ready for its value: `reply.field("length").count(3)`.
    #[inline(always)]
    pub fn field(&mut self, name: &str) -> &mut Self {
        self.bulk(name);
        self
    }

    pub fn set(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'~' } else { b'*' }, len);
    }

    /// The start of a message that is no reply to a request.
    #[inline]
    pub fn push(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'>' } else { b'*' }, len);
    }

    /// Starts an array of a length not yet known. A wrong `guess` costs one move of its contents.
    #[inline]
    pub fn open_array(&mut self, guess: usize) -> Open {
        self.open(b'*', guess)
    }

    /// Starts what RESP3 sends as a map, and RESP2 as an array of [`pair`](Self::pair)s.
    #[inline]
    pub fn open_pairs(&mut self, guess: usize) -> Open {
        self.open(if self.is_resp3() { b'%' } else { b'*' }, guess)
    }

    #[cfg(feature = "lua")]
    pub fn open_set(&mut self) -> Open {
        self.open(if self.is_resp3() { b'~' } else { b'*' }, 0)
    }

    /// Starts one member of [`open_pairs`](Self::open_pairs).
    #[inline]
    pub fn pair(&mut self) {
        if !self.is_resp3() {
            self.array(2);
        }
    }

    #[inline]
    fn open(&mut self, kind: u8, guess: usize) -> Open {
        let start = self.len();
        self.header(kind, guess);
        Open { kind, guess, start, end: self.len() }
    }

    /// Gives an open aggregate its true length.
    #[inline]
    pub fn close(&mut self, open: Open, len: usize) {
        if len == open.guess {
            return;
        }
        let contents_end = self.len();
        self.header(open.kind, len);
        let (mut header, width) = ([0; 24], self.len() - contents_end);
        header[..width].copy_from_slice(&self.bytes[contents_end..]);
        if open.start + width != open.end {
            self.bytes.copy_within(open.end..contents_end, open.start + width);
        }
        self.bytes[open.start..][..width].copy_from_slice(&header[..width]);
        self.bytes.truncate(open.start + width + contents_end - open.end);
    }

    /// A header of fixed size compiles to one store, where a copy of any size is a call.
    #[inline(always)]
    fn header(&mut self, kind: u8, number: usize) {
        let digit = |number: usize| b'0' + (number % 10) as u8;
        match number {
            0..10 => self.fixed([kind, digit(number), b'\r', b'\n']),
            10..100 => self.fixed([kind, digit(number / 10), digit(number), b'\r', b'\n']),
            _ => self.medium_header(kind, number),
        }
    }

    #[inline(never)]
    fn medium_header(&mut self, kind: u8, number: usize) {
        if number >= SHORT_NUMBERS as usize {
            return self.long_header(kind, number);
        }
        let (line, width) = short_line(number as u32);
        self.start_of((line << 8 | u64::from(kind)).to_le_bytes(), width + 1);
    }

    fn long_header(&mut self, kind: u8, number: impl itoa::Integer) {
        self.bytes.push(kind);
        self.raw(itoa::Buffer::new().format(number).as_bytes());
        self.raw(b"\r\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_corrects_a_guess_of_any_width() {
        for guess in [0, 2, 12, 12345] {
            let mut writer = Writer::default();
            writer.ok();
            let open = writer.open_array(guess);
            (0..12).for_each(|_| writer.integer(-1));
            writer.close(open, 12);
            assert_eq!(writer.bytes, format!("+OK\r\n*12\r\n{}", ":-1\r\n".repeat(12)).as_bytes());
        }
    }

    #[test]
    fn numbers_and_pairs_of_every_width_are_spelled_plainly() {
        let powers = (0..20).flat_map(|power| [10_u64.pow(power) - 1, 10_u64.pow(power)]);
        let (numbers, mut writer): (Vec<_>, _) =
            (powers.chain([u64::MAX]).collect(), Writer::default());
        for &left in &numbers {
            for &right in &numbers {
                writer.bytes.clear();
                writer.bulk_pair(left, right);
                writer.count(right as usize);
                let pair = format!("{left}-{right}");
                assert_eq!(
                    writer.bytes,
                    format!("${}\r\n{pair}\r\n:{right}\r\n", pair.len()).as_bytes()
                );
            }
        }
    }

    #[test]
    fn an_error_stays_on_one_line() {
        let mut writer = Writer::default();
        writer.error("ERR a\r\n+OK");
        assert_eq!(writer.bytes, b"-ERR a  +OK\r\n");
    }
}
