//! What the broker knows about one client.

use super::held::Held;
use super::output::Output;
use super::{CommandId, DbIndex};
use crate::acl::Name;
use crate::config::ClientClass;
use crate::pubsub::Subscriptions;
use crate::resp::{Args, OwnedArgs, Parser, Protocol};
use bytes::BytesMut;
use std::net::SocketAddr;
use std::time::Duration;

/// Names a client for as long as it is connected. It is reused afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub(super) u32);

impl ClientId {
    /// A small number, for whoever keeps something per client in a vector.
    #[inline]
    pub fn slot(self) -> usize {
        self.0 as usize
    }
}

/// Where a client is.
#[derive(Clone, Copy, Debug)]
pub enum Peer {
    /// On a TCP connection.
    Tcp {
        /// The client's end.
        remote: SocketAddr,
        /// The server's end.
        local: SocketAddr,
        /// The socket's descriptor.
        fd: i32,
    },
    /// On the Unix socket.
    Unix {
        /// The socket's descriptor.
        fd: i32,
    },
    /// In a program that embeds the broker.
    Embedded,
    /// Nowhere: it is a journal that is being replayed, or a test.
    Local,
}

/// CLIENT REPLY.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ReplyMode {
    #[default]
    On,
    Off,
    SkipNext,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closing {
    /// Once its output has been sent. It is given no more.
    AfterReply,
    /// At the end of this turn.
    Now,
}

pub struct QueuedCommand {
    pub command: CommandId,
    pub request: OwnedArgs,
}

/// The commands since MULTI.
#[derive(Default)]
pub struct Transaction {
    pub queued: Vec<QueuedCommand>,
    pub bytes: usize,
    /// A command was refused, so EXEC will run none.
    pub is_aborted: bool,
}

impl Transaction {
    /// Returns whether there was room. One that is doomed keeps nothing.
    pub fn queue(&mut self, command: CommandId, args: Args, max_bytes: usize) -> bool {
        if self.is_aborted {
            (self.queued, self.bytes) = Default::default();
            return true;
        }
        let request = OwnedArgs::new(args);
        self.bytes += size_of::<QueuedCommand>() + request.heap_bytes();
        self.queued.push(QueuedCommand { command, request });
        let has_room = self.bytes <= max_bytes;
        if !has_room {
            (self.queued, self.bytes) = Default::default();
        }
        has_room
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    Monitor,
    Replica,
    /// This broker's link to its own primary.
    Primary,
}

pub struct Client {
    /// What CLIENT ID reports. It is never reused.
    pub number: u64,
    pub peer: Peer,
    pub role: Role,
    /// `None` for the broker's own clients, which no rule applies to.
    pub user: Option<Name>,
    /// It gave a password, or came when none was needed.
    pub has_proved_it: bool,
    /// The same, or none is needed just now.
    pub is_logged_in: bool,
    /// It is logged in and may do everything, so that its requests need no check.
    pub is_trusted: bool,
    pub name: Box<str>,
    pub lib_name: Box<str>,
    pub lib_version: Box<str>,
    pub protocol: Protocol,
    pub db: DbIndex,
    pub reply_mode: ReplyMode,
    pub subscriptions: Subscriptions,
    pub transaction: Option<Box<Transaction>>,
    pub watched: Vec<(DbIndex, Box<[u8]>)>,
    pub watched_key_changed: bool,
    pub is_blocked: bool,
    /// How many slow subscribers it is waiting for.
    pub(super) paused_by: u32,
    /// How much of its output was queued by publishers that now wait for it.
    pub(super) excused_bytes: usize,

