//! ZADD and ZINCRBY.

use crate::collection::SortedSet;
use crate::command::parse::upper;
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::{Args, parse_double};

#[derive(Default)]
struct Options {
    only_new: bool,
    only_existing: bool,
    only_raise: bool,
    only_lower: bool,
    counts_changes: bool,
    is_increment: bool,
}

impl Options {
    /// Returns the pairs of score and member.
    #[inline]
    fn parse<'a>(&mut self, mut words: Args<'a>) -> Result<&'a [[&'a [u8]; 2]]> {
        while let [option @ [b'A'..=b'z', ..], rest @ ..] = words {
            *match &*upper(option) {
                b"NX" => &mut self.only_new,
                b"XX" => &mut self.only_existing,
                b"GT" => &mut self.only_raise,
                b"LT" => &mut self.only_lower,
                b"CH" => &mut self.counts_changes,
                b"INCR" => &mut self.is_increment,
                _ => break,
            } = true;
            words = rest;
        }
        let (pairs @ [_, ..], []) = words.as_chunks() else { return Err(Error::SYNTAX) };
        if self.only_new && self.only_existing {
            return Err("ERR XX and NX options at the same time are not compatible".into());
        }
        if u8::from(self.only_new) + u8::from(self.only_raise) + u8::from(self.only_lower) > 1 {
            return Err("ERR GT, LT, and/or NX options at the same time are not compatible".into());
        }
        if self.is_increment && pairs.len() > 1 {
            return Err("ERR INCR option supports a single increment-element pair".into());
        }
        Ok(pairs)
    }

    /// The score that a member is to have, or `None` if the options leave it alone.
    #[inline]
    fn new_score(&self, old: Option<f64>, given: f64) -> Result<Option<f64>> {
        let Some(old) = old else { return Ok((!self.only_existing).then_some(given)) };
        if self.only_new {
            return Ok(None);
        }
        let new = if self.is_increment { old + given } else { given };
        if new.is_nan() {
            return Err("ERR resulting score is not a number (NaN)".into());
        }
        let is_refused = (self.only_raise && new <= old) || (self.only_lower && new >= old);
        Ok((!is_refused).then_some(new))
    }
}

#[inline]
pub fn add(call: &mut Call, args: Args, is_increment: bool) -> Result {
    let (key, mut options) = (args[1], Options { is_increment, ..Options::default() });
    let pairs = options.parse(&args[2..])?;
    let parse_score = |word| parse_double(word).ok_or(Error::NOT_A_FLOAT);
    // All are checked before any is used, and nearly every request has only the one.
    let first_score = parse_score(pairs[0][0])?;
    pairs[1..].iter().try_for_each(|[score, _]| parse_score(score).map(drop))?;

    let (mut added, mut changed, mut last_score) = (0, 0, None);
    if !options.only_existing || call.state.keyspace[call.db].get(key).is_some() {
        let mut set = call.state.keyspace.edit_or_create::<SortedSet>(call.db, key)?;
        for (index, [score, member]) in pairs.iter().enumerate() {
            let found = set.find(member);
            let old = found.map(|found| found.score);
            last_score = options
                .new_score(old, if index == 0 { first_score } else { parse_score(score)? })?;
            if let Some(score) = last_score.filter(|&score| old != Some(score)) {
                set.put(member, found, score);
                (added, changed) = (added + usize::from(old.is_none()), changed + 1);
            }
        }
    }
    if changed > 0 {
        call.changed(
            key,
            EventClass::SortedSet,
            if options.is_increment { "zincr" } else { "zadd" },
        );
        call.journal(args);
    }
    if options.is_increment {
        call.reply.double_or_null(last_score);
        return Ok(());
    }
    call.count(if options.counts_changes { changed } else { added })
}
