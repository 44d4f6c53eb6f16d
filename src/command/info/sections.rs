//! The sections of INFO that Redis has too, under Redis's field names.

use super::Report;
use crate::REDIS_VERSION;
use crate::collection::Weigh;
use crate::command::Call;
use crate::process;
use crate::pubsub::Kind;
use crate::resp::quote;
use crate::state::{Client, State};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

pub fn server(report: &mut Report, state: &State) {
    let path = |path: Option<PathBuf>| {
        path.map(|path| quote(path.as_os_str().as_bytes()).into_owned()).unwrap_or_default()
    };
    report.line("redis_version", REDIS_VERSION);
    report.line("server_name", "aeddy");
    report.line("aeddy_version", env!("CARGO_PKG_VERSION"));
    report.line("redis_mode", "standalone");
    report.line("os", process::operating_system());
    report.line("arch_bits", usize::BITS);
    report.line("multiplexing_api", if cfg!(target_os = "linux") { "epoll" } else { "kqueue" });
    report.line("process_id", std::process::id());
    report.line("process_supervised", if state.config.is_supervised { "systemd" } else { "no" });
    report.line("run_id", &state.run_id);
    report.line(
        "tcp_port",
        if state.config.port == 0 { state.config.tls.port } else { state.config.port },
    );
    report.line("server_time_usec", state.clock.unix().as_micros());
    report.line("uptime_in_seconds", state.clock.uptime().as_secs());
    report.line("uptime_in_days", state.clock.uptime().as_secs() / 86_400);
    report.line("hz", state.config.hz);
    report.line("configured_hz", state.config.hz);
    report.line("executable", path(std::env::current_exe().ok()));
    report.line("config_file", path(state.config.file.clone()));
    report.line("io_threads_active", 0);
}

pub fn clients(report: &mut Report, state: &State) {
    let clients = || state.clients.iter().map(|(_, client)| client);
    report.line("connected_clients", state.clients.len());
    report.line("cluster_connections", 0);
    report.line("maxclients", state.config.maxclients);
    report.line(
        "client_recent_max_input_buffer",
        clients().map(Client::query_bytes).max().unwrap_or(0),
    );
    report.line(
        "client_recent_max_output_buffer",
        clients().map(Client::owed_bytes).max().unwrap_or(0),
    );
    report.line("blocked_clients", state.waiters.iter().len());
    report.line("tracking_clients", 0);
    report.line(
        "pubsub_clients",
        clients().filter(|client| !client.subscriptions.is_empty()).count(),
    );
    report.line("watching_clients", clients().filter(|client| !client.watched.is_empty()).count());
    report.line(
        "clients_in_timeout_table",
        state.waiters.iter().filter(|waiter| waiter.wait.deadline.is_some()).count(),
    );
    report.line("total_watched_keys", state.watches.key_count());
    report.line("total_blocking_keys", state.waiters.key_count());

    let group_readers = state.waiters.iter().filter(|waiter| waiter.wait.line.needs_key());
    let keys = group_readers.flat_map(|waiter| waiter.wait.keys.iter().map(|key| (waiter.db, key)));
    report.line(
        "total_blocking_keys_on_nokey",
        keys.collect::<std::collections::BTreeSet<_>>().len(),
    );
}

pub fn memory(report: &mut Report, state: &mut State) {
    let (used, dataset) = (state.note_peak_memory(), state.keyspace.bytes());
    report.size("used_memory", used);
    if let Some(resident) = process::resident_bytes() {
        report.size("used_memory_rss", resident);
        report
            .line("mem_fragmentation_ratio", format_args!("{:.2}", resident as f64 / used as f64));
        report.line("mem_fragmentation_bytes", resident as i64 - used as i64);
    }
    report.size("used_memory_peak", state.stats.peak_memory);
    report.line(
        "used_memory_peak_perc",
        format_args!("{:.2}%", 100.0 * used as f64 / state.stats.peak_memory as f64),
    );
    report.line("used_memory_overhead", used - dataset);
    report.line("used_memory_dataset", dataset);
    report.line(
        "used_memory_dataset_perc",
        format_args!("{:.2}%", 100.0 * dataset as f64 / used as f64),
    );
    if let Some(total) = process::system_memory_bytes() {
        report.size("total_system_memory", total);
    }
    #[cfg(feature = "lua")]
    {
        let lua = state.interpreter.as_deref();
        report.size("used_memory_lua", lua.map_or(0, |lua| lua.bytes()));
        report.line("number_of_cached_scripts", lua.map_or(0, |lua| lua.script_count()));
    }
    report.size("maxmemory", state.config.maxmemory);
    report.line("maxmemory_policy", "noeviction");
    report.line("mem_clients_normal", state.clients.bytes());
    report.line("lazyfree_pending_objects", state.reaper.pending());
    report.line("lazyfreed_objects", state.reaper.freed());
}

