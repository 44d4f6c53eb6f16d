//! Everything that commands read and change. One thread owns all of it.

mod access;
mod backpressure;
mod capture;
mod client;
mod clients;
mod clock;
mod database;
mod events;
mod held;
mod history;
mod journal;
mod keyspace;
mod output;
mod pause;
mod publishing;
mod reaper;
mod replication;
mod shutdown;
mod stats;
mod store;
mod timing;
mod value;
mod waiters;
mod watches;

pub use capture::{Captured, Schedules};
pub use client::{Client, ClientId, Closing, Peer, ReplyMode, Role};
pub use clients::{Clients, Flushed};
pub use clock::Clock;
pub use database::Database;
pub use journal::{Journal, NOTE};
pub use keyspace::{DbIndex, Keyspace};
pub use pause::{Pause, Paused};
pub use publishing::{Care, Publisher};
pub use replication::{LinkState, Replica, Stage, random_name};
pub use shutdown::Stop;
pub use stats::{CommandId, Stats, StreamTotals};
pub use store::{Order, Store};
pub use timing::SlowEntry;
pub use value::{Record, Type, Value, WrongType};
pub use waiters::{Awaited, Wait, Waiters};

use crate::acl::{self, Users};
use crate::collection::{IndexSet, Weigh};
use crate::config::{Config, EventClass, GroupPolicy};
use crate::pubsub::PubSub;
use crate::stream::{BlockLimits, Defaults, IdempotencyLimits, Trimmed};
use crate::trace::Tracer;
use backpressure::Backpressure;
use reaper::Reaper;
use std::time::Duration;
use store::Marks;
use watches::Watches;

/// While a script runs, any other request that arrives is being served in the middle of it.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "lua"), expect(dead_code))]
pub struct RunningScript {
    pub client: ClientId,
    pub has_written: bool,
    pub is_killed: bool,
}

/// The parts are separate fields, so that a command can borrow several at once.
pub struct State {
    pub config: Config,
    pub clock: Clock,
    pub random: fastrand::Rng,
    pub keyspace: Keyspace,
    pub clients: Clients,
    pub pubsub: PubSub<ClientId>,
    backpressure: Backpressure,
    pub waiters: Waiters,
    pub watches: Watches,
    pub journal: Journal,
    pub store: Option<Box<dyn Store>>,
    pub marks: Marks,
    /// The journal is being replayed: nothing expires, and effects are taken at their word.
    pub is_replaying: bool,
    pub reaper: Reaper,
    pub stats: Stats,
    /// Present if the loop is being narrated or recorded.
    pub tracer: Option<Box<Tracer>>,
    /// What serverCron found in its last whole pass over the streams.
    pub stream_totals: StreamTotals,
    pub script: Option<RunningScript>,
    #[cfg(feature = "lua")]
    pub interpreter: Option<std::rc::Rc<crate::script::Interpreter>>,
    /// Names this run of the server in INFO.
    pub run_id: String,
    /// Set by SHUTDOWN, for whoever runs the engine to act on.
    pub shutdown_requested: bool,
    stopping: Option<shutdown::Stopping>,
    /// Why the snapshot for a forced stop failed.
    pub unsaved: Option<String>,
    warned_at: Option<Duration>,
    pub timing: timing::Timing,
    pub users: Users,
    pub acl_log: acl::Log,
    pub monitors: IndexSet<ClientId>,
    pub pause: Option<Pause>,
    pub replication: replication::Replication,
}

impl State {
    pub fn new(config: Config, clock: Clock, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut state = Self {
            keyspace: Keyspace::new(config.databases),
            clients: Clients::new(),
            pubsub: PubSub::default(),
            backpressure: Backpressure::default(),
            warned_at: None,
            unsaved: None,
            stopping: None,
            waiters: Waiters::new(config.databases),
            watches: Watches::new(config.databases),
            journal: Journal::default(),
            store: None,
            marks: Marks::default(),
            is_replaying: false,
            reaper: Reaper::default(),
            stats: Stats::default(),
            tracer: None,
            run_id: random_name(&mut random),
            replication: replication::Replication::new(random_name(&mut random)),
            script: None,
            #[cfg(feature = "lua")]
            interpreter: None,
            shutdown_requested: false,
            timing: Default::default(),
            users: Users::new(&config),
            acl_log: acl::Log::default(),
            monitors: IndexSet::default(),
            pause: None,
            stream_totals: StreamTotals::default(),
            config,
            clock,
            random,
        };
        state.follow_config();
        state
    }

