//! The table of directives, which files, arguments, `--help` and CONFIG all work from.

use super::policy::Placement;
use super::units::{self, LARGEST};
use super::{Config, Fsync, MAX_DATABASES, Notifications, Refusal};
use crate::resp::{Args, split_words};
use log::LevelFilter;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// Whether CONFIG SET may change a directive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mutability {
    AtRunTime,
    AtStartOnly,
    /// It names a file, which a client must never get to choose.
    Protected,
}

enum Setter {
    Word(fn(&mut Config, &[u8]) -> Result<(), Refusal>),
    Words(fn(&mut Config, Args, Placement) -> Result<(), Refusal>),
}

pub struct Directive {
    pub name: &'static str,
    pub syntax: &'static str,
    pub mutability: Mutability,
    pub show: fn(&Config) -> String,
    set: Setter,
}

impl Directive {
    pub fn find(name: &[u8]) -> Option<&'static Self> {
        DIRECTIVES.iter().find(|directive| name.eq_ignore_ascii_case(directive.name.as_bytes()))
    }

    /// Applies the words that follow the directive in a file or among the arguments.
    pub(super) fn set_at_start(&self, config: &mut Config, words: Args) -> Result<(), Refusal> {
        match (&self.set, words) {
            (_, [_, rest @ ..]) if rest.iter().any(|word| word.starts_with(b"#")) => {
                Err("a comment needs a line of its own".into())
            }
            (Setter::Word(set), [word]) => set(config, word),
            (Setter::Words(_), [line]) => self.set_line(config, line, Placement::Last),
            (Setter::Words(set), [_, _, ..]) => set(config, words, Placement::Last),
            _ => Err(format!("wrong number of arguments, expected {}", self.syntax)),
        }
    }

    /// Applies a value from CONFIG SET. After a refusal, `config` may be half changed.
    pub fn set_at_run_time(&self, config: &mut Config, value: &[u8]) -> Result<(), Refusal> {
        self.set_line(config, value, Placement::First)
    }

    fn set_line(
        &self,
        config: &mut Config,
        line: &[u8],
        placement: Placement,
    ) -> Result<(), Refusal> {
        match self.set {
            Setter::Word(set) => set(config, line),
            Setter::Words(set) => {
                let words = split_words(line).ok_or("unbalanced quotes")?;
                set(config, &words.iter().map(AsRef::as_ref).collect::<Vec<_>>(), placement)
            }
        }
    }
}

const LOG_LEVELS: [(&str, LevelFilter); 5] = [
    ("debug", LevelFilter::Trace),
    ("verbose", LevelFilter::Debug),
    ("notice", LevelFilter::Info),
    ("warning", LevelFilter::Warn),
    ("nothing", LevelFilter::Off),
];

const INT_MAX: u32 = i32::MAX as u32;
const MEBIBYTE: usize = 1 << 20;

/// A directive that is one number, read by the function of that name in [`units`].
macro_rules! number {
    ($name:literal $syntax:literal, $mutability:ident, $field:ident: $parse:ident($range:expr)) => {
        Directive {
            name: $name,
            syntax: $syntax,
            mutability: Mutability::$mutability,
            show: |config| config.$field.to_string(),
            set: Setter::Word(|config, word| {
                units::$parse(word, $range).map(|number| config.$field = number)
            }),
        }
    };
}

/// A directive that is `yes` or `no`.
macro_rules! switch {
    ($name:literal, $field:ident) => {
        Directive {
            name: $name,
            syntax: "yes|no",
            mutability: Mutability::AtRunTime,
            show: |config| units::show_switch(config.$field),
            set: Setter::Word(|config, word| {
                units::switch(word).map(|is_on| config.$field = is_on)
            }),
        }
    };
}

/// A directive that names a file, or is empty.
macro_rules! path {
    ($name:literal, $mutability:ident, $($field:ident).+) => {
        Directive {
            name: $name,
            syntax: "<path>",
            mutability: Mutability::$mutability,
            show: |config| config.$($field).+.display().to_string(),
            set: Setter::Word(|config, word| {
                config.$($field).+ = OsStr::from_bytes(word).into();
                Ok(())
            }),
        }
    };
}

/// A directive that tunes an encoding which aeddy does not have. It is checked, kept and read back.
macro_rules! inert {
    ($name:literal for $setting:literal, $default:literal: $parse:ident($range:expr)) => {
        Directive {
            name: $name,
            syntax: "<number>",
            mutability: Mutability::AtRunTime,
            show: |config| config.inert.get($setting).unwrap_or(&$default).to_string(),
            set: Setter::Word(|config, word| {
                units::$parse(word, $range).map(|number| _ = config.inert.insert($setting, number as i64))
            }),
        }
    };
    ($name:literal, $default:literal: $parse:ident($range:expr)) => {
        inert!($name for $name, $default: $parse($range))
    };
}

