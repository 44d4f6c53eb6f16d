//! What a handler is given: the state, the client, and the reply to write to.

use super::blocking::{Patience, Waiting};
use super::{Result, Spec, Table};
use crate::collection::Text;
use crate::resp::{Args, Writer};
use crate::state::{Client, ClientId, DbIndex, State, Type};

/// One client's go at the broker: any number of requests, whose replies gather in one buffer.
pub struct Call<'a> {
    pub state: &'a mut State,
    pub reply: Writer,
    pub(super) table: &'a Table,
    pub(super) id: ClientId,
    pub(super) db: DbIndex,
    /// Messages for this very client, held back so that none lands inside a reply.
    pub(super) pushes: Vec<u8>,
    /// Whether the present request's reply is to be thrown away.
    pub(super) is_muted: bool,
    /// Whether some reply depends on the keyspace, and so must wait until that is safely stored.
    pub(super) shows_keyspace: bool,
    /// How far the journal was binding when this go began.
    binding_at_start: u64,
    pub(super) patience: Patience,
    pub(super) waiting: Option<Waiting>,
    /// Attends to the other clients, in the middle of a script that is taking too long.
    #[cfg_attr(not(feature = "lua"), expect(dead_code))]
    pub(super) meanwhile: Option<&'a mut dyn FnMut(&mut State)>,
}

impl<'a> Call<'a> {
    pub fn new(state: &'a mut State, table: &'a Table, id: ClientId) -> Self {
        let bytes = state.clients.buffers.take();
        let client = &state.clients[id];
        Self {
            reply: Writer::new(bytes, client.protocol),
            db: client.db,
            pushes: Vec::new(),
            is_muted: false,
            shows_keyspace: false,
            binding_at_start: state.journal.binding(),
            patience: Patience::MayWait,
            waiting: None,
            meanwhile: None,
            state,
            table,
            id,
        }
    }

    pub fn attending_to_others(self, meanwhile: &'a mut dyn FnMut(&mut State)) -> Self {
        Self { meanwhile: Some(meanwhile), ..self }
    }

    /// Hands the replies to the client's output.
    pub fn finish(mut self) {
        self.client().wrote_up_to = self.wrote_up_to();
        self.hand_over(Vec::new());
        self.state.enforce_output_limits(self.id, 0);
    }

    /// Goes on in `next`. Returns how far the journal must be safe before the replies so far leave.
    #[inline]
    fn hand_over(&mut self, next: Vec<u8>) -> u64 {
        let position = if self.shows_keyspace { self.state.journal.binding() } else { 0 };
        self.state.clients.send_replies(
            self.id,
            std::mem::replace(&mut self.reply.bytes, next),
            position,
        );
        position
    }

    /// The whole reply to a request that changes nothing. It is sent from where it is stored, unless
    /// it is part of another reply.
    pub(super) fn long_bulk(&mut self, text: Text) -> Result {
        if self.is_muted || self.patience != Patience::MayWait {
            self.reply.bulk(text);
            return Ok(());
        }
        self.reply.bulk_header(text.len());
        let next = self.state.clients.buffers.take();
        let position = self.hand_over(next);
        self.state.clients.send_stored(self.id, text, position);
        self.reply.raw(b"\r\n");
        Ok(())
    }

    #[inline]
    pub fn client(&mut self) -> &mut Client {
        &mut self.state.clients[self.id]
    }

    #[inline]
    pub(super) fn now_ms(&self) -> u64 {
        self.state.clock.unix_ms()
    }

    #[inline(always)]
    pub(super) fn enter_keyspace(&mut self) -> Result {
        if let Some(failure) = &self.state.marks.failure {
            std::hint::cold_path();
            return Err(failure.clone().into());
        }
        self.shows_keyspace = true;
        Ok(())
    }

    /// About the most journal that a request can make. Several effects may each repeat its key.
    #[inline(always)]
    pub(super) fn journal_bytes(&self, spec: &Spec, args: Args) -> usize {
        let (words, key) = (
            args.iter().map(|word| word.len() + 16).sum::<usize>(),
            args.get(1).map_or(0, |key| key.len()),
        );
        words
            + 4 * key
            + 256
            + spec.extra_journal.and_then(|estimate| estimate(self, args)).unwrap_or(0)
    }

    /// Finds room for `bytes` of journal. Ask before changing anything.
    #[inline]
    pub(super) fn reserve(&mut self, bytes: usize) -> Result {
        let room = self.state.reserve(bytes);
        // A transaction or a script must not stop half way. Short of room, its reply waits for more.
        if self.patience == Patience::None { Ok(()) } else { Ok(room?) }
    }

    /// How far the journal must be synced for all that this client has written to be on disk.
    pub(super) fn wrote_up_to(&mut self) -> u64 {
        let binding = self.state.journal.binding();
        if binding > self.binding_at_start { binding } else { self.client().wrote_up_to }
    }

    /// Journals the request as it came, for a command whose effect depends on nothing but the data.
    #[inline]
    pub(super) fn journal(&mut self, args: Args) {
        self.state.journal.command(self.db, args);
    }

    /// Journals `name key count`.
    #[inline]
    pub(super) fn journal_counted(&mut self, name: &str, key: &[u8], count: usize) {
        self.state.journal.effect(self.db, |effect| {
            effect.array(3);
            effect.field(name).bulk(key);
            effect.bulk_number(count);
        });
    }

    /// Replies with a measure of a key's value, which is zero if there is none.
    #[inline]
    pub(super) fn count_of<T: Type>(
        &mut self,
        key: &[u8],
        measure: impl Fn(&T) -> usize,
    ) -> Result {
        self.count(self.state.keyspace.read_as(self.db, key)?.map_or(0, measure))
    }

    pub(super) fn ok(&mut self) -> Result {
        self.reply.ok();
        Ok(())
    }

    pub(super) fn null(&mut self) -> Result {
        self.reply.null();
        Ok(())
    }

    pub(super) fn null_array(&mut self) -> Result {
        self.reply.null_array();
        Ok(())
    }

    pub(super) fn empty_array(&mut self) -> Result {
        self.reply.array(0);
        Ok(())
    }

    #[inline]
    pub(super) fn count(&mut self, count: impl Into<usize>) -> Result {
        self.reply.count(count.into());
        Ok(())
    }
}
