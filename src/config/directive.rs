//! What a directive is: how it is found, set and shown.

use super::directives::HONOURED;
use super::foreign::{self, ALIASES};
use super::policy::Placement;
use super::{Config, Refusal};
use crate::resp::{Args, quote, split_words};

/// Whether CONFIG SET may change a directive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mutability {
    AtRunTime,
    AtStartOnly,
    /// It names a file, which a client must never get to choose.
    Protected,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Word(fn(&Config) -> Vec<u8>, fn(&mut Config, &[u8]) -> Result<(), Refusal>),
    /// It is shown as lines of quoted words.
    Words(fn(&Config) -> String, fn(&mut Config, Args, Placement) -> Result<(), Refusal>),
    /// It tunes something that aeddy does not have. It is checked, kept and read back.
    Inert {
        default: &'static str,
    },
    /// Any other value would promise what aeddy does not do.
    Fixed {
        value: &'static str,
        reason: &'static str,
    },
}

#[derive(Clone, Copy)]
pub struct Directive {
    pub name: &'static str,
    pub syntax: &'static str,
    pub mutability: Mutability,
    pub(super) kind: Kind,
}

impl Directive {
    pub fn all() -> impl Iterator<Item = Self> {
        HONOURED.iter().copied().chain(foreign::directives())
    }

    /// Its name, and then its older ones.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let name = self.name;
        let older = ALIASES.iter().filter(move |(_, newer)| *newer == name);
        [name].into_iter().chain(older.map(|&(older, _)| older))
    }

    pub fn find(name: &[u8]) -> Option<Self> {
        let is = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        let newer = ALIASES.iter().find(|(older, _)| is(older)).map(|&(_, newer)| newer);
        Self::all().find(|directive| is(directive.name) || newer == Some(directive.name))
    }

    /// Whether its value must stay out of logs and errors.
    pub fn is_secret(&self) -> bool {
        self.syntax == "<password>" || self.name.ends_with("-pass")
    }

    pub fn show(&self, config: &Config) -> Vec<u8> {
        match self.kind {
            Kind::Word(show, _) => show(config),
            Kind::Words(show, _) => show(config).into(),
            Kind::Inert { default } => {
                config.inert.get(self.name).cloned().unwrap_or_else(|| default.into())
            }
            Kind::Fixed { value, .. } => value.into(),
        }
    }

    /// The lines of a file that give it the value that it has.
    pub(super) fn lines(&self, config: &Config) -> Vec<String> {
        let values = match self.kind {
            Kind::Words(show, _) => {
                // Rules for saving add up, so those of an included file are cleared first.
                let reset = (self.name == "save").then(|| "\"\"".into());
                reset.into_iter().chain(show(config).lines().map(String::from)).collect()
            }
            _ => vec![quote(&self.show(config)).into_owned()],
        };
        values.into_iter().map(|value| format!("{} {value}", self.name)).collect()
    }

    /// Applies the words that follow the directive in a file or among the arguments.
    pub(super) fn set_at_start(&self, config: &mut Config, words: Args) -> Result<(), Refusal> {
        match (self.kind, words) {
            (_, [_, rest @ ..]) if rest.iter().any(|word| word.starts_with(b"#")) => {
                Err("a comment needs a line of its own".into())
            }
            (_, [line]) => self.set_line(config, line, Placement::Last),
            (Kind::Words(_, set), [_, _, ..]) => set(config, words, Placement::Last),
            (Kind::Inert { .. } | Kind::Fixed { .. }, [_, _, ..]) => {
                self.set_line(config, &words.join(&b' '), Placement::Last)
            }
            _ => Err(format!("wrong number of arguments, expected {}", self.syntax)),
        }
    }

    /// Applies a value from CONFIG SET. After a refusal, `config` may be half changed.
    pub fn set_at_run_time(&self, config: &mut Config, value: &[u8]) -> Result<(), Refusal> {
        self.set_line(config, value, Placement::First)
    }

    fn set_line(
        &self,
        config: &mut Config,
        line: &[u8],
        placement: Placement,
    ) -> Result<(), Refusal> {
        match self.kind {
            Kind::Word(_, set) => set(config, line),
            Kind::Words(_, set) => {
                let words = split_words(line).ok_or("unbalanced quotes")?;
                set(config, &words.iter().map(AsRef::as_ref).collect::<Vec<_>>(), placement)
            }
            Kind::Inert { default } => {
                config.inert.insert(self.name, foreign::check_like(default, line)?);
                Ok(())
            }
            Kind::Fixed { value, .. } if line.eq_ignore_ascii_case(value.as_bytes()) => Ok(()),
            Kind::Fixed { reason, .. } => Err(reason.into()),
        }
    }
}
