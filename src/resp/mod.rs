//! Redis's wire protocol: requests in, RESP2 or RESP3 replies out.

mod batch;
mod digits;
mod float;
mod number;
mod request;
mod token;
mod words;
mod writer;

pub use batch::Batch;
pub use float::{Extended, parse_double, parse_rounded, spell_double};
pub use number::{parse_digits, parse_integer};
pub use request::{Args, Limits, OwnedArgs, Parser, Request, decode_words};
pub use token::Token;
pub use words::{quote, split_words};
pub use writer::{Protocol, Writer};
