//! `slow-subscriber pause-publisher`: publishers wait for a subscriber that would otherwise be dropped.
//!
//! A message is never refused. The one that finds a subscriber's backlog high is queued all the same,
//! and does not count against its limits. Its publisher is then neither read nor answered.

use super::{ClientId, Closing, State};
use crate::collection::{IndexMap, IndexSet};
use std::time::Duration;

/// For when the limits name no time.
const USUAL_PATIENCE_SECONDS: u32 = 60;

/// A subscriber that others are waiting for.
struct Jam {
    /// By their numbers, which are not reused.
    publishers: IndexSet<u64>,
    moved_at: Duration,
}

#[derive(Default)]
pub struct Backpressure {
    jams: IndexMap<ClientId, Jam>,
}

impl State {
    pub(super) fn pause_for(&mut self, subscriber: ClientId, publisher: ClientId) {
        let fresh = || Jam { publishers: IndexSet::default(), moved_at: self.clock.uptime() };
        let (jam, client) = (
            self.backpressure.jams.entry(subscriber).or_insert_with(fresh),
            &mut self.clients[publisher],
        );
        if jam.publishers.insert(client.number) {
            self.stats.publisher_pauses += u64::from(client.paused_by == 0);
            client.paused_by += 1;
        }
    }

    /// A client's socket has taken bytes.
    #[inline]
    pub fn note_progress(&mut self, id: ClientId) {
        if self.clients[id].excused_bytes > 0 {
            self.backpressure.jams.entry(id).and_modify(|jam| jam.moved_at = self.clock.uptime());
            self.resume_if_drained(id);
        }
    }

    fn resume_if_drained(&mut self, id: ClientId) {
        let client = &self.clients[id];
        if client.closing().is_some()
            || client.owed_bytes() <= self.clients.limits[client.class()].lower_bytes() / 4
        {
            self.resume_publishers(id);
        }
    }

    pub fn resume_publishers(&mut self, subscriber: ClientId) {
        self.clients[subscriber].excused_bytes = 0;
        let jam = self.backpressure.jams.swap_remove(&subscriber);
        for number in jam.into_iter().flat_map(|jam| jam.publishers) {
            if let Some(id) = self.clients.find(number) {
                self.clients.resume(id, self.clock.uptime());
            }
        }
    }

    /// Disconnects the subscribers that have kept publishers waiting without taking anything.
    pub fn tend_jams(&mut self) {
        let jams: Vec<_> =
            self.backpressure.jams.iter().map(|(&id, jam)| (id, jam.moved_at)).collect();
        for (id, moved_at) in jams {
            let client = &self.clients[id];
            let seconds = Some(self.clients.limits[client.class()].soft_seconds)
                .filter(|&seconds| seconds > 0);
            let seconds = seconds.unwrap_or(USUAL_PATIENCE_SECONDS);
            if self.clock.uptime() - moved_at >= Duration::from_secs(seconds.into())
                && client.closing() != Some(Closing::Now)
            {
                log::warn!(
                    "Disconnecting {client}: publishers are waiting, and it has read nothing for {seconds} s"
                );
                self.stats.output_buffer_disconnections += 1;
                self.close_client(id, Closing::Now);
            }
            self.resume_if_drained(id);
        }
    }

    /// The subscribers that publishers are waiting for.
    pub fn jammed(&self) -> Vec<ClientId> {
        self.backpressure.jams.keys().copied().collect()
    }

    pub fn paused_publisher_count(&self) -> usize {
        let numbers = self.backpressure.jams.values().flat_map(|jam| &jam.publishers);
        numbers
            .filter(|&&number| self.clients.find(number).is_some())
            .collect::<IndexSet<_>>()
            .len()
    }
}
