//! General containers that the broker's own structures are built from.

mod dict;
mod weight;

pub use dict::Dict;
pub use weight::{Weigh, Weighed};

/// A hash map with a secret key, so that clients cannot choose names that collide.
pub type HashMap<K, V> = std::collections::HashMap<K, V, ahash::RandomState>;

/// A set that is dense to iterate over, and removes any member in constant time.
pub type IndexSet<T> = indexmap::IndexSet<T, ahash::RandomState>;

/// The map that goes with [`IndexSet`].
pub type IndexMap<K, V> = indexmap::IndexMap<K, V, ahash::RandomState>;
