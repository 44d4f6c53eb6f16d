//! Commands about the server as a whole.

use super::Flag::*;
use super::blocking::Patience;
use super::parse::{integer, is, upper};
use super::spec::ADMIN;
use super::{Call, Error, Family, Keys, Result, Spec, config, info};
use crate::resp::Args;
use crate::state::{Awaited, Closing, Stop};

pub static FAMILY: Family = Family {
    group: "server",
    categories: &[],
    commands: &[
        Spec::new("info", -1, info::info, &[Loading, Stale, Dangerous])
            .docs("[section...]", "Reports figures about the server."),
        Spec::new("time", 1, time, &[Loading, Stale, Fast])
            .docs("", "The Unix time, in seconds and microseconds."),
        Spec::new("shutdown", -1, shutdown, &[Admin, NoScript, Loading, Stale, NoMulti, AllowBusy])
            .docs("[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."),
        Spec::container(
            "config",
            "Reads and changes settings.",
            &[
                Spec::new("config|get", -3, config::get, ADMIN)
                    .docs("pattern...", "Shows the settings that these globs match."),
                Spec::new("config|set", -4, config::set, ADMIN)
                    .docs("<directive value>...", "Changes all these settings, or none."),
                Spec::new("config|rewrite", 2, config::rewrite, ADMIN)
                    .docs("", "Brings the configuration file up to date."),
                Spec::new("config|resetstat", 2, config::resetstat, ADMIN)
                    .docs("", "Starts INFO's counters again."),
                Spec::help("config|help"),
            ],
        ),
        Spec::container(
            "memory",
            "Tells where memory goes.",
            &[
                Spec::new("memory|usage", -3, memory_usage, &[ReadOnly])
                    .keys(&[Keys::at(2, "RO")])
                    .docs(
                        "key [SAMPLES count]",
                        "The bytes that a key holds. They are counted, never sampled.",
                    ),
                Spec::help("memory|help"),
            ],
        ),
    ],
};

fn time(call: &mut Call, _: Args) -> Result {
    let now = call.state.clock.unix();
    call.reply.array(2);
    call.reply.bulk_number(now.as_secs());
    call.reply.bulk_number(now.subsec_micros());
    Ok(())
}

const NOT_STOPPED: Error = Error::new("ERR Errors trying to SHUTDOWN. Check logs.");

/// If it waits for replicas, it is tried again when the stop has been called off or has failed.
fn shutdown(call: &mut Call, args: Args) -> Result {
    let has = |keyword| args[1..].iter().any(|word| is(word, keyword));
    let is_known =
        |word: &&[u8]| matches!(&*upper(word), b"NOSAVE" | b"SAVE" | b"NOW" | b"FORCE" | b"ABORT");
    if !args[1..].iter().all(is_known)
        || (has("SAVE") && has("NOSAVE"))
        || (has("ABORT") && args.len() > 2)
    {
        return Err(Error::SYNTAX);
    }
    if call.state.script.is_some() && !has("NOSAVE") {
        return Err(Error::BUSY);
    }
    if call.patience == Patience::IsWaiting {
        if !call.state.is_stopping() {
            return Err(NOT_STOPPED);
        }
        return call.wait_for(Awaited::default(), &[], args, None);
    }
    if has("ABORT") {
        return if call.state.call_off_stop() {
            call.ok()
        } else {
            Err("ERR No shutdown in progress.".into())
        };
    }
    log::info!("Stopping: {} sent SHUTDOWN", call.client());
    let stop = Stop {
        saves: (has("SAVE") || has("NOSAVE")).then(|| has("SAVE")),
        is_forced: has("FORCE"),
    };
    if !has("NOW") && call.state.stop_when_replicas_have_all(stop) {
        return call.wait_for(Awaited::default(), &[], args, None);
    }
    if !call.state.request_shutdown(stop) {
        return Err(NOT_STOPPED);
    }
    // With FORCE, the client has accepted that.
    call.state.unsaved = None;
    call.state.close_client(call.id, Closing::AfterReply);
    Ok(())
}

fn memory_usage(call: &mut Call, args: Args) -> Result {
    for option in args[3..].chunks(2) {
        match option {
            [name, count] if is(name, "SAMPLES") && integer(count)? >= 0 => {}
            _ => return Err(Error::SYNTAX),
        }
    }
    let bytes = call.state.keyspace[call.db].bytes_of(args[2]);
    call.reply.integer_or_null(bytes.map(|bytes| bytes as i64));
    Ok(())
}
