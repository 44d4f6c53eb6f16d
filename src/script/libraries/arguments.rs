//! A library function's arguments, checked in the words that Lua's own libraries use.

use crate::script::failure;
use mlua::{Error, Lua, LuaString, MultiValue, Result, Value};
use std::fmt::Display;

pub struct Arguments<'a> {
    pub lua: &'a Lua,
    /// The function's.
    pub name: &'static str,
    pub values: MultiValue,
}

/// Lua 5.1 has one type of number, which the bindings split in two.
pub fn number(value: &Value) -> Option<f64> {
    value.as_number().or(value.as_integer().map(|number| number as f64))
}

pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Integer(_) => "number",
        Value::LightUserData(_) | Value::Error(_) => "userdata",
        other => other.type_name(),
    }
}

/// Indexes count from zero.
impl Arguments<'_> {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// One string can be passed any number of times, so this can be more than Lua holds.
    pub fn string_bytes(&self) -> usize {
        self.values.iter().filter_map(Value::as_string).map(|text| text.as_bytes().len()).sum()
    }

    pub fn error(&self, message: impl Display) -> Error {
        failure::at_caller(self.lua, message)
    }

    pub fn bad(&self, index: usize, why: impl Display) -> Error {
        self.error(format_args!(
            "bad argument #{} to '{}' ({why})",
            index.wrapping_add(1),
            self.name
        ))
    }

    fn expected(&self, index: usize, kind: &str) -> Error {
        let found = self.values.get(index).map_or("no value", type_name);
        self.bad(index, format_args!("{kind} expected, got {found}"))
    }

    pub fn is_given(&self, index: usize) -> bool {
        self.values.get(index).is_some_and(|value| !value.is_nil())
    }

    fn value(&self, index: usize) -> Value {
        self.values.get(index).cloned().unwrap_or_default()
    }

    pub fn number(&self, index: usize) -> Result<f64> {
        if let Some(number) = self.values.get(index).and_then(number) {
            return Ok(number);
        }
        self.lua.coerce_number(self.value(index))?.ok_or_else(|| self.expected(index, "number"))
    }

    pub fn integer(&self, index: usize) -> Result<i64> {
        self.number(index).map(|number| number as i64)
    }

    pub fn integer_or(&self, index: usize, default: i64) -> Result<i64> {
        if self.is_given(index) { self.integer(index) } else { Ok(default) }
    }

    pub fn string(&self, index: usize) -> Result<LuaString> {
        self.lua.coerce_string(self.value(index))?.ok_or_else(|| self.expected(index, "string"))
    }
}
