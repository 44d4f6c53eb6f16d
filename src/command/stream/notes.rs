//! Effects on a stream that no Redis command has, and how they are replayed.

use crate::resp::{Args, parse_digits};
use crate::state::{DbIndex, Journal, State};
use crate::stream::{Stream, Ticket};

/// XADD IDMP was given a message that it had seen.
pub fn duplicate(journal: &mut Journal, db: DbIndex, key: &[u8]) {
    journal.note(db, &[b"duplicate", key]);
}

/// When a consumer was last active. `names` are the key, the group and the consumer.
pub fn activity(journal: &mut Journal, db: DbIndex, names: [&[u8]; 3], at_ms: Option<u64>) {
    let at_ms = at_ms.map(|ms| ms.to_string()).unwrap_or_default();
    journal.note(db, &[b"active", names[0], names[1], names[2], at_ms.as_bytes()]);
}

/// `None` if the note makes no sense here.
pub fn apply_note(state: &mut State, db: DbIndex, words: Args) -> Option<()> {
    match *words {
        [b"schedule", key, ticket, fields] => {
            state.keyspace.restore_scheduled(db, key, ticket, fields)?
        }
        [b"unschedule", key, ref tickets @ ..] => {
            let schedule = &mut state.keyspace[db].schedule;
            tickets
                .iter()
                .try_for_each(|word| schedule.remove(key, Ticket::parse(word, 0)?).then_some(()))?
        }
        [b"duplicate", key] => {
            state.keyspace.edit::<Stream>(db, key).ok()??.idempotency.duplicates += 1
        }
        [b"active", key, group, consumer, at_ms] => {
            let mut stream = state.keyspace.edit::<Stream>(db, key).ok()??;
            let mut group = stream.groups.get_mut(group)?;
            let consumer = group.find_consumer(consumer)?;
            group.consumer_mut(consumer).active_at_ms = parse_digits(at_ms);
        }
        _ => return None,
    }
    Some(())
}
