//! Running what clients send, a fair share at a time.

use super::Engine;
use crate::command::Call;
use crate::config::{ClientClass, Config};
use crate::resp::{Batch, Limits, Request};
use crate::state::{Client, ClientId, Clock, Closing, State};
use bytes::{Buf, BytesMut};
use std::borrow::Cow;
use std::time::Duration;

/// A client's go ends with the request that passes any bound. The rest waits for the next turn.
const TIME_PER_GO: Duration = Duration::from_millis(1);
const BYTES_PER_GO: usize = 1 << 20;
/// This much is still in the processor's cache when it is sent.
const REPLY_BYTES_PER_GO: usize = 256 << 10;

/// The rest of a word that lacks this much is read straight to where its start is.
const LONG_WORD_BYTES: usize = 32 << 10;

/// A client that pipelines and never reads has its requests put off once it is owed this much.
pub const MAX_OWED_BYTES: usize = 64 << 20;

const MAX_OWED_BEFORE_LOGIN: usize = 256 << 10;

/// Called now and then in the middle of a script that is taking too long. It may connect, read and
/// flush any client but [the script's own](Engine::is_running_script), and must do nothing else.
type Meanwhile<'a> = &'a mut dyn FnMut(&mut Engine);

/// Why a go ended.
#[derive(PartialEq, Eq)]
enum Stop {
    /// The client must send more, is waiting, or is closing.
    CannotGoOn,
    ShareUsed,
    PutOff,
}

impl Engine {
    /// Runs the requests in `bytes`. Only what cannot be run yet is copied.
    pub fn receive(&mut self, id: ClientId, bytes: &[u8], meanwhile: Meanwhile) {
        let client = self.count_read(id, bytes.len());
        if client.input.is_empty() {
            let (used, stop) = self.run(id, bytes, meanwhile);
            self.keep_unused(id, BytesMut::from(&bytes[used..]), stop);
        } else {
            client.input.extend_from_slice(bytes);
            self.run_kept_input(id, meanwhile);
        }
    }

    /// For a client that is in the middle of a long word: its input, and how much to add to that.
    #[inline]
    pub(crate) fn long_input(&mut self, id: ClientId) -> Option<(&mut BytesMut, usize)> {
        /// Enough for the start of the next request, which may be another like it.
        const BEYOND_BYTES: usize = 1 << 10;
        let client = Some(&mut self.state.clients[id]).filter(|client| !client.input.is_empty())?;
        let missing = Some(client.parser.missing_bytes(&client.input))
            .filter(|&bytes| bytes >= LONG_WORD_BYTES)?;
        // Room follows what has arrived, and not what is promised.
        let allowed =
            (4 * client.input.len()).max(client.input.capacity()).clamp(64 << 10, BYTES_PER_GO);
        Some((&mut client.input, allowed.min(missing + BEYOND_BYTES)))
    }

    /// Like [`receive`](Self::receive), for bytes that have been added to a [long input](Self::long_input).
    pub(crate) fn receive_in_place(&mut self, id: ClientId, count: usize, meanwhile: Meanwhile) {
        self.count_read(id, count);
        self.run_kept_input(id, meanwhile);
    }

    #[inline]
    fn count_read(&mut self, id: ClientId, bytes: usize) -> &mut Client {
        self.state.stats.reads += 1;
        self.state.stats.input_bytes += bytes as u64;
        let client = &mut self.state.clients[id];
        client.input_bytes += bytes as u64;
        client
    }

    /// Whether a client has requests left over. Reading more from it would only pile them up.
    pub fn is_behind(&self, id: ClientId) -> bool {
        self.state.clients[id].is_behind
    }

    /// Whether a client's script is running.
    pub fn is_running_script(&self, id: ClientId) -> bool {
        self.state.script.is_some_and(|script| script.client == id)
    }

    /// Gives one go to each client that has requests left over. Returns whether any still has.
    pub fn catch_up(&mut self, meanwhile: Meanwhile) -> bool {
        for _ in 0..self.state.clients.behind_count() {
            if let Some(id) = self.state.clients.pop_behind() {
                self.run_kept_input(id, meanwhile);
            }
        }
        self.state.clients.behind_count() > 0
    }

    fn run_kept_input(&mut self, id: ClientId, meanwhile: Meanwhile) {
        let mut input = std::mem::take(&mut self.state.clients[id].input);
        let (used, stop) = self.run(id, &input, meanwhile);
        let missing = self.state.clients[id].parser.missing_bytes(&input[used..]);
        // A small remainder must not keep a large buffer alive, unless it is about to fill it.
        let fills_it =
            missing >= LONG_WORD_BYTES && input.len() <= (2 * missing).min(2 * BYTES_PER_GO);
        let is_mostly_used = used >= input.len() - used;
        if is_mostly_used && !fills_it {
            input = BytesMut::from(&input[used..]);
        } else {
            input.advance(used);
            // Moved to the front, all its room is in its capacity, which is counted.
            _ = is_mostly_used && input.try_reclaim(input.capacity());
        }
        self.keep_unused(id, input, stop);
    }

