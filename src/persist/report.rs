//! What persistence tells people: its line in the start-up log, and `INFO persistence`.

use super::background::Purpose;
use super::keeper::Keeper;
use crate::config::{Config, Fsync};
use crate::state::State;
use std::io;
use std::time::Duration;

/// How snapshots have gone, or compactions.
pub struct History {
    /// Someone has asked for one, and it has not started yet.
    pub is_wanted: bool,
    pub succeeded_at: Duration,
    pub succeeded_unix_ms: u64,
    /// Why the last one failed.
    pub error: Option<String>,
    successes: u64,
    failures_in_a_row: u32,
    ended_at: Duration,
    last_took: Option<Duration>,
}

impl History {
    pub fn new(now_ms: u64) -> Self {
        Self {
            is_wanted: false,
            succeeded_at: Duration::ZERO,
            succeeded_unix_ms: now_ms,
            error: None,
            successes: 0,
            failures_in_a_row: 0,
            ended_at: Duration::ZERO,
            last_took: None,
        }
    }

    pub fn note(&mut self, state: &State, error: Option<&io::Error>, took: Option<Duration>) {
        (self.error, self.ended_at) = (error.map(io::Error::to_string), state.clock.uptime());
        self.last_took = took.or(self.last_took);
        if error.is_some() {
            self.failures_in_a_row += 1;
        } else {
            (self.succeeded_at, self.succeeded_unix_ms) = (self.ended_at, state.clock.unix_ms());
            (self.successes, self.failures_in_a_row) = (self.successes + 1, 0);
        }
    }

    /// The pause after a failure doubles each time, up to about a minute.
    pub fn may_retry(&self, state: &State) -> bool {
        self.error.is_none()
            || (state.clock.uptime() - self.ended_at).as_secs()
                >= 1 << self.failures_in_a_row.min(6)
    }
}

impl Keeper {
    /// The mode, what it promises, and where the data is.
    pub fn describe(&self, config: &Config) -> String {
        let (folder, dump, rules) =
            (self.folder.path.display(), self.dump.path.display(), config.show_save_rules());
        let promise = match config.appendfsync {
            Fsync::Always => "always): a confirmed write survives a crash or a power cut",
            Fsync::EverySecond => {
                "everysec): a confirmed write survives a crash, and a power cut can lose the last second or two"
            }
            Fsync::No => {
                "no): a confirmed write survives a crash, and a power cut can lose what the kernel has not written"
            }
        };
        match (config.appendonly, &*rules) {
            (true, "") => format!("Keeping a log in {folder} (appendonly yes, appendfsync {promise}"),
            (true, _) => format!("Keeping a log in {folder} (appendonly yes, appendfsync {promise}. Snapshots go to {dump} (save {rules})"),
            (false, "") => "Keeping data in memory only (appendonly no, save \"\"): no change survives a restart".into(),
            (false, _) => format!("Keeping snapshots only, in {dump} (appendonly no, save {rules}): a crash loses all since the last"),
        }
    }
}

pub fn info(keeper: &Keeper, state: &State) -> Vec<(&'static str, String)> {
    let Keeper { saves, compactions, log, .. } = keeper;
    let running = |purpose| {
        keeper
            .background
            .running()
            .filter(|job| job.0 == purpose)
            .map(|job| state.clock.uptime() - job.1)
    };
    let (saving, compacting) = (running(Purpose::Save), running(Purpose::Compaction));
    // What is wanted starts at the end of this turn, if nothing is in its way.
    let is_idle = saving.or(compacting).is_none();
    let starts_compaction = compactions.is_wanted && is_idle && !saves.is_wanted;

    let flag = |is_set: bool| u8::from(is_set).to_string();
    let status = |has_failed: bool| if has_failed { "err" } else { "ok" }.to_owned();
    let seconds =
        |time: Option<Duration>| time.map_or("-1".into(), |time| time.as_secs().to_string());
    let cannot_write =
        log.as_ref().is_some_and(|log| log.write_error.is_some() || keeper.reserve_error.is_some());
    let mut lines = vec![
        (
            "rdb_changes_since_last_save",
            (state.journal.effects() - keeper.effects_saved).to_string(),
        ),
        ("rdb_bgsave_in_progress", flag(saving.is_some() || saves.is_wanted)),
        ("rdb_last_save_time", (saves.succeeded_unix_ms / 1000).to_string()),
        ("rdb_last_bgsave_status", status(saves.error.is_some())),
        ("rdb_last_bgsave_time_sec", seconds(saves.last_took)),
        ("rdb_current_bgsave_time_sec", seconds(saving)),
        ("rdb_saves", saves.successes.to_string()),
        ("rdb_saves_consecutive_failures", saves.failures_in_a_row.to_string()),
        ("aof_enabled", flag(log.is_some())),
        ("aof_rewrite_in_progress", flag(compacting.is_some() || starts_compaction)),
        ("aof_rewrite_scheduled", flag(compactions.is_wanted && !starts_compaction)),
        ("aof_last_rewrite_time_sec", seconds(compactions.last_took)),
        ("aof_current_rewrite_time_sec", seconds(compacting)),
        ("aof_last_bgrewrite_status", status(compactions.error.is_some())),
        ("aof_rewrites", compactions.successes.to_string()),
        ("aof_rewrites_consecutive_failures", compactions.failures_in_a_row.to_string()),
        ("aof_last_write_status", status(cannot_write || state.marks.failure.is_some())),
    ];
    if let Some(log) = log {
        lines.extend([
            ("aof_current_size", log.total_bytes().to_string()),
            ("aof_base_size", log.snapshot_bytes.to_string()),
            ("aof_buffer_length", state.journal.unread().len().to_string()),
            ("aof_pending_bio_fsync", flag(log.is_syncing())),
        ]);
    }
    lines
}
