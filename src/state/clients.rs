//! All the clients, and the ways that bytes reach them.

use super::output::{Buffers, Segment};
use super::{Client, ClientId, Closing, Peer};
use crate::collection::{Text, Weigh};
use crate::config::OutputLimits;
use slab::Slab;
use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::ops::{Index, IndexMut};
use std::rc::Rc;
use std::time::Duration;

/// From this size on, sharing a message is cheaper than copying it.
const SHARE_FROM_BYTES: usize = 2048;

/// An encoded message that may go to many clients.
pub struct Frame<'a> {
    bytes: &'a [u8],
    has_many_readers: bool,
    shared: Option<Rc<Segment>>,
}

impl<'a> Frame<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], readers: usize) -> Self {
        Self { bytes, has_many_readers: readers > 1, shared: None }
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes
    }
}

/// What became of an attempt to write a client's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flushed {
    /// Nothing is left to send.
    All,
    /// Some is left, and the socket may take more.
    Part,
    /// The socket is full.
    Nothing,
    /// The client is finished: disconnect it.
    Closed,
}

pub struct Clients {
    slots: Slab<Client>,
    by_number: BTreeMap<u64, ClientId>,
    last_number: u64,
    /// Those with new output, or that are to be closed. An entry may have outlived its client.
    to_flush: Vec<ClientId>,
    /// Those whose input may hold whole requests. An entry may have outlived its client.
    behind: VecDeque<ClientId>,
    /// Replies that show the journal no further than this may leave.
    safe: u64,
    /// Who has a batch held, and for which position, in order. An entry may have outlived its client.
    holding: VecDeque<(u64, ClientId)>,
    /// The sum of what each client was last [weighed](Self::weigh_input) at.
    query_bytes: usize,
    pub buffers: Buffers,
    pub limits: OutputLimits,
}

