//! Following a primary: the greeting, a snapshot if need be, and then its changes.

use super::download::{Download, Loaded};
use super::encode;
use crate::engine::{Engine, Steps};
use crate::persist::contents::TOO_FEW_DATABASES;
use crate::resp::parse_digits;
use crate::state::{ClientId, Closing, DbIndex, LinkState, Peer, Role, State};
use std::io::{self, ErrorKind};
use std::time::Duration;

const MAX_LINE_BYTES: usize = 4096;
const REPORT_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
enum Phase {
    /// So many answers are still to come, the first of them to AUTH if there is a password.
    Greeting {
        unanswered: usize,
        awaits_login: bool,
    },
    Asked,
    /// The snapshot is of this history, at this offset.
    Copying(String, u64, Option<Box<Download>>),
    #[default]
    Following,
}

/// Why the link cannot go on.
enum Failure {
    /// Another try may do better.
    Passing(String),
    Lasting(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let is_lasting = matches!(error.kind(), ErrorKind::Unsupported | TOO_FEW_DATABASES);
        if is_lasting { Self::Lasting(error.to_string()) } else { Self::Passing(error.to_string()) }
    }
}

#[derive(Default)]
pub struct Follower {
    phase: Phase,
    line: Vec<u8>,
    steps: Steps,
    /// The database that the history had selected when the last link ended.
    db: DbIndex,
    /// These two are uptimes.
    heard_at: Duration,
    reported_at: Duration,
    /// How much of the history is on disk, and the next journal position and offset that will be.
    synced: u64,
    syncing: Option<(u64, u64)>,
}

impl Follower {
    /// Makes a client of a new connection to the primary, and greets it.
    pub fn connect(&mut self, state: &mut State, peer: Peer) -> ClientId {
        state.stop_timing();
        let id = state.clients.add(peer, state.clock.uptime());
        (state.clients[id].role, state.clients[id].db) = (Role::Primary, self.db);
        (state.replication.link.client, state.replication.link.state) =
            (Some(id), LinkState::Greeting);

        let (config, settings) = (&state.config, &state.config.replication);
        let own_port = if config.tls.for_replication && config.tls.port != 0 {
            config.tls.port
        } else {
            config.port
        };
        let port = if settings.announced_port == 0 { own_port } else { settings.announced_port }
            .to_string();
        let (user, password, host) =
            (&settings.user[..], &settings.password.0[..], settings.announced_host.as_bytes());
        let login = if user.is_empty() {
            encode(&[b"AUTH", password])
        } else {
            encode(&[b"AUTH", user, password])
        };
        let requests = [
            (!password.is_empty()).then_some(login),
            Some(encode(&[b"REPLCONF", b"listening-port", port.as_bytes()])),
            (!host.is_empty()).then(|| encode(&[b"REPLCONF", b"ip-address", host])),
            Some(encode(&[b"REPLCONF", b"capa", b"eof", b"capa", b"psync2"])),
        ];
        let requests: Vec<_> = requests.into_iter().flatten().collect();
        let phase =
            Phase::Greeting { unanswered: requests.len(), awaits_login: !password.is_empty() };
        *self = Self { phase, db: self.db, heard_at: state.clock.uptime(), ..Self::default() };
        state.clients.send_replies(id, requests.concat(), 0);
        id
    }

    pub fn receive(&mut self, engine: &mut Engine, id: ClientId, bytes: &[u8]) {
        engine.state.stop_timing();
        self.heard_at = engine.uptime();
        engine.state.stats.input_bytes += bytes.len() as u64;
        engine.state.clients[id].active_at = self.heard_at;
        if let Err(failure) =
            self.take(&mut engine.state, id, bytes).and_then(|()| self.apply(engine, id))
        {
            self.fail(&mut engine.state, id, failure);
        }
    }

    /// How long it can do without a turn.
    #[inline]
    pub fn patience(&self) -> Option<Duration> {
        matches!(self.phase, Phase::Copying(..)).then_some(Duration::from_millis(5))
    }

