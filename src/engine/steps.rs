//! Cutting a stream of effects into whole steps: a command, or all from MULTI to EXEC.

use super::ReplayError;
use crate::resp::{Limits, Parser, Request};
use bytes::BytesMut;

#[derive(Default)]
pub struct Steps {
    input: BytesMut,
    parser: Parser,
    /// How much of an open transaction has been seen.
    scanned: usize,
}

impl Steps {
    pub fn extend(&mut self, bytes: &[u8]) {
        self.input.extend_from_slice(bytes);
    }

    pub fn unfinished_bytes(&self) -> usize {
        self.input.len()
    }

    /// `None` until more has arrived.
    pub fn next(&mut self) -> Result<Option<BytesMut>, ReplayError> {
        loop {
            let (rest, mut args) = (&self.input[self.scanned..], Vec::new());
            let length = match self.parser.parse(rest, Limits::NONE, &mut args) {
                Ok(Request::Incomplete) => return Ok(None),
                Ok(Request::Multibulk(length)) => length,
                Ok(Request::Inline(length, _)) if is_remark(rest) => length,
                _ => return Err(ReplayError::not_commands()),
            };
            let is = |name: &[u8]| matches!(args[..], [word] if word.eq_ignore_ascii_case(name));
            let is_open = is(b"MULTI") || (self.scanned > 0 && !is(b"EXEC"));
            self.scanned += length;
            if !is_open {
                return Ok(Some(self.input.split_to(std::mem::take(&mut self.scanned))));
            }
        }
    }
}

/// Redis's log may have timestamps in it, and its link empty lines.
pub fn is_remark(line: &[u8]) -> bool {
    matches!(line, [b'#' | b'\n', ..])
}
