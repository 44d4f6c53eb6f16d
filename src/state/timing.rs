//! Charging time to commands, and remembering the slow ones.
//!
//! Reading the clock costs as much as a third of an XADD. So in a run of one quick command, the first
//! is timed alone and the rest together. If a run turns out slow, all are timed alone for a while.

use super::{CommandId, State};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

const LONGEST_RUN: u8 = 32;
/// A threshold below this could be passed by any run.
const FINE_THRESHOLD: Duration = Duration::from_millis(1);
const CAREFUL_FOR: Duration = Duration::from_secs(10);

pub struct SlowEntry {
    pub id: u64,
    pub unix_seconds: u64,
    pub took: Duration,
    pub words: Vec<Vec<u8>>,
    pub address: String,
    pub name: Box<str>,
}

/// The delays of one kind that were past `latency-monitor-threshold`.
#[derive(Default)]
pub struct Spikes {
    /// The worst of each second that had any: the Unix time, and milliseconds.
    pub recent: VecDeque<(u64, u64)>,
    pub worst_ms: u64,
}

#[derive(Default)]
pub struct Timing {
    /// The command that is being timed, and how many times it has run since the clock was read.
    running: Option<(CommandId, u8)>,
    /// The least that SLOWLOG or LATENCY would want to hear of.
    pub threshold: Duration,
    careful_until: Duration,
    /// The newest first.
    pub slow: VecDeque<SlowEntry>,
    pub next_slow_id: u64,
    pub spikes: BTreeMap<&'static str, Spikes>,
}

impl State {
    pub(super) fn follow_thresholds(&mut self) {
        let slowlog = u64::try_from(self.config.slowlog_threshold_us).map(Duration::from_micros);
        let latency = Some(self.config.latency_threshold_ms as u64).filter(|&ms| ms > 0);
        let thresholds = slowlog.into_iter().chain(latency.map(Duration::from_millis));
        self.timing.threshold = thresholds.min().unwrap_or(Duration::MAX);
        let is_fine = self.timing.threshold < FINE_THRESHOLD;
        self.timing.careful_until = if is_fine { Duration::MAX } else { Duration::ZERO };
    }

    /// Charges the time from now on to `command`. Returns whether to call [`lap`](Self::lap) after it.
    #[inline]
    pub fn start_timing(&mut self, command: CommandId, is_quick: bool) -> bool {
        match &mut self.timing.running {
            Some((timed, run @ ..LONGEST_RUN))
                if *timed == command
                    && is_quick
                    && self.timing.careful_until <= self.clock.uptime() =>
            {
                *run += 1;
                return false;
            }
            Some((_, 0)) => {}
            _ => self.stop_timing(),
        }
        self.timing.running = Some((command, 1));
        true
    }

    /// Reads the clock, and charges the command that was running. Another like it may start a run.
    #[inline]
    pub fn lap(&mut self) {
        let elapsed = self.clock.read();
        let Some((command, run @ 1..)) = self.timing.running else { return };
        self.timing.running = Some((command, 0));
        self.stats.command(command).charge(elapsed, run, self.config.tracks_latency);
        if run > 1 && elapsed >= self.timing.threshold {
            self.timing.careful_until =
                self.timing.careful_until.max(self.clock.uptime() + CAREFUL_FOR);
        }
    }

    /// The same, when what follows is no command.
    #[inline]
    pub fn stop_timing(&mut self) {
        self.lap();
        self.timing.running = None;
    }

    /// The same, when a command follows at once. Returns the uptime.
    #[inline]
    pub fn ready_timing(&mut self) -> Duration {
        self.lap();
        self.timing.running = Some((CommandId(u16::MAX), 0));
        self.clock.uptime()
    }

    /// Like [`stop_timing`](Self::stop_timing), but it does not read the clock if it has just done so.
    #[inline]
    pub fn end_timing(&mut self) {
        if self.timing.running.take_if(|(_, run)| *run == 0).is_none() {
            self.stop_timing();
        }
    }

    /// Charges the command that is running so far, for others to run in the middle of it.
    #[cfg(feature = "lua")]
    pub fn pause_timing(&mut self) -> Option<CommandId> {
        let timed = self.timing.running.map(|(command, _)| command);
        self.stop_timing();
        timed
    }

    #[cfg(feature = "lua")]
    pub fn resume_timing(&mut self, command: Option<CommandId>) {
        self.stop_timing();
        self.timing.running = command.map(|command| (command, 1));
    }

    /// For LATENCY.
    pub fn note_delay(&mut self, event: &'static str, took: Duration) {
        const KEPT_SECONDS: usize = 160;
        let (ms, now) = (took.as_millis() as u64, self.clock.unix().as_secs());
        if !(1..=ms).contains(&(self.config.latency_threshold_ms as u64)) {
            return;
        }
        let spikes = self.timing.spikes.entry(event).or_default();
        spikes.worst_ms = spikes.worst_ms.max(ms);
        let earlier = spikes.recent.pop_back_if(|(second, _)| *second == now);
        spikes.recent.push_back((now, earlier.map_or(ms, |(_, earlier)| earlier.max(ms))));
        if spikes.recent.len() > KEPT_SECONDS {
            spikes.recent.pop_front();
        }
    }
}
