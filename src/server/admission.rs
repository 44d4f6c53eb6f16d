//! New connections: those that a listener accepts, and the one to a primary.

use super::connections::{Sockets, Wire};
use super::socket::Socket;
use super::{Core, File, Timer};
use crate::ae::{Next, Progress, Reactor};
use crate::engine::Engine;
use crate::state::ClientId;
use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;
use std::time::Duration;

const ACCEPTS_PER_TURN: usize = 32;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

impl Sockets {
    pub fn accept(
        &mut self,
        reactor: &mut Reactor<Core>,
        engine: &mut Engine,
        index: usize,
    ) -> Progress {
        self.accept_some(reactor, engine, index).unwrap_or_else(|error| {
            // The connection stays in the kernel's queue, and no new edge will announce it.
            let listener = &mut self.listeners[index];
            if !std::mem::replace(&mut listener.is_failing, true) {
                log::warn!("Cannot accept connections on {listener} for now: {error}");
                reactor.add_timer(ACCEPT_RETRY, Timer::Accept(index));
            }
            Progress::WouldBlock
        })
    }

    pub fn retry_accept(
        &mut self,
        reactor: &mut Reactor<Core>,
        engine: &mut Engine,
        index: usize,
    ) -> Next {
        match self.accept_some(reactor, engine, index) {
            Err(_) => Next::After(ACCEPT_RETRY),
            Ok(Progress::More) => Next::After(Duration::ZERO),
            Ok(_) => {
                self.listeners[index].is_failing = false;
                Next::NoMore
            }
        }
    }

    fn accept_some(
        &mut self,
        reactor: &mut Reactor<Core>,
        engine: &mut Engine,
        index: usize,
    ) -> io::Result<Progress> {
        for _ in 0..ACCEPTS_PER_TURN {
            match self.listeners[index].socket.accept() {
                Ok((socket, remote)) => {
                    if let Err(error) =
                        self.admit(reactor, engine, socket, &remote, self.listeners[index].is_tls)
                    {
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
        reactor: &mut Reactor<Core>,
        engine: &mut Engine,
        socket: socket2::Socket,
        remote: &socket2::SockAddr,
        #[cfg_attr(not(feature = "tls"), expect(unused_variables))] is_tls: bool,
    ) -> io::Result<()> {
        let (mut socket, peer) =
            Socket::new(socket, remote, engine.config().tcp_keepalive_seconds)?;
        #[cfg(feature = "tls")]
        if is_tls {
            socket.secure(self.certificates.accept(engine.config(), engine.uptime())?);
        }
        let id = match engine.connect(peer) {
            Ok(id) => id,
            Err(refusal) => return socket.write_all(refusal.as_bytes()),
        };
        self.register(reactor, engine, id, socket)
    }

    /// Takes up a new connection to the primary.
    pub fn add_link(
        &mut self,
        reactor: &mut Reactor<Core>,
        engine: &mut Engine,
        stream: TcpStream,
    ) -> io::Result<()> {
        let (remote, config) = (stream.peer_addr()?.into(), engine.config());
        #[cfg_attr(not(feature = "tls"), expect(unused_mut))]
        let (mut socket, peer) = Socket::new(stream.into(), &remote, config.tcp_keepalive_seconds)?;
        if config.tls.for_replication {
            #[cfg(not(feature = "tls"))]
            return Err(io::Error::other("this build has no TLS"));
            #[cfg(feature = "tls")]
            socket.secure(super::tls::connect(config).map_err(io::Error::other)?);
        }
        let id = self.follower.connect(&mut engine.state, peer);
        self.register(reactor, engine, id, socket)
    }

    fn register(
        &mut self,
        reactor: &mut Reactor<Core>,
        engine: &mut Engine,
        id: ClientId,
        socket: Socket,
    ) -> io::Result<()> {
        let file = reactor
            .add_file(&mut socket.source(), File::Client(id, engine.number_of(id)))
            .inspect_err(|_| engine.disconnect(id))?;
        self.add(id, Wire::Socket(socket, file));
        Ok(())
    }
}
