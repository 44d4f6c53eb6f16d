//! CLIENT PAUSE, and the times when the broker must change nothing of its own accord.

use super::State;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Paused {
    Writes,
    All,
}

#[derive(Clone, Copy)]
pub struct Pause {
    pub of: Paused,
    /// An uptime.
    pub until: Duration,
}

impl State {
    /// Then nothing expires, is trimmed by a policy, is redelivered or comes due.
    #[inline]
    pub fn is_passive(&self) -> bool {
        self.pause.is_some() || self.is_replica()
    }

    /// Keys that may not be deleted yet must still look as if they were.
    pub fn hide_expired_if_passive(&mut self) {
        self.keyspace.hidden_before_ms = if self.is_passive() { self.expiry_now_ms() } else { 0 };
    }

    /// A second pause can only add to the first.
    pub fn pause(&mut self, new: Pause) {
        let old = self.pause.unwrap_or(new);
        self.pause = Some(Pause { of: old.of.max(new.of), until: old.until.max(new.until) });
    }

    pub fn unpause(&mut self) {
        self.pause = None;
        self.resume_own_changes();
    }

    pub(super) fn resume_own_changes(&mut self) {
        self.keyspace.hidden_before_ms = 0;
        for id in self.clients.iter().map(|(id, _)| id).collect::<Vec<_>>() {
            self.clients.take_up_again(id);
            if self.clients[id].is_blocked {
                self.waiters.set_retry(id, Some(self.clock.uptime()));
            }
        }
    }
}
