//! Error replies. Clients compare whole strings, so the words are Redis's.

use crate::state::WrongType;
use std::borrow::Cow;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// The text of an error reply, starting with its code.
#[derive(Debug)]
pub struct Error(Cow<'static, str>);

impl Error {
    pub const SYNTAX: Self = Self::new("ERR syntax error");
    pub const NOT_AN_INTEGER: Self = Self::new("ERR value is not an integer or out of range");
    pub const NO_SUCH_KEY: Self = Self::new("ERR no such key");
    pub const BUSY: Self = Self::new(
        "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.",
    );
    pub const OUT_OF_MEMORY: Self =
        Self::new("OOM command not allowed when used memory > 'maxmemory'.");
    pub const LONG_REPLY: Self = Self::new("ERR the reply would be larger than max-reply-size");
    pub const NOT_A_FLOAT: Self = Self::new("ERR value is not a valid float");
    pub const OVERFLOW: Self = Self::new("ERR increment or decrement would overflow");
    pub const NOT_FINITE: Self = Self::new("ERR increment would produce NaN or Infinity");

    pub const fn new(text: &'static str) -> Self {
        Self(Cow::Borrowed(text))
    }

    pub fn arity(command: &str) -> Self {
        format!("ERR wrong number of arguments for '{command}' command").into()
    }

    pub fn subcommand_syntax(args: &[&[u8]]) -> Self {
        let (command, subcommand) = (shown(args[0]).to_uppercase(), excerpt(args[1], 128));
        format!("ERR unknown subcommand or wrong number of arguments for '{subcommand}'. Try {command} HELP.").into()
    }

    pub fn transaction_discarded(cause: &Self) -> Self {
        format!(
            "EXECABORT Transaction discarded because of: {}",
            cause.text().trim_start_matches("ERR ")
        )
        .into()
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

impl From<WrongType> for Error {
    fn from(_: WrongType) -> Self {
        Self::new("WRONGTYPE Operation against a key holding the wrong kind of value")
    }
}

impl From<String> for Error {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&'static str> for Error {
    fn from(text: &'static str) -> Self {
        Self::new(text)
    }
}

/// A client's word as it appears in an error.
pub fn shown(word: &[u8]) -> Cow<'_, str> {
    excerpt(word, usize::MAX)
}

/// As on Redis, the text ends at a zero byte.
pub fn excerpt(word: &[u8], max_bytes: usize) -> Cow<'_, str> {
    let word = &word[..word.len().min(max_bytes)];
    String::from_utf8_lossy(&word[..memchr::memchr(0, word).unwrap_or(word.len())])
}
