//! The [`Store`]: it decides what is written when, in whichever mode the settings ask for.

use super::background::{Background, Ended, Outcome, Purpose};
use super::dump::{Author, Dump};
use super::folder::Folder;
use super::manifest::{LogId, Manifest};
use super::report::History;
use super::snapshot::{Draft, Origin};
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
    effects_saving: u64,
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
    fn claim_folder(&mut self) -> io::Result<()> {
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

    /// Starts a log from a snapshot of the present, which replaces any log that was there.
    pub fn create_log(&mut self, state: &State) -> io::Result<LogWriter> {
        let (number, position) = (self.folder.prepare()?, state.journal.position());
        // The engine's own numbers can be guessed from RANDOMKEY, and repeat in tests.
        let id = LogId(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), number));
        let origin = Origin {
            log: Some(id),
            log_had_ended: false,
            saved_ms: state.clock.unix_ms().max(self.last_saved_ms),
        };
        let snapshot_bytes =
            Draft::of_everything(&self.folder.disk, &self.folder.snapshot(number), origin, state)?
                .finish(|| Ok(()))?;
        let manifest =
            Manifest { id, created_ms: origin.saved_ms, position, first: number, last: number };
        let mut log = LogWriter::new(
            manifest.clone(),
            self.folder.add_segment(&manifest)?,
            position,
            self.helpers.clone(),
        );
        log.snapshot_bytes = snapshot_bytes;
        Ok(log)
    }

    pub fn start_logging(&mut self, state: &mut State, log: LogWriter) {
        state.journal.start_recording(log.written);
        self.last_log = Some(log.manifest.id);
        self.log = Some(log);
        self.publish_marks(state);
    }

    fn switch_log(&mut self, state: &mut State) -> io::Result<()> {
        self.claim_folder()?;
        if !state.config.appendonly {
            self.flush_log(state)?;
        }
        // A snapshot under way would tell a wrong story of which is newer.
        self.saves.is_wanted |= self.background.cancel(state) == Some(Purpose::Save);
        if state.config.appendonly {
            let log = self.create_log(state).inspect_err(|_| self.disown_log())?;
            self.start_logging(state, log);
        } else if let Some(log) = self.log.take() {
            state.journal.stop_recording();
            self.compactions.is_wanted = false;
            // All of it is synced already, so a failure here loses only tidiness.
            let _ = log.close();
        }
        log::info!("{}", self.describe(&state.config));
        Ok(())
    }

    /// A log that failed at its last step may be on disk all the same. Later snapshots outdate it.
    fn disown_log(&mut self) {
        if let Ok(Some(manifest)) = self.folder.read_manifest() {
            self.last_log = Some(manifest.id);
        }
    }

    /// Gets the whole journal onto the disk before returning.
    fn flush_log(&mut self, state: &mut State) -> io::Result<()> {
        let Some(log) = &mut self.log else { return Ok(()) };
        log.flush(&mut state.journal).inspect_err(|error| fail(state, error))?;
        match &log.write_error {
            Some(error) if log.written < state.journal.binding() => {
                Err(io::Error::other(error.to_string()))
            }
            _ => Ok(()),
        }
    }

    fn origin(&mut self, state: &State) -> Origin {
        self.last_saved_ms = self.last_saved_ms.max(state.clock.unix_ms());
        Origin {
            log: self.last_log,
            log_had_ended: self.log.is_none(),
            saved_ms: self.last_saved_ms,
        }
    }

    pub fn save(&mut self, state: &State) -> io::Result<()> {
        let origin = self.origin(state);
        let draft = self
            .claim_folder()
            .and_then(|()| Draft::of_everything(&self.folder.disk, &self.dump.path, origin, state));
        let result = draft.and_then(|draft| self.dump.publish(draft, origin));
        self.effects_saving = state.journal.effects();
        self.note_save(state, result.as_ref().err(), None);
        result
    }

    fn note_save(&mut self, state: &State, error: Option<&io::Error>, took: Option<Duration>) {
        self.saves.note(state, error, took);
        match error {
            None => {
                self.effects_saved = self.effects_saving;
                log::info!("Saved a snapshot in {}", self.dump.path.display());
            }
            Some(error) => log::error!("Cannot save a snapshot: {error}"),
        }
    }

    fn hear(&mut self, state: &State, Ended { purpose, took, result }: Ended) {
        if purpose == Purpose::Save {
            return self.note_save(state, result.as_ref().err(), Some(took));
        }
        self.compactions.note(state, result.as_ref().err(), Some(took));
        match (result, &mut self.log) {
            (Ok(Outcome::Compacted { manifest, snapshot_bytes }), Some(log)) => {
                log::info!("Compacted the log to {snapshot_bytes} bytes in {took:.1?}");
                log.rebase(manifest, snapshot_bytes);
            }
            (Err(error), _) => log::error!("Cannot compact the log, which is still whole: {error}"),
            _ => {}
        }
    }

    fn start_what_is_due(&mut self, state: &mut State) {
        if self.background.running().is_some() || state.shutdown_requested {
            return;
        }
        if self.saves.is_wanted || self.is_save_due(state) {
            self.saves.is_wanted = false;
            self.effects_saving = state.journal.effects();
            let origin = self.origin(state);
            match self.claim_folder() {
                Ok(()) => self.background.start_save(state, self.dump.clone(), origin),
                Err(error) => self.note_save(state, Some(&error), None),
            }
        } else if let Some(log) = &self.log
            && (std::mem::take(&mut self.compactions.is_wanted)
                || self.is_compaction_due(state, log))
        {
            self.background.start_compaction(state, self.folder.clone(), log);
        }
    }

    fn is_save_due(&self, state: &State) -> bool {
        let (changes, waited) = (
            state.journal.effects() - self.effects_saved,
            state.clock.uptime() - self.saves.succeeded_at,
        );
        let mut rules = state.config.save_rules().iter();
        rules.any(|rule| changes >= rule.changes && waited.as_secs() >= rule.seconds)
            && self.saves.may_retry(state)
    }

    fn is_compaction_due(&self, state: &State, log: &LogWriter) -> bool {
        let (percentage, size) =
            (u64::from(state.config.auto_rewrite_percentage), log.total_bytes());
        let has_grown =
            percentage > 0 && (size - log.snapshot_bytes) * 100 / percentage >= log.snapshot_bytes;
        // Each attempt adds a segment, so an idle log is not tried again and again.
        size > state.config.auto_rewrite_min_bytes as u64
            && has_grown
            && log.has_news()
            && self.compactions.may_retry(state)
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
    fn publish_marks(&mut self, state: &mut State) {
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

    fn carry_out(&mut self, state: &mut State, order: Order) -> Result<(), String> {
        let running = self.background.running().map(|(purpose, _)| purpose);
        let is_saving = running == Some(Purpose::Save) || self.saves.is_wanted;
        let plain = |error: io::Error| format!("ERR {error}");
        match order {
            Order::Save | Order::SaveInBackground { .. } if is_saving => {
                return Err("ERR Background save already in progress".into());
            }
            Order::Save => self.flush_log(state).and_then(|()| self.save(state)).map_err(plain)?,
            Order::SaveInBackground { or_later: false } if running.is_some() => {
                return Err("ERR Another child process is active (AOF?): can't BGSAVE right now. \
                            Use BGSAVE SCHEDULE in order to schedule a BGSAVE whenever possible."
                    .into());
            }
            Order::SaveInBackground { .. } => self.saves.is_wanted = true,
            Order::Compact if running == Some(Purpose::Compaction) => {
                return Err("ERR Background append only file rewriting already in progress".into());
            }
            Order::Compact if self.log.is_none() => {
                return Err("ERR there is no log to compact, since appendonly is off".into());
            }
            Order::Compact => self.compactions.is_wanted = true,
            Order::Sync => self.log.iter_mut().for_each(|log| log.is_sync_wanted = true),
            Order::SwitchLog => self.switch_log(state).map_err(plain)?,
            // What the log still lacks was never confirmed, so it is no reason to keep running.
            Order::PrepareToStop { saves: false } => {}
            Order::PrepareToStop { saves: true } => {
                if running == Some(Purpose::Save) {
                    self.background.cancel(state);
                }
                self.flush_log(state).and_then(|()| self.save(state)).map_err(plain)?;
            }
            Order::Close => {
                self.background.cancel(state);
                self.flush_log(state).map_err(|error| error.to_string())?;
                self.log
                    .take()
                    .map(LogWriter::close)
                    .transpose()
                    .map_err(|error| error.to_string())?;
            }
        }
        Ok(())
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
fn fail(state: &mut State, error: &io::Error) {
    let reason = format!(
        "A sync of the log failed, so keys are not served until a restart has read what the disk really holds: {error}"
    );
    log::error!("{reason}");
    state.marks.failure = Some(format!("MISCONF {reason}"));
    (state.marks.reserved, state.marks.admitted) = (0, u64::MAX);
}
