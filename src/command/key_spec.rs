//! Where a command's keys stand among its words, and what it does to them.

use super::parse::is;
use crate::resp::{Args, parse_integer};

/// The flags are in COMMAND INFO's words.
pub struct Keys {
    pub place: Place,
    pub flags: &'static str,
    /// For a command whose options decide what it does to the key.
    refine: Option<fn(Args) -> &'static str>,
}

#[derive(Clone, Copy)]
pub enum Place {
    /// The last key is `last` words after the first, or if that is negative, so far from the end.
    Range { first: usize, last: isize, step: usize },
    /// The word at this index says how many follow it.
    Counted(usize),
    /// The first half of what follows `STREAMS`, which is looked for from this word on.
    Streams(usize),
    /// Only the command's own parser can tell.
    Found(fn(Args) -> Args),
}

impl Keys {
    /// Shard channels stand where keys would, for the sake of cluster clients.
    pub const NOT_KEYS: &str = "not_key";

    // What most commands do, each to the one key that follows its name.
    pub const MEASURED: &[Self] = &[Self::at(1, "RO")];
    pub const READ: &[Self] = &[Self::at(1, "RO access")];
    pub const GROWN: &[Self] = &[Self::at(1, "RW insert")];
    pub const UPDATED: &[Self] = &[Self::at(1, "RW update")];
    pub const READ_AND_UPDATED: &[Self] = &[Self::at(1, "RW access update")];
    pub const SHRUNK: &[Self] = &[Self::at(1, "RW delete")];
    pub const POPPED: &[Self] = &[Self::at(1, "RW access delete")];

    /// Something goes from the first key to the second.
    pub const MOVED: &[Self] = &[Self::at(1, "RW access delete"), Self::at(2, "RW insert")];
    /// A timeout comes last.
    pub const AWAITED: &[Self] = &[Self::range(1, -2, 1, "RW access delete")];

    pub const fn at(index: usize, flags: &'static str) -> Self {
        Self::range(index, 0, 1, flags)
    }

    pub const fn from(index: usize, flags: &'static str) -> Self {
        Self::range(index, -1, 1, flags)
    }

    pub const fn range(first: usize, last: isize, step: usize, flags: &'static str) -> Self {
        Self { place: Place::Range { first, last, step }, flags, refine: None }
    }

    pub const fn counted(index: usize, flags: &'static str) -> Self {
        Self { place: Place::Counted(index), flags, refine: None }
    }

    pub const fn streams(from: usize, flags: &'static str) -> Self {
        Self { place: Place::Streams(from), flags, refine: None }
    }

    pub const fn found_by(find: fn(Args) -> Args, flags: &'static str) -> Self {
        Self { place: Place::Found(find), flags, refine: None }
    }

    pub const fn refined_by(self, refine: fn(Args) -> &'static str) -> Self {
        Self { refine: Some(refine), ..self }
    }

    pub fn flags_in(&self, args: Args) -> &'static str {
        self.refine.map_or(self.flags, |refine| refine(args))
    }

    /// Whether it names the word after the command's name, and no other.
    #[inline]
    pub fn is_first_word(&self) -> bool {
        matches!(self.place, Place::Range { first: 1, last: 0, .. })
    }

    pub fn find<'a>(&self, args: Args<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (words, step) = match self.place {
            Place::Range { first, last, step } => {
                let base = if last < 0 { args.len() } else { first };
                (args.get(first..=base.wrapping_add_signed(last)), step)
            }
            Place::Counted(index) => (counted(args, index), 1),
            Place::Streams(_) => (after_streams(&args[1..]), 1),
            Place::Found(find) => (Some(find(args)), 1),
        };
        words.unwrap_or_default().iter().copied().step_by(step)
    }
}

fn counted(args: Args<'_>, index: usize) -> Option<Args<'_>> {
    let count = usize::try_from(parse_integer(args.get(index)?)?).ok()?;
    args[index + 1..].get(..count)
}

/// A group or consumer may itself be called "streams", so this steps over each option.
fn after_streams(mut words: Args<'_>) -> Option<Args<'_>> {
    loop {
        let (option, rest) = words.split_first()?;
        if is(option, "STREAMS") {
            return (rest.len() % 2 == 0).then(|| &rest[..rest.len() / 2]);
        }
        let values = if is(option, "GROUP") { 2 } else { usize::from(!is(option, "NOACK")) };
        words = rest.get(values..)?;
    }
}
