//! The quoting rules that inline requests and configuration files share.

use std::borrow::Cow;

/// Splits a line at blanks, honouring `"..."` with its escapes and `'...'`.
///
/// Returns `None` if a quote is left open, or is closed in the middle of a word.
pub fn split_words(mut line: &[u8]) -> Option<Vec<Cow<'_, [u8]>>> {
    let mut words = Vec::new();
    loop {
        line = line.trim_ascii_start();
        if line.is_empty() {
            return Some(words);
        }
        let ends_bare = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b'"' | b'\'');
        let (bare, rest) = line.split_at(line.iter().position(ends_bare).unwrap_or(line.len()));
        let mut word = Cow::Borrowed(bare);
        line = match rest {
            [quote @ (b'"' | b'\''), quoted @ ..] => unquote(*quote, quoted, word.to_mut())?,
            _ => rest,
        };
        words.push(word);
    }
}

/// Appends the text up to the closing `quote` to `word`, and returns what follows it.
fn unquote<'a>(quote: u8, mut text: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let (byte, rest) = match (quote, text) {
            (_, []) => return None,
            (b'"', [b'\\', escaped, rest @ ..]) => unescape(*escaped, rest),
            (b'\'', [b'\\', b'\'', rest @ ..]) => (b'\'', rest),
            (_, [byte, rest @ ..]) if *byte == quote => {
                return rest.first().is_none_or(u8::is_ascii_whitespace).then_some(rest);
            }
            (_, [byte, rest @ ..]) => (*byte, rest),
        };
        word.push(byte);
        text = rest;
    }
}

fn unescape(escaped: u8, rest: &[u8]) -> (u8, &[u8]) {
    let hex = |byte: &u8| char::from(*byte).to_digit(16);
    if let (b'x', [high, low, rest @ ..]) = (escaped, rest)
        && let (Some(high), Some(low)) = (hex(high), hex(low))
    {
        return ((high * 16 + low) as u8, rest);
    }
    let byte = match escaped {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        other => other,
    };
    (byte, rest)
}

/// Spells `word` on one line, so that [`split_words`] reads it back.
pub fn quote(word: &[u8]) -> Cow<'_, str> {
    let is_special = |c: char| c.is_control() || matches!(c, ' ' | '"' | '\'');
    match str::from_utf8(word) {
        Ok(text) if !text.is_empty() && !text.contains(is_special) => text.into(),
        _ => format!("\"{}\"", word.escape_ascii()).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_and_unescapes() {
        let words = split_words(br#" one	"a\x41\n\q" 'it\'s\n' x"y z" "" "#).unwrap();
        assert_eq!(words, [&b"one"[..], b"aA\nq", br"it's\n", b"xy z", b""]);
    }

    #[test]
    fn refuses_unbalanced_quotes() {
        for line in [r#""open"#, "'open", r#""a"b"#, r#""a\""#] {
            assert_eq!(split_words(line.as_bytes()), None, "{line}");
        }
    }

    #[test]
    fn any_word_survives_quoting() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let word: Vec<u8> = (0..random.usize(..5)).map(|_| random.u8(..)).collect();
            assert_eq!(split_words(quote(&word).as_bytes()).unwrap(), [&word[..]]);
        }
    }
}
