//! The [`Store`]: it takes a turn with the loop, and tells the engine how far the disk has got.

use super::background::Background;
use super::dump::{Author, Dump};
use super::folder::Folder;
use super::manifest::LogId;
use super::report::History;
use super::snapshot::Origin;
use super::writer::LogWriter;
use super::{DataError, Helpers};
use crate::state::{Closing, Order, State, Store};
use std::any::Any;
use std::io;
use std::time::Duration;

pub struct Keeper {
    pub folder: Folder,
    pub dump: Dump,
    pub helpers: Helpers,
    /// Taken when there is first something to load or to write.
    lock: Option<Box<dyn Any>>,
    pub log: Option<LogWriter>,
    /// The log that the data last came through, and the time on the newest snapshot of it.
    pub last_log: Option<LogId>,
    pub last_saved_ms: u64,
    pub background: Background,
    pub saves: History,
    pub compactions: History,
    /// How many effects the last snapshot holds, and how many the one under way will.
    pub effects_saved: u64,
    pub effects_saving: u64,
    /// Why the last attempt to reserve space failed.
    pub reserve_error: Option<String>,
    next_deadline: Option<Duration>,
}

impl Keeper {
    pub fn new(dump: Dump, helpers: Helpers, now_ms: u64) -> Self {
        Self {
            folder: dump.folder.clone(),
            dump,
            background: Background::new(helpers.clone()),
            helpers,
            lock: None,
            log: None,
            last_log: None,
            last_saved_ms: 0,
            saves: History::new(now_ms),
            compactions: History::new(now_ms),
            effects_saved: 0,
            effects_saving: 0,
            reserve_error: None,
            next_deadline: None,
        }
    }

    pub fn lock(&mut self) -> Result<(), DataError> {
        let in_use = || DataError::InUse { dir: self.folder.parent.clone() };
        self.lock = Some(self.folder.disk.lock(&self.folder.parent)?.ok_or_else(in_use)?);
        Ok(())
    }

    pub fn finds_data(&self) -> Result<bool, DataError> {
        Ok(self.dump.author()? == Author::Us || self.folder.read_manifest()?.is_some())
    }

    /// A server that began in memory only must not write over what another has put here since.
    pub fn claim_folder(&mut self) -> io::Result<()> {
        if self.lock.is_none() {
            self.lock().map_err(io::Error::other)?;
            if !matches!(self.finds_data(), Ok(false)) {
                self.lock = None;
                return Err(io::Error::other(format!(
                    "another aeddy has put data in {}",
                    self.folder.parent.display()
                )));
            }
        }
        Ok(())
    }

    pub fn origin(&mut self, state: &State) -> Origin {
        self.last_saved_ms = self.last_saved_ms.max(state.clock.unix_ms());
        Origin {
            log: self.last_log,
            log_had_ended: self.log.is_none(),
            saved_ms: self.last_saved_ms,
        }
    }

    pub fn note_save(&mut self, state: &State, error: Option<&io::Error>, took: Option<Duration>) {
        self.saves.note(state, error, took);
        match error {
            None => {
                self.effects_saved = self.effects_saving;
                log::info!("Saved a snapshot in {}", self.dump.path.display());
            }
            Some(error) => log::error!("Cannot save a snapshot: {error}"),
        }
    }

    /// With no log, snapshots are all there is. If they fail, writes are refused, as on Redis.
    fn failing_snapshots(&self, state: &State) -> Option<&str> {
        let relies_on_them = self.log.is_none() && !state.config.save_rules().is_empty();
        self.saves
            .error
            .as_deref()
            .filter(|_| relies_on_them && state.config.stop_writes_on_bgsave_error)
    }

