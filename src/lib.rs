//! A message broker that speaks Redis's protocol: Pub/Sub, and Streams with consumer groups, on one
//! thread, around a small event loop that mirrors Redis's.
//!
//! - A [`Broker`] runs on the calling thread, or [on its own](Broker::spawn), as a [`Config`] says.
//! - [`Commands`] are the calls on it: direct ones, and from other threads through a [`Handle`].
//! - [`check`] verifies or salvages the data in a folder.
//! - [`ae`] is the event loop, and can be used on its own.
//!
//! It installs no signal handler, logger or allocator, and never ends the process.
//!
//! ```
//! use aeddy::{Broker, Commands, Config};
//! use std::time::Duration;
//!
//! let mut broker = Broker::start(Config::in_memory())?;
//! let mut news = broker.subscribe(&["news"], &[])?;
//! assert_eq!(broker.publish("news", "hello")?, 1);
//! let message = broker.receive(&mut news, Duration::ZERO)?;
//! assert_eq!(message.unwrap().payload, b"hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs)]

mod acl;
pub mod ae;
mod collection;
mod command;
mod config;
mod embed;
mod engine;
mod glob;
mod persist;
mod process;
mod pubsub;
mod rdb;
mod replication;
mod resp;
#[cfg(feature = "lua")]
mod script;
mod server;
mod short;
mod state;
mod stream;
mod trace;

pub use config::{Config, ConfigError};
pub use embed::{Broker, Commands, Entry, Error, Handle, Message, Reply, Running, Subscription};
pub use persist::{DataError, check};
pub use server::StartError;
pub use stream::StreamId;

/// The version that clients are told, and whose replies they get.
const REDIS_VERSION: &str = "8.8.0";

/// The engine without its sockets, for this project's tests. It changes without notice.
#[doc(hidden)]
pub mod testing {
    pub use crate::engine::Engine;
    pub use crate::persist::{Access, Disk, DiskFile, Helpers, open};
    pub use crate::state::{ClientId, Clock, Flushed, Peer};
}
