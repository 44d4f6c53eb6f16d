//! What a program tells the reactor, and what the reactor asks of it.

use super::{Reactor, Step};
use std::fmt::Debug;
use std::time::{Duration, Instant};

/// The callbacks of an event loop. Each runs to its end before the next starts.
///
/// Nothing interrupts a callback, so fairness is the handler's half of the bargain: do one bounded
/// piece of work, say whether there is more, and return.
#[expect(unused_variables, reason = "the defaults do nothing, and the names are documentation")]
pub trait Handler: Sized {
    /// Tells the handler which file is ready. It is given to [`Reactor::add_file`].
    type File: Copy + Debug;
    /// Tells the handler which timer is due. It is given to [`Reactor::add_timer`].
    type Timer: Copy + Debug;

    /// `file` may have bytes, a connection, an end of file or an error to report.
    fn readable(&mut self, reactor: &mut Reactor<Self>, file: Self::File) -> Progress {
        Progress::WouldBlock
    }

    /// `file` may accept bytes. Called only while it has a [write event](Reactor::add_write_event).
    fn writable(&mut self, reactor: &mut Reactor<Self>, file: Self::File) -> Progress {
        Progress::WouldBlock
    }

    /// `timer` is due.
    fn timer(&mut self, reactor: &mut Reactor<Self>, timer: Self::Timer) -> Next {
        Next::NoMore
    }

    /// The loop is about to wait. This is the place to send what the last turn produced, with one
    /// write per socket however many replies it holds.
    fn before_sleep(&mut self, reactor: &mut Reactor<Self>) {}

    /// A step that began at `started` has just ended. Called only after [`Reactor::report_steps`].
    fn stepped(&mut self, step: Step<Self::File, Self::Timer>, started: Instant) {}
}

/// How far a read or a write got, which decides whether the next turn tries again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// There may be more to do. The file gets its next go after every other ready file and timer.
    More,
    /// A read from a stream socket returned fewer bytes than were asked for.
    ///
    /// Where that proves the socket empty, the reactor saves the call that would only be told so.
    /// Elsewhere it means the same as [`More`](Self::More).
    ShortRead,
    /// The call failed with [`WouldBlock`](std::io::ErrorKind::WouldBlock), or the handler is done
    /// with this event. The file rests until the kernel reports it again.
    WouldBlock,
}

/// What becomes of a timer that has just run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Run again this long from now. Missed runs are not made up for.
    After(Duration),
    /// Forget the timer: ae's `AE_NOMORE`.
    NoMore,
}
