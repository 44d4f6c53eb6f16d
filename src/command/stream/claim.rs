//! XCLAIM and XAUTOCLAIM.

use super::claimant::{Claimant, journal_bytes};
use super::dead_letters::give_up;
use super::ids::{parse_id, parse_start, write_entry, write_id, write_ids};
use super::{NEW_CONSUMER, announce, change_group};
use crate::command::error::shown;
use crate::command::parse::{clamped, integer_or, positive_or, upper};
use crate::command::{Call, Error, Result};
use crate::resp::{Args, Writer};
use crate::stream::{Deliveries, Entry, Pending, Stream, StreamId};

struct ClaimOptions {
    at_ms: u64,
    deliveries: Deliveries,
    is_forced: bool,
    just_ids: bool,
    last_id: StreamId,
}

impl ClaimOptions {
    fn parse(mut words: Args, now_ms: u64, is_replaying: bool) -> Result<Self> {
        let mut options = Self {
            at_ms: now_ms,
            deliveries: Deliveries::Increment,
            is_forced: false,
            just_ids: false,
            last_id: StreamId::MIN,
        };
        let (mut at_ms, mut retry_count) = (None, -1);
        while let [option, rest @ ..] = words {
            let mut values = 1;
            match (&*upper(option), rest) {
                (b"FORCE", _) => (options.is_forced, values) = (true, 0),
                (b"JUSTID", _) => (options.just_ids, values) = (true, 0),
                (b"IDLE", [ms, ..]) => {
                    at_ms = now_ms.checked_sub_signed(integer_or(
                        ms,
                        "ERR Invalid IDLE option argument for XCLAIM",
                    )?);
                }
                (b"TIME", [ms, ..]) => {
                    at_ms = integer_or(ms, "ERR Invalid TIME option argument for XCLAIM")?
                        .try_into()
                        .ok()
                }
                (b"RETRYCOUNT", [count, ..]) => {
                    retry_count =
                        integer_or(count, "ERR Invalid RETRYCOUNT option argument for XCLAIM")?
                }
                (b"LASTID", [id, ..]) => options.last_id = parse_id(id)?,
                _ => {
                    return Err(
                        format!("ERR Unrecognized XCLAIM option '{}'", shown(option)).into()
                    );
                }
            }
            words = &rest[values..];
        }
        // A time before 1970 or still to come is taken as now: a client's clock may be off.
        options.at_ms = at_ms.filter(|&at_ms| at_ms <= now_ms || is_replaying).unwrap_or(now_ms);
        options.deliveries = if retry_count >= 0 {
            Deliveries::Set(retry_count)
        } else {
            counting(options.just_ids)
        };
        Ok(options)
    }
}

/// A claim that returns no body is no delivery.
fn counting(just_ids: bool) -> Deliveries {
    if just_ids { Deliveries::Keep } else { Deliveries::Increment }
}

fn write_claimed(reply: &mut Writer, entries: &[Entry], just_ids: bool) {
    reply.array(entries.len());
    for &entry in entries {
        if just_ids { write_id(reply, entry.id) } else { write_entry(reply, entry) }
    }
}

pub fn xclaim_journal_bytes(_: &Call, args: Args) -> Option<usize> {
    Some(journal_bytes([args[1], args[2], args[3]], args.len()))
}

pub fn xclaim(call: &mut Call, args: Args) -> Result {
    let (names @ [key, group_name, _], now_ms) = ([args[1], args[2], args[3]], call.now_ms());
    let changed =
        change_group(&mut call.state.keyspace, call.db, [key, group_name], |group, log| {
            let idle_ms =
                clamped(integer_or(args[4], "ERR Invalid min-idle-time argument for XCLAIM")?)
                    as u64;
            let ids: Vec<_> = args[5..].iter().map_while(|word| parse_id(word).ok()).collect();
            let options =
                ClaimOptions::parse(&args[5 + ids.len()..], now_ms, call.state.is_replaying)?;
            let now_ms = if call.state.is_replaying { options.at_ms } else { now_ms };

            let mut claimant =
                Claimant::enter(group, names, &mut call.state.journal, call.db, now_ms);
            if options.last_id > claimant.group.last_delivered {
                claimant.group.last_delivered = options.last_id;
                claimant.journal_position();
            }
            let claim = claimant.claim(options.at_ms, options.deliveries);
            let (mut claimed, mut gone) = (Vec::new(), Vec::new());
            let mut reply_bytes = 0;
            for id in ids {
                // An ID may be named any number of times. Those past the limit are left as they are.
                if reply_bytes > call.state.config.max_reply_bytes && !call.state.is_replaying {
                    break;
                }
                match (log.entries.get(id), claimant.group.pending().get(id)) {
                    (None, _) => gone.push(id),
                    (Some(entry), pending)
                        if pending.map_or(options.is_forced, |pending| {
                            pending.is_idle_for(idle_ms, now_ms)
                        }) =>
                    {
                        claimant.group.claim(id, claim);
                        claimed.push(entry);
                        if !options.just_ids {
                            reply_bytes += entry
                                .fields()
                                .map(|(name, value)| name.len() + value.len() + 12)
                                .sum::<usize>();
                        }
                    }
                    _ => {}
                }
            }
            claimant.purge(&gone);
            claimant.journal_claims(claimed.len(), || claimed.iter().map(|entry| entry.id), claim);
            if !claimed.is_empty() {
                claimant.mark_active();
                if options.at_ms != now_ms {
                    claimant.journal_activity();
                }
            }
            write_claimed(&mut call.reply, &claimed, options.just_ids);
            Ok((claimant.is_new, options.at_ms < now_ms))
        });
    let (is_new, is_backdated) = changed?;
    if is_new {
        announce(call, key, NEW_CONSUMER);
    }
    if is_backdated {
        // A reader blocked with CLAIM may have less long to wait now.
        call.state.waiters.signal(call.db, key);
    }
    Ok(())
}

