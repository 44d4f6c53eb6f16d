//! The hash commands.

use super::Flag::*;
use super::parse::{integer, integer_or};
use super::sampling::sample;
use super::scan::{Scanned, scan_key};
use super::{Call, Error, Family, Flag, Keys, ReplyLimit, Result, Spec};
use crate::collection::Hash;
use crate::config::EventClass;
use crate::resp::{Args, Extended};

const QUICK: &[Flag] = &[Write, DenyOom, Fast];
const FIELD: usize = 0;
const VALUE: usize = 1;

pub static FAMILY: Family = Family {
    group: "hash",
    categories: &["hash"],
    commands: &[
        Spec::new("hset", -4, hset, QUICK)
            .keys(Keys::UPDATED)
            .member(2)
            .docs("key <field value>...", "Sets fields, and counts the new ones."),
        Spec::new("hmset", -4, hmset, QUICK)
            .keys(Keys::UPDATED)
            .docs("key <field value>...", "Sets fields."),
        Spec::new("hsetnx", 4, hsetnx, QUICK)
            .keys(Keys::GROWN)
            .docs("key field value", "Sets a field if it does not exist."),
        Spec::new("hincrby", 4, hincrby, QUICK)
            .keys(Keys::READ_AND_UPDATED)
            .member(2)
            .docs("key field increment", "Adds to a field that holds an integer."),
        Spec::new("hincrbyfloat", 4, hincrbyfloat, QUICK)
            .keys(Keys::READ_AND_UPDATED)
            .docs("key field increment", "Adds to a field that holds a number."),
        Spec::new("hdel", -3, hdel, &[Write, Fast])
            .keys(Keys::SHRUNK)
            .member(2)
            .docs("key field...", "Deletes fields, and counts those that existed."),
        Spec::new("hget", 3, hget, &[ReadOnly, Fast])
            .keys(Keys::READ)
            .member(2)
            .docs("key field", "Returns a field's value."),
        Spec::new("hmget", -3, hmget, &[ReadOnly, Fast])
            .keys(Keys::READ)
            .docs("key field...", "Returns several fields' values."),
        Spec::new("hexists", 3, hexists, &[ReadOnly, Fast])
            .keys(Keys::MEASURED)
            .member(2)
            .docs("key field", "Tells whether a field exists."),
        Spec::new("hstrlen", 3, hstrlen, &[ReadOnly, Fast])
            .keys(Keys::MEASURED)
            .docs("key field", "Counts the bytes of a field's value."),
        Spec::new("hlen", 2, |call, args| call.count_of(args[1], Hash::len), &[ReadOnly, Fast])
            .keys(Keys::MEASURED)
            .docs("key", "Counts the fields."),
        Spec::new("hgetall", 2, hgetall, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key", "Returns every field and value."),
        Spec::new("hkeys", 2, |call, args| list(call, args, FIELD), &[ReadOnly])
            .keys(Keys::READ)
            .docs("key", "Returns every field."),
        Spec::new("hvals", 2, |call, args| list(call, args, VALUE), &[ReadOnly])
            .keys(Keys::READ)
            .docs("key", "Returns every value."),
        Spec::new("hrandfield", -2, hrandfield, &[ReadOnly]).keys(Keys::READ).docs(
            "key [count [WITHVALUES]]",
            "Picks fields at random. A negative count allows repeats.",
        ),
        Spec::new("hscan", -3, hscan, &[ReadOnly]).keys(Keys::READ).docs(
            "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
            "Lists fields and values a page at a time.",
        ),
    ],
};

#[inline]
fn hset(call: &mut Call, args: Args) -> Result {
    let (pairs, []) = args[2..].as_chunks() else { return Err(Error::arity("hset")) };
    let added = assign(call, args, pairs, "hset")?;
    call.count(added)
}

fn hmset(call: &mut Call, args: Args) -> Result {
    let (pairs, []) = args[2..].as_chunks() else { return Err(Error::arity("hmset")) };
    assign(call, args, pairs, "hset")?;
    call.ok()
}

fn hsetnx(call: &mut Call, args: Args) -> Result {
    if present_value(call, args)?.is_some() { call.count(false) } else { hset(call, args) }
}

/// Sets fields of the hash `effect[1]`, and returns how many are new.
#[inline]
fn assign(
    call: &mut Call,
    effect: Args,
    pairs: &[[&[u8]; 2]],
    event: &'static str,
) -> Result<usize> {
    let added = {
        let mut hash = call.state.keyspace.edit_or_create::<Hash>(call.db, effect[1])?;
        pairs.iter().filter(|[field, value]| hash.insert(field, value)).count()
    };
    call.changed(effect[1], EventClass::Hash, event);
    call.journal(effect);
    Ok(added)
}

/// The value of the field that a write is about.
fn present_value<'a>(call: &'a Call, args: Args) -> Result<Option<&'a [u8]>> {
    Ok(call.state.keyspace[call.db].get_as::<Hash>(args[1])?.and_then(|hash| hash.get(args[2])))
}

