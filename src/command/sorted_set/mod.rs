//! The sorted set commands.

mod add;
mod combine;
mod pop;
mod range;

use super::Flag::*;
use super::parse::is;
use super::popping::End::{self, Back, Front};
use super::sampling::sample;
use super::scan::{Scanned, scan_key};
use super::set::Operation::{Difference, Intersection, Union};
use super::{Call, Error, Family, Flag, Keys, Result, Spec};
use crate::collection::SortedSet;
use crate::config::EventClass;
use crate::resp::{Args, Writer};
use range::By::{Name, Rank, Score};

const QUICK: &[Flag] = &[Write, DenyOom, Fast];
const LOOKUP: &[Flag] = &[ReadOnly, Fast];
const COMBINES: &[Flag] = &[ReadOnly, MovableKeys];
const STORES: &[Flag] = &[Write, DenyOom, MovableKeys];
const SOURCES: &[Keys] = &[Keys::counted(1, "RO access")];
const STORED: &[Keys] = &[Keys::at(1, "OW update"), Keys::counted(2, "RO access")];

pub static FAMILY: Family = Family {
    group: "sorted-set",
    categories: &["sortedset"],
    commands: &[
        Spec::new("zadd", -4, |call, args| add::add(call, args, false), QUICK)
            .keys(Keys::UPDATED)
            .member(3)
            .docs(
                "key [NX|XX] [GT|LT] [CH] [INCR] <score member>...",
                "Adds members, or changes their scores.",
            ),
        Spec::new("zincrby", 4, |call, args| add::add(call, args, true), QUICK)
            .keys(Keys::READ_AND_UPDATED)
            .member(3)
            .docs("key increment member", "Adds to a member's score."),
        Spec::new("zrem", -3, zrem, &[Write, Fast])
            .keys(Keys::SHRUNK)
            .member(2)
            .docs("key member...", "Removes members, and counts those that were there."),
        Spec::new("zcard", 2, |call, args| call.count_of(args[1], SortedSet::len), LOOKUP)
            .keys(Keys::MEASURED)
            .docs("key", "Counts the members."),
        Spec::new("zscore", 3, zscore, LOOKUP)
            .keys(Keys::READ)
            .member(2)
            .docs("key member", "Returns a member's score."),
        Spec::new("zmscore", -3, zmscore, LOOKUP)
            .keys(Keys::READ)
            .docs("key member...", "Returns several members' scores."),
        Spec::new("zrank", -3, |call, args| rank(call, args, Front), LOOKUP)
            .keys(Keys::READ)
            .member(2)
            .docs("key member [WITHSCORE]", "Counts the members below one."),
        Spec::new("zrevrank", -3, |call, args| rank(call, args, Back), LOOKUP)
            .keys(Keys::READ)
            .member(2)
            .docs("key member [WITHSCORE]", "Counts the members above one."),
        Spec::new("zcount", 4, |call, args| range::count(call, args, Score), LOOKUP)
            .keys(Keys::READ)
            .docs("key min max", "Counts the members between two scores."),
        Spec::new("zlexcount", 4, |call, args| range::count(call, args, Name), LOOKUP)
            .keys(Keys::READ)
            .docs("key min max", "Counts the members between two names."),
        Spec::new("zrange", -4, |call, args| range::list(call, args, None), &[ReadOnly])
            .keys(Keys::READ)
            .docs(
                "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
                "Returns the members between two ranks, scores or names.",
            ),
        Spec::new(
            "zrevrange",
            -4,
            |call, args| range::list(call, args, Some((Rank, Back))),
            &[ReadOnly],
        )
        .keys(Keys::READ)
        .docs("key start stop [WITHSCORES]", "The same as ZRANGE with REV."),
        Spec::new(
            "zrangebyscore",
            -4,
            |call, args| range::list(call, args, Some((Score, Front))),
            &[ReadOnly],
        )
        .keys(Keys::READ)
        .docs("key min max [WITHSCORES] [LIMIT offset count]", "The same as ZRANGE with BYSCORE."),
        Spec::new(
            "zrevrangebyscore",
            -4,
            |call, args| range::list(call, args, Some((Score, Back))),
            &[ReadOnly],
        )
        .keys(Keys::READ)
        .docs(
            "key max min [WITHSCORES] [LIMIT offset count]",
            "The same as ZRANGE with BYSCORE and REV.",
        ),
        Spec::new(
            "zrangebylex",
            -4,
            |call, args| range::list(call, args, Some((Name, Front))),
            &[ReadOnly],
        )
        .keys(Keys::READ)
        .docs("key min max [LIMIT offset count]", "The same as ZRANGE with BYLEX."),
        Spec::new(
            "zrevrangebylex",
            -4,
            |call, args| range::list(call, args, Some((Name, Back))),
            &[ReadOnly],
        )
        .keys(Keys::READ)
        .docs("key max min [LIMIT offset count]", "The same as ZRANGE with BYLEX and REV."),
        Spec::new("zrangestore", -5, range::store, &[Write, DenyOom])
            .keys(&[Keys::at(1, "OW update"), Keys::at(2, "RO access")])
            .docs(
                "destination-key source-key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count]",
                "Stores what ZRANGE returns.",
            ),
        Spec::new("zremrangebyrank", 4, |call, args| range::remove(call, args, Rank), &[Write])
            .keys(Keys::SHRUNK)
            .docs("key start stop", "Removes the members between two ranks."),
        Spec::new("zremrangebyscore", 4, |call, args| range::remove(call, args, Score), &[Write])
            .keys(Keys::SHRUNK)
            .docs("key min max", "Removes the members between two scores."),
        Spec::new("zremrangebylex", 4, |call, args| range::remove(call, args, Name), &[Write])
            .keys(Keys::SHRUNK)
            .docs("key min max", "Removes the members between two names."),
        Spec::new("zpopmin", -2, |call, args| pop::pop(call, args, Front), &[Write, Fast])
            .keys(Keys::POPPED)
            .docs("key [count]", "Takes the lowest members."),
        Spec::new("zpopmax", -2, |call, args| pop::pop(call, args, Back), &[Write, Fast])
            .keys(Keys::POPPED)
            .docs("key [count]", "Takes the highest members."),
        Spec::new(
            "bzpopmin",
            -3,
            |call, args| pop::blocking(call, args, Front),
            &[Write, Blocking, Fast],
        )
        .keys(Keys::AWAITED)
        .docs("key... seconds", "Takes the lowest member of any sorted set, or waits for one."),
        Spec::new(
            "bzpopmax",
            -3,
            |call, args| pop::blocking(call, args, Back),
            &[Write, Blocking, Fast],
        )
        .keys(Keys::AWAITED)
        .docs("key... seconds", "Takes the highest member of any sorted set, or waits for one."),
        Spec::new("zmpop", -4, pop::zmpop, &[Write, MovableKeys])
            .keys(&[Keys::counted(1, "RW access delete")])
            .docs(
                "numkeys key... <MIN|MAX> [COUNT count]",
                "Takes members from the first sorted set that exists.",
            ),
        Spec::new("bzmpop", -5, pop::bzmpop, &[Write, Blocking, MovableKeys])
            .keys(&[Keys::counted(2, "RW access delete")])
            .docs(
                "seconds numkeys key... <MIN|MAX> [COUNT count]",
                "Does ZMPOP, or waits until it can.",
            ),
        Spec::new("zunion", -3, |call, args| combine::list(call, args, Union), COMBINES)
            .keys(SOURCES)
            .docs(
                "numkeys key... [WEIGHTS weight...] [AGGREGATE <SUM|MIN|MAX>] [WITHSCORES]",
                "Returns what is in any of these sets.",
            ),
        Spec::new("zinter", -3, |call, args| combine::list(call, args, Intersection), COMBINES)
            .keys(SOURCES)
            .docs(
                "numkeys key... [WEIGHTS weight...] [AGGREGATE <SUM|MIN|MAX>] [WITHSCORES]",
                "Returns what is in all these sets.",
            ),
        Spec::new("zdiff", -3, |call, args| combine::list(call, args, Difference), COMBINES)
            .keys(SOURCES)
            .docs(
                "numkeys key... [WITHSCORES]",
                "Returns what is in the first set and in no other.",
            ),
        Spec::new("zunionstore", -4, |call, args| combine::store(call, args, Union), STORES)
            .keys(STORED)
            .docs(
                "destination-key numkeys key... [WEIGHTS weight...] [AGGREGATE <SUM|MIN|MAX>]",
                "Stores what ZUNION returns.",
            ),
        Spec::new("zinterstore", -4, |call, args| combine::store(call, args, Intersection), STORES)
            .keys(STORED)
            .docs(
                "destination-key numkeys key... [WEIGHTS weight...] [AGGREGATE <SUM|MIN|MAX>]",
                "Stores what ZINTER returns.",
            ),
        Spec::new("zdiffstore", -4, |call, args| combine::store(call, args, Difference), STORES)
            .keys(STORED)
            .docs("destination-key numkeys key...", "Stores what ZDIFF returns."),
        Spec::new("zintercard", -3, combine::count, COMBINES)
            .keys(SOURCES)
            .docs("numkeys key... [LIMIT limit]", "Counts what is in all these sets."),
        Spec::new("zrandmember", -2, zrandmember, &[ReadOnly]).keys(Keys::READ).docs(
            "key [count [WITHSCORES]]",
            "Picks members at random. A negative count allows repeats.",
        ),
        Spec::new("zscan", -3, zscan, &[ReadOnly]).keys(Keys::READ).docs(
            "key cursor [MATCH pattern] [COUNT count]",
            "Lists members and scores a page at a time.",
        ),
    ],
};

