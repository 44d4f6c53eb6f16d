//! Redis's glob patterns: `*`, `?`, `[a-z]`, `[^a]`, and `\` to take the next byte literally.

/// Whether `text` matches `pattern`, in time proportional to the product of their lengths at worst.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    // As on Redis, not even `*` matches the empty string.
    if text.is_empty() {
        return pattern.is_empty();
    }
    // Only the latest star is ever retried: whatever an earlier one could swallow, it can too.
    let mut retry: Option<(&[u8], &[u8])> = None;
    let (mut pattern, mut text) = (pattern, text);
    loop {
        match (next_token(pattern), text) {
            (None, []) | (Some((Token::Star, [])), _) => return true,
            (Some((Token::Star, rest)), _) => {
                if let Some((Token::Byte(wanted), _)) = next_token(rest) {
                    let Some(skip) = memchr::memchr(wanted, text) else { return false };
                    text = &text[skip..];
                }
                retry = text.get(1..).map(|later| (pattern, later));
                pattern = rest;
            }
            (Some((token, rest)), [byte, later @ ..]) if token.accepts(*byte) => {
                (pattern, text) = (rest, later);
            }
            _ => match retry.take() {
                Some(star) => (pattern, text) = star,
                None => return false,
            },
        }
    }
}

/// [`matches`] for key names, where a lone `*` takes in the empty name too.
pub fn matches_key(pattern: &[u8], key: &[u8]) -> bool {
    pattern == b"*" || matches(pattern, key)
}

/// The runs of literal bytes between a pattern's wildcards. Every match starts with the first, and if
/// there is more than one, ends with the last.
pub fn literals(mut pattern: &[u8]) -> Vec<Vec<u8>> {
    let (mut runs, mut run) = (Vec::new(), Vec::new());
    while let Some((token, rest)) = next_token(pattern) {
        match token {
            Token::Byte(byte) => run.push(byte),
            _ if run.is_empty() && !runs.is_empty() => {}
            _ => runs.push(std::mem::take(&mut run)),
        }
        pattern = rest;
    }
    runs.push(run);
    runs
}

enum Token<'a> {
    Star,
    Any,
    Byte(u8),
    Class { negated: bool, members: &'a [u8] },
}

impl Token<'_> {
    fn accepts(&self, byte: u8) -> bool {
        match *self {
            Self::Star | Self::Any => true,
            Self::Byte(wanted) => byte == wanted,
            Self::Class { negated, mut members } => {
                let mut ranges = std::iter::from_fn(|| next_member(&mut members));
                ranges.any(|range| range.contains(&byte)) != negated
            }
        }
    }
}

#[inline]
fn next_token(pattern: &[u8]) -> Option<(Token<'_>, &[u8])> {
    Some(match pattern {
        [] => return None,
        [b'*', rest @ ..] => (Token::Star, rest),
        [b'?', rest @ ..] => (Token::Any, rest),
        [b'[', b'^', members @ ..] => class(true, members),
        [b'[', members @ ..] => class(false, members),
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (Token::Byte(*byte), rest),
    })
}

/// A class that is never closed runs to the end of the pattern.
fn class(negated: bool, members: &[u8]) -> (Token<'_>, &[u8]) {
    let mut rest = members;
    while next_member(&mut rest).is_some() {}
    (Token::Class { negated, members }, rest.get(1..).unwrap_or_default())
}

fn next_member(members: &mut &[u8]) -> Option<std::ops::RangeInclusive<u8>> {
    let (low, high, rest) = match *members {
        [] | [b']', ..] => return None,
        [b'\\', byte, rest @ ..] => (byte, byte, rest),
        [from, b'-', to, rest @ ..] => (from.min(to), from.max(to), rest),
        [byte, rest @ ..] => (byte, byte, rest),
    };
    *members = rest;
    Some(*low..=*high)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_like_redis() {
        for (pattern, text, expected) in [
            ("news.*", "news.", true),
            ("*.done", "a.done.done", true),
            ("a*b*c", "a-b-b-d", false),
            ("h?llo", "hllo", false),
            ("[^x-z]", "y", false),
            ("[c-a]", "b", true),
            ("s[a-c", "sb", true),
            (r"[\]]", "]", true),
            (r"r\*", "rx", false),
            ("end\\", "end\\", true),
            ("p**", "p", true),
            ("*", "", false),
            ("", "", true),
        ] {
            assert_eq!(matches(pattern.as_bytes(), text.as_bytes()), expected, "{pattern} {text}");
        }
    }

    #[test]
    fn many_stars_do_not_backtrack_exponentially() {
        assert!(!matches(&[b"a*".repeat(200), b"b".to_vec()].concat(), &[b'a'; 10_000]));
    }

    #[test]
    fn literals_see_through_escapes_and_classes() {
        assert_eq!(literals(br"a\*b**c[de]f\?"), [&b"a*b"[..], b"c", b"f?"]);
        assert_eq!(literals(b"plain"), [b"plain"]);
        assert_eq!(literals(b"*[open"), [b"", b""]);
    }
}