pub fn persistence(report: &mut Report, state: &State) {
    report.line("loading", 0);
    report.line("async_loading", 0);
    for (name, value) in state.store.iter().flat_map(|store| store.report(state)) {
        report.line(name, value);
    }
}

pub fn stats(report: &mut Report, state: &State) {
    let stats = &state.stats;
    let [commands, input, output] = stats.rates();
    report.line("total_connections_received", stats.connections_received);
    report.line("total_commands_processed", stats.commands_processed());
    report.line("instantaneous_ops_per_sec", commands.round());
    report.line("total_net_input_bytes", stats.input_bytes);
    report.line("total_net_output_bytes", stats.output_bytes);
    report.line("instantaneous_input_kbps", format_args!("{:.2}", input / 1024.0));
    report.line("instantaneous_output_kbps", format_args!("{:.2}", output / 1024.0));
    report.line("rejected_connections", stats.rejected_connections);
    report.line("sync_full", stats.full_syncs);
    report.line("sync_partial_ok", stats.partial_syncs);
    report.line("sync_partial_err", stats.refused_partial_syncs);
    report.line("expired_keys", stats.expired_keys);
    report.line("evicted_keys", 0);
    report.line("keyspace_hits", state.keyspace.hits.get());
    report.line("keyspace_misses", state.keyspace.misses.get());
    report.line("pubsub_channels", state.pubsub.channels(Kind::Channel).len());
    report.line("pubsub_patterns", state.pubsub.pattern_count());
    report.line("pubsubshard_channels", state.pubsub.channels(Kind::Shard).len());
    report.line("latest_fork_usec", 0);
    report.line("total_forks", 0);
    report.line("total_error_replies", stats.errors.values().sum::<u64>());
    report.line("total_reads_processed", stats.reads);
    report.line("total_writes_processed", stats.writes);
    report.line("client_query_buffer_limit_disconnections", stats.query_buffer_disconnections);
    report.line("client_output_buffer_limit_disconnections", stats.output_buffer_disconnections);
    for (name, reason) in
        [("auth", "auth"), ("cmd", "command"), ("key", "key"), ("channel", "channel")]
    {
        report.line(
            format_args!("acl_access_denied_{name}"),
            stats.access_denied.get(reason).unwrap_or(&0),
        );
    }
    let turns = stats.turns;
    let busy_share =
        turns.busy.div_duration_f64((turns.busy + turns.idle).max(Duration::from_nanos(1)));
    report.line("eventloop_cycles", turns.turns);
    report.line("eventloop_duration_sum", turns.busy.as_micros());
    report.line("eventloop_busy_perc", format_args!("{:.2}", 100.0 * busy_share));
    report.line("eventloop_longest_turn_usec", turns.longest_turn.as_micros());
    report.line("eventloop_timer_lateness_max_usec", turns.worst_timer_lateness.as_micros());
    super::streams::counters(report, state);
}

pub fn cpu(report: &mut Report) {
    let time = process::cpu_time();
    report.line("used_cpu_sys", format_args!("{:.6}", time.system.as_secs_f64()));
    report.line("used_cpu_user", format_args!("{:.6}", time.user.as_secs_f64()));
    report.line("used_cpu_sys_children", "0.000000");
    report.line("used_cpu_user_children", "0.000000");
}

pub fn commandstats(report: &mut Report, call: &Call) {
    for (id, stats) in
        call.state.stats.commands().filter(|(_, stats)| stats.calls + stats.rejected_calls > 0)
    {
        let per_call = stats.time.as_secs_f64() * 1e6 / stats.calls.max(1) as f64;
        report.line(
            format_args!("cmdstat_{}", call.table[id].spec.name),
            format_args!(
                "calls={},usec={},usec_per_call={per_call:.2},rejected_calls={},failed_calls={}",
                stats.calls,
                stats.time.as_micros(),
                stats.rejected_calls,
                stats.failed_calls
            ),
        );
    }
}

pub fn errorstats(report: &mut Report, state: &State) {
    for (code, count) in &state.stats.errors {
        report.line(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

pub fn keyspace(report: &mut Report, state: &State) {
    for index in
        state.keyspace.indexes().filter(|&index| !state.keyspace[index].records().is_empty())
    {
        let db = &state.keyspace[index];
        let (keys, expires, ttl) =
            (db.records().len(), db.expiry_count(), db.average_ttl_ms(state.clock.unix_ms()));
        report.line(
            format_args!("db{}", index.number()),
            format_args!("keys={keys},expires={expires},avg_ttl={ttl},subexpiry=0"),
        );
    }
}
