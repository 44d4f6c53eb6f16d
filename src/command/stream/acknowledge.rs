//! XACK and XNACK: a consumer's word on what it was given.

use super::change_group;
use super::dead_letters::give_up;
use super::ids::{Ids, parse_ids};
use crate::command::error::shown;
use crate::command::parse::{int32, integer, upper};
use crate::command::{Call, Result};
use crate::resp::Args;
use crate::stream::Stream;

pub fn xack(call: &mut Call, args: Args) -> Result {
    let mut acknowledged = 0;
    if let Some(mut stream) = call.state.keyspace.edit::<Stream>(call.db, args[1])?
        && let Some(mut group) = stream.groups.get_mut(args[2])
    {
        acknowledged =
            parse_ids(&args[3..])?.into_iter().filter(|&id| group.acknowledge(id)).count();
    }
    if acknowledged > 0 {
        call.journal(args);
    }
    call.count(acknowledged)
}

pub fn xnack(call: &mut Call, args: Args) -> Result {
    let (key, group_name) = (args[1], args[2]);
    let (policy, mut released, mut failed) =
        (call.state.group_policy(key, group_name), 0, Vec::new());
    change_group(&mut call.state.keyspace, call.db, [key, group_name], |group, log| {
        let release = Release::parse(&args[3..])?;
        for &id in &release.ids {
            let deliveries = group.pending().get(id).map(|pending| pending.deliveries());
            if let Some(deliveries) =
                deliveries.or_else(|| (release.is_forced && log.entries.contains(id)).then_some(0))
            {
                group.release(id, release.deliveries_after(deliveries));
                released += 1;
                if policy.is_exhausted(release.deliveries_after(deliveries)) {
                    failed.push((id, deliveries));
                }
            }
        }
        Ok(())
    })?;
    if released > 0 {
        call.journal(args);
        call.state.waiters.signal(call.db, key);
        give_up(call.state, call.db, [key, group_name], &policy, &failed);
    }
    call.count(released as usize)
}

enum Mode {
    /// The consumer is not to blame, so the delivery does not count.
    Silent,
    Fail,
    /// The entry is marked with the highest count. It can still be claimed.
    Fatal,
}

struct Release {
    mode: Mode,
    ids: Ids,
    retry_count: Option<i64>,
    is_forced: bool,
}

impl Release {
    fn parse(words: Args) -> Result<Self> {
        let mode = match &*upper(words[0]) {
            b"SILENT" => Mode::Silent,
            b"FAIL" => Mode::Fail,
            b"FATAL" => Mode::Fatal,
            _ => return Err("ERR mode must be SILENT, FAIL, or FATAL".into()),
        };
        let (mut ids, mut retry_count, mut is_forced, mut words) = (None, None, false, &words[1..]);
        while let [option, rest @ ..] = words {
            match (&*upper(option), rest) {
                (b"FORCE", _) => (is_forced, words) = (true, rest),
                (b"IDS", [count, rest @ ..]) => {
                    let count = int32(count).ok().filter(|&count| count > 0);
                    let count = count.ok_or("ERR numids must be a positive integer")? as usize;
                    let (listed, rest) = rest
                        .split_at_checked(count)
                        .ok_or("ERR number of IDs doesn't match numids")?;
                    (ids, words) = (Some(listed), rest);
                }
                (b"RETRYCOUNT", [count, rest @ ..]) => match integer(count)? {
                    ..0 => return Err("ERR Invalid RETRYCOUNT value, must be >= 0".into()),
                    count => (retry_count, words) = (Some(count), rest),
                },
                _ => {
                    return Err(format!("ERR Unrecognized XNACK option '{}'", shown(option)).into());
                }
            }
        }
        let ids = parse_ids(ids.ok_or("ERR syntax error, expected IDS keyword")?)?;
        Ok(Self { mode, ids, retry_count, is_forced })
    }

    fn deliveries_after(&self, before: i64) -> i64 {
        self.retry_count.unwrap_or(match self.mode {
            Mode::Silent => (before - 1).max(0),
            Mode::Fail => before,
            Mode::Fatal => i64::MAX,
        })
    }
}
