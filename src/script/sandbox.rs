//! Builds a Lua state in which a script can reach its libraries and nothing else.

use super::lua::{Arguments, Error, Kept, Lua, Result, TableMut, Value};
use super::{CHUNK_NAME, failure, libraries, run};
use crate::resp::Args;
use std::rc::Rc;

const INSTRUCTIONS_PER_POLL: u32 = 100_000;

pub struct Sandbox {
    pub lua: Rc<Lua>,
    /// What a script has for its globals. It is empty, and looks them up in the next.
    environment: Kept,
    globals: Kept,
    report: Kept,
}

impl Sandbox {
    pub fn new() -> Result<Self> {
        let lua = Lua::new(run::poll, INSTRUCTIONS_PER_POLL);
        for (library, name) in [(c"_G", c"rawset"), (c"_G", c"setmetatable"), (c"table", c"insert")]
        {
            lua.guard(library, name, refuse_read_only)?;
        }
        for name in [c"match", c"gmatch", c"gsub"] {
            lua.guard(c"string", name, check_pattern)?;
        }
        lua.guard(c"string", c"find", |arguments| match arguments.get(3) {
            None | Some(Value::Nil | Value::Boolean(false)) => check_pattern(arguments),
            Some(_is_plain) => Ok(()),
        })?;
        lua.guard(c"_G", c"unpack", check_bounds)?;

        let table = || lua.keep(|stack| stack.push_table(0, 0, |_| Ok(())));
        let (environment, globals, given) = (table()?, table()?, lua.own_globals()?);
        given.edit(|given| {
            given.set("environment", &environment)?;
            given.set("globals", &globals)?;
            libraries::install(given)
        })?;
        let report = lua.keep(|stack| stack.push_function("report", failure::report))?;
        let builder = lua.compile(include_bytes!("sandbox.lua"), c"=sandbox", None)?;
        builder.call(&report, |_| Ok(()))?;
        Ok(Self { lua, environment, globals, report })
    }

    pub fn compile(&self, source: &[u8]) -> Result<Kept> {
        self.lua.compile(source, CHUNK_NAME, Some(&self.environment))
    }

    /// They stay until they are set again.
    #[inline]
    pub fn set_inputs(&self, [keys, arguments]: [Args; 2]) -> Result {
        let set = |globals: &mut TableMut, name: &str, words: Args| {
            let stack = globals.stack;
            let fill = |table: &mut TableMut| {
                words.iter().try_for_each(|&word| table.append_with(|| stack.push(word)))
            };
            globals
                .set_with(|| stack.push(name).and_then(|()| stack.push_table(words.len(), 0, fill)))
        };
        self.globals.edit(|globals| {
            set(globals, "KEYS", keys).and_then(|()| set(globals, "ARGV", arguments))
        })
    }

    #[inline]
    pub fn call(&self, script: &Kept, returned: impl FnOnce(Value) -> Result) -> Result {
        script.call(&self.report, returned)
    }
}

/// For the functions that write past a metatable.
fn refuse_read_only(arguments: &Arguments) -> Result {
    match arguments.get(0) {
        Some(Value::Table(table)) if table.is_marked("__is_sandbox_guard")? => {
            Err(Error::Text("Attempt to modify a readonly table".into()))
        }
        _ => Ok(()),
    }
}

/// Matching goes one C call deeper for each quantifier and capture.
fn check_pattern(arguments: &Arguments) -> Result {
    const MAX_DEPTH: usize = 200;
    let depth = |pattern: &[u8]| pattern.iter().filter(|byte| b"()*+?-".contains(byte)).count();
    match arguments.as_string(1) {
        Some(pattern) if pattern.len() > MAX_DEPTH && depth(pattern) > MAX_DEPTH => {
            Err(arguments.error("pattern too complex"))
        }
        _ => Ok(()),
    }
}

/// `unpack` subtracts one C integer from another.
fn check_bounds(arguments: &Arguments) -> Result {
    let is_small =
        |index| arguments.as_number(index).is_none_or(|bound| bound.abs() < f64::from(1 << 30));
    if is_small(1) && is_small(2) {
        Ok(())
    } else {
        Err(arguments.error("too many results to unpack"))
    }
}
