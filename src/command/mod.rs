//! The commands. Each family's file holds its rows of the table and its handlers.
//!
//! A handler parses, calls a data structure, journals the effect and replies. It checks everything
//! before it changes anything, so an error leaves no trace.

mod blocking;
mod call;
mod client;
mod config;
mod connection;
mod error;
mod expiry;
mod info;
mod introspection;
mod keys;
mod parse;
mod persistence;
mod pubsub;
mod serialize;
mod server;
mod spec;
mod stream;
mod syntax;
mod table;
mod transaction;

pub use blocking::{retry_all, serve_alarms, serve_signals};
pub use call::Call;
pub use stream::apply_note;
pub use table::Table;

use error::{Error, Result};
use spec::{Family, Flag, Keys, Spec};

/// The version that clients are told, and whose replies they get.
pub const REDIS_VERSION: &str = "8.8.0";

static FAMILIES: &[&Family] = &[
    &stream::FAMILY,
    &pubsub::FAMILY,
    &keys::FAMILY,
    &expiry::FAMILY,
    &transaction::FAMILY,
    &connection::FAMILY,
    &client::FAMILY,
    &introspection::FAMILY,
    &server::FAMILY,
    &persistence::FAMILY,
    &persistence::WAITING,
    &serialize::FAMILY,
];
