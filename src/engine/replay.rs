//! Applying a journal, through the same commands that wrote it.

use super::Engine;
use crate::command::{self, Call};
use crate::resp::{Args, Limits, Parser, Request};
use crate::state::{NOTE, Peer};

/// Why an effect could not be applied.
#[derive(Debug)]
pub enum ReplayError {
    /// `databases` is lower than when it was recorded.
    NoSuchDatabase,
    Other(String),
}

impl ReplayError {
    fn new(args: Args, error: &[u8]) -> Self {
        if error == b"ERR DB index is out of range" {
            return Self::NoSuchDatabase;
        }
        Self::Other(format!("its {} fails with {}", args[0].escape_ascii(), error.escape_ascii()))
    }
}

impl Engine {
    /// IDMP keys lapse by the date alone, so that is not journalled. This catches up after a load.
    pub(crate) fn forget_lapsed_keys(&mut self) {
        let state = &mut self.state;
        for db in state.keyspace.indexes() {
            for position in 0..state.keyspace[db].streams().len() {
                if let Some((_, mut stream)) = state.keyspace[db].stream_at(position) {
                    stream.idempotency.expire(state.clock.unix_ms(), usize::MAX);
                }
            }
        }
    }

    /// Applies whole steps of a journal. It goes on past an effect that fails, and returns what was
    /// wrong with the first.
    pub(crate) fn replay(&mut self, mut effects: &[u8]) -> Result<(), ReplayError> {
        let state = &mut self.state;
        let id = state.clients.add(Peer::Local, state.clock.uptime());
        state.is_replaying = true;
        let (mut call, mut args, mut result) =
            (Call::new(state, &self.table, id), Vec::new(), Ok(()));
        while !effects.is_empty() {
            args.clear();
            let Ok(Request::Multibulk(length)) =
                Parser::default().parse(effects, Limits::NONE, &mut args)
            else {
                result = Err(ReplayError::Other("it holds something other than commands".into()));
                break;
            };
            effects = &effects[length..];
            if let Some(note) = args.strip_prefix(&NOTE) {
                let db = call.client().db;
                if command::apply_note(call.state, db, note).is_none() {
                    result = result
                        .and(Err(ReplayError::Other("a note in it does not fit the data".into())));
                }
            } else if !matches!(args[..], [b"MULTI" | b"EXEC"]) {
                call.dispatch(&args);
            }
            if let [b'-', error @ .., _, _] = &call.reply.bytes[..] {
                result = result.and_then(|()| Err(ReplayError::new(&args, error)));
            }
            call.reply.bytes.clear();
        }
        call.finish();
        self.state.is_replaying = false;
        self.disconnect(id);
        result
    }
}
