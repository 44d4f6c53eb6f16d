//! SORT: a collection's members in order, by themselves or by other keys.

use super::Flag::*;
use super::access::attempt;
use super::parse::{clamped, integer, is, upper};
use super::{Call, Error, Family, Keys, ReplyLimit, Result, Spec};
use crate::acl::Attempt;
use crate::collection::{Hash, List, Text, Weigh};
use crate::config::EventClass;
use crate::resp::{Args, parse_double};
use crate::state::{DbIndex, State, Type, Value, WrongType};

const SOURCE: Keys = Keys::at(1, "RO access");
/// BY and GET read keys whose names depend on the data.
const PATTERNS: Keys = Keys::found_by(|_| &[], "RO access");

pub static FAMILY: Family = Family {
    group: "generic",
    categories: &["set", "sortedset", "list"],
    commands: &[
        Spec::new("sort", -2, |call, args| sort(call, args, true), &[Write, DenyOom, MovableKeys, Dangerous])
            .keys(&[SOURCE, PATTERNS, Keys::found_by(find_destination, "OW update")])
            .docs(
                "key [BY pattern] [LIMIT offset count] [GET pattern]... [ASC|DESC] [ALPHA] [STORE destination-key]",
                "Sorts a list, a set or a sorted set.",
            ),
        Spec::new("sort_ro", -2, |call, args| sort(call, args, false), &[ReadOnly, MovableKeys, Dangerous])
            .keys(&[SOURCE, PATTERNS])
            .docs(
                "key [BY pattern] [LIMIT offset count] [GET pattern]... [ASC|DESC] [ALPHA]",
                "The same as SORT, without STORE.",
            ),
    ],
};

#[derive(Default)]
struct Options<'a> {
    by: Option<&'a [u8]>,
    /// BY names the same key for every member.
    keeps_order: bool,
    is_descending: bool,
    is_alphabetic: bool,
    skipped: usize,
    limit: Option<usize>,
    gets: Vec<&'a [u8]>,
    /// One key, or none.
    destination: Args<'a>,
}

impl<'a> Options<'a> {
    fn parse(mut words: Args<'a>, may_store: bool) -> Result<Self> {
        let mut options = Self::default();
        while let [option, rest @ ..] = words {
            let mut values = 1;
            match (&*upper(option), rest) {
                (b"ASC" | b"DESC", _) => (options.is_descending, values) = (is(option, "DESC"), 0),
                (b"ALPHA", _) => (options.is_alphabetic, values) = (true, 0),
                (b"LIMIT", [offset, count, ..]) => {
                    options.skipped = clamped(integer(offset)?);
                    (options.limit, values) = (integer(count)?.try_into().ok(), 2);
                }
                (b"STORE", [_, ..]) if may_store => options.destination = &rest[..1],
                (b"GET", [pattern, ..]) => options.gets.push(pattern),
                (b"BY", [pattern, ..]) => {
                    options.by = Some(pattern);
                    options.keeps_order |= !pattern.contains(&b'*');
                }
                _ => return Err(Error::SYNTAX),
            }
            words = &rest[values..];
        }
        Ok(options)
    }
}

fn find_destination(args: Args) -> Args {
    Options::parse(&args[2..], true).map_or(&[], |options| options.destination)
}

fn sort(call: &mut Call, args: Args, may_store: bool) -> Result {
    let mut options = Options::parse(&args[2..], may_store)?;
    check_patterns(call, args, &options)?;
    let (state, db, limit) = (&*call.state, call.db, ReplyLimit::new(call));
    let value = state.keyspace.read(db, args[1]).map(|record| &record.value);
    let mut members: Vec<_> = match value {
        None => Vec::new(),
        Some(Value::List(list)) => list.iter().collect(),
        Some(Value::Set(set)) => set.names().collect(),
        Some(Value::SortedSet(set)) => set.iter().map(|(name, _)| name).collect(),
        Some(_) => return Err(WrongType.into()),
    };
    // A set has no order to keep, so one that is stored or given to a script gets that of its names.
    if options.keeps_order && matches!(value, Some(Value::Set(_))) {
        if options.destination.is_empty() && state.script.is_none() {
            options.is_descending = false;
        } else {
            (options.keeps_order, options.is_alphabetic, options.by) = (false, true, None);
        }
    }
    if !options.keeps_order {
        members =
            in_order(members, &options, |pattern, member| look_up(state, db, pattern, member))?;
    }
    if options.is_descending {
        members.reverse();
    }

    let gets = if options.gets.is_empty() { &[&b"#"[..]][..] } else { &options.gets };
    let members =
        members.into_iter().skip(options.skipped).take(options.limit.unwrap_or(usize::MAX));
    let (size, count) = (members.len(), members.len() * gets.len());
    let results =
        members.flat_map(|member| gets.iter().map(move |get| look_up(state, db, get, member)));
    if count > (state.config.max_reply_bytes / 16).max(size) {
        return Err(Error::LONG_REPLY);
    }
    let [destination] = options.destination else {
        call.reply.array(count);
        for result in results {
            limit.check(&mut call.reply)?;
            call.reply.bulk_or_null(result);
        }
        return Ok(());
    };
    let results: Vec<_> = results.map(Option::unwrap_or_default).collect();
    let bytes: usize = results.iter().map(|result| result.len()).sum();
    if bytes > state.config.max_reply_bytes {
        return Err("ERR the result would be larger than max-reply-size".into());
    }
    let list: List = results.into_iter().collect();
    store(call, destination, list)
}

