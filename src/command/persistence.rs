//! Asking for snapshots, compaction and syncs.

use super::Flag::*;
use super::blocking::Patience;
use super::parse::{integer, is, natural};
use super::{Call, Error, Family, Result, Spec, replication};
use crate::resp::Args;
use crate::state::{Awaited, Order, Wait};
use std::time::Duration;

pub static FAMILY: Family = Family {
    group: "server",
    categories: &[],
    commands: &[
        Spec::new("save", 1, save, &[Admin, NoScript, NoAsyncLoading, NoMulti])
            .docs("", "Writes a snapshot, while every other client waits."),
        Spec::new("bgsave", -1, bgsave, &[Admin, NoScript, NoAsyncLoading])
            .docs("[SCHEDULE]", "Writes a snapshot in the background."),
        Spec::new("bgrewriteaof", 1, bgrewriteaof, &[Admin, NoScript, NoAsyncLoading])
            .docs("", "Compacts the log in the background."),
        Spec::new("lastsave", 1, lastsave, &[Loading, Stale, Fast, AdminCategory])
            .docs("", "When the last snapshot was saved."),
    ],
};

pub static WAITING: Family = Family {
    group: "generic",
    categories: &["connection"],
    commands: &[
        Spec::new("wait", 3, replication::wait, &[Blocking])
            .docs("numreplicas timeout", "Waits until so many replicas have the writes so far."),
        Spec::new("waitaof", 4, waitaof, &[Blocking]).docs(
            "numlocal numreplicas timeout",
            "Waits until this connection's writes have been synced to disk, here and on replicas.",
        ),
    ],
};

fn save(call: &mut Call, _: Args) -> Result {
    call.state.order(Order::Save)?;
    call.ok()
}

fn bgsave(call: &mut Call, args: Args) -> Result {
    let or_later = match args {
        [_] => false,
        [_, option] if is(option, "SCHEDULE") => true,
        _ => return Err(Error::SYNTAX),
    };
    start(call, Order::SaveInBackground { or_later }, "Background saving")
}

fn bgrewriteaof(call: &mut Call, _: Args) -> Result {
    start(call, Order::Compact, "Background append only file rewriting")
}

fn start(call: &mut Call, order: Order, what: &str) -> Result {
    let must_wait = call.patience == Patience::None
        || call.state.store.as_ref().is_some_and(|store| store.is_busy());
    call.state.order(order)?;
    call.reply.simple(format!("{what} {}", if must_wait { "scheduled" } else { "started" }));
    Ok(())
}

fn lastsave(call: &mut Call, _: Args) -> Result {
    call.reply.integer(call.state.store.as_ref().map_or(0, |store| store.last_save_unix_seconds()) as i64);
    Ok(())
}

fn waitaof(call: &mut Call, args: Args) -> Result {
    /// A sync takes about this long, so looking more often gains little.
    const LOOK_AGAIN: Duration = Duration::from_millis(1);

    let wants_local = match integer(args[1])? {
        number @ (0 | 1) => number == 1,
        _ => return Err("ERR value is out of range, value must between 0 and 1".into()),
    };
    let replicas = natural(args[2])?;
    let deadline = call.parse_deadline(args[3])?;
    if call.state.is_replica() {
        return Err("ERR WAITAOF cannot be used with replica instances.".into());
    }
    let has_log = call.state.config.appendonly;
    if wants_local && !has_log {
        return Err(
            "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.".into()
        );
    }
    call.enter_keyspace()?;

    // Inside a transaction, the step's own effects are not even recorded yet.
    let is_synced = has_log
        && call.wrote_up_to() <= call.state.marks.synced
        && !call.state.journal.is_mid_step();
    let lacks_local = wants_local && !is_synced;
    let count = replication::count_replicas(call, replicas, |replica| replica.synced);
    if (lacks_local || count < replicas) && call.patience != Patience::None {
        if lacks_local {
            call.state.order(Order::Sync)?;
        }
        let wait = || Wait::new(args, &[], Awaited::default(), deadline);
        call.wait(lacks_local.then_some(LOOK_AGAIN), wait);
        return Ok(());
    }
    call.reply.array(2);
    call.reply.count(is_synced.into());
    call.count(count)
}
