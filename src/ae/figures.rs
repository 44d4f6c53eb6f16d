//! How a loop has spent its time.

use std::time::Duration;

/// What [`Reactor::take_figures`](super::Reactor::take_figures) reports.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Figures {
    /// How many turns have ended.
    pub turns: u64,
    /// The time in callbacks.
    pub busy: Duration,
    /// The time waiting for events, asleep or polling.
    pub idle: Duration,
    /// The most that one turn's callbacks took.
    pub longest_turn: Duration,
    /// The longest that a timer had been due when it ran.
    pub worst_timer_lateness: Duration,
}

impl std::ops::AddAssign for Figures {
    fn add_assign(&mut self, later: Self) {
        self.turns += later.turns;
        self.busy += later.busy;
        self.idle += later.idle;
        self.longest_turn = self.longest_turn.max(later.longest_turn);
        self.worst_timer_lateness = self.worst_timer_lateness.max(later.worst_timer_lateness);
    }
}