    /// Call it between steps, after the store has had its turn.
    #[inline]
    pub fn turn(&mut self, engine: &mut Engine) {
        let Some(id) = engine.state.replication.link.client else {
            self.phase = Phase::Following;
            return;
        };
        if let Err(failure) = self.look_after(engine, id) {
            self.fail(&mut engine.state, id, failure);
        }
    }

    fn look_after(&mut self, engine: &mut Engine, id: ClientId) -> Result<(), Failure> {
        let (now, timeout) = (engine.uptime(), engine.config().replication.timeout_seconds);
        let is_due = now - self.reported_at >= REPORT_EVERY;
        // While its own disk or thread is behind, the silence is not the primary's.
        if engine.must_wait(id)
            || matches!(&self.phase, Phase::Copying(.., Some(download)) if download.has_arrived())
        {
            self.heard_at = now;
        }
        match &mut self.phase {
            _ if (now - self.heard_at).as_secs() > timeout.into() => {
                return Err(Failure::Passing(
                    "it has been silent for longer than repl-timeout".into(),
                ));
            }
            Phase::Copying(name, offset, Some(download)) => {
                // An earlier snapshot for a replica of our own must be through with the old data first.
                let is_free = !engine.state.keyspace.is_being_captured()
                    || engine.state.store.as_ref().is_some_and(|store| store.is_busy());
                if is_free && let Some(loaded) = download.finish()? {
                    let (name, offset) = (name.clone(), *offset);
                    self.take_up(&mut engine.state, id, loaded, name, offset)?;
                    self.apply(engine, id)?;
                } else if is_due {
                    self.reported_at = now;
                    engine.state.clients.send_replies(id, b"\n".into(), 0);
                }
            }
            Phase::Following => {
                let state = &mut engine.state;
                let stored =
                    self.syncing.take_if(|&mut (position, _)| position <= state.marks.synced);
                self.synced = stored.map_or(self.synced, |(_, offset)| offset);
                if is_due || stored.is_some() {
                    self.report(state, id);
                }
                self.note_unsynced(state);
            }
            _ => {}
        }
        Ok(())
    }

    fn note_unsynced(&mut self, state: &State) {
        let offset = state.replication.history.offset;
        if state.config.appendonly && offset > self.synced {
            self.syncing.get_or_insert((state.journal.binding(), offset));
        }
    }

