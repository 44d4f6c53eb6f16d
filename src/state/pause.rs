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

impl Pause {
    /// A second pause can only add to the first.
    fn add_to(self, earlier: &mut Option<Self>) {
        let old = earlier.unwrap_or(self);
        *earlier = Some(Self { of: old.of.max(self.of), until: old.until.max(self.until) });
    }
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

    pub fn pause(&mut self, new: Pause) {
        new.add_to(&mut self.pause);
        self.stopping.iter_mut().for_each(|stopping| new.add_to(&mut stopping.other_pause));
    }

    pub fn unpause(&mut self) {
        self.pause = None;
        self.stopping.iter_mut().for_each(|stopping| stopping.other_pause = None);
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
