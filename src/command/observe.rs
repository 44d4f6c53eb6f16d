//! Watching the commands that run: MONITOR, SLOWLOG and LATENCY.

use super::Flag::*;
use super::blocking::Patience;
use super::client::addresses;
use super::parse::{integer_or, is};
use super::spec::ADMIN;
use super::table::Command;
use super::{Call, Error, Family, Flag, Result, Spec};
use crate::config::Directive;
use crate::resp::Args;
use crate::state::{Peer, Role, SlowEntry};
use std::io::Write;
use std::time::Duration;

const SLOWLOG: &[Flag] = &[Admin, Loading, Stale];

pub static FAMILY: Family = Family {
    group: "server",
    categories: &[],
    commands: &[
        Spec::new("monitor", 1, monitor, ADMIN).docs("", "Shows every request from now on."),
        Spec::container(
            "slowlog",
            "Remembers the requests that took long.",
            &[
                Spec::new("slowlog|get", -2, slowlog_get, SLOWLOG)
                    .docs("[count]", "Shows the latest ten, this many, or with -1 all."),
                Spec::new(
                    "slowlog|len",
                    2,
                    |call, _| call.count(call.state.timing.slow.len()),
                    SLOWLOG,
                )
                .docs("", "Counts them."),
                Spec::new("slowlog|reset", 2, slowlog_reset, SLOWLOG).docs("", "Forgets them."),
                Spec::help("slowlog|help"),
            ],
        ),
        Spec::container(
            "latency",
            "Tells what has held up the loop.",
            &[
                Spec::new("latency|latest", 2, latest, ADMIN)
                    .docs("", "Gives the last and the worst delay of each kind, in milliseconds."),
                Spec::new("latency|history", 3, history, ADMIN)
                    .docs("event", "Gives the recent delays of one kind."),
                Spec::new("latency|reset", -2, reset, ADMIN)
                    .docs("[event...]", "Forgets these kinds of delay, or all."),
                Spec::new("latency|histogram", -2, histogram, ADMIN).docs(
                    "[command...]",
                    "Counts the calls that took up to each power of two microseconds.",
                ),
                Spec::help("latency|help"),
            ],
        ),
    ],
};

/// A request's words without its passwords.
fn redacted<'a>(spec: &Spec, args: Args<'a>) -> impl Iterator<Item = &'a [u8]> {
    let is_secret = move |index: usize| match spec.name {
        "auth" => index > 0,
        "acl|setuser" | "acl|getuser" | "acl|deluser" | "acl|dryrun" => index > 1,
        "hello" => args[index.saturating_sub(2)..index].iter().any(|word| is(word, "AUTH")),
        "config|set" => {
            index > 2
                && Directive::find(args[index - 1]).is_none_or(|named| named.is_secret())
                && index % 2 == 1
        }
        _ => false,
    };
    args.iter()
        .enumerate()
        .map(move |(index, &word)| if is_secret(index) { b"(redacted)" } else { word })
}

impl Call<'_> {
    #[cold]
    pub(super) fn show_monitors(&mut self, command: &Command, args: Args) {
        if command.spec.has(Admin) {
            return;
        }
        let (state, now) = (&*self.state, self.state.clock.unix());
        let client = &state.clients[self.id];
        let source = match client.peer {
            _ if state.script.is_some_and(|script| script.client == self.id) => "lua".into(),
            Peer::Unix { .. } => {
                format!("unix:{}", addresses(state, client).0.trim_end_matches(":0"))
            }
            _ => addresses(state, client).0,
        };
        let mut line = Vec::new();
        // Writing to a vector cannot fail.
        let _ = write!(
            line,
            "+{}.{:06} [{} {source}]",
            now.as_secs(),
            now.subsec_micros(),
            self.db.number()
        );
        for word in redacted(command.spec, args) {
            line.extend(b" \"");
            for &byte in word {
                match byte {
                    b'\'' => line.push(byte),
                    _ => line.extend(byte.escape_ascii()),
                }
            }
            line.push(b'"');
        }
        line.extend(b"\r\n");
        if self.client().role == Role::Monitor {
            self.pushes.extend(&line);
        }
        self.state.send_to_monitors(&line, self.id);
    }

    #[cold]
    pub(super) fn note_slow(&mut self, command: &Command, args: Args, took: Duration) {
        const MAX_WORDS: usize = 32;
        const MAX_WORD_BYTES: usize = 128;
        let (state, spec) = (&mut *self.state, command.spec);
        state.note_delay(if spec.has(Fast) { "fast-command" } else { "command" }, took);
        let threshold = u128::try_from(state.config.slowlog_threshold_us);
        if spec.has(SkipSlowlog) || !threshold.is_ok_and(|threshold| took.as_micros() >= threshold)
        {
            return;
        }
        let clip = |word: &[u8]| match word.split_at_checked(MAX_WORD_BYTES) {
            Some((start, rest @ [_, ..])) => {
                [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
            }
            _ => word.into(),
        };
        let mut words: Vec<_> = redacted(spec, args).take(MAX_WORDS).map(clip).collect();
        if args.len() > MAX_WORDS {
            words[MAX_WORDS - 1] =
                format!("... ({} more arguments)", args.len() - MAX_WORDS + 1).into();
        }
        let client = &state.clients[self.id];
        let entry = SlowEntry {
            id: state.timing.next_slow_id,
            unix_seconds: state.clock.unix().as_secs(),
            address: addresses(state, client).0,
            name: client.name.clone(),
            took,
            words,
        };
        state.timing.next_slow_id += 1;
        state.timing.slow.push_front(entry);
        state.timing.slow.truncate(state.config.slowlog_max_len);
    }
}

