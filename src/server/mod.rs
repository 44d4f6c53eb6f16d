//! The broker on sockets: the reactor's handler, which moves bytes between them and the engine.

mod admission;
mod connections;
mod dialer;
mod listener;
mod pipes;
mod socket;
#[cfg(feature = "tls")]
mod tls;

pub use listener::Listener;
pub use pipes::{Address, Letter, Link, Notice};

use crate::ae::{Handler, Next, Progress, Reactor, Step, TimerId};
use crate::config::{Config, ConfigError};
use crate::engine::Engine;
use crate::persist::{self, DataError, Helpers, RealDisk};
use crate::process;
use crate::replication::Primary;
use crate::resp::quote;
use crate::state::{ClientId, Clock};
use crate::trace::{Category, Tracer};
use connections::Sockets;
use dialer::Dialer;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

/// Why a broker could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
    /// A directive names a file or a core that cannot be used.
    #[error("{directive}: {cause}")]
    Setting {
        /// The directive.
        directive: String,
        /// What was wrong.
        cause: io::Error,
    },
    /// A user's rules make no sense, or the `aclfile` cannot be read.
    #[error(transparent)]
    Users(#[from] ConfigError),
    /// The data is damaged, in use, or out of reach.
    #[error(transparent)]
    Data(#[from] DataError),
}

impl StartError {
    fn setting(directive: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Setting { directive: directive.into(), cause }
    }
}

#[derive(Clone, Copy)]
pub enum File {
    Listener(usize),
    /// With its number, for narration.
    Client(ClientId, u64),
    Stop,
    /// Another thread has a request, or a helper has news, which `before_sleep` collects.
    Mailbox,
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Listener(index) => write!(f, "listener {}", index + 1),
            Self::Client(_, number) => write!(f, "client {number}"),
            Self::Stop => write!(f, "the signal pipe"),
            Self::Mailbox => write!(f, "the other threads' waker"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Timer {
    ServerCron,
    /// The engine's next deadline, such as a blocked client's timeout or a key's expiry.
    Deadline,
    /// A listener that could not accept, for want of descriptors perhaps, tries again.
    Accept(usize),
}

/// The reactor's handler.
pub struct Core {
    pub engine: Engine,
    pub sockets: Sockets,
    primary: Primary,
    dialer: Dialer,
    /// The timer that is set for the engine's deadline, and that deadline.
    deadline: Option<(TimerId, Duration)>,
}

/// Opens the sockets that `config` names, and loads its data.
pub fn start(mut config: Config) -> Result<(Reactor<Core>, Core, Address), StartError> {
    if !config.cpu_list.is_empty() {
        process::pin_to(&config.cpu_list).map_err(StartError::setting("server-cpulist"))?;
    }
    let has_folder = !config.dir.as_os_str().is_empty();
    if has_folder || config.appendonly || !config.save_rules().is_empty() {
        let named = format!("dir {}", quote(config.dir.as_os_str().as_bytes()));
        config.dir.read_dir().map_err(StartError::setting(named))?;
    }
    let mut reactor = Reactor::new().map_err(StartError::EventLoop)?;
    let listeners = Listener::bind_all(&config)?;
    for (index, listener) in listeners.iter().enumerate() {
        reactor
            .add_file(&mut listener.source(), File::Listener(index))
            .map_err(StartError::EventLoop)?;
    }
    if config.picks_port {
        config.port =
            listeners.iter().find_map(Listener::tcp_address).map_or(0, |address| address.port());
    }
    let waker = Arc::new(reactor.add_waker(File::Mailbox).map_err(StartError::EventLoop)?);
    reactor.add_timer(Duration::ZERO, Timer::ServerCron);

    let mut engine = Engine::new(config, Clock::system(), fastrand::u64(..));
    engine.load_users()?;
    #[cfg(feature = "tls")]
    let certificates = tls::Certificates::new(engine.config())?;
    review(&mut engine.state.config);
    if has_folder {
        persist::open(&mut engine, Arc::new(RealDisk), Helpers::Threads(waker.clone()))?;
    }
    let trace = &engine.config().loop_trace;
    engine.state.tracer = Tracer::new(trace)
        .map_err(StartError::setting(format!("loop-trace {}", trace.display())))?;
    if engine.state.tracer.is_some() {
        reactor.report_steps();
    }
    let ((mailbox, address), dialer) = (pipes::mailbox(waker.clone()), Dialer::new(waker));
    let sockets = Sockets::new(listeners, mailbox);
    #[cfg(feature = "tls")]
    let sockets = sockets.with_certificates(certificates);
    Ok((
        reactor,
        Core { engine, sockets, primary: Primary::default(), dialer, deadline: None },
        address,
    ))
}

/// Says which settings will not have the effect that they seem to.
fn review(config: &mut Config) {
    if !config.inert.is_empty() {
        let names: Vec<_> = config.inert.keys().copied().collect();
        log::info!("These only tune Redis's internals, and have no effect: {}", names.join(", "));
    }
    let room = process::room_for_clients();
    if config.maxclients > room && !config.is_embedded {
        log::warn!(
            "maxclients is {room}, not {}, since the limit on open files allows no more",
            config.maxclients
        );
        config.maxclients = room;
    }
}

impl Handler for Core {
    type File = File;
    type Timer = Timer;

    fn readable(&mut self, reactor: &mut Reactor<Self>, file: File) -> Progress {
        match file {
            File::Client(id, _) => self.sockets.read(reactor, &mut self.engine, id),
            File::Listener(index) => self.sockets.accept(reactor, &mut self.engine, index),
            File::Stop => {
                log::info!("Stopping: a signal arrived");
                self.engine.request_shutdown();
                Progress::WouldBlock
            }
            File::Mailbox => self.sockets.read_mail(reactor, &mut self.engine),
        }
    }

    fn writable(&mut self, reactor: &mut Reactor<Self>, file: File) -> Progress {
        match file {
            File::Client(id, _) => self.sockets.flush(reactor, &mut self.engine, id),
            File::Listener(_) | File::Stop | File::Mailbox => Progress::WouldBlock,
        }
    }

    fn timer(&mut self, reactor: &mut Reactor<Self>, timer: Timer) -> Next {
        match timer {
            Timer::ServerCron => {
                self.sockets.look_for_progress(reactor, &mut self.engine);
                self.primary.cron(&mut self.engine.state);
                Next::After(self.engine.cron())
            }
            Timer::Deadline => {
                self.deadline = None;
                self.engine.meet_deadlines();
                Next::NoMore
            }
            Timer::Accept(index) => self.sockets.retry_accept(reactor, &mut self.engine, index),
        }
    }

    fn before_sleep(&mut self, reactor: &mut Reactor<Self>) {
        let figures = reactor.take_figures();
        self.engine.state.stats.turns += figures;
        self.engine.state.note_delay("eventloop", figures.longest_turn);
        self.engine.catch_up(&mut |engine| self.sockets.attend_to_all(reactor, engine));
        self.engine.state.go_on_stopping();
        if self.engine.shutdown_requested() {
            reactor.stop();
        }
        self.engine.persist();
        self.primary.turn(&mut self.engine.state);
        self.sockets.follower.turn(&mut self.engine);
        if let Some(dialed) = self.dialer.turn(&self.engine.state)
            && let Err(error) =
                dialed.and_then(|stream| self.sockets.add_link(reactor, &mut self.engine, stream))
        {
            self.engine
                .state
                .warn_now_and_then(format_args!("Cannot connect to the primary: {error}"));
        }
        self.sockets.flush_all(reactor, &mut self.engine);
        self.sockets.resume_paused(reactor, &mut self.engine);
        if self.engine.has_work() {
            reactor.skip_sleep();
        }
        self.follow_deadline(reactor);
        reactor.set_busy_poll(self.engine.config().busy_poll);
        self.sockets.mailbox.set_busy_poll(self.engine.config().busy_poll);
    }

    fn stepped(&mut self, step: Step<File, Timer>, started: Instant) {
        let Some(tracer) = &mut self.engine.state.tracer else { return };
        let category = match step {
            Step::BeforeSleep => Category::BeforeSleep,
            Step::Readable(_) | Step::Writable(_) => Category::File,
            Step::Timer { .. } => Category::Timer,
            Step::Woke { turn, .. } => {
                tracer.turn = turn;
                Category::Poll
            }
        };
        tracer.record(category, &step.to_string(), started);
    }
}

impl Core {
    /// Keeps one timer set for no later than the engine's deadline. One that is early costs a turn.
    fn follow_deadline(&mut self, reactor: &mut Reactor<Self>) {
        let patience = self.primary.patience().into_iter().chain(self.sockets.follower.patience());
        let deadlines = patience.map(|patience| self.engine.uptime() + patience);
        let Some(wanted) = deadlines.chain(self.engine.next_deadline()).min() else { return };
        if self.deadline.is_some_and(|(_, set_for)| set_for <= wanted) {
            return;
        }
        let timer = reactor.add_timer(wanted.saturating_sub(self.engine.uptime()), Timer::Deadline);
        if let Some((outdated, _)) = self.deadline.replace((timer, wanted)) {
            reactor.remove_timer(outdated);
        }
    }
}
