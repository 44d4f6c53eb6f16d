//! The ways in which a program can reach a server.

use crate::machine::{Contender, cpu_time, follow};
use crate::support::client::Client;
use crate::support::server::{IN_MEMORY, Server, free_port, scratch_dir, wait_until};
use crate::support::tls;
use crate::support::value::{Value, encode, words};
use aeddy::{Broker, Commands, Config};
use std::io::{BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Tcp,
    Resp3,
    Unix,
    Tls,
    /// As a user with rules for keys, channels and commands.
    User,
    /// With `maxmemory` set.
    Capped,
    /// Each pipeline is one transaction.
    Multi,
    /// Each request is one EVALSHA.
    Lua,
    /// The primary's share.
    Replicated,
    /// Direct calls. Redis has none, so it gets its quickest way, the Unix socket.
    Embedded,
}

pub const INTERFACES: [(&str, Interface); 10] = [
    ("TCP", Interface::Tcp),
    ("RESP3", Interface::Resp3),
    ("Unix", Interface::Unix),
    ("TLS", Interface::Tls),
    ("ACL user", Interface::User),
    ("maxmemory", Interface::Capped),
    ("MULTI", Interface::Multi),
    ("Lua", Interface::Lua),
    ("with a replica", Interface::Replicated),
    ("embedded", Interface::Embedded),
];

pub trait Wire: Read + Write {}
impl<T: Read + Write> Wire for T {}

pub enum Session {
    Remote {
        /// Any replica comes second.
        servers: Vec<Server>,
        wire: BufReader<Box<dyn Wire>>,
        is_transaction: bool,
        /// The words in front of each request.
        prefix: Vec<String>,
    },
    /// With the time spent in its calls.
    Direct(Box<Broker>, Duration),
}

impl Session {
    pub fn open(contender: &Contender, interface: Interface) -> Self {
        if interface == Interface::Embedded && contender.name == "aeddy" {
            return Self::Direct(
                Broker::start(Config::in_memory()).unwrap().into(),
                Duration::ZERO,
            );
        }
        let (dir, sockets, tls_port) = (scratch_dir(), tempfile::tempdir().unwrap(), free_port());
        let (path, port) = (sockets.path().join("socket"), tls_port.to_string());
        let mut mode = [IN_MEMORY, &["--unixsocket", path.to_str().unwrap()]].concat();
        mode.extend([
            "--maxclients",
            "11000",
            "--tcp-backlog",
            "4096",
            "--repl-diskless-sync-delay",
            "0",
        ]);
        if interface == Interface::Tls {
            tls::make_certificates(dir.path());
            mode.extend(tls::FILES.into_iter().chain(["--tls-port", &port]));
        }
        let mut servers = vec![contender.start_in(&dir, &mode)];
        let mut client = servers[0].client();
        let mut prefix = Vec::new();
        match interface {
            Interface::Resp3 => assert!(!client.call("HELLO 3").is_error()),
            Interface::Capped => assert_eq!(client.call("CONFIG SET maxmemory 8gb"), "+OK"),
            Interface::User => {
                client.call("ACL SETUSER app on >secret ~k* &c* +@all -@dangerous");
                assert_eq!(client.call("AUTH app secret"), "+OK");
            }
            Interface::Lua => {
                let digest = client.call("SCRIPT LOAD 'return redis.call(unpack(ARGV))'").text();
                prefix = words(&format!("EVALSHA {digest} 0"));
            }
            Interface::Replicated => {
                servers.push(contender.start(IN_MEMORY));
                follow(&servers[1], &servers[0]);
            }
            _ => {}
        }
        let wire: Box<dyn Wire> = match interface {
            Interface::Unix | Interface::Embedded => Box::new(UnixStream::connect(&path).unwrap()),
            Interface::Tls => Box::new(tls::connect(tls_port, dir.path(), Some(dir.path()))),
            _ => Box::new(client.0.into_inner()),
        };
        let wire = BufReader::with_capacity(256 << 10, wire);
        Self::Remote { servers, wire, is_transaction: interface == Interface::Multi, prefix }
    }

    /// Runs requests as one pipeline. None may fail.
    pub fn send(&mut self, requests: &[Vec<String>]) {
        match self {
            Self::Direct(broker, spent) => {
                let start = Instant::now();
                requests.iter().for_each(|request| drop(broker.call(request).unwrap()));
                *spent += start.elapsed();
            }
            Self::Remote { wire, is_transaction, prefix, .. } => {
                let ends = ["MULTI", "EXEC"].map(|name| is_transaction.then(|| words(name)));
                let (all, mut bytes) = (ends[0].iter().chain(requests).chain(&ends[1]), Vec::new());
                all.clone().for_each(|request| {
                    encode(&mut bytes, &prefix.iter().chain(request).collect::<Vec<_>>())
                });
                wire.get_mut().write_all(&bytes).unwrap();
                for _ in all {
                    let reply = Value::read(wire).unwrap();
                    assert!(
                        !reply.is_error() && !reply.items().iter().any(Value::is_error),
                        "{reply}"
                    );
                }
            }
        }
    }

    /// Connects a client for each request, which blocks or subscribes.
    pub fn gather(&self, requests: Vec<Vec<String>>) -> Vec<Client> {
        let Self::Remote { servers, .. } = self else { unreachable!("a crowd needs sockets") };
        let join = |request: &Vec<String>| {
            let mut client = servers[0].client();
            client.send(request);
            client
        };
        let crowd: Vec<_> = requests.iter().map(join).collect();
        wait_until("the crowd waits", || {
            let info = servers[0].ask("INFO clients");
            ["blocked_clients", "pubsub_clients"]
                .iter()
                .any(|field| info.info(field) == crowd.len().to_string())
        });
        crowd
    }

    pub fn cpu_time(&self) -> Duration {
        match self {
            Self::Remote { servers, .. } => cpu_time(&servers[0]),
            Self::Direct(_, spent) => *spent,
        }
    }
}
