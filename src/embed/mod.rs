//! The broker inside a Rust program. Its calls are a client like any other, without the socket.

mod broker;
mod commands;
mod connection;
mod handle;
mod reply;

pub use broker::Broker;
pub use commands::{Commands, Entry};
pub use connection::{Message, Subscription};
pub use handle::{Handle, Running};
pub use reply::Reply;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The broker answered with an error, which starts with a code such as `WRONGTYPE`.
    #[error("{0}")]
    Refused(String),
    /// The broker has stopped or dropped this connection. A write that was under way may have been made.
    #[error("the broker has stopped, or has dropped this connection")]
    Closed,
    /// A [`Handle`] or a [`Subscription`] would have waited for the very thread that it is on.
    #[error("this thread runs the broker, so it must call the Broker itself")]
    OwnThread,
    /// The reply has another shape than the call expects, as it has between MULTI and EXEC.
    #[error("unexpected reply: {0:?}")]
    Unexpected(Reply),
    /// The event loop failed, or data could not be stored when it stopped.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

type Result<T> = std::result::Result<T, Error>;
