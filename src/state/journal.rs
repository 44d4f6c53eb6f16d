//! The record of every change, as commands that would make the same change again.
//!
//! Commands write their *effects* here: the ID that was chosen, the absolute time, the exact trim.
//! So replaying gives the same state at any later time, on aeddy or on Redis.

use super::DbIndex;
use crate::resp::{Args, Writer};

/// How a note starts: an effect that no Redis command has. To Redis it is a harmless read.
pub const NOTE: [&[u8]; 2] = [b"EXISTS", b"\0aeddy"];

#[derive(Default)]
pub struct Journal {
    /// While nobody reads the journal, an effect costs one increment.
    is_recording: bool,
    is_logged: bool,
    /// Present while there are replicas to copy each step for.
    relay: Option<Relay>,
    writer: Writer,
    /// The position of the first byte in `writer`.
    start: u64,
    selected: Option<DbIndex>,
    effects: u64,
    step: Step,
    binding: u64,
}

#[derive(Default)]
struct Relay {
    steps: Vec<u8>,
    /// Messages are not stored, so they are kept apart until their step has ended.
    messages: Writer,
}

/// A command, a transaction or a piece of upkeep.
#[derive(Default)]
struct Step {
    offset: usize,
    effects: usize,
    is_binding: bool,
    has_messages: bool,
}

impl Journal {
    pub fn start_recording(&mut self, position: u64) {
        *self = Self {
            is_recording: true,
            is_logged: true,
            relay: self.relay.take(),
            start: position,
            binding: position,
            effects: self.effects,
            ..Self::default()
        };
    }

    pub fn stop_recording(&mut self) {
        self.clear();
        (self.is_logged, self.is_recording, self.binding) = (false, self.relay.is_some(), 0);
    }

    /// What is relayed next makes sense on its own: it selects its database again.
    pub fn set_relaying(&mut self, is_relaying: bool) {
        self.relay = is_relaying.then(|| self.relay.take().unwrap_or_default());
        (self.is_recording, self.selected) = (self.is_logged || is_relaying, None);
    }

    pub fn is_relaying(&self) -> bool {
        self.relay.is_some()
    }

    /// For a command that replicas run too, though it changes no data.
    #[inline]
    pub fn relay(&mut self, words: Args) {
        if let Some(relay) = &mut self.relay {
            relay.messages.bulks(words);
            self.step.has_messages = true;
        }
    }

    /// The steps that have ended since last time, if there are any.
    #[inline]
    pub(super) fn take_relayed(&mut self) -> Option<Vec<u8>> {
        self.relay
            .as_mut()
            .filter(|relay| !relay.steps.is_empty())
            .map(|relay| std::mem::take(&mut relay.steps))
    }

    pub(super) fn give_back_relayed(&mut self, mut buffer: Vec<u8>) {
        buffer.clear();
        buffer.shrink_to(1 << 20);
        self.relay.iter_mut().for_each(|relay| relay.steps = std::mem::take(&mut buffer));
    }

    /// How many effects there have been, recorded or not.
    pub fn effects(&self) -> u64 {
        self.effects
    }

    /// How many bytes have ever been recorded.
    #[inline]
    pub fn position(&self) -> u64 {
        self.start + self.writer.len() as u64
    }

    /// How far the journal must be stored before a reply may show the keyspace as it is now.
    #[inline]
    pub fn binding(&self) -> u64 {
        self.binding
    }

    /// The same, and for the middle of a step too. What is unread is stored all at once, so one
    /// position stands for all of it, and what waits for it can gather in one batch.
    pub fn binding_with_step(&self) -> u64 {
        let is_open = self.is_logged && self.step.is_binding && self.is_mid_step();
        if is_open { self.start + 1 } else { self.binding.min(self.start + 1) }
    }

    /// Has `encode` write one command, if anyone is reading.
    #[inline(always)]
    pub fn effect(&mut self, db: DbIndex, encode: impl FnOnce(&mut Writer)) {
        self.step.is_binding = true;
        self.record(db, encode);
    }

    #[inline]
    pub fn command(&mut self, db: DbIndex, words: Args) {
        self.effect(db, |writer| writer.bulks(words));
    }

    pub fn note(&mut self, db: DbIndex, words: Args) {
        self.effect(db, |writer| writer.bulks(&[&NOTE, words].concat()));
    }

    /// No reply waits for this: if it is lost, the key expires again after the restart.
    pub fn expiry(&mut self, db: DbIndex, key: &[u8]) {
        self.record(db, |writer| writer.bulks(&[b"DEL", key]));
    }

    #[inline(always)]
    fn record(&mut self, db: DbIndex, encode: impl FnOnce(&mut Writer)) {
        self.effects += 1;
        if self.is_recording {
            if self.selected.replace(db) != Some(db) {
                self.select(db);
            }
            encode(&mut self.writer);
            self.step.effects += 1;
        }
    }

    #[cold]
    fn select(&mut self, db: DbIndex) {
        self.writer.bulks(&[b"SELECT", itoa::Buffer::new().format(db.number()).as_bytes()]);
    }

    pub fn is_mid_step(&self) -> bool {
        self.step.effects > 0
    }

    #[cfg(feature = "lua")]
    pub fn step_bytes(&self) -> usize {
        self.writer.len() - self.step.offset
    }

    /// Forgets a step that will never be finished. Memory now holds what the journal does not, so
    /// nothing more is recorded.
    pub fn abandon_step(&mut self) {
        self.writer.bytes.truncate(self.step.offset);
        (self.is_recording, self.step.effects, self.step.has_messages) = (false, 0, false);
    }

    /// If the step had several effects, they are wrapped in MULTI and EXEC, so that no reader acts
    /// on only some of them.
    #[inline(always)]
    pub fn end_step(&mut self) {
        if self.step.effects > 0 || self.step.has_messages {
            self.seal_step();
        }
    }

    fn seal_step(&mut self) {
        if self.step.effects > 1 {
            self.writer.bytes.splice(self.step.offset..self.step.offset, *b"*1\r\n$5\r\nMULTI\r\n");
            self.writer.raw(b"*1\r\n$4\r\nEXEC\r\n");
        }
        if self.step.is_binding && self.is_logged && self.step.effects > 0 {
            self.binding = self.position();
        }
        if let Some(relay) = &mut self.relay {
            relay.steps.extend_from_slice(&self.writer.bytes[self.step.offset..]);
            relay.steps.append(&mut relay.messages.bytes);
        }
        if !self.is_logged {
            self.writer.bytes.clear();
        }
        self.step = Step { offset: self.writer.len(), ..Step::default() };
    }

    /// What has been recorded and not yet [cleared](Self::clear). Between steps, it is whole steps.
    pub fn unread(&self) -> &[u8] {
        &self.writer.bytes
    }

    /// What is recorded next makes sense on its own: it selects its database again.
    pub fn clear(&mut self) {
        const MAX_KEPT_BYTES: usize = 8 << 20;
        self.start = self.position();
        self.writer.bytes.clear();
        self.writer.bytes.shrink_to(MAX_KEPT_BYTES);
        (self.selected, self.step) = (None, Step::default());
    }
}
