//! CLIENT: naming, listing and ending connections.

use super::Flag::*;
use super::blocking::{Patience, Wake, wake};
use super::error::shown;
use super::parse::{integer, integer_or, is, positive_or, upper};
use super::spec::ADMIN;
use super::{Call, Error, Family, Flag, Result, Spec};
use crate::collection::IndexSet;
use crate::config::ClientClass;
use crate::pubsub::Kind;
use crate::resp::{Args, quote};
use crate::state::{Client, ClientId, Closing, Pause, Paused, Peer, ReplyMode, Role, State};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

const OWN: &[Flag] = &[NoScript, Loading, Stale];

pub static FAMILY: Family = Family {
    group: "connection",
    categories: &["connection"],
    commands: &[Spec::container(
        "client",
        "Names, lists and ends connections.",
        &[
            Spec::new("client|id", 2, id, OWN).docs("", "This connection's number."),
            Spec::new("client|setname", 3, setname, OWN).docs("name", "Names this connection."),
            Spec::new("client|getname", 2, getname, OWN).docs("", "This connection's name."),
            Spec::new("client|setinfo", 4, setinfo, OWN)
                .docs("<LIB-NAME name|LIB-VER version>", "Says which library this connection comes from."),
            Spec::new("client|info", 2, info, OWN).docs("", "Describes this connection."),
            Spec::new("client|list", -2, list, ADMIN)
                .docs("[TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [ID client-id...]", "Describes connections, one a line."),
            Spec::new("client|kill", -3, kill, ADMIN).docs(
                "<ip:port|<ID client-id|TYPE type|USER username|ADDR ip:port|LADDR ip:port|SKIPME <YES|NO>|MAXAGE seconds>...>",
                "Closes the connections that match every filter.",
            ),
            Spec::new("client|reply", 3, reply, OWN).docs("<ON|OFF|SKIP>", "Silences all replies, or the next one."),
            Spec::new("client|unblock", -3, unblock, ADMIN)
                .docs("client-id [TIMEOUT|ERROR]", "Ends another connection's wait."),
            Spec::new("client|pause", -3, pause, ADMIN)
                .docs("milliseconds [WRITE|ALL]", "Puts off all requests for a while, or those that may write."),
            Spec::new("client|unpause", 2, unpause, ADMIN).docs("", "Ends a pause."),
            Spec::new("client|no-evict", 3, no_evict, ADMIN)
                .docs("<ON|OFF>", "Succeeds, since no client is ever evicted."),
            Spec::new("client|no-touch", 3, no_evict, OWN)
                .docs("<ON|OFF>", "Succeeds, since no key is ever evicted."),
            Spec::help("client|help"),
        ],
    )],
};

/// Names appear in CLIENT LIST and the log, where a blank or a line break would forge a field.
pub fn parse_name(word: &[u8], what: &str) -> Result<Box<str>> {
    if !word.iter().all(u8::is_ascii_graphic) {
        return Err(
            format!("ERR {what} cannot contain spaces, newlines or special characters.").into()
        );
    }
    Ok(shown(word).into())
}

fn id(call: &mut Call, _: Args) -> Result {
    call.reply.integer(call.state.clients[call.id].number as i64);
    Ok(())
}

fn setname(call: &mut Call, args: Args) -> Result {
    call.client().name = parse_name(args[2], "Client names")?;
    call.ok()
}

fn getname(call: &mut Call, _: Args) -> Result {
    call.reply
        .bulk_or_null(Some(&*call.state.clients[call.id].name).filter(|name| !name.is_empty()));
    Ok(())
}

fn setinfo(call: &mut Call, args: Args) -> Result {
    let (client, attribute) = (call.client(), shown(args[2]));
    let field = match &*upper(args[2]) {
        b"LIB-NAME" => &mut client.lib_name,
        b"LIB-VER" => &mut client.lib_version,
        _ => return Err(format!("ERR Unrecognized option '{attribute}'").into()),
    };
    *field = parse_name(args[3], &attribute)?;
    call.ok()
}

fn reply(call: &mut Call, args: Args) -> Result {
    if call.client().role == Role::Replica {
        return Ok(());
    }
    let was_off = call.client().reply_mode == ReplyMode::Off;
    let mode = match &*upper(args[2]) {
        b"ON" => ReplyMode::On,
        b"SKIP" if !was_off => ReplyMode::SkipNext,
        b"OFF" | b"SKIP" => ReplyMode::Off,
        _ => return Err(Error::SYNTAX),
    };
    call.client().reply_mode = mode;
    // EXEC has promised an element for each command, so there the change starts afterwards.
    if call.patience != Patience::None {
        call.is_muted = mode != ReplyMode::On;
    }
    call.ok()
}

