//! The loop itself.

use super::Handler;
use super::files::{FileId, Files};
use super::timers::{TimerId, Timers};
use mio::event::Source;
use mio::{Events, Poll, Waker};
use std::time::{Duration, Instant};
use std::{io, mem};

/// Edges beyond this many stay with the kernel until the next turn.
const EVENTS_PER_POLL: usize = 1024;

/// Waits for file and time events, and calls a handler of type `H` for each.
pub struct Reactor<H: Handler> {
    poll: Poll,
    events: Events,
    files: Files<H::File>,
    timers: Timers<H::Timer>,
    skip_sleep: bool,
    stopping: bool,
}

impl<H: Handler> Reactor<H> {
    /// A reactor with no events.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            poll: Poll::new()?,
            events: Events::with_capacity(EVENTS_PER_POLL),
            files: Files::new(),
            timers: Timers::new(),
            skip_sleep: false,
            stopping: false,
        })
    }

    /// Turns the loop until a callback calls [`stop`](Self::stop). This is ae's `aeMain`.
    pub fn run(&mut self, handler: &mut H) -> io::Result<()> {
        while !self.stopping {
            self.turn(handler)?;
        }
        self.stopping = false;
        Ok(())
    }

    /// Sleeps until there is something to do, and does it. This is ae's `aeProcessEvents`.
    pub fn turn(&mut self, handler: &mut H) -> io::Result<()> {
        handler.before_sleep(self);
        self.wait()?;
        self.run_file_events(handler);
        self.run_time_events(handler);
        Ok(())
    }

    fn wait(&mut self) -> io::Result<()> {
        let timeout = self.poll_timeout();
        match self.poll.poll(&mut self.events, timeout) {
            Ok(()) => self.events.iter().for_each(|event| self.files.notice(event)),
            // A signal ended the sleep early. The next turn works out what is left of it.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// How long the loop may sleep. `None` is for ever, so an overdue timer must give zero.
    fn poll_timeout(&mut self) -> Option<Duration> {
        if mem::take(&mut self.skip_sleep) || self.stopping || self.files.ready_count() > 0 {
            return Some(Duration::ZERO);
        }
        let nearest = self.timers.nearest()?;
        Some(nearest.saturating_duration_since(Instant::now()))
    }

    /// Gives each ready file one go. Those with more to do queue up again, for the next turn.
    fn run_file_events(&mut self, handler: &mut H) {
        for _ in 0..self.files.ready_count() {
            let Some(id) = self.files.pop_ready() else { break };

            // Read before write: the reply to what is read now can leave in the same write.
            // The file is looked up afresh at each step, since any callback may remove it.
            if let Some(tag) = self.files.tag_if_readable(id) {
                let progress = handler.readable(self, tag);
                self.files.after_read(id, progress);
            }
            if let Some(tag) = self.files.tag_if_writable(id) {
                let progress = handler.writable(self, tag);
                self.files.after_write(id, progress);
            }
            self.files.requeue_if_ready(id);
        }
    }

    fn run_time_events(&mut self, handler: &mut H) {
        for id in self.timers.due(Instant::now()) {
            if let Some(tag) = self.timers.tag(id) {
                let next = handler.timer(self, tag);
                self.timers.after_run(id, next);
            }
        }
    }

    /// Gives `source`, which must not block, a read event that lasts until it is removed.
    pub fn add_file(&mut self, source: &mut impl Source, tag: H::File) -> io::Result<FileId> {
        self.files.add(self.poll.registry(), source, tag)
    }

    /// Makes a handle with which another thread can have [`Handler::readable`] called for `tag`.
    /// mio allows a loop only one.
    pub fn add_waker(&mut self, tag: H::File) -> io::Result<Waker> {
        self.files
            .add_with(tag, |token| Waker::new(self.poll.registry(), token))
            .map(|(_, waker)| waker)
    }

    /// Has a file read again. A handler that wants a pause in its reading answers
    /// [`WouldBlock`](super::Progress::WouldBlock) without having been told so, and calls this later.
    pub fn resume_reading(&mut self, id: FileId) {
        self.files.assume_readable(id);
    }

    /// Forgets a file. It gets no further callback, even one that was due in this turn.
    pub fn remove_file(&mut self, source: &mut impl Source, id: FileId) -> io::Result<()> {
        self.files.remove(self.poll.registry(), source, id)
    }

    /// Asks for [`Handler::writable`]. Costs nothing if the file has a write event already.
    ///
    /// A socket is writable nearly all the time, so write first, and ask only if it refuses bytes.
    pub fn add_write_event(&mut self, source: &mut impl Source, id: FileId) -> io::Result<()> {
        self.files.set_write_event(self.poll.registry(), source, id, true)
    }

    /// Ends a file's write event. Costs nothing if it has none.
    pub fn remove_write_event(&mut self, source: &mut impl Source, id: FileId) -> io::Result<()> {
        self.files.set_write_event(self.poll.registry(), source, id, false)
    }

    /// Asks for [`Handler::timer`] after `delay`: never sooner, and later if a callback is slow.
    /// Timers that are due in the same turn run in no particular order.
    pub fn add_timer(&mut self, delay: Duration, tag: H::Timer) -> TimerId {
        self.timers.add(delay, tag)
    }

    /// Cancels a timer, even one that was due in this turn. Returns whether it still existed.
    pub fn remove_timer(&mut self, id: TimerId) -> bool {
        self.timers.remove(id)
    }

    /// Makes the next poll return at once, for a handler with work of its own to get back to.
    /// This is ae's `AE_DONT_WAIT`.
    pub fn skip_sleep(&mut self) {
        self.skip_sleep = true;
    }

    /// Makes [`run`](Self::run) return at the end of this turn.
    pub fn stop(&mut self) {
        self.stopping = true;
    }
}
