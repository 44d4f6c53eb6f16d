//! Byte accounting. An embedded broker does not own the allocator, so structures weigh themselves.

use std::ops::{Deref, DerefMut};

/// A structure that keeps count of its own memory.
pub trait Weigh {
    /// The bytes that dropping it would free, near enough. Must take constant time.
    fn bytes(&self) -> usize;
}

/// A mutable borrow that, when it ends, carries the value's change in weight to its owner's total.
/// No caller can forget to, so totals stay right however the value is changed.
pub struct Weighed<'a, T: Weigh> {
    value: &'a mut T,
    total: &'a mut usize,
}

impl<'a, T: Weigh> Weighed<'a, T> {
    /// `total` must include the weight of `value`.
    #[inline]
    pub fn new(value: &'a mut T, total: &'a mut usize) -> Self {
        *total -= value.bytes();
        Self { value, total }
    }
}

impl<T: Weigh> Drop for Weighed<'_, T> {
    #[inline]
    fn drop(&mut self) {
        *self.total += self.value.bytes();
    }
}

impl<T: Weigh> Deref for Weighed<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<T: Weigh> DerefMut for Weighed<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}
