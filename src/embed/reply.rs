//! Replies as values.

use super::{Error, Result};
use crate::resp::Token;

/// What a command answers, in the shapes of RESP2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// No value.
    Null,
    /// A number.
    Integer(i64),
    /// A word like `OK`.
    Status(String),
    /// A string.
    Bytes(Vec<u8>),
    /// A list of replies.
    Array(Vec<Reply>),
    /// An error inside an array, such as EXEC's. One on its own is an [`Error::Refused`].
    Error(String),
}

impl Reply {
    pub(super) fn read(input: &mut &[u8]) -> Option<Self> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Some(match Token::read(input)? {
            Token::Null(_) => Self::Null,
            Token::Integer(number) => Self::Integer(number),
            Token::Status(word) => Self::Status(text(word)),
            Token::Error(line) => Self::Error(text(line)),
            Token::Bulk(bytes) => Self::Bytes(bytes.into()),
            Token::Array(len) => {
                Self::Array((0..len).map(|_| Self::read(input)).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    pub(super) fn into_count(self) -> Result<usize> {
        match self {
            Self::Integer(count @ 0..) => Ok(count as usize),
            other => Err(Error::Unexpected(other)),
        }
    }

    pub(super) fn into_bytes(self) -> Result<Vec<u8>> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(Error::Unexpected(self)) }
    }

    /// A null has none.
    pub(super) fn into_items(self) -> Result<Vec<Self>> {
        match self {
            Self::Null => Ok(Vec::new()),
            Self::Array(items) => Ok(items),
            other => Err(Error::Unexpected(other)),
        }
    }

    pub(super) fn into_pair(self) -> Result<[Self; 2]> {
        self.into_items()?.try_into().map_err(|items| Error::Unexpected(Self::Array(items)))
    }
}
