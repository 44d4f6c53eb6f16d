//! Commands that wait. A waiter is woken by running its request again, so there is one routine for
//! both cases, and one that finds nothing the second time simply keeps its place.

use super::access::Context;
use super::parse::integer_or;
use super::{Call, Error, Flag, Result, Table};
use crate::resp::{Args, parse_rounded};
use crate::state::{Awaited, ClientId, Closing, CommandId, DbIndex, State, Wait};
use std::time::Duration;

/// What a command that finds nothing may do about it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    MayWait,
    /// It is waiting already, and this is another try.
    IsWaiting,
    /// It is part of a transaction or a script, and must answer now.
    None,
}

pub struct Waiting {
    /// Absent on a repeated try.
    wait: Option<Wait>,
    retry_at: Option<Duration>,
}

impl Call<'_> {
    /// Reads a timeout in milliseconds as the uptime at which it ends. Zero never does.
    pub(super) fn parse_deadline(&self, word: &[u8]) -> Result<Option<Duration>> {
        self.deadline_after(integer_or(word, "ERR timeout is not an integer or out of range")?)
    }

    fn deadline_after(&self, ms: i64) -> Result<Option<Duration>> {
        match ms {
            ..0 => Err("ERR timeout is negative".into()),
            0 => Ok(None),
            ms if ms.checked_add_unsigned(self.now_ms()).is_none() => {
                Err("ERR timeout is out of range".into())
            }
            ms => Ok(Some(self.state.clock.uptime() + Duration::from_millis(ms.unsigned_abs()))),
        }
    }

    /// The same for a timeout in seconds, which may have a fraction.
    pub(super) fn parse_deadline_seconds(&self, word: &[u8]) -> Result<Option<Duration>> {
        let seconds = parse_rounded(word).ok_or("ERR timeout is not a float or out of range")?;
        self.deadline_after((seconds * 1000.0).ceil() as i64)
    }

    /// Waits until one of `keys` has something to take, and then runs `args` again.
    pub(super) fn wait_for(
        &mut self,
        line: Awaited,
        keys: Args,
        args: Args,
        deadline: Option<Duration>,
    ) -> Result {
        self.wait(None, || Wait::new(args, keys, line, deadline));
        Ok(())
    }

    /// Leaves the request unanswered until one of its keys changes, or `retry_after` has passed.
    pub(super) fn wait(&mut self, retry_after: Option<Duration>, describe: impl FnOnce() -> Wait) {
        let retry_at = retry_after.map(|delay| self.state.clock.uptime().saturating_add(delay));
        match self.patience {
            Patience::MayWait => self.waiting = Some(Waiting { wait: Some(describe()), retry_at }),
            Patience::IsWaiting => self.waiting = Some(Waiting { wait: None, retry_at }),
            Patience::None => self.reply.null_array(),
        }
    }

    pub(super) fn start_waiting(&mut self, command: CommandId) {
        if let Some(Waiting { wait: Some(wait), retry_at }) = self.waiting.take() {
            self.state.waiters.add(self.id, self.db, command, self.is_muted, wait);
            self.state.waiters.set_retry(self.id, retry_at);
            self.client().is_blocked = true;
        }
    }
}

/// Why a waiter is being attended to.
pub(super) enum Wake {
    Retry,
    Timeout,
    Fail(Error),
}

/// Returns whether the client is done waiting.
pub(super) fn wake(state: &mut State, table: &Table, id: ClientId, reason: Wake) -> bool {
    let Some(waiter) = state.waiters.get(id) else { return true };
    let mut call = Call::new(state, table, id);
    (call.patience, call.is_muted) = (Patience::IsWaiting, waiter.is_muted);
    match reason {
        // A client that is about to go must not take an entry with it.
        _ if call.client().closing().is_some() || call.state.shutdown_requested => {}
        Wake::Retry if call.state.is_passive() && table[waiter.command].spec.has(Flag::Write) => {
            call.waiting = Some(Waiting { wait: None, retry_at: None });
        }
        Wake::Retry => {
            call.state.start_timing(waiter.command, true);
            let (command, words) = (&table[waiter.command], waiter.wait.request.words());
            match call.authorize(command, &words, Context::TopLevel) {
                Ok(()) => call.run(command, &words),
                Err(error) => call.fail(&error),
            }
            call.state.journal.end_step();
        }
        Wake::Timeout if !waiter.wait.keys.is_empty() => call.reply.null_array(),
        // It waited for something other than a key, and has an answer either way.
        Wake::Timeout => {
            call.patience = Patience::None;
            call.run(&table[waiter.command], &waiter.wait.request.words());
        }
        Wake::Fail(error) => call.fail(&error),
    }
    if !call.state.config.group_policies.is_empty() {
        super::stream::mark_readers_seen(call.state, waiter.db, &waiter.wait);
    }
    drop(waiter);
    call.end_reply(0);
    let waiting = call.waiting.take();
    call.finish();

    if let Some(Waiting { retry_at, .. }) = waiting {
        state.waiters.set_retry(id, retry_at);
        return false;
    }
    state.waiters.remove(id);
    state.clients[id].is_blocked = false;
    state.clients[id].active_at = state.clock.uptime();
    state.clients.catch_up_later(id);
    true
}

/// Serves the waiters of every key that has changed, first come first served.
pub fn serve_signals(state: &mut State, table: &Table) {
    while let Some((db, key)) = state.waiters.take_signal() {
        serve_key(state, table, db, &key);
    }
}

fn serve_key(state: &mut State, table: &Table, db: DbIndex, key: &[u8]) {
    let mut place = Default::default();
    while let Some(((line, ticket), id)) = state.waiters.next_after(db, key, &place) {
        let value = state.keyspace[db].get(key).map(|record| &record.value);
        let is_rest_of_line_in_vain = !line.is_woken_by(value)
            || (!wake(state, table, id, Wake::Retry) && line.is_contested());
        place = (line, if is_rest_of_line_in_vain { u64::MAX } else { ticket });
    }
}

/// Attends to at most `max` of the waiters whose time has come.
pub fn serve_alarms(state: &mut State, table: &Table, max: usize) {
    state.waiters.ring_key_alarms(state.clock.uptime(), max);
    serve_signals(state, table);
    for _ in 0..max {
        let now = state.clock.uptime();
        let Some((_, id)) = state.waiters.next_alarm().filter(|&(alarm, _)| alarm <= now) else {
            break;
        };
        let deadline = state.waiters.get(id).and_then(|waiter| waiter.wait.deadline);
        let is_over = deadline.is_some_and(|deadline| deadline <= now);
        wake(state, table, id, if is_over { Wake::Timeout } else { Wake::Retry });
    }
}

/// Has every waiter try again, as it must when the keyspace can no longer be served.
pub fn retry_all(state: &mut State, table: &Table) {
    let blocked = state.clients.iter().filter(|(_, client)| client.is_blocked);
    for id in blocked.map(|(id, _)| id).collect::<Vec<_>>() {
        wake(state, table, id, Wake::Retry);
    }
}

/// A broker that has become a replica will never be able to answer them.
pub fn end_waits_to_write(state: &mut State, table: &Table) {
    const ERROR: &str = "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)";
    let is_in_vain = |id: &ClientId| {
        state.waiters.get(*id).is_some_and(|waiter| !table[waiter.command].spec.has(Flag::ReadOnly))
    };
    for id in state.clients.iter().map(|(id, _)| id).filter(is_in_vain).collect::<Vec<_>>() {
        wake(state, table, id, Wake::Fail(ERROR.into()));
        state.close_client(id, Closing::AfterReply);
    }
}
