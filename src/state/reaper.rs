//! Frees large values on a helper thread, so that deleting one does not pause the loop.

use crate::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

/// Below this, freeing is no pause to speak of, and often costs less than waking a thread.
const LARGE_BYTES: usize = 2 << 20;

type Garbage = Box<dyn Send>;

#[derive(Default)]
pub struct Reaper {
    helper: Option<Sender<Garbage>>,
    sent: u64,
    freed: Arc<AtomicU64>,
    /// The most memory in use since the allocator was last asked to give some back, and when that was.
    high_water: (usize, Duration),
}

/// Dropping it has the allocator return its free pages to the system.
struct Purge;

impl Drop for Purge {
    fn drop(&mut self) {
        process::release_free_memory();
    }
}

impl Reaper {
    /// Drops `garbage`, which holds about `bytes`, here or on the helper.
    #[inline]
    pub fn dispose(&mut self, bytes: usize, garbage: impl Send + 'static) {
        if bytes >= LARGE_BYTES {
            self.send(Box::new(garbage));
        }
    }

    /// The allocator keeps freed pages that lie below any that is in use. That is seen to once use
    /// has fallen by a quarter.
    pub fn follow_use(&mut self, bytes: usize, uptime: Duration) {
        // Low, since the last few clients of a crowd can each pin a page or more.
        const WORTHWHILE_BYTES: usize = 64 << 10;
        let (most, purged_at) = self.high_water;
        self.high_water.0 = most.max(bytes);
        if most.saturating_sub(bytes) > WORTHWHILE_BYTES.max(most / 4)
            && uptime - purged_at >= Duration::from_secs(1)
        {
            self.high_water = (bytes, uptime);
            self.send(Box::new(Purge));
        }
    }

    /// If no thread can be had, the garbage is dropped here after all.
    fn send(&mut self, garbage: Garbage) {
        if self.helper.is_none() {
            let (sender, queue) = mpsc::channel::<Garbage>();
            let freed = self.freed.clone();
            let helper = process::spawn_helper("aeddy-free", move || {
                for garbage in queue {
                    drop(garbage);
                    freed.fetch_add(1, Ordering::Relaxed);
                }
            });
            self.helper = helper.is_ok().then_some(sender);
        }
        self.sent +=
            u64::from(self.helper.as_ref().is_some_and(|helper| helper.send(garbage).is_ok()));
    }

    pub fn freed(&self) -> u64 {
        self.freed.load(Ordering::Relaxed)
    }

    pub fn pending(&self) -> u64 {
        self.sent.saturating_sub(self.freed())
    }
}
