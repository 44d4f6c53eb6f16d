//! XREADGROUP: new entries, idle ones with CLAIM or by policy, or a consumer's own history.

use super::claimant::{self, Claimant};
use super::dead_letters::{Failed, give_up};
use super::ids::{parse_id, start_entry, write_entry, write_id};
use super::read::Read;
use super::{NEW_CONSUMER, no_key_or_group};
use crate::command::error::shown;
use crate::command::{Call, ReplyLimit, Result};
use crate::config::{EventClass, GroupPolicy};
use crate::resp::{Args, Writer};
use crate::state::Awaited;
use crate::stream::{Deliveries, Entry, Log, Pending, Stream, StreamId};
use std::ops::ControlFlow;
use std::time::Duration;

pub fn xreadgroup(call: &mut Call, args: Args) -> Result {
    let read = Read::parse(call, args, true)?;
    let (group_name, consumer) = read.reader.ok_or("ERR Missing GROUP option for XREADGROUP")?;
    for (key, id) in read.keys.iter().zip(read.ids) {
        if call
            .state
            .keyspace
            .read_as::<Stream>(call.db, key)?
            .and_then(|stream| stream.groups.get(group_name))
            .is_none()
        {
            return Err(format!(
                "{} in XREADGROUP with GROUP option",
                no_key_or_group(key, group_name).text()
            )
            .into());
        }
        parse_history_id(id)?;
    }

    let (limit, state, reply) = (ReplyLimit::new(call), &mut *call.state, &mut call.reply);
    let (reply_start, now_ms) = (reply.len(), state.clock.unix_ms());
    let (streams, mut served, mut due_in_ms) = (reply.open_pairs(1), 0, None);
    for (key, id) in read.keys.iter().zip(read.ids) {
        // What has been delivered cannot be taken back, so the other streams wait for the next read.
        if limit.is_passed(reply) {
            break;
        }
        let (policy, mut overdue) = (state.group_policy(key, group_name), Overdue::default());
        let Some(mut stream) = state.keyspace.edit::<Stream>(call.db, key)? else { continue };
        let Stream { log, groups, .. } = &mut *stream;
        let Some(mut group) = groups.get_mut(group_name) else { continue };
        let mut claimant = Claimant::enter(
            &mut group,
            [key, group_name, consumer],
            &mut state.journal,
            call.db,
            now_ms,
        );

        let key_start = reply.len();
        reply.pair();
        reply.bulk(key);
        let entries = reply.open_array(read.count.min(log.entries.len()));
        let (count, is_history) = match parse_history_id(id)? {
            Some(after) => (read_history(&mut claimant, log, after, read.count, reply), true),
            None => {
                overdue = Overdue::find(&mut claimant, log, &read, &policy);
                (read_undelivered(&mut claimant, log, &read, &mut overdue.again, reply), false)
            }
        };
        if count > 0 || is_history {
            reply.close(entries, count);
            served += 1;
        } else {
            reply.bytes.truncate(key_start);
        }
        let is_new = claimant.is_new;
        drop(group);
        drop(stream);
        if is_new {
            state.keyspace.events.add(call.db, key, EventClass::Stream, NEW_CONSUMER);
        }
        if read.claim_idle_ms.is_none() {
            state.stats.redeliveries += overdue.again.len() as u64;
        }
        let is_cleared = give_up(state, call.db, [key, group_name], &policy, &overdue.failed);
        let next_in_ms = if is_cleared {
            overdue.next_in_ms
        } else {
            Some(overdue.next_in_ms.unwrap_or(0).max(1000))
        };
        due_in_ms = due_in_ms.into_iter().chain(next_in_ms).min();
    }

    if served > 0 {
        reply.close(streams, served);
        return Ok(());
    }
    reply.bytes.truncate(reply_start);
    match (read.block, read.claim_idle_ms) {
        (None, _) => reply.null_array(),
        (Some(_), None) => call.wait(due_in_ms.map(Duration::from_millis), || {
            read.wait(args, Awaited::Deliveries(group_name.into()))
        }),
        (Some(_), Some(idle_ms)) => {
            // Whatever is delivered from now on cannot be due before `idle_ms` has passed.
            const MIN_RECHECK_MS: u64 = 100;
            let retry_after = Duration::from_millis(
                due_in_ms.unwrap_or(u64::MAX).min(idle_ms.max(MIN_RECHECK_MS)),
            );
            call.wait(Some(retry_after), || read.wait(args, Awaited::Claims));
        }
    }
    Ok(())
}

/// The most that a read can journal. `None` if it is going to fail.
pub fn journal_bytes(call: &Call, args: Args) -> Option<usize> {
    let read = Read::parse(call, args, true).ok()?;
    let (group_name, consumer) = read.reader?;
    let for_key = |(key, id): (&&[u8], &&[u8])| {
        let stream = call.state.keyspace[call.db].get_as::<Stream>(key).ok().flatten();
        let entries = stream.map_or(0, |stream| {
            let Some(group) = stream.groups.get(group_name) else {
                return stream.log.entries.len();
            };
            let takes_pending = *id != b">"
                || read.claim_idle_ms.is_some()
                || !call.state.config.group_policies.is_empty();
            group.most_unread(&stream.log) + if takes_pending { group.pending().len() } else { 0 }
        });
        claimant::journal_bytes([key, group_name, consumer], entries.min(read.count))
    };
    Some(read.keys.iter().zip(read.ids).map(for_key).sum())
}

