//! Redis's replication protocol, from both ends. It does no I/O: the links are clients like any other.

mod download;
mod primary;
mod replica;
mod upload;

pub use primary::Primary;
pub use replica::Follower;

use crate::resp::{Args, Writer};

/// The length of the mark that ends a snapshot whose size was not known beforehand.
const MARK_BYTES: usize = 40;

/// The auxiliary field that says which database the stream of changes has selected.
const STREAM_DB: &str = "repl-stream-db";

fn encode(words: Args) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.bulks(words);
    writer.bytes
}
