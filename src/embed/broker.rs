//! A broker on the calling thread.

use super::commands::Caller;
use super::connection::{Carrier, Connection};
use super::{Commands, Error, Handle, Message, Reply, Result, Running, Subscription};
use crate::ae::Reactor;
use crate::config::Config;
use crate::resp::Args;
use crate::server::{self, Core, File, Letter, Listener, StartError};
use mio::event::Source;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, RawFd};
use std::time::{Duration, Instant};
use std::{io, thread};

/// A broker that belongs to the thread that started it, where its [`Commands`] are direct calls.
///
/// It serves sockets, other threads and timers only while that thread is in one of its methods. So
/// either [`run`](Self::run) it, or give it [turns](Self::turn). Dropping it [closes](Self::close) it.
pub struct Broker {
    event_loop: EventLoop,
    connection: Connection,
}

struct EventLoop {
    reactor: Reactor<Core>,
    core: Core,
    /// The engine's uptime at the last poll.
    polled_at: Duration,
    is_closed: bool,
}

impl Broker {
    /// Opens the sockets that `config` names, and loads its data.
    pub fn start(config: Config) -> std::result::Result<Self, StartError> {
        let (reactor, core, address) = server::start(config)?;
        let event_loop = EventLoop { reactor, core, polled_at: Duration::ZERO, is_closed: false };
        Ok(Self { event_loop, connection: Connection::new(&address, thread::current().id()) })
    }

    /// Starts one on a thread of its own.
    pub fn spawn(config: Config) -> std::result::Result<Running, StartError> {
        Running::start(config)
    }

    /// A way for other threads to call it.
    pub fn handle(&self) -> Handle {
        Handle(self.connection.sibling())
    }

    /// Where it serves TCP, if it does.
    pub fn tcp_address(&self) -> Option<SocketAddr> {
        self.event_loop.core.sockets.listeners.iter().find_map(Listener::tcp_address)
    }

    /// Everywhere that it listens, for people to read.
    pub fn addresses(&self) -> Vec<String> {
        self.event_loop.core.sockets.listeners.iter().map(Listener::to_string).collect()
    }

    /// Does what SHUTDOWN does whenever `source` gets something to read, as a signal's pipe does.
    pub fn stop_on(&mut self, source: &mut impl Source) -> io::Result<()> {
        self.event_loop.reactor.add_file(source, File::Stop).map(drop)
    }

    /// Serves until a client sends SHUTDOWN, and then closes.
    pub fn run(mut self) -> Result<()> {
        self.event_loop.reactor.run(&mut self.event_loop.core)?;
        self.close()
    }

    /// Waits for up to `timeout` for something to do, does it, and sends the replies.
    /// Once a client has sent SHUTDOWN, it fails with [`Error::Closed`].
    pub fn turn(&mut self, timeout: Duration) -> Result<()> {
        self.event_loop.turn(timeout)
    }

    /// How soon it needs a turn. It also needs one when [its descriptor](AsRawFd) is readable.
    pub fn next_turn_in(&self) -> Duration {
        self.event_loop.reactor.poll_timeout().unwrap_or(Duration::MAX)
    }

    /// A subscription's next message, or `None` if there is none within `timeout`. It serves others
    /// while it waits.
    #[inline]
    pub fn receive(
        &mut self,
        subscription: &mut Subscription,
        timeout: Duration,
    ) -> Result<Option<Message>> {
        subscription.receive_by(&mut self.event_loop, timeout)
    }

    /// Stores what its settings say to, and stops. An error means that some data was not stored.
    pub fn close(mut self) -> Result<()> {
        Ok(self.event_loop.close()?)
    }
}

impl AsRawFd for Broker {
    fn as_raw_fd(&self) -> RawFd {
        self.event_loop.reactor.as_raw_fd()
    }
}

impl Commands for Broker {}

impl Caller for Broker {
    #[inline]
    fn request(&mut self, words: Args) -> Result<Reply> {
        self.connection.call(&mut self.event_loop, words)
    }

    fn open_subscription(&mut self, names: [&[&str]; 2]) -> Result<Subscription> {
        Subscription::open(self.connection.sibling(), &mut self.event_loop, names)
    }
}

impl EventLoop {
    fn turn(&mut self, timeout: Duration) -> Result<()> {
        if self.core.engine.shutdown_requested() {
            self.close()?;
            return Err(Error::Closed);
        }
        self.reactor.process_events(&mut self.core, Some(timeout))?;
        self.reactor.prepare_to_sleep(&mut self.core);
        self.polled_at = self.core.engine.uptime();
        Ok(())
    }

    /// Sends what replies the sockets will still take.
    fn close(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.is_closed, true) {
            return Ok(());
        }
        let Core { engine, sockets, .. } = &mut self.core;
        engine.insist_on_shutdown();
        let closed = engine.close();
        sockets.flush_all(&mut self.reactor, engine);
        sockets.close_pipes();
        crate::process::unpin();
        closed
    }
}

impl Carrier for EventLoop {
    #[inline]
    fn send(&mut self, _: &mut Connection, letter: Letter) -> Result<()> {
        /// A host that does nothing but call must not starve the others, or cron.
        const POLL_EVERY: Duration = Duration::from_millis(1);
        if self.is_closed {
            return Err(Error::Closed);
        }
        let Core { engine, sockets, .. } = &mut self.core;
        sockets.read_notices(&mut self.reactor, engine);
        engine.meet_overdue_deadlines();
        sockets.deliver(&mut self.reactor, engine, letter);
        self.reactor.prepare_to_sleep(&mut self.core);
        let engine = &self.core.engine;
        if engine.uptime() - self.polled_at >= POLL_EVERY && !engine.shutdown_requested() {
            self.turn(Duration::ZERO)?;
        }
        Ok(())
    }

    #[inline]
    fn await_output(&mut self, connection: &mut Connection, patience: Duration) -> Result<bool> {
        let mut started = None;
        while !connection.has_output(Duration::ZERO)? {
            match started.map(|started: Instant| patience.checked_sub(started.elapsed())) {
                Some(None) => return Ok(false),
                left => {
                    started.get_or_insert_with(Instant::now);
                    self.turn(left.flatten().unwrap_or(patience))?;
                }
            }
        }
        Ok(true)
    }
}

impl Drop for EventLoop {
    fn drop(&mut self) {
        // After a panic, memory may be in a state that must not be stored.
        if !thread::panicking()
            && let Err(error) = self.close()
        {
            log::error!("The broker stopped without storing everything: {error}");
        }
    }
}