pub static DIRECTIVES: &[Directive] = &[
    Directive {
        name: "bind",
        syntax: "<address>...",
        mutability: Mutability::AtStartOnly,
        show: |config| config.bind.join(" "),
        set: Setter::Words(|config, words, _| {
            config.bind = words.iter().map(|word| String::from_utf8_lossy(word).into()).collect();
            Ok(())
        }),
    },
    switch!("protected-mode", protected_mode),
    number!("port" "<port>", AtStartOnly, port: integer(0..=u16::MAX)),
    path!("unixsocket", AtStartOnly, unixsocket),
    Directive {
        name: "unixsocketperm",
        syntax: "<octal>",
        mutability: Mutability::AtStartOnly,
        show: |config| format!("{:o}", config.unixsocketperm),
        set: Setter::Word(|config, word| {
            let mode = u32::from_str_radix(&String::from_utf8_lossy(word), 8)
                .ok()
                .filter(|&mode| mode <= 0o777);
            config.unixsocketperm =
                mode.ok_or("argument must be an octal mode between 0 and 777")?;
            Ok(())
        }),
    },
    number!("tcp-backlog" "<count>", AtStartOnly, tcp_backlog: integer(0..=i32::MAX)),
    number!("tcp-keepalive" "<seconds>", AtRunTime, tcp_keepalive_seconds: integer(0..=INT_MAX)),
    number!("timeout" "<seconds>", AtRunTime, timeout_seconds: integer(0..=INT_MAX)),
    number!("maxclients" "<count>", AtRunTime, maxclients: integer(1..=u32::MAX as usize)),
    Directive {
        name: "client-output-buffer-limit",
        syntax: "normal|replica|pubsub <hard-size> <soft-size> <soft-seconds>",
        mutability: Mutability::AtRunTime,
        show: |config| config.output_limits.to_string(),
        set: Setter::Words(|config, words, _| config.output_limits.set(words)),
    },
    number!("client-query-buffer-limit" "<size>", AtRunTime, query_buffer_limit: size(MEBIBYTE..=LARGEST)),
    number!("proto-max-bulk-len" "<size>", AtRunTime, proto_max_bulk_len: size(MEBIBYTE..=LARGEST)),
    Directive {
        name: "hz",
        syntax: "<1-500>",
        mutability: Mutability::AtRunTime,
        show: |config| config.hz.to_string(),
        // Redis takes a figure outside the range as the nearest one inside it.
        set: Setter::Word(|config, word| {
            units::integer(word, 0..=INT_MAX).map(|hz| config.hz = hz.clamp(1, 500))
        }),
    },
    Directive {
        name: "busy-poll",
        syntax: "<duration>",
        mutability: Mutability::AtRunTime,
        show: |config| units::show_duration(config.busy_poll),
        set: Setter::Word(|config, word| units::duration(word).map(|time| config.busy_poll = time)),
    },
    Directive {
        name: "server-cpulist",
        syntax: "<cores>",
        mutability: Mutability::AtStartOnly,
        show: |config| config.cpu_list.iter().map(usize::to_string).collect::<Vec<_>>().join(","),
        set: Setter::Word(|config, word| {
            units::cpu_list(word).map(|cores| config.cpu_list = cores)
        }),
    },
    path!("loop-trace", Protected, loop_trace),
    number!("databases" "<count>", AtStartOnly, databases: integer(1..=MAX_DATABASES)),
    Directive {
        name: "loglevel",
        syntax: "debug|verbose|notice|warning|nothing",
        mutability: Mutability::AtStartOnly,
        show: |config| units::show_choice(config.loglevel, &LOG_LEVELS),
        set: Setter::Word(|config, word| {
            units::choice(word, &LOG_LEVELS).map(|level| config.loglevel = level)
        }),
    },
    Directive {
        name: "dir",
        syntax: "<path>",
        mutability: Mutability::Protected,
        show: |config| std::path::absolute(&config.dir).unwrap_or_default().display().to_string(),
        set: Setter::Word(|config, word| {
            config.dir = OsStr::from_bytes(word).into();
            config.dir.read_dir().map(drop).map_err(|error| error.to_string())
        }),
    },
    switch!("appendonly", appendonly),
    Directive {
        name: "appendfsync",
        syntax: "always|everysec|no",
        mutability: Mutability::AtRunTime,
        show: |config| units::show_choice(config.appendfsync, &Fsync::NAMES),
        set: Setter::Word(|config, word| {
            units::choice(word, &Fsync::NAMES).map(|policy| config.appendfsync = policy)
        }),
    },
    number!("auto-aof-rewrite-percentage" "<percent>", AtRunTime, auto_rewrite_percentage: integer(0..=INT_MAX)),
    number!("auto-aof-rewrite-min-size" "<size>", AtRunTime, auto_rewrite_min_bytes: size(0..=LARGEST)),
    Directive {
        name: "save",
        syntax: "[<seconds> <changes>]...",
        mutability: Mutability::AtRunTime,
        show: Config::show_save_rules,
        set: Setter::Words(Config::set_save_rules),
    },
    Directive {
        name: "dbfilename",
        syntax: "<name>",
        mutability: Mutability::Protected,
        show: |config| config.dbfilename.display().to_string(),
        set: Setter::Word(|config, word| {
            config.dbfilename = OsStr::from_bytes(word).into();
            let is_bare = config.dbfilename.file_name() == Some(config.dbfilename.as_os_str());
            if is_bare { Ok(()) } else { Err("dbfilename can't be a path, just a filename".into()) }
        }),
    },
    switch!("stop-writes-on-bgsave-error", stop_writes_on_bgsave_error),
    number!("stream-node-max-bytes" "<size>", AtRunTime, stream_node_max_bytes: size(0..=LARGEST)),
    number!("stream-node-max-entries" "<count>", AtRunTime, stream_node_max_entries: integer(0..=LARGEST)),
    number!("stream-idmp-duration" "<seconds>", AtRunTime, stream_idmp_duration: integer(1..=86_400)),
    number!("stream-idmp-maxsize" "<count>", AtRunTime, stream_idmp_maxsize: integer(1..=10_000)),
    Directive {
        name: "stream-policy",
        syntax: "<key-glob> [max-age <duration>] [max-len <count>] [max-bytes <size>] [unacked keep|drop]",
        mutability: Mutability::AtRunTime,
        show: |config| config.stream_policies.to_string(),
        set: Setter::Words(|config, words, placement| config.stream_policies.set(words, placement)),
    },
    Directive {
        name: "group-policy",
        syntax: "<key-glob> <group-glob> [redeliver-after <duration>] [max-deliveries <count>] [dead-letter <key>] [consumer-ttl <duration>]",
        mutability: Mutability::AtRunTime,
        show: |config| config.group_policies.to_string(),
        set: Setter::Words(|config, words, placement| config.group_policies.set(words, placement)),
    },
    Directive {
        name: "channel-policy",
        syntax: "<channel-glob> [archive <stream-key>] [slow-subscriber disconnect|pause-publisher]",
        mutability: Mutability::AtRunTime,
        show: |config| config.channel_policies.to_string(),
        set: Setter::Words(|config, words, placement| {
            config.channel_policies.set(words, placement)
        }),
    },
    Directive {
        name: "notify-keyspace-events",
        syntax: "<letters>",
        mutability: Mutability::AtRunTime,
        show: |config| config.notifications.to_string(),
        set: Setter::Word(|config, word| {
            Notifications::parse(word).map(|wanted| config.notifications = wanted)
        }),
    },
    number!("busy-reply-threshold" "<milliseconds>", AtRunTime, busy_reply_threshold_ms: integer(0..=LARGEST)),
    number!("lua-time-limit" "<milliseconds>", AtRunTime, busy_reply_threshold_ms: integer(0..=LARGEST)),
    number!("script-max-memory" "<size>", AtRunTime, script_max_memory: size(MEBIBYTE..=LARGEST)),
    inert!("hash-max-listpack-entries", 512: integer(0..=LARGEST)),
    inert!("hash-max-ziplist-entries" for "hash-max-listpack-entries", 512: integer(0..=LARGEST)),
    inert!("hash-max-listpack-value", 64: size(0..=LARGEST)),
    inert!("hash-max-ziplist-value" for "hash-max-listpack-value", 64: size(0..=LARGEST)),
    inert!("list-max-listpack-size", -2: integer(i32::MIN..=i32::MAX)),
    inert!("list-max-ziplist-size" for "list-max-listpack-size", -2: integer(i32::MIN..=i32::MAX)),
    inert!("list-compress-depth", 0: integer(0..=INT_MAX)),
    inert!("set-max-intset-entries", 512: integer(0..=LARGEST)),
    inert!("set-max-listpack-entries", 128: integer(0..=LARGEST)),
    inert!("set-max-listpack-value", 64: integer(0..=LARGEST)),
    inert!("zset-max-listpack-entries", 128: integer(0..=LARGEST)),
    inert!("zset-max-ziplist-entries" for "zset-max-listpack-entries", 128: integer(0..=LARGEST)),
    inert!("zset-max-listpack-value", 64: size(0..=LARGEST)),
    inert!("zset-max-ziplist-value" for "zset-max-listpack-value", 64: size(0..=LARGEST)),
    inert!("hll-sparse-max-bytes", 3000: size(0..=LARGEST)),
];
