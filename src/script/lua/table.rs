//! Reading and filling tables, without regard to their metatables.

use super::{Error, Push, Result, Stack, Value};
use mlua_sys as ffi;
use std::ffi::c_int;

/// Lua raises an error for a table that outgrows this.
const MAX_ENTRIES: usize = 1 << 26;

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub(super) stack: Stack<'a>,
    pub(super) slot: c_int,
}

impl Table<'_> {
    /// What `#` gives.
    #[inline]
    pub fn len(self) -> usize {
        // SAFETY: the slot holds a table.
        unsafe { ffi::lua_objlen(self.stack.state, self.slot) }
    }

    /// Shows `look` the one value that `push` pushes.
    #[inline]
    fn show<T>(
        self,
        push: impl FnOnce(*mut ffi::lua_State),
        look: impl FnOnce(Value) -> Result<T>,
    ) -> Result<T> {
        self.stack.scope(|stack| {
            push(stack.state);
            // SAFETY: it stays on the stack until the end of this scope.
            look(unsafe { stack.view(stack.top()) })
        })
    }

    /// Items count from one.
    #[inline]
    pub fn item<T>(self, index: usize, look: impl FnOnce(Value) -> Result<T>) -> Result<T> {
        let index = c_int::try_from(index).map_err(|_| overflow())?;
        // SAFETY: the scope has made room.
        self.show(|state| unsafe { ffi::lua_rawgeti_(state, self.slot, index) }, look)
    }

    #[inline]
    pub fn field<T>(self, name: &str, look: impl FnOnce(Value) -> Result<T>) -> Result<T> {
        // SAFETY: the scope has made room, and no allocation is refused.
        let push = |state| unsafe {
            ffi::lua_pushlstring_(state, name.as_ptr().cast(), name.len());
            ffi::lua_rawget_(state, self.slot);
        };
        self.show(push, look)
    }

    /// Whether it has a metatable in which this field is true.
    #[inline]
    pub fn is_marked(self, mark: &str) -> Result<bool> {
        let Stack { state, .. } = self.stack;
        self.stack.make_room()?;
        // SAFETY: there is room. Nothing is pushed if there is no metatable.
        if unsafe { ffi::lua_getmetatable(state, self.slot) } == 0 {
            return Ok(false);
        }
        let metatable = Table { slot: self.stack.top(), ..self };
        let is_marked =
            metatable.field(mark, |value| Ok(!matches!(value, Value::Nil | Value::Boolean(false))));
        // SAFETY: that is the metatable, of which no view is left.
        unsafe { ffi::lua_pop(state, 1) };
        is_marked
    }

    /// Shows `visit` each key and value, for as long as it returns `true`. Returns whether it always did.
    #[inline]
    pub fn all(self, mut visit: impl FnMut(Value, Value) -> Result<bool>) -> Result<bool> {
        self.stack.scope(|stack| {
            let key = stack.top() + 1;
            // SAFETY: the scope has made room. No Lua code runs, so each key is still in the table
            // for the next step, and each pair stays on the stack while it is seen.
            unsafe {
                ffi::lua_pushnil(stack.state);
                while ffi::lua_next(stack.state, self.slot) != 0 {
                    if !visit(stack.view(key), stack.view(key + 1))? {
                        return Ok(false);
                    }
                    ffi::lua_settop(stack.state, key);
                }
            }
            Ok(true)
        })
    }

    #[inline]
    pub fn for_each(self, mut visit: impl FnMut(Value, Value) -> Result) -> Result {
        self.all(|key, value| visit(key, value).map(|()| true)).map(drop)
    }

    pub fn count(self) -> Result<usize> {
        let mut count = 0;
        self.for_each(|_, _| {
            count += 1;
            Ok(())
        })?;
        Ok(count)
    }

    /// If every key is a counting number: the highest, and how many there are.
    #[inline]
    pub fn numbering(self) -> Result<Option<(usize, usize)>> {
        let (mut highest, mut count) = (0, 0);
        let is_numbered = self.all(|key, _| {
            let Value::Number(index @ 1.0..) = key else { return Ok(false) };
            (highest, count) = (highest.max(index as usize), count + 1);
            Ok(index as usize as f64 == index)
        })?;
        Ok(is_numbered.then_some((highest, count)))
    }
}

/// A table that is being filled.
pub struct TableMut<'a> {
    pub stack: Stack<'a>,
    slot: c_int,
    entries: usize,
}

impl Stack<'_> {
    /// Pushes a new table, with room for so many items and so many fields.
    #[inline]
    pub fn push_table(
        self,
        items: usize,
        fields: usize,
        fill: impl FnOnce(&mut TableMut) -> Result,
    ) -> Result {
        self.make_room()?;
        if items.max(fields) >= MAX_ENTRIES {
            return Err(overflow());
        }
        // SAFETY: there is room, no allocation is refused, and the table stays while it is filled.
        fill(&mut unsafe {
            ffi::lua_createtable(self.state, items as c_int, fields as c_int);
            TableMut::on_top(self)
        })?;
        self.shared.memory.check()
    }

    /// Pushes a table like `{ok = "OK"}`, whose value `push` pushes.
    #[inline]
    pub fn push_tagged(self, tag: &str, push: impl FnOnce() -> Result) -> Result {
        self.push_table(0, 1, |table| table.set_with(|| self.push(tag).and_then(|()| push())))
    }
}

impl<'a> TableMut<'a> {
    /// # Safety
    ///
    /// A table is on top, and stays on the stack for as long as this is used.
    #[inline]
    pub(super) unsafe fn on_top(stack: Stack<'a>) -> Self {
        Self { stack, slot: stack.top(), entries: 0 }
    }

    /// Makes the value that `push` pushes the next item.
    #[inline]
    pub fn append_with(&mut self, push: impl FnOnce() -> Result) -> Result {
        self.count_entry()?;
        self.stack.push_exactly(1, push)?;
        // SAFETY: it takes the new value, and the table has not outgrown Lua's limit.
        unsafe { ffi::lua_rawseti_(self.stack.state, self.slot, self.entries as c_int) };
        Ok(())
    }

    /// Adds the key and the value that `push` pushes.
    #[inline]
    pub fn set_with(&mut self, push: impl FnOnce() -> Result) -> Result {
        self.count_entry()?;
        self.stack.push_exactly(2, push)?;
        // SAFETY: it takes the two new values, unless the key is one that Lua would refuse.
        unsafe {
            match self.stack.view(self.stack.top() - 1) {
                Value::Nil => return Err(Error::Text("table index is nil".into())),
                Value::Number(key) if key.is_nan() => {
                    return Err(Error::Text("table index is NaN".into()));
                }
                _ => ffi::lua_rawset(self.stack.state, self.slot),
            }
        }
        Ok(())
    }

    #[inline]
    pub fn set(&mut self, name: &str, value: impl Push) -> Result {
        let stack = self.stack;
        self.set_with(|| stack.push((name, value)))
    }

    /// Gives it a metatable in which this field is true.
    pub fn mark(&mut self, mark: &str) -> Result {
        self.stack.push_tagged(mark, || self.stack.push(true))?;
        // SAFETY: it takes the table that has just been pushed.
        unsafe { ffi::lua_setmetatable(self.stack.state, self.slot) };
        Ok(())
    }

    #[inline]
    fn count_entry(&mut self) -> Result {
        self.entries += 1;
        if self.entries >= MAX_ENTRIES { Err(overflow()) } else { self.stack.shared.memory.check() }
    }
}

#[cold]
fn overflow() -> Error {
    Error::Text("table overflow".into())
}
