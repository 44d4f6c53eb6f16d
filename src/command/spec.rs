//! Commands described as data. Lookup, checks, expiry, HELP and COMMAND all work from this.

use super::{Call, Keys, Result};
use crate::resp::Args;
use std::num::NonZeroU8;

/// `args[0]` is the command's name, and there are as many words as the arity promises.
pub type Handler = fn(&mut Call, Args) -> Result;

/// The flags of most commands that manage the server.
pub const ADMIN: &[Flag] = &[Flag::Admin, Flag::NoScript, Flag::Loading, Flag::Stale];

/// The commands of one file.
pub struct Family {
    /// The group that COMMAND DOCS reports.
    pub group: &'static str,
    /// The ACL categories that they all have, beyond those that follow from their flags.
    pub categories: &'static [&'static str],
    pub commands: &'static [Spec],
}

pub struct Spec {
    /// In lower case. A subcommand is named like `xgroup|create`.
    pub name: &'static str,
    /// The number of words, the name included. `-n` means at least `n`.
    pub arity: i8,
    pub handler: Handler,
    pub flags: Flags,
    pub keys: &'static [Keys],
    /// Which word names a member of the first key's collection.
    pub member: Option<NonZeroU8>,
    pub subcommands: &'static [Spec],
    /// For a command that can journal far more than its request holds: about how much, at most.
    pub extra_journal: Option<fn(&Call, Args) -> Option<usize>>,
    /// The arguments, in the notation that [`syntax`](super::syntax) reads.
    pub syntax: &'static str,
    pub summary: &'static str,
}

impl Spec {
    pub const fn new(name: &'static str, arity: i8, handler: Handler, flags: &[Flag]) -> Self {
        Self {
            name,
            arity,
            handler,
            flags: Flags::of(flags),
            keys: &[],
            member: None,
            subcommands: &[],
            extra_journal: None,
            syntax: "",
            summary: "",
        }
    }

    /// A command that is nothing without a subcommand.
    pub const fn container(
        name: &'static str,
        summary: &'static str,
        subcommands: &'static [Spec],
    ) -> Self {
        Self::new(name, -2, |_, args| Err(super::Error::subcommand_syntax(args)), &[])
            .subcommands(subcommands)
            .docs("", summary)
    }

    /// A container's HELP, which is made from the other subcommands' docs.
    pub const fn help(name: &'static str) -> Self {
        Self::new(name, 2, super::introspection::help, &[Flag::Loading, Flag::Stale])
            .docs("", "Lists these subcommands.")
    }

    pub const fn keys(self, keys: &'static [Keys]) -> Self {
        Self { keys, ..self }
    }

    pub const fn member(self, index: u8) -> Self {
        Self { member: NonZeroU8::new(index), ..self }
    }

    pub const fn subcommands(self, subcommands: &'static [Spec]) -> Self {
        Self { subcommands, ..self }
    }

    pub const fn extra_journal(self, estimate: fn(&Call, Args) -> Option<usize>) -> Self {
        Self { extra_journal: Some(estimate), ..self }
    }

    pub const fn docs(self, syntax: &'static str, summary: &'static str) -> Self {
        Self { syntax, summary, ..self }
    }

    #[inline]
    pub fn has(&self, flag: Flag) -> bool {
        self.flags.0 & 1 << flag as u32 != 0
    }

    #[inline]
    pub fn is_quick(&self) -> bool {
        self.has(Flag::Fast) || self.has(Flag::Brief)
    }

    #[inline]
    pub fn uses_keyspace(&self) -> bool {
        self.has(Flag::Write) || self.has(Flag::ReadOnly)
    }

    #[inline]
    pub fn accepts(&self, words: usize) -> bool {
        let arity = usize::from(self.arity.unsigned_abs());
        words == arity || (self.arity < 0 && words > arity)
    }

    /// The name without its container's.
    pub fn own_name(&self) -> &'static str {
        self.name.split_once('|').map_or(self.name, |(_, own)| own)
    }

    /// The keys among `args`, each with the specification that found it.
    pub fn keys_in<'a>(
        &self,
        args: Args<'a>,
    ) -> impl Iterator<Item = (&'a [u8], &'static Keys)> + use<'a> {
        let real = self.keys.iter().filter(|keys| keys.flags != Keys::NOT_KEYS);
        real.flat_map(|keys| keys.find(args).map(move |key| (key, keys)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    Write,
    ReadOnly,
    DenyOom,
    Admin,
    PubSub,
    NoScript,
    Blocking,
    Loading,
    Stale,
    SkipMonitor,
    SkipSlowlog,
    Fast,
    NoAuth,
    NoMandatoryKeys,
    NoAsyncLoading,
    NoMulti,
    MovableKeys,
    AllowBusy,
    /// In the ACL category `@dangerous`, though not an admin command.
    Dangerous,
    /// In the ACL categories `@admin` and `@dangerous`, though not an admin command.
    AdminCategory,
    /// As quick as a fast command, though Redis does not call it one.
    Brief,
    /// Runs at once inside MULTI, where others are queued.
    Unqueued,
    /// Allowed on a subscribed RESP2 connection.
    WhileSubscribed,
    /// Answers with pushes, which CLIENT REPLY does not silence.
    Pushes,
}

impl Flag {
    /// Those that COMMAND INFO shows, in Redis's order.
    pub const SHOWN: [(Self, &str); 18] = [
        (Self::Write, "write"),
        (Self::ReadOnly, "readonly"),
        (Self::DenyOom, "denyoom"),
        (Self::Admin, "admin"),
        (Self::PubSub, "pubsub"),
        (Self::NoScript, "noscript"),
        (Self::Blocking, "blocking"),
        (Self::Loading, "loading"),
        (Self::Stale, "stale"),
        (Self::SkipMonitor, "skip_monitor"),
        (Self::SkipSlowlog, "skip_slowlog"),
        (Self::Fast, "fast"),
        (Self::NoAuth, "no_auth"),
        (Self::NoMandatoryKeys, "no_mandatory_keys"),
        (Self::NoAsyncLoading, "no_async_loading"),
        (Self::NoMulti, "no_multi"),
        (Self::MovableKeys, "movablekeys"),
        (Self::AllowBusy, "allow_busy"),
    ];
}

#[derive(Clone, Copy)]
pub struct Flags(u32);

impl Flags {
    const fn of(flags: &[Flag]) -> Self {
        match flags {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }
}
