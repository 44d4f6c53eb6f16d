//! `cmsgpack`: Lua's values as MessagePack.

use crate::script::lua::{Arguments, Error, Result, Table, TableMut, Value};
use crate::script::run;
use rmp::encode::{self, ByteBuf};
use rmp::{Marker, decode};

/// Deeper tables are packed as nil, which also ends a cycle.
const MAX_PACKED_DEPTH: usize = 16;
const MAX_UNPACKED_DEPTH: usize = 1000;

pub fn fill(cmsgpack: &mut TableMut) -> Result {
    cmsgpack.add("pack", |arguments| {
        if arguments.len() == 0 {
            return Err(arguments.bad(usize::MAX, "MessagePack pack needs input."));
        }
        let mut out = ByteBuf::with_capacity(256);
        arguments.iter().try_for_each(|value| pack(&mut out, value, 0)).map(|()| out.into_vec())
    })?;
    cmsgpack.add("unpack", |arguments| unpack_some(arguments, 0, 0))?;
    cmsgpack
        .add("unpack_one", |arguments| unpack_some(arguments, 1, arguments.integer_or(1, 0)?))?;
    cmsgpack.add("unpack_limit", |arguments| {
        unpack_some(arguments, arguments.integer(1)?, arguments.integer_or(2, 0)?)
    })
}

/// Writing to a `ByteBuf` cannot fail.
fn pack(out: &mut ByteBuf, value: Value, depth: usize) -> Result {
    match value {
        Value::Number(number)
            if number == (number as i64) as f64 && number < -(i64::MIN as f64) =>
        {
            _ = encode::write_sint(out, number as i64)
        }
        Value::Number(number) if f64::from(number as f32) == number => {
            _ = encode::write_f32(out, number as f32)
        }
        Value::Number(number) => _ = encode::write_f64(out, number),
        Value::Boolean(truth) => _ = encode::write_bool(out, truth),
        Value::String(text) => {
            _ = encode::write_str_len(
                out,
                text.len().try_into().map_err(|_| Error::out_of_memory())?,
            );
            out.as_mut_vec().extend_from_slice(text);
        }
        Value::Table(table) if depth < MAX_PACKED_DEPTH => pack_table(out, table, depth + 1)?,
        _ => _ = encode::write_nil(out),
    }
    run::check_output(out.as_slice().len())
}

/// A table is an array if its keys are the numbers from one, with no gaps.
fn pack_table(out: &mut ByteBuf, table: Table, depth: usize) -> Result {
    if let Some((len, _)) = table.numbering()?.filter(|(highest, count)| highest == count) {
        _ = encode::write_array_len(out, len as u32);
        return (1..=len).try_for_each(|index| table.item(index, |item| pack(out, item, depth)));
    }
    _ = encode::write_map_len(out, table.count()? as u32);
    table.for_each(|key, value| pack(out, key, depth).and_then(|()| pack(out, value, depth)))
}

/// Unless it is asked for everything, the values follow the offset of the next, or -1 at the end.
fn unpack_some(arguments: &Arguments, limit: i64, offset: i64) -> Result {
    let packed = arguments.string(0)?;
    let len = packed.len();
    if offset < 0 || limit < 0 {
        return Err(arguments.error(format_args!(
            "Invalid request to unpack with offset of {offset} and limit of {len}."
        )));
    }
    let beyond =
        || arguments.error(format_args!("Start offset {offset} greater than input length {len}."));
    let mut rest = packed.get(offset as usize..).ok_or_else(beyond)?;
    let mut push_values = |mut wanted: i64| {
        while wanted > 0 && !rest.is_empty() {
            unpack(arguments, &mut rest, 0)?;
            wanted -= 1;
        }
        Ok(if rest.is_empty() { -1.0 } else { (len - rest.len()) as f64 })
    };
    if limit == 0 && offset == 0 {
        push_values(i64::MAX).map(drop)
    } else {
        arguments.stack.push_ahead(|| push_values(limit))
    }
}

/// Tables get no room ahead of need: the input's word is not to be trusted, and it would change what
/// `#` and `pairs` give from what they give on Redis.
fn unpack(arguments: &Arguments, input: &mut &[u8], depth: usize) -> Result {
    let (stack, missing) = (arguments.stack, || arguments.error("Missing bytes in input."));
    if depth > MAX_UNPACKED_DEPTH {
        return Err(arguments.error("stack overflow (in function mp_decode_to_lua_array)"));
    }
    let number = |read: Option<f64>| stack.push(read.ok_or_else(missing)?);
    match Marker::from_u8(*input.first().ok_or_else(missing)?) {
        Marker::Null => {
            stack.push(decode::read_nil(input).map(|()| Value::Nil).map_err(|_| missing())?)
        }
        Marker::True | Marker::False => {
            stack.push(decode::read_bool(input).map_err(|_| missing())?)
        }
        Marker::F32 => number(decode::read_f32(input).ok().map(f64::from)),
        Marker::F64 => number(decode::read_f64(input).ok()),
        Marker::FixPos(_)
        | Marker::U8
        | Marker::U16
        | Marker::U32
        | Marker::U64
        | Marker::FixNeg(_)
        | Marker::I8
        | Marker::I16
        | Marker::I32
        | Marker::I64 => number(decode::read_int(input).ok()),
        Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            let text =
                decode::read_str_len(input).ok().and_then(|len| input.split_off(..len as usize));
            stack.push(text.ok_or_else(missing)?)
        }
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
            let len = decode::read_array_len(input).map_err(|_| missing())? as usize;
            stack.push_table(0, 0, |array| {
                (0..len).try_for_each(|_| array.append_with(|| unpack(arguments, input, depth + 1)))
            })
        }
        Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
            let len = decode::read_map_len(input).map_err(|_| missing())?;
            let mut pair = || (0..2).try_for_each(|_| unpack(arguments, input, depth + 1));

            stack.push_table(0, 0, |map| (0..len).try_for_each(|_| map.set_with(&mut pair)))
        }
        _ => Err(arguments.error("Bad data format in input.")),
    }
}