    /// Bytes that could not be run yet: half a request, or those behind one that blocked.
    pub input: BytesMut,
    pub parser: Parser,
    pub(super) weighed_query_bytes: usize,
    /// Its input may hold whole requests, and it is queued to run them.
    pub is_behind: bool,
    /// Its next request waits for the end of a pause, or until it has taken some of its replies.
    pub is_put_off: bool,
    /// It has sent all that it will, and is closed once that has run.
    pub has_sent_all: bool,
    pub output: Output,
    pub(super) held: Held,
    /// The journal's position after the last of its requests that wrote to it.
    pub wrote_up_to: u64,
    /// How much of the history its WAIT needs replicas to have.
    pub awaited_offset: u64,
    pub(super) awaits_flush: bool,
    pub(super) closing: Option<Closing>,
    /// The uptime at which its output reached the soft limit.
    pub(super) over_soft_limit_since: Option<Duration>,

    /// These two are uptimes.
    pub connected_at: Duration,
    pub active_at: Duration,
    pub last_command: Option<CommandId>,
    pub commands: u64,
    pub input_bytes: u64,
    pub output_bytes: u64,
}

impl Client {
    pub(super) fn new(number: u64, peer: Peer, uptime: Duration) -> Self {
        Self {
            number,
            peer,
            role: Role::Ordinary,
            user: None,
            has_proved_it: true,
            is_logged_in: true,
            is_trusted: true,
            name: Box::default(),
            lib_name: Box::default(),
            lib_version: Box::default(),
            protocol: Protocol::Resp2,
            db: DbIndex::default(),
            reply_mode: ReplyMode::On,
            subscriptions: Subscriptions::default(),
            transaction: None,
            watched: Vec::new(),
            watched_key_changed: false,
            is_blocked: false,
            paused_by: 0,
            excused_bytes: 0,
            input: BytesMut::new(),
            parser: Parser::default(),
            weighed_query_bytes: 0,
            is_behind: false,
            is_put_off: false,
            has_sent_all: false,
            output: Output::default(),
            held: Held::default(),
            wrote_up_to: 0,
            awaited_offset: 0,
            awaits_flush: false,
            closing: None,
            over_soft_limit_since: None,
            connected_at: uptime,
            active_at: uptime,
            last_command: None,
            commands: 0,
            input_bytes: 0,
            output_bytes: 0,
        }
    }

    /// Whose output limits it has. A monitor has a replica's, so that one that stalls is dropped.
    #[inline]
    pub fn class(&self) -> ClientClass {
        match self.role {
            Role::Monitor | Role::Replica => ClientClass::Replica,
            _ if self.subscriptions.is_empty() => ClientClass::Normal,
            _ => ClientClass::PubSub,
        }
    }

    /// `None` is the type `master`.
    pub fn listed_class(&self) -> Option<ClientClass> {
        match self.role {
            Role::Primary => None,
            Role::Monitor => Some(ClientClass::Normal),
            _ => Some(self.class()),
        }
    }

    #[inline]
    pub fn closing(&self) -> Option<Closing> {
        self.closing
    }

    #[inline]
    pub fn can_run(&self) -> bool {
        !self.is_blocked && !self.is_paused() && self.closing.is_none()
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.paused_by > 0
    }

    /// The replies that it is owed, which `client-output-buffer-limit` bounds.
    #[inline]
    pub fn owed_bytes(&self) -> usize {
        self.output.len() + self.held.bytes()
    }

    #[inline]
    pub fn awaits_disk(&self) -> bool {
        self.held.bytes() > 0
    }

    /// How a trace names it.
    pub fn title(&self) -> String {
        let name = if self.name.is_empty() { String::new() } else { format!(" ({})", self.name) };
        format!("client {}{name}", self.number)
    }

    /// The requests that it has sent and that have not run, which `client-query-buffer-limit` bounds.
    pub fn query_bytes(&self) -> usize {
        self.input.len() + self.transaction.as_ref().map_or(0, |transaction| transaction.bytes)
    }
}

/// How the log names a client. A name holds no blanks or line breaks.
impl std::fmt::Display for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "client id={}", self.number)?;
        if let Peer::Tcp { remote, .. } = self.peer {
            write!(f, " addr={remote}")?;
        }
        if self.name.is_empty() { Ok(()) } else { write!(f, " name={}", self.name) }
    }
}
