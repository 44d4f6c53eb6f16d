//! Reads replies, one piece at a time.

use super::{Protocol, parse_integer, parse_rounded};

/// A whole value, or the start of an aggregate whose items follow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Status(&'a [u8]),
    Error(&'a [u8]),
    Integer(i64),
    Double(f64),
    Null(Protocol),
    Bulk(&'a [u8]),
    Verbatim { format: &'a [u8], text: &'a [u8] },
    Array(usize),
    Map(usize),
    Set(usize),
}

impl<'a> Token<'a> {
    /// Takes one from the front of `input`. `None` if there is no whole one.
    #[inline]
    pub fn read(input: &mut &'a [u8]) -> Option<Self> {
        let end = input.iter().position(|&byte| byte == b'\r')?;
        let ((&kind, line), mut rest) = (input[..end].split_first()?, input.get(end + 2..)?);
        let len = || usize::try_from(parse_integer(line)?).ok();
        let token = match kind {
            b'+' => Self::Status(line),
            b'-' => Self::Error(line),
            b':' => Self::Integer(parse_integer(line)?),
            b',' => Self::Double(parse_rounded(line)?),
            b'_' => Self::Null(Protocol::Resp3),
            b'$' | b'*' if line == b"-1" => Self::Null(Protocol::Resp2),
            b'$' | b'=' => {
                let text = rest.split_off(..len()?)?;
                rest = rest.get(2..)?;
                if kind == b'$' {
                    Self::Bulk(text)
                } else {
                    Self::Verbatim { format: text.get(..3)?, text: text.get(4..)? }
                }
            }
            b'*' => Self::Array(len()?),
            b'%' => Self::Map(len()?),
            b'~' => Self::Set(len()?),
            _ => return None,
        };
        *input = rest;
        Some(token)
    }
}
