//! RESP values, decoded by code that shares nothing with the server's.

use std::fmt;
use std::io::{self, BufRead, ErrorKind};

/// Each value keeps its type byte, so that comparing two compares their encodings.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    /// A status, error, integer or null, as its line on the wire.
    Line(String),
    Bulk(u8, Vec<u8>),
    /// A map's keys and values alternate.
    Many(u8, Vec<Value>),
}

pub fn encode(request: &mut Vec<u8>, words: &[impl AsRef<[u8]>]) {
    let header = |request: &mut Vec<u8>, kind, number: usize| {
        request.push(kind);
        request.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        request.extend_from_slice(b"\r\n");
    };
    header(request, b'*', words.len());
    for word in words {
        header(request, b'$', word.as_ref().len());
        request.extend_from_slice(word.as_ref());
        request.extend_from_slice(b"\r\n");
    }
}

/// Splits a line as a shell would.
pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| panic!("unbalanced quotes in {line}"))
}

impl Value {
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = String::new();
        input.read_line(&mut line)?;
        let line = line.strip_suffix("\r\n").ok_or(ErrorKind::UnexpectedEof)?;
        Ok(match (line.as_bytes()[0], line[1..].parse::<usize>()) {
            (kind @ (b'$' | b'='), Ok(len)) => {
                let mut bytes = vec![0; len + 2];
                input.read_exact(&mut bytes)?;
                assert_eq!(bytes.split_off(len), b"\r\n");
                Self::Bulk(kind, bytes)
            }
            (kind @ (b'*' | b'%' | b'~' | b'>'), Ok(len)) => {
                let len = if kind == b'%' { 2 * len } else { len };
                Self::Many(kind, (0..len).map(|_| Self::read(input)).collect::<io::Result<_>>()?)
            }
            _ => Self::Line(line.into()),
        })
    }

    /// Empty for anything but an aggregate.
    pub fn items(&self) -> &[Self] {
        if let Self::Many(_, items) = self { items } else { &[] }
    }

    pub fn items_mut(&mut self) -> &mut [Self] {
        if let Self::Many(_, items) = self { items } else { &mut [] }
    }

    /// The text of a string, status, error or integer.
    pub fn text(&self) -> String {
        match self {
            Self::Line(line) => line[1..].into(),
            Self::Bulk(_, bytes) => String::from_utf8_lossy(bytes).into(),
            Self::Many(..) => self.to_string(),
        }
    }

    pub fn number(&self) -> i64 {
        self.text().parse().unwrap_or_else(|_| panic!("{self} is no number"))
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Line(line) if line.starts_with('-'))
    }

    /// The value under `name` in a map, or in its RESP2 form.
    pub fn field(&self, name: &str) -> &Self {
        let pair = self.items().chunks(2).find(|pair| pair[0].text() == name);
        &pair.unwrap_or_else(|| panic!("no {name} in {self}"))[1]
    }

    /// The value on the line `name:value` of an INFO reply.
    pub fn info(&self, name: &str) -> String {
        let text = self.text();
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap_or_else(|| panic!("no {name} in {text}")).into()
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Bulk(kind, _) | Self::Many(kind, _)) = self else {
            return if let Self::Line(line) = self { f.write_str(line) } else { Ok(()) };
        };
        if !b"$*".contains(kind) {
            write!(f, "{}", char::from(*kind))?;
        }
        match self {
            Self::Bulk(_, bytes) => write!(f, "'{}'", bytes.escape_ascii()),
            _ => write!(
                f,
                "[{}]",
                self.items().iter().map(Self::to_string).collect::<Vec<_>>().join(" ")
            ),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Lets a test spell the reply that it expects.
impl PartialEq<&str> for Value {
    fn eq(&self, expected: &&str) -> bool {
        self.to_string().as_str() == *expected
    }
}
