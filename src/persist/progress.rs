//! Tells the log how a long load is going.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const EVERY: Duration = Duration::from_secs(1);

pub struct Progress {
    path: PathBuf,
    size: u64,
    told_at: Instant,
}

impl Progress {
    pub fn new(path: &Path, size: u64) -> Self {
        /// Smaller files load too fast for anyone to wonder.
        const LARGE_BYTES: u64 = 64 << 20;
        if size >= LARGE_BYTES {
            log::info!("Loading {}: {} MB", path.display(), size >> 20);
        }
        Self { path: path.into(), size, told_at: Instant::now() }
    }

    pub fn reached(&mut self, offset: u64) {
        if self.told_at.elapsed() >= EVERY {
            self.told_at = Instant::now();
            log::info!("Loading {}: {}%", self.path.display(), offset * 100 / self.size.max(1));
        }
    }

    pub fn reading<R>(self, input: R) -> Reported<R> {
        Reported { progress: self, input, offset: 0 }
    }
}

/// A reader that reports how far it has got.
pub struct Reported<R> {
    progress: Progress,
    input: R,
    offset: u64,
}

impl<R: Read> Read for Reported<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.progress.reached(self.offset);
        self.input.read(buffer).inspect(|&count| self.offset += count as u64)
    }
}
