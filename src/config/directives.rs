//! The directives that aeddy acts on. Files, arguments, `--help` and CONFIG all work from this table.

use super::directive::{Directive, Kind, Mutability};
use super::tls::{ClientCertificates, Tls};
use super::units::{self, LARGEST};
use super::{Config, Fsync, MAX_DATABASES, Notifications, Secret};
use crate::resp::quote;
use log::LevelFilter;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const LOG_LEVELS: [(&str, LevelFilter); 5] = [
    ("debug", LevelFilter::Trace),
    ("verbose", LevelFilter::Debug),
    ("notice", LevelFilter::Info),
    ("warning", LevelFilter::Warn),
    ("nothing", LevelFilter::Off),
];
const SUPERVISORS: [(&str, bool); 3] = [("no", false), ("systemd", true), ("auto", true)];
const NEW_USERS_CHANNELS: [(&str, bool); 2] = [("allchannels", true), ("resetchannels", false)];

const INT_MAX: u32 = i32::MAX as u32;
const MEBIBYTE: usize = 1 << 20;

/// A directive that is one word, which `parse` makes into a field and `show` makes out of it.
macro_rules! word {
    ($name:literal $syntax:literal, $mutability:ident, $($field:ident).+, $parse:expr, $show:expr) => {
        Directive {
            name: $name,
            syntax: $syntax,
            mutability: Mutability::$mutability,
            kind: Kind::Word(
                |config| $show(&config.$($field).+).into(),
                |config, word| $parse(word).map(|value| config.$($field).+ = value),
            ),
        }
    };
}

/// A number, read by the function of that name in [`units`].
macro_rules! number {
    ($name:literal $syntax:literal, $mutability:ident, $($field:ident).+: $parse:ident($range:expr)) => {
        word!($name $syntax, $mutability, $($field).+, |word| units::$parse(word, $range), ToString::to_string)
    };
}

macro_rules! switch {
    ($name:literal, $mutability:ident, $($field:ident).+) => {
        word!($name "yes|no", $mutability, $($field).+, units::switch, |&is_on| units::show_switch(is_on))
    };
}

macro_rules! choice {
    ($name:literal $syntax:literal, $mutability:ident, $($field:ident).+: $choices:expr) => {
        word!(
            $name $syntax, $mutability, $($field).+,
            |word| units::choice(word, &$choices),
            |&chosen| units::show_choice(chosen, &$choices)
        )
    };
}

/// A file or a folder, or none if it is empty.
macro_rules! path {
    ($name:literal, $mutability:ident, $($field:ident).+) => {
        word!($name "<path>", $mutability, $($field).+, |word| Ok(OsStr::from_bytes(word).into()), path_bytes)
    };
}

macro_rules! password {
    ($name:literal, $($field:ident).+) => {
        word!($name "<password>", AtRunTime, $($field).+, |word: &[u8]| Ok(Secret(word.into())), |secret: &Secret| secret.0.clone())
    };
}

/// A list of rules by name pattern.
macro_rules! policies {
    ($name:literal $syntax:literal, $field:ident) => {
        Directive {
            name: $name,
            syntax: $syntax,
            mutability: Mutability::AtRunTime,
            kind: Kind::Words(
                |config| config.$field.to_string(),
                |config, words, placement| config.$field.set(words, placement),
            ),
        }
    };
}

fn path_bytes(path: &impl AsRef<OsStr>) -> Vec<u8> {
    path.as_ref().as_bytes().into()
}

fn file_name(directive: &str, word: &[u8]) -> Result<PathBuf, String> {
    let path = PathBuf::from(OsStr::from_bytes(word));
    let is_bare = path.file_name() == Some(path.as_os_str());
    if is_bare { Ok(path) } else { Err(format!("{directive} can't be a path, just a filename")) }
}

