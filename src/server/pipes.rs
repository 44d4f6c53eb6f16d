//! Connections inside the process. They carry the same bytes as sockets, through channels.

use super::Core;
use super::connections::{Sockets, Wire};
use crate::ae::{Progress, Reactor};
use crate::collection::HashMap;
use crate::engine::Engine;
use crate::state::{ClientId, Peer};
use mio::Waker;
use std::io::{self, ErrorKind, IoSlice, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender, TrySendError};
use std::time::{Duration, Instant};
use sync_wrapper::SyncWrapper;

/// Past this many requests, a caller waits for room.
const QUEUED_REQUESTS: usize = 1024;
const REQUESTS_PER_TURN: usize = 256;
/// A reader that is this many writes behind is stalled, and its output limits begin to count.
const QUEUED_WRITES: usize = 2;

/// A request, which for a new connection comes with the loop's end of it.
pub struct Letter {
    link: u64,
    pipe: Option<Pipe>,
    request: Vec<u8>,
}

/// These never wait for room. There are at most two for each connection.
pub enum Notice {
    Writable(u64),
    Closed(u64),
    Stop,
}

/// The way to a loop, from any thread.
#[derive(Clone)]
pub struct Address {
    letters: SyncSender<Letter>,
    notices: Sender<Notice>,
    waker: Arc<Waker>,
    links: Arc<AtomicU64>,
    busy_poll_us: Arc<AtomicU64>,
}

pub struct Mailbox {
    letters: Receiver<Letter>,
    notices: Receiver<Notice>,
    clients: HashMap<u64, ClientId>,
    busy_poll_us: Arc<AtomicU64>,
}

pub fn mailbox(waker: Arc<Waker>) -> (Mailbox, Address) {
    let (letters, notices) = (mpsc::sync_channel(QUEUED_REQUESTS), mpsc::channel());
    let busy_poll_us = Arc::<AtomicU64>::default();
    let mailbox = Mailbox {
        letters: letters.1,
        notices: notices.1,
        clients: HashMap::default(),
        busy_poll_us: busy_poll_us.clone(),
    };
    (
        mailbox,
        Address {
            letters: letters.0,
            notices: notices.0,
            waker,
            links: Arc::default(),
            busy_poll_us,
        },
    )
}

/// What the two ends of a link can see of each other.
#[derive(Default)]
struct Signs {
    is_stalled: AtomicBool,
    has_read: AtomicBool,
}

impl Address {
    /// If the loop has gone, the letter is dropped, and its sender finds its connection closed.
    pub fn post(&self, letter: Letter) {
        let _ = self.letters.send(letter).map(|()| self.waker.wake());
    }

    pub fn notify(&self, notice: Notice) {
        let _ = self.notices.send(notice).map(|()| self.waker.wake());
    }

    /// A connection, which the loop learns of with its first letter.
    pub fn link(&self) -> Link {
        let (number, signs) = (self.links.fetch_add(1, Ordering::Relaxed), Arc::<Signs>::default());
        let (sender, output) = mpsc::sync_channel(QUEUED_WRITES);
        let pipe = Pipe { link: number, request: None, output: sender, signs: signs.clone() };
        Link {
            number,
            address: self.clone(),
            unsent_pipe: Some(pipe),
            output: SyncWrapper::new(output),
            signs,
        }
    }
}

/// The caller's end of a connection. It has one request out at a time.
pub struct Link {
    number: u64,
    pub address: Address,
    unsent_pipe: Option<Pipe>,
    /// Wrapped, so that a handle can be cloned from where threads share it.
    output: SyncWrapper<Receiver<Vec<u8>>>,
    signs: Arc<Signs>,
}

