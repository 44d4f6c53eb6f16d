//! Rules that apply to keys by name pattern: `stream-policy`.

use super::Refusal;
use super::units::{self, LARGEST};
use crate::glob;
use crate::resp::{Args, quote};
use std::fmt;
use std::time::Duration;

/// Where a rule for a new glob goes. The first match wins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// A file's rules apply in the order that they are written.
    Last,
    /// A rule set at run time takes effect whatever was there before.
    First,
}

/// The part of a policy that follows its glob.
pub trait Rule: Sized + fmt::Display {
    fn parse(options: Args) -> Result<Self, Refusal>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Policies<R>(Vec<(Box<[u8]>, R)>);

impl<R> Default for Policies<R> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<R: Rule> Policies<R> {
    pub fn for_key(&self, key: &[u8]) -> Option<&R> {
        self.0.iter().find(|(pattern, _)| glob::matches_key(pattern, key)).map(|(_, rule)| rule)
    }

    /// Takes a glob and its options. The glob alone removes its rule, and no words change nothing.
    pub(super) fn set(&mut self, words: Args, placement: Placement) -> Result<(), Refusal> {
        let [pattern, options @ ..] = words else { return Ok(()) };
        let existing = self.0.iter().position(|(known, _)| **known == **pattern);
        match (existing, options, placement) {
            (_, [], Placement::Last) => {
                return Err("the glob needs at least one option after it".into());
            }
            (Some(index), [], _) => drop(self.0.remove(index)),
            (None, [], _) => {}
            (Some(index), _, _) => self.0[index].1 = R::parse(options)?,
            (None, _, Placement::First) => {
                self.0.insert(0, ((*pattern).into(), R::parse(options)?))
            }
            (None, _, Placement::Last) => self.0.push(((*pattern).into(), R::parse(options)?)),
        }
        Ok(())
    }
}

/// One rule a line, in the order that they are tried.
impl<R: Rule> fmt::Display for Policies<R> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<_> =
            self.0.iter().map(|(pattern, rule)| format!("{} {rule}", quote(pattern))).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// How much a stream keeps. With no bound at all, it exempts its keys from later rules.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StreamPolicy {
    pub max_age: Option<Duration>,
    pub max_len: Option<usize>,
    pub max_bytes: Option<usize>,
    pub drops_unacked: bool,
}

const UNACKED: [(&str, bool); 2] = [("keep", false), ("drop", true)];

impl Rule for StreamPolicy {
    fn parse(options: Args) -> Result<Self, Refusal> {
        let mut policy = Self::default();
        for option in options.chunks(2) {
            let (name, value) = (option[0], option.get(1).copied().unwrap_or_default());
            match &name.to_ascii_lowercase()[..] {
                b"max-age" => units::duration(value).map(|age| policy.max_age = Some(age)),
                b"max-len" => {
                    units::integer(value, 0..=LARGEST).map(|len| policy.max_len = Some(len))
                }
                b"max-bytes" => {
                    units::size(value, 0..=LARGEST).map(|bytes| policy.max_bytes = Some(bytes))
                }
                b"unacked" => {
                    units::choice(value, &UNACKED).map(|drops| policy.drops_unacked = drops)
                }
                _ => Err("not one of max-age, max-len, max-bytes and unacked".into()),
            }
            .map_err(|refusal| format!("{}: {refusal}", quote(name)))?;
        }
        Ok(policy)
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
