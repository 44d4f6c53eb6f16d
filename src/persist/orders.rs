//! What clients ask of the store: saving, starting and ending the log, and stopping.

use super::background::Purpose;
use super::keeper::{Keeper, fail};
use super::manifest::{LogId, Manifest};
use super::snapshot::{Draft, Origin};
use super::writer::LogWriter;
use crate::state::{Order, State};
use std::hash::{BuildHasher, RandomState};
use std::io;

impl Keeper {
    pub fn carry_out(&mut self, state: &mut State, order: Order) -> Result<(), String> {
        let running = self.background.running().map(|(purpose, _)| purpose);
        let is_saving = running == Some(Purpose::Save) || self.saves.is_wanted;
        let plain = |error: io::Error| format!("ERR {error}");
        match order {
            Order::Save | Order::SaveInBackground { .. } if is_saving => {
                return Err("ERR Background save already in progress".into());
            }
            Order::Save => self.save(state).map_err(plain)?,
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
            Order::Settle => {
                self.saves.is_wanted |= self.background.cancel(state) == Some(Purpose::Save);
                self.flush_log(state).map_err(plain)?;
            }
            Order::StartAfresh => self.start_afresh(state).map_err(plain)?,
            // What the log still lacks was never confirmed, so it is no reason to keep running.
            Order::PrepareToStop { saves: false } => {}
            Order::PrepareToStop { saves: true } => {
                if running == Some(Purpose::Save) {
                    self.background.cancel(state);
                }
                self.save(state).map_err(plain)?;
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

    fn start_afresh(&mut self, state: &mut State) -> io::Result<()> {
        let Some(old) = self.log.as_ref().map(|log| log.manifest.id) else {
            self.saves.is_wanted |= !state.config.save_rules().is_empty();
            return Ok(());
        };
        let log = self.create_log(state).inspect_err(|error| {
            // If the old log may no longer be the one on disk, nothing more can be added to it.
            if !matches!(self.folder.read_manifest(), Ok(Some(manifest)) if manifest.id == old) {
                fail(state, error);
            }
        })?;
        self.start_logging(state, log);
        Ok(())
    }

    /// A log that failed at its last step may be on disk all the same. Later snapshots outdate it.
    fn disown_log(&mut self) {
        if let Ok(Some(manifest)) = self.folder.read_manifest() {
            self.last_log = Some(manifest.id);
        }
    }

    /// Starts a log from a snapshot of the present, which replaces any log that was there.
    pub fn create_log(&mut self, state: &State) -> io::Result<LogWriter> {
        let (number, position) = (self.folder.prepare()?, state.journal.position());
        // The engine's own numbers can be guessed from RANDOMKEY, and repeat in tests.
        let id = LogId(RandomState::new().hash_one(number));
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

    /// A start prefers the log to a dump taken beside it, so the log is flushed first.
    pub fn save(&mut self, state: &mut State) -> io::Result<()> {
        self.flush_log(state)?;
        let origin = self.origin(state);
        let draft = self
            .claim_folder()
            .and_then(|()| Draft::of_everything(&self.folder.disk, &self.dump.path, origin, state));
        let result = draft.and_then(|draft| self.dump.publish(draft, origin));
        self.effects_saving = state.journal.effects();
        self.note_save(state, result.as_ref().err(), None);
        result
    }
}
