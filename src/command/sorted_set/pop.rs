//! Taking the lowest or highest members, at once or when there are some.

use super::Layout;
use crate::collection::SortedSet;
use crate::command::parse::natural;
use crate::command::popping::{End, MultiPop, first_present};
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::{Args, Writer};
use crate::state::Awaited;

const ENDS: [&str; 2] = ["MIN", "MAX"];

pub fn pop(call: &mut Call, args: Args, end: End) -> Result {
    let (count, layout) = match args {
        [_, _] => (1, Layout::Flat),
        [_, _, count] => (natural(count)?, Layout::usual(&call.reply, true)),
        _ => return Err(Error::SYNTAX),
    };
    take(call, args[1], (end, count), layout, |reply, taken| layout.start(reply, taken))
}

/// `start` writes what comes before the members, and is told how many there are.
#[inline]
fn take(
    call: &mut Call,
    key: &[u8],
    (end, count): (End, usize),
    layout: Layout,
    start: impl FnOnce(&mut Writer, usize),
) -> Result {
    let Some(mut set) = call.state.keyspace.edit::<SortedSet>(call.db, key)? else {
        start(&mut call.reply, 0);
        return Ok(());
    };
    let ranks = end.span(count, set.len());
    let (taken, left) = (ranks.len(), set.len() - ranks.len());
    start(&mut call.reply, taken);
    end.walk(set.range(ranks.clone())).for_each(|member| layout.write(&mut call.reply, member));
    if left > 0 {
        set.remove_range(ranks);
    }
    drop(set);
    if taken > 0 {
        call.shrank(key, left, EventClass::SortedSet, end.pick("zpopmin", "zpopmax"));
        call.journal_counted(end.pick("ZPOPMIN", "ZPOPMAX"), key, taken);
    }
    Ok(())
}

pub fn blocking(call: &mut Call, args: Args, end: End) -> Result {
    let keys = &args[1..args.len() - 1];
    let deadline = call.parse_deadline_seconds(args[args.len() - 1])?;
    let Some(key) = first_present::<SortedSet>(call, keys)? else {
        return call.wait_for(Awaited::SortedMembers, keys, args, deadline);
    };
    take(call, key, (end, 1), Layout::Flat, |reply, _| {
        reply.array(3);
        reply.bulk(key);
    })
}

pub fn zmpop(call: &mut Call, args: Args) -> Result {
    let pop = MultiPop::parse(&args[1..], ENDS)?;
    match first_present::<SortedSet>(call, pop.keys)? {
        Some(key) => take_named(call, key, &pop),
        None => call.null_array(),
    }
}

pub fn bzmpop(call: &mut Call, args: Args) -> Result {
    let pop = MultiPop::parse(&args[2..], ENDS)?;
    let deadline = call.parse_deadline_seconds(args[1])?;
    match first_present::<SortedSet>(call, pop.keys)? {
        Some(key) => take_named(call, key, &pop),
        None => call.wait_for(Awaited::SortedMembers, pop.keys, args, deadline),
    }
}

fn take_named(call: &mut Call, key: &[u8], pop: &MultiPop) -> Result {
    take(call, key, (pop.end, pop.count), Layout::Pairs, |reply, taken| {
        reply.array(2);
        reply.bulk(key);
        reply.array(taken);
    })
}
