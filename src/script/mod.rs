//! Lua 5.1 as Redis's scripts know it. It reaches the broker only through a [`Host`].

mod cache;
mod convert;
mod failure;
mod libraries;
mod run;
mod sandbox;
mod shebang;

pub use cache::{Digest, Origin};
pub use run::Host;
pub use shebang::Mode;

use crate::resp::{Args, Writer};
use cache::Cache;
use mlua::chunk::ChunkMode;
use mlua::{Lua, RegistryKey, Value};
use run::Run;
use sandbox::Sandbox;
use std::cell::RefCell;
use std::rc::Rc;

/// What error messages call a script.
const CHUNK_NAME: &str = "@user_script";

pub struct Script {
    digest: Digest,
    pub mode: Mode,
    function: RegistryKey,
}

/// One Lua state, and the scripts that have been compiled in it. An `Err` is an error reply's text.
pub struct Interpreter {
    lua: Lua,
    sandbox: Sandbox,
    cache: RefCell<Cache<Rc<Script>>>,
    random: RefCell<fastrand::Rng>,
}

impl Interpreter {
    pub fn new(seed: u64) -> Result<Self, String> {
        let (lua, sandbox) = sandbox::build().map_err(|error| format!("ERR {error}"))?;
        Ok(Self {
            lua,
            sandbox,
            cache: RefCell::default(),
            random: fastrand::Rng::with_seed(seed).into(),
        })
    }

    #[inline]
    pub fn find(&self, digest: Digest) -> Option<Rc<Script>> {
        self.cache.borrow_mut().get(digest, Origin::Eval).cloned()
    }

    /// Finds a script in the cache, or compiles and adds it.
    pub fn load(
        &self,
        source: &[u8],
        origin: Origin,
        max_bytes: usize,
    ) -> Result<Rc<Script>, String> {
        let (digest, mut cache) = (Digest::of(source), self.cache.borrow_mut());
        if let Some(script) = cache.get(digest, origin) {
            return Ok(script.clone());
        }
        let (mode, code) = shebang::split(source)?;
        let chunk = self.lua.load(code).set_name(CHUNK_NAME).set_mode(ChunkMode::Text);
        let chunk = chunk.set_environment(self.sandbox.environment.clone());
        let compiled =
            self.limited(max_bytes, || self.lua.create_registry_value(chunk.into_function()?));
        let function = compiled.map_err(|error| {
            format!("ERR Error compiling script (new function): {}", failure::message(&error))
        })?;
        let script = Rc::new(Script { digest, mode, function });
        cache.insert(digest, origin, source.len(), script.clone());
        self.lua.expire_registry_values();
        Ok(script)
    }

    /// Runs a script, and appends its reply. After an `Err`, whatever it has written stays written.
    pub fn run(
        &self,
        script: &Script,
        [keys, arguments]: [Args; 2],
        max_bytes: usize,
        host: &mut dyn Host,
        reply: &mut Writer,
    ) -> Result<(), String> {
        let (lua, sandbox, reply_start) = (&self.lua, &self.sandbox, reply.len());
        let mut random = self.random.borrow_mut();
        let result = self.limited(max_bytes, || {
            Run::new(&mut random, max_bytes).lend(host, || {
                let (has_returned, value) = sandbox.call(lua, &script.function, keys, arguments)?;
                if has_returned {
                    return run::unguarded(lua, |_| convert::write_reply(&value, reply))
                        .and(Ok(None));
                }
                Ok(Some(match value {
                    Value::Table(report) => failure::read_report(&report, script.digest)?,
                    // There was no memory, or no stack, with which to make a report.
                    other => format!("ERR {}", other.to_string()?),
                }))
            })
        });
        let Some(error) = result.unwrap_or_else(|error| Some(failure::reply_text(&error))) else {
            return Ok(());
        };
        reply.bytes.truncate(reply_start);
        Err(error)
    }

    /// Lets Lua grow by `max_bytes` during `work`.
    #[inline]
    fn limited<T>(
        &self,
        max_bytes: usize,
        work: impl FnOnce() -> mlua::Result<T>,
    ) -> mlua::Result<T> {
        const SLACK_BYTES: usize = 8 << 20;
        let before = self.lua.used_memory();
        self.lua.set_memory_limit(before.saturating_add(max_bytes).min(isize::MAX as usize))?;
        let result = work();
        self.lua.set_memory_limit(0)?;
        // Lua collects only while it allocates, so a large script's garbage would outstay it.
        if self.lua.used_memory() > before + before.max(SLACK_BYTES.min(max_bytes / 2)) {
            self.sandbox.forget_arguments()?;
            self.lua.gc_collect()?;
        }
        result
    }

    pub fn script_count(&self) -> usize {
        self.cache.borrow().len()
    }

    pub fn bytes(&self) -> usize {
        self.lua.used_memory()
    }
}

impl Script {
    pub fn digest(&self) -> Digest {
        self.digest
    }
}