fn hincrby(call: &mut Call, args: Args) -> Result {
    let increment = integer(args[3])?;
    let old =
        present_value(call, args)?.map(|old| integer_or(old, "ERR hash value is not an integer"));
    let sum = old.unwrap_or(Ok(0))?.checked_add(increment).ok_or(Error::OVERFLOW)?;
    assign(call, args, &[[args[2], itoa::Buffer::new().format(sum).as_bytes()]], "hincrby")?;
    call.reply.integer(sum);
    Ok(())
}

fn hincrbyfloat(call: &mut Call, args: Args) -> Result {
    let increment = Extended::parse(args[3]).ok_or(Error::NOT_A_FLOAT)?;
    if !increment.is_finite() {
        return Err("ERR value is NaN or Infinity".into());
    }
    let old = present_value(call, args)?.map_or(Some(Extended::ZERO), Extended::parse);
    let sum = old.ok_or("ERR hash value is not a float")?.spell_sum(increment);
    let sum = sum.ok_or(Error::NOT_FINITE)?.into_bytes();
    call.reserve(sum.len() + args[1].len() + args[2].len() + 64)?;
    assign(call, &[b"HSET", args[1], args[2], &sum], &[[args[2], &sum]], "hincrbyfloat")?;
    call.reply.bulk(sum);
    Ok(())
}

fn hdel(call: &mut Call, args: Args) -> Result {
    call.remove_members(args, Hash::remove, Hash::len, (EventClass::Hash, "hdel"))
}

#[inline]
fn hget(call: &mut Call, args: Args) -> Result {
    let hash = call.state.keyspace.read_as::<Hash>(call.db, args[1])?;
    call.reply.bulk_or_null(hash.and_then(|hash| hash.get(args[2])));
    Ok(())
}

fn hmget(call: &mut Call, args: Args) -> Result {
    let hash = call.state.keyspace.read_as::<Hash>(call.db, args[1])?;
    let limit = ReplyLimit::new(call);
    call.reply.array(args.len() - 2);
    for field in &args[2..] {
        limit.check(&mut call.reply)?;
        call.reply.bulk_or_null(hash.and_then(|hash| hash.get(field)));
    }
    Ok(())
}

fn hexists(call: &mut Call, args: Args) -> Result {
    call.count_of(args[1], |hash: &Hash| hash.contains(args[2]).into())
}

fn hstrlen(call: &mut Call, args: Args) -> Result {
    call.count_of(args[1], |hash: &Hash| hash.get(args[2]).map_or(0, <[u8]>::len))
}

fn hgetall(call: &mut Call, args: Args) -> Result {
    let hash = call.state.keyspace.read_as::<Hash>(call.db, args[1])?;
    call.reply.map(hash.map_or(0, Hash::len));
    for (field, value) in hash.into_iter().flat_map(Hash::iter) {
        call.reply.bulk(field);
        call.reply.bulk(value);
    }
    Ok(())
}

fn list(call: &mut Call, args: Args, part: usize) -> Result {
    match call.state.keyspace.read_as::<Hash>(call.db, args[1])? {
        Some(hash) => call.reply.array_of(hash.iter().map(|(field, value)| [field, value][part])),
        None => call.reply.array(0),
    }
    Ok(())
}

fn hrandfield(call: &mut Call, args: Args) -> Result {
    sample(call, args, "WITHVALUES", Hash::len, |hash, position, has_values, reply| {
        let (field, value) = hash.at(position);
        reply.bulk(field);
        if has_values {
            reply.bulk(value);
        }
    })
}

fn hscan(call: &mut Call, args: Args) -> Result {
    scan_key(call, args, Scanned::Fields, |scan, hash: &Hash, reply| {
        scan.reply(reply, hash.len(), hash.is_indexed(), |position, reply| {
            let (field, value) = hash.at(position);
            let count = if scan.matches(field) { 1 + usize::from(scan.has_values) } else { 0 };
            [field, value][..count].iter().for_each(|word| reply.bulk(word));
            count
        })
    })
}
