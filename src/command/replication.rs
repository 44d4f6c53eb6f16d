//! Choosing a primary, being one, and waiting for replicas.

use super::Flag::*;
use super::blocking::Patience;
use super::error::shown;
use super::parse::{clamped, integer, is, upper};
use super::{Call, Error, Family, Flag, Result, Spec};
use crate::config::parse_host;
use crate::resp::{Args, parse_digits};
use crate::state::{Awaited, LinkState, Peer, Replica, ReplyMode, Role, Stage, Wait};

const CHOOSING: &[Flag] = &[Admin, NoScript, Stale, NoAsyncLoading];
const SYNCING: &[Flag] = &[Admin, NoScript, NoAsyncLoading, NoMulti];

pub static FAMILY: Family = Family {
    group: "server",
    categories: &[],
    commands: &[
        Spec::new("replicaof", 3, replicaof, CHOOSING)
            .docs("host port", "Follows a primary, or with NO ONE becomes one."),
        Spec::new("slaveof", 3, replicaof, CHOOSING)
            .docs("host port", "The older name of REPLICAOF."),
        Spec::new("role", 1, role, &[NoScript, Loading, Stale, Fast, AdminCategory])
            .docs("", "Tells whether this is a primary or a replica, and how far it has got."),
        Spec::new("replconf", -1, replconf, &[Admin, NoScript, Loading, Stale, AllowBusy]).docs(
            "[option value]...",
            "Lets a replica describe itself, and say how far it has got.",
        ),
        Spec::new("psync", -3, sync, SYNCING).docs(
            "replicationid offset",
            "Makes this connection a replica that resumes if it can.",
        ),
        Spec::new("sync", 1, sync, SYNCING).docs("", "Sends a snapshot, and then every change."),
    ],
};

fn replicaof(call: &mut Call, args: Args) -> Result {
    let mut wanted = call.state.config.replication.clone();
    wanted.set_primary(&args[1..]).map_err(|refusal| format!("ERR {refusal}"))?;
    let is_stopped = matches!(call.state.replication.link.state, LinkState::Stopped(_));
    let is_same = wanted.primary == call.state.config.replication.primary && !is_stopped;
    match &wanted.primary {
        None if is_same => return call.ok(),
        None => log::info!("Becoming a primary, as {} asks", call.client()),
        Some(_) if is_same => {
            call.reply.simple("OK Already connected to specified master");
            return Ok(());
        }
        Some(primary) => log::info!("Becoming a replica of {primary}, as {} asks", call.client()),
    }
    call.state.follow(wanted.primary);
    call.ok()
}

fn role(call: &mut Call, _: Args) -> Result {
    let offset = call.state.pass_on_effects() as i64;
    let (replication, reply) = (&call.state.replication, &mut call.reply);
    let Some(primary) = &call.state.config.replication.primary else {
        reply.array(3);
        reply.field("master").integer(offset);
        reply.array(replication.online().count());
        for replica in replication.online() {
            reply.array(3);
            reply.field(&replica.host).bulk_number(replica.port);
            reply.bulk_number(replica.acknowledged);
        }
        return Ok(());
    };
    reply.array(5);
    reply.field("slave").field(&primary.host).integer(primary.port.into());
    let (state, offset) = match replication.link.state {
        LinkState::Down | LinkState::Stopped(_) => ("connect", -1),
        LinkState::Greeting => ("handshake", -1),
        LinkState::Copying => ("sync", -1),
        LinkState::Up => ("connected", offset),
    };
    reply.field(state).integer(offset);
    Ok(())
}

fn own_record<'a>(call: &'a mut Call) -> &'a mut Replica {
    let host = match call.client().peer {
        Peer::Tcp { remote, .. } => remote.ip().to_canonical().to_string(),
        _ => "localhost".into(),
    };
    call.state.replication.replicas.entry(call.id).or_insert(Replica { host, ..Replica::default() })
}