/// `None` for `>`, which asks for what the group has not seen.
fn parse_history_id(word: &[u8]) -> Result<Option<StreamId>> {
    match word {
        b">" => Ok(None),
        b"$" | b"+" => Err(format!(
            "ERR The {0} ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer by \
             specifying a proper ID, or use the > ID to get new messages. The {0} ID would just return an empty result set.",
            shown(word)
        )
        .into()),
        _ => parse_id(word).map(Some),
    }
}

/// Delivers the consumer's own pending entries again. One whose body is gone comes with a null.
fn read_history(
    claimant: &mut Claimant,
    log: &Log,
    after: StreamId,
    count: usize,
    reply: &mut Writer,
) -> usize {
    let owned = after
        .next()
        .into_iter()
        .flat_map(|start| claimant.group.owned_by(claimant.consumer, start));
    let (mut delivered, mut listed) = (Vec::new(), 0);
    for id in owned.map(Pending::id).take(count) {
        listed += 1;
        if let Some(entry) = log.entries.get(id) {
            write_entry(reply, entry);
            delivered.push(id);
        } else {
            reply.array(2);
            write_id(reply, id);
            reply.null_array();
        }
    }
    claimant.claim_all(&delivered, claimant.now_ms, Deliveries::Increment);
    if !delivered.is_empty() {
        claimant.journal_activity();
    }
    listed
}

/// The pending entries that a read comes upon, because of its CLAIM or the group's `redeliver-after`.
#[derive(Default)]
struct Overdue {
    again: Vec<Pending>,
    failed: Vec<Failed>,
    /// When to look again, if nothing else happens.
    next_in_ms: Option<u64>,
}

impl Overdue {
    #[inline]
    fn find(claimant: &mut Claimant, log: &Log, read: &Read, policy: &GroupPolicy) -> Self {
        const MAX_FAILED: usize = 256;
        /// Dead letters that cannot be stored stay at the front, and must not hide the others.
        const MAX_PASSED_OVER: usize = 20_000;
        let (mut overdue, mut failed, now_ms) = (Self::default(), 0, claimant.now_ms);
        let Some(idle_ms) = read.claim_idle_ms.or(policy.redeliver_after_ms) else {
            return overdue;
        };
        overdue.next_in_ms = claimant.group.pending_mut().visit_oldest(|&pending| {
            if !pending.is_idle_for(idle_ms, now_ms) {
                return ControlFlow::Break(idle_ms - pending.idle_ms(now_ms).unwrap_or(0));
            }
            let is_exhausted = policy.is_exhausted(pending.deliveries());
            if !is_exhausted && log.entries.contains(pending.id()) {
                overdue.again.push(pending);
            } else if is_exhausted || read.claim_idle_ms.is_none() {
                // As on Redis, CLAIM leaves an entry whose body is gone where it is.
                failed += 1;
                if failed <= MAX_FAILED {
                    overdue.failed.push((pending.id(), pending.deliveries()));
                }
            }
            let is_enough = overdue.again.len() == read.count || failed == MAX_PASSED_OVER;
            if is_enough { ControlFlow::Break(0) } else { ControlFlow::Continue(()) }
        });
        if failed > MAX_FAILED {
            overdue.next_in_ms = Some(0);
        }
        overdue
    }
}

/// Delivers the entries that are to go out `again`, and then new ones.
fn read_undelivered(
    claimant: &mut Claimant,
    log: &Log,
    read: &Read,
    again: &mut [Pending],
    reply: &mut Writer,
) -> usize {
    let (now_ms, is_claim) = (claimant.now_ms, read.claim_idle_ms.is_some());
    if !is_claim {
        again.sort_unstable_by_key(Pending::id);
    }
    for (pending, entry) in
        again.iter().filter_map(|pending| Some((pending, log.entries.get(pending.id())?)))
    {
        if is_claim {
            write_with_record(
                reply,
                entry,
                pending.idle_ms(now_ms).unwrap_or(0),
                pending.deliveries(),
            );
        } else {
            write_entry(reply, entry);
        }
    }
    let mut claimed: Vec<_> = again.iter().map(Pending::id).collect();
    if read.is_noack && !is_claim {
        claimant.purge(&claimed);
    } else {
        claimant.claim_all(&claimed, now_ms, Deliveries::Increment);
    }
    claimed.sort_unstable();

    let position = claimant.group.last_delivered;
    let claim = claimant.claim(now_ms, Deliveries::Set(1));
    // After XNACK FORCE or XGROUP SETID, an entry can be pending and also new. It goes out once.
    let is_new = |id: &StreamId| claimed.binary_search(id).is_err();
    let mut delivered = 0;
    claimant.group.read_new(log, read.count - claimed.len(), |group, entry| {
        if !is_new(&entry.id) {
            return;
        }
        if is_claim {
            write_with_record(reply, entry, 0, 0)
        } else {
            write_entry(reply, entry)
        }
        if !read.is_noack {
            group.claim(entry.id, claim);
        }
        delivered += 1;
    });

    let newly_pending = if read.is_noack { 0 } else { delivered };
    let ids = || {
        log.entries
            .starting_at(position)
            .map(|entry| entry.id)
            .filter(|id| *id > position && is_new(id))
    };
    claimant.journal_claims(newly_pending, ids, claim);
    if claimant.group.last_delivered != position {
        claimant.journal_position();
    }
    if newly_pending > 0 || (!claimed.is_empty() && (is_claim || !read.is_noack)) {
        claimant.mark_active();
    }
    claimed.len() + delivered
}

/// With CLAIM, an entry also says how long it was idle and how often it has been delivered.
fn write_with_record(reply: &mut Writer, entry: Entry, idle_ms: u64, deliveries: i64) {
    start_entry(reply, entry, 4);
    reply.integer(idle_ms as i64);
    reply.integer(deliveries);
}
