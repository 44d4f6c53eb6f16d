//! Unions, intersections and differences. A plain set takes part with a score of one for each member.

use super::Layout;
use crate::collection::{IndexMap, Set, SortedSet};
use crate::command::error::shown;
use crate::command::parse::{integer, natural_or, or_all, upper};
use crate::command::set::{Operation, subtract};
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::{Args, parse_double};
use crate::state::{DbIndex, Keyspace, Type, Value, WrongType};

type Member<'a> = (&'a [u8], f64);

#[derive(Clone, Copy)]
enum Source<'a> {
    Missing,
    Plain(&'a Set),
    Sorted(&'a SortedSet),
}

impl<'a> Source<'a> {
    fn score(self, name: &[u8]) -> Option<f64> {
        match self {
            Self::Missing => None,
            Self::Plain(set) => set.contains(name).then_some(1.0),
            Self::Sorted(set) => set.score(name),
        }
    }

    fn members(self) -> Box<dyn ExactSizeIterator<Item = Member<'a>> + 'a> {
        match self {
            Self::Missing => Box::new(std::iter::empty()),
            Self::Plain(set) => Box::new(set.names().map(|name| (name, 1.0))),
            Self::Sorted(set) => Box::new(set.iter()),
        }
    }

    fn names(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.members().map(|(name, _)| name)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    List,
    Store,
    Count,
}

struct Combination<'a> {
    operation: Operation,
    /// Each with its weight.
    sources: Vec<(Source<'a>, f64)>,
    aggregate: fn(f64, f64) -> f64,
    has_scores: bool,
    limit: usize,
}

/// Infinities can cancel out, and a score must be a number.
fn or_zero(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

impl<'a> Combination<'a> {
    fn parse(
        (keyspace, db): (&'a Keyspace, DbIndex),
        args: Args,
        operation: Operation,
        purpose: Purpose,
    ) -> Result<Self> {
        let words = &args[1 + usize::from(purpose == Purpose::Store)..];
        let Ok(count @ 1..) = usize::try_from(integer(words[0])?) else {
            let name = shown(args[0]).to_lowercase();
            return Err(format!("ERR at least 1 input key is needed for '{name}' command").into());
        };
        let (keys, options) = words[1..].split_at_checked(count).ok_or(Error::SYNTAX)?;
        let sources =
            keys.iter().map(|key| match keyspace.read(db, key).map(|record| &record.value) {
                None => Ok((Source::Missing, 1.0)),
                Some(Value::Set(set)) => Ok((Source::Plain(set), 1.0)),
                Some(Value::SortedSet(set)) => Ok((Source::Sorted(set), 1.0)),
                Some(_) => Err(WrongType.into()),
            });
        let (sources, aggregate) = (sources.collect::<Result<_>>()?, |a, b| or_zero(a + b));
        Self { operation, sources, aggregate, has_scores: false, limit: usize::MAX }
            .with_options(options, purpose)
    }

    fn with_options(mut self, mut words: Args, purpose: Purpose) -> Result<Self> {
        let makes_scores = self.operation != Operation::Difference && purpose != Purpose::Count;
        while let [option, rest @ ..] = words {
            match (&*upper(option), rest) {
                (b"WEIGHTS", _) if makes_scores && rest.len() >= self.sources.len() => {
                    for ((_, weight), word) in self.sources.iter_mut().zip(rest) {
                        *weight = parse_double(word).ok_or("ERR weight value is not a float")?;
                    }
                    words = &rest[self.sources.len()..];
                }
                (b"AGGREGATE", [name, rest @ ..]) if makes_scores => {
                    self.aggregate = match &*upper(name) {
                        b"SUM" => |a, b| or_zero(a + b),
                        b"MIN" => f64::min,
                        b"MAX" => f64::max,
                        _ => return Err(Error::SYNTAX),
                    };
                    words = rest;
                }
                (b"WITHSCORES", _) if purpose == Purpose::List => {
                    (self.has_scores, words) = (true, rest)
                }
                (b"LIMIT", [limit, rest @ ..]) if purpose == Purpose::Count => {
                    (self.limit, words) =
                        (or_all(natural_or(limit, "ERR LIMIT can't be negative")?), rest)
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(self)
    }

    /// In no order.
    fn members(&mut self) -> Vec<Member<'a>> {
        if self.operation != Operation::Difference {
            self.sources.sort_by_cached_key(|(source, _)| source.members().len());
        }
        let ((first, first_weight), others) = (self.sources[0], &self.sources[1..]);
        match self.operation {
            Operation::Difference => {
                let is_in_others =
                    |name: &[u8]| others.iter().any(|(other, _)| other.score(name).is_some());
                let names = subtract(
                    first.names(),
                    others.iter().map(|(other, _)| other.names()),
                    is_in_others,
                );
                names.into_iter().filter_map(|name| Some((name, first.score(name)?))).collect()
            }
            Operation::Intersection => {
                let in_all = first.members().filter_map(|(name, score)| {
                    let start = or_zero(score * first_weight);
                    let score = others.iter().try_fold(start, |total, (other, weight)| {
                        Some((self.aggregate)(total, other.score(name)? * weight))
                    });
                    Some((name, score?))
                });
                in_all.take(self.limit).collect()
            }
            Operation::Union => {
                let mut totals = IndexMap::default();
                for (source, weight) in &self.sources {
                    for (name, score) in source.members() {
                        let score = or_zero(score * weight);
                        let total = totals.entry(name);
                        total
                            .and_modify(|total| *total = (self.aggregate)(*total, score))
                            .or_insert(score);
                    }
                }
                totals.into_iter().collect()
            }
        }
    }

    fn sorted_members(&mut self) -> Vec<Member<'a>> {
        let mut members = self.members();
        members.sort_unstable_by(|a, b| {
            (a.1 + 0.0).total_cmp(&(b.1 + 0.0)).then_with(|| a.0.cmp(b.0))
        });
        members
    }
}

pub fn list(call: &mut Call, args: Args, operation: Operation) -> Result {
    let database = (&call.state.keyspace, call.db);
    let mut combination = Combination::parse(database, args, operation, Purpose::List)?;
    let layout = Layout::usual(&call.reply, combination.has_scores);
    let members = combination.sorted_members();
    layout.start(&mut call.reply, members.len());
    members.into_iter().for_each(|member| layout.write(&mut call.reply, member));
    Ok(())
}

pub fn store(call: &mut Call, args: Args, operation: Operation) -> Result {
    let database = (&call.state.keyspace, call.db);
    let members = Combination::parse(database, args, operation, Purpose::Store)?.sorted_members();
    let (len, set) = (members.len(), SortedSet::from_iter(members).into_value());
    let event = match operation {
        Operation::Intersection => "zinterstore",
        Operation::Union => "zunionstore",
        Operation::Difference => "zdiffstore",
    };
    if call.store(args[1], Some(set), EventClass::SortedSet, event) {
        call.journal(args);
    }
    call.count(len)
}

pub fn count(call: &mut Call, args: Args) -> Result {
    let database = (&call.state.keyspace, call.db);
    let mut combination =
        Combination::parse(database, args, Operation::Intersection, Purpose::Count)?;
    call.count(combination.members().len())
}