impl Link {
    /// One write may hold a whole backlog, so the broker cannot tell progress from its writes alone.
    #[inline]
    pub fn give_sign_of_life(&self) {
        self.signs.has_read.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn letter(&mut self, request: Vec<u8>) -> Letter {
        Letter { link: self.number, pipe: self.unsent_pipe.take(), request }
    }

    /// Some whole replies.
    #[inline]
    pub fn read(&mut self, patience: Duration) -> Result<Vec<u8>, RecvTimeoutError> {
        let bytes = match self.output.get_mut().try_recv() {
            Ok(bytes) => bytes,
            Err(mpsc::TryRecvError::Empty) if patience.is_zero() => {
                return Err(RecvTimeoutError::Timeout);
            }
            Err(_) => self.wait(patience)?,
        };
        if self.signs.is_stalled.swap(false, Ordering::SeqCst) {
            self.address.notify(Notice::Writable(self.number));
        }
        Ok(bytes)
    }

    /// Under `busy-poll`, the caller stays awake for as long as the loop does.
    fn wait(&mut self, patience: Duration) -> Result<Vec<u8>, RecvTimeoutError> {
        let alert = Duration::from_micros(self.address.busy_poll_us.load(Ordering::Relaxed));
        let (output, started) = (self.output.get_mut(), Instant::now());
        while started.elapsed() < alert.min(patience) {
            if let Ok(bytes) = output.try_recv() {
                return Ok(bytes);
            }
            std::thread::yield_now();
        }
        output.recv_timeout(patience.saturating_sub(started.elapsed()))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.address.notify(Notice::Closed(self.number));
    }
}

/// The loop's end of a connection.
pub struct Pipe {
    link: u64,
    /// It stays here while the client must wait.
    pub request: Option<Vec<u8>>,
    output: SyncSender<Vec<u8>>,
    signs: Arc<Signs>,
}

/// It takes all that it is offered or nothing, so replies are never split.
impl Pipe {
    pub fn take_sign_of_life(&self) -> bool {
        self.signs.has_read.swap(false, Ordering::Relaxed)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice]) -> io::Result<usize> {
        let len = slices.iter().map(|slice| slice.len()).sum();
        let mut bytes = Vec::with_capacity(len);
        slices.iter().for_each(|slice| bytes.extend_from_slice(slice));
        let mut outcome = self.output.try_send(bytes);
        if let Err(TrySendError::Full(bytes)) = outcome {
            // The reader may have made room before it could see the flag, so try once more after it.
            self.signs.is_stalled.swap(true, Ordering::SeqCst);
            outcome = self.output.try_send(bytes);
        }
        match outcome {
            Ok(()) => Ok(len),
            Err(TrySendError::Full(_)) => Err(ErrorKind::WouldBlock.into()),
            Err(TrySendError::Disconnected(_)) => Err(ErrorKind::BrokenPipe.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Mailbox {
    /// Letters that are waiting, or posted later, are dropped with their pipes.
    pub fn close(&mut self) {
        self.letters = mpsc::sync_channel(0).1;
        self.clients.clear();
    }

    pub fn set_busy_poll(&self, duration: Duration) {
        self.busy_poll_us.store(duration.as_micros() as u64, Ordering::Relaxed);
    }

    pub fn forget(&mut self, pipe: &Pipe) {
        self.clients.remove(&pipe.link);
    }
}

impl Sockets {
    pub fn read_mail(&mut self, reactor: &mut Reactor<Core>, engine: &mut Engine) -> Progress {
        self.read_notices(reactor, engine);
        for _ in 0..REQUESTS_PER_TURN {
            let Ok(letter) = self.mailbox.letters.try_recv() else { return Progress::WouldBlock };
            self.deliver(reactor, engine, letter);
        }
        Progress::More
    }

    pub fn read_notices(&mut self, reactor: &mut Reactor<Core>, engine: &mut Engine) {
        while let Ok(notice) = self.mailbox.notices.try_recv() {
            match notice {
                Notice::Stop => engine.insist_on_shutdown(),
                Notice::Writable(link) | Notice::Closed(link) => {
                    match self.mailbox.clients.get(&link) {
                        Some(&id) if matches!(notice, Notice::Closed(_)) => {
                            self.close(reactor, engine, id)
                        }
                        Some(&id) if !engine.is_running_script(id) => {
                            _ = self.flush(reactor, engine, id)
                        }
                        _ => {}
                    }
                }
            }
        }
    }

    #[inline]
    pub fn deliver(&mut self, reactor: &mut Reactor<Core>, engine: &mut Engine, letter: Letter) {
        if let Some(mut pipe) = letter.pipe {
            match engine.connect(Peer::Embedded) {
                Ok(id) => {
                    self.mailbox.clients.insert(letter.link, id);
                    self.add(id, Wire::Pipe(pipe));
                }
                Err(refusal) => _ = pipe.write(refusal.as_bytes()),
            }
        }
        if let Some(&id) = self.mailbox.clients.get(&letter.link) {
            if let Some(pipe) = self.pipe(id) {
                pipe.request = Some(letter.request);
            }
            self.read(reactor, engine, id);
        }
    }
}
