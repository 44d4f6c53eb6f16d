//! `INFO replication`, which Sentinel steers by.

use super::Report;
use crate::resp::quote;
use crate::state::{LinkState, Stage, State};

pub fn replication(report: &mut Report, state: &mut State) {
    let offset = state.pass_on_effects();
    let (settings, replication) = (&state.config.replication, &state.replication);
    let seconds_since = |then| (state.clock.uptime().saturating_sub(then)).as_secs() as i64;
    report.line("role", if state.is_replica() { "slave" } else { "master" });
    if let Some(primary) = &settings.primary {
        let (link, is_up) = (&replication.link, replication.link.state == LinkState::Up);
        let heard_at = link.client.filter(|_| is_up).map(|id| state.clients[id].active_at);
        report.line("master_host", &primary.host);
        report.line("master_port", primary.port);
        report.line("master_link_status", if is_up { "up" } else { "down" });
        report.line("master_last_io_seconds_ago", heard_at.map_or(-1, seconds_since));
        report.line("master_sync_in_progress", u8::from(link.state == LinkState::Copying));
        report.line("slave_read_repl_offset", offset);
        report.line("slave_repl_offset", offset);
        if !is_up {
            report
                .line("master_link_down_since_seconds", link.down_since.map_or(-1, seconds_since));
        }
        let is_stopped = if let LinkState::Stopped(reason) = &link.state {
            report.line("master_link_stopped", quote(reason.as_bytes()));
            true
        } else {
            false
        };
        // Sentinel must not promote a replica that knows itself to be behind for good.
        report.line("slave_priority", if is_stopped { 0 } else { settings.priority });
        report.line("slave_read_only", 1);
        report.line("replica_announced", u8::from(settings.is_announced));
    }
    report.line("connected_slaves", replication.listed().count());
    if settings.min_replicas > 0 {
        report.line("min_slaves_good_slaves", state.good_replica_count());
    }
    for (number, replica) in replication.listed().enumerate() {
        let stage = match replica.stage {
            Stage::Online => "online",
            Stage::Copying(_) | Stage::Loading(_) => "send_bulk",
            _ => "wait_bgsave",
        };
        let (host, port, lag) = (&replica.host, replica.port, seconds_since(replica.heard_at));
        report.line(
            format_args!("slave{number}"),
            format_args!(
                "ip={host},port={port},state={stage},offset={},lag={lag}",
                replica.acknowledged
            ),
        );
    }
    let history = &replication.history;
    let kept = history.backlog.as_ref().map(|backlog| backlog.len() as u64);
    report.line("master_failover_state", "no-failover");
    report.line("master_replid", &history.id);
    report.line("master_replid2", history.earlier.as_ref().map_or(&"0".repeat(40), |(id, _)| id));
    report.line("master_repl_offset", offset);
    report.line(
        "second_repl_offset",
        history.earlier.as_ref().map_or(-1, |&(_, end)| end as i64 + 1),
    );
    report.line("repl_backlog_active", u8::from(kept.is_some()));
    report.line("repl_backlog_size", settings.backlog_bytes);
    report.line("repl_backlog_first_byte_offset", kept.map_or(0, |kept| offset - kept + 1));
    report.line("repl_backlog_histlen", kept.unwrap_or(0));
}
