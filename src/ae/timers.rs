//! Time events: an unordered list, as in ae.
//!
//! Finding the nearest one looks at them all. That suits a server with a handful of timers. Work
//! with thousands of deadlines should keep them in order itself, and set one timer for the first.

use super::Next;
use super::table::{Key, Table};
use std::time::{Duration, Instant};

/// Names a timer in a [`Reactor`](super::Reactor). It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TimerId(Key);

struct Timer<T> {
    tag: T,
    due: Instant,
}

pub(super) struct Timers<T> {
    list: Table<Timer<T>>,
}

impl<T: Copy> Timers<T> {
    pub fn new() -> Self {
        Self { list: Table::new() }
    }

    pub fn add(&mut self, delay: Duration, tag: T) -> TimerId {
        TimerId(self.list.insert(Timer { tag, due: from_now(delay) }))
    }

    pub fn remove(&mut self, id: TimerId) -> bool {
        self.list.remove(id.0).is_some()
    }

    pub fn nearest(&self) -> Option<Instant> {
        self.list.iter().map(|(_, timer)| timer.due).min()
    }

    /// The list is taken before any of them runs, so a timer that a callback adds or renews waits
    /// for the next turn, and timers cannot keep the loop from its files.
    pub fn due(&self, now: Instant) -> Vec<TimerId> {
        let due = self.list.iter().filter(|(_, timer)| timer.due <= now);
        due.map(|(key, _)| TimerId(key)).collect()
    }

    /// Its tag and when it is due. `None` once the timer has been removed.
    pub fn get(&mut self, id: TimerId) -> Option<(T, Instant)> {
        self.list.get_mut(id.0).map(|timer| (timer.tag, timer.due))
    }

    pub fn after_run(&mut self, id: TimerId, next: Next) {
        match (next, self.list.get_mut(id.0)) {
            (Next::After(delay), Some(timer)) => timer.due = from_now(delay),
            _ => drop(self.remove(id)),
        }
    }
}

/// The clock is monotonic, so setting the date moves no timer. The cap keeps the sum in range.
fn from_now(delay: Duration) -> Instant {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);
    Instant::now() + delay.min(CENTURY)
}