fn monitor(call: &mut Call, _: Args) -> Result {
    if call.patience == Patience::None {
        return Err("ERR MONITOR isn't allowed for DENY BLOCKING client".into());
    }
    if call.client().role != Role::Ordinary {
        return Ok(());
    }
    call.client().role = Role::Monitor;
    call.state.monitors.insert(call.id);
    call.ok()
}

fn slowlog_get(call: &mut Call, args: Args) -> Result {
    const BAD_COUNT: &str = "ERR count should be greater than or equal to -1";
    let count = match &args[2..] {
        [] => 10,
        [count] => match integer_or(count, BAD_COUNT)? {
            -1 => usize::MAX,
            count => count.try_into().map_err(|_| BAD_COUNT)?,
        },
        _ => return Err(Error::subcommand_syntax(args)),
    };
    let (entries, reply) = (call.state.timing.slow.iter().take(count), &mut call.reply);
    reply.array(entries.len());
    for entry in entries {
        reply.array(6);
        reply.integer(entry.id as i64);
        reply.integer(entry.unix_seconds as i64);
        reply.integer(entry.took.as_micros() as i64);
        reply.array_of(entry.words.iter().map(Vec::as_slice));
        reply.bulk(&entry.address);
        reply.bulk(&*entry.name);
    }
    Ok(())
}

fn slowlog_reset(call: &mut Call, _: Args) -> Result {
    call.state.timing.slow.clear();
    call.ok()
}

fn latest(call: &mut Call, _: Args) -> Result {
    call.reply.array(call.state.timing.spikes.len());
    for (event, spikes) in &call.state.timing.spikes {
        let (second, ms) = spikes.recent.back().copied().unwrap_or_default();
        call.reply.array(4);
        call.reply.bulk(event);
        [second, ms, spikes.worst_ms]
            .into_iter()
            .for_each(|number| call.reply.integer(number as i64));
    }
    Ok(())
}

fn history(call: &mut Call, args: Args) -> Result {
    let spikes = call.state.timing.spikes.iter().find(|(event, _)| event.as_bytes() == args[2]);
    let Some((_, spikes)) = spikes else { return call.empty_array() };
    call.reply.array(spikes.recent.len());
    for &(second, ms) in &spikes.recent {
        call.reply.array(2);
        [second, ms].into_iter().for_each(|number| call.reply.integer(number as i64));
    }
    Ok(())
}

fn reset(call: &mut Call, args: Args) -> Result {
    let is_named =
        |event: &&str, _: &mut _| args.len() == 2 || args[2..].contains(&event.as_bytes());
    let count = call.state.timing.spikes.extract_if(.., is_named).count();
    call.count(count)
}

fn histogram(call: &mut Call, args: Args) -> Result {
    let is_named = |name: &str| {
        let container = name.split_once('|').map_or(name, |(container, _)| container);
        args.len() == 2 || args[2..].iter().any(|word| is(word, name) || is(word, container))
    };
    let all =
        call.state.stats.commands().map(|(id, stats)| (call.table[id].spec.name, &stats.histogram));
    let used: Vec<_> = all
        .filter(|(name, counts)| counts.iter().any(|&count| count > 0) && is_named(name))
        .collect();
    call.reply.map(used.len());
    for (name, counts) in used {
        let (buckets, mut calls) = (counts.iter().enumerate().filter(|&(_, &count)| count > 0), 0);
        call.reply.field(name).map(2);
        call.reply.field("calls").integer(counts.iter().sum::<u64>() as i64);
        call.reply.field("histogram_usec").map(buckets.clone().count());
        for (power, count) in buckets {
            calls += count;
            call.reply.integer(1 << power);
            call.reply.integer(calls as i64);
        }
    }
    Ok(())
}
