//! Lua 5.1 as Redis's scripts know it. It reaches the broker only through a [`Host`].

mod cache;
mod convert;
mod failure;
mod libraries;
mod lua;
mod run;
mod sandbox;
mod shebang;

pub use cache::{Digest, Origin};
pub use run::Host;
pub use shebang::Mode;

use crate::resp::{Args, Writer};
use cache::Cache;
use lua::{Error, Kept};
use run::Run;
use sandbox::Sandbox;
use std::cell::RefCell;
use std::ffi::CStr;
use std::rc::Rc;

/// What Lua's error messages call a script.
const CHUNK_NAME: &CStr = c"@user_script";

pub struct Script {
    digest: Digest,
    pub mode: Mode,
    function: Kept,
}

/// One Lua state, and the scripts that have been compiled in it. An `Err` is an error reply's text.
pub struct Interpreter {
    sandbox: Sandbox,
    cache: RefCell<Cache<Rc<Script>>>,
    random: RefCell<fastrand::Rng>,
}

impl Interpreter {
    pub fn new(seed: u64) -> Result<Self, String> {
        Ok(Self {
            sandbox: Sandbox::new().map_err(failure::reply_text)?,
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
        let function = self.limited(max_bytes, || self.sandbox.compile(code)).map_err(|error| {
            let (Error::Text(text) | Error::Reply(text)) = error;
            format!("ERR Error compiling script (new function): {text}")
        })?;
        let script = Rc::new(Script { digest, mode, function });
        cache.insert(digest, origin, source.len(), script.clone());
        Ok(script)
    }

    /// Runs a script, and appends its reply. After an `Err`, whatever it has written stays written.
    pub fn run(
        &self,
        script: &Script,
        inputs: [Args; 2],
        max_bytes: usize,
        host: &mut dyn Host,
        reply: &mut Writer,
    ) -> Result<(), String> {
        let (mut run, reply_start) =
            (Run::new(&mut self.random.borrow_mut(), max_bytes), reply.len());
        let result = self.limited(max_bytes, || {
            self.sandbox.set_inputs(inputs)?;
            run.lend(host, || {
                self.sandbox.call(&script.function, |value| convert::write_reply(value, reply))
            })
        });
        result.map_err(|error| {
            reply.bytes.truncate(reply_start);
            run.report.map_or_else(
                || failure::reply_text(error),
                |report| report.reply_text(script.digest),
            )
        })
    }

    /// Lets Lua grow by `max_bytes` during `work`.
    #[inline]
    fn limited<T>(
        &self,
        max_bytes: usize,
        work: impl FnOnce() -> lua::Result<T>,
    ) -> lua::Result<T> {
        const SLACK_BYTES: usize = 8 << 20;
        let (lua, before) = (&self.sandbox.lua, self.bytes());
        lua.set_limit(before.saturating_add(max_bytes));
        let result = work();
        lua.set_limit(usize::MAX);
        // Lua collects only while it allocates, so a large script's garbage would outstay it.
        if lua.used_bytes() > before + before.max(SLACK_BYTES.min(max_bytes / 2)) {
            self.sandbox.set_inputs([&[], &[]])?;
            lua.collect_garbage();
        }
        result
    }

    pub fn script_count(&self) -> usize {
        self.cache.borrow().len()
    }

    pub fn bytes(&self) -> usize {
        self.sandbox.lua.used_bytes()
    }
}

impl Script {
    pub fn digest(&self) -> Digest {
        self.digest
    }
}