/// How a list of members is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Names,
    /// Names and scores take turns.
    Flat,
    Pairs,
}

impl Layout {
    fn usual(reply: &Writer, has_scores: bool) -> Self {
        match (has_scores, reply.is_resp3()) {
            (false, _) => Self::Names,
            (true, false) => Self::Flat,
            (true, true) => Self::Pairs,
        }
    }

    fn start(self, reply: &mut Writer, members: usize) {
        reply.array(if self == Self::Flat { 2 * members } else { members });
    }

    #[inline]
    fn write(self, reply: &mut Writer, (member, score): (&[u8], f64)) {
        if self == Self::Pairs {
            reply.array(2);
        }
        reply.bulk(member);
        if self != Self::Names {
            reply.double(score);
        }
    }
}

fn zrem(call: &mut Call, args: Args) -> Result {
    call.remove_members(args, SortedSet::remove, SortedSet::len, (EventClass::SortedSet, "zrem"))
}

fn zscore(call: &mut Call, args: Args) -> Result {
    let set = call.state.keyspace.read_as::<SortedSet>(call.db, args[1])?;
    call.reply.double_or_null(set.and_then(|set| set.score(args[2])));
    Ok(())
}

fn zmscore(call: &mut Call, args: Args) -> Result {
    let set = call.state.keyspace.read_as::<SortedSet>(call.db, args[1])?;
    call.reply.array(args.len() - 2);
    args[2..]
        .iter()
        .for_each(|member| call.reply.double_or_null(set.and_then(|set| set.score(member))));
    Ok(())
}