impl Clients {
    pub(super) fn new() -> Self {
        Self {
            slots: Slab::new(),
            by_number: BTreeMap::new(),
            last_number: 0,
            to_flush: Vec::new(),
            behind: VecDeque::new(),
            safe: u64::MAX,
            holding: VecDeque::new(),
            query_bytes: 0,
            buffers: Buffers::default(),
            limits: OutputLimits::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn add(&mut self, peer: Peer, uptime: Duration) -> ClientId {
        self.last_number += 1;
        let id = ClientId(self.slots.insert(Client::new(self.last_number, peer, uptime)) as u32);
        self.by_number.insert(self.last_number, id);
        id
    }

    pub fn remove(&mut self, id: ClientId) {
        let client = self.slots.remove(id.slot());
        self.by_number.remove(&client.number);
        self.query_bytes -= client.weighed_query_bytes;
    }

    /// Gives back what a crowd that has left was using.
    pub fn shrink(&mut self) {
        self.buffers.shrink();
        if self.slots.len() < self.slots.capacity() / 4 {
            self.slots.shrink_to_fit();
        }
    }

    /// Brings the total up to date with the memory of a client's [unrun requests](Client::query_bytes),
    /// and returns their size.
    pub fn weigh_input(&mut self, id: ClientId) -> usize {
        let client = &mut self.slots[id.slot()];
        let (bytes, spare) = (client.query_bytes(), client.input.capacity() - client.input.len());
        self.query_bytes = self.query_bytes + bytes + spare
            - std::mem::replace(&mut client.weighed_query_bytes, bytes + spare);
        bytes
    }

    pub fn find(&self, number: u64) -> Option<ClientId> {
        self.by_number.get(&number).copied()
    }

    /// The clients from this number on, oldest first.
    pub fn starting_at(&self, number: u64) -> impl Iterator<Item = (ClientId, &Client)> {
        self.by_number.range(number..).map(|(_, &id)| (id, &self[id]))
    }

    pub fn iter(&self) -> impl Iterator<Item = (ClientId, &Client)> {
        self.starting_at(0)
    }

    /// Adds replies to a client's output, once the journal is safe up to `position`.
    /// The caller then [checks its limits](Self::check_limits).
    pub fn send_replies(&mut self, id: ClientId, replies: Vec<u8>, position: u64) {
        let client = &mut self.slots[id.slot()];
        if replies.is_empty() || client.closing == Some(Closing::Now) {
            self.buffers.give_back(replies);
        } else if position > self.safe.max(client.held.last_position()) {
            client.held.push(position, replies);
            self.holding.push_back((position, id));
        } else if client.awaits_disk() {
            client.held.extend(&replies);
            self.buffers.give_back(replies);
        } else {
            client.output.append(replies, &mut self.buffers);
            self.request_flush(id);
        }
    }

    /// The same for a key's value, which needs no copy unless it must wait.
    pub fn send_stored(&mut self, id: ClientId, text: Text, position: u64) {
        let client = &mut self.slots[id.slot()];
        if position > self.safe || client.awaits_disk() || client.closing.is_some() {
            return self.send_replies(id, text.to_vec(), position);
        }
        client.output.share(self.buffers.share(text), &mut self.buffers);
        self.request_flush(id);
    }

    /// Lets out the replies that waited for the journal to be safe up to `safe`.
    pub fn release(&mut self, safe: u64) {
        self.safe = safe;
        while let Some((_, id)) = self.holding.pop_front_if(|(position, _)| *position <= safe) {
            if let Some(client) = self.slots.get_mut(id.slot())
                && let Some(replies) = client.held.pop_up_to(safe)
            {
                client.output.append(replies, &mut self.buffers);
                self.request_flush(id);
            }
        }
    }

    /// The clients with replies held, which the caller will never release.
    pub fn take_holding(&mut self) -> Vec<ClientId> {
        let is_waiting = |id: &ClientId| self.slots.get(id.slot()).is_some_and(Client::awaits_disk);
        self.holding.drain(..).map(|(_, id)| id).filter(is_waiting).collect()
    }

    /// Adds a message to a client's output, once the journal is safe up to `position`. Returns
    /// whether the client is still clear of its limits.
    #[inline(always)]
    pub fn send_frame(&mut self, id: ClientId, frame: &mut Frame, position: u64) -> bool {
        let client = &mut self.slots[id.slot()];
        if client.closing.is_some() {
            return true;
        }
        if position > self.safe && position > client.held.last_position() {
            client.held.push(position, frame.bytes.to_vec());
            self.holding.push_back((position, id));
        } else if client.awaits_disk() {
            client.held.extend(frame.bytes);
        } else if frame.has_many_readers
            && (frame.bytes.len() >= SHARE_FROM_BYTES || client.output.is_backlogged())
        {
            // A backlog may be held for long, so there memory matters more than the cost of a slice.
            let segment =
                frame.shared.get_or_insert_with(|| self.buffers.seal(frame.bytes.to_vec()));
            client.output.share(segment.clone(), &mut self.buffers);
        } else {
            client.output.copy(frame.bytes, &mut self.buffers);
        }
        let is_clear = self.limits[client.class()].allows(client.owed_bytes());
        self.request_flush(id);
        is_clear
    }

    /// Disconnects a client whose output, with `extra` bytes more, breaks its limits, and returns
    /// whether it did. The soft limit breaks only after its time, so cron calls this too.
    #[inline]
    pub fn check_limits(&mut self, id: ClientId, extra: usize, uptime: Duration) -> bool {
        let client = &mut self.slots[id.slot()];
        let (limit, bytes) = (
            self.limits[client.class()],
            client.owed_bytes().saturating_sub(client.excused_bytes) + extra,
        );
        if limit.allows(bytes) || client.closing == Some(Closing::Now) {
            client.over_soft_limit_since = None;
            return false;
        }
        self.judge_backlog(id, bytes, uptime)
    }

    #[cold]
    fn judge_backlog(&mut self, id: ClientId, bytes: usize, uptime: Duration) -> bool {
        let client = &mut self.slots[id.slot()];
        let limit = self.limits[client.class()];
        let is_hard = (1..=bytes).contains(&limit.hard_bytes);
        let since = *client.over_soft_limit_since.get_or_insert(uptime);
        if !is_hard && uptime - since <= Duration::from_secs(limit.soft_seconds.into()) {
            return false;
        }
        let kind = if is_hard { "hard" } else { "soft" };
        log::warn!(
            "Disconnecting {client}: {bytes} bytes of output are past its {kind} client-output-buffer-limit"
        );
        self.close(id, Closing::Now);
        true
    }

    /// The client runs no more commands. Whoever flushes it next is told when to let it go.
    pub fn close(&mut self, id: ClientId, when: Closing) {
        let client = &mut self[id];
        client.closing = client.closing.max(Some(when));
        if when == Closing::Now {
            (client.output, client.held) = Default::default();
        }
        self.request_flush(id);
    }

    #[inline(always)]
    fn request_flush(&mut self, id: ClientId) {
        if !std::mem::replace(&mut self[id].awaits_flush, true) {
            self.to_flush.push(id);
        }
    }

    /// Moves the clients that have something new to flush into `ids`, first come first.
    pub fn take_to_flush(&mut self, ids: &mut Vec<ClientId>) {
        let is_waiting = |id: &ClientId| {
            self.slots
                .get_mut(id.slot())
                .is_some_and(|client| std::mem::take(&mut client.awaits_flush))
        };
        ids.extend(self.to_flush.drain(..).filter(is_waiting));
    }

    /// Offers a client's output to `socket` once. Returns what came of it, and the bytes taken.
    pub fn write(&mut self, id: ClientId, socket: &mut impl Write) -> io::Result<(Flushed, usize)> {
        let client = &mut self.slots[id.slot()];
        // With its reply, a publisher that connects for each message would never have to wait.
        if client.is_paused() && client.subscriptions.is_empty() && client.closing.is_none() {
            return Ok((Flushed::All, 0));
        }
        let is_finished = client.closing.is_some() && !client.awaits_disk();
        let when_empty = if is_finished { Flushed::Closed } else { Flushed::All };
        if client.output.len() == 0 {
            return Ok((when_empty, 0));
        }
        let count = match client.output.write_to(socket, &mut self.buffers) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                return Ok((Flushed::Nothing, 0));
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
            result => result?,
        };
        client.output_bytes += count as u64;
        if self.limits[client.class()].allows(client.owed_bytes()) {
            client.over_soft_limit_since = None;
        }
        Ok((if client.output.len() == 0 { when_empty } else { Flushed::Part }, count))
    }

    /// One of the subscribers that a publisher waits for has caught up, or gone.
    pub(super) fn resume(&mut self, id: ClientId, uptime: Duration) {
        (self[id].paused_by, self[id].active_at) = (self[id].paused_by - 1, uptime);
        // It lost its write event while it was paused, so its socket must be tried afresh.
        self[id].output.forget_stall();
        self.catch_up_later(id);
        self.request_flush(id);
    }

    pub fn take_up_again(&mut self, id: ClientId) {
        if std::mem::take(&mut self[id].is_put_off) {
            self.catch_up_later(id);
        }
    }

    /// Whether some client has requests to run, or output to be flushed.
    pub fn has_work(&self) -> bool {
        !self.behind.is_empty() || !self.to_flush.is_empty()
    }

    /// Queues a client to run the requests in its input, if it has any.
    pub fn catch_up_later(&mut self, id: ClientId) {
        let client = &mut self[id];
        if !client.input.is_empty() && !std::mem::replace(&mut client.is_behind, true) {
            self.behind.push_back(id);
        }
    }

    pub fn behind_count(&self) -> usize {
        self.behind.len()
    }

    /// Takes one entry off the queue. `None` also if that entry's client has gone.
    pub fn pop_behind(&mut self) -> Option<ClientId> {
        let id = self.behind.pop_front()?;
        std::mem::take(&mut self.slots.get_mut(id.slot())?.is_behind).then_some(id)
    }
}

impl Index<ClientId> for Clients {
    type Output = Client;

    #[inline]
    fn index(&self, id: ClientId) -> &Client {
        &self.slots[id.slot()]
    }
}

impl IndexMut<ClientId> for Clients {
    #[inline]
    fn index_mut(&mut self, id: ClientId) -> &mut Client {
        &mut self.slots[id.slot()]
    }
}

impl Weigh for Clients {
    fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Client>() + self.query_bytes + self.buffers.bytes()
    }
}
