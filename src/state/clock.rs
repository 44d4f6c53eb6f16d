//! The engine's time. It stands still between readings, and in tests it moves only when told to.

use std::time::{Duration, Instant, SystemTime};

/// Two times that advance together: a monotonic one for timeouts, and the date for IDs and expiry.
pub struct Clock {
    started: Instant,
    /// The date at `started`, as it must have been for the date to be right now.
    started_unix: Duration,
    uptime: Duration,
    unix: Duration,
    unix_ms: u64,
    is_virtual: bool,
    is_date_held: bool,
}

impl Clock {
    /// The system's clock.
    pub fn system() -> Self {
        let mut clock = Self { is_virtual: false, ..Self::starting_at(0) };
        clock.check_date();
        clock
    }

    /// A clock that shows `unix_ms` until it is [advanced](Self::advance).
    pub fn starting_at(unix_ms: u64) -> Self {
        let started_unix = Duration::from_millis(unix_ms);
        Self {
            started: Instant::now(),
            started_unix,
            uptime: Duration::ZERO,
            unix: started_unix,
            unix_ms,
            is_virtual: true,
            is_date_held: false,
        }
    }

    /// Moves a virtual clock on.
    pub fn advance(&mut self, by: Duration) {
        self.set_uptime(self.uptime + by);
    }

    /// Reads the system's clock, and returns the time since the last reading.
    #[inline]
    pub(crate) fn read(&mut self) -> Duration {
        let before = self.uptime;
        if !self.is_virtual {
            self.set_uptime(self.started.elapsed());
        }
        self.uptime - before
    }

    /// What a reading would make the uptime.
    #[cfg(feature = "lua")]
    pub(crate) fn peek(&self) -> Duration {
        if self.is_virtual { self.uptime } else { self.started.elapsed() }
    }

    /// Follows the system's date if it has been set. Deriving the date saves a reading per command.
    pub(crate) fn check_date(&mut self) {
        if self.is_virtual {
            return;
        }
        // The date was read at some moment between the two others. Change only what that disproves.
        let before = self.started.elapsed();
        let date = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let after = self.started.elapsed();
        self.started_unix =
            self.started_unix.clamp(date.saturating_sub(after), date.saturating_sub(before));
        self.set_uptime(after);
    }

    #[inline]
    fn set_uptime(&mut self, uptime: Duration) {
        self.uptime = uptime;
        if !self.is_date_held {
            self.unix = self.started_unix + uptime;
            self.unix_ms = self.unix.as_millis() as u64;
        }
    }

    /// While held, the date does not follow the readings. Returns whether it was held before.
    pub(crate) fn hold_date(&mut self, is_held: bool) -> bool {
        std::mem::replace(&mut self.is_date_held, is_held)
    }

    /// The monotonic time: how long the clock has run.
    #[inline]
    pub(crate) fn uptime(&self) -> Duration {
        self.uptime
    }

    #[inline]
    pub(crate) fn unix(&self) -> Duration {
        self.unix
    }

    #[inline]
    pub(crate) fn unix_ms(&self) -> u64 {
        self.unix_ms
    }

    /// The [uptime](Self::uptime) at which the date will be `unix_ms`.
    pub(crate) fn uptime_at(&self, unix_ms: u64) -> Duration {
        Duration::from_millis(unix_ms).saturating_sub(self.started_unix)
    }
}
