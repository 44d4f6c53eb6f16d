//! One set of permissions: commands, and the keys and channels that they may be used on.

use super::{Catalog, is_name};
use crate::glob;
use crate::resp::Args;

pub const MAX_COMMANDS: usize = 512;

pub(super) const SYNTAX: &str = "Syntax error";
const UNKNOWN: &str = "Unknown command or category name in ACL";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
}

impl Access {
    pub const READ: Self = Self { reads: true, writes: false };
    const FULL: Self = Self { reads: true, writes: true };

    fn covers(self, needed: Self) -> bool {
        self.reads >= needed.reads && self.writes >= needed.writes
    }
}

/// A request, as far as permissions go.
#[derive(Default)]
pub struct Attempt<'a> {
    /// Its place in the command table. `None` for a command that anyone may run.
    pub command: Option<usize>,
    pub first_argument: Option<&'a [u8]>,
    pub keys: Vec<(&'a [u8], Access)>,
    /// It also reads keys whose names are not known beforehand.
    pub reads_any_key: bool,
    pub channels: Args<'a>,
    /// A pattern is allowed only if it is spelled just as one of the user's is.
    pub are_patterns: bool,
}

/// In order of how far the request got.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Denial<'a> {
    Command,
    Key(&'a [u8]),
    Channel(&'a [u8]),
}

#[derive(Clone)]
pub struct Selector {
    allowed: Box<[bool; MAX_COMMANDS]>,
    /// Commands that are allowed with this first argument only, as in `+select|0`.
    first_arguments: Vec<(usize, Vec<u8>)>,
    /// `+@all` or `-@all`, and then the rules that still matter.
    command_rules: Vec<Vec<u8>>,
    keys: Vec<(Vec<u8>, Access)>,
    channels: Vec<Vec<u8>>,
}

impl Selector {
    pub fn new(has_channels: bool) -> Self {
        Self {
            allowed: Box::new([false; MAX_COMMANDS]),
            first_arguments: Vec::new(),
            command_rules: vec![b"-@all".into()],
            keys: Vec::new(),
            channels: if has_channels { vec![b"*".into()] } else { Vec::new() },
        }
    }

    pub fn unrestricted() -> Self {
        let mut selector = Self { keys: vec![(b"*".into(), Access::FULL)], ..Self::new(true) };
        selector.set_all_commands(true);
        selector
    }

    pub fn is_unrestricted(&self) -> bool {
        self.command_rules == [b"+@all"]
            && self.has_all_keys(Access::FULL)
            && self.has_all_channels()
    }

    fn has_all_keys(&self, needed: Access) -> bool {
        self.keys.iter().any(|(pattern, access)| pattern == b"*" && access.covers(needed))
    }

    fn has_all_channels(&self) -> bool {
        self.channels == [b"*"]
    }

    pub fn apply(&mut self, rule: &[u8], catalog: &dyn Catalog) -> Result<(), &'static str> {
        let lower = rule.to_ascii_lowercase();
        match &lower[..] {
            b"allkeys" | b"~*" => self.keys = vec![(b"*".into(), Access::FULL)],
            b"resetkeys" => self.keys.clear(),
            b"allchannels" | b"&*" => self.channels = vec![b"*".into()],
            b"resetchannels" => self.channels.clear(),
            b"allcommands" | b"+@all" => self.set_all_commands(true),
            b"nocommands" | b"-@all" => self.set_all_commands(false),
            _ if !is_name(rule) => return Err(SYNTAX),
            [b'~' | b'%', ..] => self.add_keys(rule)?,
            [b'&', ..] if self.has_all_channels() => {
                return Err(
                    "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not \
                            have any effect. Try 'resetchannels' to start with an empty list of channels",
                );
            }
            [b'&', ..] if self.channels.iter().any(|known| *known == rule[1..]) => {}
            [b'&', ..] => self.channels.push(rule[1..].into()),
            [sign @ (b'+' | b'-'), name @ ..] => {
                self.set_commands(name, *sign == b'+', catalog)?;
                let is_outdated = |older: &[u8]| {
                    older[1..]
                        .strip_prefix(name)
                        .is_some_and(|rest| matches!(rest, [] | [b'|', ..]))
                };
                self.command_rules.retain(|older| !is_outdated(older));
                self.command_rules.push(lower);
            }
            _ => return Err(SYNTAX),
        }
        Ok(())
    }

    fn set_all_commands(&mut self, are_allowed: bool) {
        self.allowed.fill(are_allowed);
        self.first_arguments.clear();
        self.command_rules = vec![if are_allowed { b"+@all" } else { b"-@all" }.into()];
    }

    fn set_commands(
        &mut self,
        name: &[u8],
        are_allowed: bool,
        catalog: &dyn Catalog,
    ) -> Result<(), &'static str> {
        if let Some(commands) = catalog.select(name) {
            commands.iter().for_each(|&command| self.allowed[command] = are_allowed);
            self.first_arguments.retain(|(command, _)| !commands.contains(command));
            return Ok(());
        }
        let bar = memchr::memrchr(b'|', name).filter(|_| are_allowed && name[0] != b'@');
        let (name, argument) = name.split_at(bar.ok_or(UNKNOWN)?);
        match catalog.select(name).as_deref() {
            Some(_) if name.contains(&b'|') => {
                return Err("Allowing first-arg of a subcommand is not supported");
            }
            Some([_]) if argument == b"|" => return Err(SYNTAX),
            Some(&[command]) => self.first_arguments.push((command, argument[1..].into())),
            Some([]) => {}
            _ => return Err(UNKNOWN),
        }
        Ok(())
    }

    fn add_keys(&mut self, rule: &[u8]) -> Result<(), &'static str> {
        if self.has_all_keys(Access::FULL) && self.keys.len() == 1 {
            return Err(
                "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have \
                        any effect. Try 'resetkeys' to start with an empty list of patterns",
            );
        }
        let (letters, pattern) = rule.split_at(memchr::memchr(b'~', rule).ok_or(SYNTAX)?);
        let access = match &letters.to_ascii_uppercase()[..] {
            b"" | b"%RW" | b"%WR" => Access::FULL,
            b"%R" => Access::READ,
            b"%W" => Access { reads: false, writes: true },
            _ => return Err(SYNTAX),
        };
        match self.keys.iter_mut().find(|(known, _)| *known == pattern[1..]) {
            Some((_, known)) if *known != access => *known = Access::FULL,
            Some(_) => {}
            None => self.keys.push((pattern[1..].into(), access)),
        }
        if self.has_all_keys(Access::FULL) {
            self.keys.retain(|(pattern, _)| pattern == b"*");
        }
        Ok(())
    }

    pub fn check<'a>(&self, attempt: &Attempt<'a>) -> Result<(), Denial<'a>> {
        let is_exception = |(command, argument): &(usize, Vec<u8>)| {
            attempt.command == Some(*command)
                && attempt.first_argument.is_some_and(|first| first.eq_ignore_ascii_case(argument))
        };
        if attempt.command.is_some_and(|command| !self.allowed[command])
            && !self.first_arguments.iter().any(is_exception)
        {
            return Err(Denial::Command);
        }
        for &(key, needed) in &attempt.keys {
            let mut patterns = self.keys.iter().filter(|(_, access)| access.covers(needed));
            if !patterns.any(|(pattern, _)| glob::matches_key(pattern, key)) {
                return Err(Denial::Key(key));
            }
        }
        if attempt.reads_any_key && !self.has_all_keys(Access::READ) {
            return Err(Denial::Key(b"*"));
        }
        let allows = |channel: &[u8], pattern: &[u8]| {
            pattern == b"*"
                || if attempt.are_patterns {
                    pattern == channel
                } else {
                    glob::matches(pattern, channel)
                }
        };
        let mut channels = attempt.channels.iter();
        let denied = channels.find(|channel| !self.channels.iter().any(|own| allows(channel, own)));
        denied.map_or(Ok(()), |channel| Err(Denial::Channel(channel)))
    }

    /// The rules for commands, for keys and for channels.
    pub fn parts(&self) -> [Vec<Vec<u8>>; 3] {
        let key_rule = |(pattern, access): &(Vec<u8>, Access)| {
            let letters = match (access.reads, access.writes) {
                (true, true) => "~",
                (true, false) => "%R~",
                (false, _) => "%W~",
            };
            [letters.as_bytes(), pattern].concat()
        };
        let channels = self.channels.iter().map(|pattern| [b"&", &pattern[..]].concat());
        [self.command_rules.clone(), self.keys.iter().map(key_rule).collect(), channels.collect()]
    }

    /// Rules that make it again.
    pub fn rules(&self) -> Vec<Vec<u8>> {
        let [commands, keys, channels] = self.parts();
        let reset = (!self.has_all_channels()).then(|| b"resetchannels".into());
        keys.into_iter().chain(reset).chain(channels).chain(commands).collect()
    }
}
