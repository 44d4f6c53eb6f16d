//! A connection's life: accepted, read, flushed and closed.

use super::socket::Socket;
use super::{Broker, File, Timer};
use crate::ae::{FileId, Next, Progress, Reactor};
use crate::state::{ClientId, Flushed};
use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

const ACCEPTS_PER_TURN: usize = 32;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Connection {
    socket: Socket,
    file: FileId,
    is_paused: bool,
}

impl Broker {
    pub(super) fn accept(&mut self, reactor: &mut Reactor<Self>, index: usize) -> Progress {
        self.accept_some(reactor, index).unwrap_or_else(|error| {
            // The connection stays in the kernel's queue, and no new edge will announce it.
            let listener = &mut self.listeners[index];
            if !std::mem::replace(&mut listener.is_failing, true) {
                log::warn!("Cannot accept connections on {listener} for now: {error}");
                reactor.add_timer(ACCEPT_RETRY, Timer::Accept(index));
            }
            Progress::WouldBlock
        })
    }

    pub(super) fn retry_accept(&mut self, reactor: &mut Reactor<Self>, index: usize) -> Next {
        match self.accept_some(reactor, index) {
            Err(_) => Next::After(ACCEPT_RETRY),
            Ok(Progress::More) => Next::After(Duration::ZERO),
            Ok(_) => {
                self.listeners[index].is_failing = false;
                Next::NoMore
            }
        }
    }

    fn accept_some(&mut self, reactor: &mut Reactor<Self>, index: usize) -> io::Result<Progress> {
        for _ in 0..ACCEPTS_PER_TURN {
            match self.listeners[index].socket.accept() {
                Ok((socket, remote)) => {
                    if let Err(error) = self.admit(reactor, socket, &remote) {
                        log::debug!("A new connection failed: {error}");
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return Ok(Progress::WouldBlock);
                }
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::ConnectionAborted | ErrorKind::Interrupted
                    ) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Progress::More)
    }

    fn admit(
        &mut self,
        reactor: &mut Reactor<Self>,
        socket: socket2::Socket,
        remote: &socket2::SockAddr,
    ) -> io::Result<()> {
        let (mut socket, peer) =
            Socket::new(socket, remote, self.engine.config().tcp_keepalive_seconds)?;
        let id = match self.engine.connect(peer) {
            Ok(id) => id,
            Err(refusal) => return socket.write_all(refusal.as_bytes()),
        };
        let file = reactor
            .add_file(&mut socket.source(), File::Client(id))
            .inspect_err(|_| self.engine.disconnect(id))?;
        if self.connections.len() <= id.slot() {
            self.connections.resize_with(id.slot() + 1, || None);
        }
        self.connections[id.slot()] = Some(Connection { socket, file, is_paused: false });
        Ok(())
    }

    /// One bounded read. Blocked clients are read too, or nobody would notice that they have left.
    pub(super) fn read(&mut self, id: ClientId) -> Progress {
        let Some(connection) = &mut self.connections[id.slot()] else {
            return Progress::WouldBlock;
        };
        if self.engine.is_behind(id) {
            return Progress::More;
        }
        if self.engine.outruns_disk(id) {
            if !std::mem::replace(&mut connection.is_paused, true) {
                self.paused.push(id);
            }
            return Progress::WouldBlock;
        }
        match connection.socket.read(&mut self.read_buffer) {
            Ok(0) => self.engine.end_of_input(id),
            Ok(count) => {
                self.engine.receive(id, &self.read_buffer[..count]);
                return if count < self.read_buffer.len() {
                    Progress::ShortRead
                } else {
                    Progress::More
                };
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => return Progress::More,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => {
                log::debug!("A connection failed while being read: {error}");
                self.engine.abort(id);
            }
        }
        Progress::WouldBlock
    }

    pub(super) fn resume_paused(&mut self, reactor: &mut Reactor<Self>) {
        self.paused.retain(|&id| {
            let Some(connection) = &mut self.connections[id.slot()] else { return false };
            connection.is_paused &= self.engine.outruns_disk(id);
            if !connection.is_paused {
                reactor.resume_reading(connection.file);
            }
            connection.is_paused
        });
    }

    /// Sends the turn's replies. Most fit the socket at once, and never need a write event.
    pub(super) fn flush_all(&mut self, reactor: &mut Reactor<Self>) {
        let mut ids = std::mem::take(&mut self.to_flush);
        self.engine.take_to_flush(&mut ids);
        for id in ids.drain(..) {
            if !self.engine.is_stalled(id) {
                self.flush(reactor, id);
            }
        }
        self.to_flush = ids;
    }

    pub(super) fn flush(&mut self, reactor: &mut Reactor<Self>, id: ClientId) -> Progress {
        let Some(Connection { socket, file, .. }) = &mut self.connections[id.slot()] else {
            return Progress::WouldBlock;
        };
        let outcome = self.engine.flush(id, socket).and_then(|flushed| {
            match flushed {
                Flushed::All | Flushed::Closed => {
                    reactor.remove_write_event(&mut socket.source(), *file)
                }
                Flushed::Part | Flushed::Nothing => {
                    reactor.add_write_event(&mut socket.source(), *file)
                }
            }
            .and(Ok(flushed))
        });
        match outcome {
            Ok(Flushed::Part) => return Progress::More,
            Ok(Flushed::All | Flushed::Nothing) => {}
            Ok(Flushed::Closed) => self.close(reactor, id),
            Err(error) => {
                log::debug!("A connection failed while being written: {error}");
                self.close(reactor, id);
            }
        }
        Progress::WouldBlock
    }

    fn close(&mut self, reactor: &mut Reactor<Self>, id: ClientId) {
        if let Some(Connection { socket, file, .. }) = self.connections[id.slot()].take() {
            // Closing the socket ends its registration even if this fails.
            let _ = reactor.remove_file(&mut socket.source(), file);
            self.engine.disconnect(id);
        }
    }
}