fn info(call: &mut Call, _: Args) -> Result {
    call.reply.verbatim(&describe(call, &call.state.clients[call.id]));
    Ok(())
}

fn list(call: &mut Call, args: Args) -> Result {
    let clients = &call.state.clients;
    let ids = match &args[2..] {
        [] => Filter::default().select(call.state),
        [option, name] if is(option, "TYPE") => {
            Filter { class: Some(parse_class(name)?), ..Filter::default() }.select(call.state)
        }
        [option, numbers @ ..] if is(option, "ID") && !numbers.is_empty() => {
            let find =
                |word: &&[u8]| Ok(clients.find(integer_or(word, "ERR Invalid client ID")? as u64));
            let found = numbers.iter().filter_map(|word| find(word).transpose());
            found.collect::<Result<IndexSet<_>>>()?.into_iter().collect()
        }
        _ => return Err(Error::SYNTAX),
    };
    call.reply
        .verbatim(&ids.into_iter().map(|id| describe(call, &clients[id])).collect::<String>());
    Ok(())
}

fn kill(call: &mut Call, args: Args) -> Result {
    let filter = match args {
        [_, _, address] => Filter { remote: Some(address), ..Filter::default() },
        _ => Filter::parse(&args[2..], call)?,
    };
    let victims = filter.select(call.state);
    for &id in &victims {
        call.state.close_client(id, if id == call.id { Closing::AfterReply } else { Closing::Now });
    }
    match (args.len(), victims.len()) {
        (3, 0) => Err("ERR No such client".into()),
        (3, _) => call.ok(),
        (_, count) => call.count(count),
    }
}

fn unblock(call: &mut Call, args: Args) -> Result {
    let reason = match &args[3..] {
        [] => Wake::Timeout,
        [reason] if is(reason, "TIMEOUT") => Wake::Timeout,
        [reason] if is(reason, "ERROR") => {
            Wake::Fail("UNBLOCKED client unblocked via CLIENT UNBLOCK".into())
        }
        [_] => return Err("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR".into()),
        _ => return Err(Error::subcommand_syntax(args)),
    };
    let blocked = call
        .state
        .clients
        .find(integer(args[2])? as u64)
        .filter(|&id| call.state.clients[id].is_blocked);
    let woken = blocked.is_some_and(|id| wake(call.state, call.table, id, reason));
    call.count(woken)
}

fn pause(call: &mut Call, args: Args) -> Result {
    let of = match &args[3..] {
        [] => Paused::All,
        [mode] if is(mode, "ALL") => Paused::All,
        [mode] if is(mode, "WRITE") => Paused::Writes,
        [_] => return Err("ERR CLIENT PAUSE mode must be WRITE or ALL".into()),
        _ => return Err(Error::subcommand_syntax(args)),
    };
    if let Some(until) = call.parse_deadline(args[2])? {
        call.state.pause(Pause { of, until });
    }
    call.ok()
}

fn unpause(call: &mut Call, _: Args) -> Result {
    call.state.unpause();
    call.ok()
}

fn no_evict(call: &mut Call, args: Args) -> Result {
    if is(args[2], "ON") || is(args[2], "OFF") { call.ok() } else { Err(Error::SYNTAX) }
}

/// `None` is the class `master`.
fn parse_class(name: &[u8]) -> Result<Option<ClientClass>> {
    match ClientClass::parse(name) {
        None if !is(name, "master") => {
            Err(format!("ERR Unknown client type '{}'", shown(name)).into())
        }
        class => Ok(class),
    }
}

#[derive(Default)]
struct Filter<'a> {
    number: Option<u64>,
    class: Option<Option<ClientClass>>,
    remote: Option<&'a [u8]>,
    local: Option<&'a [u8]>,
    user: Option<&'a [u8]>,
    min_age: Duration,
    except: Option<ClientId>,
}

