//! The record of every change, as commands that would make the same change again.
//!
//! Commands write their *effects* here: the ID that was chosen, the absolute time, the exact trim.
//! So replaying gives the same state at any later time, on aeddy or on Redis.

use super::DbIndex;
use crate::resp::{Args, Writer};

#[derive(Default)]
pub struct Journal {
    /// `None` while nobody reads the journal, which makes an effect cost one increment.
    writer: Option<Writer>,
    selected: Option<DbIndex>,
    effects: u64,
    /// Where the effects of the present step start, and how many there were before it.
    step_start: (usize, u64),
}

impl Journal {
    pub fn start_recording(&mut self) {
        self.writer.get_or_insert_default();
        self.selected = None;
        self.step_start = (0, self.effects);
    }

    /// How many effects there have been, recorded or not.
    pub fn effects(&self) -> u64 {
        self.effects
    }

    /// Has `encode` write one command, if anyone is reading.
    #[inline]
    pub fn effect(&mut self, db: DbIndex, encode: impl FnOnce(&mut Writer)) {
        self.effects += 1;
        if let Some(writer) = &mut self.writer {
            if self.selected.replace(db) != Some(db) {
                writer.bulks(&[b"SELECT", itoa::Buffer::new().format(db.number()).as_bytes()]);
            }
            encode(writer);
        }
    }

    #[inline]
    pub fn command(&mut self, db: DbIndex, words: Args) {
        self.effect(db, |writer| writer.bulks(words));
    }

    /// Ends a step: a command, a transaction or a piece of upkeep. If it had several effects, they
    /// are wrapped in MULTI and EXEC, so that no reader acts on only some of them.
    #[inline]
    pub fn end_step(&mut self) {
        let Some(writer) = &mut self.writer else { return };
        let (start, effects_before) = self.step_start;
        if self.effects - effects_before > 1 {
            writer.bytes.splice(start..start, *b"*1\r\n$5\r\nMULTI\r\n");
            writer.raw(b"*1\r\n$4\r\nEXEC\r\n");
        }
        self.step_start = (writer.len(), self.effects);
    }

    /// Hands over what has been recorded. Call it between steps.
    pub fn take(&mut self) -> Vec<u8> {
        self.step_start = (0, self.effects);
        self.writer.as_mut().map(|writer| std::mem::take(&mut writer.bytes)).unwrap_or_default()
    }
}
