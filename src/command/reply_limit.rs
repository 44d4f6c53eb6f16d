//! `max-reply-size`.

use super::{Call, Error, Result};
use crate::resp::Writer;

/// Keeps a request that names one large value many times from taking any amount of memory.
#[derive(Clone, Copy)]
pub struct ReplyLimit {
    start: usize,
    max_bytes: usize,
}

impl ReplyLimit {
    /// For the reply that is about to be written.
    #[inline]
    pub fn new(call: &Call) -> Self {
        let max_bytes = call.state.config.max_reply_bytes;
        Self { start: call.reply.len(), max_bytes }
    }

    #[inline]
    pub fn is_passed(self, reply: &Writer) -> bool {
        reply.len().saturating_sub(self.start) > self.max_bytes
    }

    /// Past the limit, it takes the reply back.
    #[inline]
    pub fn check(self, reply: &mut Writer) -> Result {
        if self.is_passed(reply) {
            reply.bytes.truncate(self.start);
            return Err(Error::LONG_REPLY);
        }
        Ok(())
    }
}
