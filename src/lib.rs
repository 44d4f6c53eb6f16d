//! A message broker that speaks Redis's protocol: Pub/Sub, and Streams with consumer groups, on one
//! thread, around a small event loop that mirrors Redis's.
//!
//! - [`Server`] runs the broker on the sockets that a [`Config`] names.
//! - [`check`] verifies or salvages the data in a folder.
//! - [`ae`] is the event loop, and can be used on its own.

pub mod ae;
mod collection;
mod command;
mod config;
mod engine;
mod glob;
mod persist;
mod process;
mod pubsub;
mod rdb;
mod resp;
#[cfg(feature = "lua")]
mod script;
mod server;
mod short;
mod state;
mod stream;

pub use config::{Config, ConfigError};
pub use persist::{DataError, check};
pub use server::{Server, StartError};

/// The version that clients are told, and whose replies they get.
const REDIS_VERSION: &str = "8.8.0";

/// The engine without its sockets, for this project's tests. It changes without notice.
#[doc(hidden)]
pub mod testing {
    pub use crate::engine::Engine;
    pub use crate::persist::{Access, Disk, DiskFile, Helpers, open};
    pub use crate::state::{ClientId, Clock, Flushed, Peer};
}
