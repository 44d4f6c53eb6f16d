//! Settings: their defaults, and how they are read from files, arguments and CONFIG SET.

mod directive;
mod directives;
mod foreign;
mod notifications;
mod output_limits;
mod persistence;
mod policy;
mod reader;
mod replication;
mod rewrite;
mod tls;
mod units;

pub use directive::{Directive, Mutability};
pub use notifications::{EventClass, Notifications};
pub use output_limits::{ClientClass, OutputLimits};
pub use persistence::{Fsync, SaveRule};
pub use policy::{GroupPolicy, StreamPolicy};
pub use reader::{ConfigError, UserLine};
pub use replication::Endpoint;
#[cfg(feature = "tls")]
pub use tls::{ClientCertificates, Tls};
pub use units::host as parse_host;

use policy::{ChannelPolicy, GroupRule, Policies};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The most that `databases` can be.
pub const MAX_DATABASES: usize = 16_384;

/// Every setting of a broker. `redis.conf.example` explains each.
///
/// The default is that of the `aeddy` program: port 6379, and a log in the working directory.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub(crate) file: Option<PathBuf>,
    pub(crate) bind: Vec<String>,
    pub(crate) protected_mode: bool,
    pub(crate) port: u16,
    /// Port 0 is any free one, where for Redis it is none.
    pub(crate) picks_port: bool,
    /// It is of use even with nowhere to listen.
    pub(crate) is_embedded: bool,
    pub(crate) busy_poll: Duration,
    pub(crate) cpu_list: Vec<usize>,
    pub(crate) loop_trace: PathBuf,
    pub(crate) unixsocket: PathBuf,
    pub(crate) unixsocketperm: u32,
    pub(crate) tcp_backlog: i32,
    pub(crate) tcp_keepalive_seconds: u32,
    pub(crate) timeout_seconds: u32,
    pub(crate) maxclients: usize,
    pub(crate) hz: u32,
    pub(crate) databases: usize,
    pub(crate) loglevel: log::LevelFilter,
    pub(crate) dir: PathBuf,
    pub(crate) dbfilename: PathBuf,
    /// `None` until it is set, for a default that depends on `appendonly`.
    pub(crate) save: Option<Vec<SaveRule>>,
    pub(crate) stop_writes_on_bgsave_error: bool,
    pub(crate) appendonly: bool,
    pub(crate) appendfsync: Fsync,
    pub(crate) auto_rewrite_percentage: u32,
    pub(crate) auto_rewrite_min_bytes: usize,
    pub(crate) output_limits: OutputLimits,
    pub(crate) query_buffer_limit: usize,
    pub(crate) proto_max_bulk_len: usize,
    pub(crate) stream_node_max_bytes: usize,
    pub(crate) stream_node_max_entries: usize,
    pub(crate) stream_idmp_duration: u32,
    pub(crate) stream_idmp_maxsize: u32,
    pub(crate) stream_policies: Policies<StreamPolicy>,
    pub(crate) group_policies: Policies<GroupRule>,
    pub(crate) channel_policies: Policies<ChannelPolicy>,
    pub(crate) notifications: Notifications,
    pub(crate) busy_reply_threshold_ms: usize,
    pub(crate) script_max_memory: usize,
    pub(crate) requirepass: Secret,
    pub(crate) users: Vec<UserLine>,
    pub(crate) aclfile: PathBuf,
    pub(crate) new_users_have_channels: bool,
    pub(crate) acl_log_max_len: usize,
    pub(crate) tls: tls::Tls,
    pub(crate) maxmemory: usize,
    pub(crate) max_reply_bytes: usize,
    pub(crate) daemonize: bool,
    pub(crate) is_supervised: bool,
    pub(crate) pidfile: PathBuf,
    pub(crate) logfile: PathBuf,
    /// Below zero, nothing is logged.
    pub(crate) slowlog_threshold_us: i64,
    pub(crate) slowlog_max_len: usize,
    pub(crate) latency_threshold_ms: usize,
    pub(crate) tracks_latency: bool,
    /// Where Redis kept a log that is to be imported.
    pub(crate) redis_log_folder: PathBuf,
    pub(crate) redis_log_name: PathBuf,
    pub(crate) replication: replication::Replication,
    /// The values of directives that only tune Redis's internals, under their newer names.
    pub(crate) inert: BTreeMap<&'static str, Vec<u8>>,
}

