//! Decimal numbers as they appear in requests.

/// One or more digits and nothing else.
#[inline]
pub fn parse_digits(text: &[u8]) -> Option<u64> {
    /// No number of this many digits overflows.
    const SAFE_DIGITS: usize = 19;
    let mut sum = 0_u64;
    for (index, byte) in text.iter().enumerate() {
        let digit = Some(u64::from(byte.wrapping_sub(b'0'))).filter(|&digit| digit < 10)?;
        sum = if index < SAFE_DIGITS {
            sum * 10 + digit
        } else {
            sum.checked_mul(10)?.checked_add(digit)?
        };
    }
    (!text.is_empty()).then_some(sum)
}

/// An integer in its one canonical spelling, as Redis demands: no `+`, blank or leading zero.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'0'] => Some(0),
        [b'1'..=b'9', ..] => parse_digits(text)?.try_into().ok(),
        [b'-', b'1'..=b'9', ..] => 0_i64.checked_sub_unsigned(parse_digits(&text[1..])?),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_whole_range_in_canonical_form_only() {
        for number in [0, 7, -7, i64::MAX, i64::MIN] {
            assert_eq!(parse_integer(number.to_string().as_bytes()), Some(number));
        }
        for text in ["", "-", "-0", "+1", "01", " 1", "1 ", "1.0", "9223372036854775808"] {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text:?}");
        }
    }
}
