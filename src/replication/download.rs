//! A primary's snapshot. A thread makes a new keyspace of it, while the old one is still served.

use super::{MARK_BYTES, STREAM_DB};
use crate::persist::contents;
use crate::process;
use crate::rdb::FileReader;
use crate::resp::parse_digits;
use crate::state::{Keyspace, State};
use std::io::{self, Cursor, Read};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};

/// The data, and the database that the changes after it start in.
pub type Loaded = (Keyspace, usize);

enum End {
    After(usize),
    /// The mark, and the latest bytes.
    Mark(Vec<u8>, Vec<u8>),
}

pub struct Download {
    end: End,
    /// `None` once everything has arrived.
    pieces: Option<Sender<Vec<u8>>>,
    outcome: Receiver<io::Result<Loaded>>,
    loaded: Option<Loaded>,
}

struct Pieces(Receiver<Vec<u8>>, Cursor<Vec<u8>>);

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.1.position() == self.1.get_ref().len() as u64 {
            let Ok(piece) = self.0.recv() else { break };
            self.1 = Cursor::new(piece);
        }
        self.1.read(buffer)
    }
}

impl Download {
    /// `header` is what follows the `$`.
    pub fn start(header: &[u8], state: &State) -> io::Result<Self> {
        let end = match (header.strip_prefix(b"EOF:"), parse_digits(header)) {
            (Some(mark), _) if mark.len() == MARK_BYTES => End::Mark(mark.into(), Vec::new()),
            (_, Some(len)) => End::After(len as usize),
            _ => return Err(io::Error::other("its snapshot has no size")),
        };
        let ((pieces, receiver), (report, outcome)) = (mpsc::channel(), mpsc::channel());
        let (mut keyspace, defaults) =
            (Keyspace::new(state.config.databases), state.stream_defaults());
        process::spawn_helper("aeddy-download", move || {
            let (mut reader, mut db) =
                (FileReader::of_redis(Pieces(receiver, Cursor::default())), 0);
            let loaded = contents::load(&mut reader, &mut keyspace, defaults, |name, value| {
                if name == STREAM_DB.as_bytes() {
                    db = parse_digits(value).unwrap_or(0) as usize;
                }
            });
            let _ = report.send(loaded.map(|()| (keyspace, db)));
        })?;
        Ok(Self { end, pieces: Some(pieces), outcome, loaded: None })
    }

    /// Returns the bytes that come after the snapshot.
    pub fn take<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let Some(pieces) = &self.pieces else { return bytes };
        let (len, is_last) = match &mut self.end {
            End::After(left) => {
                let len = bytes.len().min(*left);
                *left -= len;
                (len, *left == 0)
            }
            // The primary sends nothing after the mark until it has been answered.
            End::Mark(mark, latest) => {
                latest.extend(&bytes[bytes.len().saturating_sub(MARK_BYTES)..]);
                latest.drain(..latest.len().saturating_sub(MARK_BYTES));
                (bytes.len(), latest == mark)
            }
        };
        // If the thread has given up, its report says why.
        let _ = pieces.send(bytes[..len].into());
        self.pieces.take_if(|_| is_last);
        &bytes[len..]
    }

    pub fn has_arrived(&self) -> bool {
        self.pieces.is_none()
    }

    /// `None` until it is whole.
    pub fn finish(&mut self) -> io::Result<Option<Loaded>> {
        if self.loaded.is_none() {
            self.loaded = match self.outcome.try_recv() {
                Ok(outcome) => Some(outcome?),
                Err(TryRecvError::Empty) => None,
                Err(TryRecvError::Disconnected) => {
                    return Err(io::Error::other("its thread has gone"));
                }
            };
        }
        Ok(self.loaded.take_if(|_| self.pieces.is_none()))
    }
}
