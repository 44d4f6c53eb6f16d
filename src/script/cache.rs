//! Compiled scripts by their SHA-1. When it is full, the one that has gone unused longest makes way.

use crate::collection::HashMap;
use sha1::{Digest as _, Sha1};
use std::collections::BTreeMap;
use std::fmt;

/// For each [`Origin`]: the most scripts, and the most bytes of source.
const LIMITS: [(usize, usize); 2] = [(500, 64 << 20), (10_000, 64 << 20)];

/// A SHA-1 in lower-case hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest(pub [u8; 40]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let sum = Sha1::digest(bytes);
        Self(std::array::from_fn(|at| {
            b"0123456789abcdef"[usize::from(sum[at / 2] >> (4 - at % 2 * 4) & 0xf)]
        }))
    }

    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        <[u8; 40]>::try_from(text)
            .ok()
            .map(|digits| Self(digits.map(|digit| digit.to_ascii_lowercase())))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

/// A program that makes a new script for each call must not push out those that were loaded to stay.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Eval,
    Load,
}

struct Entry<T> {
    script: T,
    origin: Origin,
    bytes: usize,
    used_at: u64,
}

/// The scripts of one origin, by when they were queued. One that was used since goes round again.
#[derive(Default)]
struct Queue {
    digests: BTreeMap<u64, Digest>,
    bytes: usize,
}

pub struct Cache<T> {
    entries: HashMap<Digest, Entry<T>>,
    queues: [Queue; 2],
    uses: u64,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { entries: HashMap::default(), queues: Default::default(), uses: 0 }
    }
}

impl<T> Cache<T> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// A script that EVAL brought is not found for SCRIPT LOAD, which then adds it anew.
    #[inline]
    pub fn get(&mut self, digest: Digest, origin: Origin) -> Option<&T> {
        let entry = self.entries.get_mut(&digest).filter(|entry| entry.origin >= origin)?;
        self.uses += 1;
        entry.used_at = self.uses;
        Some(&entry.script)
    }

    pub fn insert(&mut self, digest: Digest, origin: Origin, bytes: usize, script: T) {
        if let Some(old) = self.entries.remove(&digest) {
            let queue = &mut self.queues[old.origin as usize];
            queue.digests.retain(|_, queued| *queued != digest);
            queue.bytes -= old.bytes;
        }
        let (queue, (max_count, max_bytes)) =
            (&mut self.queues[origin as usize], LIMITS[origin as usize]);
        while (queue.digests.len() >= max_count || queue.bytes + bytes > max_bytes)
            && let Some((queued_at, oldest)) = queue.digests.pop_first()
        {
            match self.entries.get(&oldest) {
                Some(entry) if entry.used_at > queued_at => {
                    _ = queue.digests.insert(entry.used_at, oldest)
                }
                _ => queue.bytes -= self.entries.remove(&oldest).map_or(0, |entry| entry.bytes),
            }
        }
        self.uses += 1;
        queue.bytes += bytes;
        queue.digests.insert(self.uses, digest);
        self.entries.insert(digest, Entry { script, origin, bytes, used_at: self.uses });
    }
}
