//! Rules that apply by name pattern. Each directive is a list of them, and the first match wins.

mod channel;
mod group;
mod stream;

pub use channel::ChannelPolicy;
pub use group::{GroupPolicy, GroupRule};
pub use stream::StreamPolicy;

use super::Refusal;
use crate::glob;
use crate::resp::{Args, quote};
use std::fmt;
use std::sync::Arc;

/// Where a rule for a new glob goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// A file's rules apply in the order that they are written.
    Last,
    /// A rule set at run time takes effect whatever was there before.
    First,
}

/// The part of a policy that follows its globs.
pub trait Rule: Default + fmt::Display {
    const GLOBS: usize = 1;
    /// The options' names, for a message.
    const OPTIONS: &str;

    /// `None` if there is no such option. `name` is in lower case.
    fn set(&mut self, name: &[u8], value: &[u8]) -> Option<Result<(), Refusal>>;
}

type Globs = Vec<Box<[u8]>>;

/// A rule is shared, so that it can be followed while the rest of the state changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policies<R>(Vec<(Globs, Arc<R>)>);

impl<R: Rule> Policies<R> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The rules that match, in order, each with its first glob. There is a name for each glob.
    #[inline]
    fn matching<'a>(&'a self, names: Args) -> impl Iterator<Item = (&'a [u8], &'a Arc<R>)> {
        let matches = move |globs: &Globs| {
            globs.iter().zip(names).all(|(glob, name)| glob::matches_key(glob, name))
        };
        self.0
            .iter()
            .filter(move |(globs, _)| matches(globs))
            .map(|(globs, rule)| (&*globs[0], rule))
    }

    #[inline]
    pub fn find(&self, names: Args) -> Option<&Arc<R>> {
        self.matching(names).next().map(|(_, rule)| rule)
    }

    /// Takes globs and their options. The globs alone remove their rule, and no words change nothing.
    pub(super) fn set(&mut self, words: Args, placement: Placement) -> Result<(), Refusal> {
        let (globs, options) = match words.split_at_checked(R::GLOBS) {
            None if words.is_empty() => return Ok(()),
            split => split.ok_or("it needs a glob for keys and one for groups")?,
        };
        let globs: Globs = globs.iter().map(|&glob| glob.into()).collect();
        match (self.0.iter().position(|(known, _)| *known == globs), options, placement) {
            (_, [], Placement::Last) => {
                return Err("the glob needs at least one option after it".into());
            }
            (Some(index), [], _) => drop(self.0.remove(index)),
            (None, [], _) => {}
            (Some(index), _, _) => self.0[index].1 = parse(options)?,
            (None, _, Placement::First) => self.0.insert(0, (globs, parse(options)?)),
            (None, _, Placement::Last) => self.0.push((globs, parse(options)?)),
        }
        Ok(())
    }
}

fn parse<R: Rule>(options: Args) -> Result<Arc<R>, Refusal> {
    let mut rule = R::default();
    for option in options.chunks(2) {
        let (name, value) = (option[0], option.get(1).copied().unwrap_or_default());
        let outcome = rule.set(&name.to_ascii_lowercase(), value);
        outcome
            .unwrap_or_else(|| Err(format!("not one of {}", R::OPTIONS)))
            .map_err(|refusal| format!("{}: {refusal}", quote(name)))?;
    }
    Ok(rule.into())
}

fn key_name(value: &[u8]) -> Result<Box<[u8]>, Refusal> {
    if value.is_empty() { Err("it needs the name of a key".into()) } else { Ok(value.into()) }
}

/// One rule a line, in the order that they are tried.
impl<R: Rule> fmt::Display for Policies<R> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines = self.0.iter().map(|(globs, rule)| {
            globs.iter().map(|glob| format!("{} ", quote(glob))).chain([rule.to_string()]).collect()
        });
        f.write_str(&lines.collect::<Vec<String>>().join("\n"))
    }
}
