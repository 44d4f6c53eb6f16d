//! Bringing replicas up to date, and keeping them so.

use super::encode;
use super::upload::{Slice, Upload};
use crate::state::{ClientId, Closing, Stage, State};
use std::io::ErrorKind;
use std::sync::mpsc::Sender;
use std::time::Duration;

/// A replica is given more of its snapshot while it is owed less than this.
const UPLOAD_WINDOW_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Primary {
    /// By the client's number, which is not reused.
    uploads: Vec<(u64, Upload)>,
    /// Where the copies go, while the keyspace is being walked.
    walk: Option<Sender<Slice>>,
    /// These three are uptimes.
    pinged_at: Duration,
    ticked_at: Duration,
    had_replicas_at: Duration,
}

impl Primary {
    /// Call it between steps, before flushing.
    #[inline]
    pub fn turn(&mut self, state: &mut State) {
        if !state.replication.replicas.is_empty() || self.patience().is_some() {
            self.serve(state);
        }
        state.pass_on_effects();
        // A replica's history is its primary's, byte for byte.
        if state.journal.is_relaying() && state.is_replica() {
            state.journal.set_relaying(false);
        }
    }

    /// How long it can do without a turn.
    #[inline]
    pub fn patience(&self) -> Option<Duration> {
        match (&self.walk, self.uploads.is_empty()) {
            (Some(_), _) => Some(Duration::ZERO),
            (None, false) => Some(Duration::from_millis(1)),
            (None, true) => None,
        }
    }

    fn serve(&mut self, state: &mut State) {
        state.pass_on_effects();
        if std::mem::take(&mut state.replication.wants_acknowledgements)
            && state.journal.is_relaying()
        {
            state.pass_on(&encode(&[b"REPLCONF", b"GETACK", b"*"]));
        }
        for index in 0..state.replication.replicas.len() {
            match state.replication.replicas.get_index(index) {
                Some((&id, replica))
                    if matches!(replica.stage, Stage::Asking(_) | Stage::Queued) =>
                {
                    self.answer(state, id)
                }
                _ => {}
            }
        }
        if let Some(walk) = self.walk.take() {
            let (copies, is_complete) = state.keyspace.continue_capture();
            if walk.send(Some(copies)).is_err() || is_complete {
                let _ = walk.send(None);
                state.end_capture();
            } else {
                self.walk = Some(walk);
            }
        }
        self.uploads.retain(|(number, upload)| {
            state.clients.find(*number).is_some_and(|id| forward(state, id, upload))
        });
    }

    fn answer(&mut self, state: &mut State, id: ClientId) {
        let is_cut_off = state.is_cut_off();
        let (history, replica) = (&state.replication.history, &mut state.replication.replicas[&id]);
        if let Stage::Asking(known) = std::mem::replace(&mut replica.stage, Stage::Queued) {
            if let Some(missing) =
                known.as_ref().and_then(|(name, offset)| history.since(name, *offset))
            {
                log::info!(
                    "Resuming the replica {} with {} bytes",
                    state.clients[id],
                    missing.len()
                );
                let name =
                    if replica.takes_new_name { format!(" {}", history.id) } else { String::new() };
                state.clients.send_replies(id, format!("+CONTINUE{name}\r\n").into(), 0);
                state.clients.send_replies(id, missing, 0);
                replica.stage = Stage::Online;
                state.stats.partial_syncs += 1;
                return;
            }
            state.stats.refused_partial_syncs +=
                u64::from(known.is_some_and(|(name, _)| name != b"?"));
        }
        // Only a live link says which database the history has selected.
        if is_cut_off
            || state.keyspace.is_being_captured()
            || state.store.as_ref().is_some_and(|store| store.is_busy())
        {
            return;
        }

        log::info!("Sending a snapshot to the replica {}", state.clients[id]);
        if !replica.is_silent {
            state.clients.send_replies(
                id,
                format!("+FULLRESYNC {} {}\r\n", history.id, history.offset).into(),
                0,
            );
        }
        replica.stage = Stage::Copying(Vec::new());
        let takes_mark = replica.takes_mark;
        if !state.is_replica() && !state.replication.replicas[&id].wants_snapshot_only {
            state.replication.history.backlog.get_or_insert_default();
            state.journal.set_relaying(true);
        }
        match Upload::start(state, takes_mark) {
            Ok((upload, walk)) => {
                state.keyspace.begin_capture();
                state.stats.full_syncs += 1;
                self.uploads.push((state.clients[id].number, upload));
                self.walk = Some(walk);
            }
            Err(error) => drop_replica(state, id, &error.to_string()),
        }
    }

    /// Pings and timeouts.
    pub fn cron(&mut self, state: &mut State) {
        let (now, settings) = (state.clock.uptime(), &state.config.replication);
        let [ping, timeout, ttl] =
            [settings.ping_seconds, settings.timeout_seconds, settings.backlog_seconds]
                .map(|seconds| Duration::from_secs(seconds.into()));
        if state.is_replica() || state.replication.listed().next().is_some() {
            self.had_replicas_at = now;
        } else if state.journal.is_relaying() && !ttl.is_zero() && now - self.had_replicas_at > ttl
        {
            state.forget_history();
        }
        if now - self.ticked_at < Duration::from_secs(1) {
            return;
        }
        self.ticked_at = now;
        if now - self.pinged_at >= ping
            && !state.is_passive()
            && state.replication.online().next().is_some()
        {
            self.pinged_at = now;
            state.pass_on_effects();
            state.pass_on(&encode(&[b"PING"]));
        }
        let mut lost = Vec::new();
        for (&id, replica) in &state.replication.replicas {
            let heard_at = match replica.stage {
                // An empty line tells it that its turn will come.
                Stage::Queued => {
                    state.clients.send_replies(id, b"\n".into(), 0);
                    now
                }
                Stage::Copying(_) | Stage::Loading(_) => state.clients[id].active_at,
                Stage::Online if !replica.is_silent => replica.heard_at,
                _ => now,
            };
            lost.extend((now.saturating_sub(heard_at) > timeout).then_some(id));
        }
        lost.into_iter().for_each(|id| {
            drop_replica(state, id, "it has been silent for longer than repl-timeout")
        });
    }
}

/// Moves what is ready of a snapshot into the replica's output. Returns whether there is more.
fn forward(state: &mut State, id: ClientId, upload: &Upload) -> bool {
    while state.clients[id].owed_bytes() < UPLOAD_WINDOW_BYTES
        && state.clients[id].closing().is_none()
    {
        match upload.next_piece() {
            Ok(Some(piece)) => state.clients.send_replies(id, piece, 0),
            Ok(None) => {
                finish(state, id);
                return false;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => drop_replica(state, id, &error.to_string()),
        }
    }
    state.clients[id].closing().is_none()
}

fn finish(state: &mut State, id: ClientId) {
    let Some(replica) = state.replication.replicas.get_mut(&id) else { return };
    replica.heard_at = state.clock.uptime();
    match std::mem::replace(&mut replica.stage, Stage::Online) {
        _ if replica.wants_snapshot_only => state.close_client(id, Closing::AfterReply),
        Stage::Copying(changes) if replica.takes_mark => replica.stage = Stage::Loading(changes),
        Stage::Copying(changes) => state.clients.send_replies(id, changes, 0),
        _ => {}
    }
}

fn drop_replica(state: &mut State, id: ClientId, reason: &str) {
    log::warn!("Disconnecting the replica {}: {reason}", state.clients[id]);
    state.clients.close(id, Closing::Now);
}
