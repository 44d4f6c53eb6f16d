//! `bit`: operations on the low 32 bits of numbers.

use crate::script::lua::{Arguments, Result, TableMut};

pub fn fill(bit: &mut TableMut) -> Result {
    let mut unary =
        |name, apply: fn(i32) -> i32| bit.add(name, move |arguments| bits(arguments, 0).map(apply));
    unary("tobit", |number| number)?;
    unary("bnot", |number| !number)?;
    unary("bswap", i32::swap_bytes)?;

    let mut folding = |name, apply: fn(i32, i32) -> i32| {
        bit.add(name, move |arguments| {
            (1..arguments.len())
                .try_fold(bits(arguments, 0)?, |all, at| Ok(apply(all, bits(arguments, at)?)))
        })
    };
    folding("band", |a, b| a & b)?;
    folding("bor", |a, b| a | b)?;
    folding("bxor", |a, b| a ^ b)?;

    let mut shifting = |name, apply: fn(i32, u32) -> i32| {
        bit.add(name, move |arguments| {
            Ok(apply(bits(arguments, 0)?, bits(arguments, 1)?.cast_unsigned() % 32))
        })
    };
    shifting("lshift", |number, by| number << by)?;
    shifting("rshift", |number, by| (number.cast_unsigned() >> by).cast_signed())?;
    shifting("arshift", |number, by| number >> by)?;
    shifting("rol", i32::rotate_left)?;
    shifting("ror", i32::rotate_right)?;

    bit.add("tohex", |arguments| {
        let (number, width) =
            (bits(arguments, 0)?, if arguments.len() > 1 { bits(arguments, 1)? } else { 8 });
        let digits = if width < 0 { format!("{number:08X}") } else { format!("{number:08x}") };
        Ok(digits[8 - width.unsigned_abs().min(8) as usize..].to_owned())
    })
}

#[inline]
fn bits(arguments: &Arguments, index: usize) -> Result<i32> {
    /// Adding this rounds a number to an integer, and leaves that in the low bits of the sum.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    Ok((arguments.number(index)? + SHIFT).to_bits() as i32)
}
