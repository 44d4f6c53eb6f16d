//! Builds a Lua state in which a script can reach its libraries and nothing else.

use super::{failure, libraries, run};
use crate::resp::Args;
use mlua::{
    Function, HookTriggers, Lua, LuaOptions, LuaString, RegistryKey, StdLib, Table, Value, VmState,
};

const INSTRUCTIONS_PER_POLL: u32 = 100_000;

pub struct Sandbox {
    /// What a script has for its globals.
    pub environment: Table,
    /// Takes a script, KEYS and ARGV. Returns whether it returned, and with what.
    runner: Function,
    forget: Function,
}

pub fn build() -> mlua::Result<(Lua, Sandbox)> {
    let standard = StdLib::STRING | StdLib::TABLE | StdLib::MATH | StdLib::OS;
    let lua = Lua::new_with(standard, LuaOptions::default())?;
    libraries::install(&lua)?;
    let helpers = (
        lua.create_function(failure::describe)?,
        lua.create_function(failure::report)?,
        lua.create_function(|_, ()| run::poll())?,
    );
    let (environment, runner, forget) =
        lua.load(include_str!("sandbox.lua")).set_name("=sandbox").call(helpers)?;
    lua.set_named_registry_value("_LOADED", lua.create_table()?)?;
    let triggers = HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_POLL);
    lua.set_global_hook(triggers, |_, _| run::poll().and(Ok(VmState::Continue)))?;
    Ok((lua, Sandbox { environment, runner, forget }))
}

impl Sandbox {
    #[inline]
    pub fn call(
        &self,
        lua: &Lua,
        script: &RegistryKey,
        keys: Args,
        arguments: Args,
    ) -> mlua::Result<(bool, Value)> {
        let table = |words: Args| lua.create_sequence_from(words.iter().map(LuaString::wrap));
        let (keys, arguments) = run::unguarded(lua, |_| Ok((table(keys)?, table(arguments)?)))?;
        self.runner.call((script, keys, arguments))
    }

    /// Lets go of the last KEYS and ARGV.
    pub fn forget_arguments(&self) -> mlua::Result<()> {
        self.forget.call(())
    }
}
