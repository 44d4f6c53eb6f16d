//! The directives of Redis and Valkey that aeddy does not act on, and older names for any.

use super::directive::{Directive, Kind, Mutability};
use super::{Refusal, units};
use crate::resp::parse_integer;

/// Each older name, with the one that replaced it.
#[rustfmt::skip]
pub static ALIASES: &[(&str, &str)] = &[
    ("aof_rewrite_cpulist", "aof-rewrite-cpulist"), ("bgsave_cpulist", "bgsave-cpulist"),
    ("bio_cpulist", "bio-cpulist"),
    ("cluster-slave-no-failover", "cluster-replica-no-failover"),
    ("cluster-slave-validity-factor", "cluster-replica-validity-factor"),
    ("commandlog-execution-slower-than", "slowlog-log-slower-than"),
    ("commandlog-slow-execution-max-len", "slowlog-max-len"),
    ("hash-max-ziplist-entries", "hash-max-listpack-entries"),
    ("hash-max-ziplist-value", "hash-max-listpack-value"),
    ("list-max-ziplist-size", "list-max-listpack-size"),
    ("lua-time-limit", "busy-reply-threshold"), ("min-slaves-max-lag", "min-replicas-max-lag"),
    ("min-slaves-to-write", "min-replicas-to-write"), ("primaryauth", "masterauth"),
    ("primaryuser", "masteruser"), ("repl-ping-slave-period", "repl-ping-replica-period"),
    ("server_cpulist", "server-cpulist"), ("slave-announce-ip", "replica-announce-ip"),
    ("slave-announce-port", "replica-announce-port"),
    ("slave-ignore-maxmemory", "replica-ignore-maxmemory"),
    ("slave-lazy-flush", "replica-lazy-flush"), ("slave-priority", "replica-priority"),
    ("slave-read-only", "replica-read-only"),
    ("slave-serve-stale-data", "replica-serve-stale-data"), ("slaveof", "replicaof"),
    ("zset-max-ziplist-entries", "zset-max-listpack-entries"),
    ("zset-max-ziplist-value", "zset-max-listpack-value"),
];

/// Directives that have no harmless value, and why.
pub static REFUSED: &[(&str, &str)] = &[
    ("loadmodule", "aeddy has no modules"),
    (
        "rename-command",
        "aeddy does not rename commands. To forbid one, use a rule like: user default on nopass ~* &* +@all -flushall",
    ),
    ("sentinel", "aeddy is not a Sentinel. Run redis-sentinel beside it"),
];

/// Each with its one value, and the reason.
#[rustfmt::skip]
static FIXED: &[(&str, &str, &str)] = &[
    ("cluster-enabled", "no", "aeddy has no cluster mode"),
    ("maxmemory-policy", "noeviction", "a broker must not throw messages away, so the only policy is noeviction"),
    ("maxmemory-clients", "0", "aeddy limits each client, with client-output-buffer-limit and client-query-buffer-limit"),
    ("syslog-enabled", "no", "aeddy logs to standard error or to a logfile"),
    ("import-mode", "no", "keys always expire on time"),
    ("bind-source-addr", "", "the system picks the source address"),
    ("socket-mark-id", "0", "aeddy does not mark its sockets"),
    ("rdma-port", "0", "aeddy does not speak RDMA"),
    ("unixsocketgroup", "", "the socket has the group that its folder gives it"),
    ("oom-score-adj", "no", "set OOMScoreAdjust in the service manager instead"),
    ("shutdown-on-sigint", "default", "a signal always does what a plain SHUTDOWN does"),
    ("shutdown-on-sigterm", "default", "a signal always does what a plain SHUTDOWN does"),
    ("tls-key-file-pass", "", "the key file must not be encrypted"),
    ("tls-client-key-file-pass", "", "the key file must not be encrypted"),
    ("tls-auth-clients-user", "off", "a certificate does not log a client in"),
    ("replica-read-only", "yes", "a replica that took writes would drift from its primary"),
];

