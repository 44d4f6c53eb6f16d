//! What is remembered about one delivered entry.

use crate::stream::StreamId;

/// A consumer's number within its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConsumerId(pub(in crate::stream) u32);

/// The owner of an entry that XNACK has released.
pub(super) const NOBODY: ConsumerId = ConsumerId(u32::MAX);

/// A place in the order of deliveries: the time, then a tie-breaker. Released entries count up from
/// the lowest number, so they come before all others, in the order of their release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp(i64);

impl Stamp {
    const TIE_BITS: u32 = 20;
    pub const MAX_TIE: i64 = (1 << Self::TIE_BITS) - 1;

    pub fn new(unix_ms: u64, tie: i64) -> Self {
        Self((unix_ms.min(i64::MAX as u64 >> Self::TIE_BITS) as i64) << Self::TIE_BITS | tie)
    }

    /// The stamp of a group's `nth` release.
    pub fn released(nth: i64) -> Self {
        Self(i64::MIN + nth)
    }

    pub fn is_delivery(self) -> bool {
        self.0 >= 0
    }

    /// The newest stamp that has been idle for `idle_ms`. Released entries always have.
    pub fn idle_for(idle_ms: u64, now_ms: u64) -> Self {
        match now_ms.checked_sub(idle_ms) {
            _ if idle_ms == 0 => Self(i64::MAX),
            Some(unix_ms) => Self::new(unix_ms, Self::MAX_TIE),
            None => Self(-1),
        }
    }
}

/// One pending entry. Packing saves four bytes of padding in forty.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed(4))]
pub struct Pending {
    pub(super) id: StreamId,
    pub(super) stamp: Stamp,
    pub(super) deliveries: i64,
    pub(super) owner: ConsumerId,
}

impl Pending {
    pub fn id(&self) -> StreamId {
        self.id
    }

    /// `None` if the entry has been released.
    pub fn owner(&self) -> Option<ConsumerId> {
        Some(self.owner).filter(|&owner| owner != NOBODY)
    }

    /// `None` if the entry has been released.
    pub fn delivered_at_ms(&self) -> Option<u64> {
        u64::try_from(self.stamp.0 >> Stamp::TIE_BITS).ok()
    }

    /// `None` if the entry has been released.
    pub fn idle_ms(&self, now_ms: u64) -> Option<u64> {
        self.delivered_at_ms().map(|then| now_ms.saturating_sub(then))
    }

    pub fn is_idle_for(&self, idle_ms: u64, now_ms: u64) -> bool {
        ({ self.stamp }) <= Stamp::idle_for(idle_ms, now_ms)
    }

    pub fn deliveries(&self) -> i64 {
        self.deliveries
    }
}
