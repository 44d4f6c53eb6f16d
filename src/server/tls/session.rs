//! One connection's encryption, over a socket that never blocks.

use crate::server::socket::Raw;
use std::io::{self, ErrorKind, IoSlice, Read, Write};

pub struct Session {
    tls: rustls::Connection,
    may_hold_more: bool,
}

impl Session {
    pub fn new(tls: impl Into<rustls::Connection>) -> Self {
        Self { tls: tls.into(), may_hold_more: false }
    }

    pub fn may_hold_more(&self) -> bool {
        self.may_hold_more
    }

    pub fn has_unsent(&self) -> bool {
        self.tls.wants_write()
    }

    /// Reads the socket once. `Interrupted` means that nothing came of it yet, and more may wait.
    pub fn read(&mut self, socket: &mut Raw, buffer: &mut [u8]) -> io::Result<usize> {
        // rustls asks for 4 KiB at a time, so it is fed from one large read. That leaves room in
        // `buffer` for a record that was begun earlier.
        const RECORD_BYTES: usize = 17 << 10;
        let wanted = buffer.len() - RECORD_BYTES;
        let count = socket.0.read(&mut buffer[..wanted])?;
        if count == 0 {
            return Ok(0);
        }
        let (mut records, mut plain) = (&buffer[..count], Vec::with_capacity(count));
        let mut has_ended = false;
        while !records.is_empty() && !has_ended {
            self.tls.read_tls(&mut records)?;
            let state = self.tls.process_new_packets().map_err(io::Error::other)?;
            has_ended = state.peer_has_closed();
            self.tls
                .reader()
                .take(state.plaintext_bytes_to_read() as u64)
                .read_to_end(&mut plain)?;
        }
        self.may_hold_more = count == wanted;
        buffer.get_mut(..plain.len()).ok_or(ErrorKind::InvalidData)?.copy_from_slice(&plain);
        if has_ended {
            // The next read then finds the end, whether or not the peer closes its socket.
            socket.0.shutdown(std::net::Shutdown::Read)?;
            self.may_hold_more = true;
        }
        if plain.is_empty() { Err(ErrorKind::Interrupted.into()) } else { Ok(plain.len()) }
    }

    /// Takes bytes only when all that went before has left, so the session holds little.
    pub fn write(&mut self, socket: &mut Raw, slices: &[IoSlice]) -> io::Result<usize> {
        self.flush(socket)?;
        match self.tls.writer().write_vectored(slices)? {
            0 => Err(ErrorKind::WouldBlock.into()),
            count => Ok(count),
        }
    }

    pub fn flush(&mut self, socket: &mut Raw) -> io::Result<()> {
        while self.tls.wants_write() {
            self.tls.write_tls(socket)?;
        }
        Ok(())
    }

    /// Says goodbye, or why the handshake failed, if the socket takes it.
    pub fn close(&mut self, socket: &mut Raw) {
        self.tls.send_close_notify();
        let _ = self.flush(socket);
    }
}
