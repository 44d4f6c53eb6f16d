//! Taking elements from the ends of lists, at once or when there are some.

use super::add;
use crate::collection::{List, Text};
use crate::command::blocking::Patience;
use crate::command::parse::natural;
use crate::command::popping::{End, MultiPop, first_present};
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::Args;
use crate::state::Awaited;

const ENDS: [&str; 2] = ["LEFT", "RIGHT"];

#[inline]
pub fn pop(call: &mut Call, args: Args, end: End) -> Result {
    let count = match args {
        [_, _] => None,
        [_, _, count] => Some(natural(count)?),
        _ => return Err(Error::arity(end.pick("lpop", "rpop"))),
    };
    take(call, args[1], end, count)
}

/// Replies with one element, or with an array of up to `count`.
#[inline]
fn take(call: &mut Call, key: &[u8], end: End, count: Option<usize>) -> Result {
    let Some(mut list) = call.state.keyspace.edit::<List>(call.db, key)? else {
        return if count.is_some() { call.null_array() } else { call.null() };
    };
    let span = end.span(count.unwrap_or(1), list.len());
    let taken = span.len();
    if count.is_some() {
        call.reply.array(taken);
    }
    end.walk(list.range(span.clone())).for_each(|element| call.reply.bulk(element));
    list.remove(span);
    let left = { list }.len();
    if taken > 0 {
        call.shrank(key, left, EventClass::List, end.pick("lpop", "rpop"));
        call.journal_counted(end.pick("LPOP", "RPOP"), key, taken);
    }
    Ok(())
}

pub fn blocking(call: &mut Call, args: Args, end: End) -> Result {
    let keys = &args[1..args.len() - 1];
    let deadline = call.parse_deadline_seconds(args[args.len() - 1])?;
    match first_present::<List>(call, keys)? {
        Some(key) => take_named(call, key, end, None),
        None => call.wait_for(Awaited::ListElements, keys, args, deadline),
    }
}

fn take_named(call: &mut Call, key: &[u8], end: End, count: Option<usize>) -> Result {
    call.reply.array(2);
    call.reply.bulk(key);
    take(call, key, end, count)
}

pub fn lmpop(call: &mut Call, args: Args) -> Result {
    let MultiPop { keys, end, count } = MultiPop::parse(&args[1..], ENDS)?;
    match first_present::<List>(call, keys)? {
        Some(key) => take_named(call, key, end, Some(count)),
        None => call.null_array(),
    }
}

pub fn blmpop(call: &mut Call, args: Args) -> Result {
    let MultiPop { keys, end, count } = MultiPop::parse(&args[2..], ENDS)?;
    let deadline = call.parse_deadline_seconds(args[1])?;
    match first_present::<List>(call, keys)? {
        Some(key) => take_named(call, key, end, Some(count)),
        None => call.wait_for(Awaited::ListElements, keys, args, deadline),
    }
}

pub fn lmove(call: &mut Call, args: Args) -> Result {
    let (from, to) = (End::parse(args[3], ENDS)?, End::parse(args[4], ENDS)?);
    transfer(call, args, from, to, args.get(5))
}

pub fn rpoplpush(call: &mut Call, args: Args) -> Result {
    transfer(call, args, End::Back, End::Front, args.get(3))
}

/// With a `timeout`, it waits for an element.
fn transfer(call: &mut Call, args: Args, from: End, to: End, timeout: Option<&&[u8]>) -> Result {
    let (source, destination) = (args[1], args[2]);
    let deadline = timeout.map(|timeout| call.parse_deadline_seconds(timeout)).transpose()?;
    let keys = &call.state.keyspace[call.db];
    let Some(list) = keys.get_as::<List>(source)? else {
        return match deadline.filter(|_| call.patience != Patience::None) {
            Some(deadline) => call.wait_for(Awaited::ListElements, &[source], args, deadline),
            None => call.null(),
        };
    };
    keys.get_as::<List>(destination)?;

    let span = from.span(1, list.len());
    let element = Text::new(list.get(span.start));
    let mut left = 0;
    if let Some(mut list) = call.state.keyspace.edit::<List>(call.db, source)? {
        list.remove(span);
        left = list.len() + usize::from(source == destination);
    }
    add(call, destination, &[&element], to)?;
    call.shrank(source, left, EventClass::List, from.pick("lpop", "rpop"));
    let [from, to] = [from, to].map(|end| end.pick(ENDS[0], ENDS[1]).as_bytes());
    call.journal(&[b"LMOVE", source, destination, from, to]);
    call.reply.bulk(element);
    Ok(())
}
