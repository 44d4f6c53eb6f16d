//! The list commands.

mod inside;
mod pop;

use super::Flag::*;
use super::popping::End::{self, Back, Front};
use super::{Call, Family, Flag, Keys, Result, Spec};
use crate::collection::List;
use crate::config::EventClass;
use crate::resp::Args;

const QUICK: &[Flag] = &[Write, DenyOom, Fast];

pub static FAMILY: Family = Family {
    group: "list",
    categories: &["list"],
    commands: &[
        Spec::new("lpush", -3, |call, args| push(call, args, Front), QUICK)
            .keys(Keys::GROWN)
            .docs("key element...", "Adds elements on the left, one after another."),
        Spec::new("rpush", -3, |call, args| push(call, args, Back), QUICK)
            .keys(Keys::GROWN)
            .docs("key element...", "Adds elements on the right."),
        Spec::new("lpushx", -3, |call, args| push_if_present(call, args, Front), QUICK)
            .keys(Keys::GROWN)
            .docs("key element...", "Adds elements on the left of a list that exists."),
        Spec::new("rpushx", -3, |call, args| push_if_present(call, args, Back), QUICK)
            .keys(Keys::GROWN)
            .docs("key element...", "Adds elements on the right of a list that exists."),
        Spec::new("lpop", -2, |call, args| pop::pop(call, args, Front), &[Write, Fast])
            .keys(Keys::POPPED)
            .docs("key [count]", "Takes elements from the left."),
        Spec::new("rpop", -2, |call, args| pop::pop(call, args, Back), &[Write, Fast])
            .keys(Keys::POPPED)
            .docs("key [count]", "Takes elements from the right."),
        Spec::new("blpop", -3, |call, args| pop::blocking(call, args, Front), &[Write, Blocking])
            .keys(Keys::AWAITED)
            .docs(
                "key... seconds",
                "Takes an element from the left of any list, or waits for one.",
            ),
        Spec::new("brpop", -3, |call, args| pop::blocking(call, args, Back), &[Write, Blocking])
            .keys(Keys::AWAITED)
            .docs(
                "key... seconds",
                "Takes an element from the right of any list, or waits for one.",
            ),
        Spec::new("lmpop", -4, pop::lmpop, &[Write, MovableKeys])
            .keys(&[Keys::counted(1, "RW access delete")])
            .docs(
                "numkeys key... <LEFT|RIGHT> [COUNT count]",
                "Takes elements from the first list that exists.",
            ),
        Spec::new("blmpop", -5, pop::blmpop, &[Write, Blocking, MovableKeys])
            .keys(&[Keys::counted(2, "RW access delete")])
            .docs(
                "seconds numkeys key... <LEFT|RIGHT> [COUNT count]",
                "Does LMPOP, or waits until it can.",
            ),
        Spec::new("lmove", 5, pop::lmove, &[Write, DenyOom]).keys(Keys::MOVED).docs(
            "source-key destination-key <LEFT|RIGHT> <LEFT|RIGHT>",
            "Moves an element from an end of one list to an end of another.",
        ),
        Spec::new("blmove", 6, pop::lmove, &[Write, DenyOom, Blocking]).keys(Keys::MOVED).docs(
            "source-key destination-key <LEFT|RIGHT> <LEFT|RIGHT> seconds",
            "Does LMOVE, or waits until it can.",
        ),
        Spec::new("rpoplpush", 3, pop::rpoplpush, &[Write, DenyOom])
            .keys(Keys::MOVED)
            .docs("source-key destination-key", "The same as LMOVE from the right to the left."),
        Spec::new("brpoplpush", 4, pop::rpoplpush, &[Write, DenyOom, Blocking])
            .keys(Keys::MOVED)
            .docs("source-key destination-key seconds", "Does RPOPLPUSH, or waits until it can."),
        Spec::new("llen", 2, |call, args| call.count_of(args[1], List::len), &[ReadOnly, Fast])
            .keys(Keys::MEASURED)
            .docs("key", "Counts the elements."),
        Spec::new("lindex", 3, inside::lindex, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key index", "Returns the element at an index."),
        Spec::new("lrange", 4, inside::lrange, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key start stop", "Returns the elements between two indexes."),
        Spec::new("lpos", -3, inside::lpos, &[ReadOnly]).keys(Keys::READ).docs(
            "key element [RANK rank] [COUNT count] [MAXLEN length]",
            "Finds where an element stands.",
        ),
        Spec::new("lset", 4, inside::lset, &[Write, DenyOom])
            .keys(Keys::UPDATED)
            .docs("key index element", "Replaces the element at an index."),
        Spec::new("linsert", 5, inside::linsert, &[Write, DenyOom])
            .keys(Keys::GROWN)
            .docs("key <BEFORE|AFTER> pivot element", "Adds an element beside another."),
        Spec::new("lrem", 4, inside::lrem, &[Write])
            .keys(Keys::SHRUNK)
            .docs("key count element", "Removes an element so many times, from either end."),
        Spec::new("ltrim", 4, inside::ltrim, &[Write])
            .keys(Keys::SHRUNK)
            .docs("key start stop", "Keeps only the elements between two indexes."),
    ],
};

#[inline]
fn push(call: &mut Call, args: Args, end: End) -> Result {
    let len = add(call, args[1], &args[2..], end)?;
    call.journal(args);
    call.count(len)
}

fn push_if_present(call: &mut Call, args: Args, end: End) -> Result {
    match call.state.keyspace[call.db].get(args[1]) {
        Some(_) => push(call, args, end),
        None => call.count(false),
    }
}

/// Returns the list's new length.
#[inline]
fn add(call: &mut Call, key: &[u8], elements: Args, end: End) -> Result<usize> {
    let len = {
        let list = &mut *call.state.keyspace.edit_or_create::<List>(call.db, key)?;
        elements.iter().for_each(|element| list.insert(end.pick(0, list.len()), [element]));
        list.len()
    };
    call.changed(key, EventClass::List, end.pick("lpush", "rpush"));
    Ok(len)
}
