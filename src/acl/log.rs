//! ACL LOG: the latest refusals.

use std::collections::VecDeque;

/// Whoever is refused chooses these texts, and need not have logged in.
const MAX_TEXT_BYTES: usize = 256;

#[derive(PartialEq, Eq)]
pub struct Refused {
    pub reason: &'static str,
    pub context: &'static str,
    pub object: Vec<u8>,
    pub username: Vec<u8>,
}

pub struct Entry {
    pub refused: Refused,
    pub id: u64,
    pub count: usize,
    pub client_info: String,
    pub created_ms: u64,
    pub updated_ms: u64,
}

#[derive(Default)]
pub struct Log {
    /// The newest first.
    pub entries: VecDeque<Entry>,
    next_id: u64,
}

impl Log {
    /// A repeat of a recent refusal only adds to its count.
    pub fn add(&mut self, refused: Refused, client_info: String, now_ms: u64, max_len: usize) {
        const RECENT_ENTRIES: usize = 10;
        const RECENT_MS: u64 = 60_000;
        let clip = |text: Vec<u8>| text[..text.len().min(MAX_TEXT_BYTES)].to_vec();
        let refused =
            Refused { object: clip(refused.object), username: clip(refused.username), ..refused };
        let is_same =
            |entry: &Entry| entry.refused == refused && now_ms <= entry.updated_ms + RECENT_MS;
        let earlier = self.entries.iter().take(RECENT_ENTRIES).position(is_same);
        let (id, count, created_ms) = match earlier.and_then(|index| self.entries.remove(index)) {
            Some(earlier) => (earlier.id, earlier.count + 1, earlier.created_ms),
            None => (self.next_id, 1, now_ms),
        };
        self.next_id = self.next_id.max(id + 1);
        self.entries.push_front(Entry {
            refused,
            id,
            count,
            client_info,
            created_ms,
            updated_ms: now_ms,
        });
        self.entries.truncate(max_len);
    }
}
