//! Entry IDs.

use crate::resp::parse_digits;
use std::fmt;

/// A time in Unix milliseconds, and a sequence number within it. IDs sort in that order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    /// The time.
    pub ms: u64,
    /// The sequence number.
    pub seq: u64,
}

impl StreamId {
    /// Below every entry.
    pub const MIN: Self = Self::new(0, 0);
    /// The highest that there can be.
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    /// The ID that is written `ms-seq`.
    pub const fn new(ms: u64, seq: u64) -> Self {
        Self { ms, seq }
    }

    /// The form in which bytes sort as IDs do.
    pub(crate) fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.ms) << 64 | u128::from(self.seq)).to_be_bytes()
    }

    pub(crate) fn from_bytes(bytes: [u8; 16]) -> Self {
        let both = u128::from_be_bytes(bytes);
        Self::new((both >> 64) as u64, both as u64)
    }

    /// The one just above.
    pub fn next(self) -> Option<Self> {
        match self.seq.checked_add(1) {
            Some(seq) => Some(Self::new(self.ms, seq)),
            None => Some(Self::new(self.ms.checked_add(1)?, 0)),
        }
    }

    /// The one just below.
    pub fn previous(self) -> Option<Self> {
        match self.seq.checked_sub(1) {
            Some(seq) => Some(Self::new(self.ms, seq)),
            None => Some(Self::new(self.ms.checked_sub(1)?, u64::MAX)),
        }
    }

    /// Reads `ms-seq`, or a bare `ms`, which takes `default_seq`.
    #[inline]
    pub(crate) fn parse(text: &[u8], default_seq: u64) -> Option<Self> {
        match text.iter().position(|&byte| byte == b'-') {
            Some(dash) => {
                Some(Self::new(parse_part(&text[..dash])?, parse_part(&text[dash + 1..])?))
            }
            None => Some(Self::new(parse_part(text)?, default_seq)),
        }
    }
}

/// Redis lets either half have blanks and a plus sign in front.
#[inline]
fn parse_part(text: &[u8]) -> Option<u64> {
    parse_digits(text).or_else(|| {
        let text = text.trim_ascii_start();
        parse_digits(text.strip_prefix(b"+").unwrap_or(text))
    })
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.ms, self.seq)
    }
}
