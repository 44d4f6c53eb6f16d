//! Between replies and Lua's values, by Redis's rules.

use super::lua::{Error, Result, Stack, Table, Value};
use super::{failure, run};
use crate::resp::{Protocol, Token, Writer};

const MAX_DEPTH: usize = 1000;

/// What a script has returned.
pub fn write_reply(value: Value, reply: &mut Writer) -> Result {
    Encoder { start: reply.len(), reply }.value(value, 0)
}

struct Encoder<'a> {
    reply: &'a mut Writer,
    start: usize,
}

impl Encoder<'_> {
    fn value(&mut self, value: Value, depth: usize) -> Result {
        let reply = &mut *self.reply;
        match value {
            Value::String(text) => reply.bulk(text),
            Value::Number(number) => reply.integer(truncated(number)),
            Value::Boolean(truth) => match run::with(|run, _| run.protocol) {
                Protocol::Resp2 => reply.integer_or_null(truth.then_some(1)),
                Protocol::Resp3 => reply.boolean(truth),
            },
            Value::Table(_) if depth > MAX_DEPTH => {
                return Err(failure::refusal("ERR reached lua stack limit"));
            }
            Value::Table(table) => self.table(table, depth + 1)?,
            _ => reply.null(),
        }
        if depth > 0 { run::check_output(self.reply.len() - self.start) } else { Ok(()) }
    }

    fn table(&mut self, table: Table, depth: usize) -> Result {
        const TAGS: [&str; 7] =
            ["err", "ok", "double", "big_number", "verbatim_string", "map", "set"];
        // One look at each key of a short array is quicker than looking for each tag.
        let guess = table.len();
        if guess > TAGS.len() || !table.all(|key, _| Ok(matches!(key, Value::Number(_))))? {
            for tag in TAGS {
                if table.field(tag, |value| self.tagged(tag, value, depth))? {
                    return Ok(());
                }
            }
        }
        let (array, mut len) = (self.reply.open_array(guess), 0);
        while table.item(len + 1, |item| match item {
            Value::Nil => Ok(false),
            _ => self.value(item, depth).map(|()| true),
        })? {
            len += 1;
        }
        self.reply.close(array, len);
        Ok(())
    }

    /// Writes a table like `{ok = "OK"}`. Returns whether it is one.
    fn tagged(&mut self, tag: &str, value: Value, depth: usize) -> Result<bool> {
        match (value, tag) {
            (Value::String(text), "err") => self.reply.error(text),
            (Value::String(text), "ok") => self.reply.simple(text),
            (Value::Number(number), "double") => self.reply.double(number),
            (Value::String(digits), "big_number") => self.reply.big_number(digits),
            (Value::Table(parts), "verbatim_string") => {
                return parts.field("format", |format| {
                    parts.field("string", |text| Ok(self.verbatim(format, text)))
                });
            }
            // They are counted as they are written, since a weak table can lose entries meanwhile.
            (Value::Table(map), "map") => {
                let (open, mut pairs) = (self.reply.open_pairs(0), 0);
                map.for_each(|key, value| {
                    pairs += 1;
                    self.value(key, depth).and_then(|()| self.value(value, depth))
                })?;
                self.reply.close(open, if self.reply.is_resp3() { pairs } else { 2 * pairs });
            }
            (Value::Table(set), "set") => {
                let (open, mut members) = (self.reply.open_set(), 0);
                set.for_each(|member, _| {
                    members += 1;
                    self.value(member, depth)
                })?;
                self.reply.close(open, members);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn verbatim(&mut self, format: Value, text: Value) -> bool {
        let (Value::String(format), Value::String(text)) = (format, text) else { return false };
        self.reply
            .verbatim_as(std::array::from_fn(|at| format.get(at).copied().unwrap_or(b' ')), text);
        true
    }
}

/// As x86 does it: what does not fit becomes the lowest integer.
fn truncated(number: f64) -> i64 {
    if number.abs() < -(i64::MIN as f64) { number as i64 } else { i64::MIN }
}

/// Pushes one of the broker's own replies, from the front of `input`.
pub fn push_reply(stack: Stack, input: &mut &[u8]) -> Result {
    match Token::read(input).ok_or_else(|| Error::Text("a reply cannot be read".into()))? {
        Token::Status(text) => stack.push_tagged("ok", || stack.push(text)),
        Token::Error(text) => stack.push_tagged("err", || stack.push(text)),
        Token::Double(number) => stack.push_tagged("double", || stack.push(number)),
        Token::Integer(number) => stack.push(number as f64),
        Token::Null(Protocol::Resp2) => stack.push(false),
        Token::Null(Protocol::Resp3) => stack.push(Value::Nil),
        Token::Bulk(text) => stack.push(text),
        Token::Verbatim { format, text } => stack.push_tagged("verbatim_string", || {
            stack.push_table(0, 2, |parts| {
                parts.set("format", format).and(parts.set("string", text))
            })
        }),
        Token::Map(len) => push_pairs(stack, "map", len, || {
            push_reply(stack, input).and_then(|()| push_reply(stack, input))
        }),
        Token::Set(len) => push_pairs(stack, "set", len, || {
            push_reply(stack, input).and_then(|()| stack.push(true))
        }),
        Token::Array(len) => stack.push_table(len, 0, |array| {
            (0..len).try_for_each(|_| array.append_with(|| push_reply(stack, input)))
        }),
    }
}

fn push_pairs(
    stack: Stack,
    tag: &str,
    len: usize,
    mut push_pair: impl FnMut() -> Result,
) -> Result {
    stack.push_tagged(tag, || {
        stack.push_table(0, len, |table| (0..len).try_for_each(|_| table.set_with(&mut push_pair)))
    })
}
