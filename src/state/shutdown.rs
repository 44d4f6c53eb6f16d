//! Stopping: first replicas get time to catch up, and then the data is stored.

use super::{Order, Pause, Paused, State};
use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub struct Stop {
    /// `None` saves a snapshot if there are `save` rules.
    pub saves: Option<bool>,
    /// Otherwise it keeps running rather than lose data.
    pub is_forced: bool,
}

/// A stop that is waiting for replicas.
#[derive(Clone, Copy)]
pub struct Stopping {
    stop: Stop,
    offset: u64,
    /// An uptime.
    until: Duration,
    /// What CLIENT PAUSE has asked for, which outlasts a stop that is called off.
    pub(super) other_pause: Option<Pause>,
}

impl State {
    /// Returns whether some replica lags, so that the stop has been put off.
    pub fn stop_when_replicas_have_all(&mut self, stop: Stop) -> bool {
        let patience = Duration::from_secs(self.config.replication.shutdown_seconds.into());
        let (offset, until) = (self.pass_on_effects(), self.clock.uptime() + patience);
        if self.script.is_some() || patience.is_zero() || !self.lags_behind(offset) {
            return false;
        }
        log::info!("Waiting up to {patience:?} for the replicas to catch up");
        let first = self.stopping.take().unwrap_or(Stopping {
            stop,
            offset,
            until,
            other_pause: self.pause,
        });
        self.replication.wants_acknowledgements = true;
        self.pause(Pause { of: Paused::Writes, until });
        self.stopping = Some(Stopping { stop, ..first });
        true
    }

    fn lags_behind(&self, offset: u64) -> bool {
        self.replication.online().any(|replica| !replica.is_silent && replica.acknowledged < offset)
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_some()
    }

    #[inline]
    pub fn go_on_stopping(&mut self) {
        let Some(Stopping { stop, offset, until, .. }) = self.stopping else { return };
        match (self.lags_behind(offset), self.clock.uptime() < until) {
            (true, true) => return,
            (true, false) => log::warn!("Stopping, though a replica lacks the last writes"),
            (false, _) => {}
        }
        self.call_off_stop();
        self.request_shutdown(stop);
    }

    /// Returns whether there was one.
    pub fn call_off_stop(&mut self) -> bool {
        let Some(stopping) = self.stopping.take() else { return false };
        self.unpause();
        self.pause = stopping.other_pause;
        true
    }

    /// Gets ready to stop now, and returns whether it will.
    pub fn request_shutdown(&mut self, Stop { saves, is_forced }: Stop) -> bool {
        if self.shutdown_requested {
            return true;
        }
        let saves = saves.unwrap_or(!self.config.save_rules().is_empty());
        let result = self.order(Order::PrepareToStop { saves });
        self.shutdown_requested = result.is_ok() || is_forced;
        match result {
            Err(error) if is_forced => self.unsaved = Some(error),
            Err(error) => log::error!(
                "Not stopping, since data would be lost ({error}). SHUTDOWN NOSAVE stops regardless"
            ),
            Ok(()) if self.script.is_some() => self.journal.abandon_step(),
            Ok(()) => {}
        }
        self.shutdown_requested
    }
}
