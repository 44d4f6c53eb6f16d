//! Changing a string in place, as bytes or as a number. Its expiry stays.

use crate::collection::Text;
use crate::command::blocking::Patience;
use crate::command::parse::integer;
use crate::command::{Call, Error, Result};
use crate::config::EventClass;
use crate::resp::{Args, Extended};
use crate::state::{Record, Type};

/// The limit may have been higher when a journal was recorded.
pub fn check_length(call: &Call, len: usize) -> Result {
    if len > call.state.config.proto_max_bulk_len && !call.state.is_replaying {
        return Err("ERR string exceeds maximum allowed size (proto-max-bulk-len)".into());
    }
    Ok(())
}

/// One short request can ask for a very long string.
pub fn check_growth(call: &Call, key: &[u8], len: usize) -> Result {
    const NEGLIGIBLE_BYTES: usize = 1 << 20;
    // A transaction or a script must not stop half way.
    if len > NEGLIGIBLE_BYTES
        && call.patience != Patience::None
        && let growth @ NEGLIGIBLE_BYTES.. = len.saturating_sub(length(call, key)?)
    {
        call.check_memory(growth)?;
    }
    Ok(())
}

fn length(call: &Call, key: &[u8]) -> Result<usize> {
    Ok(call.state.keyspace[call.db].get_as::<Text>(key)?.map_or(0, |text| text.len()))
}

pub fn append(call: &mut Call, args: Args) -> Result {
    overwrite(call, args, length(call, args[1])?, args[2], "append")
}

pub fn setrange(call: &mut Call, args: Args) -> Result {
    let offset = usize::try_from(integer(args[2])?).map_err(|_| "ERR offset is out of range")?;
    let len = length(call, args[1])?;
    if args[3].is_empty() {
        call.count(len)
    } else {
        overwrite(call, args, offset, args[3], "setrange")
    }
}

fn overwrite(
    call: &mut Call,
    args: Args,
    offset: usize,
    bytes: &[u8],
    event: &'static str,
) -> Result {
    let end = offset.saturating_add(bytes.len());
    check_length(call, end)?;
    check_growth(call, args[1], end)?;
    let len = {
        let mut text = call.state.keyspace.edit_or_create::<Text>(call.db, args[1])?;
        text.edit(end)[offset..end].copy_from_slice(bytes);
        text.len()
    };
    call.changed(args[1], EventClass::String, event);
    call.journal(args);
    call.count(len)
}

pub fn decrby(call: &mut Call, args: Args) -> Result {
    add(call, args, integer(args[2])?.checked_neg().ok_or("ERR decrement would overflow")?)
}

#[inline]
pub fn add(call: &mut Call, args: Args, increment: i64) -> Result {
    let mut sum = 0;
    rewrite(call, args[1], "incrby", |old| {
        sum = old.map_or(Ok(0), integer)?.checked_add(increment).ok_or(Error::OVERFLOW)?;
        Ok(Text::new(itoa::Buffer::new().format(sum).as_bytes()))
    })?;
    call.journal(args);
    call.reply.integer(sum);
    Ok(())
}

pub fn incrbyfloat(call: &mut Call, args: Args) -> Result {
    let (mut sum, parse) =
        (String::new(), |text: &[u8]| Extended::parse(text).ok_or(Error::NOT_A_FLOAT));
    call.reserve(Extended::MAX_LEN + args[1].len() + 64)?;
    rewrite(call, args[1], "incrbyfloat", |old| {
        let old = old.map_or(Ok(Extended::ZERO), parse)?;
        sum = old.spell_sum(parse(args[2])?).ok_or(Error::NOT_FINITE)?;
        Ok(Text::new(sum.as_bytes()))
    })?;
    // Another machine's Redis may round differently, so the journal has the result.
    call.journal(&[b"SET", args[1], sum.as_bytes(), b"KEEPTTL"]);
    call.reply.bulk(sum);
    Ok(())
}

#[inline]
fn rewrite(
    call: &mut Call,
    key: &[u8],
    event: &'static str,
    new_text: impl FnOnce(Option<&[u8]>) -> Result<Text>,
) -> Result {
    let keyspace = &mut call.state.keyspace;
    match keyspace[call.db].records().position(key) {
        Some(position) => {
            let mut text = keyspace.edit_at::<Text>(call.db, position)?;
            *text = new_text(Some(&text))?;
        }
        None => _ = keyspace.insert(call.db, key, Record::new(new_text(None)?.into_value(), None)),
    }
    call.changed(key, EventClass::String, event);
    Ok(())
}
