//! Running what clients send, a fair share at a time.

use super::Engine;
use crate::command::Call;
use crate::config::{ClientClass, Config};
use crate::resp::{Batch, Limits, Request};
use crate::state::{ClientId, Clock, Closing, State};
use bytes::{Buf, BytesMut};
use std::time::Duration;

/// A client's go ends with the request that passes either bound. The rest waits for the next turn.
const TIME_PER_GO: Duration = Duration::from_millis(1);
const BYTES_PER_GO: usize = 1 << 20;

/// A client that pipelines and never reads has its requests put off once it is owed this much.
pub const MAX_OWED_BYTES: usize = 64 << 20;

const MAX_OWED_BEFORE_LOGIN: usize = 256 << 10;

/// Called now and then in the middle of a script that is taking too long. It may connect, read and
/// flush any client but [the script's own](Engine::is_running_script), and must do nothing else.
pub type Meanwhile<'a> = &'a mut dyn FnMut(&mut Engine);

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
        self.state.stats.reads += 1;
        self.state.stats.input_bytes += bytes.len() as u64;
        let client = &mut self.state.clients[id];
        client.input_bytes += bytes.len() as u64;
        if client.input.is_empty() {
            let (used, stop) = self.run(id, bytes, meanwhile);
            self.keep_unused(id, BytesMut::from(&bytes[used..]), stop);
        } else {
            client.input.extend_from_slice(bytes);
            self.run_kept_input(id, meanwhile);
        }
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
        if used >= input.len() - used {
            // A small remainder must not keep a large buffer alive.
            input = BytesMut::from(&input[used..]);
        } else {
            input.advance(used);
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
        let (mut batch, mut used, mut time_up) = (Batch::new(call.client().parser), 0, None);
        let owed = call.client().owed_bytes();
        let stop = loop {
            if call.state.shutdown_requested || !call.client().can_run() {
                break Stop::CannotGoOn;
            }
            if owed + call.reply.len() >= MAX_OWED_BYTES
                && used < input.len()
                && call.client().class() == ClientClass::Normal
            {
                break Stop::PutOff;
            }
            if let Some((args, length)) = batch.next() {
                if call.must_put_off(args) {
                    break Stop::PutOff;
                }
                used += length;
                call.dispatch(args);
            } else {
                let limits = match call.client().is_logged_in {
                    true => Limits::words_of(call.state.config.proto_max_bulk_len),
                    false => Limits::BEFORE_LOGIN,
                };
                match batch.refill(&input[used..], limits) {
                    Ok(Request::Multibulk(_)) => call.fetch_keys(&batch),
                    Ok(Request::Inline(length, words)) => {
                        let args: Vec<_> = words.iter().map(AsRef::as_ref).collect();
                        if call.must_put_off(&args) {
                            break Stop::PutOff;
                        }
                        used += length;
                        // Some methods of HTTP are commands too.
                        match args[..] {
                            [_, [b'/', ..], version] if version.starts_with(b"HTTP/") => {
                                call.drop_web_request()
                            }
                            _ => call.dispatch(&args),
                        }
                    }
                    Ok(Request::Incomplete) => break Stop::CannotGoOn,
                    Err(error) => call.fail_and_close(format!("ERR Protocol error: {error}")),
                }
            }
            if call.state.waiters.has_signals() {
                call.serve_waiters();
            }
            call.state.enforce_output_limits(id, call.reply.len());

            let now = call.state.clock.uptime();
            if now >= *time_up.get_or_insert_with(|| now + TIME_PER_GO) || used >= BYTES_PER_GO {
                break Stop::ShareUsed;
            }
        };
        call.state.stop_timing();
        call.client().is_put_off = stop == Stop::PutOff;
        call.client().parser = batch.parser;
        call.client().active_at = call.state.clock.uptime();
        call.finish();
        (used, stop)
    }
}
