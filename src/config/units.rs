//! Numbers, sizes, durations and switches, as people write them. Refusals are in Redis's words.

use super::Refusal;
use crate::resp::{parse_digits, parse_integer};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

const SIZE_UNITS: [(&str, u64); 8] = [
    ("", 1),
    ("b", 1),
    ("k", 1000),
    ("kb", 1 << 10),
    ("m", 1_000_000),
    ("mb", 1 << 20),
    ("g", 1_000_000_000),
    ("gb", 1 << 30),
];

const DURATION_UNITS_US: [(&str, u64); 6] = [
    ("d", 86_400_000_000),
    ("h", 3_600_000_000),
    ("m", 60_000_000),
    ("s", 1_000_000),
    ("ms", 1000),
    ("us", 1),
];

/// The largest number that Redis takes anywhere.
pub const LARGEST: usize = isize::MAX as usize;

pub fn integer<T>(text: &[u8], range: RangeInclusive<T>) -> Result<T, Refusal>
where
    T: TryFrom<i64> + PartialOrd + Display,
{
    within(parse_integer(text).ok_or("argument couldn't be parsed into an integer")?, range)
}

/// `4096`, `64kb` or `1g`. As on Redis, `k` is 1,000 and `kb` is 1,024.
pub fn size(text: &[u8], range: RangeInclusive<usize>) -> Result<usize, Refusal> {
    within(scaled(text, &SIZE_UNITS).ok_or("argument must be a memory value")?, range)
}

/// `200us`, `500ms`, `30s`, `5m`, `2h` or `7d`. A bare number but 0 is refused: it could mean any of them.
pub fn duration(text: &[u8]) -> Result<Duration, Refusal> {
    let us = scaled(text, &DURATION_UNITS_US).or((text == b"0").then_some(0));
    Ok(Duration::from_micros(
        us.ok_or("argument must be a whole number with a unit, like 500ms, 30s, 5m, 2h or 7d")?,
    ))
}

/// In the largest unit that gives a whole number.
pub fn show_duration(duration: Duration) -> String {
    let us = duration.as_micros() as u64;
    let unit = DURATION_UNITS_US.into_iter().find(|&(_, scale)| us > 0 && us.is_multiple_of(scale));
    unit.map_or("0".into(), |(unit, scale)| format!("{}{unit}", us / scale))
}

/// Like `0,2-7:2`: single cores, and ranges with an optional step.
pub fn cpu_list(text: &[u8]) -> Result<Vec<usize>, Refusal> {
    let part = |part: &str| {
        let (range, step) = part.split_once(':').unwrap_or((part, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let [first, last, step] =
            [first, last, step].map(|word| word.parse().ok().filter(|&number| number < 1024));
        Some(
            (first?..=last.filter(|&last| Some(last) >= first)?)
                .step_by(step.filter(|&step| step > 0)?),
        )
    };
    let parts: Option<Vec<_>> =
        String::from_utf8_lossy(text).split_terminator(',').map(part).collect();
    Ok(parts
        .ok_or("argument must be a list of cores, like 0,2-7:2")?
        .into_iter()
        .flatten()
        .collect())
}

pub fn show_cpu_list(cores: &impl AsRef<[usize]>) -> String {
    cores.as_ref().iter().map(usize::to_string).collect::<Vec<_>>().join(",")
}

pub fn mode(text: &[u8]) -> Result<u32, Refusal> {
    let mode = u32::from_str_radix(&String::from_utf8_lossy(text), 8).ok();
    Ok(mode
        .filter(|&mode| mode <= 0o777)
        .ok_or("argument must be an octal mode between 0 and 777")?)
}

/// A name or an address. It appears in INFO and in files, where other signs could forge a field.
pub fn host(text: &[u8]) -> Result<String, Refusal> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_:%".contains(byte);
    if text.len() > 255 || !text.iter().all(is_plain) {
        return Err("that is not a host's name or address".into());
    }
    Ok(String::from_utf8_lossy(text).into())
}

pub fn switch(text: &[u8]) -> Result<bool, Refusal> {
    choice(text, &[("yes", true), ("no", false)])
        .map_err(|_| "argument must be 'yes' or 'no'".into())
}

pub fn show_switch(is_on: bool) -> String {
    if is_on { "yes" } else { "no" }.into()
}

pub fn choice<T: Copy>(text: &[u8], choices: &[(&str, T)]) -> Result<T, Refusal> {
    let chosen = choices.iter().find(|(name, _)| text.eq_ignore_ascii_case(name.as_bytes()));
    chosen.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("argument(s) must be one of the following: {}", names.join(", "))
    })
}

pub fn show_choice<T: PartialEq>(chosen: T, choices: &[(&str, T)]) -> String {
    choices.iter().filter(|(_, value)| *value == chosen).map(|&(name, _)| name).take(1).collect()
}

fn scaled(text: &[u8], units: &[(&str, u64)]) -> Option<u64> {
    let (digits, unit) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    parse_digits(digits)?.checked_mul(choice(unit, units).ok()?)
}

fn within<N, T>(number: N, range: RangeInclusive<T>) -> Result<T, Refusal>
where
    T: TryFrom<N> + PartialOrd + Display,
{
    let number = T::try_from(number).ok().filter(|number| range.contains(number));
    number.ok_or_else(|| {
        format!("argument must be between {} and {} inclusive", range.start(), range.end())
    })
}
