//! What every command that hands entries to a consumer has in common.

use super::ids::write_id;
use super::{groups, notes};
use crate::resp::Args;
use crate::state::{DbIndex, Journal};
use crate::stream::{Claim, ConsumerId, Deliveries, Group, StreamId};

/// The most that a [`Claimant`] with these names journals for so many entries.
pub fn journal_bytes(names: [&[u8]; 3], entries: usize) -> usize {
    const EFFECTS: usize = 4;
    const LONGEST_ID_BYTES: usize = 48;
    EFFECTS * (128 + names.iter().map(|name| name.len()).sum::<usize>())
        + entries * LONGEST_ID_BYTES
}

/// A consumer at work in its group. It journals what it changes.
pub struct Claimant<'a> {
    pub group: &'a mut Group,
    pub consumer: ConsumerId,
    pub now_ms: u64,
    /// Whether the consumer has just been created.
    pub is_new: bool,
    /// The key, the group and the consumer.
    names: [&'a [u8]; 3],
    journal: &'a mut Journal,
    db: DbIndex,
}

impl<'a> Claimant<'a> {
    /// Finds or creates the consumer, and notes that it was seen.
    pub fn enter(
        group: &'a mut Group,
        names: [&'a [u8]; 3],
        journal: &'a mut Journal,
        db: DbIndex,
        now_ms: u64,
    ) -> Self {
        let [key, group_name, name] = names;
        let found = group.find_consumer(name);
        let consumer = found.unwrap_or_else(|| {
            journal.command(db, &[b"XGROUP", b"CREATECONSUMER", key, group_name, name]);
            group.add_consumer(name, now_ms)
        });
        group.consumer_mut(consumer).seen_at_ms = now_ms;
        Self { group, consumer, now_ms, is_new: found.is_none(), names, journal, db }
    }

    pub fn claim(&self, at_ms: u64, deliveries: Deliveries) -> Claim {
        Claim { consumer: self.consumer, at_ms, deliveries }
    }

    pub fn claim_all(&mut self, ids: &[StreamId], at_ms: u64, deliveries: Deliveries) {
        let claim = self.claim(at_ms, deliveries);
        ids.iter().for_each(|&id| self.group.claim(id, claim));
        self.journal_claims(ids.len(), || ids.iter().copied(), claim);
    }

    pub fn mark_active(&mut self) {
        self.group.consumer_mut(self.consumer).active_at_ms = Some(self.now_ms);
    }

    /// One XCLAIM for the first `count` of the IDs, which repeats the claim whatever the time is.
    pub fn journal_claims<I: Iterator<Item = StreamId>>(
        &mut self,
        count: usize,
        ids: impl FnOnce() -> I,
        claim: Claim,
    ) {
        if count == 0 {
            return;
        }
        self.journal.effect(self.db, |effect| {
            let mut digits = itoa::Buffer::new();
            let counting: Args = match claim.deliveries {
                Deliveries::Increment => &[],
                Deliveries::Keep => &[b"JUSTID"],
                Deliveries::Set(count) => {
                    &[b"JUSTID", b"RETRYCOUNT", digits.format(count).as_bytes()]
                }
            };
            effect.array(8 + count + counting.len());
            effect.bulk("XCLAIM");
            self.names.iter().for_each(|name| effect.bulk(name));
            effect.bulk("0");
            ids().take(count).for_each(|id| write_id(effect, id));
            effect.bulk("FORCE");
            effect.field("TIME").bulk_number(claim.at_ms);
            counting.iter().for_each(|word| effect.bulk(word));
        });
    }

    pub fn journal_position(&mut self) {
        let position = (self.group.last_delivered, self.group.entries_read);
        groups::journal_position(self.journal, self.db, [self.names[0], self.names[1]], position);
    }

    /// A replayed claim makes its consumer active at the claim's time. This puts that right for one
    /// that did something else.
    pub fn journal_activity(&mut self) {
        notes::activity(
            self.journal,
            self.db,
            self.names,
            self.group.consumer(self.consumer).active_at_ms,
        );
    }

    /// Takes entries off the pending list, which their consumer is not going to do.
    pub fn purge(&mut self, ids: &[StreamId]) {
        if ids.iter().filter(|&&id| self.group.acknowledge(id)).count() > 0 {
            journal_acknowledgements(self.journal, self.db, [self.names[0], self.names[1]], ids);
        }
    }
}

/// `names` are the key and the group.
pub fn journal_acknowledgements(
    journal: &mut Journal,
    db: DbIndex,
    names: [&[u8]; 2],
    ids: &[StreamId],
) {
    journal.effect(db, |effect| {
        effect.array(3 + ids.len());
        [b"XACK", names[0], names[1]].iter().for_each(|word| effect.bulk(word));
        ids.iter().for_each(|&id| write_id(effect, id));
    });
}
