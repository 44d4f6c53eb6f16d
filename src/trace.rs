//! Records what the loop does in Chrome's trace format, and narrates the broker's part of it.
//!
//! It is given commands' names and never their arguments, so a trace holds no payload or password.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::Instant;

/// The reactor's target, so that one filter turns on the whole story.
const NARRATOR: &str = "aeddy::ae";
const MAX_FILE_BYTES: u64 = 32 << 20;
/// The file ends with this after every write, so that it can be opened at any time.
const END: &[u8] = b"\n]\n";

#[derive(Clone, Copy)]
pub enum Category {
    Poll,
    File,
    Timer,
    BeforeSleep,
    Command,
    Flush,
}

pub struct Tracer {
    /// `None` if it only narrates, or the file is full.
    file: Option<File>,
    written: u64,
    unwritten: Vec<u8>,
    origin: Instant,
    pub turn: u64,
}

impl Tracer {
    /// `None` if nobody wants one. An empty `path` names no file.
    pub fn new(path: &Path) -> io::Result<Option<Box<Self>>> {
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true).mode(0o600);
        let file = (!path.as_os_str().is_empty()).then(|| options.open(path)).transpose()?;
        let is_wanted = file.is_some() || log::log_enabled!(target: NARRATOR, log::Level::Trace);
        let tracer =
            || Self { file, written: 0, unwritten: Vec::new(), origin: Instant::now(), turn: 0 };
        Ok(is_wanted.then(tracer).map(Box::new))
    }

    /// Narrates and records something that has just ended.
    pub fn tell(&mut self, category: Category, text: &str, started: Instant) {
        log::trace!(target: NARRATOR, "    {text}");
        self.record(category, text, started);
    }

    pub fn record(&mut self, category: Category, text: &str, started: Instant) {
        const MAX_NAME_CHARS: usize = 200;
        if self.file.is_none() {
            return;
        }
        let micros = |time: std::time::Duration| time.as_nanos() as f64 / 1000.0;
        let event = serde_json::json!({
            "name": text.chars().take(MAX_NAME_CHARS).collect::<String>(),
            "cat": (["poll", "file", "timer", "before-sleep", "command", "flush"][category as usize]),
            "ph": "X",
            "ts": micros(started - self.origin),
            "dur": micros(started.elapsed()),
            "pid": 1,
            "tid": 1,
            "args": { "turn": self.turn },
        });
        let is_first = self.written == 0 && self.unwritten.is_empty();
        self.unwritten.extend(format!("{}\n{event}", if is_first { '[' } else { ',' }).bytes());
        if matches!(category, Category::BeforeSleep) || self.unwritten.len() > 1 << 20 {
            self.write();
        }
    }

    fn write(&mut self) {
        let (Some(file), events) = (&self.file, std::mem::take(&mut self.unwritten)) else {
            return;
        };
        let end = self.written + events.len() as u64;
        let outcome = match end + END.len() as u64 {
            ..=MAX_FILE_BYTES => file.write_all_at(&[&events, END].concat(), self.written),
            _ => Err(io::Error::other("it has reached 32 MB")),
        };
        self.written = end;
        if let Err(error) = outcome {
            log::warn!("The loop-trace file ends here: {error}");
            self.file = None;
        }
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        if !self.unwritten.is_empty() {
            self.write();
        }
    }
}
