//! One type for TCP and Unix connections, which differ only in how they are opened.

use crate::state::Peer;
use mio::unix::SourceFd;
use socket2::TcpKeepalive;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

/// A connected socket that never blocks.
pub struct Socket {
    socket: socket2::Socket,
    fd: RawFd,
}

impl Socket {
    /// Prepares a socket that has just been accepted from `remote`.
    pub fn new(
        socket: socket2::Socket,
        remote: &socket2::SockAddr,
        keepalive_seconds: u32,
    ) -> io::Result<(Self, Peer)> {
        /// The longest that Linux accepts.
        const MAX_KEEPALIVE_SECONDS: u32 = 32_767;
        let fd = socket.as_raw_fd();
        socket.set_nonblocking(true)?;
        let Some((remote, local)) = remote.as_socket().zip(socket.local_addr()?.as_socket()) else {
            return Ok((Self { socket, fd }, Peer::Unix { fd }));
        };
        // Replies are gathered into one write a turn already, so holding them back gains nothing.
        socket.set_tcp_nodelay(true)?;
        if keepalive_seconds > 0 {
            let quiet = Duration::from_secs(keepalive_seconds.min(MAX_KEEPALIVE_SECONDS).into());
            let interval = (quiet / 3).max(Duration::from_secs(1));
            socket.set_tcp_keepalive(
                &TcpKeepalive::new().with_time(quiet).with_interval(interval).with_retries(3),
            )?;
        }
        Ok((Self { socket, fd }, Peer::Tcp { remote, local, fd }))
    }

    pub fn source(&self) -> SourceFd<'_> {
        SourceFd(&self.fd)
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.read(buffer)
    }
}

/// A write to a closed connection fails with an error, and raises no SIGPIPE in the host.
impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.send_with_flags(bytes, libc::MSG_NOSIGNAL)
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        self.socket.send_vectored_with_flags(slices, libc::MSG_NOSIGNAL)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
