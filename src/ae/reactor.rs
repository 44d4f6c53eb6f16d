//! The loop itself.

use super::files::{FileId, Files};
use super::timers::{TimerId, Timers};
use super::{Figures, Handler, Step};
use mio::event::Source;
use mio::{Events, Poll, Waker};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::time::{Duration, Instant};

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
    turns: u64,
    reports_steps: bool,
    busy_poll: Duration,
    /// Busy polling lasts until then.
    alert_until: Option<Instant>,
    figures: Figures,
    /// When the last wait ended, until the handler has had its say before the next.
    woke_at: Option<Instant>,
    settled_at: Option<Instant>,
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
            turns: 0,
            reports_steps: false,
            busy_poll: Duration::ZERO,
            alert_until: None,
            figures: Figures::default(),
            woke_at: None,
            settled_at: None,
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
        self.prepare_to_sleep(handler);
        self.process_events(handler, None)
    }

    /// The first part of a [turn](Self::turn), for a program with a loop of its own.
    pub fn prepare_to_sleep(&mut self, handler: &mut H) {
        self.step(handler, Step::BeforeSleep, |handler, reactor| handler.before_sleep(reactor));
        if let Some(woke_at) = self.woke_at.take() {
            let busy = *self.settled_at.insert(Instant::now()) - woke_at;
            self.figures += Figures { turns: 1, busy, longest_turn: busy, ..Figures::default() };
        }
    }

    /// The rest of a turn. It sleeps for no longer than `patience`.
    pub fn process_events(
        &mut self,
        handler: &mut H,
        patience: Option<Duration>,
    ) -> io::Result<()> {
        let timeout = self.poll_timeout().into_iter().chain(patience).min();
        let started = self.is_watched().then(Instant::now);
        self.wait(timeout)?;
        let woke_at = *self.woke_at.insert(Instant::now());
        self.figures.idle += self.settled_at.take().map_or(Duration::ZERO, |then| woke_at - then);
        (self.turns, self.skip_sleep) = (self.turns + 1, false);
        if let Some(started) = started {
            let (turn, ready_files) = (self.turns, self.files.ready_count());
            let step = Step::Woke { turn, timeout, slept: started.elapsed(), ready_files };
            log::trace!("{step}");
            self.report(handler, step, started);
        }
        self.run_file_events(handler);
        self.run_time_events(handler);
        Ok(())
    }

    /// How long the loop may sleep. `None` is for ever, so an overdue timer must give zero.
    pub fn poll_timeout(&self) -> Option<Duration> {
        if self.skip_sleep || self.stopping || self.files.ready_count() > 0 {
            return Some(Duration::ZERO);
        }
        let nearest = self.timers.nearest()?;
        Some(nearest.saturating_duration_since(Instant::now()))
    }

    fn wait(&mut self, mut timeout: Option<Duration>) -> io::Result<()> {
        let mut has_events = false;
        if let Some(alert_until) = self.alert_until {
            let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
            let spin_until = deadline.map_or(alert_until, |deadline| deadline.min(alert_until));
            while !has_events && Instant::now() < spin_until {
                has_events = self.poll(Some(Duration::ZERO))?;
            }
            timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        }
        if (has_events || self.poll(timeout)?) && !self.busy_poll.is_zero() {
            self.alert_until = Instant::now().checked_add(self.busy_poll);
        }
        Ok(())
    }

    /// Returns whether the kernel had anything to report.
    fn poll(&mut self, timeout: Option<Duration>) -> io::Result<bool> {
        match self.poll.poll(&mut self.events, timeout) {
            Ok(()) => self.events.iter().for_each(|event| self.files.notice(event)),
            // A signal ended the sleep early. The next turn works out what is left of it.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(!self.events.is_empty())
    }

    /// Gives each ready file one go. Those with more to do queue up again, for the next turn.
    fn run_file_events(&mut self, handler: &mut H) {
        for _ in 0..self.files.ready_count() {
            let Some(id) = self.files.pop_ready() else { break };

            // Read before write: the reply to what is read now can leave in the same write.
            // The file is looked up afresh at each step, since any callback may remove it.
            if let Some(tag) = self.files.tag_if_readable(id) {
                let progress = self.step(handler, Step::Readable(tag), |handler, reactor| {
                    handler.readable(reactor, tag)
                });
                self.files.after_read(id, progress);
            }
            if let Some(tag) = self.files.tag_if_writable(id) {
                let progress = self.step(handler, Step::Writable(tag), |handler, reactor| {
                    handler.writable(reactor, tag)
                });
                self.files.after_write(id, progress);
            }
            self.files.requeue_if_ready(id);
        }
    }

    fn run_time_events(&mut self, handler: &mut H) {
        for id in self.timers.due(Instant::now()) {
            if let Some((timer, due)) = self.timers.get(id) {
                let late = due.elapsed();
                self.figures.worst_timer_lateness = self.figures.worst_timer_lateness.max(late);
                let step = Step::Timer { timer, late };
                let next =
                    self.step(handler, step, |handler, reactor| handler.timer(reactor, timer));
                self.timers.after_run(id, next);
            }
        }
    }

    /// Runs one callback, and tells whoever is watching.
    #[inline]
    fn step<R>(
        &mut self,
        handler: &mut H,
        step: Step<H::File, H::Timer>,
        callback: impl FnOnce(&mut H, &mut Self) -> R,
    ) -> R {
        log::trace!("  {step}");
        let started = self.reports_steps.then(Instant::now);
        let result = callback(handler, self);
        if let Some(started) = started {
            self.report(handler, step, started);
        }
        result
    }

    fn is_watched(&self) -> bool {
        self.reports_steps || log::log_enabled!(log::Level::Trace)
    }

    fn report(&self, handler: &mut H, step: Step<H::File, H::Timer>, started: Instant) {
        if self.reports_steps {
            handler.stepped(step, started);
        }
    }

    /// How the loop has spent its time since this was last called.
    pub fn take_figures(&mut self) -> Figures {
        std::mem::take(&mut self.figures)
    }

    /// Has [`Handler::stepped`] called from now on.
    pub fn report_steps(&mut self) {
        self.reports_steps = true;
    }

    /// After a file event, the loop keeps polling for this long before it sleeps. Waking a thread
    /// takes tens of microseconds, so that buys quicker answers with a busy core. Zero turns it off.
    pub fn set_busy_poll(&mut self, duration: Duration) {
        self.busy_poll = duration;
        self.alert_until.take_if(|_| duration.is_zero());
    }

    /// Gives `source`, which must not block, a read event that lasts until it is removed.
    ///
    /// ```
    /// use aeddy::ae::{Handler, Progress, Reactor};
    /// use mio::net::UnixStream;
    /// use std::io::{Read, Write};
    ///
    /// struct Listener(UnixStream, Vec<u8>);
    ///
    /// impl Handler for Listener {
    ///     type File = ();
    ///     type Timer = ();
    ///
    ///     fn readable(&mut self, _: &mut Reactor<Self>, (): ()) -> Progress {
    ///         let mut byte = [0];
    ///         let Ok(1) = self.0.read(&mut byte) else { return Progress::WouldBlock };
    ///         self.1.extend(byte);
    ///         Progress::More
    ///     }
    /// }
    ///
    /// let (mut speaker, socket) = UnixStream::pair()?;
    /// let (mut listener, mut reactor) = (Listener(socket, Vec::new()), Reactor::new()?);
    /// reactor.add_file(&mut listener.0, ())?;
    /// speaker.write_all(b"hi")?;
    /// // One edge from the kernel, and a byte a turn for as long as the handler says there is more.
    /// reactor.turn(&mut listener)?;
    /// reactor.turn(&mut listener)?;
    /// assert_eq!(listener.1, b"hi");
    /// # Ok::<(), std::io::Error>(())
    /// ```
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

/// It is readable when some file has a new event, so that another loop can wait for this one.
impl<H: Handler> AsRawFd for Reactor<H> {
    fn as_raw_fd(&self) -> RawFd {
        self.poll.as_raw_fd()
    }
}
