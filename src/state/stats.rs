//! The counters behind INFO. CONFIG RESETSTAT starts them all again.

use crate::ae::Figures;
use crate::stream::GroupFigures;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// A command's place in the command table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommandId(pub u16);

#[derive(Clone, Default)]
pub struct CommandStats {
    pub calls: u64,
    pub time: Duration,
    pub rejected_calls: u64,
    pub failed_calls: u64,
    /// How many calls took up to each power of two microseconds.
    pub histogram: Vec<u64>,
}

impl CommandStats {
    /// `calls` in a row took `time` together.
    #[inline]
    pub(super) fn charge(&mut self, time: Duration, calls: u8, keeps_histogram: bool) {
        self.time += time;
        if keeps_histogram {
            let each_us = (time.as_nanos() as u64).div_ceil(1000 * u64::from(calls));
            let power = each_us.next_power_of_two().ilog2() as usize;
            if power >= self.histogram.len() {
                self.histogram.resize(power + 1, 0);
            }
            self.histogram[power] += u64::from(calls);
        }
    }
}

#[derive(Default)]
pub struct Stats {
    commands: Vec<CommandStats>,
    /// Error replies by their first word.
    pub errors: BTreeMap<String, u64>,
    pub connections_received: u64,
    pub rejected_connections: u64,
    pub input_bytes: u64,
    pub output_bytes: u64,
    pub reads: u64,
    pub writes: u64,
    pub expired_keys: u64,
    pub query_buffer_disconnections: u64,
    pub output_buffer_disconnections: u64,
    pub policy_trimmed_entries: u64,
    pub redeliveries: u64,
    pub dead_letters: u64,
    pub dead_letter_failures: u64,
    pub expired_consumers: u64,
    pub scheduled_entries: u64,
    pub fired_entries: u64,
    pub archived_messages: u64,
    pub publisher_pauses: u64,
    /// Refusals by ACL LOG's reason.
    pub access_denied: BTreeMap<&'static str, u64>,
    pub turns: Figures,
    pub full_syncs: u64,
    pub partial_syncs: u64,
    pub refused_partial_syncs: u64,
    pub peak_memory: usize,
    /// Commands, input bytes and output bytes so far, at recent moments.
    samples: VecDeque<(Duration, [u64; 3])>,
}

impl Stats {
    #[inline]
    pub fn command(&mut self, id: CommandId) -> &mut CommandStats {
        let index = usize::from(id.0);
        if index >= self.commands.len() {
            self.commands.resize(index + 1, CommandStats::default());
        }
        &mut self.commands[index]
    }

    pub fn commands(&self) -> impl Iterator<Item = (CommandId, &CommandStats)> {
        (0..).map(CommandId).zip(&self.commands)
    }

    pub fn commands_processed(&self) -> u64 {
        self.commands.iter().map(|command| command.calls).sum()
    }

    pub fn count_error(&mut self, text: &str) {
        // Scripts choose their own codes, so there could be no end of them.
        const MAX_CODES: usize = 128;
        let is_code = |word: &&str| {
            let is_plain = (1..=32).contains(&word.len())
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
            is_plain && (self.errors.len() < MAX_CODES || self.errors.contains_key(*word))
        };
        let code = text.split(' ').next().filter(is_code).unwrap_or("ERR");
        *self.errors.entry(code.into()).or_default() += 1;
    }

    pub fn sample(&mut self, uptime: Duration) {
        const WINDOW: Duration = Duration::from_millis(1600);
        self.samples
            .push_back((uptime, [self.commands_processed(), self.input_bytes, self.output_bytes]));
        while self.samples.len() > 2 && uptime - self.samples[0].0 > WINDOW {
            self.samples.pop_front();
        }
    }

    /// Commands, input bytes and output bytes per second, over the last second or two.
    pub fn rates(&self) -> [f64; 3] {
        match (self.samples.front(), self.samples.back()) {
            (Some((then, before)), Some((now, after))) if now > then => {
                std::array::from_fn(|index| {
                    (after[index] - before[index]) as f64 / (*now - *then).as_secs_f64()
                })
            }
            _ => [0.0; 3],
        }
    }
}

/// The figures of all consumer groups together.
#[derive(Clone, Copy, Default)]
pub struct StreamTotals {
    pub streams: usize,
    pub groups: usize,
    pub pending: usize,
    pub oldest_delivery_ms: Option<u64>,
    pub max_lag: u64,
}

impl StreamTotals {
    pub fn add_group(&mut self, figures: GroupFigures) {
        self.groups += 1;
        self.pending += figures.pending;
        self.oldest_delivery_ms =
            self.oldest_delivery_ms.into_iter().chain(figures.oldest_delivery_ms).min();
        self.max_lag = self.max_lag.max(figures.lag.unwrap_or(0));
    }
}
