//! Lua's calls into Rust.

use super::{Error, Lua, Push, Result, Shared, Stack, Value};
use mlua_sys as ffi;
use std::ffi::{CStr, c_int};

type Function = dyn Fn(&Arguments) -> Result;

pub struct Callback {
    shared: *const Shared,
    name: &'static str,
    function: Box<Function>,
    /// One of Lua's own, which takes over the arguments afterwards.
    then: Option<ffi::lua_CFunction>,
}

/// What a function has been called with. Its results are whatever it pushes. Indexes count from zero.
pub struct Arguments<'a> {
    pub stack: Stack<'a>,
    /// The function's.
    pub name: &'static str,
    len: c_int,
}

/// Where a function that is written in Lua has got to.
pub struct Place {
    pub is_in_chunk: bool,
    pub line: usize,
}

impl<'a> Arguments<'a> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    fn slot(&self, index: usize) -> Option<c_int> {
        (index < self.len()).then(|| index as c_int + 1)
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Value<'a>> {
        // SAFETY: the arguments stay on the stack throughout the call.
        self.slot(index).map(|slot| unsafe { self.stack.view(slot) })
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Value<'a>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// A number, or a string that spells one.
    #[inline]
    pub fn as_number(&self, index: usize) -> Option<f64> {
        let (state, slot) = (self.stack.state, self.slot(index)?);
        // SAFETY: neither call changes the argument. What is no number reads as zero.
        unsafe {
            let number = ffi::lua_tonumber(state, slot);
            (number != 0.0 || ffi::lua_isnumber(state, slot) != 0).then_some(number)
        }
    }

    /// A string, or a number, which is a string from now on.
    #[inline]
    pub fn as_string(&self, index: usize) -> Option<&'a [u8]> {
        let slot = self.slot(index)?;
        // SAFETY: its type is checked, and it stays on the stack throughout the call.
        unsafe { (ffi::lua_isstring(self.stack.state, slot) != 0).then(|| self.stack.text(slot)) }
    }

    /// The callers that are written in Lua, innermost first, and whether each is part of `chunk`.
    pub fn callers(&self, chunk: &CStr) -> impl Iterator<Item = Place> {
        let state = self.stack.state;
        // SAFETY: the record is valid as zeros, and the calls fill it in without pushing anything.
        let place = move |level| unsafe {
            let mut record = std::mem::zeroed();
            (ffi::lua_getstack(state, level, &raw mut record) != 0).then(|| {
                ffi::lua_getinfo(state, c"Sl".as_ptr(), &raw mut record);
                let line = record.currentline.try_into().ok()?;
                Some(Place { is_in_chunk: CStr::from_ptr(record.source) == chunk, line })
            })
        };
        (1..).map_while(place).flatten()
    }
}

impl Stack<'_> {
    pub fn push_function<R: Push>(
        self,
        name: &'static str,
        function: impl Fn(&Arguments) -> Result<R> + 'static,
    ) -> Result {
        let function = move |arguments: &Arguments| arguments.stack.push(function(arguments)?);
        self.push_callback(name, Box::new(function), None)
    }

    fn push_callback(
        self,
        name: &'static str,
        function: Box<Function>,
        then: Option<ffi::lua_CFunction>,
    ) -> Result {
        self.make_room()?;
        let mut callbacks = self.shared.callbacks.borrow_mut();
        let callback =
            &**callbacks.push_mut(Box::new(Callback { shared: self.shared, name, function, then }));
        // SAFETY: there is room, and the callback outlives the state.
        unsafe {
            ffi::lua_pushlightuserdata(self.state, std::ptr::from_ref(callback).cast_mut().cast());
            ffi::lua_pushcclosure(self.state, enter, 1);
        }
        Ok(())
    }
}

impl Lua {
    /// Has `check` pass the arguments of one of Lua's own functions, which must be one with no upvalues.
    pub fn guard(&self, library: &CStr, name: &CStr, check: fn(&Arguments) -> Result) -> Result {
        // SAFETY: the scope has made room, and no table has a metatable yet. What is found is checked.
        self.stack().scope(|stack| unsafe {
            ffi::lua_getglobal_(self.state, library.as_ptr());
            assert_eq!(ffi::lua_type(self.state, -1), ffi::LUA_TTABLE);
            ffi::lua_getfield_(self.state, -1, name.as_ptr());
            let original = ffi::lua_tocfunction(self.state, -1);
            assert!(original.is_some() && ffi::lua_getupvalue(self.state, -1, 1).is_null());
            stack.push_callback("", Box::new(check), original)?;
            ffi::lua_setfield(self.state, -3, name.as_ptr());
            Ok(())
        })
    }
}

/// Errors jump out of this frame, so it must hold nothing to drop.
unsafe extern "C-unwind" fn enter(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: `push_callback` has made the upvalue, and what it points to outlives the state.
    unsafe {
        let callback = &*ffi::lua_touserdata(state, ffi::lua_upvalueindex(1)).cast::<Callback>();
        let len = ffi::lua_gettop(state);
        let stack = Stack { state, shared: &*callback.shared, assured: len + ffi::LUA_MINSTACK };
        let arguments = Arguments { stack, name: callback.name, len };
        if !attempt(stack, arguments.len, || (callback.function)(&arguments)) {
            ffi::lua_error(state);
        }
        callback.then.map_or_else(|| stack.top() - arguments.len, |original| original(state))
    }
}

/// The same goes for this one.
pub(super) unsafe extern "C-unwind" fn hook(state: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    let mut shared = std::ptr::null_mut();
    // SAFETY: the allocator's data is the `Shared`, which outlives the state.
    unsafe {
        ffi::lua_getallocf(state, &raw mut shared);
        let stack = Stack { state, shared: &*shared.cast(), assured: 0 };
        if !attempt(stack, stack.top(), stack.shared.poll) {
            ffi::lua_error(state);
        }
    }
}

/// Returns whether `work` succeeded. If not, its error is pushed on `top`, which is where it began.
#[inline]
fn attempt(stack: Stack, top: c_int, work: impl FnOnce() -> Result) -> bool {
    stack.shared.memory.is_enforced.set(false);
    let has_succeeded = work().map_err(|error| push_error(stack, top, &error)).is_ok();
    stack.shared.memory.is_enforced.set(true);
    has_succeeded
}

/// It heeds no limit, since the error may be that one has been passed.
#[cold]
fn push_error(Stack { state, .. }: Stack, top: c_int, error: &Error) {
    let (Error::Text(text) | Error::Reply(text)) = error;
    // SAFETY: Lua gives each call room for twenty values, and no allocation is refused.
    unsafe {
        ffi::lua_settop(state, top);
        ffi::lua_pushlstring_(state, text.as_ptr().cast(), text.len());
        if matches!(error, Error::Reply(_)) {
            ffi::lua_createtable(state, 0, 1);
            ffi::lua_insert(state, -2);
            ffi::lua_setfield(state, -2, c"err".as_ptr());
        }
    }
}
