//! `cmsgpack`: Lua's values as MessagePack.

use super::{Arguments, Library, number};
use crate::script::convert::Ignored;
use crate::script::run::{self, Limit};
use mlua::{Error, MultiValue, Result, Table, Value};
use rmp::{Marker, decode, encode};

/// Deeper tables are packed as nil, which also ends a cycle.
const MAX_PACKED_DEPTH: usize = 16;
const MAX_UNPACKED_DEPTH: usize = 1000;

pub fn fill(cmsgpack: &Library) -> Result<()> {
    cmsgpack.add("pack", |arguments| {
        if arguments.len() == 0 {
            return Err(arguments.bad(usize::MAX, "MessagePack pack needs input."));
        }
        let mut out = Vec::with_capacity(256);
        run::unguarded(arguments.lua, |_| {
            arguments.values.iter().try_for_each(|value| pack(&mut out, value, 0))?;
            arguments.lua.create_string(out)
        })
    })?;
    cmsgpack.add("unpack", |arguments| unpack_some(arguments, 0, 0))?;
    cmsgpack
        .add("unpack_one", |arguments| unpack_some(arguments, 1, arguments.integer_or(1, 0)?))?;
    cmsgpack.add("unpack_limit", |arguments| {
        unpack_some(arguments, arguments.integer(1)?, arguments.integer_or(2, 0)?)
    })
}

fn pack(out: &mut Vec<u8>, value: &Value, depth: usize) -> Result<()> {
    match (value, number(value)) {
        (_, Some(number)) if number == (number as i64) as f64 && number < -(i64::MIN as f64) => {
            encode::write_sint(out, number as i64).map(drop).map_err(Error::external)?
        }
        (_, Some(number)) if f64::from(number as f32) == number => {
            encode::write_f32(out, number as f32).map_err(Error::external)?
        }
        (_, Some(number)) => encode::write_f64(out, number).map_err(Error::external)?,
        (Value::Boolean(truth), _) => encode::write_bool(out, *truth)?,
        (Value::String(text), _) => {
            let text = text.as_bytes();
            encode::write_str_len(out, text.len().try_into().map_err(Error::external)?)
                .map_err(Error::external)?;
            out.extend_from_slice(&text);
        }
        (Value::Table(table), _) if depth < MAX_PACKED_DEPTH => pack_table(out, table, depth + 1)?,
        _ => encode::write_nil(out)?,
    }
    run::check_output(out.len())
}

/// A table is an array if its keys are the numbers from one, with no gaps.
fn pack_table(out: &mut Vec<u8>, table: &Table, depth: usize) -> Result<()> {
    let (mut highest, mut count) = (Some(0), 0);
    table.for_each(|key: Value, _: Ignored| {
        let index = key.as_u32().filter(|&index| index > 0);
        (highest, count) = (highest.zip(index).map(|(a, b)| a.max(b)), count + 1);
        Ok(())
    })?;
    if highest == Some(count) {
        encode::write_array_len(out, count).map_err(Error::external)?;
        return table.sequence_values().try_for_each(|item| pack(out, &item?, depth));
    }
    encode::write_map_len(out, count).map_err(Error::external)?;
    table.for_each(|key, value| pack(out, &key, depth).and_then(|()| pack(out, &value, depth)))
}

/// Unless it is asked for everything, the values follow the offset of the next, or -1 at the end.
fn unpack_some(arguments: &Arguments, limit: i64, offset: i64) -> Result<MultiValue> {
    let packed = arguments.string(0)?.as_bytes();
    let len = packed.len();
    if offset < 0 || limit < 0 {
        return Err(arguments.error(format_args!(
            "Invalid request to unpack with offset of {offset} and limit of {len}."
        )));
    }
    let beyond =
        || arguments.error(format_args!("Start offset {offset} greater than input length {len}."));
    let (mut rest, mut values) =
        (packed.get(offset as usize..).ok_or_else(beyond)?, MultiValue::new());
    let wants_all = limit == 0 && offset == 0;
    while !rest.is_empty() && (wants_all || (values.len() as i64) < limit) {
        values.push_back(run::unguarded(arguments.lua, |limit| {
            unpack(arguments, &mut rest, 0, limit)
        })?);
        run::check_output(values.len() * size_of::<Value>())?;
    }
    if !wants_all {
        values.push_front(Value::Integer(if rest.is_empty() {
            -1
        } else {
            (len - rest.len()) as i64
        }));
    }
    Ok(values)
}

fn unpack(arguments: &Arguments, input: &mut &[u8], depth: usize, limit: Limit) -> Result<Value> {
    let (lua, missing) = (arguments.lua, || arguments.error("Missing bytes in input."));
    if depth > MAX_UNPACKED_DEPTH {
        return Err(arguments.error("stack overflow (in function mp_decode_to_lua_array)"));
    }
    limit.check(lua)?;
    let number = |read: Option<f64>| read.map(Value::Number).ok_or_else(missing);
    match Marker::from_u8(*input.first().ok_or_else(missing)?) {
        Marker::Null => decode::read_nil(input).map(|()| Value::Nil).map_err(|_| missing()),
        Marker::True | Marker::False => {
            decode::read_bool(input).map(Value::Boolean).map_err(|_| missing())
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
            lua.create_string(text.ok_or_else(missing)?).map(Value::String)
        }
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
            let table = lua.create_table()?;
            for index in 1..=decode::read_array_len(input).map_err(|_| missing())? {
                table.raw_set(index, unpack(arguments, input, depth + 1, limit)?)?;
            }
            Ok(Value::Table(table))
        }
        Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
            let table = lua.create_table()?;
            for _ in 0..decode::read_map_len(input).map_err(|_| missing())? {
                let key = unpack(arguments, input, depth + 1, limit)?;
                if key.is_nil() || key.as_number().is_some_and(f64::is_nan) {
                    return Err(Error::runtime(format!(
                        "table index is {}",
                        if key.is_nil() { "nil" } else { "NaN" }
                    )));
                }
                table.raw_set(key, unpack(arguments, input, depth + 1, limit)?)?;
            }
            Ok(Value::Table(table))
        }
        _ => Err(arguments.error("Bad data format in input.")),
    }
}
