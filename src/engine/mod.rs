//! The broker without I/O: bytes and time go in; replies, the journal and a deadline come out.
//!
//! The server drives it from sockets, and tests drive it by hand in virtual time.

mod cron;
mod input;
mod replay;
mod steps;
mod upkeep;

pub use replay::ReplayError;
pub use steps::Steps;

use crate::acl::{self, Users};
use crate::command::{self, Table};
use crate::config::{Config, ConfigError};
use crate::state::{ClientId, Clock, Closing, Flushed, Order, Peer, State, Stop};
use crate::trace::Category;
use cron::Cron;
use std::io::{self, Write};
use std::time::{Duration, Instant};

/// How many keys expire, and how many waiters time out, before clients get a turn again.
const DEADLINES_PER_SLICE: usize = 500;

/// One broker.
pub struct Engine {
    pub(crate) state: State,
    table: Table,
    cron: Cron,
    was_replica: bool,
}

impl Engine {
    /// An empty broker. All its random choices follow from `seed`.
    pub fn new(config: Config, clock: Clock, seed: u64) -> Self {
        Self {
            state: State::new(config, clock, seed),
            table: Table::new(),
            cron: Cron::default(),
            was_replica: false,
        }
    }

    /// Takes up the users that the settings define. Until then there is only `default`.
    pub fn load_users(&mut self) -> Result<(), ConfigError> {
        self.state.users = Users::load(&self.state.config, &self.table)?;
        Ok(())
    }

    /// The settings as they are now.
    pub fn config(&self) -> &Config {
        &self.state.config
    }

    /// The clock, for advancing a virtual one.
    pub fn clock(&mut self) -> &mut Clock {
        &mut self.state.clock
    }

