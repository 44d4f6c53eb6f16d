//! Between replies and Lua's values, by Redis's rules.

use super::{failure, run};
use crate::resp::{Protocol, Token, Writer};
use mlua::{Error, IntoLua, Lua, LuaString, Result, Table, Value};

const MAX_DEPTH: usize = 1000;

/// What a script has returned.
pub fn write_reply(value: &Value, reply: &mut Writer) -> Result<()> {
    Encoder { start: reply.len(), reply }.value(value, 0)
}

struct Encoder<'a> {
    reply: &'a mut Writer,
    start: usize,
}

impl Encoder<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        let reply = &mut *self.reply;
        match *value {
            Value::String(ref text) => reply.bulk(text.as_bytes()),
            Value::Integer(number) => reply.integer(truncated(number as f64)),
            Value::Number(number) => reply.integer(truncated(number)),
            Value::Boolean(truth) => match run::with(|run, _| run.protocol) {
                Protocol::Resp2 => reply.integer_or_null(truth.then_some(1)),
                Protocol::Resp3 => reply.boolean(truth),
            },
            Value::Table(_) if depth > MAX_DEPTH => {
                return Err(failure::refusal("ERR reached lua stack limit"));
            }
            Value::Table(ref table) => self.table(table, depth + 1)?,
            _ => reply.null(),
        }
        if depth > 0 { run::check_output(self.reply.len() - self.start) } else { Ok(()) }
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<()> {
        if self.tagged(table, depth)? {
            return Ok(());
        }
        let (array, mut len) = (self.reply.open_array(table.raw_len()), 0);
        for item in table.sequence_values() {
            self.value(&item?, depth)?;
            len += 1;
        }
        self.reply.close(array, len);
        Ok(())
    }

    /// Writes a table like `{ok = "OK"}`. Returns whether it is one.
    fn tagged(&mut self, table: &Table, depth: usize) -> Result<bool> {
        // Nearly every table is a plain array, and one walk tells that sooner than seven lookups.
        let mut has_names = false;
        table.for_each(|key: Value, _: Ignored| {
            has_names |= key.is_string();
            Ok(())
        })?;
        if !has_names {
            return Ok(false);
        }
        let field = |name| table.raw_get::<Value>(name);
        if let Value::String(text) = field("err")? {
            self.reply.error(text.as_bytes());
        } else if let Value::String(text) = field("ok")? {
            self.reply.simple(text.as_bytes());
        } else if let Some(number) = super::libraries::number(&field("double")?) {
            self.reply.double(number);
        } else if let Value::String(digits) = field("big_number")? {
            self.reply.big_number(&digits.as_bytes());
        } else if let Value::Table(inner) = field("verbatim_string")?
            && let (Value::String(format), Value::String(text)) =
                (inner.raw_get("format")?, inner.raw_get("string")?)
        {
            let format =
                std::array::from_fn(|at| format.as_bytes().get(at).copied().unwrap_or(b' '));
            self.reply.verbatim_as(format, &text.as_bytes());
        } else if let Value::Table(map) = field("map")? {
            self.reply.map(map.pairs::<Ignored, Ignored>().count());
            for pair in map.pairs() {
                <[Value; 2]>::from(pair?).iter().try_for_each(|value| self.value(value, depth))?;
            }
        } else if let Value::Table(set) = field("set")? {
            self.reply.set(set.pairs::<Ignored, Ignored>().count());
            set.pairs::<Value, Ignored>().try_for_each(|pair| self.value(&pair?.0, depth))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

pub type Ignored = bool;

/// As x86 does it: what does not fit becomes the lowest integer.
pub fn truncated(number: f64) -> i64 {
    if number.abs() < -(i64::MIN as f64) { number as i64 } else { i64::MIN }
}

/// Reads one of the broker's own replies from the front of `input`.
pub fn read_reply(lua: &Lua, input: &mut &[u8]) -> Result<Value> {
    let tagged = |tag, value| lua.create_table_from([(tag, value)]).map(Value::Table);
    let string = |bytes| LuaString::wrap(bytes).into_lua(lua);
    match Token::read(input).ok_or_else(|| Error::runtime("a reply cannot be read"))? {
        Token::Status(text) => tagged("ok", string(text)?),
        Token::Error(text) => tagged("err", string(text)?),
        Token::Double(number) => tagged("double", Value::Number(number)),
        Token::Integer(number) => Ok(Value::Number(number as f64)),
        Token::Null(Protocol::Resp2) => Ok(Value::Boolean(false)),
        Token::Null(Protocol::Resp3) => Ok(Value::Nil),
        Token::Bulk(text) => string(text),
        Token::Verbatim { format, text } => {
            let parts = [("format", string(format)?), ("string", string(text)?)];
            tagged("verbatim_string", Value::Table(lua.create_table_from(parts)?))
        }
        token @ (Token::Map(len) | Token::Set(len)) => {
            let (table, is_map) =
                (lua.create_table_with_capacity(0, len)?, token == Token::Map(len));
            for _ in 0..len {
                let key = read_reply(lua, input)?;
                table.raw_set(
                    key,
                    if is_map { read_reply(lua, input)? } else { Value::Boolean(true) },
                )?;
            }
            tagged(if is_map { "map" } else { "set" }, Value::Table(table))
        }
        Token::Array(len) => lua
            .create_sequence_from((0..len).map(|_| Item(read_reply(lua, input))))
            .map(Value::Table),
    }
}

/// Lets an array be built in one go from items that may fail.
struct Item(Result<Value>);

impl IntoLua for Item {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        self.0
    }
}
