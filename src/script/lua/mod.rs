//! A safe face on Lua's C interface. No other part of scripting has `unsafe` in it.
//!
//! Lua raises an error by jumping up the C stack, which must not pass a Rust frame that has anything
//! to drop. So Rust makes only calls that cannot raise: raw table access, with room on the stack,
//! while no allocation is refused. A Rust function *returns* its error, which is raised once it has
//! left. General bindings guard each call instead, and that costs more than most of the calls.

mod callback;
mod memory;
mod stack;
mod table;

pub use callback::{Arguments, Place};
pub use stack::{Push, Stack, Value};
pub use table::{Table, TableMut};

use callback::Callback;
use memory::Memory;
use mlua_sys as ffi;
use std::cell::RefCell;
use std::ffi::{CStr, c_int};
use std::rc::Rc;

/// Lua makes these where nothing would catch a refused allocation, and that ends the process. It
/// allocates nothing for a string that exists.
const UNGUARDED_MESSAGES: [&CStr; 3] =
    [c"C stack overflow", c"cannot resume non-suspended coroutine", c"error in error handling"];

#[derive(Debug)]
pub enum Error {
    /// Scripts see it as a string.
    Text(String),
    /// An error reply, which they see as a table.
    Reply(String),
}

pub type Result<T = ()> = std::result::Result<T, Error>;

/// What Lua's calls into Rust need. It stays where it is until the state has been closed.
struct Shared {
    memory: Memory,
    poll: fn() -> Result,
    #[expect(clippy::vec_box, reason = "Lua holds a pointer to each")]
    callbacks: RefCell<Vec<Box<Callback>>>,
}

pub struct Lua {
    state: *mut ffi::lua_State,
    shared: Rc<Shared>,
}

/// A value that Lua keeps for as long as this lives.
pub struct Kept {
    lua: Rc<Lua>,
    key: c_int,
}

impl Lua {
    /// A state with the libraries `_G`, `coroutine`, `math`, `os`, `string` and `table`. It calls
    /// `poll` after every so many instructions.
    pub fn new(poll: fn() -> Result, instructions: u32) -> Rc<Self> {
        let shared = Rc::new(Shared { memory: Memory::new(), poll, callbacks: RefCell::default() });
        let libraries: [ffi::lua_CFunction; _] = [
            ffi::luaopen_base,
            ffi::luaopen_math,
            ffi::luaopen_os,
            ffi::luaopen_string,
            ffi::luaopen_table,
        ];
        // SAFETY: `shared` outlives the state, and opening a library fails only for lack of memory.
        unsafe {
            let state = ffi::lua_newstate(memory::allocate, Rc::as_ptr(&shared).cast_mut().cast());
            for open in libraries {
                ffi::lua_pushcfunction(state, open);
                ffi::lua_call(state, 0, 0);
            }
            for message in UNGUARDED_MESSAGES {
                ffi::lua_pushliteral(state, message);
                ffi::luaL_ref(state, ffi::LUA_REGISTRYINDEX);
            }
            ffi::lua_sethook(
                state,
                Some(callback::hook),
                ffi::LUA_MASKCOUNT,
                instructions as c_int,
            );
            Rc::new(Self { state, shared })
        }
    }

