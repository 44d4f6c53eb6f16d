//! Deleting entries by ID: XDEL, XDELEX and XACKDEL.

use super::announce;
use super::ids::{parse_ids, parse_references};
use crate::command::parse::{is, positive_or};
use crate::command::{Call, Error, Result};
use crate::resp::Args;
use crate::stream::{References, Stream};

pub fn xdel(call: &mut Call, args: Args) -> Result {
    let mut deleted = 0;
    if let Some(mut stream) = call.state.keyspace.edit::<Stream>(call.db, args[1])? {
        deleted = parse_ids(&args[2..])?.into_iter().filter(|&id| stream.log.delete(id)).count();
    }
    if deleted > 0 {
        call.journal(args);
        call.state.spoil_watches(call.db, args[1]);
        announce(call, args[1], "xdel");
    }
    call.count(deleted)
}

pub fn xdelex(call: &mut Call, args: Args) -> Result {
    delete_each(call, args, None, &args[2..])
}

pub fn xackdel(call: &mut Call, args: Args) -> Result {
    delete_each(call, args, Some(args[2]), &args[3..])
}

/// The answer for each ID.
#[derive(Clone, Copy)]
enum Outcome {
    NotFound = -1,
    Deleted = 1,
    StillNeeded = 2,
}

/// With a `group`, only IDs that are pending in it are acted on, and they are acknowledged first.
fn delete_each(call: &mut Call, args: Args, group: Option<&[u8]>, options: Args) -> Result {
    call.state.keyspace[call.db].get_as::<Stream>(args[1])?;
    let (references, words) = parse_options(options)?;
    let mut outcomes = vec![Outcome::NotFound; words.len()];
    let (mut changed_groups, mut changed_log) = (false, false);

    if let Some(mut stream) = call.state.keyspace.edit::<Stream>(call.db, args[1])?
        && group.is_none_or(|name| stream.groups.get(name).is_some())
    {
        let Stream { log, groups, .. } = &mut *stream;
        for (id, outcome) in parse_ids(words)?.into_iter().zip(&mut outcomes) {
            let was_pending =
                group.and_then(|name| groups.get_mut(name)).map(|mut group| group.acknowledge(id));
            if was_pending == Some(false) {
                continue;
            }
            changed_groups |=
                was_pending.is_some() | (references == References::Delete && groups.forget(id));
            if references == References::Spare && groups.need(id) {
                *outcome = Outcome::StillNeeded;
                continue;
            }
            let existed = log.delete(id);
            changed_log |= existed;
            if existed || was_pending.is_some() {
                *outcome = Outcome::Deleted;
            }
        }
    }

    if changed_groups || changed_log {
        call.journal(args);
    }
    if changed_log {
        call.state.spoil_watches(call.db, args[1]);
        announce(call, args[1], "xdel");
    }
    call.reply.array(outcomes.len());
    outcomes.into_iter().for_each(|outcome| call.reply.integer(outcome as i64));
    Ok(())
}

fn parse_options<'a>(mut words: Args<'a>) -> Result<(References, Args<'a>)> {
    let (mut references, mut ids) = (None, None);
    while let [option, rest @ ..] = words {
        match (rest, parse_references(option)) {
            (_, chosen @ Some(_)) if references.is_none() => (references, words) = (chosen, rest),
            ([count, rest @ ..], _) if is(option, "IDS") => {
                let count = positive_or(count, "ERR Number of IDs must be a positive integer")?;
                let mismatch = "ERR The `numids` parameter must match the number of arguments";
                let (listed, rest) = rest.split_at_checked(count).ok_or(mismatch)?;
                (ids, words) = (Some(listed), rest);
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok((references.unwrap_or_default(), ids.ok_or(Error::SYNTAX)?))
}