struct Sweep {
    idle_ms: u64,
    start: StreamId,
    count: usize,
    just_ids: bool,
}

impl Sweep {
    fn parse(args: Args) -> Result<Self> {
        const BAD_COUNT: &str = "ERR COUNT must be > 0";
        let idle_ms =
            clamped(integer_or(args[4], "ERR Invalid min-idle-time argument for XAUTOCLAIM")?)
                as u64;
        let (mut sweep, mut words) = (
            Self { idle_ms, start: parse_start(args[5])?, count: 100, just_ids: false },
            &args[6..],
        );
        while let [option, rest @ ..] = words {
            match (&*upper(option), rest) {
                (b"COUNT", [number, rest @ ..]) => {
                    (sweep.count, words) = (positive_or(number, BAD_COUNT)?, rest)
                }
                (b"JUSTID", _) => (sweep.just_ids, words) = (true, rest),
                _ => return Err(Error::SYNTAX),
            }
            if sweep.count > isize::MAX as usize / 16 {
                return Err(BAD_COUNT.into());
            }
        }
        Ok(sweep)
    }
}

pub fn xautoclaim_journal_bytes(call: &Call, args: Args) -> Option<usize> {
    let pending = call.state.keyspace[call.db]
        .get_as::<Stream>(args[1])
        .ok()
        .flatten()?
        .groups
        .get(args[2])?
        .pending()
        .len();
    Some(journal_bytes([args[1], args[2], args[3]], pending.min(Sweep::parse(args).ok()?.count)))
}

pub fn xautoclaim(call: &mut Call, args: Args) -> Result {
    /// How many pending entries are looked at for each one asked for.
    const LOOKS_PER_ENTRY: usize = 10;

    let (names @ [key, group_name, _], now_ms) = ([args[1], args[2], args[3]], call.now_ms());
    let Sweep { idle_ms, start, count, just_ids } = Sweep::parse(args)?;
    let (policy, mut failed) = (call.state.group_policy(key, group_name), Vec::new());
    let changed =
        change_group(&mut call.state.keyspace, call.db, [key, group_name], |group, log| {
            let (mut claimed, mut gone) = (Vec::new(), Vec::new());
            let mut candidates = group.pending().starting_at(start);
            for pending in candidates.by_ref().take(count * LOOKS_PER_ENTRY) {
                let is_exhausted = policy.is_exhausted(pending.deliveries());
                match log.entries.get(pending.id()) {
                    None if !is_exhausted => gone.push(pending.id()),
                    Some(_) if !pending.is_idle_for(idle_ms, now_ms) => {}
                    Some(entry) if !is_exhausted => claimed.push(entry),
                    _ => failed.push((pending.id(), pending.deliveries())),
                }
                if claimed.len() + gone.len() == count {
                    break;
                }
            }
            let cursor = { candidates }.next().map_or(StreamId::MIN, Pending::id);

            let mut claimant =
                Claimant::enter(group, names, &mut call.state.journal, call.db, now_ms);
            claimant.purge(&gone);
            claimant.claim_all(
                &claimed.iter().map(|entry| entry.id).collect::<Vec<_>>(),
                now_ms,
                counting(just_ids),
            );
            if !claimed.is_empty() {
                claimant.mark_active();
            }
            call.reply.array(3);
            write_id(&mut call.reply, cursor);
            write_claimed(&mut call.reply, &claimed, just_ids);
            write_ids(&mut call.reply, &gone);
            Ok(claimant.is_new)
        });
    if changed? {
        announce(call, key, NEW_CONSUMER);
    }
    give_up(call.state, call.db, [key, group_name], &policy, &failed);
    Ok(())
}