    fn stack(&self) -> Stack<'_> {
        Stack { state: self.state, shared: &self.shared, assured: 0 }
    }

    pub fn used_bytes(&self) -> usize {
        self.shared.memory.used.get()
    }

    /// Past this much, scripts fail.
    pub fn set_limit(&self, bytes: usize) {
        self.shared.memory.limit.set(bytes);
    }

    pub fn collect_garbage(&self) {
        // SAFETY: only a finalizer could raise, and there is no userdata to have one.
        unsafe { ffi::lua_gc(self.state, ffi::LUA_GCCOLLECT, 0) };
    }

    /// Keeps the value that `push` makes.
    pub fn keep(self: &Rc<Self>, push: impl FnOnce(Stack) -> Result) -> Result<Kept> {
        self.stack().scope(|stack| {
            stack.push_exactly(1, || push(stack))?;
            // SAFETY: it takes the value that has just been pushed.
            let key = unsafe { ffi::luaL_ref(self.state, ffi::LUA_REGISTRYINDEX) };
            Ok(Kept { lua: self.clone(), key })
        })
    }

    pub fn own_globals(self: &Rc<Self>) -> Result<Kept> {
        self.keep(|_| {
            // SAFETY: `keep` has made room.
            unsafe { ffi::lua_pushvalue(self.state, ffi::LUA_GLOBALSINDEX) };
            Ok(())
        })
    }

    /// Makes a function of source text. Its globals are `environment`, or else Lua's own.
    pub fn compile(
        self: &Rc<Self>,
        source: &[u8],
        name: &CStr,
        environment: Option<&Kept>,
    ) -> Result<Kept> {
        // Bytecode can break out of any sandbox.
        if source.starts_with(&ffi::LUA_SIGNATURE[..1]) {
            return Err(Error::Text("attempt to load a binary chunk (mode is 'text')".into()));
        }
        self.keep(|stack| {
            // SAFETY: the call catches its own errors, and pushes the function or a message.
            let status = self.shared.memory.enforced(|| unsafe {
                ffi::luaL_loadbuffer(
                    self.state,
                    source.as_ptr().cast(),
                    source.len(),
                    name.as_ptr(),
                )
            });
            if status != ffi::LUA_OK {
                return Err(stack.error_on_top());
            }
            if let Some(environment) = environment {
                environment.push_table(stack)?;
                // SAFETY: a table is on top of the function.
                unsafe { ffi::lua_setfenv(self.state, -2) };
            }
            Ok(())
        })
    }
}

impl Drop for Lua {
    fn drop(&mut self) {
        // SAFETY: whatever uses the state holds a share in `self`.
        unsafe { ffi::lua_close(self.state) };
    }
}

impl Kept {
    /// Calls a function with no arguments, and shows `returned` its first result. `handler` is called
    /// with an error where that is raised, unless it is for lack of memory or stack.
    #[inline]
    pub fn call<T>(&self, handler: &Self, returned: impl FnOnce(Value) -> Result<T>) -> Result<T> {
        self.lua.stack().scope(|stack| {
            stack.push((handler, self))?;
            // SAFETY: the handler is under the function, and the call catches every error.
            let call = || unsafe { ffi::lua_pcall(stack.state, 0, 1, -2) };
            match self.lua.shared.memory.enforced(call) {
                // SAFETY: the result stays on the stack until the end of this scope.
                ffi::LUA_OK => returned(unsafe { stack.view(stack.top()) }),
                _ => Err(stack.error_on_top()),
            }
        })
    }

    /// Changes a table.
    #[inline]
    pub fn edit(&self, change: impl FnOnce(&mut TableMut) -> Result) -> Result {
        self.lua.stack().scope(|stack| {
            self.push_table(stack)?;
            // SAFETY: the table stays on the stack until the end of this scope.
            change(&mut unsafe { TableMut::on_top(stack) })
        })
    }

    #[inline]
    fn push_table(&self, stack: Stack) -> Result {
        stack.push(self)?;
        // SAFETY: there is a value on top.
        assert_eq!(unsafe { ffi::lua_type(stack.state, -1) }, ffi::LUA_TTABLE);
        Ok(())
    }
}

impl Push for &Kept {
    #[inline]
    fn push_on(self, stack: Stack) -> Result {
        stack.make_room()?;
        // SAFETY: there is room, and a raw read cannot fail.
        unsafe { ffi::lua_rawgeti_(stack.state, ffi::LUA_REGISTRYINDEX, self.key) };
        Ok(())
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if self.lua.stack().make_room().is_ok() {
            // SAFETY: there is room, and the key is this value's alone.
            unsafe { ffi::luaL_unref(self.lua.state, ffi::LUA_REGISTRYINDEX, self.key) };
        }
    }
}
