//! MULTI, EXEC and WATCH.

use super::Flag::*;
use super::access::Context;
use super::blocking::Patience;
use super::{Call, Error, Family, Flag, Keys, ReplyLimit, Result, Spec};
use crate::resp::Args;
use crate::state::Closing;

const CONTROL: &[Flag] = &[NoScript, Loading, Stale, Fast, AllowBusy, Unqueued];

pub static FAMILY: Family = Family {
    group: "transactions",
    categories: &["transaction"],
    commands: &[
        Spec::new("multi", 1, multi, CONTROL)
            .docs("", "Queues the commands that follow, until EXEC."),
        Spec::new("exec", 1, exec, &[NoScript, Loading, Stale, SkipSlowlog, Unqueued])
            .docs("", "Runs the queued commands as one step."),
        Spec::new("discard", 1, discard, CONTROL).docs("", "Throws the queued commands away."),
        Spec::new("watch", -2, watch, CONTROL)
            .keys(&[Keys::from(1, "RO")])
            .docs("key...", "Makes the next EXEC do nothing if one of these keys changes first."),
        Spec::new("unwatch", 1, unwatch, &[NoScript, Loading, Stale, Fast, AllowBusy])
            .docs("", "Stops watching all keys."),
    ],
};

fn multi(call: &mut Call, _: Args) -> Result {
    let transaction = &mut call.client().transaction;
    if transaction.is_some() {
        return Err("ERR MULTI calls can not be nested".into());
    }
    *transaction = Some(Box::default());
    call.ok()
}

fn exec(call: &mut Call, _: Args) -> Result {
    let transaction = call.client().transaction.take().ok_or("ERR EXEC without MULTI")?;
    if call.state.keyspace.may_have_expired(call.now_ms()) {
        for (db, key) in call.client().watched.clone() {
            call.state.expire_if_due(db, &key);
        }
    }
    let is_spoiled = call.client().watched_key_changed;
    call.state.end_transaction(call.id);
    if transaction.is_aborted {
        return Err("EXECABORT Transaction discarded because of previous errors.".into());
    }
    if is_spoiled {
        call.shows_keyspace = true;
        call.reply.null_array();
        return Ok(());
    }
    // Room for all of it comes first, so that a full disk does not stop it half way.
    if call.state.is_room_limited() {
        let requests = transaction
            .queued
            .iter()
            .map(|queued| (call.table[queued.command].spec, &queued.request));
        let writes = requests.filter(|(spec, _)| spec.has(Write));
        if let bytes @ 1.. =
            writes.map(|(spec, request)| call.journal_bytes(spec, &request.words())).sum()
        {
            call.state
                .reserve(bytes)
                .map_err(|cause| Error::transaction_discarded(&cause.into()))?;
        }
    }

    // The date stands still, so that no key expires in the middle.
    call.state.clock.hold_date(true);
    let patience = std::mem::replace(&mut call.patience, Patience::None);
    let limit = ReplyLimit::new(call);
    call.reply.array(transaction.queued.len());
    for queued in &transaction.queued {
        if call.state.shutdown_requested {
            break;
        }
        if limit.is_passed(&call.reply) {
            log::warn!(
                "Disconnecting {}: its transaction's replies are past max-reply-size",
                call.client()
            );
            call.state.close_client(call.id, Closing::Now);
        }
        let (command, words) = (&call.table[queued.command], queued.request.words());
        match call.authorize(command, &words, Context::Transaction) {
            Ok(()) => call.execute_timed(command, &words),
            Err(error) => call.refuse(Some(command), &error),
        }
        // The rest must still run, but replies to a client that is past its limit need not be kept.
        call.state.enforce_output_limits(call.id, call.reply.len() + call.pushes.len());
        if call.client().closing() == Some(Closing::Now) {
            call.reply.bytes.clear();
            call.pushes.clear();
        }
    }
    call.patience = patience;
    call.state.clock.hold_date(false);
    Ok(())
}

fn discard(call: &mut Call, _: Args) -> Result {
    call.client().transaction.take().ok_or("ERR DISCARD without MULTI")?;
    unwatch(call, &[])
}

fn watch(call: &mut Call, args: Args) -> Result {
    let client = &mut call.state.clients[call.id];
    if client.transaction.is_some() {
        return Err("ERR WATCH inside MULTI is not allowed".into());
    }
    args[1..].iter().for_each(|key| call.state.watches.watch(call.id, client, key));
    call.ok()
}

fn unwatch(call: &mut Call, _: Args) -> Result {
    call.state.end_transaction(call.id);
    call.ok()
}