/// Text that `Debug` does not give away.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(pub Vec<u8>);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("(redacted)")
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            file: None,
            bind: vec!["127.0.0.1".into(), "-::1".into()],
            protected_mode: true,
            port: 6379,
            picks_port: false,
            is_embedded: false,
            busy_poll: Duration::ZERO,
            cpu_list: Vec::new(),
            loop_trace: PathBuf::new(),
            unixsocket: PathBuf::new(),
            unixsocketperm: 0,
            tcp_backlog: 511,
            tcp_keepalive_seconds: 300,
            timeout_seconds: 0,
            maxclients: 10_000,
            hz: 10,
            databases: 16,
            loglevel: log::LevelFilter::Info,
            dir: PathBuf::from("."),
            dbfilename: "dump.rdb".into(),
            save: None,
            stop_writes_on_bgsave_error: true,
            appendonly: true,
            appendfsync: Fsync::Always,
            auto_rewrite_percentage: 100,
            auto_rewrite_min_bytes: 64 << 20,
            output_limits: OutputLimits::default(),
            query_buffer_limit: 1 << 30,
            proto_max_bulk_len: 512 << 20,
            stream_node_max_bytes: 4096,
            stream_node_max_entries: 100,
            stream_idmp_duration: 100,
            stream_idmp_maxsize: 100,
            stream_policies: Policies::default(),
            group_policies: Policies::default(),
            channel_policies: Policies::default(),
            notifications: Notifications::default(),
            busy_reply_threshold_ms: 5000,
            script_max_memory: 1 << 30,
            requirepass: Secret::default(),
            users: Vec::new(),
            aclfile: PathBuf::new(),
            new_users_have_channels: false,
            acl_log_max_len: 128,
            tls: tls::Tls::default(),
            maxmemory: 0,
            max_reply_bytes: 1 << 30,
            daemonize: false,
            is_supervised: false,
            pidfile: PathBuf::new(),
            logfile: PathBuf::new(),
            slowlog_threshold_us: 10_000,
            slowlog_max_len: 128,
            latency_threshold_ms: 0,
            tracks_latency: true,
            redis_log_folder: "appendonlydir".into(),
            redis_log_name: "appendonly.aof".into(),
            replication: replication::Replication::default(),
            inert: BTreeMap::new(),
        }
    }
}

impl Config {
    /// A broker that opens no socket and no file.
    pub fn in_memory() -> Self {
        Self { appendonly: false, save: Some(Vec::new()), ..Self::durable("") }
    }

    /// A broker that opens no socket, and syncs each write to a log in `dir`, which must exist.
    pub fn durable(dir: impl Into<PathBuf>) -> Self {
        Self { port: 0, is_embedded: true, dir: dir.into(), ..Self::default() }
    }

    /// Has it serve TCP at `address`. With port 0 the system picks one, which
    /// [`Broker::tcp_address`](crate::Broker::tcp_address) tells.
    #[must_use]
    pub fn listening_on(self, address: impl Into<SocketAddr>) -> Self {
        let address = address.into();
        Self {
            bind: vec![address.ip().to_string()],
            port: address.port(),
            picks_port: true,
            ..self
        }
    }

    /// Applies directives written as in a file, such as `"busy-poll 200us"`.
    pub fn with(mut self, directives: &str) -> Result<Self, ConfigError> {
        self.read_text(directives).and(Ok(self))
    }

    /// The most detailed messages that `loglevel` asks for.
    pub fn loglevel(&self) -> log::LevelFilter {
        self.loglevel
    }

    /// The file that `logfile` names. Like the three below, it is for a program to act on.
    pub fn logfile(&self) -> Option<PathBuf> {
        self.path_of(&self.logfile)
    }

    /// The file that `pidfile` names.
    pub fn pidfile(&self) -> Option<PathBuf> {
        self.path_of(&self.pidfile)
    }

    /// Whether `daemonize` asks for the background.
    pub fn daemonizes(&self) -> bool {
        self.daemonize
    }

    /// Whether `supervised` asks for systemd to be kept informed.
    pub fn is_supervised(&self) -> bool {
        self.is_supervised
    }

    /// Where a file that a directive names is, if it names one.
    pub(crate) fn path_of(&self, named: &Path) -> Option<PathBuf> {
        (!named.as_os_str().is_empty()).then(|| self.dir.join(named))
    }
}

/// Why a value was refused, as a phrase that follows the directive's name.
pub type Refusal = String;
