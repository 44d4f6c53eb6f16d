//! What serverCron does for a group that has a `group-policy`. It counts its work in cron's steps.

use super::dead_letters::{Failed, give_up};
use crate::collection::IndexSet;
use crate::config::{EventClass, GroupPolicy};
use crate::state::{DbIndex, State};
use crate::stream::{Group, Pending, Stream};
use std::ops::ControlFlow;

const OLDEST_PER_VISIT: usize = 64;
const SWEPT_PER_VISIT: usize = 2048;
const CONSUMERS_PER_VISIT: usize = 256;
const STEPS_PER_LOOK: usize = 8;
const STEPS_PER_CHANGE: usize = 40;

/// What a visit to a group has found to do.
#[derive(Default)]
pub struct Chores {
    /// Something is due, and a reader may be waiting.
    has_redeliveries: bool,
    failed: Vec<Failed>,
    silent: Vec<Box<[u8]>>,
}

impl Chores {
    /// `silent_ms` is the most that a consumer can be known to have been silent.
    pub fn find(
        group: &mut Group,
        policy: &GroupPolicy,
        now_ms: u64,
        silent_ms: u64,
        steps: &mut usize,
    ) -> Self {
        let mut chores = Self::default();
        if policy.redeliver_after_ms.is_some() || policy.dead_letters.is_some() {
            *steps += chores.find_due(group, policy, now_ms);
        }
        if let Some(ttl_ms) = policy.consumer_ttl_ms.filter(|&ttl_ms| ttl_ms <= silent_ms) {
            *steps += group.consumers().len().min(CONSUMERS_PER_VISIT);
            group.sweep_consumers(CONSUMERS_PER_VISIT, |consumer| {
                if consumer.pending() == 0 && now_ms.saturating_sub(consumer.seen_at_ms) >= ttl_ms {
                    chores.silent.push(consumer.name.clone());
                }
            });
        }
        chores
    }

    fn find_due(&mut self, group: &mut Group, policy: &GroupPolicy, now_ms: u64) -> usize {
        // Without redelivery, an entry is due again only when it has been released.
        let is_due = |pending: &Pending| {
            pending.is_idle_for(policy.redeliver_after_ms.unwrap_or(u64::MAX), now_ms)
        };
        let mut note = |pending: &Pending| match policy.is_exhausted(pending.deliveries()) {
            true if self.failed.len() < OLDEST_PER_VISIT => {
                self.failed.push((pending.id(), pending.deliveries()))
            }
            true => {}
            false => self.has_redeliveries = policy.redeliver_after_ms.is_some(),
        };
        let (mut looks, max_looks) =
            (0, if policy.dead_letters.is_some() { OLDEST_PER_VISIT } else { 1 });
        group.pending_mut().visit_oldest(|pending| {
            if looks == max_looks || !is_due(pending) {
                return ControlFlow::Break(());
            }
            looks += 1;
            note(pending);
            ControlFlow::Continue(())
        });
        if looks < OLDEST_PER_VISIT {
            return (looks + 1) * STEPS_PER_LOOK;
        }
        // Where nobody reads, exhausted entries can lie behind any number of others that are due.
        group.sweep_pending(SWEPT_PER_VISIT, |pending| is_due(pending).then(|| note(pending)));
        looks * STEPS_PER_LOOK + SWEPT_PER_VISIT / 4
    }

    pub fn is_empty(&self) -> bool {
        !self.has_redeliveries && self.failed.is_empty() && self.silent.is_empty()
    }

    pub fn steps(&self) -> usize {
        (self.failed.len() + self.silent.len()) * STEPS_PER_CHANGE
    }

    /// Returns whether there is probably more to do.
    pub fn carry_out(
        self,
        state: &mut State,
        db: DbIndex,
        names @ [key, group]: [&[u8]; 2],
    ) -> bool {
        if self.has_redeliveries {
            state.waiters.signal(db, key);
        }
        let policy = state.group_policy(key, group);
        let has_more = give_up(state, db, names, &policy, &self.failed)
            && self.failed.len() == OLDEST_PER_VISIT;
        let removed = if self.silent.is_empty() {
            0
        } else {
            remove_consumers(state, db, names, &self.silent)
        };
        state.journal.end_step();
        has_more || removed > CONSUMERS_PER_VISIT / 2
    }
}

fn remove_consumers(
    state: &mut State,
    db: DbIndex,
    [key, group_name]: [&[u8]; 2],
    silent: &[Box<[u8]>],
) -> usize {
    let room = silent.iter().map(|name| name.len() + key.len() + group_name.len() + 96).sum();
    if state.reserve(room).is_err() {
        return 0;
    }
    let readers = state.waiters.for_key(db, key).filter_map(|waiter| waiter.wait.reader.as_ref());
    let blocked: IndexSet<_> =
        readers.filter(|[group, _]| **group == *group_name).map(|[_, name]| &**name).collect();
    let mut removed = 0;
    if let Ok(Some(mut stream)) = state.keyspace.edit::<Stream>(db, key)
        && let Some(mut group) = stream.groups.get_mut(group_name)
    {
        for name in silent.iter().filter(|name| !blocked.contains(&***name)) {
            group.remove_consumer(name);
            state.journal.command(db, &[b"XGROUP", b"DELCONSUMER", key, group_name, name]);
            removed += 1;
        }
        // All of them count as heard from, so that they need not be looked for again soon.
        blocked.iter().for_each(|name| group.mark_seen(name, state.clock.unix_ms()));
    }
    (0..removed)
        .for_each(|_| state.keyspace.events.add(db, key, EventClass::Stream, "xgroup-delconsumer"));
    state.stats.expired_consumers += removed as u64;
    removed
}

/// A consumer's silence begins when its blocked read ends.
pub fn mark_readers_seen(state: &mut State, db: DbIndex, wait: &crate::state::Wait) {
    let Some([group_name, name]) = &wait.reader else { return };
    for key in &wait.keys {
        if state.group_policy(key, group_name).consumer_ttl_ms.is_some()
            && let Ok(Some(mut stream)) = state.keyspace.edit::<Stream>(db, key)
            && let Some(mut group) = stream.groups.get_mut(group_name)
        {
            group.mark_seen(name, state.clock.unix_ms());
        }
    }
}
