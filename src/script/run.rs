//! The script that is running, as the functions that it calls see it.
//!
//! Those are made once, and the host is borrowed for one run. So it is lent through a thread-local
//! that is set for just that long.

use super::failure::{self, Report};
use super::libraries::JsonSettings;
use super::lua::{self, Error};
use crate::resp::{Args, Protocol};
use scoped_tls_hkt::{ReborrowMut, scoped_thread_local};

/// What a script needs from the broker.
pub trait Host {
    /// Runs a command, and returns its reply.
    fn call(&mut self, words: Args, protocol: Protocol) -> &[u8];

    /// Whether a command may be run, or the text of an error if there is no such request.
    fn permits(&mut self, words: Args) -> Result<bool, &'static str>;

    /// Called every millisecond or so. Returns whether the script may go on.
    fn poll(&mut self) -> bool;
}

/// Each run starts with the same settings, whatever the last one chose.
pub struct Run {
    pub protocol: Protocol,
    pub json: JsonSettings,
    pub random: fastrand::Rng,
    pub is_killed: bool,
    pub report: Option<Report>,
    max_bytes: usize,
    steps: u32,
}

struct Lent<'a> {
    run: &'a mut Run,
    host: &'a mut dyn Host,
}

impl<'short> ReborrowMut<'short> for Lent<'_> {
    type Result = Lent<'short>;

    fn reborrow_mut(&'short mut self) -> Lent<'short> {
        Lent { run: self.run, host: self.host }
    }
}

scoped_thread_local!(static mut CURRENT: for<'a> Lent<'a>);

impl Run {
    pub fn new(random: &mut fastrand::Rng, max_bytes: usize) -> Self {
        let (protocol, json, random) = (Protocol::Resp2, JsonSettings::default(), random.fork());
        Self { protocol, json, random, is_killed: false, report: None, max_bytes, steps: 0 }
    }

    pub fn lend<T>(&mut self, host: &mut dyn Host, work: impl FnOnce() -> T) -> T {
        CURRENT.set(Lent { run: self, host }, work)
    }
}

/// Only functions that a script has called may use this, and `act` must not run any Lua code.
#[inline]
pub fn with<T>(act: impl FnOnce(&mut Run, &mut dyn Host) -> T) -> T {
    CURRENT.with(|Lent { run, host }| act(run, host))
}

/// The sandbox's own set-up is no run, and its error needs no report.
pub fn report(report: Report) {
    if CURRENT.is_set() {
        with(|run, _| run.report = Some(report));
    }
}

/// Lua counts instructions across runs, so this can also be called between them.
pub fn poll() -> lua::Result {
    if !CURRENT.is_set() {
        return Ok(());
    }
    with(|run, host| {
        run.is_killed = run.is_killed || !host.poll();
        if run.is_killed {
            Err(failure::refusal("ERR Script killed by user with SCRIPT KILL..."))
        } else {
            Ok(())
        }
    })
}

/// For each step of work that Lua does not count, which has made `bytes` of something so far. A table
/// can hold itself, or another twice over, so that a few lines stand for more than any memory or patience.
#[inline]
pub fn check_output(bytes: usize) -> lua::Result {
    let (is_too_large, steps) = with(|run, _| {
        run.steps = run.steps.wrapping_add(1);
        (bytes > run.max_bytes, run.steps)
    });
    if is_too_large {
        return Err(Error::out_of_memory());
    }
    if steps % 256 == 0 { poll() } else { Ok(()) }
}
