//! `group-policy`: what becomes of entries that a group's consumers do not acknowledge.

use super::{Refusal, Rule, key_name};
use crate::config::{Config, units};
use crate::glob;
use crate::resp::quote;
use std::fmt;
use std::time::Duration;

pub(super) const DEAD_SUFFIX: &[u8] = b":dead";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupRule {
    redeliver_after: Option<Duration>,
    max_deliveries: Option<i64>,
    dead_letter: Option<Box<[u8]>>,
    consumer_ttl: Option<Duration>,
}

/// A rule as it applies to one group.
#[derive(Default)]
pub struct GroupPolicy {
    pub redeliver_after_ms: Option<u64>,
    pub dead_letters: Option<DeadLetters>,
    pub consumer_ttl_ms: Option<u64>,
}

pub struct DeadLetters {
    /// With only `dead-letter` given, this is the count that XNACK FATAL sets.
    max_deliveries: i64,
    named: Option<Box<[u8]>>,
}

impl DeadLetters {
    pub fn key_for(&self, source: &[u8]) -> Vec<u8> {
        self.named.as_deref().map_or_else(|| [source, DEAD_SUFFIX].concat(), Vec::from)
    }
}

impl GroupPolicy {
    #[inline]
    pub fn is_exhausted(&self, deliveries: i64) -> bool {
        self.dead_letters.as_ref().is_some_and(|dead| deliveries >= dead.max_deliveries)
    }
}

impl GroupRule {
    fn makes_dead_letters(&self) -> bool {
        self.max_deliveries.is_some() || self.dead_letter.is_some()
    }
}

impl Config {
    /// A wildcard never makes dead letters of dead letters, which could go round for ever.
    #[inline]
    pub(crate) fn group_policy(&self, key: &[u8], group: &[u8]) -> GroupPolicy {
        let Some((glob, rule)) = self.group_policies.matching(&[key, group]).next() else {
            return GroupPolicy::default();
        };
        let may_pass_on = if glob == key {
            rule.dead_letter.as_deref() != Some(key)
        } else {
            !self.holds_dead_letters(key)
        };
        let ms = |duration: Duration| duration.as_millis() as u64;
        GroupPolicy {
            redeliver_after_ms: rule.redeliver_after.map(ms),
            consumer_ttl_ms: rule.consumer_ttl.map(ms),
            dead_letters: (rule.makes_dead_letters() && may_pass_on).then(|| DeadLetters {
                max_deliveries: rule.max_deliveries.unwrap_or(i64::MAX),
                named: rule.dead_letter.clone(),
            }),
        }
    }

    pub(super) fn holds_dead_letters(&self, key: &[u8]) -> bool {
        let mut rules = self.group_policies.0.iter().filter(|(_, rule)| rule.makes_dead_letters());
        rules.any(|(globs, rule)| match &rule.dead_letter {
            Some(named) => **named == *key,
            None => key
                .strip_suffix(DEAD_SUFFIX)
                .is_some_and(|source| glob::matches_key(&globs[0], source)),
        })
    }
}

/// `never` lets a rule exempt its groups from later ones.
fn period(value: &[u8]) -> Result<Option<Duration>, Refusal> {
    if value.eq_ignore_ascii_case(b"never") {
        return Ok(None);
    }
    let period = units::duration(value)?;
    if period.as_millis() == 0 { Err("it must be at least 1ms".into()) } else { Ok(Some(period)) }
}

impl Rule for GroupRule {
    const GLOBS: usize = 2;
    const OPTIONS: &str = "redeliver-after, max-deliveries, dead-letter and consumer-ttl";

    fn set(&mut self, name: &[u8], value: &[u8]) -> Option<Result<(), Refusal>> {
        Some(match name {
            b"redeliver-after" => period(value).map(|period| self.redeliver_after = period),
            b"max-deliveries" => {
                units::integer(value, 1..=i64::MAX).map(|max| self.max_deliveries = Some(max))
            }
            b"dead-letter" => key_name(value).map(|key| self.dead_letter = Some(key)),
            b"consumer-ttl" => period(value).map(|period| self.consumer_ttl = period),
            _ => return None,
        })
    }
}

impl fmt::Display for GroupRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "redeliver-after {}",
            self.redeliver_after.map_or("never".into(), units::show_duration)
        )?;
        if let Some(max) = self.max_deliveries {
            write!(f, " max-deliveries {max}")?;
        }
        if let Some(key) = &self.dead_letter {
            write!(f, " dead-letter {}", quote(key))?;
        }
        self.consumer_ttl
            .map_or(Ok(()), |ttl| write!(f, " consumer-ttl {}", units::show_duration(ttl)))
    }
}
