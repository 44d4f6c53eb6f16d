//! A connection's life once it is admitted: read, flushed and closed.

use super::pipes::{Mailbox, Pipe};
use super::socket::Socket;
use super::{Core, Listener};
use crate::ae::{FileId, Progress, Reactor};
use crate::engine::Engine;
use crate::replication::Follower;
use crate::state::{ClientId, Closing, Flushed};
use std::io::{ErrorKind, Read, Write};

/// The most that is read from one client in one turn.
const READ_BYTES: usize = 64 << 10;

pub(super) struct Connection {
    id: ClientId,
    wire: Wire,
    is_paused: bool,
}

pub(super) enum Wire {
    Socket(Socket, FileId),
    /// In this process.
    Pipe(Pipe),
}

/// Every socket. Each method is given the engine, which a slow script lends out in its own way.
pub struct Sockets {
    pub listeners: Vec<Listener>,
    /// Indexed by [`ClientId::slot`].
    connections: Vec<Option<Connection>>,
    /// Every client is read into this one buffer.
    read_buffer: Vec<u8>,
    to_flush: Vec<ClientId>,
    /// Those whose TLS session has bytes of its own to send.
    unsent: Vec<ClientId>,
    /// The clients that are not being read, because the disk or a subscriber is behind.
    paused: Vec<ClientId>,
    pub(super) mailbox: Mailbox,
    pub(super) follower: Follower,
    #[cfg(feature = "tls")]
    pub(super) certificates: super::tls::Certificates,
}

impl Sockets {
    pub fn new(listeners: Vec<Listener>, mailbox: Mailbox) -> Self {
        let (connections, read_buffer, to_flush, unsent, paused) = Default::default();
        Self {
            listeners,
            connections,
            read_buffer,
            to_flush,
            unsent,
            paused,
            mailbox,
            follower: Follower::default(),
            #[cfg(feature = "tls")]
            certificates: Default::default(),
        }
    }

    #[cfg(feature = "tls")]
    pub(super) fn with_certificates(self, certificates: super::tls::Certificates) -> Self {
        Self { certificates, ..self }
    }

    /// A subscriber that reads slowly frees too little room for a write event, yet is not stuck.
    pub fn look_for_progress(&mut self, reactor: &mut Reactor<Core>, engine: &mut Engine) {
        for id in engine.state.jammed() {
            match self.pipe(id).map(|pipe| pipe.take_sign_of_life()) {
                Some(true) => engine.state.note_progress(id),
                Some(false) => {}
                None => _ = self.flush(reactor, engine, id),
            }
        }
    }

    /// Ends the connections in this process, so that no other thread waits for ever.
    pub fn close_pipes(&mut self) {
        let is_pipe = |connection: &mut Connection| matches!(connection.wire, Wire::Pipe(_));
        self.connections.iter_mut().for_each(|slot| _ = slot.take_if(is_pipe));
        self.mailbox.close();
    }

    /// Tries every socket once, while a script holds up the loop. Their events stay with the poll.
    pub fn attend_to_all(&mut self, reactor: &mut Reactor<Core>, engine: &mut Engine) {
        (0..self.listeners.len()).for_each(|index| _ = self.accept(reactor, engine, index));
        self.read_mail(reactor, engine);
        engine.catch_up(&mut |_| ());
        for slot in 0..self.connections.len() {
            let id = self.connections[slot].as_ref().map(|connection| connection.id);
            if let Some(id) = id.filter(|&id| {
                !engine.is_running_script(id) && Some(id) != engine.state.replication.link.client
            }) {
                self.read(reactor, engine, id);
                self.flush(reactor, engine, id);
            }
        }
    }

    pub(super) fn add(&mut self, id: ClientId, wire: Wire) {
        if self.connections.len() <= id.slot() {
            self.connections.resize_with(id.slot() + 1, || None);
        }
        self.connections[id.slot()] = Some(Connection { id, wire, is_paused: false });
    }

    pub(super) fn pipe(&mut self, id: ClientId) -> Option<&mut Pipe> {
        match &mut self.connections[id.slot()] {
            Some(Connection { wire: Wire::Pipe(pipe), .. }) => Some(pipe),
            _ => None,
        }
    }

