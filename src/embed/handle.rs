//! A broker on another thread.

use super::commands::Caller;
use super::connection::{Connection, Post};
use super::{Broker, Commands, Reply, Result, Subscription};
use crate::config::Config;
use crate::resp::Args;
use crate::server::{Address, Notice, StartError};
use std::net::SocketAddr;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

/// [`Commands`] from any thread but the broker's own. Each clone is a client of its own, so give
/// one to each thread: a read that waits holds up only the handle that it was made on.
pub struct Handle(pub(super) Connection);

impl Clone for Handle {
    fn clone(&self) -> Self {
        Self(self.0.sibling())
    }
}

impl Commands for Handle {}

impl Caller for Handle {
    fn request(&mut self, words: Args) -> Result<Reply> {
        self.0.call(&mut Post, words)
    }

    fn open_subscription(&mut self, names: [&[&str]; 2]) -> Result<Subscription> {
        Subscription::open(self.0.sibling(), &mut Post, names)
    }
}

/// A broker on a thread of its own. Dropping this [stops](Self::stop) it.
pub struct Running {
    address: Address,
    tcp_address: Option<SocketAddr>,
    /// `None` once it has been joined.
    thread: Option<JoinHandle<Result<()>>>,
    thread_id: thread::ThreadId,
}

impl Running {
    pub(super) fn start(config: Config) -> std::result::Result<Self, StartError> {
        let (sender, outcome) = mpsc::channel();
        let serve = move || {
            let (broker, started) = match Broker::start(config) {
                Ok(broker) => {
                    let addresses = (broker.handle().0.link.address.clone(), broker.tcp_address());
                    (Some(broker), Ok(addresses))
                }
                Err(error) => (None, Err(error)),
            };
            let _ = sender.send(started);
            broker.map_or(Ok(()), Broker::run)
        };
        // As much stack as a main thread has, for the deepest script.
        let builder = thread::Builder::new().name("aeddy".into()).stack_size(8 << 20);
        let thread = builder.spawn(serve).map_err(StartError::EventLoop)?;
        let died = |_| StartError::EventLoop(std::io::Error::other("its thread panicked"));
        let (address, tcp_address) = outcome.recv().map_err(died)??;
        Ok(Self { address, tcp_address, thread_id: thread.thread().id(), thread: Some(thread) })
    }

    /// A way to call it.
    pub fn handle(&self) -> Handle {
        Handle(Connection::new(&self.address, self.thread_id))
    }

    /// Where it serves TCP, if it does.
    pub fn tcp_address(&self) -> Option<SocketAddr> {
        self.tcp_address
    }

    /// Does what [`Broker::close`] does, and waits for the thread to end. Calls that are waiting, and
    /// any later ones, fail with [`Error::Closed`](super::Error::Closed).
    pub fn stop(mut self) -> Result<()> {
        self.join()
    }

    fn join(&mut self) -> Result<()> {
        self.address.notify(Notice::Stop);
        let ended = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        ended.unwrap_or_else(|_| Err(std::io::Error::other("the broker's thread panicked").into()))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Err(error) = self.join() {
            log::error!("The broker stopped without storing everything: {error}");
        }
    }
}