fn rank(call: &mut Call, args: Args, from: End) -> Result {
    let has_score = match &args[3..] {
        [] => false,
        [word] if is(word, "WITHSCORE") => true,
        [_] => return Err(Error::SYNTAX),
        _ => return Err(Error::arity(from.pick("zrank", "zrevrank"))),
    };
    let set = call.state.keyspace.read_as::<SortedSet>(call.db, args[1])?;
    let reply = &mut call.reply;
    let Some((set, score)) = set.and_then(|set| Some((set, set.score(args[2])?))) else {
        return if has_score { call.null_array() } else { call.null() };
    };
    let rank = set.rank(args[2], score);
    if has_score {
        reply.array(2);
    }
    reply.count(from.pick(rank, set.len() - 1 - rank));
    if has_score {
        reply.double(score);
    }
    Ok(())
}

fn zrandmember(call: &mut Call, args: Args) -> Result {
    sample(call, args, "WITHSCORES", SortedSet::len, |set, rank, has_scores, reply| {
        if has_scores { Layout::Flat } else { Layout::Names }.write(reply, set.at(rank));
    })
}

fn zscan(call: &mut Call, args: Args) -> Result {
    scan_key(call, args, Scanned::Members, |scan, set: &SortedSet, reply| {
        scan.reply(reply, set.len(), set.index().is_some(), |position, reply| {
            let (member, score) = match set.index().map(|index| index.at(position)) {
                Some((member, &score)) => (member, score),
                None => set.at(position),
            };
            if !scan.matches(member) {
                return 0;
            }
            reply.bulk(member);
            reply.bulk_double(score);
            2
        })
    })
}
