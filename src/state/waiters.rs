//! Blocked clients: which keys they wait for, in what order, and until when.

use super::{ClientId, CommandId, DbIndex};
use crate::collection::{Dict, HashMap};
use crate::resp::OwnedArgs;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound;
use std::rc::Rc;
use std::time::Duration;

/// Waiters in one line compete for the same things, as the readers of a group do. Once one of them
/// finds nothing, the rest need not look. Those in no line each get a try.
type Line = Option<Rc<[u8]>>;

/// A waiter's line, and its ticket.
pub type Place = (Line, u64);

/// What a command that found nothing wants to wait for.
pub struct Wait {
    /// The request to try again, with anything like `$` replaced by what it meant at the time.
    pub request: OwnedArgs,
    pub keys: Vec<Box<[u8]>>,
    pub line: Line,
    /// The uptime at which to give up.
    pub deadline: Option<Duration>,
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

#[derive(Default)]
struct Queue {
    places: BTreeMap<Place, ClientId>,
    is_signalled: bool,
}

pub struct Waiters {
    by_client: HashMap<ClientId, Rc<Waiter>>,
    by_database: Vec<Dict<Queue>>,
    alarms: BTreeSet<(Duration, ClientId)>,
    signalled: VecDeque<(DbIndex, Box<[u8]>)>,
    tickets: u64,
}

impl Waiters {
    pub(super) fn new(databases: usize) -> Self {
        Self {
            by_client: HashMap::default(),
            by_database: (0..databases).map(|_| Dict::default()).collect(),
            alarms: BTreeSet::new(),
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

    pub fn set_retry(&mut self, client: ClientId, retry_at: Option<Duration>) {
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
                queues.remove(key);
            }
        }
        Some(waiter)
    }

    /// Notes that `key` may have something for its waiters, who are served once the command is over.
    #[inline]
    pub fn signal(&mut self, db: DbIndex, key: &[u8]) {
        let queues = &mut self.by_database[db.number()];
        if !queues.is_empty()
            && let Some(queue) = queues.get_mut(key)
            && !std::mem::replace(&mut queue.is_signalled, true)
        {
            self.signalled.push_back((db, key.into()));
        }
    }

    #[inline]
    pub fn has_signals(&self) -> bool {
        !self.signalled.is_empty()
    }

    pub fn take_signal(&mut self) -> Option<(DbIndex, Box<[u8]>)> {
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
