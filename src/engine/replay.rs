//! Applying a journal, through the same commands that wrote it.

use super::Engine;
use super::steps::is_remark;
use crate::command::Call;
use crate::resp::{Args, Limits, Parser, Request, quote};
use crate::state::{ClientId, Peer};

/// Why an effect could not be applied.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("it uses a database that `databases` leaves out")]
    NoSuchDatabase,
    #[error("{0}")]
    Other(String),
}

impl ReplayError {
    fn new(args: Args, error: &str) -> Self {
        if error == "ERR DB index is out of range" {
            return Self::NoSuchDatabase;
        }
        let start: Vec<_> =
            args.iter().take(2).map(|word| quote(&word[..word.len().min(200)])).collect();
        Self::Other(format!("its {} fails: {}", start.join(" "), error.escape_debug()))
    }

    pub(super) fn not_commands() -> Self {
        Self::Other("it holds something other than commands".into())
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

    /// A client that no rule applies to.
    pub(crate) fn connect_replayer(&mut self) -> ClientId {
        self.state.clients.add(Peer::Local, self.state.clock.uptime())
    }

    /// Applies a frame of the log.
    pub(crate) fn replay(&mut self, effects: &[u8]) -> Result<(), ReplayError> {
        let id = self.connect_replayer();
        let result = self.apply(id, effects);
        self.disconnect(id);
        result
    }

    /// Applies whole steps as one. It goes on past an effect that fails, and returns what was wrong
    /// with the first.
    pub(crate) fn apply(&mut self, id: ClientId, mut effects: &[u8]) -> Result<(), ReplayError> {
        self.state.is_replaying = true;
        let (mut call, mut args, mut result) =
            (Call::new(&mut self.state, &self.table, id), Vec::new(), Ok(()));
        while !effects.is_empty() {
            args.clear();
            let length = match Parser::default().parse(effects, Limits::NONE, &mut args) {
                Ok(Request::Multibulk(length)) => length,
                Ok(Request::Inline(length, _)) if is_remark(effects) => length,
                _ => {
                    result = Err(ReplayError::not_commands());
                    break;
                }
            };
            effects = &effects[length..];
            result = result.and(call.apply(&args).map_err(|error| ReplayError::new(&args, &error)));
        }
        call.state.journal.end_step();
        call.state.is_replaying = false;
        if call.state.waiters.has_signals() {
            call.serve_waiters();
        }
        call.finish();
        result
    }
}
