//! serverCron's walk over the streams: PEL idle accounting, `stream-policy`, `group-policy`, and IDMP keys.
//!
//! A slice is bounded in steps of work and not in time, so it behaves the same in virtual time.

use crate::collection::Text;
use crate::command::Chores;
use crate::config::StreamPolicy;
use crate::state::{DbIndex, State, StreamTotals};
use crate::stream::{References, Retention, Stream, StreamId, Trim};

/// A step takes some tens of nanoseconds, most of them waiting for memory.
const STEPS_PER_SLICE: usize = 8000;
/// What it takes to find the oldest entry of a pending list.
const STEPS_PER_PENDING_LIST: usize = 12;
/// During a snapshot, a visit may have to copy the stream first.
const STEPS_PER_COPY: usize = 20;
const STEPS_PER_IDMP_KEY: usize = 4;

#[derive(Default)]
pub struct Upkeep {
    db: DbIndex,
    /// The positions below this are still to be visited. `None` at the start of a database.
    remaining: Option<usize>,
    /// The group to go on from, if a slice ended in the middle of a stream.
    next_group: Option<Box<[u8]>>,
    totals: StreamTotals,
    /// Some stream in this pass had more to remove than a slice allows.
    has_backlog: bool,
    is_behind: bool,
    /// The log has no room for a trim, or the broker is passive.
    must_not_trim: bool,
}

impl Upkeep {
    /// Whether there is more to remove, which should not wait for the next tick. Otherwise a fast
    /// producer could outrun its stream's policy.
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    pub fn run_slice(&mut self, state: &mut State) {
        let (mut steps, mut removed) = (0, 0);
        self.must_not_trim = state.is_passive();
        while steps < STEPS_PER_SLICE {
            let len = state.keyspace[self.db].streams().len();
            let remaining = self.remaining.map_or(len, |remaining| remaining.min(len));
            steps += if state.keyspace[self.db].is_being_captured() { STEPS_PER_COPY } else { 1 };
            if let Some(position) = remaining.checked_sub(1) {
                if self.next_group.is_none() {
                    self.totals.streams += 1;
                    removed += self.remove_surplus(state, position, &mut steps);
                }
                self.account(state, position, &mut steps);
                self.remaining = Some(if self.next_group.is_some() { remaining } else { position });
            } else if let Some(next) = state.keyspace.find_db(self.db.number() + 1) {
                (self.db, self.remaining, self.next_group) = (next, None, None);
            } else {
                state.stream_totals = self.totals;
                *self = Self { is_behind: self.has_backlog, ..Self::default() };
                return;
            }
        }
        self.is_behind = removed > 0 || self.has_backlog;
    }

    /// Returns how many entries and IDMP keys went.
    fn remove_surplus(&mut self, state: &mut State, position: usize, steps: &mut usize) -> usize {
        let now_ms = state.clock.unix_ms();
        let key = state.keyspace[self.db].streams().at(position).0;
        let (policy, key_len) = (state.config.stream_policy(key).cloned(), key.len());
        // One refusal stands for the slice, since asking a full disk again is slow.
        self.must_not_trim =
            self.must_not_trim || (policy.is_some() && state.reserve(key_len + 256).is_err());
        let Some((key, mut stream)) = state.keyspace[self.db].stream_at(position) else { return 0 };

        let max_keys = STEPS_PER_SLICE / STEPS_PER_IDMP_KEY;
        let forgotten = stream.idempotency.expire(now_ms, max_keys);
        *steps += forgotten * STEPS_PER_IDMP_KEY;
        self.has_backlog |= forgotten == max_keys;

        let Some(policy) = policy.filter(|_| !self.must_not_trim) else {
            return forgotten;
        };
        // Each step of a trim that spares entries asks every group.
        let weight = if policy.drops_unacked { 1 } else { stream.groups.len().max(1) };
        let trim = trim_for(&policy, now_ms, STEPS_PER_SLICE.div_ceil(weight));
        let Some(trimmed) = stream.trim(&trim) else { return forgotten };
        *steps += trimmed.steps * weight;
        self.has_backlog |= trimmed.is_unfinished;
        if trimmed.count == 0 {
            return forgotten;
        }
        let key = Box::<[u8]>::from(key);
        drop(stream);
        let count = state.after_trim(self.db, &key, trimmed);
        state.journal.end_step();
        state.stats.policy_trimmed_entries += count as u64;
        forgotten + count
    }

    fn account(&mut self, state: &mut State, position: usize, steps: &mut usize) {
        let from = self.next_group.take().unwrap_or_default();
        let Some((key, mut stream)) = state.keyspace[self.db].stream_at(position) else { return };
        let Stream { log, groups, .. } = &mut *stream;
        // When a consumer last polled is not stored, so its silence counts from the start at most.
        let (now_ms, uptime_ms) = (state.clock.unix_ms(), state.clock.uptime().as_millis() as u64);
        let (last_step, mut to_do) = (*steps + STEPS_PER_SLICE, Vec::new());
        groups.change_from(&from, |name, group| {
            if *steps >= last_step {
                self.next_group = Some(name.into());
                return false;
            }
            let figures = group.account(log);
            *steps += if figures.pending > 0 { STEPS_PER_PENDING_LIST } else { 2 };
            self.totals.add_group(figures);
            let chores = Chores::find(
                group,
                &state.config.group_policy(key, name),
                now_ms,
                uptime_ms,
                steps,
            );
            if !chores.is_empty() {
                *steps += chores.steps();
                to_do.push((Text::new(key), Text::new(name), chores));
            }
            true
        });
        drop(stream);
        to_do.retain(|_| !state.is_passive());
        for (key, group, chores) in to_do {
            self.has_backlog |= chores.carry_out(state, self.db, [&key, &group]);
        }
    }
}

fn trim_for(policy: &StreamPolicy, now_ms: u64, max_steps: usize) -> Trim {
    let oldest_ms = policy.max_age.map_or(0, |age| now_ms.saturating_sub(age.as_millis() as u64));
    Trim {
        retention: Retention {
            max_len: policy.max_len.unwrap_or(usize::MAX),
            min_id: StreamId::new(oldest_ms, 0),
            max_bytes: policy.max_bytes.unwrap_or(usize::MAX),
        },
        references: if policy.drops_unacked { References::Keep } else { References::Spare },
        approximate: false,
        max_entries: usize::MAX,
        max_steps,
    }
}
