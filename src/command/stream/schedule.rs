//! Delayed entries: XSCHEDULE, XUNSCHEDULE and XSCHEDULED, and adding them when they are due.

use super::add::append;
use super::ids::write_id;
use crate::command::Flag::*;
use crate::command::parse::{natural, upper};
use crate::command::{Call, Error, Family, Keys, Result, Spec};
use crate::resp::{Args, Writer, decode_words, quote};
use crate::state::{DbIndex, State};
use crate::stream::{Stream, Ticket};

pub static FAMILY: Family = Family {
    group: "stream",
    categories: &["stream"],
    commands: &[
        Spec::new("xschedule", -6, xschedule, &[Write, DenyOom, Fast]).keys(Keys::GROWN).docs(
            "key <IN milliseconds|AT unix-milliseconds> <field value>...",
            "Has an entry added later, and returns a ticket for it.",
        ),
        Spec::new("xunschedule", -3, xunschedule, &[Write, Fast]).keys(Keys::SHRUNK).docs(
            "key ticket...",
            "Cancels entries that have not been added yet, and counts them.",
        ),
        Spec::new("xscheduled", -2, xscheduled, &[ReadOnly]).keys(Keys::READ).docs(
            "key [AFTER ticket] [COUNT count]",
            "Lists the entries that wait, soonest first.",
        ),
    ],
};

fn xschedule(call: &mut Call, args: Args) -> Result {
    let (key, fields, state) = (args[1], &args[4..], &mut *call.state);
    let base_ms = match &*upper(args[2]) {
        // Rounding up keeps it from ever being early.
        b"IN" => state.clock.unix().as_micros().div_ceil(1000) as u64,
        b"AT" => 0,
        _ => return Err(Error::SYNTAX),
    };
    let due_ms = Some(base_ms + natural(args[3])? as u64).filter(|&ms| i64::try_from(ms).is_ok());
    let due_ms = due_ms.ok_or("ERR the time is out of range")?;
    if fields.len() % 2 == 1 {
        return Err(Error::arity("xschedule"));
    }
    state.keyspace[call.db].get_as::<Stream>(key)?;

    let (ticket, mut encoded) =
        (Ticket::new(due_ms, state.keyspace.last_ticket + 1), Writer::default());
    encoded.bulks(fields);
    state.keyspace.schedule(call.db, key, ticket, &encoded.bytes);
    state.journal.note(call.db, &[b"schedule", key, ticket.to_string().as_bytes(), &encoded.bytes]);
    state.stats.scheduled_entries += 1;
    write_id(&mut call.reply, ticket);
    Ok(())
}

fn parse_ticket(word: &[u8]) -> Result<Ticket> {
    Ticket::parse(word, 0).ok_or("ERR Invalid ticket".into())
}

fn xunschedule(call: &mut Call, args: Args) -> Result {
    let tickets = args[2..].iter().map(|word| parse_ticket(word)).collect::<Result<Vec<_>>>()?;
    let schedule = &mut call.state.keyspace[call.db].schedule;
    let removed =
        args[2..].iter().zip(tickets).filter(|&(_, ticket)| schedule.remove(args[1], ticket));
    let note: Vec<_> =
        [b"unschedule", args[1]].into_iter().chain(removed.map(|(&word, _)| word)).collect();
    if note.len() > 2 {
        call.state.journal.note(call.db, &note);
    }
    call.count(note.len() - 2)
}

fn xscheduled(call: &mut Call, args: Args) -> Result {
    let (mut start, mut count) = (Ticket::MIN, usize::MAX);
    for option in args[2..].chunks(2) {
        match (&*upper(option[0]), option.get(1)) {
            (b"AFTER", Some(word)) => start = parse_ticket(word)?.next().unwrap_or(Ticket::MAX),
            (b"COUNT", Some(word)) => count = natural(word)?,
            _ => return Err(Error::SYNTAX),
        }
    }
    let (reply, schedule) = (&mut call.reply, &call.state.keyspace[call.db].schedule);
    let (page, mut len) = (reply.open_array(count.min(schedule.len())), 0);
    for (ticket, fields) in schedule.starting_at(args[1], start).take(count) {
        reply.array(3);
        write_id(reply, ticket);
        reply.integer(ticket.ms as i64);
        reply.raw(fields);
        len += 1;
    }
    reply.close(page, len);
    Ok(())
}

/// Adds up to about `allowance` entries whose time has come, each together with leaving the schedule.
pub fn add_due_entries(state: &mut State, mut allowance: usize) {
    const RETRY_MS: u64 = 1000;
    let now_ms = state.clock.unix_ms();
    if state.keyspace.next_scheduled_ms().is_none_or(|at_ms| at_ms > now_ms) {
        return;
    }
    for db in state.keyspace.indexes() {
        while allowance > 0
            && let Some((_, key)) =
                state.keyspace[db].schedule.next().filter(|&(at_ms, _)| at_ms <= now_ms)
        {
            let key = key.clone();
            let weight = add_first(state, db, &key).unwrap_or_else(|error| {
                state.keyspace[db].schedule.postpone(&key, now_ms + RETRY_MS);
                state.warn_now_and_then(format_args!(
                    "Scheduled entries wait for {}: {}",
                    quote(&key),
                    error.text()
                ));
                1
            });
            state.journal.end_step();
            allowance = allowance.saturating_sub(weight);
        }
    }
    state.keyspace.recount_schedule();
}

/// Returns how many small entries' worth of work it was.
fn add_first(state: &mut State, db: DbIndex, key: &[u8]) -> Result<usize> {
    let first = state.keyspace[db].schedule.starting_at(key, Ticket::MIN).next();
    let Some((ticket, encoded)) = first.map(|(ticket, fields)| (ticket, fields.to_vec())) else {
        return Ok(1);
    };
    state.reserve(encoded.len() + 4 * key.len() + 512)?;
    append(state, db, key, &decode_words(&encoded).unwrap_or_default())?;
    state.keyspace[db].schedule.remove(key, ticket);
    state.journal.note(db, &[b"unschedule", key, ticket.to_string().as_bytes()]);
    state.stats.fired_entries += 1;
    Ok(1 + encoded.len() / 1024)
}
