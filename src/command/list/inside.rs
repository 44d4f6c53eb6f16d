//! Reading and changing a list anywhere, by index or by element.

use crate::collection::List;
use crate::command::parse::{index, integer, limit, natural_or, or_all, span, symmetric, upper};
use crate::command::popping::End;
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::Args;
use crate::short;

pub fn lindex(call: &mut Call, args: Args) -> Result {
    let element = match call.state.keyspace.read_as::<List>(call.db, args[1])? {
        Some(list) => index(integer(args[2])?, list.len()).map(|index| list.get(index)),
        None => None,
    };
    call.reply.bulk_or_null(element);
    Ok(())
}

pub fn lrange(call: &mut Call, args: Args) -> Result {
    let (first, last) = (integer(args[2])?, integer(args[3])?);
    match call.state.keyspace.read_as::<List>(call.db, args[1])? {
        Some(list) => call.reply.array_of(list.range(span(first, last, list.len()))),
        None => call.reply.array(0),
    }
    Ok(())
}

/// Where `wanted` stands among the first `reach` elements from an end, nearest first.
fn find(list: &List, wanted: &[u8], end: End, reach: usize) -> impl Iterator<Item = usize> {
    let span = end.span(reach, list.len());
    let elements = end.walk(span.clone().zip(list.range(span)));
    elements.filter(|(_, element)| short::equal(element, wanted)).map(|(index, _)| index)
}

pub fn lpos(call: &mut Call, args: Args) -> Result {
    let (mut rank, mut count, mut reach) = (1, None, usize::MAX);
    for option in args[3..].chunks(2) {
        match (&*upper(option[0]), option.get(1)) {
            (b"RANK", Some(word)) => rank = symmetric(word)?,
            (b"COUNT", Some(word)) => {
                count = Some(natural_or(word, "ERR COUNT can't be negative")?)
            }
            (b"MAXLEN", Some(word)) => reach = natural_or(word, "ERR MAXLEN can't be negative")?,
            _ => return Err(Error::SYNTAX),
        }
        if rank == 0 {
            return Err("ERR RANK can't be zero: use 1 to start from the first match, 2 from the \
                        second ... or use negative to start from the end of the list"
                .into());
        }
    }
    let end = if rank > 0 { End::Front } else { End::Back };
    let list = call.state.keyspace.read_as::<List>(call.db, args[1])?;
    let found = list.into_iter().flat_map(|list| find(list, args[2], end, or_all(reach)));
    let mut found = found.skip(rank.unsigned_abs() as usize - 1);
    let Some(count) = count else {
        call.reply.integer_or_null(found.next().map(|index| index as i64));
        return Ok(());
    };
    let found: Vec<_> = found.take(or_all(count)).collect();
    call.reply.array(found.len());
    found.into_iter().for_each(|index| call.reply.count(index));
    Ok(())
}

pub fn lset(call: &mut Call, args: Args) -> Result {
    {
        let mut list =
            call.state.keyspace.edit::<List>(call.db, args[1])?.ok_or(Error::NO_SUCH_KEY)?;
        let index = index(integer(args[2])?, list.len()).ok_or("ERR index out of range")?;
        list.remove(index..index + 1);
        list.insert(index, [args[3]]);
    }
    call.altered(args[1], EventClass::List, "lset");
    call.journal(args);
    call.ok()
}

pub fn linsert(call: &mut Call, args: Args) -> Result {
    let side = End::parse(args[2], ["BEFORE", "AFTER"])?;
    let Some(mut list) = call.state.keyspace.edit::<List>(call.db, args[1])? else {
        call.reply.count(0);
        return Ok(());
    };
    let Some(pivot) = find(&list, args[3], End::Front, usize::MAX).next() else {
        call.reply.integer(-1);
        return Ok(());
    };
    list.insert(pivot + side.pick(0, 1), [args[4]]);
    let len = { list }.len();
    call.altered(args[1], EventClass::List, "linsert");
    call.journal(args);
    call.count(len)
}

pub fn lrem(call: &mut Call, args: Args) -> Result {
    let count = symmetric(args[2])?;
    let Some(mut list) = call.state.keyspace.edit::<List>(call.db, args[1])? else {
        call.reply.count(0);
        return Ok(());
    };
    let end = if count < 0 { End::Back } else { End::Front };
    let mut found: Vec<_> =
        find(&list, args[3], end, usize::MAX).take(limit(count.abs())).collect();
    found.sort_unstable();
    for run in found.chunk_by(|a, b| a + 1 == *b).rev() {
        list.remove(run[0]..run[0] + run.len());
    }
    let left = { list }.len();
    if !found.is_empty() {
        call.shrank(args[1], left, EventClass::List, "lrem");
        call.journal(args);
    }
    call.count(found.len())
}

pub fn ltrim(call: &mut Call, args: Args) -> Result {
    let (first, last) = (integer(args[2])?, integer(args[3])?);
    let Some(mut list) = call.state.keyspace.edit::<List>(call.db, args[1])? else {
        call.reply.ok();
        return Ok(());
    };
    let len = list.len();
    let kept = span(first, last, len);
    // With nothing to keep, the whole list goes with its key, and a large one is freed off the loop.
    if !kept.is_empty() {
        list.remove(kept.end..len);
        list.remove(0..kept.start);
    }
    drop(list);
    call.shrank(args[1], kept.len(), EventClass::List, "ltrim");
    if kept.len() < len {
        call.journal(args);
    }
    call.ok()
}
