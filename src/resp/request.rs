//! Finds requests in a client's bytes, without copying them.

use super::{parse_integer, split_words};
use std::borrow::Cow;

/// The words of a request, borrowed from the buffer that it arrived in.
pub type Args<'a> = &'a [&'a [u8]];

/// The longest inline request, and the longest line that may announce a length.
const MAX_LINE_BYTES: usize = 64 * 1024;

const MAX_WORDS_BEFORE_LOGIN: usize = 10;

#[derive(Clone, Copy)]
pub struct Limits {
    word_bytes: usize,
    is_before_login: bool,
}

impl Limits {
    pub const NONE: Self = Self::words_of(usize::MAX);
    pub const BEFORE_LOGIN: Self = Self { word_bytes: 16 << 10, is_before_login: true };

    pub const fn words_of(word_bytes: usize) -> Self {
        Self { word_bytes, is_before_login: false }
    }
}

/// Input after which the start of the next request cannot be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("invalid multibulk length")]
    BadCount,
    #[error("too big mbulk count string")]
    LongCount,
    #[error("invalid bulk length")]
    BadLength,
    #[error("too big bulk count string")]
    LongLength,
    #[error("expected '$', got '{}'", char::from(*.0))]
    NotBulk(u8),
    #[error("unauthenticated multibulk length")]
    EarlyCount,
    #[error("unauthenticated bulk length")]
    EarlyLength,
    #[error("too big inline request")]
    LongInline,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
}

/// What the front of the input holds.
#[derive(Debug, PartialEq, Eq)]
pub enum Request<'a> {
    /// An array of this many bytes, whose words have been added to `args`.
    Multibulk(usize),
    /// A line of this many bytes. Unquoting may have changed its words, so they come separately.
    Inline(usize, Vec<Cow<'a, [u8]>>),
    /// Not enough yet. Come back with the same bytes and more.
    Incomplete,
}

/// Remembers how much of an unfinished request has been checked, so that one which trickles in is
/// not scanned from its start for every packet.
#[derive(Clone, Copy, Default)]
pub struct Parser {
    checked_bytes: usize,
    missing_words: usize,
}

impl Parser {
    /// Parses the request at the front of `input`. An unfinished one may leave words in `args`.
    #[inline(always)]
    pub fn parse<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        args: &mut Vec<&'a [u8]>,
    ) -> Result<Request<'a>, ProtocolError> {
        match input.first() {
            None => return Ok(Request::Incomplete),
            Some(b'*') => {}
            Some(_) => return self.inline(input),
        }
        // The words seen earlier were borrowed from a buffer that has moved since. So find the end
        // first, and only then collect them all in a second pass.
        if self.missing_words > 0 && !self.reaches_end(input, limits)? {
            return Ok(Request::Incomplete);
        }
        let Some((count, start)) = count(input)? else { return Ok(Request::Incomplete) };
        if limits.is_before_login && count > MAX_WORDS_BEFORE_LOGIN {
            return Err(ProtocolError::EarlyCount);
        }
        *self = Self { checked_bytes: start, missing_words: count };
        let end = self.walk(input, limits, |word| args.push(word))?;
        Ok(end.map_or(Request::Incomplete, Request::Multibulk))
    }

    /// How many bytes the word that `input` ends in is said to lack. It must have been parsed last.
    pub fn missing_bytes(&self, input: &[u8]) -> usize {
        let rest =
            input.get(self.checked_bytes..).filter(|_| self.missing_words > 0).unwrap_or_default();
        let header = length(rest, Limits::NONE).ok().flatten();
        header.map_or(0, |(length, start)| (start + length + 2).saturating_sub(rest.len()))
    }

    #[inline(never)]
    fn reaches_end(&mut self, input: &[u8], limits: Limits) -> Result<bool, ProtocolError> {
        self.walk(input, limits, |_| ()).map(|end| end.is_some())
    }

    /// Passes the missing words to `found`. Returns the request's length if they are all there.
    #[inline(always)]
    fn walk<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        mut found: impl FnMut(&'a [u8]),
    ) -> Result<Option<usize>, ProtocolError> {
        let mut rest = &input[self.checked_bytes..];
        let mut missing_words = self.missing_words;
        while missing_words > 0 {
            let word = match short_header(b'$', rest, |header| word_after(header, rest)) {
                None => length(rest, limits)?.and_then(|header| word_after(header, rest)),
                whole => whole,
            };
            let Some((word, later)) = word else {
                *self = Self { checked_bytes: input.len() - rest.len(), missing_words };
                return Ok(None);
            };
            found(word);
            (rest, missing_words) = (later, missing_words - 1);
        }
        *self = Self::default();
        Ok(Some(input.len() - rest.len()))
    }

    fn inline<'a>(&mut self, input: &'a [u8]) -> Result<Request<'a>, ProtocolError> {
        let window = &input[..input.len().min(MAX_LINE_BYTES + 1)];
        let Some(offset) = memchr::memchr(b'\n', &window[self.checked_bytes..]) else {
            self.checked_bytes = window.len();
            let may_end = window.len() <= MAX_LINE_BYTES;
            return if may_end { Ok(Request::Incomplete) } else { Err(ProtocolError::LongInline) };
        };
        let end = std::mem::take(&mut self.checked_bytes) + offset;
        let words = split_words(&input[..end]).ok_or(ProtocolError::UnbalancedQuotes)?;
        Ok(Request::Inline(end + 1, words))
    }
}

