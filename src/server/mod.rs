//! The broker on sockets: the reactor's handler, which moves bytes between them and the engine.

mod connections;
mod listener;
mod socket;

use crate::ae::{Handler, Next, Progress, Reactor, TimerId};
use crate::config::Config;
use crate::engine::Engine;
use crate::persist::{self, DataError, Helpers, RealDisk};
use crate::state::{ClientId, Clock};
use connections::Sockets;
use listener::Listener;
use mio::event::Source;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// Why a broker could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// An address is taken, forbidden or unknown.
    #[error("cannot listen on {address}: {cause}")]
    Address {
        /// The address or path.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The settings name no socket.
    #[error("nowhere to listen: set a port and a bind address, or a unixsocket")]
    Nowhere,
    /// The system would not give the event loop what it needs.
    #[error("cannot start the event loop: {0}")]
    EventLoop(io::Error),
    /// The data is damaged, in use, or out of reach.
    #[error(transparent)]
    Data(#[from] DataError),
}

/// A broker that is listening.
pub struct Server {
    reactor: Reactor<Broker>,
    broker: Broker,
}

impl Server {
    /// Opens the sockets that `config` names and loads its data. Clients are served once it
    /// [runs](Self::run).
    pub fn start(config: Config) -> Result<Self, StartError> {
        let mut reactor = Reactor::new().map_err(StartError::EventLoop)?;
        let mut listeners = Listener::bind_all(&config)?;
        for (index, listener) in listeners.iter_mut().enumerate() {
            reactor
                .add_file(&mut listener.source(), File::Listener(index))
                .map_err(StartError::EventLoop)?;
        }
        let waker = reactor.add_waker(File::Helpers).map_err(StartError::EventLoop)?;
        reactor.add_timer(Duration::ZERO, Timer::Cron);

        let mut engine = Engine::new(config, Clock::system(), fastrand::u64(..));
        persist::open(&mut engine, Arc::new(RealDisk), Helpers::Threads(Arc::new(waker)))?;
        let broker = Broker { engine, sockets: Sockets::new(listeners), deadline: None };
        Ok(Self { reactor, broker })
    }

    /// Where it listens, for people to read.
    pub fn addresses(&self) -> Vec<String> {
        self.broker.sockets.listeners.iter().map(Listener::to_string).collect()
    }

    /// Does what SHUTDOWN does whenever `source` gets something to read, as a signal's pipe does.
    pub fn stop_on(&mut self, source: &mut impl Source) -> io::Result<()> {
        self.reactor.add_file(source, File::Stop).map(drop)
    }

    /// Serves until it is told to stop, then closes its files and sends what replies the sockets
    /// will still take.
    pub fn run(mut self) -> io::Result<()> {
        self.reactor.run(&mut self.broker)?;
        let closed = self.broker.engine.close();
        self.broker.sockets.flush_all(&mut self.reactor, &mut self.broker.engine);
        closed
    }
}

#[derive(Clone, Copy)]
enum File {
    Listener(usize),
    Client(ClientId),
    Stop,
    /// A helper thread has news, which `before_sleep` collects.
    Helpers,
}

#[derive(Clone, Copy)]
enum Timer {
    Cron,
    /// The engine's next deadline: a blocked client's timeout, or a key's expiry.
    Deadline,
    /// A listener that could not accept, for want of descriptors perhaps, tries again.
    Accept(usize),
}

struct Broker {
    engine: Engine,
    sockets: Sockets,
    /// The timer that is set for the engine's deadline, and that deadline.
    deadline: Option<(TimerId, Duration)>,
}

impl Handler for Broker {
    type File = File;
    type Timer = Timer;

    fn readable(&mut self, reactor: &mut Reactor<Self>, file: File) -> Progress {
        match file {
            File::Client(id) => self.sockets.read(reactor, &mut self.engine, id),
            File::Listener(index) => self.sockets.accept(reactor, &mut self.engine, index),
            File::Stop => {
                log::info!("Stopping: a signal arrived");
                self.engine.request_shutdown();
                Progress::WouldBlock
            }
            File::Helpers => Progress::WouldBlock,
        }
    }

    fn writable(&mut self, reactor: &mut Reactor<Self>, file: File) -> Progress {
        match file {
            File::Client(id) => self.sockets.flush(reactor, &mut self.engine, id),
            File::Listener(_) | File::Stop | File::Helpers => Progress::WouldBlock,
        }
    }

    fn timer(&mut self, reactor: &mut Reactor<Self>, timer: Timer) -> Next {
        match timer {
            Timer::Cron => Next::After(self.engine.cron()),
            Timer::Deadline => {
                self.deadline = None;
                self.engine.meet_deadlines();
                Next::NoMore
            }
            Timer::Accept(index) => self.sockets.retry_accept(reactor, &mut self.engine, index),
        }
    }

    fn before_sleep(&mut self, reactor: &mut Reactor<Self>) {
        self.engine.catch_up(&mut |engine| self.sockets.attend_to_all(reactor, engine));
        if self.engine.shutdown_requested() {
            reactor.stop();
        }
        self.engine.persist();
        self.sockets.flush_all(reactor, &mut self.engine);
        self.sockets.resume_paused(reactor, &mut self.engine);
        if self.engine.has_work() {
            reactor.skip_sleep();
        }
        self.follow_deadline(reactor);
    }
}

impl Broker {
    /// Keeps one timer set for no later than the engine's deadline. One that is early costs a turn.
    fn follow_deadline(&mut self, reactor: &mut Reactor<Self>) {
        let Some(wanted) = self.engine.next_deadline() else { return };
        if self.deadline.is_some_and(|(_, set_for)| set_for <= wanted) {
            return;
        }
        let timer = reactor.add_timer(wanted.saturating_sub(self.engine.uptime()), Timer::Deadline);
        if let Some((outdated, _)) = self.deadline.replace((timer, wanted)) {
            reactor.remove_timer(outdated);
        }
    }
}
