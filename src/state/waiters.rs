//! Blocked clients: which keys they wait for, in what order, and until when.

use super::{ClientId, CommandId, DbIndex, Value};
use crate::collection::{Dict, HashMap, Text};
use crate::resp::{Args, OwnedArgs};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound;
use std::rc::Rc;
use std::time::Duration;

/// What a waiter wants from its keys. Those who want the same stand in one line.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    /// A stream's entries, which every reader gets.
    #[default]
    Entries,
    /// Idle entries or new ones, through some group.
    Claims,
    /// The new entries of this group.
    Deliveries(Rc<[u8]>),
    ListElements,
    SortedMembers,
}

impl Awaited {
    /// Whether the line competes for the same things, so that if one finds nothing, so will the rest.
    pub fn is_contested(&self) -> bool {
        !matches!(self, Self::Entries | Self::Claims)
    }

    /// A group's readers fail when their stream is gone. Others wait for the key to come back.
    pub fn needs_key(&self) -> bool {
        matches!(self, Self::Claims | Self::Deliveries(_))
    }

    /// Whether a key that holds this is a reason to try again.
    pub fn is_woken_by(&self, value: Option<&Value>) -> bool {
        match self {
            Self::Entries => matches!(value, Some(Value::Stream(_))),
            Self::Claims | Self::Deliveries(_) => true,
            Self::ListElements => matches!(value, Some(Value::List(_))),
            Self::SortedMembers => matches!(value, Some(Value::SortedSet(_))),
        }
    }
}

/// A waiter's line, and its ticket.
pub type Place = (Awaited, u64);

/// What a command that found nothing wants to wait for.
pub struct Wait {
    /// The request to try again, with anything like `$` replaced by what it meant at the time.
    pub request: OwnedArgs,
    pub keys: Vec<Text>,
    pub line: Awaited,
    /// The group and the consumer, if it reads as one.
    pub reader: Option<[Text; 2]>,
    /// The uptime at which to give up.
    pub deadline: Option<Duration>,
}

impl Wait {
    pub fn new(request: Args, keys: Args, line: Awaited, deadline: Option<Duration>) -> Self {
        let keys = keys.iter().map(|key| Text::new(key)).collect();
        Self { request: OwnedArgs::new(request), keys, line, reader: None, deadline }
    }
}

pub struct Waiter {
    pub wait: Wait,
    pub db: DbIndex,
    pub command: CommandId,
    /// CLIENT REPLY had silenced the request.
    pub is_muted: bool,
    ticket: u64,
    /// The uptime at which to try again, even if no key has changed.
    retry_at: Option<Duration>,
}

impl Waiter {
    fn alarm(&self) -> Option<Duration> {
        self.wait.deadline.into_iter().chain(self.retry_at).min()
    }
}

#[derive(Clone, Default)]
struct Queue {
    places: BTreeMap<Place, ClientId>,
    is_signalled: bool,
    /// The uptime at which it will be signalled, whether or not the key has changed.
    signal_at: Option<Duration>,
}

pub struct Waiters {
    by_client: HashMap<ClientId, Rc<Waiter>>,
    by_database: Vec<Dict<Queue>>,
    alarms: BTreeSet<(Duration, ClientId)>,
    key_alarms: BTreeSet<(Duration, DbIndex, Text)>,
    signalled: VecDeque<(DbIndex, Text)>,
    tickets: u64,
}