    /// Admits a client, or returns the error reply to send before hanging up on it.
    pub fn connect(&mut self, peer: Peer) -> Result<ClientId, &'static str> {
        let state = &mut self.state;
        let is_remote =
            matches!(peer, Peer::Tcp { remote, .. } if !remote.ip().to_canonical().is_loopback());
        let is_host = matches!(peer, Peer::Embedded);
        let refusal = if state.config.protected_mode && is_remote && state.users.are_open() {
            "-DENIED aeddy is in protected mode and has no password, so it serves this machine only. Set one with \
             --requirepass or, if every host that can reach it is trusted, start it with --protected-mode no.\r\n"
        } else if state.clients.len() >= state.config.maxclients && !is_host {
            "-ERR max number of clients reached\r\n"
        } else {
            state.stats.connections_received += 1;
            state.stop_timing();
            let id = state.clients.add(peer, state.clock.uptime());
            if !is_host {
                state.set_user(id, acl::DEFAULT.into(), state.users.are_open());
            }
            return Ok(id);
        };
        state.stats.rejected_connections += 1;
        Err(refusal)
    }

    /// What CLIENT ID says.
    pub fn number_of(&self, id: ClientId) -> u64 {
        self.state.clients[id].number
    }

    /// The client will send no more. It still gets the replies that it is owed.
    pub fn end_of_input(&mut self, id: ClientId) {
        let client = &mut self.state.clients[id];
        if client.is_put_off && self.state.pause.is_none() {
            client.has_sent_all = true;
        } else {
            self.state.close_client(id, Closing::AfterReply);
        }
    }

    /// The client's connection has failed.
    pub fn abort(&mut self, id: ClientId) {
        self.state.close_client(id, Closing::Now);
    }

    /// Forgets a client. Its ID may be given to another.
    pub fn disconnect(&mut self, id: ClientId) {
        self.state.reset_client(id);
        self.state.resume_publishers(id);
        self.state.clients.remove(id);
    }

    /// Adds to `ids` each client that has new output or is to be closed.
    pub fn take_to_flush(&mut self, ids: &mut Vec<ClientId>) {
        self.state.clients.take_to_flush(ids);
    }

    /// Whether a client's socket left bytes behind last time, so that trying again is in vain until
    /// it is writable.
    pub fn is_stalled(&self, id: ClientId) -> bool {
        self.state.clients[id].output.is_stalled()
    }

    /// Offers a client's output to `socket`, with one call.
    pub fn flush(&mut self, id: ClientId, socket: &mut impl Write) -> io::Result<Flushed> {
        let started = self.state.tracer.is_some().then(Instant::now);
        let (flushed, bytes) = self.state.clients.write(id, socket)?;
        if bytes > 0 {
            self.state.stats.writes += 1;
            self.state.stats.output_bytes += bytes as u64;
            // A client that is still taking a long reply is not idle.
            self.state.clients[id].active_at = self.state.clock.uptime();
            self.state.note_progress(id);
            if self.state.clients[id].owed_bytes() < input::MAX_OWED_BYTES / 2 {
                self.state.clients.take_up_again(id);
            }
        }
        if let Some((tracer, started)) =
            self.state.tracer.as_mut().zip(started).filter(|_| bytes > 0)
        {
            let (client, left) = (&self.state.clients[id], self.state.clients[id].output.len());
            let rest =
                if left > 0 { format!(", and {left} more must wait") } else { String::new() };
            tracer.tell(
                Category::Flush,
                &format!("{} is sent {bytes} bytes{rest}", client.title()),
                started,
            );
        }
        Ok(flushed)
    }

    /// The time on the engine's clock, as of its last reading.
    pub fn uptime(&self) -> Duration {
        self.state.clock.uptime()
    }

    /// The [uptime](Self::uptime) at which to call [`meet_deadlines`](Self::meet_deadlines).
    pub fn next_deadline(&self) -> Option<Duration> {
        let state = &self.state;
        let alarm = state.waiters.next_alarm().map(|(alarm, _)| alarm);
        let expiry = state.keyspace.next_expired_at_ms().map(|at_ms| state.clock.uptime_at(at_ms));
        let scheduled =
            state.keyspace.next_scheduled_ms().map(|at_ms| state.clock.uptime_at(at_ms));
        let upkeep = self.cron.upkeep.is_behind().then_some(Duration::ZERO);
        let own_changes = [expiry, scheduled, upkeep].into_iter().filter(|_| !state.is_passive());
        let store = state.store.as_ref().and_then(|store| store.next_deadline());
        let pause = state.pause.map(|pause| pause.until);
        [alarm, state.waiters.next_key_alarm(), store, pause]
            .into_iter()
            .chain(own_changes)
            .flatten()
            .min()
    }

    /// For a caller that has been away, and is about to send a request.
    pub fn meet_overdue_deadlines(&mut self) {
        if let Some(deadline) = self.next_deadline() {
            self.state.stop_timing();
            if deadline <= self.uptime() {
                self.meet_deadlines();
            }
        }
    }

    /// Does a bounded slice of what is due: scheduled entries, timeouts, key expiry, and what cron fell
    /// behind on.
    pub fn meet_deadlines(&mut self) {
        self.state.stop_timing();
        if self.state.pause.is_some_and(|pause| pause.until <= self.uptime()) {
            self.state.unpause();
        }
        if !self.state.is_passive() {
            command::add_due_entries(&mut self.state, DEADLINES_PER_SLICE);
        }
        command::serve_alarms(&mut self.state, &self.table, DEADLINES_PER_SLICE);
        self.expire_keys();
        if self.cron.upkeep.is_behind() {
            self.tend_streams();
        }
        self.state.stop_timing();
    }

    fn expire_keys(&mut self) {
        let (state, mut allowance) = (&mut self.state, DEADLINES_PER_SLICE);
        let now_ms = state.clock.unix_ms();
        if !state.keyspace.may_have_expired(now_ms) || state.is_passive() {
            return;
        }
        for db in state.keyspace.indexes() {
            while let Some((_, key)) = state.keyspace[db]
                .next_expiry()
                .filter(|&(at_ms, _)| at_ms < now_ms && allowance > 0)
            {
                state.expire_if_due(db, &key.clone());
                state.journal.end_step();
                allowance -= 1;
            }
        }
        state.keyspace.recount_expiry();
        command::serve_signals(state, &self.table);
    }

    /// Stores what has changed, and lets out the replies that waited for it. Call it before flushing.
    pub fn persist(&mut self) {
        if !self.state.keyspace.events.is_empty() {
            self.state.publish_events(None);
        }
        if !std::mem::replace(&mut self.was_replica, self.state.is_replica()) && self.was_replica {
            command::end_waits_to_write(&mut self.state, &self.table);
        }
        self.state.with_store(|store, state| store.turn(state));
        if self.state.marks.failure.is_some() && self.state.waiters.iter().len() > 0 {
            command::retry_all(&mut self.state, &self.table);
        }
    }

    /// Whether a client has outrun the disk or a subscriber, and should not be read for now.
    pub fn must_wait(&self, id: ClientId) -> bool {
        let client = &self.state.clients[id];
        client.wrote_up_to > self.state.marks.admitted || client.is_paused()
    }

    /// Whether flushing has left some client with requests to run, or with output.
    pub fn has_work(&self) -> bool {
        self.state.clients.has_work()
    }

    /// For an engine with no store: keeps effects from now on, for [`take_journal`](Self::take_journal).
    pub fn start_journal(&mut self) {
        self.state.journal.start_recording(0);
    }

    /// The effects since the last call, as RESP commands that repeat them on aeddy or on Redis.
    pub fn take_journal(&mut self) -> Vec<u8> {
        let effects = self.state.journal.unread().to_vec();
        self.state.journal.clear();
        effects
    }

    /// Does what SHUTDOWN does. It is refused, and the log says why, if data would be lost.
    pub fn request_shutdown(&mut self) {
        if !self.state.stop_when_replicas_have_all(Stop::default()) {
            self.state.request_shutdown(Stop::default());
        }
    }

    /// Stops whatever happens, and abandons any script. [`close`](Self::close) says if data was lost.
    pub fn insist_on_shutdown(&mut self) {
        self.state
            .request_shutdown(Stop { saves: self.state.script.map(|_| false), is_forced: true });
    }

    /// Whether it is time to [close](Self::close).
    pub fn shutdown_requested(&self) -> bool {
        self.state.shutdown_requested
    }

    /// Leaves the files tidy, and lets out the last replies. An error means that data was not stored.
    pub fn close(&mut self) -> io::Result<()> {
        let closed = self.state.order(Order::Close);
        self.state.unsaved.take().map_or(closed, Err).map_err(io::Error::other)
    }
}
