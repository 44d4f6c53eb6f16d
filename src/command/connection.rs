//! Opening, testing and ending a connection.

use super::Flag::*;
use super::client::parse_name;
use super::error::shown;
use super::parse::{database, int32, integer_or, upper};
use super::{Call, Error, Family, Flag, Result, Spec};
use crate::REDIS_VERSION;
use crate::acl::DEFAULT;
use crate::resp::{Args, Protocol};
use crate::state::{Closing, DbIndex, ReplyMode, Role};

const GREETING: &[Flag] = &[NoScript, Loading, Stale, Fast, NoAuth, AllowBusy];
const ESCAPE: &[Flag] =
    &[NoScript, Loading, Stale, Fast, NoAuth, AllowBusy, Unqueued, WhileSubscribed];

pub static FAMILY: Family = Family {
    group: "connection",
    categories: &["connection"],
    commands: &[
        Spec::new("ping", -1, ping, &[Fast, WhileSubscribed])
            .docs("[message]", "Answers PONG, or the message."),
        Spec::new("echo", 2, echo, &[Loading, Stale, Fast])
            .docs("message", "Answers with the message."),
        Spec::new("hello", -1, hello, GREETING).docs(
            "[protover [AUTH username password] [SETNAME clientname]]",
            "Chooses RESP2 or RESP3, and describes the server.",
        ),
        Spec::new("auth", -2, auth, GREETING)
            .docs("[username] password", "Logs in, as the user default unless one is named."),
        Spec::new("select", 2, select, &[Loading, Stale, Fast])
            .docs("database", "Switches to another database."),
        Spec::new("reset", 1, reset, ESCAPE).docs("", "Makes the connection as it was when new."),
        Spec::new("quit", -1, quit, ESCAPE)
            .docs("", "Closes the connection once its replies are sent."),
    ],
};

fn ping(call: &mut Call, args: Args) -> Result {
    // A subscribed RESP2 client expects everything in the shape of a message.
    let is_subscribed = !call.client().subscriptions.is_empty() && !call.reply.is_resp3();
    match args {
        [_, _, _, ..] => return Err(Error::arity("ping")),
        _ if is_subscribed => {
            call.reply.bulks(&[b"pong", args.get(1).copied().unwrap_or_default()])
        }
        [_, message] => call.reply.bulk(message),
        _ => call.reply.raw(b"+PONG\r\n"),
    }
    Ok(())
}

fn echo(call: &mut Call, args: Args) -> Result {
    call.reply.bulk(args[1]);
    Ok(())
}

fn hello(call: &mut Call, args: Args) -> Result {
    let version = args
        .get(1)
        .map(|word| integer_or(word, "ERR Protocol version is not an integer or out of range"));
    let protocol = match version.transpose()? {
        None => call.reply.protocol,
        Some(2) => Protocol::Resp2,
        Some(3) => Protocol::Resp3,
        Some(_) => return Err("NOPROTO unsupported protocol version".into()),
    };
    let (mut user, mut name, mut options) = (None, None, args.get(2..).unwrap_or_default());
    while let [option, rest @ ..] = options {
        options = match (&*upper(option), rest) {
            (b"AUTH", [username, password, rest @ ..]) => {
                user = Some((username, password));
                rest
            }
            (b"SETNAME", [word, rest @ ..]) => {
                name = Some(parse_name(word, "Client names")?);
                rest
            }
            _ => return Err(format!("ERR Syntax error in HELLO option '{}'", shown(option)).into()),
        };
    }
    user.map(|(user, password)| call.log_in(user, password, args[0])).transpose()?;
    if !call.client().is_logged_in {
        return Err("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> \
                    AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol \
                    version at the same time".into());
    }
    if let Some(name) = name {
        call.client().name = name;
    }
    set_protocol(call, protocol);

    let (number, reply) = (call.client().number, &mut call.reply);
    reply.map(7);
    reply.field("server").bulk("redis");
    reply.field("version").bulk(REDIS_VERSION);
    reply.field("proto").integer(protocol as i64);
    reply.field("id").integer(number as i64);
    reply.field("mode").bulk("standalone");
    reply.field("role").bulk(if call.state.is_replica() { "replica" } else { "master" });
    reply.field("modules").array(0);
    Ok(())
}

fn set_protocol(call: &mut Call, protocol: Protocol) {
    call.client().protocol = protocol;
    call.reply.protocol = protocol;
}

fn auth(call: &mut Call, args: Args) -> Result {
    let needs_none =
        call.state.users.get(DEFAULT).is_some_and(|(_, user)| user.takes_any_password());
    match args {
        [_, _] if needs_none => {
            Err("ERR AUTH <password> called without any password configured for the default user. \
                               Are you sure your configuration is correct?"
                .into())
        }
        [name, password] => call.log_in(DEFAULT, password, name).and_then(|()| call.ok()),
        [name, user, password] => call.log_in(user, password, name).and_then(|()| call.ok()),
        _ => Err(Error::SYNTAX),
    }
}

fn select(call: &mut Call, args: Args) -> Result {
    set_database(call, database(&call.state.keyspace, int32(args[1])?)?);
    call.ok()
}

fn set_database(call: &mut Call, db: DbIndex) {
    call.client().db = db;
    call.db = db;
}

fn reset(call: &mut Call, _: Args) -> Result {
    if call.client().role == Role::Replica {
        return Err("ERR can only reset normal client connections".into());
    }
    call.state.reset_client(call.id);
    if call.client().user.is_some() {
        call.state.set_user(call.id, DEFAULT.into(), call.state.users.are_open());
    }
    set_protocol(call, Protocol::Resp2);
    set_database(call, DbIndex::default());
    let client = call.client();
    client.name = Box::default();
    let was_off = std::mem::take(&mut client.reply_mode) == ReplyMode::Off;
    call.is_muted &= !was_off;
    call.reply.simple("RESET");
    Ok(())
}

fn quit(call: &mut Call, _: Args) -> Result {
    call.state.close_client(call.id, Closing::AfterReply);
    call.ok()
}
