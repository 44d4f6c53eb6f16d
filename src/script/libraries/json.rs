//! `cjson`: its settings, and which JSON a Lua value becomes.

use super::json_parser;
use crate::script::lua::{Arguments, Error, Result, Table, TableMut, Value};
use crate::script::run;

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

pub fn fill(cjson: &mut TableMut) -> Result {
    for (name, settings) in SETTERS {
        cjson.add(name, move |arguments| {
            (0..)
                .zip(settings)
                .try_for_each(|(at, setting)| arguments.stack.push(choose(arguments, at, setting)?))
        })?;
    }
    cjson.add("encode", |arguments| {
        let mut encoder =
            Encoder { arguments, settings: settings(arguments)?, out: Vec::with_capacity(256) };
        arguments.iter().try_for_each(|value| encoder.value(value, 0)).map(|()| encoder.out)
    })?;
    cjson.add("decode", |arguments| {
        json_parser::push(arguments, settings(arguments)?, arguments.string(0)?)
    })?;
    cjson.set("null", Value::Null)?;
    cjson.set("_NAME", "cjson")?;
    cjson.set("_VERSION", "2.1.0")
}

/// Changes a setting if the argument is there, and returns it.
fn choose(arguments: &Arguments, at: usize, &(field, range): &Setting) -> Result<Value<'static>> {
    let chosen = match (arguments.get(at), range) {
        (None | Some(Value::Nil), _) => None,
        (_, Some((min, max))) => {
            let number = Some(arguments.integer(at)?).filter(|number| (min..=max).contains(number));
            let why =
                || arguments.bad(at, format_args!("expected integer between {min} and {max}"));
            Some(number.ok_or_else(why)?)
        }
        (Some(Value::Boolean(is_on)), None) => Some(is_on.into()),
        (_, None) => {
            let word = arguments.string(at)?;
            let index = ["off", "on", "null"].iter().position(|name| word == name.as_bytes());
            let why = || {
                arguments
                    .bad(at, format_args!("invalid option '{}'", String::from_utf8_lossy(word)))
            };
            Some(index.ok_or_else(why)? as i64)
        }
    };
    let now = run::with(|run, _| {
        let field = field(&mut run.json);
        *field = chosen.unwrap_or(*field);
        *field
    });
    match (range, now) {
        (Some(_), _) => Ok(Value::Number(now as f64)),
        (None, 2) => Ok(Value::String(b"null")),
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
    fn refuse(&self, value: Value, why: &str) -> Error {
        self.arguments.error(format_args!("Cannot serialise {}: {why}", value.type_name()))
    }

    fn value(&mut self, value: Value, depth: i64) -> Result {
        match value {
            Value::Number(number) => self.number(number)?,
            Value::String(text) => self.string(text),
            Value::Boolean(truth) => self.out.extend(if truth { "true" } else { "false" }.bytes()),
            Value::Table(_) if depth >= self.settings.encode_max_depth => {
                return Err(self
                    .arguments
                    .error(format_args!("Cannot serialise, excessive nesting ({})", depth + 1)));
            }
            Value::Table(table) => match self.array_len(table)? {
                Some(len) => self.array(table, len, depth + 1)?,
                None => self.object(table, depth + 1)?,
            },
            Value::Nil | Value::Null => self.out.extend(b"null"),
            Value::Opaque(_) => return Err(self.refuse(value, "type not supported")),
        }
        run::check_output(self.out.len())
    }

    /// A table is an array if its keys are counting numbers, with not too many gaps.
    fn array_len(&self, table: Table) -> Result<Option<usize>> {
        let JsonSettings { sparse_ratio, sparse_safe, converts_sparse, .. } = self.settings;
        let (ratio, safe) = (sparse_ratio as usize, sparse_safe as usize);
        match table.numbering()? {
            Some((0, _)) => Ok(table.is_marked(ARRAY_MARK)?.then_some(0)),
            Some((len, count)) if ratio == 0 || len <= safe.max(count * ratio) => Ok(Some(len)),
            Some(_) if converts_sparse == 0 => {
                Err(self.refuse(Value::Table(table), "excessively sparse array"))
            }
            _ => Ok(None),
        }
    }

    fn array(&mut self, table: Table, len: usize, depth: i64) -> Result {
        self.out.push(b'[');
        for index in 1..=len {
            self.out.extend((index > 1).then_some(b','));
            table.item(index, |item| self.value(item, depth))?;
        }
        self.out.push(b']');
        Ok(())
    }

    fn object(&mut self, table: Table, depth: i64) -> Result {
        self.out.push(b'{');
        let start = self.out.len();
        table.for_each(|key, value| {
            self.out.extend((self.out.len() > start).then_some(b','));
            match key {
                Value::String(name) => self.string(name),
                Value::Number(number) => {
                    self.out.push(b'"');
                    self.number(number)?;
                    self.out.push(b'"');
                }
                _ => return Err(self.refuse(key, "table key must be a number or string")),
            }
            self.out.push(b':');
            self.value(value, depth)
        })?;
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

    fn number(&mut self, number: f64) -> Result {
        match (number.is_finite(), self.settings.encodes_invalid_numbers) {
            (true, _) => spell_general(&mut self.out, number, self.settings.precision as usize),
            (false, 0) => return Err(self.refuse(Value::Number(number), "must not be NaN or Inf")),
            (false, 1) => self.out.extend(number.to_string().to_lowercase().bytes()),
            (false, _) => self.out.extend(b"null"),
        }
        Ok(())
    }
}

/// As C's `%g` spells a finite number.
fn spell_general(out: &mut Vec<u8>, number: f64, digits: usize) {
    let whole = number as i64;
    if whole as f64 == number && whole != 0 && whole.unsigned_abs() < 10_u64.pow(digits as u32) {
        return out.extend(itoa::Buffer::new().format(whole).bytes());
    }
    // Where the shortest spelling is short enough, rounding would give the same.
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format(number);
    if number.fract() != 0.0 && number.abs() >= 1e-4 && shortest.len() <= digits {
        return out.extend(shortest.bytes());
    }
    fn trimmed(text: &str) -> &str {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
    }
    let scientific = format!("{number:.*e}", digits - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse().unwrap_or(0_i64) {
        exponent if (-4..digits as i64).contains(&exponent) => {
            let decimals = (digits as i64 - 1 - exponent) as usize;
            out.extend(trimmed(&format!("{number:.decimals$}")).bytes());
        }
        exponent => out.extend(format!("{}e{exponent:+03}", trimmed(mantissa)).bytes()),
    }
}