/// Patterns could name any key, so only those who may read all keys get to use them.
fn check_patterns(call: &Call, args: Args, options: &Options) -> Result {
    let option = match options {
        Options { by: Some(by), .. } if by.contains(&b'*') => "BY",
        Options { gets, .. } if !gets.is_empty() => "GET",
        _ => return Ok(()),
    };
    if call.may(&Attempt { reads_any_key: true, ..attempt(call.table.resolve(args)?, args) }) {
        return Ok(());
    }
    Err(format!("ERR {option} option of SORT denied due to insufficient ACL permissions.").into())
}

fn in_order<'a>(
    members: Vec<&'a [u8]>,
    options: &Options,
    look_up: impl Fn(&[u8], &'a [u8]) -> Option<&'a [u8]>,
) -> Result<Vec<&'a [u8]>> {
    let weigh = |member| {
        let weight = options.by.map_or(Some(member), |pattern| look_up(pattern, member));
        if options.is_alphabetic {
            return Ok((0.0, weight, member));
        }
        let number = weight.map_or(Some(0.0), parse_double);
        Ok((
            number.ok_or("ERR One or more scores can't be converted into double")? + 0.0,
            None,
            member,
        ))
    };
    let mut weighed = members.into_iter().map(weigh).collect::<Result<Vec<_>>>()?;
    if options.is_alphabetic {
        // Ties keep their order, as on Redis, even when the whole is then reversed.
        if options.is_descending {
            weighed.reverse();
        }
        weighed.sort_by_key(|&(_, weight, _)| weight);
    } else {
        weighed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.2.cmp(b.2)));
    }
    Ok(weighed.into_iter().map(|(_, _, member)| member).collect())
}

/// `#` is the member itself. Otherwise it replaces the `*` of a string's name, or of `hash->field`.
fn look_up<'a>(
    state: &'a State,
    db: DbIndex,
    pattern: &[u8],
    member: &'a [u8],
) -> Option<&'a [u8]> {
    if pattern == b"#" {
        return Some(member);
    }
    let (prefix, rest) = pattern.split_at(memchr::memchr(b'*', pattern)?);
    let arrow = memchr::memmem::find(rest, b"->").filter(|at| at + 2 < rest.len());
    let key = [prefix, member, &rest[1..arrow.unwrap_or(rest.len())]].concat();
    let record =
        state.keyspace.read(db, &key).filter(|found| !found.is_expired(state.expiry_now_ms()))?;
    match arrow {
        Some(at) => Hash::of(&record.value).ok()?.get(&rest[at + 2..]),
        None => Text::of(&record.value).ok().map(Text::as_ref),
    }
}

/// The result may rest on keys that have expired and are not yet deleted, so it is journalled itself.
fn store(call: &mut Call, key: &[u8], list: List) -> Result {
    let len = list.len();
    call.reserve(list.bytes() + 12 * len + 2 * key.len() + 128)?;
    let copy = list.clone();
    if call.store(key, Some(list.into_value()), EventClass::List, "sortstore") {
        call.journal(&[b"DEL", key]);
    }
    if len > 0 {
        call.state.journal.effect(call.db, |effect| {
            effect.array(2 + len);
            effect.field("RPUSH").bulk(key);
            copy.iter().for_each(|element| effect.bulk(element));
        });
    }
    call.count(len)
}