/// The number on a line like `$5\r\n`, and the length of that line. `None` if the input ends too soon.
type Header<T = usize> = Option<(T, usize)>;

/// Nearly all have up to three digits, which need no loop and pass every limit on length.
#[inline(always)]
fn short_header<T>(
    kind: u8,
    input: &[u8],
    then: impl Fn((usize, usize)) -> Option<T>,
) -> Option<T> {
    let &[first, a, b, c, d, _] = input.first_chunk()?;
    let digit = |byte: u8| Some(usize::from(byte.wrapping_sub(b'0'))).filter(|&digit| digit < 10);
    let number = digit(a).filter(|_| first == kind)?;
    if b == b'\r' {
        return then((number, 4));
    }
    let number = 10 * number + digit(b).filter(|_| number > 0)?;
    if c == b'\r' {
        then((number, 5))
    } else {
        then((10 * number + digit(c).filter(|_| d == b'\r')?, 6))
    }
}

/// The word that a header announces, and the input after it.
#[inline(always)]
fn word_after((length, start): (usize, usize), input: &[u8]) -> Option<(&[u8], &[u8])> {
    let (whole, later) = input.split_at_checked(start + length + 2)?;
    Some((&whole[start..start + length], later))
}

#[inline(always)]
fn count(input: &[u8]) -> Result<Header, ProtocolError> {
    if let short @ Some(_) = short_header(b'*', input, Some) {
        return Ok(short);
    }
    match any_header(input, ProtocolError::BadCount, ProtocolError::LongCount)? {
        Some((count, _)) if count > i32::MAX.into() => Err(ProtocolError::BadCount),
        header => Ok(header.map(|(count, start)| (count.max(0) as usize, start))),
    }
}

#[cold]
fn length(input: &[u8], limits: Limits) -> Result<Header, ProtocolError> {
    if let Some(&other) = input.first().filter(|&&first| first != b'$') {
        return Err(ProtocolError::NotBulk(other));
    }
    let header = any_header(input, ProtocolError::BadLength, ProtocolError::LongLength)?;
    let Some((length, start)) = header else { return Ok(None) };
    match usize::try_from(length) {
        Ok(length) if length <= limits.word_bytes => Ok(Some((length, start))),
        Ok(_) if limits.is_before_login => Err(ProtocolError::EarlyLength),
        _ => Err(ProtocolError::BadLength),
    }
}