    /// Passes the settings on to the parts that keep a copy.
    pub fn follow_config(&mut self) {
        self.clients.limits = self.config.output_limits.clone();
        self.keyspace.events.wanted = self.config.notifications;
        self.follow_thresholds();
    }

    #[inline]
    pub fn stream_defaults(&self) -> Defaults {
        let config = &self.config;
        Defaults {
            blocks: BlockLimits::new(config.stream_node_max_entries, config.stream_node_max_bytes),
            idempotency: IdempotencyLimits {
                duration_seconds: config.stream_idmp_duration,
                keys_per_producer: config.stream_idmp_maxsize,
            },
        }
    }

    /// A replay has its own record of what a policy did.
    #[inline]
    pub fn group_policy(&self, key: &[u8], group: &[u8]) -> GroupPolicy {
        if self.is_replaying {
            GroupPolicy::default()
        } else {
            self.config.group_policy(key, group)
        }
    }

    /// For trouble that comes up again and again until someone sees to it.
    pub fn warn_now_and_then(&mut self, message: std::fmt::Arguments) {
        const PAUSE: Duration = Duration::from_secs(10);
        if self.warned_at.is_none_or(|then| self.clock.uptime() - then >= PAUSE) {
            self.warned_at = Some(self.clock.uptime());
            log::warn!("{message}");
        }
    }

    pub fn reset_stats(&mut self) {
        self.stop_timing();
        self.stats = Stats::default();
        self.keyspace.hits.take();
        self.keyspace.misses.take();
    }

    /// The bytes that keys, subscriptions and clients hold, by their own count.
    pub fn used_memory(&self) -> usize {
        self.keyspace.bytes() + self.pubsub.bytes() + self.clients.bytes()
    }

    pub fn note_peak_memory(&mut self) -> usize {
        let used = self.used_memory();
        self.stats.peak_memory = self.stats.peak_memory.max(used);
        used
    }

    /// Tells those who watch or wait for `key` that it has grown, come or gone.
    #[inline(always)]
    pub fn touch(&mut self, db: DbIndex, key: &[u8]) {
        self.spoil_watches(db, key);
        self.waiters.signal(db, key);
    }

    /// For a change to `key` that gives its waiters nothing.
    #[inline(always)]
    pub fn spoil_watches(&mut self, db: DbIndex, key: &[u8]) {
        self.watches.spoil(db, key, &mut self.clients);
    }

    /// Gives `key` a record, in place of any at `position`. The caller journals it, and touches the key.
    #[inline]
    pub fn put(&mut self, db: DbIndex, key: &[u8], position: Option<usize>, record: Record) {
        let Some(position) = position else {
            self.keyspace.insert(db, key, record);
            return;
        };
        let type_name = record.value.type_name();
        let old = self.keyspace.replace(db, position, record);
        self.announce_overwrite(db, key, old.value.type_name() != type_name);
        self.reaper.dispose_record(old);
    }

    #[inline]
    pub fn announce_overwrite(&self, db: DbIndex, key: &[u8], changes_type: bool) {
        self.keyspace.events.add(db, key, EventClass::Overwritten, "overwritten");
        if changes_type {
            self.keyspace.events.add(db, key, EventClass::TypeChanged, "type_changed");
        }
    }

    /// Returns whether the key existed. The caller journals the deletion.
    pub fn delete(&mut self, db: DbIndex, key: &[u8]) -> bool {
        let Some(record) = self.keyspace[db].remove(key) else { return false };
        self.reaper.dispose_record(record);
        self.touch(db, key);
        true
    }

