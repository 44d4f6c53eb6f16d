//! Who this broker follows and who follows it, as commands see it. `replication/` moves the data.

use super::clients::Frame;
use super::history::History;
use super::{ClientId, Closing, Keyspace, Order, State};
use crate::collection::{IndexMap, IndexSet, Weigh};
use crate::config::Endpoint;
use std::time::Duration;

#[derive(Default)]
pub enum Stage {
    /// It has only said things about itself.
    #[default]
    Greeting,
    /// It has this much of the history of this name. With SYNC, it says nothing.
    Asking(Option<(Vec<u8>, u64)>),
    /// It needs a snapshot, and another is being taken.
    Queued,
    /// It is being sent a snapshot, and these changes have come since.
    Copying(Vec<u8>),
    /// It has all of a snapshot that ends with a mark, and must say so before it is sent more.
    Loading(Vec<u8>),
    Online,
}

#[derive(Default)]
pub struct Replica {
    pub stage: Stage,
    pub host: String,
    pub port: u16,
    /// It takes a snapshot whose size is not known beforehand.
    pub takes_mark: bool,
    pub takes_new_name: bool,
    pub wants_snapshot_only: bool,
    /// It came with SYNC, and never acknowledges anything.
    pub is_silent: bool,
    /// How much of the history it has applied, and how much of that is on its disk.
    pub acknowledged: u64,
    pub synced: Option<u64>,
    /// An uptime.
    pub heard_at: Duration,
}

/// The state of a replica's link to its primary.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum LinkState {
    #[default]
    Down,
    Greeting,
    Copying,
    Up,
    /// The primary sent what cannot be applied. Only REPLICAOF starts it again.
    Stopped(String),
}

#[derive(Default)]
pub struct Link {
    pub state: LinkState,
    pub client: Option<ClientId>,
    /// An uptime. `None` if it has never been up.
    pub down_since: Option<Duration>,
    /// Counts the changes of primary, so that work for an earlier one can be told apart.
    pub generation: u64,
    /// How many full copies in a row have failed.
    pub failed_copies: u32,
}

pub struct Replication {
    pub history: History,
    pub replicas: IndexMap<ClientId, Replica>,
    pub link: Link,
    /// Those in WAIT or WAITAOF. An entry may have outlived its wait.
    pub waiting: IndexSet<ClientId>,
    pub wants_acknowledgements: bool,
}

impl Replication {
    pub fn new(id: String) -> Self {
        let (replicas, link, waiting) = Default::default();
        Self {
            history: History::new(id, 0),
            replicas,
            link,
            waiting,
            wants_acknowledgements: false,
        }
    }

    /// A client has gone, or has been reset.
    pub(super) fn forget(&mut self, id: ClientId, uptime: Duration) {
        self.replicas.shift_remove(&id);
        if self.link.client.take_if(|link| *link == id).is_some()
            && std::mem::take(&mut self.link.state) == LinkState::Up
        {
            log::warn!("The link to the primary is down");
            self.link.down_since = Some(uptime);
        }
    }

    pub fn online(&self) -> impl Iterator<Item = &Replica> {
        self.replicas.values().filter(|replica| matches!(replica.stage, Stage::Online))
    }

    /// Those that have asked for data.
    pub fn listed(&self) -> impl Iterator<Item = &Replica> + Clone {
        self.replicas.values().filter(|replica| !matches!(replica.stage, Stage::Greeting))
    }
}

/// A name for a run or a history.
pub fn random_name(random: &mut fastrand::Rng) -> String {
    (0..40).map(|_| random.digit(16)).collect()
}

impl State {
    #[inline]
    pub fn is_replica(&self) -> bool {
        self.config.replication.primary.is_some()
    }

    /// Whether it is a replica whose link is not up.
    pub fn is_cut_off(&self) -> bool {
        self.is_replica() && self.replication.link.state != LinkState::Up
    }

    /// Those that have answered lately enough for `min-replicas-to-write`.
    pub fn good_replica_count(&self) -> usize {
        let max_lag = u64::from(self.config.replication.max_lag_seconds);
        let is_good =
            |replica: &&Replica| (self.clock.uptime() - replica.heard_at).as_secs() <= max_lag;
        self.replication.online().filter(is_good).count()
    }

    /// Adds the steps that have ended to the history, and returns its length.
    #[inline]
    pub fn pass_on_effects(&mut self) -> u64 {
        if let Some(bytes) = self.journal.take_relayed() {
            self.pass_on(&bytes);
            self.journal.give_back_relayed(bytes);
        }
        self.replication.history.offset
    }

    /// Adds to the history, and sends that to the replicas.
    pub fn pass_on(&mut self, bytes: &[u8]) {
        let Replication { history, replicas, .. } = &mut self.replication;
        history.append(bytes, self.config.replication.backlog_bytes);
        let mut frame = Frame::new(bytes, replicas.len());
        for (&id, replica) in
            replicas.iter_mut().filter(|(_, replica)| !replica.wants_snapshot_only)
        {
            let kept = match &mut replica.stage {
                Stage::Greeting | Stage::Asking(_) | Stage::Queued => continue,
                Stage::Copying(changes) | Stage::Loading(changes) => {
                    changes.extend_from_slice(bytes);
                    changes.len()
                }
                Stage::Online => {
                    self.clients.send_frame(id, &mut frame, 0);
                    0
                }
            };
            let is_dropped = self.clients.check_limits(id, kept, self.clock.uptime());
            self.stats.output_buffer_disconnections += u64::from(is_dropped);
        }
    }

    /// What REPLICAOF does.
    pub fn follow(&mut self, primary: Option<Endpoint>) {
        self.pass_on_effects();
        let old = std::mem::take(&mut self.replication.link);
        self.replication.link.generation = old.generation + 1;
        old.client.into_iter().for_each(|id| self.close_client(id, Closing::Now));
        self.config.replication.primary = primary;
        if !self.is_replica() {
            self.rename_history(None);
            self.journal.set_relaying(self.replication.history.backlog.is_some());
            self.resume_own_changes();
        }
    }

    /// The replicas learn the new name by connecting again.
    pub fn rename_history(&mut self, id: Option<String>) {
        self.replication.history.rename(id.unwrap_or_else(|| random_name(&mut self.random)));
        self.drop_replicas();
    }

    /// The data is no longer that of any history that another server knows.
    pub fn forget_history(&mut self) {
        let history = &mut self.replication.history;
        *history = History::new(random_name(&mut self.random), history.offset);
        self.journal.set_relaying(false);
        self.drop_replicas();
    }

    fn drop_replicas(&mut self) {
        let listed = self
            .replication
            .replicas
            .iter()
            .filter(|(_, replica)| !matches!(replica.stage, Stage::Greeting));
        for id in listed.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.close_client(id, Closing::Now);
        }
    }

    /// Takes up a primary's snapshot, and stores it. If that fails, the old data stays.
    pub fn replace_data(
        &mut self,
        mut other: Keyspace,
        id: String,
        offset: u64,
    ) -> Result<(), String> {
        self.order(Order::Settle)?;
        self.keyspace.exchange(&mut other);
        let stored = self.order(Order::StartAfresh);
        if stored.is_err() {
            self.keyspace.exchange(&mut other);
        } else {
            self.drop_replicas();
            self.replication.history =
                History { backlog: Some([].into()), ..History::new(id, offset) };
            self.keyspace.indexes().for_each(|db| self.touch_observed(db, |_, _| true));
        }
        self.reaper.dispose(other.bytes(), other);
        stored
    }
}