impl<'a> Filter<'a> {
    fn parse(words: Args<'a>, call: &Call) -> Result<Self> {
        let caller = call.id;
        let mut filter = Self { except: Some(caller), ..Self::default() };
        for pair in words.chunks(2) {
            let &[name, value] = pair else { return Err(Error::SYNTAX) };
            match &*upper(name) {
                b"ID" => {
                    filter.number =
                        Some(positive_or(value, "ERR client-id should be greater than 0")? as u64)
                }
                b"TYPE" => filter.class = Some(parse_class(value)?),
                b"ADDR" => filter.remote = Some(value),
                b"LADDR" => filter.local = Some(value),
                b"USER" if call.state.users.get(value).is_some() => filter.user = Some(value),
                b"USER" => return Err(format!("ERR No such user '{}'", shown(value)).into()),
                b"SKIPME" if is(value, "YES") || is(value, "NO") => {
                    filter.except = is(value, "YES").then_some(caller)
                }
                b"MAXAGE" => {
                    integer_or(value, "ERR maxage is not an integer or out of range")?;
                    filter.min_age = Duration::from_secs(positive_or(
                        value,
                        "ERR maxage should be greater than 0",
                    )? as u64);
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(filter)
    }

    fn select(&self, state: &State) -> Vec<ClientId> {
        let candidates = state.clients.starting_at(self.number.unwrap_or(0));
        let candidates = candidates
            .take_while(|(_, client)| self.number.is_none_or(|number| number == client.number));
        let matching = candidates.filter(|&(id, client)| {
            self.except != Some(id)
                && client.closing() != Some(Closing::Now)
                && self.class.is_none_or(|class| class == client.listed_class())
                && self.user.is_none_or(|user| client.user.as_deref() == Some(user))
                && self
                    .remote
                    .is_none_or(|address| address == addresses(state, client).0.as_bytes())
                && self.local.is_none_or(|address| address == addresses(state, client).1.as_bytes())
                && state.clock.uptime() - client.connected_at >= self.min_age
        });
        matching.map(|(id, _)| id).collect()
    }
}

/// The client's end, the server's end, and the descriptor.
pub fn addresses(state: &State, client: &Client) -> (String, String, i32) {
    match client.peer {
        Peer::Tcp { remote, local, fd } => (remote.to_string(), local.to_string(), fd),
        Peer::Unix { fd } => {
            let path = format!("{}:0", quote(state.config.unixsocket.as_os_str().as_bytes()));
            (path.clone(), path, fd)
        }
        Peer::Embedded | Peer::Local => ("local:0".into(), "local:0".into(), -1),
    }
}

pub fn describe(call: &Call, client: &Client) -> String {
    let Client {
        number,
        name,
        lib_name,
        lib_version,
        input,
        output,
        input_bytes,
        output_bytes,
        commands,
        ..
    } = client;
    let (addr, laddr, fd) = addresses(call.state, client);
    let [age, idle] = [client.connected_at, client.active_at]
        .map(|then| (call.state.clock.uptime() - then).as_secs());
    let [sub, psub, ssub] =
        [Kind::Channel, Kind::Pattern, Kind::Shard].map(|kind| client.subscriptions.count(kind));
    let (multi, multi_bytes) = client
        .transaction
        .as_ref()
        .map_or((-1, 0), |multi| (multi.queued.len() as i64, multi.bytes));
    let user = client.user.as_deref().map_or("(superuser)".into(), quote);
    let command = client.last_command.map_or("NULL", |id| call.table[id].spec.name);
    format!(
        "id={number} addr={addr} laddr={laddr} fd={fd} name={name} age={age} idle={idle} flags={} db={} \
         sub={sub} psub={psub} ssub={ssub} multi={multi} watch={} qbuf={} qbuf-free={} argv-mem=0 \
         multi-mem={multi_bytes} rbs=0 rbp=0 obl=0 oll={} omem={} tot-mem={} events={} cmd={command} \
         user={user} redir=-1 resp={} lib-name={lib_name} lib-ver={lib_version} io-thread=0 \
         tot-net-in={input_bytes} tot-net-out={output_bytes} tot-cmds={commands}\n",
        flags(client),
        client.db.number(),
        client.watched.len(),
        input.len(),
        input.capacity() - input.len(),
        output.segment_count(),
        client.owed_bytes(),
        size_of::<Client>() + client.query_bytes() + client.owed_bytes(),
        if output.is_stalled() { "rw" } else { "r" },
        client.protocol as u8,
    )
}

fn flags(client: &Client) -> String {
    let flags = [
        ('O', client.role == Role::Monitor),
        ('S', client.role == Role::Replica),
        ('M', client.role == Role::Primary),
        ('P', !client.subscriptions.is_empty()),
        ('x', client.transaction.is_some()),
        ('b', client.is_blocked || client.is_put_off),
        ('d', client.watched_key_changed),
        ('c', client.closing() == Some(Closing::AfterReply)),
        ('U', matches!(client.peer, Peer::Unix { .. })),
    ];
    let letters: String =
        flags.into_iter().filter(|&(_, is_set)| is_set).map(|(letter, _)| letter).collect();
    if letters.is_empty() { "N".into() } else { letters }
}
