//! `INFO streams`: how far behind the consumer groups are.

use super::Report;
use crate::state::{State, StreamTotals};
use crate::stream::Stream;
use std::fmt::{self, Display};

/// Plain INFO is polled, so it shows only the totals that serverCron keeps. Asked for by name, the
/// section is worked out afresh and has a line for each group.
pub fn streams(report: &mut Report, state: &mut State, in_full: bool) {
    let now_ms = state.clock.unix_ms();
    let idle_ms = |since: Option<u64>| since.map_or(0, |then| now_ms.saturating_sub(then));
    let (mut totals, mut groups) = (state.stream_totals, Report::default());
    if in_full {
        totals = StreamTotals::default();
        for db in state.keyspace.indexes() {
            for position in 0..state.keyspace[db].streams().len() {
                let Some((key, mut stream)) = state.keyspace[db].stream_at(position) else {
                    continue;
                };
                let Stream { log, groups: stream_groups, .. } = &mut *stream;
                totals.streams += 1;
                stream_groups.change_all(|name, group| {
                    let figures = group.account(log);
                    groups.line(
                        format_args!("group_{}", totals.groups),
                        format_args!(
                            "db={},key={},group={},consumers={},pending={},oldest_idle_ms={},lag={}",
                            db.number(),
                            Escaped(key),
                            Escaped(name),
                            group.consumers().len(),
                            figures.pending,
                            idle_ms(figures.oldest_delivery_ms),
                            figures.lag.map_or(-1, i128::from),
                        ),
                    );
                    totals.add_group(figures);
                });
            }
        }
    }
    report.line("streams", totals.streams);
    report.line("stream_groups", totals.groups);
    report.line("stream_pending_entries", totals.pending);
    report.line("stream_oldest_idle_ms", idle_ms(totals.oldest_delivery_ms));
    report.line("stream_max_lag", totals.max_lag);
    report.line("stream_scheduled_waiting", state.keyspace.scheduled_count());
    report.line("pubsub_paused_publishers", state.paused_publisher_count());
    if in_full {
        counters(report, state);
    }
    report.0 += &groups.0;
}

/// What the policies and the schedule have done.
pub fn counters(report: &mut Report, state: &State) {
    let stats = &state.stats;
    report.line("stream_policy_trimmed_entries", stats.policy_trimmed_entries);
    report.line("stream_redeliveries", stats.redeliveries);
    report.line("stream_dead_letters", stats.dead_letters);
    report.line("stream_dead_letter_failures", stats.dead_letter_failures);
    report.line("stream_expired_consumers", stats.expired_consumers);
    report.line("stream_scheduled_entries", stats.scheduled_entries);
    report.line("stream_scheduled_added", stats.fired_entries);
    report.line("pubsub_archived_messages", stats.archived_messages);
    report.line("pubsub_publisher_pauses", stats.publisher_pauses);
}

/// A client's name, with `%XX` for each byte that could end a field or a line.
struct Escaped<'a>(&'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b'!'..=b'~' if !b",=%".contains(&byte) => write!(f, "{}", char::from(byte)),
            _ => write!(f, "%{byte:02X}"),
        })
    }
}