    /// Tells the engine how far things have got, which lets waiting replies go.
    pub fn publish_marks(&mut self, state: &mut State) {
        const RETRY_WRITE: Duration = Duration::from_millis(100);
        let policy = state.config.appendfsync;
        let (safe, admitted) =
            self.log.as_ref().map_or((u64::MAX, u64::MAX), |log| log.limits(policy));
        let unlogged = if self.failing_snapshots(state).is_some() { 0 } else { u64::MAX };
        state.marks.reserved = self.log.as_ref().map_or(unlogged, LogWriter::reserved);
        state.marks.synced = self.log.as_ref().map_or(0, |log| log.synced);
        state.marks.admitted = admitted;
        state.clients.release(safe);

        let sync = self.log.as_ref().and_then(|log| log.sync_due_at(policy));
        let retry = self
            .log
            .as_ref()
            .and_then(|log| log.write_error.as_ref())
            .map(|_| state.clock.uptime() + RETRY_WRITE);
        self.next_deadline =
            [sync, retry, self.background.has_work(state.marks.synced).then_some(Duration::ZERO)]
                .into_iter()
                .flatten()
                .min();
    }
}

impl Store for Keeper {
    fn turn(&mut self, state: &mut State) {
        if let (Some(log), None) = (&mut self.log, &state.marks.failure)
            && let Err(error) =
                log.turn(&mut state.journal, state.config.appendfsync, state.clock.uptime())
        {
            fail(state, &error);
        }
        if state.marks.failure.is_some() {
            self.background.cancel(state);
            self.next_deadline = None;
            // Their writes may or may not be on disk, which only a lost connection can say.
            state
                .clients
                .take_holding()
                .into_iter()
                .for_each(|id| state.close_client(id, Closing::Now));
            return;
        }
        if let Some(ended) = self.background.turn(state, &self.folder, self.log.as_mut()) {
            self.hear(state, ended);
        }
        self.start_what_is_due(state);
        self.publish_marks(state);
    }

    fn next_deadline(&self) -> Option<Duration> {
        self.next_deadline
    }

    fn reserve(&mut self, state: &mut State, bytes: usize) -> Result<(), String> {
        state.marks.failure.clone().map_or(Ok(()), Err)?;
        let Some(log) = &mut self.log else {
            let refusal = |error| {
                format!(
                    "MISCONF Writes are refused because snapshots are failing (see stop-writes-on-bgsave-error): {error}"
                )
            };
            return self.failing_snapshots(state).map_or(Ok(()), |error| Err(refusal(error)));
        };
        let error = log
            .reserve(state.journal.position() + bytes as u64)
            .err()
            .map(|error| error.to_string());
        state.marks.reserved = log.reserved();
        match (&error, &self.reserve_error) {
            (Some(error), None) => {
                log::error!("Refusing writes that the log has no room for: {error}")
            }
            (None, Some(_)) => log::info!("The log has room again"),
            _ => {}
        }
        self.reserve_error = error;
        self.reserve_error
            .as_ref()
            .map_or(Ok(()), |error| Err(format!("MISCONF Errors writing to the AOF file: {error}")))
    }

    fn perform(&mut self, state: &mut State, order: Order) -> Result<(), String> {
        match (&state.marks.failure, order) {
            // There is nothing more to lose by stopping, and a restart is the way out.
            (Some(_), Order::PrepareToStop { .. }) => return Ok(()),
            (Some(failure), _) => return Err(failure.clone()),
            (None, _) => {}
        }
        let result = self.carry_out(state, order);
        if state.marks.failure.is_none() {
            self.publish_marks(state);
        }
        result
    }

    fn report(&self, state: &State) -> Vec<(&'static str, String)> {
        super::report::info(self, state)
    }

    fn is_busy(&self) -> bool {
        self.background.running().is_some()
    }

    fn last_save_unix_seconds(&self) -> u64 {
        self.saves.succeeded_unix_ms / 1000
    }
}

/// After a failed sync the kernel may have dropped the pages and will report success next time. So
/// memory holds what the disk may not, and nothing more is confirmed from it or shown of it.
pub fn fail(state: &mut State, error: &io::Error) {
    let reason = format!(
        "A sync of the log failed, so keys are not served until a restart has read what the disk really holds: {error}"
    );
    log::error!("{reason}");
    state.marks.failure = Some(format!("MISCONF {reason}"));
    (state.marks.reserved, state.marks.admitted) = (0, u64::MAX);
}
