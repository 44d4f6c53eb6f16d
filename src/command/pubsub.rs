//! Subscribing, publishing, and asking who listens.

use super::Flag::*;
use super::blocking::Patience;
use super::{Call, Error, Family, Flag, Keys, Result, Spec, stream};
use crate::glob;
use crate::pubsub::{Audience, Kind};
use crate::resp::Args;
use crate::state::{Care, DbIndex, Publisher};

const JOIN: &[Flag] = &[DenyOom, PubSub, NoScript, Loading, Stale, WhileSubscribed, Pushes];
const LEAVE: &[Flag] = &[PubSub, NoScript, Loading, Stale, WhileSubscribed, Pushes];
const SEND: &[Flag] = &[PubSub, Loading, Stale, Fast];
const ASK: &[Flag] = &[PubSub, Loading, Stale];
const SHARD_CHANNELS: &[Keys] = &[Keys::from(1, Keys::NOT_KEYS)];

pub static FAMILY: Family = Family {
    group: "pubsub",
    categories: &[],
    commands: &[
        Spec::new("subscribe", -2, |call, args| subscribe(call, args, Kind::Channel), JOIN)
            .docs("channel...", "Starts receiving what is published to these channels."),
        Spec::new("psubscribe", -2, |call, args| subscribe(call, args, Kind::Pattern), JOIN)
            .docs("pattern...", "Starts receiving from every channel that these globs match."),
        Spec::new("ssubscribe", -2, |call, args| subscribe(call, args, Kind::Shard), JOIN)
            .keys(SHARD_CHANNELS)
            .docs(
                "shardchannel...",
                "Starts receiving what SPUBLISH sends to these shard channels.",
            ),
        Spec::new("unsubscribe", -1, |call, args| unsubscribe(call, args, Kind::Channel), LEAVE)
            .docs("[channel...]", "Leaves these channels, or all."),
        Spec::new("punsubscribe", -1, |call, args| unsubscribe(call, args, Kind::Pattern), LEAVE)
            .docs("[pattern...]", "Leaves these patterns, or all."),
        Spec::new("sunsubscribe", -1, |call, args| unsubscribe(call, args, Kind::Shard), LEAVE)
            .keys(SHARD_CHANNELS)
            .docs("[shardchannel...]", "Leaves these shard channels, or all."),
        Spec::new("publish", 3, |call, args| publish(call, args, Kind::Channel), SEND).docs(
            "channel message",
            "Sends a message to whoever is subscribed now, and counts them.",
        ),
        Spec::new("spublish", 3, |call, args| publish(call, args, Kind::Shard), SEND)
            .keys(&[Keys::at(1, Keys::NOT_KEYS)])
            .docs(
                "shardchannel message",
                "Sends a message to a shard channel's subscribers, and counts them.",
            ),
        Spec::container(
            "pubsub",
            "Tells who listens to what.",
            &[
                Spec::new(
                    "pubsub|channels",
                    -2,
                    |call, args| channels(call, args, Kind::Channel),
                    ASK,
                )
                .docs("[pattern]", "Lists the channels that have a subscriber."),
                Spec::new("pubsub|numsub", -2, |call, args| numsub(call, args, Kind::Channel), ASK)
                    .docs(
                        "[channel...]",
                        "Counts each channel's subscribers, leaving out patterns.",
                    ),
                Spec::new(
                    "pubsub|numpat",
                    2,
                    |call, _| call.count(call.state.pubsub.pattern_count()),
                    ASK,
                )
                .docs("", "Counts the distinct patterns."),
                Spec::new(
                    "pubsub|shardchannels",
                    -2,
                    |call, args| channels(call, args, Kind::Shard),
                    ASK,
                )
                .docs("[pattern]", "Lists the shard channels that have a subscriber."),
                Spec::new(
                    "pubsub|shardnumsub",
                    -2,
                    |call, args| numsub(call, args, Kind::Shard),
                    ASK,
                )
                .docs("[shardchannel...]", "Counts each shard channel's subscribers."),
                Spec::help("pubsub|help"),
            ],
        ),
    ],
};

