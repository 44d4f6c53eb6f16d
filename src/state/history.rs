//! The stream of changes that replicas follow: its name, how long it is, and its latest part.

use std::collections::VecDeque;

pub struct History {
    pub id: String,
    /// How many bytes there have been. Redis numbers them from one.
    pub offset: u64,
    /// The name that it had before the last failover, and its length then.
    pub earlier: Option<(String, u64)>,
    /// `None` while nothing is being added, when the name stands for no particular data.
    pub backlog: Option<VecDeque<u8>>,
}

impl History {
    pub fn new(id: String, offset: u64) -> Self {
        Self { id, offset, earlier: None, backlog: None }
    }

    pub fn rename(&mut self, id: String) {
        self.earlier = Some((std::mem::replace(&mut self.id, id), self.offset));
    }

    pub fn append(&mut self, bytes: &[u8], max_bytes: usize) {
        self.offset += bytes.len() as u64;
        let (backlog, kept) = (self.backlog.get_or_insert_default(), bytes.len().min(max_bytes));
        backlog.drain(..backlog.len().saturating_sub(max_bytes - kept));
        if backlog.len() + kept > backlog.capacity() {
            backlog.reserve_exact((2 * (backlog.len() + kept)).min(max_bytes) - backlog.len());
        }
        backlog.extend(&bytes[bytes.len() - kept..]);
    }

    /// What a replica lacks that has `offset` bytes of the history `id`, if all of that is here.
    pub fn since(&self, id: &[u8], offset: u64) -> Option<Vec<u8>> {
        let is_earlier =
            |(earlier, end): &(String, u64)| id == earlier.as_bytes() && offset <= *end;
        let is_ours = id == self.id.as_bytes() || self.earlier.as_ref().is_some_and(is_earlier);
        let backlog = self.backlog.as_ref().filter(|_| is_ours)?;
        let start = backlog.len().checked_sub(self.offset.checked_sub(offset)?.try_into().ok()?)?;
        Some(backlog.range(start..).copied().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_only_what_it_still_has_of_a_shared_past() {
        let mut history = History::new("old".into(), 0);
        history.append(b"abcde", 4);
        history.rename("new".into());
        history.append(b"f", 4);
        assert_eq!(history.since(b"old", 2).unwrap(), b"cdef");
        assert_eq!(history.since(b"new", 6).unwrap(), b"");
        for (id, offset) in [("old", 1), ("old", 6), ("new", 7), ("other", 5)] {
            assert_eq!(history.since(id.as_bytes(), offset), None, "{id} {offset}");
        }
    }
}
