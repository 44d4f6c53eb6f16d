//! What a key can hold.

use crate::collection::{Hash, List, Set, SortedSet, Text, Weigh};
use crate::stream::Stream;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[derive(Clone)]
pub enum Value {
    String(Text),
    List(Box<List>),
    Hash(Box<Hash>),
    Set(Box<Set>),
    SortedSet(Box<SortedSet>),
    Stream(Box<Stream>),
}

/// A key holds another type than the one that was asked for.
pub struct WrongType;

/// One of the types that a [`Value`] can be.
pub trait Type: Weigh + Sized {
    fn of(value: &Value) -> Result<&Self, WrongType>;
    fn of_mut(value: &mut Value) -> Result<&mut Self, WrongType>;
    fn into_value(self) -> Value;
}

macro_rules! types {
    ($($variant:ident($type:ty)),*) => {$(
        impl Type for $type {
            #[inline]
            fn of(value: &Value) -> Result<&Self, WrongType> {
                if let Value::$variant(inner) = value { Ok(inner) } else { Err(WrongType) }
            }

            #[inline]
            fn of_mut(value: &mut Value) -> Result<&mut Self, WrongType> {
                if let Value::$variant(inner) = value { Ok(inner) } else { Err(WrongType) }
            }

            #[inline]
            fn into_value(self) -> Value {
                Value::$variant(self.into())
            }
        }
    )*};
}

types!(String(Text), List(List), Hash(Hash), Set(Set), SortedSet(SortedSet), Stream(Stream));

impl Value {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::String(_) => "string",
            Self::List(_) => "list",
            Self::Hash(_) => "hash",
            Self::Set(_) => "set",
            Self::SortedSet(_) => "zset",
            Self::Stream(_) => "stream",
        }
    }

    /// The memory that a command on this value is likely to read first.
    #[inline]
    pub(super) fn first_bytes(&self) -> &[u8] {
        match self {
            Self::String(text) => text,
            Self::List(list) => list.packed_bytes(),
            Self::Hash(hash) => hash.packed_bytes(),
            Self::Set(set) => set.packed_bytes(),
            Self::SortedSet(set) => set.packed_bytes(),
            Self::Stream(_) => &[],
        }
    }

    /// Brings some of a large collection's members into the cache.
    pub fn fetch<'a, N: AsRef<[&'a [u8]]>>(&self, names: impl FnOnce() -> N) -> Option<()> {
        match self {
            Self::Hash(hash) => hash.index().map(|index| index.prefetch(names)),
            Self::Set(set) => set.index().map(|index| index.prefetch(names)),
            Self::SortedSet(set) => set.index().map(|index| index.prefetch(names)),
            Self::String(_) | Self::List(_) | Self::Stream(_) => None,
        }
    }

    /// A collection with no members is no key. A string or a stream can be empty.
    pub fn is_void(&self) -> bool {
        match self {
            Self::String(_) | Self::Stream(_) => false,
            Self::List(list) => list.is_empty(),
            Self::Hash(hash) => hash.is_empty(),
            Self::Set(set) => set.is_empty(),
            Self::SortedSet(set) => set.is_empty(),
        }
    }

    /// A copy that shares its bulk with the original. It is good for writing out, and nothing else.
    fn for_snapshot(&self) -> Self {
        match self {
            Self::Hash(hash) => hash.for_snapshot().into_value(),
            Self::Set(set) => set.for_snapshot().into_value(),
            Self::SortedSet(set) => set.for_snapshot().into_value(),
            Self::String(_) | Self::List(_) | Self::Stream(_) => self.clone(),
        }
    }

    /// About how long that copy takes, in steps of a few hundred nanoseconds.
    pub(super) fn steps_to_copy(&self) -> usize {
        1 + match self {
            Self::Hash(hash) => hash.len() / 4096,
            Self::Set(set) => set.len() / 4096,
            Self::Stream(stream) => {
                let groups = stream.groups.iter().map(|(_, group)| group);
                groups.map(|group| 3 + group.consumers().len() + group.pending().len() / 256).sum()
            }
            Self::String(_) | Self::List(_) | Self::SortedSet(_) => 0,
        }
    }
}

impl Weigh for Value {
    #[inline]
    fn bytes(&self) -> usize {
        match self {
            Self::String(text) => text.bytes(),
            Self::List(list) => list.bytes(),
            Self::Hash(hash) => hash.bytes(),
            Self::Set(set) => set.bytes(),
            Self::SortedSet(set) => set.bytes(),
            Self::Stream(stream) => stream.bytes(),
        }
    }
}

/// A value, and what is known about the key that holds it.
pub struct Record {
    pub value: Value,
    pub(super) expires_at_ms: Option<NonZeroU64>,
    /// The last snapshot that has no more need of it.
    pub(super) epoch: u32,
    /// The uptime in seconds. Reads set it, and a `Cell` could not go to the helper that frees.
    pub(super) used_at: AtomicU32,
}

impl Record {
    #[inline]
    pub fn new(value: Value, expires_at_ms: Option<u64>) -> Self {
        let expires_at_ms = expires_at_ms.and_then(NonZeroU64::new);
        Self { value, expires_at_ms, epoch: 0, used_at: AtomicU32::new(0) }
    }

    #[inline]
    pub fn expires_at_ms(&self) -> Option<u64> {
        self.expires_at_ms.map(NonZeroU64::get)
    }

    /// A key lives through the millisecond that it expires in.
    #[inline]
    pub fn is_expired(&self, now_ms: u64) -> bool {
        self.expires_at_ms().is_some_and(|at| at < now_ms)
    }

    pub(super) fn for_snapshot(&self) -> Self {
        Self::new(self.value.for_snapshot(), self.expires_at_ms())
    }
}

impl Clone for Record {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), used_at: self.used_at.load(Relaxed).into(), ..*self }
    }
}
