//! `cjson.decode`. Its dialect is wider than JSON, which rules out a JSON library: strings may hold
//! any bytes, numbers may be infinite or hexadecimal, and scripts match on its errors.

use super::JsonSettings;
use super::json::ARRAY_MARK;
use crate::script::lua::{Arguments, Error, Result, TableMut, Value};
use std::borrow::Cow;

/// The letter after a backslash, and the byte that it stands for.
pub const ESCAPES: [(u8, u8); 8] = [
    (b'"', b'"'),
    (b'\\', b'\\'),
    (b'/', b'/'),
    (b'b', 8),
    (b'f', 12),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
];

enum Token<'a> {
    Mark(u8),
    Text(Cow<'a, [u8]>),
    Plain(Value<'a>),
    End,
    Invalid(&'static str),
}

impl Token<'_> {
    fn name(&self) -> &'static str {
        match self {
            Self::Mark(b'{') => "T_OBJ_BEGIN",
            Self::Mark(b'}') => "T_OBJ_END",
            Self::Mark(b'[') => "T_ARR_BEGIN",
            Self::Mark(b']') => "T_ARR_END",
            Self::Mark(b':') => "T_COLON",
            Self::Mark(_) => "T_COMMA",
            Self::Text(_) => "T_STRING",
            Self::Plain(Value::Number(_)) => "T_NUMBER",
            Self::Plain(Value::Boolean(_)) => "T_BOOLEAN",
            Self::Plain(_) => "T_NULL",
            Self::End => "T_END",
            Self::Invalid(what) => what,
        }
    }
}

struct Parser<'a> {
    arguments: &'a Arguments<'a>,
    settings: JsonSettings,
    text: &'a [u8],
    at: usize,
    /// Where the last token began, or went wrong.
    token_at: usize,
}

