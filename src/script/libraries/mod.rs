//! The libraries that Redis gives scripts beyond Lua's own.

mod arguments;
mod bit;
mod json;
mod json_parser;
mod msgpack;
mod random;
mod redis;
mod structs;

pub use arguments::number;
pub use json::JsonSettings;

use arguments::Arguments;
use mlua::{IntoLuaMulti, Lua, MultiValue, Result, Table};

/// Adds them to Lua's own globals, from which the sandbox takes them.
pub fn install(lua: &Lua) -> Result<()> {
    type Fill = fn(&Library) -> Result<()>;
    let libraries: [(&str, Fill); 6] = [
        ("redis", redis::fill),
        ("cjson", json::fill),
        ("cmsgpack", msgpack::fill),
        ("bit", bit::fill),
        ("struct", structs::fill),
        ("math", random::fill),
    ];
    for (name, fill) in libraries {
        let table =
            lua.globals().get::<Option<Table>>(name)?.map_or_else(|| lua.create_table(), Ok)?;
        lua.globals().set(name, &table)?;
        fill(&Library { lua, table })?;
    }
    Ok(())
}

struct Library<'a> {
    lua: &'a Lua,
    table: Table,
}

impl Library<'_> {
    fn add<R: IntoLuaMulti>(
        &self,
        name: &'static str,
        function: impl Fn(&Arguments) -> Result<R> + 'static,
    ) -> Result<()> {
        let call = move |lua: &Lua, values: MultiValue| function(&Arguments { lua, name, values });
        self.table.set(name, self.lua.create_function(call)?)
    }
}
