//! The broker as a script's host: it runs the script's commands, and keeps answering if it is slow.

use crate::command::access::{Context, attempt};
use crate::command::blocking::Patience;
use crate::command::table::Command;
use crate::command::{Call, Error, Flag, Result, Table};
use crate::resp::{Args, Protocol, Writer};
use crate::script::Host;
use crate::state::{Closing, RunningScript};
use std::time::Duration;

/// How often the sockets are looked at once a script is over its time.
const ATTEND_EVERY: Duration = Duration::from_millis(10);

struct Lender<'a, 'b> {
    call: &'a mut Call<'b>,
    may_write: bool,
    /// Whether `maxmemory` can refuse its first write.
    is_gated: bool,
    /// Whether running out of room in the log is still a reason to refuse.
    patience: Patience,
    journal_start: usize,
    /// The uptime at which to attend to other clients.
    attend_at: Duration,
    is_busy: bool,
}

/// Lets `run` send commands through `call`, and write the one reply that the client gets.
#[inline]
pub fn lend(
    call: &mut Call,
    may_write: bool,
    is_gated: bool,
    run: impl FnOnce(&mut dyn Host, &mut Writer) -> std::result::Result<(), String>,
) -> Result {
    let scratch = Writer::new(call.state.clients.buffers.take(), Protocol::Resp2);
    let mut reply = std::mem::replace(&mut call.reply, scratch);
    let (db, patience) = (call.db, std::mem::replace(&mut call.patience, Patience::None));
    let was_date_held = call.state.clock.hold_date(true);
    call.state.script =
        Some(RunningScript { client: call.id, has_written: false, is_killed: false });

    let attend_at = match call.state.config.busy_reply_threshold_ms as u64 {
        0 => Duration::MAX,
        ms => call.state.clock.uptime() + Duration::from_millis(ms),
    };
    let journal_start = call.state.journal.step_bytes();
    let mut lender =
        Lender { call, may_write, is_gated, patience, journal_start, attend_at, is_busy: false };
    let result = run(&mut lender, &mut reply);
    if lender.is_busy {
        log::warn!("The slow script has ended");
    }

    call.state.script = None;
    call.state.clock.hold_date(was_date_held);
    (call.db, call.client().db, call.patience) = (db, db, patience);
    let scratch = std::mem::replace(&mut call.reply, reply);
    call.state.clients.buffers.give_back(scratch.bytes);
    if call.state.shutdown_requested {
        call.state.close_client(call.id, Closing::Now);
    }
    Ok(result?)
}

fn resolve<'a>(table: &'a Table, words: Args) -> Option<(&'a Command, bool)> {
    table.resolve(words).ok().map(|command| (command, command.spec.accepts(words.len())))
}

impl<'b> Lender<'_, 'b> {
    #[inline]
    fn admit(&mut self, words: Args) -> Result<&'b Command> {
        let command = match resolve(self.call.table, words) {
            None => return Err("ERR Unknown Redis command called from script".into()),
            Some((_, false)) => {
                return Err("ERR Wrong number of args calling Redis command from script".into());
            }
            Some((command, true)) => command,
        };
        let spec = command.spec;
        if spec.has(Flag::NoScript) {
            return Err("ERR This Redis command is not allowed from script".into());
        }
        if !self.may_write && (spec.has(Flag::Write) || spec.name.ends_with("publish")) {
            return Err("ERR Write commands are not allowed from read-only scripts.".into());
        }
        self.call.authorize(command, words, Context::Script)?;
        let state = &*self.call.state;
        if !state.is_replaying && state.script.is_some_and(|script| !script.has_written) {
            match self.is_gated {
                true => self.call.check_gates(command, words)?,
                false => self.call.check_role(spec, words)?,
            }
        }
        if spec.has(Flag::Write) {
            self.admit_write(self.call.journal_bytes(spec, words))?;
        }
        Ok(command)
    }

    /// Only the first write can be refused for lack of room, so that no script stops half way for that.
    #[inline]
    fn admit_write(&mut self, journal_bytes: usize) -> Result {
        let state = &mut *self.call.state;
        if state.journal.step_bytes().saturating_sub(self.journal_start) + journal_bytes
            > state.config.script_max_memory
        {
            return Err(Error::new("ERR the script's writes are past script-max-memory"));
        }
        if self.patience != Patience::None {
            state.reserve(journal_bytes)?;
            self.patience = Patience::None;
        }
        state.script.iter_mut().for_each(|script| script.has_written = true);
        Ok(())
    }
}

impl Host for Lender<'_, '_> {
    fn call(&mut self, words: Args, protocol: Protocol) -> &[u8] {
        self.call.reply.bytes.clear();
        self.call.reply.protocol = protocol;
        match self.admit(words) {
            Ok(command) => self.call.execute(command, words),
            Err(error) => self.call.reply.error(error.text()),
        }
        &self.call.reply.bytes
    }

    fn permits(&mut self, words: Args) -> std::result::Result<bool, &'static str> {
        match resolve(self.call.table, words) {
            None => Err("ERR Invalid command passed to redis.acl_check_cmd()"),
            Some((_, false)) => Err("ERR Wrong number of args for redis.acl_check_cmd()"),
            Some((command, true)) => Ok(self.call.may(&attempt(command, words))),
        }
    }

    fn poll(&mut self) -> bool {
        let state = &mut *self.call.state;
        if state.clock.peek() >= self.attend_at {
            if !std::mem::replace(&mut self.is_busy, true) {
                log::warn!(
                    "A script is past busy-reply-threshold. Other clients get BUSY until it ends"
                );
            }
            let timed = state.pause_timing();
            self.call.meanwhile.iter_mut().for_each(|attend| attend(state));
            state.resume_timing(timed);
            self.attend_at = state.clock.uptime() + ATTEND_EVERY;
        }
        !state.shutdown_requested && state.script.is_some_and(|script| !script.is_killed)
    }
}
