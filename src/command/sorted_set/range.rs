//! Ranges by rank, score or name. Each kind comes down to a range of ranks.

use super::Layout;
use crate::collection::SortedSet;
use crate::command::parse::{clamped, integer, span, upper};
use crate::command::popping::End;
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::{Args, parse_rounded};
use crate::state::Type;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Rank,
    Score,
    Name,
}

/// A place between members. `is_after` tells on which side of it the equal ones are.
#[derive(Clone, Copy)]
enum Cut<'a> {
    Start,
    End,
    Score { score: f64, is_after: bool },
    Name { name: &'a [u8], is_after: bool },
}

impl<'a> Cut<'a> {
    fn parse(word: &'a [u8], by: By, is_max: bool) -> Result<Self> {
        let (value, is_after) =
            word.strip_prefix(b"(").map_or((word, is_max), |value| (value, !is_max));
        match (by, word) {
            (By::Name, b"-") => Ok(Self::Start),
            (By::Name, b"+") => Ok(Self::End),
            (By::Name, [b'(' | b'[', name @ ..]) => Ok(Self::Name { name, is_after }),
            (By::Name, _) => Err("ERR min or max not valid string range item".into()),
            _ => {
                let score = if value.is_empty() { Some(0.0) } else { parse_rounded(value) };
                Ok(Self::Score { score: score.ok_or("ERR min or max is not a float")?, is_after })
            }
        }
    }

    fn rank_in(self, set: &SortedSet) -> usize {
        match self {
            Self::Start => 0,
            Self::End => set.len(),
            Self::Score { score, is_after } => set.count_below_score(score, is_after),
            Self::Name { name, is_after } => set.count_below_name(name, is_after),
        }
    }
}

enum Bounds<'a> {
    /// Counted from the end that the members are listed from.
    Ranks(i64, i64),
    Cuts(Cut<'a>, Cut<'a>),
}

struct Query<'a> {
    bounds: Bounds<'a>,
    from: End,
    skipped: usize,
    limit: usize,
    has_scores: bool,
}

impl<'a> Query<'a> {
    /// `words` are the two bounds and any options. The older commands have their form `fixed`.
    fn parse(words: Args<'a>, fixed: Option<(By, End)>, may_have_scores: bool) -> Result<Self> {
        let ((mut by, mut from), mut options) = (fixed.unzip(), &words[2..]);
        let (mut has_scores, mut offset, mut limit) = (false, 0, -1);
        while let [option, rest @ ..] = options {
            match (&*upper(option), rest) {
                (b"WITHSCORES", _) if may_have_scores => (has_scores, options) = (true, rest),
                (b"REV", _) if from.is_none() => (from, options) = (Some(End::Back), rest),
                (b"BYSCORE", _) if by.is_none() => (by, options) = (Some(By::Score), rest),
                (b"BYLEX", _) if by.is_none() => (by, options) = (Some(By::Name), rest),
                (b"LIMIT", [first, count, rest @ ..]) => {
                    (offset, limit, options) = (integer(first)?, integer(count)?, rest)
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        let (by, from) = (by.unwrap_or(By::Rank), from.unwrap_or(End::Front));
        let bounds = match by {
            By::Rank if limit != -1 => {
                return Err(
                    "ERR syntax error, LIMIT is only supported in combination with either \
                            BYSCORE or BYLEX"
                        .into(),
                );
            }
            By::Name if has_scores => {
                return Err(
                    "ERR syntax error, WITHSCORES not supported in combination with BYLEX".into()
                );
            }
            By::Rank => Bounds::Ranks(integer(words[0])?, integer(words[1])?),
            By::Score | By::Name => {
                let (min, max) = from.pick((words[0], words[1]), (words[1], words[0]));
                Bounds::Cuts(Cut::parse(min, by, false)?, Cut::parse(max, by, true)?)
            }
        };
        let limit = if offset < 0 { 0 } else { usize::try_from(limit).unwrap_or(usize::MAX) };
        Ok(Self { bounds, from, skipped: clamped(offset), limit, has_scores })
    }

    fn ranks_in(&self, set: &SortedSet) -> Range<usize> {
        // The ranks as a stretch of all those that the bounds allow, counted from the chosen end.
        let (within, stretch) = match self.bounds {
            Bounds::Ranks(first, last) => (0..set.len(), span(first, last, set.len())),
            Bounds::Cuts(min, max) => {
                let within = min.rank_in(set)..max.rank_in(set);
                let [start, end] = [self.skipped, self.skipped.saturating_add(self.limit)]
                    .map(|count| count.min(within.len()));
                (within, start..end)
            }
        };
        match self.from {
            End::Front => within.start + stretch.start..within.start + stretch.end,
            End::Back => within.end - stretch.end..within.end - stretch.start,
        }
    }
}

pub fn list(call: &mut Call, args: Args, fixed: Option<(By, End)>) -> Result {
    let query = Query::parse(&args[2..], fixed, true)?;
    let Some(set) = call.state.keyspace.read_as::<SortedSet>(call.db, args[1])? else {
        return call.empty_array();
    };
    let (ranks, layout) = (query.ranks_in(set), Layout::usual(&call.reply, query.has_scores));
    layout.start(&mut call.reply, ranks.len());
    query.from.walk(set.range(ranks)).for_each(|member| layout.write(&mut call.reply, member));
    Ok(())
}

pub fn store(call: &mut Call, args: Args) -> Result {
    let query = Query::parse(&args[3..], None, false)?;
    let source = call.state.keyspace.read_as::<SortedSet>(call.db, args[2])?;
    let ranks = source.map_or(0..0, |set| query.ranks_in(set));
    let set: SortedSet = source.into_iter().flat_map(|set| set.range(ranks.clone())).collect();
    if call.store(args[1], Some(set.into_value()), EventClass::SortedSet, "zrangestore") {
        journal_by_rank(call, &[b"ZRANGESTORE", args[1], args[2]], &ranks);
    }
    call.count(ranks.len())
}

/// Among mixed scores, a range by name depends on the shape of the tree. Ranks are the same anywhere.
fn journal_by_rank(call: &mut Call, start: Args, ranks: &Range<usize>) {
    let bounds = if ranks.is_empty() { [1, 0] } else { [ranks.start, ranks.end - 1] };
    let [first, last] = bounds.map(|rank| rank.to_string());
    call.journal(&[start, &[first.as_bytes(), last.as_bytes()]].concat());
}

pub fn count(call: &mut Call, args: Args, by: By) -> Result {
    let query = Query::parse(&args[2..], Some((by, End::Front)), false)?;
    call.count_of(args[1], |set| query.ranks_in(set).len())
}

pub fn remove(call: &mut Call, args: Args, by: By) -> Result {
    let (key, query) = (args[1], Query::parse(&args[2..], Some((by, End::Front)), false)?);
    let Some(mut set) = call.state.keyspace.edit::<SortedSet>(call.db, key)? else {
        call.reply.count(0);
        return Ok(());
    };
    let ranks = query.ranks_in(&set);
    let left = set.len() - ranks.len();
    if left > 0 {
        set.remove_range(ranks.clone());
    }
    drop(set);
    if !ranks.is_empty() {
        let event = match by {
            By::Rank => "zremrangebyrank",
            By::Score => "zremrangebyscore",
            By::Name => "zremrangebylex",
        };
        call.shrank(key, left, EventClass::SortedSet, event);
        journal_by_rank(call, &[b"ZREMRANGEBYRANK", key], &ranks);
    }
    call.count(ranks.len())
}
