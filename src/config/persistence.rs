//! When data goes to disk: `appendfsync` and `save`.

use super::policy::Placement;
use super::{Config, Refusal, units};
use crate::resp::Args;

/// When the log is synced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fsync {
    /// Before any reply that depends on it.
    Always,
    EverySecond,
    /// When the kernel sees fit.
    No,
}

impl Fsync {
    pub(super) const NAMES: [(&str, Self); 3] =
        [("everysec", Self::EverySecond), ("always", Self::Always), ("no", Self::No)];
}

/// A snapshot is due once this long has passed since the last, with at least this many changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SaveRule {
    pub seconds: u64,
    pub changes: u64,
}

impl Config {
    /// Unless they are set, there are none beside the log, and Redis's without it.
    pub(crate) fn save_rules(&self) -> &[SaveRule] {
        const REDIS: [SaveRule; 3] = [
            SaveRule { seconds: 3600, changes: 1 },
            SaveRule { seconds: 300, changes: 100 },
            SaveRule { seconds: 60, changes: 10_000 },
        ];
        self.save.as_deref().unwrap_or(if self.appendonly { &[] } else { &REDIS })
    }

    /// The lines of a file add up, and no words at all clear the rules.
    pub(super) fn set_save_rules(
        &mut self,
        words: Args,
        placement: Placement,
    ) -> Result<(), Refusal> {
        let rules = self.save.get_or_insert_default();
        if words.is_empty() || placement == Placement::First {
            rules.clear();
        }
        for pair in words.chunks(2) {
            let number = |index: usize, min| units::integer(pair.get(index)?, min..=u64::MAX).ok();
            let (seconds, changes) =
                number(0, 1).zip(number(1, 0)).ok_or("Invalid save parameters")?;
            rules.push(SaveRule { seconds, changes });
        }
        Ok(())
    }

    pub(crate) fn show_save_rules(&self) -> String {
        self.save_rules()
            .iter()
            .map(|rule| format!("{} {}", rule.seconds, rule.changes))
            .collect::<Vec<_>>()
            .join(" ")
    }
}
