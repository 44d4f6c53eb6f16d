//! The engine's side of persistence: what it asks of whoever keeps its data.

use super::State;
use std::time::Duration;

/// Keeps the data on disk. It lives above the engine, which reaches it only through this.
///
/// An `Err` is the text of an error reply.
pub trait Store {
    /// Writes the journal, hears from the helpers, and does a slice of any snapshot.
    /// Runs in every turn, before replies leave.
    fn turn(&mut self, state: &mut State);

    /// The uptime by which it needs another turn.
    fn next_deadline(&self) -> Option<Duration>;

    /// Makes room for `bytes` more of journal, or says why nothing may be written.
    fn reserve(&mut self, state: &mut State, bytes: usize) -> Result<(), String>;

    fn perform(&mut self, state: &mut State, order: Order) -> Result<(), String>;

    /// The lines of `INFO persistence`.
    fn report(&self, state: &State) -> Vec<(&'static str, String)>;

    /// Whether a snapshot is being written in the background, or is about to be.
    fn is_busy(&self) -> bool;

    fn last_save_unix_seconds(&self) -> u64;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Save,
    /// With `or_later`, a busy helper is no reason to refuse.
    SaveInBackground {
        or_later: bool,
    },
    Compact,
    /// Sync the log soon, whatever `appendfsync` says.
    Sync,
    /// Start or end the log, as `appendonly` now says.
    SwitchLog,
    /// The data is about to be replaced: finish with it.
    Settle,
    /// It has been: what is stored gives way to what is in memory.
    StartAfresh,
    /// The server is to stop, unless a snapshot is asked for and fails.
    PrepareToStop {
        saves: bool,
    },
    /// Nothing more will run.
    Close,
}

/// How far the journal has got on its way to the disk, as [positions](super::Journal::position).
/// The store moves these, and the engine obeys them.
pub struct Marks {
    /// A write that would take the journal past this must [reserve](Store::reserve) first.
    pub reserved: u64,
    /// A client that has written past this is not read until the disk has caught up.
    pub admitted: u64,
    pub synced: u64,
    /// Why the keyspace may no longer be served at all.
    pub failure: Option<String>,
}

impl Default for Marks {
    fn default() -> Self {
        Self { reserved: u64::MAX, admitted: u64::MAX, synced: 0, failure: None }
    }
}

impl State {
    /// `None` if the engine has no store.
    pub fn with_store<R>(&mut self, act: impl FnOnce(&mut dyn Store, &mut Self) -> R) -> Option<R> {
        let mut store = self.store.take()?;
        let result = act(&mut *store, self);
        self.store = Some(store);
        Some(result)
    }

    pub fn order(&mut self, order: Order) -> Result<(), String> {
        self.with_store(|store, state| store.perform(state, order)).unwrap_or_else(|| match order {
            Order::PrepareToStop { saves: false }
            | Order::Close
            | Order::Settle
            | Order::StartAfresh => Ok(()),
            _ => Err("ERR this broker has no folder to keep data in".into()),
        })
    }

    /// Whether writes need to [reserve](Self::reserve) at all.
    #[inline]
    pub fn is_room_limited(&self) -> bool {
        self.marks.reserved != u64::MAX
    }

    /// Whether `bytes` more of journal can be stored. Ask before changing anything.
    #[inline]
    pub fn reserve(&mut self, bytes: usize) -> Result<(), String> {
        if self.journal.position() + bytes as u64 <= self.marks.reserved {
            return Ok(());
        }
        self.with_store(|store, state| store.reserve(state, bytes)).unwrap_or(Ok(()))
    }
}
