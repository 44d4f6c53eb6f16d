//! Dispatch: the checks that every request goes through, and what a handler is given.

use super::access::Context;
use super::blocking::{Patience, Waiting};
use super::parse::is;
use super::table::Command;
use super::{Error, Flag, Result, Spec, Table};
use crate::resp::{Args, Batch, Writer};
use crate::state::{Client, ClientId, Closing, DbIndex, Publisher, ReplyMode, State, Type};
use crate::trace::Category;
use std::time::Instant;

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
        let position = if self.shows_keyspace { self.state.journal.binding() } else { 0 };
        self.state.clients.send_replies(self.id, self.reply.bytes, position);
        self.state.enforce_output_limits(self.id, 0);
    }

    #[inline]
    pub fn client(&mut self) -> &mut Client {
        &mut self.state.clients[self.id]
    }

    #[inline]
    pub(super) fn now_ms(&self) -> u64 {
        self.state.clock.unix_ms()
    }

    /// Has the keys of requests that are about to run brought into the processor's cache.
    #[inline]
    pub fn fetch_keys(&self, batch: &Batch) {
        let database = &self.state.keyspace[self.db];
        if batch.len() > 1 && database.outgrows_cache() {
            let mut keys = Vec::with_capacity(batch.len());
            for args in batch.iter().filter(|args| args.len() > 1) {
                let specs =
                    self.table.find_top_level(args[0]).map_or(&[][..], |command| command.spec.keys);
                specs.iter().for_each(|spec| keys.extend(spec.find(args).take(4)));
            }
            database.fetch(&keys);
        }
    }

    /// Runs, queues or refuses one request. An empty one is ignored.
    #[inline]
    pub fn dispatch(&mut self, args: Args) {
        let reply_start = self.reply.len();
        let mode = &mut self.client().reply_mode;
        let is_muted = *mode != ReplyMode::On;
        if *mode == ReplyMode::SkipNext {
            *mode = ReplyMode::On;
        }
        self.is_muted = is_muted;
        if args.is_empty() {
            return;
        }

        match self.table.resolve(args) {
            Ok(command) => self.admit(command, args),
            Err(_) if is(args[0], "POST") || is(args[0], "Host:") => self.drop_web_request(),
            Err(error) => self.refuse(None, &error),
        }
        if self.state.script.is_none() {
            self.state.journal.end_step();
        }
        self.end_reply(reply_start);
    }

    #[inline]
    pub(super) fn end_reply(&mut self, reply_start: usize) {
        if self.is_muted {
            self.reply.bytes.truncate(reply_start);
        }
        if !self.pushes.is_empty() {
            self.reply.bytes.append(&mut self.pushes);
        }
    }

    #[inline]
    fn admit(&mut self, command: &Command, args: Args) {
        let spec = command.spec;
        let client = &mut self.state.clients[self.id];
        client.last_command = Some(command.id);
        if !spec.accepts(args.len()) {
            return self.refuse(Some(command), &Error::arity(spec.name));
        }
        if let Err(error) = self
            .authorize(command, args, Context::TopLevel)
            .and_then(|()| self.check_gates(command, args))
        {
            return self.refuse(Some(command), &error);
        }
        let client = &mut self.state.clients[self.id];
        if client.transaction.is_some() && spec.has(Flag::NoMulti) {
            return self
                .refuse(Some(command), &"ERR Command not allowed inside a transaction".into());
        }
        if !client.subscriptions.is_empty()
            && !self.reply.is_resp3()
            && !spec.has(Flag::WhileSubscribed)
        {
            let allowed = "only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context";
            return self.refuse(
                Some(command),
                &format!("ERR Can't execute '{}': {allowed}", spec.name).into(),
            );
        }
        if self.state.script.is_some() && !spec.has(Flag::AllowBusy) {
            return self.refuse(Some(command), &Error::BUSY);
        }
        if let Some(transaction) = &mut client.transaction
            && !spec.has(Flag::Unqueued)
        {
            // Half the limit, so that the client hears why, and is not just disconnected.
            if !transaction.queue(command.id, args, self.state.config.query_buffer_limit / 2) {
                let error = "ERR the transaction is larger than half of client-query-buffer-limit";
                return self.refuse(Some(command), &error.into());
            }
            return self.reply.simple("QUEUED");
        }
        self.is_muted &= !spec.has(Flag::Pushes);
        self.execute_timed(command, args);
        if self.waiting.is_some() {
            self.start_waiting(command.id);
        }
    }

    #[inline(always)]
    pub(super) fn execute_timed(&mut self, command: &Command, args: Args) {
        let is_timed_alone = self.state.start_timing(command.id, command.spec.is_quick());
        let started = self.state.clock.uptime();
        self.execute(command, args);
        if is_timed_alone {
            self.state.lap();
            let took = self.state.clock.uptime() - started;
            if took >= self.state.timing.threshold {
                self.note_slow(command, args, took);
            }
        }
    }

    /// Counts and runs a command that has been admitted.
    #[inline(always)]
    pub(super) fn execute(&mut self, command: &Command, args: Args) {
        // A script is shown ahead of the commands that it runs.
        let is_monitored = !self.state.monitors.is_empty();
        if is_monitored && command.spec.has(Flag::SkipMonitor) {
            self.show_monitors(command, args);
        }
        self.run(command, args);
        if is_monitored && !command.spec.has(Flag::SkipMonitor) {
            self.show_monitors(command, args);
        }
        self.state.stats.command(command.id).calls += 1;
        self.client().commands += 1;
        self.publish_events();
    }

    /// Serves the clients that the last request has given something, and passes on their events.
    pub fn serve_waiters(&mut self) {
        if self.state.script.is_some() {
            return;
        }
        super::serve_signals(self.state, self.table);
        self.publish_events();
        self.reply.bytes.append(&mut self.pushes);
    }

    #[inline]
    fn publish_events(&mut self) {
        if !self.state.keyspace.events.is_empty() {
            self.state.publish_events(Some(Publisher { id: self.id, pushes: &mut self.pushes }));
        }
    }

    #[inline(always)]
    pub(super) fn run(&mut self, command: &Command, args: Args) {
        if self.state.tracer.is_some() {
            self.run_traced(command, args)
        } else {
            self.run_plain(command, args)
        }
    }

    #[cold]
    fn run_traced(&mut self, command: &Command, args: Args) {
        let (name, started) = (command.spec.name.to_uppercase().replace('|', " "), Instant::now());
        self.run_plain(command, args);
        let client = &self.state.clients[self.id];
        let outcome = match (self.patience == Patience::IsWaiting, self.waiting.is_some()) {
            (false, false) => "runs",
            (false, true) => "blocks in",
            (true, false) => "is woken in",
            (true, true) => "stays blocked in",
        };
        let text = format!("{} {outcome} {name}", client.title());
        self.state
            .tracer
            .iter_mut()
            .for_each(|tracer| tracer.tell(Category::Command, &text, started));
    }

    #[inline(always)]
    fn run_plain(&mut self, command: &Command, args: Args) {
        if let Err(error) =
            self.prepare(command.spec, args).and_then(|()| (command.spec.handler)(self, args))
        {
            self.state.stats.command(command.id).failed_calls += 1;
            self.fail(&error);
        }
    }

    /// Sees to it that a command's keys have not expired, and that what it changes can be stored.
    #[inline]
    fn prepare(&mut self, spec: &Spec, args: Args) -> Result {
        if spec.has(Flag::Write) && self.state.is_room_limited() {
            self.reserve(self.journal_bytes(spec, args))?;
        }
        if spec.uses_keyspace() {
            self.enter_keyspace()?;
        }
        if self.state.keyspace.may_have_expired(self.now_ms()) {
            self.state.hide_expired_if_passive();
            spec.keys_in(args).for_each(|(key, _)| self.state.expire_if_due(self.db, key));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn enter_keyspace(&mut self) -> Result {
        if let Some(failure) = &self.state.marks.failure {
            return Err(failure.clone().into());
        }
        self.shows_keyspace = true;
        Ok(())
    }

    /// About the most journal that a request can make. Several effects may each repeat its key.
    #[inline]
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

    /// Answers a request that will not run. Inside MULTI, that dooms the transaction.
    #[cold]
    pub(super) fn refuse(&mut self, command: Option<&Command>, error: &Error) {
        if let Some(command) = command {
            self.state.stats.command(command.id).rejected_calls += 1;
        }
        if command.is_some_and(|command| command.spec.name == "exec") {
            self.state.end_transaction(self.id);
            return self.fail(&Error::transaction_discarded(error));
        }
        if let Some(transaction) = &mut self.client().transaction {
            transaction.is_aborted = true;
        }
        self.fail(error);
    }

    pub(super) fn fail(&mut self, error: &Error) {
        self.state.stats.count_error(error.text());
        self.reply.error(error.text());
    }

    /// Sends a last error, after which the connection closes.
    pub fn fail_and_close(&mut self, text: String) {
        self.fail(&text.into());
        self.state.close_client(self.id, Closing::AfterReply);
    }

    /// A web page can make a browser POST to this port, and the body's lines would run as commands.
    #[cold]
    pub fn drop_web_request(&mut self) {
        log::warn!("Disconnecting {}: it sent an HTTP request", self.client());
        self.state.close_client(self.id, Closing::AfterReply);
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
