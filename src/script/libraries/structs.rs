//! `struct`: numbers and strings laid out as a C program would have them.

use crate::script::lua::{Arguments, Result, TableMut, Value};
use crate::script::run;

pub fn fill(library: &mut TableMut) -> Result {
    library.add("pack", pack)?;
    library.add("unpack", unpack)?;
    library.add("size", |arguments| size(arguments).map(|size| size as f64))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// Of a stated size. With none, it is as long as the string, or as the number before it says.
    Chars,
    /// Ended by a zero.
    String,
}

struct Field {
    kind: Kind,
    size: usize,
    alignment: usize,
    is_big_endian: bool,
}

impl Field {
    fn start(&self, offset: usize) -> usize {
        let mask = self.alignment - 1;
        offset + ((self.alignment - (offset & mask)) & mask)
    }

    /// Turns the least significant byte first into the field's order, or back.
    fn order(&self, bytes: &mut [u8]) {
        if self.is_big_endian {
            bytes.reverse();
        }
    }
}

fn fields(arguments: &Arguments) -> Result<Vec<Field>> {
    const MAX_INTEGER_BYTES: usize = 32;
    let format = arguments.string(0)?;
    let (mut fields, mut rest) = (Vec::new(), format);
    let (mut is_big_endian, mut max_alignment) = (cfg!(target_endian = "big"), 1);
    while let Some(&letter) = rest.split_off_first() {
        let mut count_or = |default| {
            let digits =
                rest.split_off(..rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let Some(digits @ [_, ..]) = digits else { return Ok(default) };
            let count = crate::resp::parse_digits(digits).filter(|&count| count <= i32::MAX as u64);
            count
                .map(|count| count as usize)
                .ok_or_else(|| arguments.error("integral size overflow"))
        };
        let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
        let (kind, size) = match letter {
            b'b' | b'B' => (integer, 1),
            b'h' | b'H' => (integer, 2),
            b'l' | b'L' | b'T' => (integer, 8),
            b'i' | b'I' => match count_or(4)? {
                size @ ..=MAX_INTEGER_BYTES => (integer, size),
                size => {
                    return Err(arguments.error(format_args!(
                        "integral size {size} is larger than limit of {MAX_INTEGER_BYTES}"
                    )));
                }
            },
            b'f' => (Kind::Float, 4),
            b'd' => (Kind::Float, 8),
            b'x' => (Kind::Padding, 1),
            b'c' => (Kind::Chars, count_or(1)?),
            b's' => (Kind::String, 0),
            b' ' => continue,
            b'<' | b'>' => {
                is_big_endian = letter == b'>';
                continue;
            }
            b'!' => {
                max_alignment = count_or(8)?;
                if !max_alignment.is_power_of_two() {
                    return Err(arguments
                        .error(format_args!("alignment {max_alignment} is not a power of 2")));
                }
                continue;
            }
            _ => {
                return Err(arguments
                    .bad(0, format_args!("invalid format option '{}'", letter.escape_ascii())));
            }
        };
        let alignment = if kind == Kind::Chars { 1 } else { size.clamp(1, max_alignment) };
        fields.push(Field { kind, size, alignment, is_big_endian });
        run::check_output(size_of_val(&fields[..]))?;
    }
    Ok(fields)
}

fn pack(arguments: &Arguments) -> Result<Vec<u8>> {
    let (mut out, mut index) = (Vec::new(), 0);
    for field in fields(arguments)? {
        let start = field.start(out.len());
        out.resize(start, 0);
        index += usize::from(field.kind != Kind::Padding);
        match field.kind {
            Kind::Padding => out.push(0),
            Kind::Chars | Kind::String => {
                let text = arguments.string(index)?;
                let wanted = if field.size == 0 { text.len() } else { field.size };
                out.extend(
                    text.get(..wanted)
                        .ok_or_else(|| arguments.bad(index + 1, "string too short"))?,
                );
                out.extend((field.kind == Kind::String).then_some(0));
            }
            Kind::Float | Kind::Signed | Kind::Unsigned => {
                let number = arguments.number(index)?;
                let bits = match (field.kind, field.size) {
                    (Kind::Float, 4) => (number as f32).to_bits().into(),
                    (Kind::Float, _) => number.to_bits(),
                    _ => number as i128 as u64,
                };
                out.extend(bits.to_le_bytes());
                out.resize(start + field.size, 0);
                field.order(&mut out[start..]);
            }
        }
        run::check_output(out.len())?;
    }
    Ok(out)
}

/// The values, and then the position after them.
fn unpack(arguments: &Arguments) -> Result {
    let (fields, data) = (fields(arguments)?, arguments.string(1)?);
    let offset =
        usize::try_from(arguments.integer_or(2, 1)?).ok().and_then(|first| first.checked_sub(1));
    let mut at = offset.ok_or_else(|| arguments.bad(2, "offset must be 1 or greater"))?;
    let (mut values, too_short) = (Vec::new(), || arguments.bad(1, "data string too short"));
    for field in fields {
        at = field.start(at);
        let rest = data.get(at..).ok_or_else(too_short)?;
        let size = match (field.kind, field.size) {
            (Kind::String, _) => memchr::memchr(0, rest)
                .ok_or_else(|| arguments.error("unfinished string in data"))?,
            (Kind::Chars, 0) => match values.pop() {
                Some(Value::Number(size)) => size as i64 as usize,
                _ => return Err(arguments.error("format 'c0' needs a previous size")),
            },
            (_, size) => size,
        };
        let bytes = rest.get(..size).ok_or_else(too_short)?;
        at += size + usize::from(field.kind == Kind::String);
        match field.kind {
            Kind::Padding => {}
            Kind::Chars | Kind::String => values.push(Value::String(bytes)),
            _ => values.push(Value::Number(read_number(&field, bytes))),
        }
    }
    values.push(Value::Number(at as f64 + 1.0));
    values.into_iter().try_for_each(|value| arguments.stack.push(value))
}

fn read_number(field: &Field, bytes: &[u8]) -> f64 {
    let mut bytes = bytes.to_vec();
    field.order(&mut bytes);
    let is_negative = field.kind == Kind::Signed && bytes.last().is_some_and(|&top| top >= 0x80);
    let padding = if is_negative { 0xff } else { 0 };
    let bits =
        u64::from_le_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(padding)));
    match (field.kind, field.size) {
        (Kind::Float, 4) => f32::from_bits(bits as u32).into(),
        (Kind::Float, _) => f64::from_bits(bits),
        (Kind::Signed, _) => bits.cast_signed() as f64,
        _ => bits as f64,
    }
}

fn size(arguments: &Arguments) -> Result<usize> {
    fields(arguments)?.iter().try_fold(0, |total, field| match (field.kind, field.size) {
        (Kind::String, _) => Err(arguments.bad(0, "option 's' has no fixed size")),
        (Kind::Chars, 0) => Err(arguments.bad(0, "option 'c0' has no fixed size")),
        (_, size) => Ok(field.start(total) + size),
    })
}