    fn take(&mut self, state: &mut State, id: ClientId, mut bytes: &[u8]) -> Result<(), Failure> {
        while !bytes.is_empty() {
            match &mut self.phase {
                Phase::Copying(.., Some(download)) => {
                    self.steps.extend(download.take(std::mem::take(&mut bytes)))
                }
                Phase::Following => self.steps.extend(std::mem::take(&mut bytes)),
                _ => {
                    let end = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |end| end + 1);
                    self.line.extend(&bytes[..end]);
                    bytes = &bytes[end..];
                    if self.line.ends_with(b"\n") {
                        let line = std::mem::take(&mut self.line);
                        self.hear(state, id, line.trim_ascii())?;
                    } else if self.line.len() > MAX_LINE_BYTES {
                        return Err(Failure::Passing("it does not speak Redis's protocol".into()));
                    }
                }
            }
        }
        Ok(())
    }

    fn hear(&mut self, state: &mut State, id: ClientId, line: &[u8]) -> Result<(), Failure> {
        let unexpected = || Failure::Passing(format!("it says: {}", line.escape_ascii()));
        let name = |word: &[u8]| {
            let is_name = word.len() == 40 && word.iter().all(u8::is_ascii_hexdigit);
            is_name.then(|| String::from_utf8_lossy(word).into_owned()).ok_or_else(unexpected)
        };
        let words: Vec<_> = line.split(|&byte| byte == b' ').collect();
        match (&mut self.phase, &words[..]) {
            (_, [b""]) => {}
            (Phase::Greeting { awaits_login: true, .. }, [[b'-', ..], ..]) => {
                return Err(unexpected());
            }
            (Phase::Greeting { unanswered: unanswered @ 2.., awaits_login }, _) => {
                (*unanswered, *awaits_login) = (*unanswered - 1, false)
            }
            (Phase::Greeting { .. }, _) => {
                let history = &state.replication.history;
                let next = (history.offset + 1).to_string();
                let known = history.backlog.as_ref().map_or(["?", "-1"], |_| [&history.id, &next]);
                state.clients.send_replies(
                    id,
                    encode(&[b"PSYNC", known[0].as_bytes(), known[1].as_bytes()]),
                    0,
                );
                self.phase = Phase::Asked;
            }
            (Phase::Asked, [b"+CONTINUE", rest @ ..]) => {
                if let Some(new) =
                    rest.first().filter(|new| **new != state.replication.history.id.as_bytes())
                {
                    state.rename_history(Some(name(new)?));
                }
                log::info!("Resumed following the primary");
                self.go_online(state, id);
            }
            (Phase::Asked, [b"+FULLRESYNC", history, offset]) => {
                let offset = parse_digits(offset)
                    .filter(|&offset| offset < 1 << 62)
                    .ok_or_else(unexpected)?;
                self.phase = Phase::Copying(name(history)?, offset, None);
                state.replication.link.state = LinkState::Copying;
            }
            (Phase::Copying(.., download), [[b'$', header @ ..]]) => {
                *download = Some(Download::start(header, state)?.into())
            }
            _ => return Err(unexpected()),
        }
        Ok(())
    }

    fn take_up(
        &mut self,
        state: &mut State,
        id: ClientId,
        (keyspace, db): Loaded,
        name: String,
        offset: u64,
    ) -> Result<(), Failure> {
        self.db = keyspace
            .find_db(db)
            .ok_or_else(|| Failure::Lasting("`databases` is too low".into()))?;
        state.clients[id].db = self.db;
        state.replace_data(keyspace, name, offset).map_err(Failure::Passing)?;
        log::info!("Loaded {} keys from the primary", state.keyspace.key_count());
        self.go_online(state, id);
        Ok(())
    }

    fn go_online(&mut self, state: &mut State, id: ClientId) {
        state.stop_timing();
        (self.phase, self.heard_at) = (Phase::Following, state.clock.uptime());
        (state.replication.link.state, state.replication.link.failed_copies) = (LinkState::Up, 0);
        self.report(state, id);
    }

    fn apply(&mut self, engine: &mut Engine, id: ClientId) -> Result<(), Failure> {
        const GETACK: &[u8] = b"*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n";
        let lasting = |error: crate::engine::ReplayError| Failure::Lasting(error.to_string());
        while matches!(self.phase, Phase::Following)
            && engine.state.replication.link.client == Some(id)
            && let Some(step) = self.steps.next().map_err(lasting)?
        {
            engine.apply(id, &step).map_err(lasting)?;
            engine.state.pass_on(&step);
            self.db = engine.state.clients[id].db;
            if step.starts_with(GETACK) {
                self.report(&mut engine.state, id);
            }
        }
        self.note_unsynced(&engine.state);
        Ok(())
    }

    fn report(&mut self, state: &mut State, id: ClientId) {
        let [offset, synced] =
            [state.replication.history.offset, self.synced].map(|offset| offset.to_string());
        let words = [b"REPLCONF", &b"ACK"[..], offset.as_bytes(), b"FACK", synced.as_bytes()];
        state.clients.send_replies(
            id,
            encode(&words[..if state.config.appendonly { 5 } else { 3 }]),
            0,
        );
        self.reported_at = state.clock.uptime();
    }

    fn fail(&mut self, state: &mut State, id: ClientId, failure: Failure) {
        state.close_client(id, Closing::Now);
        state.replication.link.failed_copies += u32::from(matches!(self.phase, Phase::Copying(..)));
        *self = Self { db: self.db, ..Self::default() };
        match failure {
            Failure::Passing(reason) => state.warn_now_and_then(format_args!(
                "The link to the primary failed, and will be tried again: {reason}"
            )),
            Failure::Lasting(reason) => {
                log::error!(
                    "No longer following the primary: {reason}. Put that right, and send REPLICAOF again"
                );
                state.forget_history();
                state.replication.link.state = LinkState::Stopped(reason);
            }
        }
    }
}
