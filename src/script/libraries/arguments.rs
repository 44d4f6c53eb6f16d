//! A library function's arguments, checked in the words that Lua's own libraries use.

use crate::script::failure;
use crate::script::lua::{Arguments, Error, Result, Value};
use std::fmt::Display;

impl<'a> Arguments<'a> {
    pub fn error(&self, message: impl Display) -> Error {
        failure::at_caller(self, message)
    }

    pub fn bad(&self, index: usize, why: impl Display) -> Error {
        self.error(format_args!(
            "bad argument #{} to '{}' ({why})",
            index.wrapping_add(1),
            self.name
        ))
    }

    #[cold]
    fn expected(&self, index: usize, kind: &str) -> Error {
        let found = self.get(index).map_or("no value", Value::type_name);
        self.bad(index, format_args!("{kind} expected, got {found}"))
    }

    #[inline]
    pub fn number(&self, index: usize) -> Result<f64> {
        self.as_number(index).ok_or_else(|| self.expected(index, "number"))
    }

    pub fn integer(&self, index: usize) -> Result<i64> {
        self.number(index).map(|number| number as i64)
    }

    pub fn integer_or(&self, index: usize, default: i64) -> Result<i64> {
        if matches!(self.get(index), None | Some(Value::Nil)) {
            Ok(default)
        } else {
            self.integer(index)
        }
    }

    #[inline]
    pub fn string(&self, index: usize) -> Result<&'a [u8]> {
        self.as_string(index).ok_or_else(|| self.expected(index, "string"))
    }
}
