//! Reasons to refuse or put off a request that have to do with the broker's state, not the request's.

use super::parse::is;
use super::table::Command;
use super::{Call, Error, Flag, Result, Spec};
use crate::resp::Args;
use crate::state::{Pause, Paused};

impl Call<'_> {
    /// Whether a request, or for EXEC any that is queued, passes `test`.
    fn involves(&self, spec: &Spec, args: Args, test: impl Fn(&Spec, Args) -> bool) -> bool {
        match &self.state.clients[self.id].transaction {
            Some(transaction) if spec.name == "exec" => transaction
                .queued
                .iter()
                .any(|queued| test(self.table[queued.command].spec, &queued.request.words())),
            _ => test(spec, args),
        }
    }

    /// Whether CLIENT PAUSE keeps this request from running yet.
    #[inline]
    pub fn must_put_off(&self, args: Args) -> bool {
        self.state.pause.is_some_and(|pause| !args.is_empty() && self.is_paused_by(pause, args))
    }

    #[cold]
    fn is_paused_by(&self, pause: Pause, args: Args) -> bool {
        let Ok(command) = self.table.resolve(args) else { return false };
        let may_write = |spec: &Spec, _: Args| {
            spec.has(Flag::Write)
                || matches!(spec.name, "publish" | "spublish" | "eval" | "evalsha" | "fcall")
        };
        // Those who have yet to log in can only be refused, and must not pile up input meanwhile.
        self.state.clients[self.id].is_logged_in
            && (pause.of == Paused::All || self.involves(command.spec, args, may_write))
    }

    #[inline]
    pub(super) fn check_gates(&self, command: &Command, args: Args) -> Result {
        if self.state.config.maxmemory == 0 { Ok(()) } else { self.check_room(command.spec, args) }
    }

    fn check_room(&self, spec: &Spec, args: Args) -> Result {
        let is_archived = |spec: &Spec, args: Args| {
            let policy = || self.state.config.channel_policies.find(&args[1..2]);
            spec.name.ends_with("publish")
                && policy().is_some_and(|policy| policy.archive.is_some())
        };
        let adds = |spec: &Spec, args: Args| adds_data(spec, args) || is_archived(spec, args);
        if self.involves(spec, args, adds) { self.check_memory(0) } else { Ok(()) }
    }

    /// Whether `more` bytes fit within `maxmemory`.
    pub(super) fn check_memory(&self, more: usize) -> Result {
        let (state, limit) = (&self.state, self.state.config.maxmemory);
        let is_over = limit > 0 && !state.is_replaying && state.used_memory() + more > limit;
        if is_over { Err(Error::OUT_OF_MEMORY) } else { Ok(()) }
    }
}

/// Consumers start with some of what Redis refuses, and a full broker needs them most of all.
fn adds_data(spec: &Spec, args: Args) -> bool {
    spec.has(Flag::DenyOom)
        && match spec.name {
            "lmove" | "blmove" | "rpoplpush" | "brpoplpush" => false,
            "subscribe" | "psubscribe" | "ssubscribe" => false,
            "xgroup|create" | "xgroup|createconsumer" => false,
            "sort" => args.iter().any(|word| is(word, "STORE")),
            _ => true,
        }
}
