//! Entries that wait for their time, by the name of the stream that they are for.

use super::StreamId;
use crate::collection::{Dict, Rope, Text, Weigh};
use std::collections::BTreeSet;

/// When an entry is due, and a number that no other has. Entries are added in this order.
pub type Ticket = StreamId;

const TICKET_BYTES: usize = 16;

#[derive(Clone, Default)]
struct Queue {
    /// Each element is a ticket and then the entry's fields.
    entries: Rope,
    /// Where it stands in [`Schedule::agenda`].
    turn: Ticket,
}

#[derive(Default)]
pub struct Schedule {
    queues: Dict<Queue>,
    /// Each queue under its first ticket, or under a later time if it has been postponed.
    agenda: BTreeSet<(Ticket, Text)>,
    len: usize,
    bytes: usize,
}

fn decode(element: &[u8]) -> (Ticket, &[u8]) {
    let (ticket, fields) = element.split_first_chunk().unwrap_or((&[0; TICKET_BYTES], &[]));
    (Ticket::from_bytes(*ticket), fields)
}

impl Queue {
    /// How many entries come before `ticket`.
    fn rank(&self, ticket: Ticket) -> usize {
        self.entries.rank(Some(ticket.ms), |element| decode(element).0 < ticket)
    }

    fn holds(&self, rank: usize, ticket: Ticket) -> bool {
        rank < self.entries.len() && decode(self.entries.get(rank)).0 == ticket
    }
}

impl Schedule {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The key whose turn comes next, and at what Unix time.
    #[inline]
    pub fn next(&self) -> Option<(u64, &Text)> {
        self.agenda.first().map(|(turn, key)| (turn.ms, key))
    }

    /// A key's entries from `start` on, each with its encoded fields.
    pub fn starting_at(&self, key: &[u8], start: Ticket) -> impl Iterator<Item = (Ticket, &[u8])> {
        let queue = self.queues.get(key);
        queue.into_iter().flat_map(move |queue| {
            queue.entries.range(queue.rank(start)..queue.entries.len()).map(decode)
        })
    }

    /// Every entry, with its key.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Ticket, &[u8])> {
        self.queues.iter().flat_map(|(key, queue)| {
            queue.entries.iter().map(decode).map(move |(ticket, fields)| (key, ticket, fields))
        })
    }

    /// Returns `false` if the ticket is taken.
    pub fn add(&mut self, key: &[u8], ticket: Ticket, fields: &[u8]) -> bool {
        self.change(key, |queue| {
            let rank = queue.rank(ticket);
            let is_new = !queue.holds(rank, ticket);
            if is_new {
                queue.entries.insert(rank, [&ticket.to_bytes(), fields]);
            }
            is_new
        })
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, key: &[u8], ticket: Ticket) -> bool {
        self.change(key, |queue| {
            let rank = Some(queue.rank(ticket)).filter(|&rank| queue.holds(rank, ticket));
            rank.map(|rank| queue.entries.remove(rank..rank + 1)).is_some()
        })
    }

    fn change(&mut self, key: &[u8], change: impl FnOnce(&mut Queue) -> bool) -> bool {
        let weight = |queue: &Queue| {
            if queue.entries.is_empty() { 0 } else { queue.entries.bytes() + 64 + key.len() }
        };
        let first = |queue: &Queue| queue.entries.iter().next().map(|element| decode(element).0);
        let queue = self.queues.get_or_insert_with(key, Queue::default);
        let (old_first, old_len, old_weight) = (first(queue), queue.entries.len(), weight(queue));
        let has_changed = change(queue);
        self.len = self.len + queue.entries.len() - old_len;
        self.bytes = self.bytes + weight(queue) - old_weight;
        match first(queue) {
            None => {
                self.agenda.remove(&(queue.turn, Text::new(key)));
                self.queues.remove(key);
            }
            Some(first) if Some(first) != old_first => self.set_turn(key, first),
            Some(_) => {}
        }
        has_changed
    }

    /// Gives a key whose entries cannot be added now another turn later.
    pub fn postpone(&mut self, key: &[u8], until_ms: u64) {
        self.set_turn(key, Ticket::new(until_ms, 0));
    }

    fn set_turn(&mut self, key: &[u8], turn: Ticket) {
        let Some(queue) = self.queues.get_mut(key) else { return };
        let mut place = (std::mem::replace(&mut queue.turn, turn), Text::new(key));
        self.agenda.remove(&place);
        place.0 = turn;
        self.agenda.insert(place);
    }

    /// A quick copy, which is good for [`iter`](Self::iter) alone.
    pub fn for_snapshot(&self) -> Self {
        Self { queues: self.queues.without_index(), ..Self::default() }
    }
}

impl Weigh for Schedule {
    fn bytes(&self) -> usize {
        self.bytes + self.queues.table_bytes()
    }
}