fn replconf(call: &mut Call, args: Args) -> Result {
    let (pairs, []) = args[1..].as_chunks() else { return Err(Error::SYNTAX) };
    for &[option, value] in pairs {
        match &*upper(option) {
            b"ACK" => return acknowledge(call, value, args.get(4)),
            b"GETACK" => return Ok(()),
            b"LISTENING-PORT" => {
                own_record(call).port =
                    integer(value)?.try_into().map_err(|_| Error::NOT_AN_INTEGER)?
            }
            b"IP-ADDRESS" => {
                own_record(call).host = parse_host(value).map_err(|why| format!("ERR {why}"))?
            }
            b"CAPA" if is(value, "eof") => own_record(call).takes_mark = true,
            b"CAPA" if is(value, "psync2") => own_record(call).takes_new_name = true,
            b"RDB-ONLY" => own_record(call).wants_snapshot_only = integer(value)? != 0,
            b"CAPA" | b"VERSION" | b"RDB-NO-COMPRESS" | b"RDB-NO-CHECKSUM" => {}
            _ => return Err(format!("ERR Unrecognized REPLCONF option: {}", shown(option)).into()),
        }
    }
    call.ok()
}

/// It has no reply.
fn acknowledge(call: &mut Call, offset: &[u8], synced: Option<&&[u8]>) -> Result {
    let (now, state) = (call.state.clock.uptime(), &mut *call.state);
    let Some(replica) = state.replication.replicas.get_mut(&call.id) else { return Ok(()) };
    replica.heard_at = now;
    replica.acknowledged = replica.acknowledged.max(parse_digits(offset).unwrap_or(0));
    replica.synced = synced.and_then(|offset| parse_digits(offset));
    if let Stage::Loading(changes) = &mut replica.stage {
        state.clients.send_replies(call.id, std::mem::take(changes), 0);
        replica.stage = Stage::Online;
    }
    for id in std::mem::take(&mut state.replication.waiting) {
        state.waiters.set_retry(id, Some(now));
    }
    Ok(())
}

/// The answer comes before the loop next sleeps, when no step is half done.
fn sync(call: &mut Call, args: Args) -> Result {
    if call.client().role != Role::Ordinary {
        return Ok(());
    }
    if call.state.is_cut_off() {
        return Err("NOMASTERLINK Can't SYNC while not connected with my master".into());
    }
    let known = match args {
        [_] => None,
        [_, id, next] => Some((id.to_vec(), (integer(next)? as u64).wrapping_sub(1))),
        _ => return Err("ERR aeddy does not take part in FAILOVER".into()),
    };
    let heard_at = call.state.clock.uptime();
    let replica = own_record(call);
    (replica.is_silent, replica.heard_at) = (known.is_none(), heard_at);
    replica.stage = Stage::Asking(known);
    (call.client().role, call.client().reply_mode) = (Role::Replica, ReplyMode::Off);
    Ok(())
}

pub fn wait(call: &mut Call, args: Args) -> Result {
    if call.state.is_replica() {
        return Err("ERR WAIT cannot be used with replica instances.".into());
    }
    let (wanted, deadline) = (clamped(integer(args[1])?), call.parse_deadline(args[2])?);
    let count = count_replicas(call, wanted, |replica| Some(replica.acknowledged));
    if count >= wanted || call.patience == Patience::None {
        return call.count(count);
    }
    call.wait(None, || Wait::new(args, &[], Awaited::default(), deadline));
    Ok(())
}

/// How many replicas have `reached` all that was written before the wait began. If they are too few,
/// they are asked, and the request is tried again when one answers.
pub fn count_replicas(
    call: &mut Call,
    wanted: usize,
    reached: fn(&Replica) -> Option<u64>,
) -> usize {
    let is_first_try = !call.client().is_blocked;
    if is_first_try {
        call.state.pass_on_effects();
        // A transaction's own effects are not in the history yet, so nobody has them.
        let is_mid_step = call.state.journal.is_mid_step();
        call.client().awaited_offset =
            call.state.replication.history.offset + u64::from(is_mid_step);
    }
    let (offset, replication) = (call.client().awaited_offset, &mut call.state.replication);
    let count = replication.online().filter(|replica| reached(replica) >= Some(offset)).count();
    if count < wanted && call.patience != Patience::None {
        replication.wants_acknowledgements |= is_first_try;
        replication.waiting.insert(call.id);
    }
    count
}
