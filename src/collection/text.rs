//! A byte string that needs no allocation when it is short, and is cheap to clone when it is long.

use super::Weigh;
use std::ops::Deref;
use triomphe::Arc;

const INLINE_BYTES: usize = 22;
/// An `Arc`'s count.
const COUNT_BYTES: usize = 8;

#[derive(Clone)]
pub enum Text {
    Inline(u8, [u8; INLINE_BYTES]),
    Fixed(Arc<[u8]>),
    /// It has been edited in place, and has room to grow.
    Edited(Arc<Vec<u8>>),
}

impl Default for Text {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl Text {
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        let mut inline = [0; INLINE_BYTES];
        let Some(start) = inline.get_mut(..bytes.len()) else { return Self::Fixed(bytes.into()) };
        start.copy_from_slice(bytes);
        Self::Inline(bytes.len() as u8, inline)
    }

    /// What a [new](Self::new) text of this length holds beyond its own size.
    #[inline]
    pub fn heap_bytes_for(len: usize) -> usize {
        if len <= INLINE_BYTES { 0 } else { COUNT_BYTES + len }
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Edited(bytes) => COUNT_BYTES + size_of::<Vec<u8>>() + bytes.capacity(),
            _ => Self::heap_bytes_for(self.len()),
        }
    }

    /// The bytes to change, after zeros have made them at least `min_len` long.
    pub fn edit(&mut self, min_len: usize) -> &mut [u8] {
        match self {
            Self::Inline(..) | Self::Fixed(_) => {
                *self = Self::Edited(Arc::new(self.to_vec()));
                self.edit(min_len)
            }
            Self::Edited(bytes) => {
                let bytes = Arc::make_mut(bytes);
                if min_len > bytes.len() {
                    grow(bytes, min_len - bytes.len());
                    bytes.resize(min_len, 0);
                }
                bytes
            }
        }
    }
}

/// Makes room for `extra` bytes. Doubling would leave too much of a value's memory unused.
#[inline]
pub(super) fn grow(bytes: &mut Vec<u8>, extra: usize) {
    if bytes.capacity() - bytes.len() < extra {
        // The allocator rounds small sizes up anyway.
        bytes.reserve_exact(extra + if bytes.len() < 256 { 0 } else { bytes.len() / 4 });
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Self::Fixed(bytes) => bytes,
            Self::Edited(bytes) => bytes,
        }
    }
}

impl AsRef<[u8]> for Text {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (**self).cmp(other)
    }
}

impl Weigh for Text {
    #[inline]
    fn bytes(&self) -> usize {
        self.heap_bytes()
    }
}
