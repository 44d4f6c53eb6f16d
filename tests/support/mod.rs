//! What the tests and the benchmark share: a RESP client, and servers to point it at.

pub mod client;
pub mod server;
#[cfg(feature = "tls")]
pub mod tls;
pub mod value;