    /// The time that expiries are compared with. A replay has its own DELs for keys that expired.
    #[inline]
    pub fn expiry_now_ms(&self) -> u64 {
        if self.is_replaying { 0 } else { self.clock.unix_ms() }
    }

    /// Deletes `key` if its time has come. Commands never see such a key, since each does this first.
    pub fn expire_if_due(&mut self, db: DbIndex, key: &[u8]) {
        if self.keyspace[db].get(key).is_some_and(|record| record.is_expired(self.expiry_now_ms()))
            && !self.is_passive()
        {
            self.delete(db, key);
            self.journal.expiry(db, key);
            self.keyspace.events.add(db, key, EventClass::Expired, "expired");
            self.stats.expired_keys += 1;
        }
    }

    /// Journals a trim, tells those concerned and frees what it removed. Returns how many entries.
    pub fn after_trim(&mut self, db: DbIndex, key: &[u8], trimmed: Trimmed) -> usize {
        if trimmed.count == 0 {
            return 0;
        }
        // By ID, the trim comes out the same on a server whose blocks fill at other points.
        self.journal.effect(db, |effect| {
            effect.array(5);
            effect.bulk("XTRIM");
            effect.bulk(key);
            match trimmed.last_id.next() {
                Some(min_id) => effect.field("MINID").bulk_pair(min_id.ms, min_id.seq),
                None => effect.field("MAXLEN").bulk("0"),
            }
            effect.bulk(trimmed.references.keyword());
        });
        self.spoil_watches(db, key);
        self.keyspace.events.add(db, key, EventClass::Stream, "xtrim");
        self.reaper.dispose_in_pieces(trimmed.garbage_bytes, trimmed.rows, trimmed.blocks);
        trimmed.count
    }

    /// Empties a database.
    pub fn flush(&mut self, db: DbIndex) {
        self.touch_all(db, db);
        if let (count @ 1.., false) = (self.keyspace[db].schedule.len(), self.is_replaying) {
            log::info!("Flushing database {} cancels {count} scheduled entries", db.number());
        }
        if let Some(old) = self.keyspace.flush(db) {
            self.reaper.dispose(old.bytes(), old);
        }
    }

    /// [Touches](Self::touch), in `db`, every key that exists in `contents`.
    pub fn touch_all(&mut self, db: DbIndex, contents: DbIndex) {
        self.touch_observed(db, |keyspace, key| keyspace[contents].get(key).is_some());
    }

    /// Touches those keys of `db` that are watched or waited for, and that `has_changed` picks.
    fn touch_observed(&mut self, db: DbIndex, has_changed: impl Fn(&Keyspace, &[u8]) -> bool) {
        let observed = self.watches.keys(db).chain(self.waiters.keys(db));
        let keys: Vec<Box<[u8]>> =
            observed.filter(|key| has_changed(&self.keyspace, key)).map(Box::from).collect();
        keys.iter().for_each(|key| self.touch(db, key));
    }

    /// Ends a client's transaction, if it has one, and its watches.
    pub fn end_transaction(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        client.transaction = None;
        self.watches.unwatch_all(id, client);
    }

    /// Ends all that a client has going on: subscriptions, a transaction, a wait.
    pub fn reset_client(&mut self, id: ClientId) {
        self.end_transaction(id);
        self.pubsub.unsubscribe_all(id, &mut self.clients[id].subscriptions);
        self.replication.forget(id, self.clock.uptime());
        if self.clients[id].role == Role::Monitor {
            self.clients[id].role = Role::Ordinary;
            self.monitors.swap_remove(&id);
        }
        if std::mem::take(&mut self.clients[id].is_blocked) {
            self.waiters.remove(id);
        }
    }

    pub fn close_client(&mut self, id: ClientId, when: Closing) {
        self.reset_client(id);
        self.clients.close(id, when);
    }

    /// Disconnects a client whose output, with `extra` bytes more, breaks its limits.
    #[inline]
    pub fn enforce_output_limits(&mut self, id: ClientId, extra: usize) {
        self.stats.output_buffer_disconnections +=
            u64::from(self.clients.check_limits(id, extra, self.clock.uptime()));
    }
}