/// Each with its default.
#[rustfmt::skip]
static INERT: &[(&str, &str)] = &[
    ("active-defrag-cycle-max", "25"), ("active-defrag-cycle-min", "1"),
    ("active-defrag-cycle-us", "500"), ("active-defrag-ignore-bytes", "104857600"),
    ("active-defrag-max-scan-fields", "1000"), ("active-defrag-threshold-lower", "10"),
    ("active-defrag-threshold-upper", "100"), ("active-expire-effort", "1"),
    ("activedefrag", "no"), ("activerehashing", "yes"), ("always-show-logo", "no"),
    ("aof-load-corrupt-tail-max-size", "0"), ("aof-load-truncated", "yes"),
    ("aof-rewrite-cpulist", ""), ("aof-rewrite-incremental-fsync", "yes"),
    ("aof-timestamp-enabled", "no"), ("aof-use-rdb-preamble", "yes"),
    ("array-slice-size", "4096"), ("array-sparse-kmax", "10"), ("array-sparse-kmin", "5"),
    ("availability-zone", ""), ("bgsave-cpulist", ""), ("bio-cpulist", ""),
    ("cluster-allow-pubsubshard-when-down", "yes"), ("cluster-allow-reads-when-down", "no"),
    ("cluster-allow-replica-migration", "yes"), ("cluster-announce-bus-port", "0"),
    ("cluster-announce-client-ipv4", ""), ("cluster-announce-client-ipv6", ""),
    ("cluster-announce-client-port", "0"), ("cluster-announce-client-tls-port", "0"),
    ("cluster-announce-hostname", ""), ("cluster-announce-human-nodename", ""),
    ("cluster-announce-ip", ""), ("cluster-announce-port", "0"),
    ("cluster-announce-tls-port", "0"), ("cluster-blacklist-ttl", "60"),
    ("cluster-compatibility-sample-ratio", "0"), ("cluster-config-file", "nodes.conf"),
    ("cluster-config-save-behavior", "sync"), ("cluster-databases", "1"),
    ("cluster-link-sendbuf-limit", "0"), ("cluster-manual-failover-timeout", "5000"),
    ("cluster-migration-barrier", "1"), ("cluster-node-timeout", "15000"),
    ("cluster-port", "0"), ("cluster-preferred-endpoint-type", "ip"),
    ("cluster-replica-no-failover", "no"), ("cluster-replica-validity-factor", "10"),
    ("cluster-require-full-coverage", "yes"),
    ("cluster-slot-migration-handoff-max-lag-bytes", "1048576"),
    ("cluster-slot-migration-log-max-len", "1000"),
    ("cluster-slot-migration-write-pause-timeout", "10000"),
    ("cluster-slot-stats-enabled", "no"), ("commandlog-large-reply-max-len", "128"),
    ("commandlog-large-request-max-len", "128"), ("commandlog-reply-larger-than", "1048576"),
    ("commandlog-request-larger-than", "1048576"), ("crash-log-enabled", "yes"),
    ("crash-memcheck-enabled", "yes"), ("disable-thp", "yes"),
    ("dual-channel-replication-enabled", "no"), ("dynamic-hz", "yes"),
    ("enable-debug-command", "no"), ("enable-module-command", "no"),
    ("enable-protected-configs", "no"), ("extended-redis-compatibility", "no"),
    ("hash-max-listpack-entries", "512"), ("hash-max-listpack-value", "64"), ("hash-seed", ""),
    ("hide-user-data-from-log", "no"), ("hll-sparse-max-bytes", "3000"),
    ("ignore-warnings", ""), ("io-threads", "1"), ("io-threads-do-reads", "no"),
    ("jemalloc-bg-thread", "yes"), ("key-memory-histograms", "no"),
    ("latency-tracking-info-percentiles", "50 99 99.9"), ("lazyfree-lazy-eviction", "no"),
    ("lazyfree-lazy-expire", "no"), ("lazyfree-lazy-server-del", "no"),
    ("lazyfree-lazy-user-del", "no"), ("lazyfree-lazy-user-flush", "no"),
    ("lfu-decay-time", "1"), ("lfu-log-factor", "10"), ("list-compress-depth", "0"),
    ("list-max-listpack-size", "-2"), ("locale-collate", ""), ("log-format", "legacy"),
    ("log-timestamp-format", "legacy"), ("lookahead", "16"),
    ("max-new-connections-per-cycle", "10"), ("max-new-tls-connections-per-cycle", "1"),
    ("maxmemory-eviction-tenacity", "10"), ("maxmemory-samples", "5"), ("mptcp", "no"),
    ("no-appendfsync-on-rewrite", "no"), ("oom-score-adj-values", "0 200 800"),
    ("prefetch-batch-max-size", "16"),
    ("proc-title-template", "{title} {listen-addr} {server-mode}"),
    ("propagation-error-behavior", "ignore"), ("rdb-del-sync-files", "no"),
    ("rdb-save-incremental-fsync", "yes"), ("rdb-version-check", "strict"),
    ("rdbchecksum", "yes"), ("rdbcompression", "yes"), ("rdma-bind", ""),
    ("rdma-completion-vector", "-1"), ("rdma-rx-size", "1048576"),
    ("repl-disable-tcp-nodelay", "no"), ("repl-diskless-load", "disabled"),
    ("repl-diskless-sync", "yes"), ("repl-diskless-sync-delay", "5"),
    ("repl-diskless-sync-max-replicas", "0"), ("repl-mptcp", "no"),
    ("replica-full-sync-buffer-limit", "0"), ("replica-ignore-disk-write-errors", "no"),
    ("replica-ignore-maxmemory", "yes"), ("replica-lazy-flush", "no"),
    ("sanitize-dump-payload", "no"), ("set-max-intset-entries", "512"),
    ("set-max-listpack-entries", "128"), ("set-max-listpack-value", "64"),
    ("set-proc-title", "yes"),
    ("slot-migration-max-failover-repl-bytes", "0"), ("slowlog-entry-max-argc", "32"),
    ("slowlog-entry-max-string-len", "128"), ("syslog-facility", "local0"),
    ("syslog-ident", "redis"), ("tls-auto-reload-interval", "0"), ("tls-ciphers", ""),
    ("tls-cluster", "no"), ("tls-dh-params-file", ""), ("tls-session-cache-size", "20480"),
    ("tls-session-cache-timeout", "300"), ("tls-session-caching", "yes"),
    ("tracking-table-max-keys", "1000000"), ("vset-force-single-threaded-execution", "no"),
    ("zset-max-listpack-entries", "128"), ("zset-max-listpack-value", "64"),
];

pub fn directives() -> impl Iterator<Item = Directive> {
    let fixed = FIXED.iter().map(|&(name, value, reason)| (name, Kind::Fixed { value, reason }));
    let inert = INERT.iter().map(|&(name, default)| (name, Kind::Inert { default }));
    fixed.chain(inert).map(|(name, kind)| Directive {
        name,
        syntax: "<value>",
        mutability: Mutability::AtRunTime,
        kind,
    })
}

/// A number must stay a number, and is kept without its unit. Many that default to `no` take more
/// than `yes`, so the rest may be any text.
pub fn check_like(default: &str, value: &[u8]) -> Result<Vec<u8>, Refusal> {
    match (parse_integer(default.as_bytes()), parse_integer(value)) {
        (Some(0..), None | Some(..0)) if value != b"-1" => {
            Ok(units::size(value, 0..=units::LARGEST)?.to_string().into())
        }
        (Some(_), None) => Err("argument couldn't be parsed into an integer".into()),
        _ if default == "yes" => Ok(units::show_switch(units::switch(value)?).into()),
        _ => Ok(value.into()),
    }
}
