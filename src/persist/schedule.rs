//! When background snapshots and compactions start, and what follows when they end.

use super::background::{Ended, Outcome, Purpose};
use super::keeper::Keeper;
use super::writer::LogWriter;
use crate::state::State;

impl Keeper {
    pub fn start_what_is_due(&mut self, state: &mut State) {
        if self.background.running().is_some()
            || state.keyspace.is_being_captured()
            || state.shutdown_requested
        {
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

    pub fn hear(&mut self, state: &State, Ended { purpose, took, result }: Ended) {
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
}