    /// One bounded read. Blocked clients are read too, or nobody would notice that they have left.
    pub fn read(
        &mut self,
        reactor: &mut Reactor<Core>,
        engine: &mut Engine,
        id: ClientId,
    ) -> Progress {
        let Some(connection) = &mut self.connections[id.slot()] else {
            return Progress::WouldBlock;
        };
        if engine.is_behind(id) && matches!(connection.wire, Wire::Socket(..)) {
            return Progress::More;
        }
        if engine.must_wait(id) {
            if !std::mem::replace(&mut connection.is_paused, true) {
                self.paused.push(id);
            }
            return Progress::WouldBlock;
        }
        let socket = match &mut connection.wire {
            Wire::Socket(socket, _) => socket,
            Wire::Pipe(pipe) => {
                if let Some(request) = pipe.request.take() {
                    engine.receive(id, &request, &mut |engine| self.attend_to_all(reactor, engine));
                }
                return Progress::WouldBlock;
            }
        };
        let is_link = Some(id) == engine.state.replication.link.client;
        let (outcome, wanted, is_in_place) =
            match engine.long_input(id).filter(|_| !is_link && socket.is_plain()) {
                Some((input, wanted)) => (socket.read_onto(input, wanted), wanted, true),
                None => {
                    self.read_buffer.resize(READ_BYTES, 0);
                    (socket.read(&mut self.read_buffer), READ_BYTES, false)
                }
            };
        let may_hold_more = socket.may_hold_more();
        // A handshake has things to say that are no reply.
        if socket.has_unsent() {
            self.unsent.push(id);
        }
        match outcome {
            Ok(0) => engine.end_of_input(id),
            Ok(count) => {
                let buffer = std::mem::take(&mut self.read_buffer);
                if is_link {
                    self.follower.receive(engine, id, &buffer[..count]);
                } else if is_in_place {
                    engine.receive_in_place(id, count, &mut |engine| {
                        self.attend_to_all(reactor, engine)
                    });
                } else {
                    engine.receive(id, &buffer[..count], &mut |engine| {
                        self.attend_to_all(reactor, engine)
                    });
                }
                self.read_buffer = buffer;
                return if count < wanted && !may_hold_more {
                    Progress::ShortRead
                } else {
                    Progress::More
                };
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => return Progress::More,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => {
                if is_link {
                    engine
                        .state
                        .warn_now_and_then(format_args!("The link to the primary failed: {error}"));
                }
                log::debug!("A connection failed while being read: {error}");
                engine.abort(id);
            }
        }
        Progress::WouldBlock
    }

    pub fn resume_paused(&mut self, reactor: &mut Reactor<Core>, engine: &mut Engine) {
        for id in std::mem::take(&mut self.paused) {
            let Some(connection) = &mut self.connections[id.slot()] else { continue };
            connection.is_paused &= engine.must_wait(id);
            match connection.wire {
                _ if connection.is_paused => self.paused.push(id),
                Wire::Socket(_, file) => reactor.resume_reading(file),
                Wire::Pipe(_) => {
                    self.read(reactor, engine, id);
                    reactor.skip_sleep();
                }
            }
        }
    }

    /// Sends the turn's replies. Most fit the socket at once, and never need a write event.
    pub fn flush_all(&mut self, reactor: &mut Reactor<Core>, engine: &mut Engine) {
        let mut ids = std::mem::take(&mut self.to_flush);
        engine.take_to_flush(&mut ids);
        for id in ids.drain(..) {
            if !engine.is_stalled(id) {
                self.flush(reactor, engine, id);
            }
        }
        self.to_flush = ids;
        for id in std::mem::take(&mut self.unsent) {
            self.flush(reactor, engine, id);
        }
    }

    pub fn flush(
        &mut self,
        reactor: &mut Reactor<Core>,
        engine: &mut Engine,
        id: ClientId,
    ) -> Progress {
        let outcome = match self.connections[id.slot()]
            .as_mut()
            .map(|connection| &mut connection.wire)
        {
            None => return Progress::WouldBlock,
            Some(Wire::Pipe(pipe)) => loop {
                match engine.flush(id, pipe) {
                    Ok(Flushed::Part) => {}
                    other => break other,
                }
            },
            Some(Wire::Socket(socket, file)) => engine.flush(id, socket).and_then(|flushed| {
                let is_abandoned = engine.state.clients[id].closing() == Some(Closing::Now);
                let flushed = match socket.flush() {
                    Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                    Err(_) if !is_abandoned => Flushed::Nothing,
                    _ => flushed,
                };
                let source = &mut socket.source();
                match flushed {
                    Flushed::All | Flushed::Closed => reactor.remove_write_event(source, *file)?,
                    Flushed::Part | Flushed::Nothing => reactor.add_write_event(source, *file)?,
                }
                Ok(flushed)
            }),
        };
        match outcome {
            Ok(Flushed::Part) => return Progress::More,
            Ok(Flushed::All | Flushed::Nothing) => {}
            Ok(Flushed::Closed) => self.close(reactor, engine, id),
            Err(error) => {
                log::debug!("A connection failed while being written: {error}");
                self.close(reactor, engine, id);
            }
        }
        Progress::WouldBlock
    }

    pub(super) fn close(&mut self, reactor: &mut Reactor<Core>, engine: &mut Engine, id: ClientId) {
        match self.connections[id.slot()].take().map(|connection| connection.wire) {
            None => return,
            // Closing the socket ends its registration even if this fails.
            Some(Wire::Socket(socket, file)) => _ = reactor.remove_file(&mut socket.source(), file),
            Some(Wire::Pipe(pipe)) => self.mailbox.forget(&pipe),
        }
        engine.disconnect(id);
    }
}
