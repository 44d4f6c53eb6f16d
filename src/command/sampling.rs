//! Picking members at random: what SRANDMEMBER, HRANDFIELD, ZRANDMEMBER and SPOP share.

use super::parse::{is, symmetric};
use super::{Call, Error, Result};
use crate::collection::IndexSet;
use crate::resp::{Args, Writer};
use crate::state::Type;
use fastrand::Rng;

/// `count` different positions below `len`, or all of them.
pub fn distinct(random: &mut Rng, count: usize, len: usize) -> Vec<usize> {
    if count >= len {
        return (0..len).collect();
    }
    // Floyd's way: a number that is taken gives way to the newest, which cannot be.
    let mut taken = IndexSet::default();
    for newest in len - count..len {
        if !taken.insert(random.usize(..=newest)) {
            taken.insert(newest);
        }
    }
    taken.into_iter().collect()
}

/// Runs `key [count [keyword]]`. `write` is given a position, and whether the keyword was there.
pub fn sample<T: Type>(
    call: &mut Call,
    args: Args,
    keyword: &str,
    len: fn(&T) -> usize,
    write: impl Fn(&T, usize, bool, &mut Writer),
) -> Result {
    let count = args.get(2).map(|count| symmetric(count)).transpose()?;
    let has_values = match args {
        [_, _] | [_, _, _] => false,
        [_, _, _, word] if is(word, keyword) => true,
        _ => return Err(Error::SYNTAX),
    };
    if has_values && count.is_some_and(|count| count.abs() > i64::MAX / 2) {
        return Err("ERR value is out of range".into());
    }
    let (state, reply) = (&mut *call.state, &mut call.reply);
    let (collection, count) = match (state.keyspace.read_as::<T>(call.db, args[1])?, count) {
        (Some(collection), Some(count)) => (collection, count),
        (Some(one), None) => {
            write(one, state.random.usize(..len(one)), false, reply);
            return Ok(());
        }
        (None, Some(_)) => return call.empty_array(),
        (None, None) => return call.null(),
    };

    let (len, wanted) = (len(collection), count.unsigned_abs() as usize);
    let strings_each = if has_values && !reply.is_resp3() { 2 } else { 1 };
    let write = |position, reply: &mut Writer| {
        if has_values && reply.is_resp3() {
            reply.array(2);
        }
        write(collection, position, has_values, reply);
    };
    if count >= 0 {
        let positions = distinct(&mut state.random, wanted, len);
        reply.array(strings_each * positions.len());
        positions.into_iter().for_each(|position| write(position, reply));
        return Ok(());
    }
    // With repeats, a few bytes of request could ask for any amount of memory and time.
    const MAX_REPEATS: usize = 10_000_000;
    if wanted > MAX_REPEATS {
        return Err(format!("ERR value is out of range, must be at least -{MAX_REPEATS}").into());
    }
    let (start, limit) = (reply.len(), state.config.max_reply_bytes);
    reply.array(strings_each * wanted);
    for written in 1..=wanted {
        write(state.random.usize(..len), reply);
        let size = reply.len() - start;
        if size > limit || (written == 1024 && (size / written).saturating_mul(wanted) > limit) {
            reply.bytes.truncate(start);
            return Err(Error::LONG_REPLY);
        }
    }
    Ok(())
}
