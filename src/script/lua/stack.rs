//! Values on Lua's stack: looking at them, and pushing new ones.
//!
//! Nothing is popped but by the scope that pushed it, and a view of a value cannot leave the closure
//! that it is shown to. So whatever can be seen is still on the stack, and safe from the collector.

use super::{Error, Result, Shared, Table};
use mlua_sys as ffi;
use std::ffi::c_int;

#[derive(Clone, Copy)]
pub struct Stack<'a> {
    pub(super) state: *mut ffi::lua_State,
    pub(super) shared: &'a Shared,
    /// Lua has made room up to this slot already, even if it would refuse to make more.
    pub(super) assured: c_int,
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    Table(Table<'a>),
    /// `cjson.null`.
    Null,
    /// A function or a coroutine, by the name of its type. It is pushed as nil.
    Opaque(&'static str),
}

impl Value<'_> {
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Boolean(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Table(_) => "table",
            Self::Null => "userdata",
            Self::Opaque(name) => name,
        }
    }
}

impl<'a> Stack<'a> {
    #[inline]
    pub fn push(self, values: impl Push) -> Result {
        values.push_on(self)
    }

    /// Pushes a number, and after it the values whose pushing works that number out.
    pub fn push_ahead(self, push_others: impl FnOnce() -> Result<f64>) -> Result {
        self.push(Value::Nil)?;
        let slot = self.top();
        self.push(push_others()?)?;
        // SAFETY: nobody has seen the nil, or the number that takes its place.
        unsafe { ffi::lua_replace(self.state, slot) };
        Ok(())
    }

    #[inline]
    pub(super) fn top(self) -> c_int {
        // SAFETY: it only reads the state.
        unsafe { ffi::lua_gettop(self.state) }
    }

    /// Room for as many values as any one operation here pushes.
    #[inline]
    pub(super) fn make_room(self) -> Result {
        const SLOTS: c_int = 3;
        // SAFETY: it raises nothing.
        let has_room = self.top() + SLOTS <= self.assured
            || unsafe { ffi::lua_checkstack(self.state, SLOTS) } != 0;
        if has_room { Ok(()) } else { Err(Error::Text("stack overflow".into())) }
    }

    /// Pops whatever `work` has pushed.
    #[inline]
    pub(super) fn scope<T>(self, work: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        self.make_room()?;
        let top = self.top();
        let result = work(self);
        // SAFETY: the stack is no lower than it was, and the views made since then have ended.
        unsafe { ffi::lua_settop(self.state, top) };
        result
    }

    /// If this succeeds, there are `count` new values on top, for the caller to pop.
    #[inline]
    pub(super) fn push_exactly(self, count: c_int, push: impl FnOnce() -> Result) -> Result {
        let top = self.top();
        push().inspect(|()| assert_eq!(self.top(), top + count))
    }

    /// # Safety
    ///
    /// `slot` counts from the bottom, and holds a value for as long as the view is used.
    #[inline]
    pub(super) unsafe fn view(self, slot: c_int) -> Value<'a> {
        // SAFETY: each reader is given the type that it is for, so none converts the value.
        unsafe {
            match ffi::lua_type(self.state, slot) {
                ffi::LUA_TSTRING => Value::String(self.text(slot)),
                ffi::LUA_TNUMBER => Value::Number(ffi::lua_tonumber(self.state, slot)),
                ffi::LUA_TBOOLEAN => Value::Boolean(ffi::lua_toboolean(self.state, slot) != 0),
                ffi::LUA_TTABLE => Value::Table(Table { stack: self, slot }),
                ffi::LUA_TLIGHTUSERDATA => Value::Null,
                ffi::LUA_TFUNCTION => Value::Opaque("function"),
                ffi::LUA_TTHREAD => Value::Opaque("thread"),
                _ => Value::Nil,
            }
        }
    }

    /// # Safety
    ///
    /// As for [`view`](Self::view), and it holds a string, or a number that is turned into one.
    #[inline]
    pub(super) unsafe fn text(self, slot: c_int) -> &'a [u8] {
        let mut len = 0;
        // SAFETY: Lua's strings never move or change.
        unsafe {
            let start = ffi::lua_tolstring(self.state, slot, &raw mut len);
            std::slice::from_raw_parts(start.cast(), len)
        }
    }

    /// What a call that failed has left.
    pub(super) fn error_on_top(self) -> Error {
        // SAFETY: the value is copied at once.
        Error::Text(match unsafe { self.view(self.top()) } {
            Value::String(text) => String::from_utf8_lossy(text).into(),
            other => other.type_name().into(),
        })
    }
}

/// Any number of values.
pub trait Push {
    fn push_on(self, stack: Stack) -> Result;
}

impl Push for Value<'_> {
    #[inline(always)]
    fn push_on(self, stack: Stack) -> Result {
        stack.make_room()?;
        let state = stack.state;
        // SAFETY: there is room, and no allocation is refused.
        unsafe {
            match self {
                Self::Nil | Self::Opaque(_) => ffi::lua_pushnil(state),
                Self::Boolean(truth) => ffi::lua_pushboolean(state, truth.into()),
                Self::Number(number) => ffi::lua_pushnumber(state, number),
                Self::Table(table) => ffi::lua_pushvalue(state, table.slot),
                Self::Null => ffi::lua_pushlightuserdata(state, std::ptr::null_mut()),
                Self::String(text) => {
                    ffi::lua_pushlstring_(state, text.as_ptr().cast(), text.len());
                    return stack.shared.memory.check();
                }
            }
        }
        Ok(())
    }
}

macro_rules! pushed_as {
    ($($type:ty => $convert:expr),* $(,)?) => {$(
        impl Push for $type {
            #[inline]
            fn push_on(self, stack: Stack) -> Result {
                stack.push($convert(&self))
            }
        }
    )*};
}

pushed_as! {
    bool => |&truth| Value::Boolean(truth),
    f64 => |&number| Value::Number(number),
    i32 => |&number| Value::Number(f64::from(number)),
    &[u8] => Value::String,
    Vec<u8> => Vec::as_slice,
    &str => str::as_bytes,
    String => String::as_bytes,
}

impl Push for () {
    #[inline]
    fn push_on(self, _: Stack) -> Result {
        Ok(())
    }
}

impl<T: Push> Push for Option<T> {
    fn push_on(self, stack: Stack) -> Result {
        self.map_or_else(|| stack.push(Value::Nil), |value| stack.push(value))
    }
}

impl<A: Push, B: Push> Push for (A, B) {
    #[inline]
    fn push_on(self, stack: Stack) -> Result {
        stack.push(self.0).and_then(|()| stack.push(self.1))
    }
}
