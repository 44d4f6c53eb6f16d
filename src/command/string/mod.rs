//! The string commands.

mod edit;
mod lcs;
mod set;

pub use edit::{check_growth, check_length};

use super::Flag::*;
use super::parse::{integer, span};
use super::{Call, Family, Flag, Keys, ReplyLimit, Result, Spec};
use crate::collection::Text;
use crate::resp::Args;
use std::ops::Range;

const QUICK: &[Flag] = &[Write, DenyOom, Fast];
const OVERWRITTEN: &[Keys] = &[Keys::at(1, "OW update")];

pub static FAMILY: Family = Family {
    group: "string",
    categories: &["string"],
    commands: &[
        Spec::new("get", 2, get_alone, &[ReadOnly, Fast])
            .keys(Keys::READ)
            .docs("key", "Returns a string."),
        Spec::new("mget", -2, mget, &[ReadOnly, Fast])
            .keys(&[Keys::from(1, "RO access")])
            .docs("key...", "Returns several strings, with a null for each key that holds none."),
        Spec::new("strlen", 2, strlen, &[ReadOnly, Fast])
            .keys(Keys::MEASURED)
            .docs("key", "Counts a string's bytes."),
        Spec::new("getrange", 4, getrange, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key start end", "Returns part of a string."),
        Spec::new("substr", 4, getrange, &[ReadOnly])
            .keys(Keys::READ)
            .docs("key start end", "The same as GETRANGE."),
        Spec::new("lcs", -3, lcs::lcs, &[ReadOnly])
            .keys(&[Keys::range(1, 1, 1, "RO access")])
            .docs(
                "key other-key [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
                "Finds the longest subsequence that two strings share.",
            ),
        Spec::new("set", -3, set::set, &[Write, DenyOom, Brief])
            .keys(&[Keys::at(1, "RW access update variable_flags").refined_by(set::key_flags)])
            .docs(
                "key value [NX|XX|IFEQ expected|IFNE unexpected] [GET] \
                 [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL]",
                "Gives a key a string, in place of whatever it holds.",
            ),
        Spec::new("setnx", 3, set::setnx, QUICK)
            .keys(&[Keys::at(1, "OW insert")])
            .docs("key value", "Gives a key a string if it does not exist."),
        Spec::new("setex", 4, set::setex, &[Write, DenyOom, Brief])
            .keys(OVERWRITTEN)
            .docs("key seconds value", "The same as SET with EX."),
        Spec::new("psetex", 4, set::psetex, &[Write, DenyOom])
            .keys(OVERWRITTEN)
            .docs("key milliseconds value", "The same as SET with PX."),
        Spec::new("getset", 3, set::getset, QUICK)
            .keys(Keys::READ_AND_UPDATED)
            .docs("key value", "The same as SET with GET."),
        Spec::new("mset", -3, set::mset, &[Write, DenyOom])
            .keys(&[Keys::range(1, -1, 2, "OW update")])
            .docs("<key value>...", "Sets several strings."),
        Spec::new("msetnx", -3, set::msetnx, &[Write, DenyOom])
            .keys(&[Keys::range(1, -1, 2, "OW insert")])
            .docs("<key value>...", "Sets several strings if none of the keys exists."),
        Spec::new("getex", -2, set::getex, &[Write, Fast]).keys(Keys::READ_AND_UPDATED).docs(
            "key [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST]",
            "Returns a string, and changes its expiry.",
        ),
        Spec::new("getdel", 2, set::getdel, &[Write, Fast])
            .keys(Keys::POPPED)
            .docs("key", "Returns a string and deletes it."),
        Spec::new("delex", -2, set::delex, &[Write, Fast])
            .keys(&[Keys::at(1, "RW delete variable_flags")
                .refined_by(|args| if args.len() > 2 { "RW delete" } else { "RM delete" })])
            .docs(
                "key [IFEQ expected|IFNE unexpected]",
                "Deletes a key if its value is as stated.",
            ),
        Spec::new("append", 3, edit::append, QUICK)
            .keys(Keys::GROWN)
            .docs("key value", "Adds to the end of a string."),
        Spec::new("setrange", 4, edit::setrange, &[Write, DenyOom])
            .keys(Keys::UPDATED)
            .docs("key offset value", "Overwrites part of a string, padding it with zeros."),
        Spec::new("incr", 2, |call, args| edit::add(call, args, 1), QUICK)
            .keys(Keys::READ_AND_UPDATED)
            .docs("key", "Adds one to an integer."),
        Spec::new("decr", 2, |call, args| edit::add(call, args, -1), QUICK)
            .keys(Keys::READ_AND_UPDATED)
            .docs("key", "Takes one from an integer."),
        Spec::new("incrby", 3, |call, args| edit::add(call, args, integer(args[2])?), QUICK)
            .keys(Keys::READ_AND_UPDATED)
            .docs("key increment", "Adds to an integer."),
        Spec::new("decrby", 3, edit::decrby, QUICK)
            .keys(Keys::READ_AND_UPDATED)
            .docs("key decrement", "Takes from an integer."),
        Spec::new("incrbyfloat", 3, edit::incrbyfloat, QUICK)
            .keys(Keys::READ_AND_UPDATED)
            .docs("key increment", "Adds to a number that may have a fraction."),
    ],
};

#[inline]
fn get(call: &mut Call, args: Args) -> Result {
    call.reply.bulk_or_null(call.state.keyspace.read_as::<Text>(call.db, args[1])?);
    Ok(())
}

fn get_alone(call: &mut Call, args: Args) -> Result {
    const LONG_BYTES: usize = 16 << 10;
    match call.state.keyspace.read_as::<Text>(call.db, args[1])? {
        Some(text) if text.len() >= LONG_BYTES => return call.long_bulk(text.clone()),
        found => call.reply.bulk_or_null(found),
    }
    Ok(())
}

fn mget(call: &mut Call, args: Args) -> Result {
    let limit = ReplyLimit::new(call);
    call.reply.array(args.len() - 1);
    for key in &args[1..] {
        limit.check(&mut call.reply)?;
        call.reply.bulk_or_null(call.state.keyspace.read_as::<Text>(call.db, key).ok().flatten());
    }
    Ok(())
}

fn strlen(call: &mut Call, args: Args) -> Result {
    call.count_of(args[1], |text: &Text| text.len())
}

fn getrange(call: &mut Call, args: Args) -> Result {
    let (first, last) = (integer(args[2])?, integer(args[3])?);
    let text = call.state.keyspace.read_as::<Text>(call.db, args[1])?.map_or(&[][..], Text::as_ref);
    let is_backwards = last < first && first < 0;
    call.reply.bulk(if is_backwards { &[] } else { &text[string_span(first, last, text.len())] });
    Ok(())
}

/// Unlike a list's, a string's range that ends before the start still has the first item.
pub fn string_span(first: i64, last: i64, len: usize) -> Range<usize> {
    span(first, last.max(-(len as i64)), len)
}
