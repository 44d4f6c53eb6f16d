//! Reasons to refuse or put off a request that have to do with the broker's state, not the request's.

use super::parse::is;
use super::table::Command;
use super::{Call, Error, Flag, Result, Spec};
use crate::resp::Args;
use crate::state::{Pause, Paused, Role};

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
            && self.state.clients[self.id].role != Role::Replica
            && (pause.of == Paused::All || self.involves(command.spec, args, may_write))
    }

    #[inline]
    pub(super) fn has_gates(&self) -> bool {
        let config = &self.state.config;
        config.maxmemory > 0 || config.replication.min_replicas > 0 || self.state.is_replica()
    }

    #[inline]
    pub(super) fn check_gates(&self, command: &Command, args: Args) -> Result {
        if !self.has_gates() {
            return Ok(());
        }
        self.check_role(command.spec, args).and_then(|()| self.check_room(command.spec, args))
    }

    fn is_archived(&self, spec: &Spec, args: Args) -> bool {
        let policy = || self.state.config.channel_policies.find(&args[1..2]);
        spec.name.ends_with("publish") && policy().is_some_and(|policy| policy.archive.is_some())
    }

    pub(super) fn check_role(&self, spec: &Spec, args: Args) -> Result {
        let (state, settings) = (&*self.state, &self.state.config.replication);
        let writes = || {
            self.involves(spec, args, |spec, args| {
                spec.has(Flag::Write) || self.is_archived(spec, args)
            })
        };
        if !state.is_replica() {
            let wanted = if settings.max_lag_seconds == 0 { 0 } else { settings.min_replicas };
            if wanted > 0 && writes() && state.good_replica_count() < wanted {
                return Err("NOREPLICAS Not enough good replicas to write.".into());
            }
        } else if writes() {
            return Err("READONLY You can't write against a read only replica.".into());
        } else if !settings.serves_stale_data
            && state.is_cut_off()
            && self.involves(spec, args, |spec, _| !spec.has(Flag::Stale))
        {
            return Err(
                "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
                    .into(),
            );
        }
        Ok(())
    }

    fn check_room(&self, spec: &Spec, args: Args) -> Result {
        let adds = |spec: &Spec, args: Args| adds_data(spec, args) || self.is_archived(spec, args);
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
