//! The values that keys hold, other than streams, and the containers that they are built from.
//!
//! A small value is one packed buffer. A large one is made of pieces that a snapshot can share, so
//! that copying it is quick, and a later change copies only the piece that it touches.

mod bits;
mod dict;
mod members;
mod pack;
mod paged;
mod rope;
mod sorted_set;
mod text;
mod weight;

pub use bits::{count_bits, find_bit, read_bits, write_bits};
pub use dict::{Dict, FETCHED_AT_ONCE};
pub use members::{Hash, Members, Payload, Set};
pub use rope::Rope;
pub use sorted_set::SortedSet;
pub use text::Text;
pub use weight::{Weigh, Weighed};

pub type List = Rope;

/// A hash map with a secret key, so that clients cannot choose names that collide.
pub type HashMap<K, V> = std::collections::HashMap<K, V, ahash::RandomState>;

/// A set that is dense to iterate over, and removes any member in constant time.
pub type IndexSet<T> = indexmap::IndexSet<T, ahash::RandomState>;

/// The map that goes with [`IndexSet`].
pub type IndexMap<K, V> = indexmap::IndexMap<K, V, ahash::RandomState>;