pub static HONOURED: &[Directive] = &[
    Directive {
        name: "bind",
        syntax: "<address>...",
        mutability: Mutability::AtStartOnly,
        kind: Kind::Words(
            |config| {
                config.bind.iter().map(|host| quote(host.as_bytes())).collect::<Vec<_>>().join(" ")
            },
            |config, words, _| {
                config.bind =
                    words.iter().map(|word| String::from_utf8_lossy(word).into()).collect();
                Ok(())
            },
        ),
    },
    number!("port" "<port>", AtStartOnly, port: integer(0..=u16::MAX)),
    path!("unixsocket", AtStartOnly, unixsocket),
    word!("unixsocketperm" "<octal>", AtStartOnly, unixsocketperm, units::mode, |mode| format!("{mode:o}")),
    number!("tcp-backlog" "<count>", AtStartOnly, tcp_backlog: integer(0..=i32::MAX)),
    number!("tcp-keepalive" "<seconds>", AtRunTime, tcp_keepalive_seconds: integer(0..=INT_MAX)),
    // Access.
    switch!("protected-mode", AtRunTime, protected_mode),
    password!("requirepass", requirepass),
    path!("aclfile", Protected, aclfile),
    choice!("acl-pubsub-default" "allchannels|resetchannels", AtRunTime, new_users_have_channels: NEW_USERS_CHANNELS),
    number!("acllog-max-len" "<count>", AtRunTime, acl_log_max_len: integer(0..=LARGEST)),
    number!("tls-port" "<port>", AtStartOnly, tls.port: integer(0..=u16::MAX)),
    path!("tls-cert-file", Protected, tls.cert_file),
    path!("tls-key-file", Protected, tls.key_file),
    path!("tls-ca-cert-file", Protected, tls.ca_cert_file),
    path!("tls-ca-cert-dir", Protected, tls.ca_cert_dir),
    choice!("tls-auth-clients" "yes|no|optional", AtRunTime, tls.client_certificates: ClientCertificates::NAMES),
    word!("tls-protocols" "<versions>", AtRunTime, tls.protocols, Tls::parse_protocols, String::clone),
    word!("tls-ciphersuites" "<suite>:...", AtRunTime, tls.ciphersuites, Tls::parse_ciphersuites, String::clone),
    switch!("tls-prefer-server-ciphers", AtRunTime, tls.prefers_own_ciphers),
    // Limits.
    number!("timeout" "<seconds>", AtRunTime, timeout_seconds: integer(0..=INT_MAX)),
    number!("maxclients" "<count>", AtRunTime, maxclients: integer(1..=u32::MAX as usize)),
    number!("maxmemory" "<size>", AtRunTime, maxmemory: size(0..=LARGEST)),
    Directive {
        name: "client-output-buffer-limit",
        syntax: "normal|replica|pubsub <hard-size> <soft-size> <soft-seconds>",
        mutability: Mutability::AtRunTime,
        kind: Kind::Words(
            |config| config.output_limits.to_string(),
            |config, words, _| config.output_limits.set(words),
        ),
    },
    number!("client-query-buffer-limit" "<size>", AtRunTime, query_buffer_limit: size(MEBIBYTE..=LARGEST)),
    number!("proto-max-bulk-len" "<size>", AtRunTime, proto_max_bulk_len: size(MEBIBYTE..=LARGEST)),
    number!("max-reply-size" "<size>", AtRunTime, max_reply_bytes: size(MEBIBYTE..=LARGEST)),
    // The process.
    // Redis takes a figure outside the range as the nearest one inside it.
    word!("hz" "<1-500>", AtRunTime, hz, |word| units::integer(word, 0..=INT_MAX).map(|hz| hz.clamp(1, 500)), u32::to_string),
    word!("busy-poll" "<duration>", AtRunTime, busy_poll, units::duration, |&time| units::show_duration(time)),
    word!("server-cpulist" "<cores>", AtStartOnly, cpu_list, units::cpu_list, units::show_cpu_list),
    number!("databases" "<count>", AtStartOnly, databases: integer(1..=MAX_DATABASES)),
    switch!("daemonize", AtStartOnly, daemonize),
    choice!("supervised" "no|systemd|auto", AtStartOnly, is_supervised: SUPERVISORS),
    path!("pidfile", Protected, pidfile),
    // Watching it.
    choice!("loglevel" "debug|verbose|notice|warning|nothing", AtRunTime, loglevel: LOG_LEVELS),
    path!("logfile", Protected, logfile),
    path!("loop-trace", Protected, loop_trace),
    number!("slowlog-log-slower-than" "<microseconds>", AtRunTime, slowlog_threshold_us: integer(-1..=i64::MAX)),
    number!("slowlog-max-len" "<count>", AtRunTime, slowlog_max_len: integer(0..=LARGEST)),
    number!("latency-monitor-threshold" "<milliseconds>", AtRunTime, latency_threshold_ms: integer(0..=LARGEST)),
    switch!("latency-tracking", AtRunTime, tracks_latency),
    // Data on disk.
    Directive {
        name: "dir",
        syntax: "<path>",
        mutability: Mutability::Protected,
        kind: Kind::Word(
            |config| path_bytes(&std::path::absolute(&config.dir).unwrap_or_default()),
            |config, word| {
                config.dir = OsStr::from_bytes(word).into();
                Ok(())
            },
        ),
    },
    switch!("appendonly", AtRunTime, appendonly),
    choice!("appendfsync" "always|everysec|no", AtRunTime, appendfsync: Fsync::NAMES),
    number!("auto-aof-rewrite-percentage" "<percent>", AtRunTime, auto_rewrite_percentage: integer(0..=INT_MAX)),
    number!("auto-aof-rewrite-min-size" "<size>", AtRunTime, auto_rewrite_min_bytes: size(0..=LARGEST)),
    Directive {
        name: "save",
        syntax: "[<seconds> <changes>]...",
        mutability: Mutability::AtRunTime,
        kind: Kind::Words(Config::show_save_rules, Config::set_save_rules),
    },
    word!("dbfilename" "<name>", Protected, dbfilename, |word| file_name("dbfilename", word), path_bytes),
    switch!("stop-writes-on-bgsave-error", AtRunTime, stop_writes_on_bgsave_error),
    word!("appenddirname" "<name>", Protected, redis_log_folder, |word| file_name("appenddirname", word), path_bytes),
    word!("appendfilename" "<name>", Protected, redis_log_name, |word| file_name("appendfilename", word), path_bytes),
    // Replication.
    Directive {
        name: "replicaof",
        syntax: "<host> <port>",
        mutability: Mutability::AtStartOnly,
        kind: Kind::Words(
            |config| config.replication.show_primary(),
            |config, words, _| config.replication.set_primary(words),
        ),
    },
    word!("masteruser" "<name>", AtRunTime, replication.user, |word: &[u8]| Ok(word.into()), Vec::clone),
    password!("masterauth", replication.password),
    switch!("tls-replication", AtRunTime, tls.for_replication),
    path!("tls-client-cert-file", Protected, tls.client_cert_file),
    path!("tls-client-key-file", Protected, tls.client_key_file),
    switch!("replica-serve-stale-data", AtRunTime, replication.serves_stale_data),
    number!("replica-priority" "<number>", AtRunTime, replication.priority: integer(0..=INT_MAX)),
    switch!("replica-announced", AtRunTime, replication.is_announced),
    word!("replica-announce-ip" "<host>", AtRunTime, replication.announced_host, units::host, String::clone),
    number!("replica-announce-port" "<port>", AtRunTime, replication.announced_port: integer(0..=u16::MAX)),
    number!("repl-backlog-size" "<size>", AtRunTime, replication.backlog_bytes: size(1..=LARGEST)),
    number!("repl-backlog-ttl" "<seconds>", AtRunTime, replication.backlog_seconds: integer(0..=INT_MAX)),
    number!("shutdown-timeout" "<seconds>", AtRunTime, replication.shutdown_seconds: integer(0..=INT_MAX)),
    number!("repl-timeout" "<seconds>", AtRunTime, replication.timeout_seconds: integer(1..=INT_MAX)),
    number!("repl-ping-replica-period" "<seconds>", AtRunTime, replication.ping_seconds: integer(1..=INT_MAX)),
    number!("min-replicas-to-write" "<count>", AtRunTime, replication.min_replicas: integer(0..=INT_MAX as usize)),
    number!("min-replicas-max-lag" "<seconds>", AtRunTime, replication.max_lag_seconds: integer(0..=INT_MAX)),
    // Messages.
    number!("stream-node-max-bytes" "<size>", AtRunTime, stream_node_max_bytes: size(0..=LARGEST)),
    number!("stream-node-max-entries" "<count>", AtRunTime, stream_node_max_entries: integer(0..=LARGEST)),
    number!("stream-idmp-duration" "<seconds>", AtRunTime, stream_idmp_duration: integer(1..=86_400)),
    number!("stream-idmp-maxsize" "<count>", AtRunTime, stream_idmp_maxsize: integer(1..=10_000)),
    policies!("stream-policy" "<key-glob> [max-age <duration>] [max-len <count>] [max-bytes <size>] [unacked keep|drop]", stream_policies),
    policies!("group-policy" "<key-glob> <group-glob> [redeliver-after <duration>] [max-deliveries <count>] [dead-letter <key>] [consumer-ttl <duration>]", group_policies),
    policies!("channel-policy" "<channel-glob> [archive <stream-key>] [slow-subscriber disconnect|pause-publisher]", channel_policies),
    word!("notify-keyspace-events" "<letters>", AtRunTime, notifications, Notifications::parse, Notifications::to_string),
    // Scripts.
    number!("busy-reply-threshold" "<milliseconds>", AtRunTime, busy_reply_threshold_ms: integer(0..=LARGEST)),
    number!("script-max-memory" "<size>", AtRunTime, script_max_memory: size(MEBIBYTE..=LARGEST)),
];
