//! `cjson`: its settings, and which JSON a Lua value becomes.

use super::arguments::type_name;
use super::{Arguments, Library, json_parser, number};
use crate::script::convert::Ignored;
use crate::script::run;
use mlua::{MultiValue, Result, Table, Value};
use std::io::Write;

/// Both ways go one call deeper for each level, so the settings cannot raise it.
const MAX_DEPTH: i64 = 1000;
/// Marks, in its metatable, a table that is an array even when it is empty.
pub const ARRAY_MARK: &str = "__is_cjson_array";

/// Switches are zero or one.
#[derive(Clone, Copy)]
pub struct JsonSettings {
    encode_max_depth: i64,
    pub decode_max_depth: i64,
    precision: i64,
    keeps_buffer: i64,
    /// Two stands for `"null"`.
    encodes_invalid_numbers: i64,
    pub decodes_invalid_numbers: i64,
    pub marks_arrays: i64,
    converts_sparse: i64,
    sparse_ratio: i64,
    sparse_safe: i64,
}

impl Default for JsonSettings {
    fn default() -> Self {
        Self {
            encode_max_depth: MAX_DEPTH,
            decode_max_depth: MAX_DEPTH,
            precision: 14,
            keeps_buffer: 1,
            encodes_invalid_numbers: 0,
            decodes_invalid_numbers: 1,
            marks_arrays: 0,
            converts_sparse: 0,
            sparse_ratio: 2,
            sparse_safe: 10,
        }
    }
}

/// Where a setting is, and for a number its least and greatest value.
type Setting = (fn(&mut JsonSettings) -> &mut i64, Option<(i64, i64)>);

const ANY: i64 = i32::MAX as i64;
const SETTERS: [(&str, &[Setting]); 8] = [
    ("encode_max_depth", &[(|all| &mut all.encode_max_depth, Some((1, ANY)))]),
    ("decode_max_depth", &[(|all| &mut all.decode_max_depth, Some((1, ANY)))]),
    ("encode_number_precision", &[(|all| &mut all.precision, Some((1, 14)))]),
    ("encode_keep_buffer", &[(|all| &mut all.keeps_buffer, None)]),
    ("encode_invalid_numbers", &[(|all| &mut all.encodes_invalid_numbers, None)]),
    ("decode_invalid_numbers", &[(|all| &mut all.decodes_invalid_numbers, None)]),
    ("decode_array_with_array_mt", &[(|all| &mut all.marks_arrays, None)]),
    (
        "encode_sparse_array",
        &[
            (|all| &mut all.converts_sparse, None),
            (|all| &mut all.sparse_ratio, Some((0, ANY))),
            (|all| &mut all.sparse_safe, Some((0, ANY))),
        ],
    ),
];

pub fn fill(cjson: &Library) -> Result<()> {
    for (name, settings) in SETTERS {
        cjson.add(name, move |arguments| {
            (0..)
                .zip(settings)
                .map(|(at, setting)| choose(arguments, at, setting))
                .collect::<Result<MultiValue>>()
        })?;
    }
    cjson.add("encode", |arguments| {
        let mut encoder =
            Encoder { arguments, settings: settings(arguments)?, out: Vec::with_capacity(256) };
        run::unguarded(arguments.lua, |_| {
            encoder.value(&arguments.values[0], 0)?;
            arguments.lua.create_string(encoder.out)
        })
    })?;
    cjson.add("decode", |arguments| {
        let settings = settings(arguments)?;
        let text = arguments.string(0)?.as_bytes();
        run::unguarded(arguments.lua, |limit| json_parser::parse(arguments, &text, settings, limit))
    })?;
    cjson.table.set("null", Value::NULL)?;
    cjson.table.set("_NAME", "cjson")?;
    cjson.table.set("_VERSION", "2.1.0")
}

/// Changes a setting if the argument is there, and returns it.
fn choose(arguments: &Arguments, at: usize, &(field, range): &Setting) -> Result<Value> {
    let chosen = match (arguments.values.get(at), range) {
        (None | Some(Value::Nil), _) => None,
        (_, Some((min, max))) => {
            let number = Some(arguments.integer(at)?).filter(|number| (min..=max).contains(number));
            let why =
                || arguments.bad(at, format_args!("expected integer between {min} and {max}"));
            Some(number.ok_or_else(why)?)
        }
        (Some(&Value::Boolean(is_on)), None) => Some(is_on.into()),
        (_, None) => {
            let word = arguments.string(at)?;
            let index = ["off", "on", "null"].iter().position(|name| word == *name);
            let why = || arguments.bad(at, format_args!("invalid option '{}'", word.display()));
            Some(index.ok_or_else(why)? as i64)
        }
    };
    let now = run::with(|run, _| {
        let field = field(&mut run.json);
        *field = chosen.unwrap_or(*field);
        *field
    });
    match (range, now) {
        (Some(_), _) => Ok(Value::Integer(now)),
        (None, 2) => arguments.lua.create_string("null").map(Value::String),
        (None, _) => Ok(Value::Boolean(now == 1)),
    }
}

fn settings(arguments: &Arguments) -> Result<JsonSettings> {
    if arguments.len() != 1 {
        return Err(arguments.bad(0, "expected 1 argument"));
    }
    let all = run::with(|run, _| run.json);
    let [encode_max_depth, decode_max_depth] =
        [all.encode_max_depth, all.decode_max_depth].map(|depth| depth.min(MAX_DEPTH));
    Ok(JsonSettings { encode_max_depth, decode_max_depth, ..all })
}

