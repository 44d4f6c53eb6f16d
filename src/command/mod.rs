//! The commands. Each family's file holds its rows of the table and its handlers.
//!
//! A handler parses, calls a data structure, journals the effect and replies. It checks everything
//! before it changes anything, so an error leaves no trace.

mod access;
mod acl;
mod bitmap;
mod blocking;
mod call;
mod category;
mod changes;
mod client;
mod config;
mod connection;
mod dispatch;
mod effects;
mod error;
mod expiry;
mod gate;
mod hash;
mod info;
mod introspection;
mod key_spec;
mod keys;
mod list;
mod object;
mod observe;
mod parse;
mod persistence;
mod popping;
mod prefetch;
mod pubsub;
mod replication;
mod reply_limit;
mod sampling;
mod scan;
#[cfg(feature = "lua")]
mod script;
mod serialize;
mod server;
mod set;
mod sort;
mod sorted_set;
mod spec;
mod stream;
mod string;
mod syntax;
mod table;
mod transaction;

pub use blocking::{end_waits_to_write, retry_all, serve_alarms, serve_signals};
pub use call::Call;
pub use parse::upper;
pub use stream::{Chores, add_due_entries};
pub use table::Table;

use error::{Error, Result};
use key_spec::Keys;
use reply_limit::ReplyLimit;
use spec::{Family, Flag, Spec};

static FAMILIES: &[&Family] = &[
    &stream::FAMILY,
    &stream::SCHEDULING,
    &pubsub::FAMILY,
    &string::FAMILY,
    &bitmap::FAMILY,
    &list::FAMILY,
    &hash::FAMILY,
    &set::FAMILY,
    &sorted_set::FAMILY,
    &sort::FAMILY,
    #[cfg(feature = "lua")]
    &script::FAMILY,
    &keys::FAMILY,
    &object::FAMILY,
    &expiry::FAMILY,
    &transaction::FAMILY,
    &connection::FAMILY,
    &client::FAMILY,
    &introspection::FAMILY,
    &server::FAMILY,
    &acl::FAMILY,
    &observe::FAMILY,
    &replication::FAMILY,
    &persistence::FAMILY,
    &persistence::WAITING,
    &serialize::FAMILY,
];