fn any_header(
    input: &[u8],
    bad: ProtocolError,
    long: ProtocolError,
) -> Result<Header<i64>, ProtocolError> {
    let Some(end) = memchr::memchr(b'\r', &input[..input.len().min(MAX_LINE_BYTES + 1)]) else {
        return if input.len() > MAX_LINE_BYTES { Err(long) } else { Ok(None) };
    };
    if input.len() < end + 2 {
        return Ok(None);
    }
    Ok(Some((parse_integer(&input[1..end]).ok_or(bad)?, end + 2)))
}

/// The words of one array of strings that is all of `encoded`.
pub fn decode_words(encoded: &[u8]) -> Option<Vec<&[u8]>> {
    let mut words = Vec::new();
    let request = Parser::default().parse(encoded, Limits::NONE, &mut words);
    (request == Ok(Request::Multibulk(encoded.len()))).then_some(words)
}

/// A request that outlives its buffer: queued by MULTI, or waiting to be tried again.
#[derive(Default)]
pub struct OwnedArgs {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl OwnedArgs {
    /// Copies `args`.
    pub fn new(args: Args) -> Self {
        let mut end = 0;
        let ends = args.iter().map(|word| {
            end += word.len();
            end
        });
        Self { ends: ends.collect(), bytes: args.concat() }
    }

    /// The words, in the form that commands take.
    pub fn words(&self) -> Vec<&[u8]> {
        let mut start = 0;
        self.ends.iter().map(|&end| &self.bytes[std::mem::replace(&mut start, end)..end]).collect()
    }

    /// The memory that the copy takes.
    pub fn heap_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ends[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The requests in `input`, and the error that ends them, when it arrives `step` bytes at a time.
    fn parse_all(input: &[u8], step: usize) -> (Vec<Vec<Vec<u8>>>, Option<ProtocolError>) {
        let (mut parser, mut requests) = (Parser::default(), Vec::new());
        let (mut start, mut end, mut args) = (0, 0, Vec::new());
        loop {
            args.clear();
            match parser.parse(&input[start..end], Limits::words_of(1000), &mut args) {
                Ok(Request::Multibulk(length)) => {
                    requests.push(args.iter().map(|word| word.to_vec()).collect());
                    start += length;
                }
                Ok(Request::Inline(length, words)) => {
                    requests.push(words.into_iter().map(Cow::into_owned).collect());
                    start += length;
                }
                Ok(Request::Incomplete) if end == input.len() => return (requests, None),
                Ok(Request::Incomplete) => end = input.len().min(end + step),
                Err(error) => return (requests, Some(error)),
            }
        }
    }

    #[test]
    fn reads_both_forms() {
        let (requests, error) = parse_all(b"*2\r\n$1\r\na\r\n$0\r\n\r\n*-1\r\nb 'c d'\r\n", 99);
        let expected: [&[&[u8]]; 3] = [&[b"a", b""], &[], &[b"b", b"c d"]];
        assert_eq!(requests, expected);
        assert_eq!(error, None);
    }

    #[test]
    fn any_split_of_any_input_gives_the_same_result() {
        let valid = [
            &b"*3\r\n$4\r\nXADD\r\n$10\r\n0123456789\r\n$100\r\n"[..],
            &[b'x'; 100],
            b"\r\nPING\n",
        ];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..3000 {
            let mut input = valid.concat().repeat(2);
            for _ in 0..random.usize(..3) {
                let at = random.usize(..input.len());
                input[at] = *random.choice(b"*$\r\n-019\" ").unwrap();
            }
            assert_eq!(parse_all(&input, random.usize(1..20)), parse_all(&input, input.len()));
        }
    }

    #[test]
    fn refuses_endless_lines_and_oversized_words() {
        let endless = |start: &[u8]| [start, &[b'1'; 70_000]].concat();
        for (input, error) in [
            (endless(b""), ProtocolError::LongInline),
            (endless(b"*"), ProtocolError::LongCount),
            (endless(b"*1\r\n$"), ProtocolError::LongLength),
            (b"*1\r\n$1001\r\n".to_vec(), ProtocolError::BadLength),
            (b"*2147483648\r\n".to_vec(), ProtocolError::BadCount),
        ] {
            assert_eq!(parse_all(&input, 4096).1, Some(error));
        }
    }
}
