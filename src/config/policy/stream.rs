//! `stream-policy`: how much a stream keeps.

use super::group::DEAD_SUFFIX;
use super::{Refusal, Rule};
use crate::config::Config;
use crate::config::units::{self, LARGEST};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// With no bound at all, it exempts its keys from later rules.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StreamPolicy {
    pub max_age: Option<Duration>,
    pub max_len: Option<usize>,
    pub max_bytes: Option<usize>,
    pub drops_unacked: bool,
}

const UNACKED: [(&str, bool); 2] = [("keep", false), ("drop", true)];

impl Config {
    /// Dead letters are trimmed only by a rule that can have been meant for nothing else.
    pub(crate) fn stream_policy(&self, key: &[u8]) -> Option<&Arc<StreamPolicy>> {
        let mut rules = self.stream_policies.matching(std::slice::from_ref(&key));
        let is_meant = |glob: &[u8]| glob == key || glob.ends_with(DEAD_SUFFIX);
        rules
            .find(|(glob, _)| is_meant(glob) || !self.holds_dead_letters(key))
            .map(|(_, rule)| rule)
    }
}

impl Rule for StreamPolicy {
    const OPTIONS: &str = "max-age, max-len, max-bytes and unacked";

    fn set(&mut self, name: &[u8], value: &[u8]) -> Option<Result<(), Refusal>> {
        Some(match name {
            b"max-age" => units::duration(value).map(|age| self.max_age = Some(age)),
            b"max-len" => units::integer(value, 0..=LARGEST).map(|len| self.max_len = Some(len)),
            b"max-bytes" => {
                units::size(value, 0..=LARGEST).map(|bytes| self.max_bytes = Some(bytes))
            }
            b"unacked" => units::choice(value, &UNACKED).map(|drops| self.drops_unacked = drops),
            _ => return None,
        })
    }
}

impl fmt::Display for StreamPolicy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(age) = self.max_age {
            write!(f, "max-age {} ", units::show_duration(age))?;
        }
        if let Some(len) = self.max_len {
            write!(f, "max-len {len} ")?;
        }
        if let Some(bytes) = self.max_bytes {
            write!(f, "max-bytes {bytes} ")?;
        }
        write!(f, "unacked {}", units::show_choice(self.drops_unacked, &UNACKED))
    }
}
