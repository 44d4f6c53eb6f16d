//! Frees large values on a helper thread, so that deleting one does not pause the loop.

use super::{Record, Value};
use crate::collection::Weigh;
use crate::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

/// Below this, freeing is no pause to speak of, and often costs less than waking a thread.
const LARGE_BYTES: usize = 2 << 20;

/// Each step frees something.
type Job = Box<dyn Iterator<Item = ()> + Send>;

#[derive(Default)]
pub struct Reaper {
    helper: Option<Sender<Job>>,
    sent: u64,
    freed: Arc<AtomicU64>,
    /// The most memory in use since the allocator was last asked to give some back.
    most_bytes: usize,
    /// The uptime at which it was.
    purged_at: Duration,
}

impl Reaper {
    /// Drops `garbage`, which holds about `bytes`, here or on the helper.
    #[inline]
    pub fn dispose(&mut self, bytes: usize, garbage: impl Send + 'static) {
        if bytes >= LARGE_BYTES {
            self.dispose_in_pieces(bytes, vec![garbage], ());
        }
    }

    #[inline]
    pub fn dispose_record(&mut self, mut record: Record) {
        match (record.value.bytes(), &mut record.value) {
            (..LARGE_BYTES, _) => {}
            (bytes, Value::Stream(stream)) => {
                self.dispose_in_pieces(bytes, stream.log.entries.take_rows(), record)
            }
            (bytes, _) => self.dispose(bytes, record),
        }
    }

    /// The same for `pieces` and then `rest`. Between two pieces, the loop can have the core.
    pub fn dispose_in_pieces<T: Send + 'static>(
        &mut self,
        bytes: usize,
        pieces: Vec<T>,
        rest: impl Send + 'static,
    ) {
        /// Giving much memory back in one call takes long, and so does any call if it is in shreds.
        const QUICK: Duration = Duration::from_millis(2);
        if bytes < LARGE_BYTES {
            return;
        }
        let mut gives_back = self.is_worth_a_purge(bytes);
        let steps = pieces.into_iter().map(drop).zip(1_usize..).map(move |((), count)| {
            if gives_back && count % 4 == 0 {
                let start = Instant::now();
                process::release_free_memory();
                gives_back = start.elapsed() < QUICK;
            }
        });
        self.send(Box::new(steps.chain([rest].into_iter().map(drop))));
    }

    /// The allocator keeps freed pages that lie below any that is in use. That is seen to once use
    /// has fallen by a quarter.
    pub fn follow_use(&mut self, bytes: usize, uptime: Duration) {
        self.most_bytes = self.most_bytes.max(bytes);
        if self.is_worth_a_purge(self.most_bytes - bytes)
            && uptime - self.purged_at >= Duration::from_secs(1)
            && self.pending() == 0
        {
            (self.most_bytes, self.purged_at) = (bytes, uptime);
            self.send(Box::new(std::iter::once_with(process::release_free_memory)));
        }
    }

    fn is_worth_a_purge(&self, freed_bytes: usize) -> bool {
        // Low, since the last few clients of a crowd can each pin a page or more.
        const AT_LEAST_BYTES: usize = 64 << 10;
        freed_bytes > AT_LEAST_BYTES.max(self.most_bytes / 4)
    }

    /// If no thread can be had, the garbage is dropped here after all.
    fn send(&mut self, job: Job) {
        if self.helper.is_none() {
            let ((sender, queue), freed) = (mpsc::channel(), self.freed.clone());
            let helper = process::spawn_helper("aeddy-free", move || work(&queue, &freed));
            self.helper = helper.is_ok().then_some(sender);
        }
        self.sent += u64::from(self.helper.as_ref().is_some_and(|helper| helper.send(job).is_ok()));
    }

    pub fn freed(&self) -> u64 {
        self.freed.load(Ordering::Relaxed)
    }

    pub fn pending(&self) -> u64 {
        self.sent.saturating_sub(self.freed())
    }
}

/// It may share the loop's core, so it gives way after each step, unless that has made it fall behind.
fn work(queue: &Receiver<Job>, freed: &AtomicU64) {
    let mut next = None;
    while let Some(job) = next.take().or_else(|| queue.recv().ok()) {
        for () in job {
            next = next.or_else(|| queue.try_recv().ok());
            if next.is_none() {
                std::thread::yield_now();
            }
        }
        freed.fetch_add(1, Ordering::Relaxed);
    }
}
