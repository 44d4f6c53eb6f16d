//! The steps of a turn, for those who want to watch them.

use std::fmt::{self, Debug, Display};
use std::time::Duration;

/// One thing that a [`Reactor`](super::Reactor) does. It is displayed in plain words.
#[derive(Clone, Copy, Debug)]
pub enum Step<File, Timer> {
    /// [`Handler::before_sleep`](super::Handler::before_sleep).
    BeforeSleep,
    /// The poll.
    Woke {
        /// Counts the polls, from one.
        turn: u64,
        /// How long it was allowed to take. `None` is for ever.
        timeout: Option<Duration>,
        /// How long it took.
        slept: Duration,
        /// How many files get a go in this turn.
        ready_files: usize,
    },
    /// [`Handler::readable`](super::Handler::readable).
    Readable(File),
    /// [`Handler::writable`](super::Handler::writable).
    Writable(File),
    /// [`Handler::timer`](super::Handler::timer).
    Timer {
        /// Which.
        timer: Timer,
        /// How long ago it fell due.
        late: Duration,
    },
}

impl<File: Debug, Timer: Debug> Display for Step<File, Timer> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ms = |time: &Duration| time.as_secs_f64() * 1000.0;
        match self {
            Self::BeforeSleep => write!(f, "before sleep"),
            Self::Readable(file) => write!(f, "{file:?} is readable"),
            Self::Writable(file) => write!(f, "{file:?} is writable"),
            Self::Timer { timer, late } => {
                write!(f, "timer {timer:?} runs, {:.1} ms late", ms(late))
            }
            Self::Woke { turn, timeout, slept, ready_files } => {
                match timeout {
                    None => write!(f, "turn {turn}: slept {:.1} ms with no limit", ms(slept)),
                    Some(Duration::ZERO) => write!(f, "turn {turn}: did not sleep"),
                    Some(limit) => {
                        write!(f, "turn {turn}: slept {:.1} of {:.1} ms", ms(slept), ms(limit))
                    }
                }?;
                match ready_files {
                    0 => write!(f, "; no file is ready"),
                    1 => write!(f, "; 1 file is ready"),
                    _ => write!(f, "; {ready_files} files are ready"),
                }
            }
        }
    }
}