impl Waiters {
    pub(super) fn new(databases: usize) -> Self {
        Self {
            by_client: HashMap::default(),
            by_database: (0..databases).map(|_| Dict::default()).collect(),
            alarms: BTreeSet::new(),
            key_alarms: BTreeSet::new(),
            signalled: VecDeque::new(),
            tickets: 0,
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Waiter> {
        self.by_client.values().map(Rc::as_ref)
    }

    /// Shared, so that its request can run while it keeps its place.
    pub fn get(&self, client: ClientId) -> Option<Rc<Waiter>> {
        self.by_client.get(&client).cloned()
    }

    pub fn key_count(&self) -> usize {
        self.by_database.iter().map(Dict::len).sum()
    }

    pub(super) fn keys(&self, db: DbIndex) -> impl Iterator<Item = &[u8]> {
        self.by_database[db.number()].iter().map(|(key, _)| key)
    }

    pub fn add(
        &mut self,
        client: ClientId,
        db: DbIndex,
        command: CommandId,
        is_muted: bool,
        wait: Wait,
    ) {
        self.tickets += 1;
        for key in &wait.keys {
            let queue = self.by_database[db.number()].get_or_insert_with(key, Queue::default);
            queue.places.insert((wait.line.clone(), self.tickets), client);
        }
        let waiter = Waiter { wait, db, command, is_muted, ticket: self.tickets, retry_at: None };
        self.alarms.extend(waiter.alarm().map(|alarm| (alarm, client)));
        self.by_client.insert(client, Rc::new(waiter));
    }

    /// In a line that competes, the try goes to whoever is first by then.
    pub fn set_retry(&mut self, client: ClientId, retry_at: Option<Duration>) {
        if let Some(waiter) = self.get(client).filter(|waiter| waiter.wait.line.is_contested()) {
            let keys = retry_at
                .into_iter()
                .flat_map(|at| waiter.wait.keys.iter().map(move |key| (key, at)));
            return keys.for_each(|(key, at)| self.signal_later(waiter.db, key, at));
        }
        let Some(waiter) = self.by_client.get_mut(&client).and_then(Rc::get_mut) else { return };
        if let Some(alarm) = waiter.alarm() {
            self.alarms.remove(&(alarm, client));
        }
        waiter.retry_at = retry_at;
        self.alarms.extend(waiter.alarm().map(|alarm| (alarm, client)));
    }

    pub fn remove(&mut self, client: ClientId) -> Option<Rc<Waiter>> {
        let waiter = self.by_client.remove(&client)?;
        if let Some(alarm) = waiter.alarm() {
            self.alarms.remove(&(alarm, client));
        }
        let (queues, place) =
            (&mut self.by_database[waiter.db.number()], (waiter.wait.line.clone(), waiter.ticket));
        for key in &waiter.wait.keys {
            if queues.get_mut(key).is_some_and(|queue| {
                queue.places.remove(&place).is_some() && queue.places.is_empty()
            }) {
                let at = queues.remove(key).and_then(|queue| queue.signal_at);
                at.map(|at| self.key_alarms.remove(&(at, waiter.db, key.clone())));
            }
        }
        Some(waiter)
    }

    /// Notes that `key` may have something for its waiters, who are served once the command is over.
    #[inline(always)]
    pub fn signal(&mut self, db: DbIndex, key: &[u8]) {
        if !self.by_client.is_empty() {
            self.signal_awaited(db, key);
        }
    }

    #[inline(never)]
    fn signal_awaited(&mut self, db: DbIndex, key: &[u8]) {
        if let Some(queue) = self.by_database[db.number()].get_mut(key)
            && !std::mem::replace(&mut queue.is_signalled, true)
        {
            self.signalled.push_back((db, Text::new(key)));
        }
    }

    /// Has `key` signalled at an uptime or sooner, if it still has waiters then.
    fn signal_later(&mut self, db: DbIndex, key: &Text, at: Duration) {
        let queue = self.by_database[db.number()].get_mut(key);
        if let Some(queue) = queue.filter(|queue| queue.signal_at.is_none_or(|set| at < set)) {
            queue
                .signal_at
                .replace(at)
                .map(|later| self.key_alarms.remove(&(later, db, key.clone())));
            self.key_alarms.insert((at, db, key.clone()));
        }
    }

    pub fn next_key_alarm(&self) -> Option<Duration> {
        self.key_alarms.first().map(|&(at, ..)| at)
    }

    /// Signals up to `max` of the keys whose time has come.
    pub fn ring_key_alarms(&mut self, uptime: Duration, max: usize) {
        for _ in 0..max {
            let due = self.next_key_alarm().filter(|&at| at <= uptime);
            let Some((_, db, key)) = due.and_then(|_| self.key_alarms.pop_first()) else { break };
            self.by_database[db.number()]
                .get_mut(&key)
                .into_iter()
                .for_each(|queue| queue.signal_at = None);
            self.signal(db, &key);
        }
    }

    pub fn for_key(&self, db: DbIndex, key: &[u8]) -> impl Iterator<Item = &Waiter> {
        let clients = self.by_database[db.number()]
            .get(key)
            .into_iter()
            .flat_map(|queue| queue.places.values());
        clients.filter_map(|client| self.by_client.get(client)).map(Rc::as_ref)
    }

    #[inline]
    pub fn has_signals(&self) -> bool {
        !self.signalled.is_empty()
    }

    pub fn take_signal(&mut self) -> Option<(DbIndex, Text)> {
        let (db, key) = self.signalled.pop_front()?;
        if let Some(queue) = self.by_database[db.number()].get_mut(&key) {
            queue.is_signalled = false;
        }
        Some((db, key))
    }

    /// The first waiter for `key` whose place comes after `place`.
    pub fn next_after(&self, db: DbIndex, key: &[u8], place: &Place) -> Option<(Place, ClientId)> {
        let places = &self.by_database[db.number()].get(key)?.places;
        let (place, client) = places.range((Bound::Excluded(place), Bound::Unbounded)).next()?;
        Some((place.clone(), *client))
    }

    /// The waiter that next times out or wants another try, and the uptime at which it does.
    pub fn next_alarm(&self) -> Option<(Duration, ClientId)> {
        self.alarms.first().copied()
    }
}
