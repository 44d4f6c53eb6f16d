//! The set commands.

use super::Flag::*;
use super::parse::{is, natural, natural_or, or_all, positive_or};
use super::sampling::{distinct, sample};
use super::scan::{Scanned, scan_key};
use super::{Call, Error, Family, Keys, Result, Spec};
use crate::collection::{IndexSet, Set};
use crate::config::EventClass;
use crate::resp::Args;
use crate::state::{DbIndex, Keyspace, Type};
use Operation::*;

const SOURCES: &[Keys] = &[Keys::from(1, "RO access")];
const STORED: &[Keys] = &[Keys::at(1, "OW update"), Keys::from(2, "RO access")];

pub static FAMILY: Family = Family {
    group: "set",
    categories: &["set"],
    commands: &[
        Spec::new("sadd", -3, sadd, &[Write, DenyOom, Fast])
            .keys(Keys::GROWN)
            .member(2)
            .docs("key member...", "Adds members, and counts the new ones."),
        Spec::new("srem", -3, srem, &[Write, Fast])
            .keys(Keys::SHRUNK)
            .member(2)
            .docs("key member...", "Removes members, and counts those that were there."),
        Spec::new("smove", 4, smove, &[Write, Fast])
            .keys(Keys::MOVED)
            .docs("source-key destination-key member", "Moves a member to another set."),
        Spec::new("spop", -2, spop, &[Write, Fast])
            .keys(Keys::POPPED)
            .docs("key [count]", "Takes members at random."),
        Spec::new("scard", 2, |call, args| call.count_of(args[1], Set::len), &[ReadOnly, Fast])
            .keys(Keys::MEASURED)
            .docs("key", "Counts the members."),
        Spec::new("sismember", 3, sismember, &[ReadOnly, Fast])
            .keys(Keys::MEASURED)
            .member(2)
            .docs("key member", "Tells whether something is a member."),
        Spec::new("smismember", -3, smismember, &[ReadOnly, Fast])
            .keys(Keys::READ)
            .docs("key member...", "Tells which of these are members."),
        Spec::new("smembers", 2, |call, args| combine(call, args, Intersection), &[ReadOnly])
            .keys(Keys::READ)
            .docs("key", "Returns every member."),
        Spec::new("srandmember", -2, srandmember, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key [count]", "Picks members at random. A negative count allows repeats."),
        Spec::new("sscan", -3, sscan, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key cursor [MATCH pattern] [COUNT count]", "Lists members a page at a time."),
        Spec::new("sinter", -2, |call, args| combine(call, args, Intersection), &[ReadOnly])
            .keys(SOURCES)
            .docs("key...", "Returns what is in all these sets."),
        Spec::new("sunion", -2, |call, args| combine(call, args, Union), &[ReadOnly])
            .keys(SOURCES)
            .docs("key...", "Returns what is in any of these sets."),
        Spec::new("sdiff", -2, |call, args| combine(call, args, Difference), &[ReadOnly])
            .keys(SOURCES)
            .docs("key...", "Returns what is in the first set and in no other."),
        Spec::new(
            "sinterstore",
            -3,
            |call, args| store(call, args, Intersection),
            &[Write, DenyOom],
        )
        .keys(STORED)
        .docs("destination-key key...", "Stores what SINTER returns."),
        Spec::new("sunionstore", -3, |call, args| store(call, args, Union), &[Write, DenyOom])
            .keys(STORED)
            .docs("destination-key key...", "Stores what SUNION returns."),
        Spec::new("sdiffstore", -3, |call, args| store(call, args, Difference), &[Write, DenyOom])
            .keys(STORED)
            .docs("destination-key key...", "Stores what SDIFF returns."),
        Spec::new("sintercard", -3, sintercard, &[ReadOnly, MovableKeys])
            .keys(&[Keys::counted(1, "RO access")])
            .docs("numkeys key... [LIMIT limit]", "Counts what is in all these sets."),
    ],
};

#[inline]
fn sadd(call: &mut Call, args: Args) -> Result {
    let added = add(call, args[1], &args[2..])?;
    if added > 0 {
        call.journal(args);
    }
    call.count(added)
}

#[inline]
fn add(call: &mut Call, key: &[u8], members: Args) -> Result<usize> {
    let added = {
        let mut set = call.state.keyspace.edit_or_create::<Set>(call.db, key)?;
        members.iter().filter(|member| set.insert(member, &[])).count()
    };
    if added > 0 {
        call.changed(key, EventClass::Set, "sadd");
    }
    Ok(added)
}

fn srem(call: &mut Call, args: Args) -> Result {
    call.remove_members(args, Set::remove, Set::len, (EventClass::Set, "srem"))
}

fn smove(call: &mut Call, args: Args) -> Result {
    let (source, destination, member) = (args[1], args[2], args[3]);
    let keys = &call.state.keyspace[call.db];
    let Some(set) = keys.get_as::<Set>(source)? else { return call.count(false) };
    keys.get_as::<Set>(destination)?;
    let (is_member, left) = (set.contains(member), set.len() - 1);
    if is_member && source != destination {
        call.state.keyspace.edit::<Set>(call.db, source)?.map(|mut set| set.remove(member));
        call.shrank(source, left, EventClass::Set, "srem");
        add(call, destination, &[member])?;
        call.journal(args);
    }
    call.count(is_member)
}

fn spop(call: &mut Call, args: Args) -> Result {
    let (key, count) = match *args {
        [_, key] => (key, None),
        [_, key, count] => (key, Some(natural(count)?)),
        _ => return Err(Error::SYNTAX),
    };
    let (state, reply) = (&mut *call.state, &mut call.reply);
    let set = state.keyspace[call.db].get_as::<Set>(key)?;
    let len = set.map_or(0, Set::len);
    let mut positions = distinct(&mut state.random, count.unwrap_or(1), len);
    let (reply_start, left) = (reply.len(), len - positions.len());
    match count {
        Some(_) => reply.set(positions.len()),
        None if len == 0 => reply.null(),
        None => {}
    }
    let Some(set) = set.filter(|_| left < len) else { return Ok(()) };
    let members_start = reply.len();
    positions.iter().for_each(|&position| reply.bulk(set.at(position).0));
    let effect_bytes = reply.len() - members_start + key.len() + 64;
    call.reserve(effect_bytes).inspect_err(|_| call.reply.bytes.truncate(reply_start))?;

    call.state.journal.effect(call.db, |effect| {
        effect.array(2 + positions.len());
        effect.field("SREM").bulk(key);
        effect.raw(&call.reply.bytes[members_start..]);
    });
    if let Some(mut set) = call.state.keyspace.edit::<Set>(call.db, key)?.filter(|_| left > 0) {
        // A removal disturbs only the positions above it.
        positions.sort_unstable();
        positions.iter().rev().for_each(|&position| set.remove_at(position));
    }
    call.shrank(key, left, EventClass::Set, "spop");
    Ok(())
}

fn sismember(call: &mut Call, args: Args) -> Result {
    call.count_of(args[1], |set: &Set| set.contains(args[2]).into())
}

fn smismember(call: &mut Call, args: Args) -> Result {
    let set = call.state.keyspace.read_as::<Set>(call.db, args[1])?;
    call.reply.array(args.len() - 2);
    for member in &args[2..] {
        call.reply.count(set.is_some_and(|set| set.contains(member)).into());
    }
    Ok(())
}

fn srandmember(call: &mut Call, args: Args) -> Result {
    if args.len() > 3 {
        return Err(Error::SYNTAX);
    }
    sample(call, args, "", Set::len, |set, position, _, reply| reply.bulk(set.at(position).0))
}

fn sscan(call: &mut Call, args: Args) -> Result {
    scan_key(call, args, Scanned::Members, |scan, set: &Set, reply| {
        scan.reply(reply, set.len(), set.is_indexed(), |position, reply| {
            let member = Some(set.at(position).0).filter(|member| scan.matches(member));
            member.map(|member| reply.bulk(member)).is_some().into()
        })
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Intersection,
    Union,
    Difference,
}

/// The members of the result, of which an intersection finds at most `limit`.
fn apply<'a>(
    operation: Operation,
    keyspace: &'a Keyspace,
    (db, keys): (DbIndex, Args),
    limit: usize,
) -> Result<Vec<&'a [u8]>> {
    let found = keys.iter().map(|key| Ok(keyspace.read_as::<Set>(db, key)?));
    let found = found.collect::<Result<Vec<_>>>()?;
    let mut sets: Vec<_> = found.iter().flatten().collect();
    Ok(match operation {
        Intersection if sets.len() == keys.len() => {
            sets.sort_by_key(|set| set.len());
            let is_in_all = |name: &&[u8]| sets[1..].iter().all(|set| set.contains(name));
            sets[0].names().filter(is_in_all).take(limit).collect()
        }
        Difference if found[0].is_some() => {
            subtract(sets[0].names(), sets[1..].iter().map(|set| set.names()), |name| {
                sets[1..].iter().any(|set| set.contains(name))
            })
        }
        Union => {
            let mut names = IndexSet::default();
            names.reserve(sets.iter().map(|set| set.len()).max().unwrap_or(0));
            sets.iter().for_each(|set| set.names().for_each(|name| _ = names.insert(name)));
            names.into_iter().collect()
        }
        Intersection | Difference => Vec::new(),
    })
}

/// Looks each name up in the others, or gathers the others first, whichever is less work.
pub fn subtract<'a, I: ExactSizeIterator<Item = &'a [u8]>>(
    names: impl ExactSizeIterator<Item = &'a [u8]>,
    others: impl ExactSizeIterator<Item = I> + Clone,
    is_in_others: impl Fn(&[u8]) -> bool,
) -> Vec<&'a [u8]> {
    let total: usize = others.clone().map(|other| other.len()).sum();
    if names.len() * others.len() <= 2 * (names.len() + total) {
        return names.filter(|name| !is_in_others(name)).collect();
    }
    let unwanted: IndexSet<_> = others.flatten().collect();
    names.filter(|name| !unwanted.contains(name)).collect()
}

fn combine(call: &mut Call, args: Args, operation: Operation) -> Result {
    let members = apply(operation, &call.state.keyspace, (call.db, &args[1..]), usize::MAX)?;
    call.reply.set(members.len());
    members.into_iter().for_each(|member| call.reply.bulk(member));
    Ok(())
}

fn store(call: &mut Call, args: Args, operation: Operation) -> Result {
    let members = apply(operation, &call.state.keyspace, (call.db, &args[2..]), usize::MAX)?;
    let (len, set) = (members.len(), Set::from_iter(members).into_value());
    let event = match operation {
        Intersection => "sinterstore",
        Union => "sunionstore",
        Difference => "sdiffstore",
    };
    if call.store(args[1], Some(set), EventClass::Set, event) {
        call.journal(args);
    }
    call.count(len)
}

fn sintercard(call: &mut Call, args: Args) -> Result {
    let count = positive_or(args[1], "ERR numkeys should be greater than 0")?;
    let too_many = "ERR Number of keys can't be greater than number of args";
    let ((keys, options), mut limit) = (args[2..].split_at_checked(count).ok_or(too_many)?, 0);
    for option in options.chunks(2) {
        match option {
            [name, word] if is(name, "LIMIT") => {
                limit = natural_or(word, "ERR LIMIT can't be negative")?
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    call.count(apply(Intersection, &call.state.keyspace, (call.db, keys), or_all(limit))?.len())
}
