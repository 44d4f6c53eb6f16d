//! TLS, through rustls.

mod certificates;
mod session;

pub use certificates::{Certificates, connect};
pub use session::Session;