    fn keep_unused(&mut self, id: ClientId, unused: BytesMut, stop: Stop) {
        let state = &mut self.state;
        let client = &mut state.clients[id];
        if client.closing().is_none() {
            client.input = unused;
        }
        // Before a login there is nothing to say that needs more than a few short replies.
        let is_flooding = !client.is_logged_in && client.owed_bytes() > MAX_OWED_BEFORE_LOGIN;
        if state.clients.weigh_input(id) > state.config.query_buffer_limit || is_flooding {
            let problem = match is_flooding {
                true => "it has not logged in, and does not read its replies",
                false => "its requests are past client-query-buffer-limit",
            };
            log::warn!("Disconnecting {}: {problem}", state.clients[id]);
            state.stats.query_buffer_disconnections += 1;
            state.clients[id].input = BytesMut::new();
            state.close_client(id, Closing::Now);
        } else if stop == Stop::ShareUsed {
            state.clients.catch_up_later(id);
        } else if stop == Stop::CannotGoOn && state.clients[id].has_sent_all {
            state.close_client(id, Closing::AfterReply);
        }
    }

    /// Returns how many bytes were used up.
    fn run(&mut self, id: ClientId, input: &[u8], meanwhile: Meanwhile) -> (usize, Stop) {
        // This engine is borrowed by the call, so a stand-in holds its state for the while.
        let mut attend = |state: &mut State| {
            let mut stand_in = Self::new(Config::default(), Clock::starting_at(0), 0);
            std::mem::swap(state, &mut stand_in.state);
            meanwhile(&mut stand_in);
            std::mem::swap(state, &mut stand_in.state);
        };
        let mut call = Call::new(&mut self.state, &self.table, id).attending_to_others(&mut attend);
        let (mut batch, mut used) = (Batch::new(call.client().parser), 0);
        let time_up = call.state.ready_timing() + TIME_PER_GO;
        let stop = loop {
            let client = &call.state.clients[id];
            if call.state.shutdown_requested || !client.can_run() {
                break Stop::CannotGoOn;
            }
            if client.owed_bytes() + call.reply.len() >= MAX_OWED_BYTES
                && used < input.len()
                && client.class() == ClientClass::Normal
            {
                break Stop::PutOff;
            }
            if let Some((args, length)) = batch.next() {
                if call.must_put_off(args) {
                    break Stop::PutOff;
                }
                used += length;
                call.dispatch(args);
            } else if used == input.len() {
                break Stop::CannotGoOn;
            } else {
                let limits = match client.is_logged_in {
                    true => Limits::words_of(call.state.config.proto_max_bulk_len),
                    false => Limits::BEFORE_LOGIN,
                };
                match batch.refill(&input[used..], limits) {
                    Ok(Request::Multibulk(_)) => {
                        call.prefetch(&batch);
                        continue;
                    }
                    Ok(Request::Inline(length, words)) if run_inline(&mut call, &words) => {
                        used += length
                    }
                    Ok(Request::Inline(..)) => break Stop::PutOff,
                    Ok(Request::Incomplete) => break Stop::CannotGoOn,
                    Err(error) => call.fail_and_close(format!("ERR Protocol error: {error}")),
                }
            }
            if call.state.waiters.has_signals() {
                call.serve_waiters();
            }
            call.state.enforce_output_limits(id, call.reply.len());

            let is_much = used >= BYTES_PER_GO || call.reply.len() >= REPLY_BYTES_PER_GO;
            if is_much || call.state.clock.uptime() >= time_up {
                break Stop::ShareUsed;
            }
        };
        call.state.end_timing();
        call.client().is_put_off = stop == Stop::PutOff;
        call.client().parser = batch.parser;
        call.client().active_at = call.state.clock.uptime();
        call.finish();
        (used, stop)
    }
}

/// Returns `false` if the request is put off.
#[inline(never)]
fn run_inline(call: &mut Call, words: &[Cow<[u8]>]) -> bool {
    let args: Vec<_> = words.iter().map(AsRef::as_ref).collect();
    match args[..] {
        _ if call.must_put_off(&args) => return false,
        // Some methods of HTTP are commands too.
        [_, [b'/', ..], version] if version.starts_with(b"HTTP/") => call.drop_web_request(),
        _ => call.dispatch(&args),
    }
    true
}