fn subscribe(call: &mut Call, args: Args, kind: Kind) -> Result {
    if kind == Kind::Shard && call.patience == Patience::None {
        return Err("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client".into());
    }
    for name in &args[1..] {
        call.state.pubsub.subscribe(
            call.id,
            &mut call.state.clients[call.id].subscriptions,
            kind,
            name,
        );
        confirm(call, kind, "subscribe", Some(name));
    }
    Ok(())
}

fn unsubscribe(call: &mut Call, args: Args, kind: Kind) -> Result {
    let all = if args.len() == 1 { call.client().subscriptions.names(kind) } else { Vec::new() };
    if args.len() == 1 && all.is_empty() {
        confirm(call, kind, "unsubscribe", None);
    }
    for name in args[1..].iter().copied().chain(all.iter().map(Box::as_ref)) {
        call.state.pubsub.unsubscribe(
            call.id,
            &mut call.state.clients[call.id].subscriptions,
            kind,
            name,
        );
        confirm(call, kind, "unsubscribe", Some(name));
    }
    Ok(())
}

fn confirm(call: &mut Call, kind: Kind, verb: &str, name: Option<&[u8]>) {
    let own = &call.client().subscriptions;
    let unsharded = own.count(Kind::Channel) + own.count(Kind::Pattern);
    let (prefix, count) = match kind {
        Kind::Channel => ("", unsharded),
        Kind::Pattern => ("p", unsharded),
        Kind::Shard => ("s", own.count(Kind::Shard)),
    };
    call.reply.push(3);
    call.reply.bulk([prefix, verb].concat());
    call.reply.bulk_or_null(name);
    call.reply.count(count);
}

#[inline]
fn publish(call: &mut Call, args: Args, kind: Kind) -> Result {
    let policy = call.state.config.channel_policies.find(&args[1..2]).cloned();
    // A primary sends its archive's entry apart from the message, and must not be made to wait.
    let policy = policy.filter(|_| !call.state.is_replaying);
    if let Some(key) = policy.as_ref().and_then(|policy| policy.archive.as_ref()) {
        archive(call, key, args)?;
    }
    call.state.journal.relay(args);
    // A message that follows a write in the same step may well be news of that write.
    let journal = &call.state.journal;
    let position = if journal.is_mid_step() { journal.binding_with_step() } else { 0 };
    let care =
        Care { position, pauses_publisher: policy.is_some_and(|policy| policy.pauses_publisher) };
    let mut publisher = Publisher { id: call.id, pushes: &mut call.pushes };
    let receivers = call.state.publish(kind, args[1], args[2], Some(&mut publisher), care);
    call.count(receivers)
}

/// Channels belong to no database, so archives are all in the first.
fn archive(call: &mut Call, key: &[u8], args: Args) -> Result {
    call.enter_keyspace()?;
    call.reserve(args[1].len() + args[2].len() + 4 * key.len() + 512)?;
    let fields = [b"channel", args[1], b"message", args[2]];
    stream::append(call.state, DbIndex::default(), key, &fields)
        .map_err(|error| format!("{} (the channel's archive)", error.text()))?;
    call.state.stats.archived_messages += 1;
    call.state.script.iter_mut().for_each(|script| script.has_written = true);
    Ok(())
}

fn channels(call: &mut Call, args: Args, kind: Kind) -> Result {
    let pattern = match args {
        [_, _] => None,
        [_, _, pattern] => Some(pattern),
        _ => return Err(Error::subcommand_syntax(args)),
    };
    let names = call.state.pubsub.channels(kind).iter().map(|(name, _)| name);
    let matching: Vec<_> =
        names.filter(|name| pattern.is_none_or(|pattern| glob::matches(pattern, name))).collect();
    call.reply.bulks(&matching);
    Ok(())
}

fn numsub(call: &mut Call, args: Args, kind: Kind) -> Result {
    call.reply.array(2 * args[2..].len());
    for name in &args[2..] {
        call.reply.bulk(name);
        call.reply.count(call.state.pubsub.channels(kind).get(name).map_or(0, Audience::len));
    }
    Ok(())
}
