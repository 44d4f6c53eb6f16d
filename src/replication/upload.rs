//! A snapshot for one replica. The loop hands copies of the keys to a thread, which encodes them
//! no faster than the replica takes the bytes.

use super::STREAM_DB;
use crate::REDIS_VERSION;
use crate::persist::contents;
use crate::process;
use crate::rdb::FileWriter;
use crate::state::{Captured, Schedules, State, random_name};
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError};

const QUEUED_PIECES: usize = 16;

/// `None` ends the snapshot. If the sender goes without it, the snapshot is abandoned.
pub type Slice = Option<Vec<Captured>>;

pub struct Upload {
    /// `Ok(None)` is the end.
    pieces: Receiver<io::Result<Option<Vec<u8>>>>,
}

struct Pieces(SyncSender<io::Result<Option<Vec<u8>>>>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(256 << 10)];
        self.0.send(Ok(Some(piece.into()))).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload {
    pub fn start(state: &mut State, takes_mark: bool) -> io::Result<(Self, Sender<Slice>)> {
        let ((sender, slices), (pieces, receiver)) =
            (mpsc::channel(), mpsc::sync_channel(QUEUED_PIECES));
        let db = state.replication.link.client.map_or(0, |id| state.clients[id].db.number());
        let facts = [
            ("redis-ver", REDIS_VERSION.into()),
            ("ctime", state.clock.unix().as_secs().to_string()),
            (STREAM_DB, db.to_string()),
        ];
        let (schedules, mark) = (state.keyspace.copy_schedules(), random_name(&mut state.random));
        process::spawn_helper("aeddy-upload", move || {
            let mut out = Pieces(pieces);
            let sent = if takes_mark {
                out.write_all(format!("$EOF:{mark}\r\n").as_bytes())
                    .and_then(|()| encode(&mut out, &facts, &schedules, &slices))
                    .and_then(|out| out.write_all(mark.as_bytes()))
            } else {
                encode(Vec::new(), &facts, &schedules, &slices).and_then(|all| {
                    out.write_all(format!("${}\r\n", all.len()).as_bytes())
                        .and_then(|()| out.write_all(&all))
                })
            };
            let _ = out.0.send(sent.map(|()| None));
        })?;
        Ok((Self { pieces: receiver }, sender))
    }

    /// `WouldBlock` if nothing is ready, and `None` at the end.
    pub fn next_piece(&self) -> io::Result<Option<Vec<u8>>> {
        self.pieces.try_recv().unwrap_or_else(|error| match error {
            TryRecvError::Empty => Err(io::ErrorKind::WouldBlock.into()),
            TryRecvError::Disconnected => Err(io::Error::other("its thread has gone")),
        })
    }
}

fn encode<W: Write>(
    out: W,
    facts: &[(&str, String)],
    schedules: &Schedules,
    slices: &Receiver<Slice>,
) -> io::Result<W> {
    let mut writer = FileWriter::new(out, facts);
    contents::write_schedules(&mut writer, schedules)?;
    while let Some(copies) = slices.recv().map_err(io::Error::other)? {
        copies.iter().try_for_each(|copy| writer.add(copy.db, &copy.key, &copy.record))?;
    }
    writer.finish()
}