/// Pushes the value that `text` stands for.
pub fn push(arguments: &Arguments, settings: JsonSettings, text: &[u8]) -> Result {
    let mut parser = Parser { arguments, settings, text, at: 0, token_at: 0 };
    let first = parser.token();
    parser.value(first, 0)?;
    match parser.token() {
        Token::End => Ok(()),
        other => Err(parser.expected("the end", &other)),
    }
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str, found: &Token) -> Error {
        self.arguments.error(format_args!(
            "Expected {what} but found {} at character {}",
            found.name(),
            self.token_at + 1
        ))
    }

    fn value(&mut self, token: Token, depth: i64) -> Result {
        let stack = self.arguments.stack;
        match token {
            Token::Plain(value) => stack.push(value),
            Token::Text(text) => stack.push(&*text),
            Token::Mark(b'[' | b'{') if depth >= self.settings.decode_max_depth => {
                Err(self.arguments.error(format_args!(
                    "Found too many nested data structures ({}) at character {}",
                    depth + 1,
                    self.at
                )))
            }
            Token::Mark(b'[') => stack.push_table(0, 0, |array| {
                self.items(b']', "comma or array end", |parser, token| {
                    array.append_with(|| parser.value(token, depth + 1))
                })?;
                if self.settings.marks_arrays == 1 { array.mark(ARRAY_MARK) } else { Ok(()) }
            }),
            Token::Mark(b'{') => stack.push_table(0, 0, |object| {
                self.items(b'}', "comma or object end", |parser, token| {
                    parser.member(object, token, depth + 1)
                })
            }),
            other => Err(self.expected("value", &other)),
        }
    }

    /// Has `item` read what stands between commas, up to `end`.
    fn items(
        &mut self,
        end: u8,
        follower: &str,
        mut item: impl FnMut(&mut Self, Token) -> Result,
    ) -> Result {
        let mut token = self.token();
        if matches!(token, Token::Mark(mark) if mark == end) {
            return Ok(());
        }
        loop {
            item(self, token)?;
            match self.token() {
                Token::Mark(b',') => token = self.token(),
                Token::Mark(mark) if mark == end => return Ok(()),
                other => return Err(self.expected(follower, &other)),
            }
        }
    }

    fn member(&mut self, object: &mut TableMut, token: Token, depth: i64) -> Result {
        let Token::Text(name) = token else {
            return Err(self.expected("object key string", &token));
        };
        let token = match self.token() {
            Token::Mark(b':') => self.token(),
            other => return Err(self.expected("colon", &other)),
        };
        object
            .set_with(|| self.arguments.stack.push(&*name).and_then(|()| self.value(token, depth)))
    }

    fn token(&mut self) -> Token<'a> {
        self.at += self.text[self.at..].iter().take_while(|byte| b" \t\r\n".contains(byte)).count();
        self.token_at = self.at;
        let rest = &self.text[self.at..];
        let (token, len) = match *rest {
            [] | [0, ..] => (Token::End, 0),
            [mark @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => (Token::Mark(mark), 1),
            [b'"', ..] => return self.string().map_or_else(Token::Invalid, Token::Text),
            [b't', b'r', b'u', b'e', ..] => (Token::Plain(Value::Boolean(true)), 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Token::Plain(Value::Boolean(false)), 5),
            [b'n', b'u', b'l', b'l', ..] => (Token::Plain(Value::Null), 4),
            _ => {
                let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                let word = &rest[..rest.iter().take_while(is_part).count()];
                let problem = if matches!(rest[0], b'-' | b'0'..=b'9') {
                    "invalid number"
                } else {
                    "invalid token"
                };
                (
                    self.number(word).map_or(Token::Invalid(problem), |number| {
                        Token::Plain(Value::Number(number))
                    }),
                    word.len(),
                )
            }
        };
        self.at += len;
        token
    }

    fn number(&self, word: &[u8]) -> Option<f64> {
        let word = str::from_utf8(word).ok().filter(|word| !word.starts_with('.'))?;
        let (sign, digits) = word.strip_prefix('-').map_or((1.0, word), |digits| (-1.0, digits));
        let is_plain = matches!(
            digits.as_bytes(),
            [b'0'] | [b'0', b'.' | b'e' | b'E', ..] | [b'1'..=b'9', ..]
        );
        if !is_plain && self.settings.decodes_invalid_numbers == 0 {
            return None;
        }
        match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
            Some(digits) => {
                u128::from_str_radix(digits, 16).ok().map(|number| sign * number as f64)
            }
            None => word.parse().ok(),
        }
    }

    fn string(&mut self) -> std::result::Result<Cow<'a, [u8]>, &'static str> {
        let (mut bytes, start) = (Cow::Borrowed(&[][..]), self.at);
        self.at += 1;
        loop {
            let rest = &self.text[self.at..];
            let plain = memchr::memchr3(b'"', b'\\', 0, rest).unwrap_or(rest.len());
            match &mut bytes {
                Cow::Borrowed(first) => *first = &rest[..plain],
                Cow::Owned(so_far) => so_far.extend_from_slice(&rest[..plain]),
            }
            self.token_at = self.at + plain;
            self.at = self.token_at
                + match rest[plain..] {
                    [b'"', ..] => break,
                    [b'\\', b'u', ..] => {
                        let letter =
                            unicode_escape(&rest[plain..]).ok_or("invalid unicode escape code")?;
                        bytes.to_mut().extend(letter.encode_utf8(&mut [0; 4]).bytes());
                        6 * letter.len_utf16()
                    }
                    [b'\\', ref after @ ..] => {
                        let escape =
                            ESCAPES.iter().find(|(letter, _)| after.first() == Some(letter));
                        bytes.to_mut().push(escape.ok_or("invalid escape code")?.1);
                        2
                    }
                    _ => return Err("unexpected end of string"),
                };
        }
        (self.at, self.token_at) = (self.token_at + 1, start);
        Ok(bytes)
    }
}

/// One `\uXXXX`, or two that are a surrogate pair.
fn unicode_escape(text: &[u8]) -> Option<char> {
    let units = text.chunks_exact(6).map_while(|escape| {
        let digits = escape.strip_prefix(b"\\u").filter(|digits| digits[0] != b'+')?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    });
    char::decode_utf16(units).next()?.ok()
}