struct Encoder<'a> {
    arguments: &'a Arguments<'a>,
    settings: JsonSettings,
    out: Vec<u8>,
}

impl Encoder<'_> {
    fn refuse(&self, value: &Value, why: &str) -> mlua::Error {
        self.arguments.error(format_args!("Cannot serialise {}: {why}", type_name(value)))
    }

    fn value(&mut self, value: &Value, depth: i64) -> Result<()> {
        match (value, number(value)) {
            (_, Some(number)) => self.number(number)?,
            (Value::String(text), _) => self.string(&text.as_bytes()),
            (Value::Boolean(truth), _) => write!(self.out, "{truth}")?,
            (Value::Table(_), _) if depth >= self.settings.encode_max_depth => {
                return Err(self
                    .arguments
                    .error(format_args!("Cannot serialise, excessive nesting ({})", depth + 1)));
            }
            (Value::Table(table), _) => match self.array_len(table)? {
                Some(len) => self.array(table, len, depth + 1)?,
                None => self.object(table, depth + 1)?,
            },
            _ if value.is_nil() || value.is_null() => self.out.extend(b"null"),
            _ => return Err(self.refuse(value, "type not supported")),
        }
        run::check_output(self.out.len())
    }

    /// A table is an array if its keys are counting numbers, with not too many gaps.
    fn array_len(&self, table: &Table) -> Result<Option<usize>> {
        let (mut highest, mut count) = (Some(0), 0);
        table.for_each(|key: Value, _: Ignored| {
            let index = key.as_integer().filter(|&index| index > 0);
            (highest, count) = (highest.zip(index).map(|(a, b)| a.max(b)), count + 1);
            Ok(())
        })?;
        let JsonSettings { sparse_ratio: ratio, sparse_safe: safe, converts_sparse, .. } =
            self.settings;
        match highest {
            Some(0) => Ok(table
                .metatable()
                .map(|meta| meta.raw_get(ARRAY_MARK))
                .transpose()?
                .filter(|&is| is)
                .and(Some(0))),
            Some(len) if ratio == 0 || len <= safe.max(count * ratio) => Ok(Some(len as usize)),
            Some(_) if converts_sparse == 0 => {
                Err(self.refuse(&Value::Table(table.clone()), "excessively sparse array"))
            }
            _ => Ok(None),
        }
    }

    fn array(&mut self, table: &Table, len: usize, depth: i64) -> Result<()> {
        self.out.push(b'[');
        for index in 1..=len {
            self.out.extend((index > 1).then_some(b','));
            self.value(&table.raw_get(index)?, depth)?;
        }
        self.out.push(b']');
        Ok(())
    }

    fn object(&mut self, table: &Table, depth: i64) -> Result<()> {
        self.out.push(b'{');
        let start = self.out.len();
        for pair in table.pairs::<Value, Value>() {
            let (key, value) = pair?;
            self.out.extend((self.out.len() > start).then_some(b','));
            match (&key, number(&key)) {
                (Value::String(name), _) => self.string(&name.as_bytes()),
                (_, Some(number)) => {
                    self.out.push(b'"');
                    self.number(number)?;
                    self.out.push(b'"');
                }
                _ => return Err(self.refuse(&key, "table key must be a number or string")),
            }
            self.out.push(b':');
            self.value(&value, depth)?;
        }
        self.out.push(b'}');
        Ok(())
    }

    /// Bytes that are not ASCII pass as they are, whether or not they are UTF-8.
    fn string(&mut self, text: &[u8]) {
        self.out.push(b'"');
        for &byte in text {
            if byte > b'/' && byte != b'\\' && byte != 0x7f {
                self.out.push(byte);
                continue;
            }
            match json_parser::ESCAPES.iter().find(|&&(_, plain)| plain == byte) {
                Some(&(letter, _)) => self.out.extend([b'\\', letter]),
                None if byte.is_ascii_control() => {
                    self.out.extend(format!("\\u{byte:04x}").bytes())
                }
                None => self.out.push(byte),
            }
        }
        self.out.push(b'"');
    }

    /// As C's `%g` spells it.
    fn number(&mut self, number: f64) -> Result<()> {
        let digits = self.settings.precision as usize;
        if number.fract() == 0.0 && number != 0.0 && number.abs() < 10_f64.powi(digits as i32) {
            return Ok(write!(self.out, "{}", number as i64)?);
        }
        // Where the shortest spelling is short enough, rounding would give the same.
        let mut buffer = zmij::Buffer::new();
        let shortest = buffer.format(number);
        if number.fract().abs() > 0.0 && number.abs() >= 1e-4 && shortest.len() <= digits {
            self.out.extend(shortest.bytes());
            return Ok(());
        }
        let scientific = format!("{number:.*e}", digits - 1);
        let Some((mantissa, exponent)) = scientific.split_once('e') else {
            return match self.settings.encodes_invalid_numbers {
                0 => Err(self.refuse(&Value::Number(number), "must not be NaN or Inf")),
                1 => {
                    self.out.extend(scientific.to_lowercase().bytes());
                    Ok(())
                }
                _ => {
                    self.out.extend(b"null");
                    Ok(())
                }
            };
        };
        let trimmed = |text: &str| {
            if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
                .to_owned()
        };
        Ok(match exponent.parse().unwrap_or(0_i64) {
            exponent if (-4..digits as i64).contains(&exponent) => {
                let decimals = (digits as i64 - 1 - exponent) as usize;
                write!(self.out, "{}", trimmed(&format!("{number:.decimals$}")))
            }
            exponent => write!(self.out, "{}e{exponent:+03}", trimmed(mantissa)),
        }?)
    }
}
