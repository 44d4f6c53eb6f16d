//! File events, and the bridge from mio's edges to ae's levels.
//!
//! ae is *level-triggered*: a socket with unread bytes is reported on every turn, so a handler may
//! read a little and come back. mio is *edge-triggered*: it reports a socket once, and promises
//! another report only after a call on it has failed with `WouldBlock`. Reading until then would
//! let one fast sender hold the loop for ever.
//!
//! So readiness is sticky here. An edge sets a flag and puts the file in a queue, and the file goes
//! round that queue, one go per turn, until the handler reports that it has run dry.

use super::Progress;
use super::table::{Key, Table};
use mio::event::{Event, Source};
use mio::{Interest, Registry, Token};
use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;

/// Names a file in a [`Reactor`](super::Reactor). It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(Key);

/// Urgent data is asked for only because it cuts a read short. See [`File::notice`].
#[cfg(target_os = "linux")]
const READ: Interest = Interest::READABLE.add(Interest::PRIORITY);
#[cfg(not(target_os = "linux"))]
const READ: Interest = Interest::READABLE;

struct File<T> {
    tag: T,
    readable: bool,
    writable: bool,
    has_write_event: bool,
    queued: bool,
    short_read_means_empty: bool,
}

impl<T> File<T> {
    fn notice(&mut self, event: &Event) {
        // A failure wakes both directions: the handler learns what it was from its own call.
        let ended = event.is_error() || event.is_read_closed();
        self.readable |= event.is_readable() || ended;
        self.writable |= self.has_write_event
            && (event.is_writable() || event.is_error() || event.is_write_closed());

        // Data and the end of the stream can share one edge, and a read stops at an urgent mark.
        // Either way something is left after a short read, and no new edge will announce it.
        self.short_read_means_empty &= !(ended || event.is_priority());
    }
}

pub(super) struct Files<T> {
    table: Table<File<T>>,
    ready: VecDeque<FileId>,
}

impl<T: Copy + Debug> Files<T> {
    pub fn new() -> Self {
        Self { table: Table::new(), ready: VecDeque::new() }
    }

    pub fn add(
        &mut self,
        kernel: &Registry,
        source: &mut impl Source,
        tag: T,
    ) -> io::Result<FileId> {
        self.add_with(tag, |token| kernel.register(source, token, READ)).map(|(id, ())| id)
    }

    /// `register` tells the kernel about the file, under the token that it is given.
    pub fn add_with<R>(
        &mut self,
        tag: T,
        register: impl FnOnce(Token) -> io::Result<R>,
    ) -> io::Result<(FileId, R)> {
        let key = self.table.insert(File {
            tag,
            readable: false,
            writable: false,
            has_write_event: false,
            queued: false,
            // epoll(7) says so of stream sockets. Other kernels make no such promise.
            short_read_means_empty: cfg!(target_os = "linux"),
        });
        let registered = register(Token(key.slot)).inspect_err(|_| {
            self.table.remove(key);
        })?;
        Ok((FileId(key), registered))
    }

    pub fn remove(
        &mut self,
        kernel: &Registry,
        source: &mut impl Source,
        id: FileId,
    ) -> io::Result<()> {
        let file = self.table.remove(id.0).ok_or(io::ErrorKind::NotFound)?;
        log::trace!("    {:?} leaves the loop", file.tag);
        kernel.deregister(source)
    }

    pub fn set_write_event(
        &mut self,
        kernel: &Registry,
        source: &mut impl Source,
        id: FileId,
        wanted: bool,
    ) -> io::Result<()> {
        let file = self.table.get_mut(id.0).ok_or(io::ErrorKind::NotFound)?;
        if file.has_write_event != wanted {
            let interest = if wanted { READ | Interest::WRITABLE } else { READ };
            kernel.reregister(source, Token(id.0.slot), interest)?;
            log::trace!(
                "    {:?} {} write event",
                file.tag,
                if wanted { "gains a" } else { "loses its" }
            );
            file.has_write_event = wanted;
            file.writable = false;
        }
        Ok(())
    }

    /// Records an edge. No callback runs between the poll and this, so the slot is not stale.
    pub fn notice(&mut self, event: &Event) {
        if let Some((key, file)) = self.table.occupant(event.token().0) {
            file.notice(event);
            self.enqueue(FileId(key));
        }
    }

    pub fn assume_readable(&mut self, id: FileId) {
        if let Some(file) = self.table.get_mut(id.0) {
            file.readable = true;
            self.enqueue(id);
        }
    }

    fn enqueue(&mut self, id: FileId) {
        if self.table.get_mut(id.0).is_some_and(|file| !std::mem::replace(&mut file.queued, true)) {
            self.ready.push_back(id);
        }
    }

    pub fn ready_count(&self) -> usize {
        self.ready.len()
    }

    pub fn pop_ready(&mut self) -> Option<FileId> {
        self.ready.pop_front()
    }

    pub fn tag_if_readable(&mut self, id: FileId) -> Option<T> {
        self.table.get_mut(id.0).filter(|file| file.readable).map(|file| file.tag)
    }

    pub fn tag_if_writable(&mut self, id: FileId) -> Option<T> {
        self.table.get_mut(id.0).filter(|file| file.writable).map(|file| file.tag)
    }

    pub fn after_read(&mut self, id: FileId, progress: Progress) {
        if let Some(file) = self.table.get_mut(id.0) {
            file.readable = match progress {
                Progress::More => true,
                Progress::ShortRead => !file.short_read_means_empty,
                Progress::WouldBlock => false,
            };
        }
    }

    pub fn after_write(&mut self, id: FileId, progress: Progress) {
        if let Some(file) = self.table.get_mut(id.0) {
            file.writable &= progress != Progress::WouldBlock;
        }
    }

    /// Sends a file that has had its go to the back of the queue, unless it has run dry.
    pub fn requeue_if_ready(&mut self, id: FileId) {
        if let Some(file) = self.table.get_mut(id.0) {
            file.queued = file.readable || file.writable;
            if file.queued {
                self.ready.push_back(id);
            }
        }
    }
}
