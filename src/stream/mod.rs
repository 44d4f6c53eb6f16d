//! A stream: an append-only log of entries, and the consumer groups that read it.
//!
//! Nothing here knows of sockets, clients or the clock. Times are Unix milliseconds, passed in.

mod block;
mod entries;
mod group;
mod groups;
mod id;
mod idempotency;
mod log;
mod pending;
mod schedule;
mod shelf;
mod trim;
mod varint;

use block::Block;
pub use block::{BlockLimits, Entry};
pub use entries::Entries;
pub use group::{Claim, Deliveries, Group, GroupFigures};
pub use groups::Groups;
pub use id::StreamId;
pub use idempotency::{Idempotency, IdempotencyLimits, content_key};
pub use log::{Log, NewId, NewIdError};
pub use pending::{ConsumerId, Pending};
pub use schedule::{Schedule, Ticket};
pub use trim::{References, Retention, Trim, Trimmed};

use crate::collection::Weigh;

/// What the settings give a stream that is new, or whose stored form does not say.
#[derive(Clone, Copy)]
pub struct Defaults {
    pub blocks: BlockLimits,
    pub idempotency: IdempotencyLimits,
}

/// The parts are separate fields, so that a group can change while it reads the log.
#[derive(Clone)]
pub struct Stream {
    pub log: Log,
    pub groups: Groups,
    pub idempotency: Idempotency,
}

impl Stream {
    pub fn new(limits: IdempotencyLimits) -> Self {
        Self {
            log: Log::default(),
            groups: Groups::default(),
            idempotency: Idempotency::new(limits),
        }
    }
}

impl Weigh for Stream {
    #[inline]
    fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.log.entries.bytes()
            + self.groups.bytes()
            + self.idempotency.bytes()
    }
}
