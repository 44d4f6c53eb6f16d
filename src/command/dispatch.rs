//! A request's way from its words to its handler, with the checks that every one goes through.

use super::access::Context;
use super::blocking::Patience;
use super::parse::is;
use super::table::Command;
use super::{Call, Error, Flag, Result, Spec};
use crate::resp::Args;
use crate::state::{Closing, Publisher, ReplyMode};
use crate::trace::Category;
use std::time::Instant;

impl Call<'_> {
    /// Runs, queues or refuses one request. An empty one is ignored.
    #[inline(always)]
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

    #[inline(always)]
    pub(super) fn end_reply(&mut self, reply_start: usize) {
        if self.is_muted {
            self.reply.bytes.truncate(reply_start);
        }
        if !self.pushes.is_empty() {
            self.reply.bytes.append(&mut self.pushes);
        }
    }

    #[inline(always)]
    fn admit(&mut self, command: &Command, args: Args) {
        let spec = command.spec;
        let client = &mut self.state.clients[self.id];
        client.last_command = Some(command.id);
        if !spec.accepts(args.len()) {
            return self.refuse_arity(command);
        }
        let is_special =
            !client.is_trusted || client.transaction.is_some() || !client.subscriptions.is_empty();
        if is_special || self.state.script.is_some() || self.has_gates() {
            match self.check_all(command, args).and_then(|()| self.queue(command, args)) {
                Ok(false) => {}
                Ok(true) => return self.reply.raw(b"+QUEUED\r\n"),
                Err(error) => return self.refuse(Some(command), &error),
            }
        }
        self.is_muted &= !spec.has(Flag::Pushes);
        self.execute_timed(command, args);
        if self.waiting.is_some() {
            self.start_waiting(command.id);
        }
    }

    #[cold]
    fn refuse_arity(&mut self, command: &Command) {
        self.refuse(Some(command), &Error::arity(command.spec.name));
    }

    /// Permissions, the broker's state, and what is allowed inside MULTI or while subscribed.
    #[inline(never)]
    fn check_all(&mut self, command: &Command, args: Args) -> Result {
        self.authorize(command, args, Context::TopLevel)?;
        self.check_gates(command, args)?;
        let (client, spec) = (&self.state.clients[self.id], command.spec);
        if client.transaction.is_some() && spec.has(Flag::NoMulti) {
            return Err("ERR Command not allowed inside a transaction".into());
        }
        if !client.subscriptions.is_empty()
            && !self.reply.is_resp3()
            && !spec.has(Flag::WhileSubscribed)
        {
            let allowed = "only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context";
            return Err(format!("ERR Can't execute '{}': {allowed}", spec.name).into());
        }
        if self.state.script.is_some() && !spec.has(Flag::AllowBusy) {
            Err(Error::BUSY)
        } else {
            Ok(())
        }
    }

    /// Returns whether the request has joined a transaction.
    #[inline(never)]
    fn queue(&mut self, command: &Command, args: Args) -> Result<bool> {
        // Half the limit, so that the client hears why, and is not just disconnected.
        let max_bytes = self.state.config.query_buffer_limit / 2;
        let transaction =
            self.client().transaction.as_mut().filter(|_| !command.spec.has(Flag::Unqueued));
        match transaction.map(|transaction| transaction.queue(command.id, args, max_bytes)) {
            Some(false) => {
                Err("ERR the transaction is larger than half of client-query-buffer-limit".into())
            }
            queued => Ok(queued.is_some()),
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

    #[inline(always)]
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
    #[inline(always)]
    fn prepare(&mut self, spec: &Spec, args: Args) -> Result {
        if spec.has(Flag::Write) && self.state.is_room_limited() {
            self.reserve(self.journal_bytes(spec, args))?;
        }
        if spec.uses_keyspace() {
            self.enter_keyspace()?;
        }
        if self.state.keyspace.may_have_expired(self.now_ms()) {
            self.expire_keys(spec, args);
        }
        Ok(())
    }

    #[cold]
    fn expire_keys(&mut self, spec: &Spec, args: Args) {
        self.state.hide_expired_if_passive();
        spec.keys_in(args).for_each(|(key, _)| self.state.expire_if_due(self.db, key));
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

    #[cold]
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
}
