//! Replies that may not leave until the journal is safely stored as far as they show it.

use std::collections::VecDeque;

/// Batches in order, each with the journal position that it waits for.
#[derive(Default)]
pub struct Held {
    batches: VecDeque<(u64, Vec<u8>)>,
    bytes: usize,
}

impl Held {
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The position that the last batch waits for.
    pub fn last_position(&self) -> u64 {
        self.batches.back().map_or(0, |&(position, _)| position)
    }

    pub fn push(&mut self, position: u64, batch: Vec<u8>) {
        self.bytes += batch.len();
        self.batches.push_back((position, batch));
    }

    /// Adds bytes that wait only because others are ahead of them. There must be some.
    pub fn extend(&mut self, bytes: &[u8]) {
        if let Some((_, last)) = self.batches.back_mut() {
            self.bytes += bytes.len();
            last.extend_from_slice(bytes);
        }
    }

    pub fn pop_up_to(&mut self, safe: u64) -> Option<Vec<u8>> {
        let (_, batch) = self.batches.pop_front_if(|(position, _)| *position <= safe)?;
        self.bytes -= batch.len();
        Some(batch)
    }
}
