//! One type for TCP and Unix connections, with or without TLS.

use crate::state::Peer;
use bytes::BytesMut;
use mio::unix::SourceFd;
use socket2::TcpKeepalive;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

/// A connected socket that never blocks.
pub struct Socket {
    raw: Raw,
    fd: RawFd,
    #[cfg(feature = "tls")]
    session: Option<Box<super::tls::Session>>,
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
            return Ok((Self::plain(socket), Peer::Unix { fd }));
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
        Ok((Self::plain(socket), Peer::Tcp { remote, local, fd }))
    }

    fn plain(socket: socket2::Socket) -> Self {
        Self {
            fd: socket.as_raw_fd(),
            raw: Raw(socket),
            #[cfg(feature = "tls")]
            session: None,
        }
    }

    #[cfg(feature = "tls")]
    pub fn secure(&mut self, session: super::tls::Session) {
        self.session = Some(session.into());
    }

    pub fn source(&self) -> SourceFd<'_> {
        SourceFd(&self.fd)
    }

    pub fn is_plain(&self) -> bool {
        #[cfg(feature = "tls")]
        return self.session.is_none();
        #[cfg(not(feature = "tls"))]
        true
    }

    /// Reads up to `most` bytes of a [plain](Self::is_plain) connection to the end of `buffer`.
    pub fn read_onto(&mut self, buffer: &mut BytesMut, most: usize) -> io::Result<usize> {
        buffer.reserve(most);
        let count = self.raw.0.recv(&mut buffer.spare_capacity_mut()[..most])?;
        // SAFETY: the kernel has written that many bytes.
        unsafe { buffer.set_len(buffer.len() + count) };
        Ok(count)
    }

    /// Whether a short read says nothing of what is left to read.
    pub fn may_hold_more(&self) -> bool {
        #[cfg(feature = "tls")]
        if let Some(session) = &self.session {
            return session.may_hold_more();
        }
        false
    }

    /// Whether [`flush`](Write::flush) has anything to do.
    pub fn has_unsent(&self) -> bool {
        #[cfg(feature = "tls")]
        if let Some(session) = &self.session {
            return session.has_unsent();
        }
        false
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(session) = &mut self.session {
            return session.read(&mut self.raw, buffer);
        }
        self.raw.0.read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(session) = &mut self.session {
            return session.write(&mut self.raw, &[IoSlice::new(bytes)]);
        }
        self.raw.write(bytes)
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(session) = &mut self.session {
            return session.write(&mut self.raw, slices);
        }
        self.raw.write_vectored(slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(session) = &mut self.session {
            return session.flush(&mut self.raw);
        }
        Ok(())
    }
}

#[cfg(feature = "tls")]
impl Drop for Socket {
    fn drop(&mut self) {
        self.session.iter_mut().for_each(|session| session.close(&mut self.raw));
    }
}

/// A write to a closed connection fails with an error, and raises no SIGPIPE in the host.
pub struct Raw(pub socket2::Socket);

impl Write for Raw {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send_with_flags(bytes, libc::MSG_NOSIGNAL)
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        self.0.send_vectored_with_flags(slices, libc::MSG_NOSIGNAL)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
