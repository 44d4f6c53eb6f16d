//! Giving up on pending entries, as `group-policy` says.

use super::add::append;
use super::claimant::journal_acknowledgements;
use crate::command::Result;
use crate::config::GroupPolicy;
use crate::resp::{OwnedArgs, quote};
use crate::state::{DbIndex, State};
use crate::stream::{Stream, StreamId};

/// A pending entry, and how often it was delivered.
pub type Failed = (StreamId, i64);

/// Copies entries to the dead-letter stream and acknowledges them, in the step that is under way.
/// If that cannot be done they stay pending. Returns whether they all went.
pub fn give_up(
    state: &mut State,
    db: DbIndex,
    names @ [key, group]: [&[u8]; 2],
    policy: &GroupPolicy,
    failed: &[Failed],
) -> bool {
    let target = policy.dead_letters.as_ref().map(|dead| dead.key_for(key));
    let outcome =
        failed.iter().try_for_each(|&entry| retire(state, db, names, target.as_deref(), entry));
    if let Err(error) = &outcome {
        state.stats.dead_letter_failures += 1;
        state.warn_now_and_then(format_args!(
            "Entries of {} stay pending in group {}, since they cannot go to {}: {}",
            quote(key),
            quote(group),
            quote(&target.unwrap_or_default()),
            error.text()
        ));
    }
    outcome.is_ok()
}

/// Without a `target`, the entry's body is gone, and it only leaves the pending list.
fn retire(
    state: &mut State,
    db: DbIndex,
    names @ [key, group]: [&[u8]; 2],
    target: Option<&[u8]>,
    (id, deliveries): Failed,
) -> Result {
    let stream = state.keyspace[db].get_as::<Stream>(key)?;
    let Some(stream) = stream.filter(|stream| {
        stream.groups.get(group).is_some_and(|group| group.pending().get(id).is_some())
    }) else {
        return Ok(());
    };
    let (id_text, count) = (id.to_string(), deliveries.to_string());
    let origin = [
        (&b"dead-letter-key"[..], key),
        (b"dead-letter-id", id_text.as_bytes()),
        (b"dead-letter-group", group),
        (b"dead-letter-deliveries", count.as_bytes()),
    ];
    let fields =
        stream.log.entries.get(id).into_iter().flat_map(|entry| entry.fields()).chain(origin);
    let copy = OwnedArgs::new(&fields.flat_map(<[_; 2]>::from).collect::<Vec<_>>());
    state.reserve(2 * copy.heap_bytes() + 4 * target.map_or(0, <[u8]>::len) + 512)?;
    if let Some(target) = target {
        append(state, db, target, &copy.words())?;
        state.stats.dead_letters += 1;
    }
    if let Some(mut stream) = state.keyspace.edit::<Stream>(db, key)? {
        stream.groups.get_mut(group).map(|mut group| group.acknowledge(id));
    }
    journal_acknowledgements(&mut state.journal, db, names, &[id]);
    Ok(())
}
