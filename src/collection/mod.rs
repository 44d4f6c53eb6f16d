//! The values that keys hold, other than streams, and the containers that they are built from.
//!
//! A small value is one packed buffer. A large one is made of pieces that a snapshot can share, so
//! that copying it is quick, and a later change copies only the piece that it touches.

mod bits;
mod dict;
mod few;
mod members;
mod pack;
mod paged;
mod rope;
mod sorted_set;
mod text;
mod weight;

pub use bits::{combine_bits, count_bits, find_bit, read_bits, write_bits};
pub use dict::{Dict, FETCHED_AT_ONCE};
pub use few::Few;
pub use members::{Hash, Members, Payload, Set};
pub use rope::Rope;
pub use sorted_set::SortedSet;
pub use text::Text;
pub use weight::{Weigh, Weighed};

use triomphe::Arc;

pub type List = Rope;

/// A hash map with a secret key, so that clients cannot choose names that collide.
pub type HashMap<K, V> = std::collections::HashMap<K, V, ahash::RandomState>;

/// A set that is dense to iterate over, and removes any member in constant time.
pub type IndexSet<T> = indexmap::IndexSet<T, ahash::RandomState>;

/// The map that goes with [`IndexSet`].
pub type IndexMap<K, V> = indexmap::IndexMap<K, V, ahash::RandomState>;

/// `Arc::make_mut`, with only its check inlined. A piece is shared only during a snapshot.
#[inline(always)]
pub fn unshare<T: Clone>(piece: &mut Arc<T>) -> &mut T {
    #[cold]
    fn copy<T: Clone>(piece: &mut Arc<T>) {
        Arc::make_mut(piece);
    }
    if !piece.is_unique() {
        copy(piece);
    }
    Arc::get_mut(piece).expect("no other thread can clone what it has no share in")
}
