//! serverCron: the housekeeping that runs `hz` times a second, a bounded slice of each job per tick.

use super::Engine;
use super::upkeep::Upkeep;
use crate::command;
use crate::config::ClientClass;
use crate::state::{Closing, Peer, Role};
use std::time::Duration;

#[derive(Default)]
pub struct Cron {
    pub upkeep: Upkeep,
    /// The number of the client to go on from.
    next_client: u64,
    buffers_shrunk_at: Duration,
}

impl Engine {
    /// Runs one tick, and returns the time until the next.
    pub fn cron(&mut self) -> Duration {
        self.state.clock.check_date();
        self.state.keyspace.now_seconds = self.state.clock.uptime().as_secs() as u32;
        self.tend_clients();
        self.expire_keys();
        self.state.tend_jams();
        self.tend_streams();

        let uptime = self.state.clock.uptime();
        let used = self.state.note_peak_memory();
        self.state.reaper.follow_use(used, uptime);
        self.state.stats.sample(uptime);
        if uptime - self.cron.buffers_shrunk_at >= Duration::from_secs(1) {
            self.cron.buffers_shrunk_at = uptime;
            self.state.clients.shrink();
        }
        self.state.stop_timing();
        Duration::from_secs(1) / self.state.config.hz
    }

    pub(super) fn tend_streams(&mut self) {
        self.cron.upkeep.run_slice(&mut self.state);
        command::serve_signals(&mut self.state, &self.table);
    }

    /// Looks at enough clients to see each about once a second.
    fn tend_clients(&mut self) {
        const AT_LEAST: usize = 100;
        const AT_MOST: usize = 10_000;
        let state = &mut self.state;
        let share = state.clients.len().div_ceil(state.config.hz as usize).clamp(AT_LEAST, AT_MOST);
        let mut clients = state.clients.starting_at(self.cron.next_client);
        let ids: Vec<_> = clients.by_ref().take(share).map(|(id, _)| id).collect();
        self.cron.next_client = { clients }.next().map_or(0, |(_, client)| client.number);

        let timeout = Duration::from_secs(state.config.timeout_seconds.into());
        for id in ids {
            state.enforce_output_limits(id, 0);
            let client = &state.clients[id];
            // Subscribers and blocked readers are silent by design.
            let may_time_out = !timeout.is_zero()
                && client.class() == ClientClass::Normal
                && client.role == Role::Ordinary
                && !client.is_blocked
                && !client.is_paused()
                && state.pause.is_none();
            if may_time_out
                && !matches!(client.peer, Peer::Embedded)
                && state.clock.uptime() - client.active_at > timeout
            {
                log::debug!("Disconnecting {client}: idle for longer than the timeout");
                state.close_client(id, Closing::Now);
            }
        }
    }
}
