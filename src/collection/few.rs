//! A set that mostly has one member, and then needs no allocation.

use super::IndexSet;
use std::borrow::Borrow;
use std::hash::Hash;

/// Any member leaves in constant time.
#[derive(Clone, Default)]
pub enum Few<T> {
    #[default]
    None,
    One(T),
    Many(Box<IndexSet<T>>),
}

impl<T> Few<T> {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::None => 0,
            Self::One(_) => 1,
            Self::Many(set) => set.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        (0..).map_while(move |index| match self {
            Self::None => None,
            Self::One(only) => (index == 0).then_some(only),
            Self::Many(set) => set.get_index(index),
        })
    }
}

impl<T: Hash + Eq> Few<T> {
    /// Returns whether it is new.
    pub fn insert(&mut self, member: T) -> bool {
        let len = self.len();
        *self = match std::mem::take(self) {
            Self::None => Self::One(member),
            Self::One(only) if only == member => Self::One(only),
            Self::One(first) => Self::Many(Box::new(IndexSet::from_iter([first, member]))),
            Self::Many(mut set) => {
                set.insert(member);
                Self::Many(set)
            }
        };
        self.len() > len
    }

    /// Returns whether it was there.
    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, member: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        let len = self.len();
        match self {
            Self::One(only) if (*only).borrow() == member => *self = Self::None,
            Self::Many(set) => _ = set.swap_remove(member),
            _ => {}
        }
        self.len() < len
    }
}
