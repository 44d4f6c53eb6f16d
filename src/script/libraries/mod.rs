//! The libraries that Redis gives scripts beyond Lua's own.

mod arguments;
mod bit;
mod json;
mod json_parser;
mod msgpack;
mod random;
mod redis;
mod structs;

pub use json::JsonSettings;

use super::lua::{Arguments, Push, Result, TableMut};
use super::{failure, run};

/// Adds them to Lua's own globals, from which the sandbox takes them.
pub fn install(globals: &mut TableMut) -> Result {
    type Fill = fn(&mut TableMut) -> Result;
    let libraries: [(&str, Fill); _] = [
        ("redis", redis::fill),
        ("cjson", json::fill),
        ("cmsgpack", msgpack::fill),
        ("bit", bit::fill),
        ("struct", structs::fill),
    ];
    let stack = globals.stack;
    for (name, fill) in libraries {
        globals.set_with(|| stack.push(name).and_then(|()| stack.push_table(0, 0, fill)))?;
    }
    globals.add("describe", failure::describe)?;
    globals.add("poll", |_| run::poll())?;
    random::fill(globals)
}

impl TableMut<'_> {
    fn add<R: Push>(
        &mut self,
        name: &'static str,
        function: impl Fn(&Arguments) -> Result<R> + 'static,
    ) -> Result {
        let stack = self.stack;
        self.set_with(|| stack.push(name).and_then(|()| stack.push_function(name, function)))
    }
}
