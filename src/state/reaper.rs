//! Frees large values on a helper thread, so that deleting one does not pause the loop.

use crate::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};

/// Below this, freeing costs less than waking a thread.
const LARGE_BYTES: usize = 256 << 10;

type Garbage = Box<dyn Send>;

#[derive(Default)]
pub struct Reaper {
    helper: Option<Sender<Garbage>>,
    sent: u64,
    freed: Arc<AtomicU64>,
}

impl Reaper {
    /// Drops `garbage`, which holds about `bytes`, here or on the helper.
    #[inline]
    pub fn dispose(&mut self, bytes: usize, garbage: impl Send + 'static) {
        if bytes >= LARGE_BYTES {
            self.send(Box::new(garbage));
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
