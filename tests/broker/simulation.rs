//! The engine in virtual time, turned by hand as the server's loop would turn it.

use crate::disk::SimulatedDisk;
use crate::support::value::{Value, encode, words};
use aeddy::testing::{ClientId, Clock, Engine, Flushed, Helpers, Peer, open};
use aeddy::{Config, DataError};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

/// The date at which virtual time starts.
pub const START_MS: u64 = 1_800_000_000_000;

/// Clients are named by the test, and connect when they are first mentioned.
pub struct Simulation {
    pub engine: Engine,
    clients: HashMap<String, Connection>,
    next_cron: Duration,
}

struct Connection {
    /// `None` once it has been closed.
    id: Option<ClientId>,
    received: VecDeque<Value>,
    is_reading: bool,
}

impl Simulation {
    /// `directives` are as in a configuration file.
    pub fn new(directives: &str) -> Self {
        Self::with_clock(directives, Clock::starting_at(START_MS))
    }

    pub fn with_clock(directives: &str, clock: Clock) -> Self {
        let mut config = Config::default();
        config.read_text(directives).unwrap();
        let mut engine = Engine::new(config, clock, 0);
        engine.load_users().unwrap();
        Self { engine, clients: HashMap::new(), next_cron: Duration::ZERO }
    }

    /// With its data on `disk`, and helpers whose jobs run when `is_time` says so.
    pub fn on_disk(
        disk: &SimulatedDisk,
        directives: &str,
        now_ms: u64,
        is_time: impl Fn(&str) -> bool + 'static,
    ) -> Result<Self, DataError> {
        let mut broker =
            Self::with_clock(&format!("dir /\n{directives}"), Clock::starting_at(now_ms));
        open(&mut broker.engine, Arc::new(disk.clone()), Helpers::Stepped(Rc::new(is_time)))?;
        Ok(broker)
    }

    pub fn id(&mut self, name: &str) -> ClientId {
        self.connection(name).id.expect("the client is closed")
    }

    fn connection(&mut self, name: &str) -> &mut Connection {
        self.clients.entry(name.into()).or_insert_with(|| Connection {
            id: Some(self.engine.connect(Peer::Local).unwrap()),
            received: VecDeque::new(),
            is_reading: true,
        })
    }

    pub fn send_bytes(&mut self, name: &str, bytes: &[u8]) {
        let id = self.id(name);
        self.engine.receive(id, bytes, &mut |_| ());
        self.settle();
    }

    pub fn send_words(&mut self, name: &str, words: &[impl AsRef<[u8]>]) {
        let mut request = Vec::new();
        encode(&mut request, words);
        self.send_bytes(name, &request);
    }

    pub fn send(&mut self, name: &str, line: &str) {
        self.send_words(name, &words(line));
    }

    pub fn receive(&mut self, name: &str) -> Option<Value> {
        self.connection(name).received.pop_front()
    }

    pub fn receive_all(&mut self, name: &str) -> Vec<Value> {
        self.connection(name).received.drain(..).collect()
    }

    pub fn call(&mut self, name: &str, line: &str) -> Value {
        self.send(name, line);
        self.await_reply(name).unwrap_or_else(|| panic!("no reply to {line}"))
    }

    /// Gives the helpers turns, in which no time passes, until a reply comes.
    pub fn await_reply(&mut self, name: &str) -> Option<Value> {
        (0..200).find_map(|_| {
            self.receive(name).or_else(|| {
                self.settle();
                None
            })
        })
    }

    /// A request from a client that does nothing special.
    pub fn ask(&mut self, line: &str) -> Value {
        self.call("admin", line)
    }

    /// Runs each line, which must succeed.
    pub fn given(&mut self, lines: &str) {
        for line in lines.lines() {
            let reply = self.ask(line);
            assert!(!reply.is_error(), "{line}: {reply}");
        }
    }

    pub fn info(&mut self, field: &str) -> String {
        self.ask("INFO all").info(field)
    }

    /// While a client is not reading, its socket takes nothing.
    pub fn set_reading(&mut self, name: &str, is_reading: bool) {
        self.connection(name).is_reading = is_reading;
        self.flush(name);
    }

    pub fn close(&mut self, name: &str) {
        if let Some(id) = self.clients.remove(name).and_then(|connection| connection.id) {
            self.engine.disconnect(id);
        }
    }

    pub fn is_closed(&mut self, name: &str) -> bool {
        self.connection(name).id.is_none()
    }

    /// Lets time pass, stopping at each deadline and each cron tick on the way.
    pub fn sleep_ms(&mut self, ms: u64) {
        let end = self.engine.uptime() + Duration::from_millis(ms);
        loop {
            let next = self
                .engine
                .next_deadline()
                .map_or(self.next_cron, |deadline| deadline.min(self.next_cron));
            let step = next.min(end).saturating_sub(self.engine.uptime());
            self.engine.clock().advance(step);
            if next > end {
                return;
            }
            if next == self.next_cron {
                self.next_cron = self.engine.uptime() + self.engine.cron();
            } else {
                self.engine.meet_deadlines();
            }
            self.settle();
        }
    }

    /// What the server does before it sleeps.
    pub fn settle(&mut self) {
        while self.engine.catch_up(&mut |_| ()) {}
        self.engine.persist();
        let mut ids = Vec::new();
        self.engine.take_to_flush(&mut ids);
        let waiting = self
            .clients
            .iter()
            .filter(|(_, connection)| connection.id.is_some_and(|id| ids.contains(&id)));
        for name in waiting.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.flush(&name);
        }
    }

    fn flush(&mut self, name: &str) {
        let connection = self.clients.get_mut(name).unwrap();
        let mut bytes = Vec::new();
        while let Some(id) = connection.id {
            let flushed = match connection.is_reading {
                true => self.engine.flush(id, &mut bytes),
                false => self.engine.flush(id, &mut &mut [][..]),
            };
            match flushed.unwrap() {
                Flushed::Closed => self.engine.disconnect(connection.id.take().unwrap()),
                Flushed::Part if connection.is_reading => {}
                _ => break,
            }
        }
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            connection.received.push_back(Value::read(&mut rest).expect("replies are whole"));
        }
    }
}
