//! Floating-point numbers, read and spelled as Redis does.

use crate::short;
use rustc_apfloat::ieee::X87DoubleExtended;
use rustc_apfloat::{Float, Round, Status};

/// Any number but NaN, with nothing around it. One that is out of range is refused.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    let number = parse_rounded(text)?;
    let has_digits = || {
        let mantissa = text.split(|byte| b"eE".contains(byte)).next().unwrap_or_default();
        mantissa.iter().any(|byte| (b'1'..=b'9').contains(byte))
    };
    (number != 0.0 && number.is_finite() || !has_digits()).then_some(number)
}

/// Like [`parse_double`], but a number that is out of range becomes zero or infinite.
#[inline]
pub fn parse_rounded(text: &[u8]) -> Option<f64> {
    if let Some(integer) = super::parse_digits(text) {
        return Some(integer as f64);
    }
    str::from_utf8(text).ok()?.parse().ok().filter(|number: &f64| !number.is_nan())
}

/// Appends the shortest digits that read back as `number`, laid out as Redis lays them out.
#[inline]
pub fn spell_double(out: &mut Vec<u8>, number: f64) {
    if number.abs() <= (1_u64 << 62) as f64 && number == (number as i64) as f64 {
        let sign = if number == 0.0 && number.is_sign_negative() { "-" } else { "" };
        out.extend_from_slice(sign.as_bytes());
        return short::append(out, itoa::Buffer::new().format(number as i64).as_bytes());
    }
    spell_fraction(out, number);
}

fn spell_fraction(out: &mut Vec<u8>, number: f64) {
    if !number.is_finite() {
        return out.extend(number.to_string().to_lowercase().bytes());
    }
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format_finite(number.abs());
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    // The number is `digits` times ten to the power of `scale`.
    let mut digits = whole
        .bytes()
        .chain(fraction.bytes())
        .fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
    let mut scale = exponent.parse().unwrap_or(0) - fraction.len() as isize;
    while digits % 10 == 0 {
        (digits, scale) = (digits / 10, scale + 1);
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(digits).as_bytes();
    let point = digits.len() as isize + scale;
    let zeros = |count: isize| &b"00000000"[..count.unsigned_abs()];

    let (mut power, sign) = (itoa::Buffer::new(), if number < 0.0 { &b"-"[..] } else { b"" });
    let is_plain = if scale < 0 { scale > -7 || (point - 1).abs() < 4 } else { scale < 8 };
    let parts: [&[u8]; 5] = match point {
        _ if !is_plain => [
            &digits[..1],
            if digits.len() > 1 { b"." } else { b"" },
            &digits[1..],
            if point > 0 { b"e+" } else { b"e" },
            power.format(point - 1).as_bytes(),
        ],
        _ if scale >= 0 => [digits, zeros(scale), b"", b"", b""],
        ..=0 => [b"0.", zeros(point), digits, b"", b""],
        _ => [&digits[..point as usize], b".", &digits[point as usize..], b"", b""],
    };
    [sign].iter().chain(&parts).for_each(|part| out.extend_from_slice(part));
}

/// C's `long double` on x86, in which INCRBYFLOAT adds. That is why 0.1 and 0.2 make 0.3.
#[derive(Clone, Copy)]
pub struct Extended(X87DoubleExtended);

impl Extended {
    pub const ZERO: Self = Self(X87DoubleExtended::ZERO);
    /// The most bytes that one is spelled in.
    pub const MAX_LEN: usize = 5119;

    pub fn parse(text: &[u8]) -> Option<Self> {
        let rounded = parse_rounded(text).filter(|_| text.len() <= Self::MAX_LEN)?;
        if !text.iter().any(u8::is_ascii_digit) {
            let infinity = X87DoubleExtended::INFINITY;
            return Some(Self(if rounded < 0.0 { -infinity } else { infinity }));
        }
        let text = str::from_utf8(text).ok()?;
        let parsed = X87DoubleExtended::from_str_r(text, Round::NearestTiesToEven).ok()?;
        let is_lost = parsed.status.contains(Status::OVERFLOW)
            || (parsed.status.contains(Status::UNDERFLOW) && parsed.value.is_zero());
        (!is_lost).then_some(Self(parsed.value))
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The sum with up to 17 decimals and no exponent, unless it is not finite.
    pub fn spell_sum(self, other: Self) -> Option<String> {
        const UNIT: u128 = 10_u128.pow(17);
        let sum = Some((self.0 + other.0).value).filter(|sum| sum.is_finite())?;
        // The number is `mantissa` halved `shift` times.
        let (mantissa, exponent) = (u128::from(sum.to_bits() as u64), sum.to_bits() >> 64 & 0x7fff);
        let Some(shift @ 1..) = (16_383 + 63_u128).checked_sub(exponent) else {
            return Some(format!("{sum:5000.5000}"));
        };
        let (scaled, shift) = (mantissa * UNIT, shift.min(127));
        let (units, rest, half) = (scaled >> shift, scaled & ((1 << shift) - 1), 1 << (shift - 1));
        let units = units + u128::from(rest > half || (rest == half && units % 2 == 1));
        let sign = if sum.is_negative() && units > 0 { "-" } else { "" };
        let text = format!("{sign}{}.{:017}", units / UNIT, units % UNIT);
        Some(text.trim_end_matches('0').trim_end_matches('.').into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_are_laid_out_as_on_redis() {
        let spellings = "0 -0 1.5 -0.25 inf -inf 5e-324 1e-7 1.5e-7 0.000001 1.2345678e-4 0.001234567 \
            4611686018427387904 5e+18 9223372036854776000 1.234567891234e+25 1.2345671234567e+6";
        for text in spellings.split_whitespace() {
            let mut spelled = Vec::new();
            spell_double(&mut spelled, text.parse().unwrap());
            assert_eq!(String::from_utf8_lossy(&spelled), text);
        }
    }

    #[test]
    fn every_double_reads_back() {
        let mut random = fastrand::Rng::with_seed(9);
        for step in 0..100_000 {
            let decimal = f64::from(random.i32(..)) * 10_f64.powi(random.i32(-20..20));
            let number = if step % 2 == 0 { f64::from_bits(random.u64(..)) } else { decimal };
            let mut spelled = Vec::new();
            spell_double(&mut spelled, number);
            assert_eq!(parse_double(&spelled), Some(number).filter(|number| !number.is_nan()));
        }
    }

    #[test]
    fn sums_are_rounded_as_on_redis() {
        for (a, b, sum) in [
            ("0.1", "0.2", Some("0.3")),
            ("0.3", "1000.123", Some("1000.42299999999999999")),
            ("10.6", "1e20", Some("100000000000000000008")),
            ("0", "-1e-30", Some("0")),
            ("1", "-Inf", None),
        ] {
            let [a, b] = [a, b].map(|text| Extended::parse(text.as_bytes()).unwrap());
            assert_eq!(a.spell_sum(b).as_deref(), sum);
        }
    }
}
