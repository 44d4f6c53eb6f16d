//! What must hold of each parser for any input. `mutations.rs` tries seeded ones, and `fuzz/` searches.

use crate::disk::SimulatedDisk;
use crate::simulation::{START_MS, Simulation};
use crate::support::value::Value;
use aeddy::Config;
use aeddy::testing::{Clock, Engine, Flushed, Peer};
use crc_fast::CrcAlgorithm::Crc64Redis;
use std::time::Duration;

pub struct Property {
    pub name: &'static str,
    pub check: fn(&[u8]),
    /// Valid inputs to start from.
    pub samples: fn() -> Vec<Vec<u8>>,
}

pub const PROPERTIES: [Property; 6] = [
    Property { name: "requests", check: any_split_gives_the_same_replies, samples: requests },
    Property { name: "commands", check: replies_are_whole, samples: commands },
    Property { name: "glob", check: glob_agrees_with_the_index_of_patterns, samples: globs },
    Property { name: "config", check: config_reads_alike_however_it_is_saved, samples: configs },
    Property { name: "log", check: log_gives_a_prefix_or_is_refused, samples: || vec![log().1] },
    Property { name: "rdb", check: what_is_restored_can_be_dumped_again, samples: dumps },
];

const DATA: &str = "SET k v PX 900000
RPUSH l a 1 300 70000
HSET h f v n 1
SADD u 1 2 x
ZADD z 1 a 2.5 b
XADD s IDMP p i 1-1 f v
XADD s 2-1 f v g w
XGROUP CREATE s g 0
XREADGROUP GROUP g c STREAMS s >
XNACK s g FAIL IDS 1 2-1";

fn data() -> String {
    DATA.replace("IDMP p i 1-1", "1-1") + "\nXADD s IDMP p i * f v"
}

fn requests() -> Vec<Vec<u8>> {
    vec![
        b"*2\r\n$4\r\nECHO\r\n$12\r\nhello, world\r\n*0\r\nECHO \"a\\x41\\n\"\r\nECHO 'it\\'s'\n"
            .into(),
    ]
}

/// The bytes that come back when `input` arrives in these pieces.
fn replies<'a>(pieces: impl Iterator<Item = &'a [u8]>, pause: Duration) -> Vec<u8> {
    let limits = "proto-max-bulk-len 1mb\nmax-reply-size 1mb\ngroup-policy * p redeliver-after 1s max-deliveries 2";
    let config = Config::in_memory().with(limits).unwrap();
    let (mut engine, mut output) =
        (Engine::new(config, Clock::starting_at(START_MS), 0), Vec::new());
    engine.start_journal();
    let id = engine.connect(Peer::Local).unwrap();
    for piece in pieces {
        engine.receive(id, piece, &mut |_| ());
        if !pause.is_zero() {
            engine.clock().advance(pause);
            engine.meet_deadlines();
            engine.cron();
        }
        while engine.catch_up(&mut |_| ()) {}
        engine.persist();
        while engine.flush(id, &mut output).unwrap() == Flushed::Part {}
    }
    engine.disconnect(id);
    output
}

fn any_split_gives_the_same_replies(input: &[u8]) {
    // These count the reads, or show what is in the input buffer.
    let lower = input.to_ascii_lowercase();
    if ["info", "client", "acl"]
        .iter()
        .any(|word| memchr::memmem::find(&lower, word.as_bytes()).is_some())
    {
        return;
    }
    let size = usize::from(input.last().map_or(0, |byte| byte % 7)) + 1;
    assert_eq!(
        replies(input.chunks(size), Duration::ZERO),
        replies([input].into_iter(), Duration::ZERO)
    );
}

/// Each command with the words of its syntax, after some data to use it on.
fn commands() -> Vec<Vec<u8>> {
    fn spell(argument: &Value, key: &str, words: &mut Vec<String>) {
        let get = |name: &str| {
            argument.items().chunks(2).find(|pair| pair[0].text() == name).map(|pair| &pair[1])
        };
        words.extend(get("token").map(Value::text));
        let children = get("arguments").map_or(&[][..], Value::items);
        match (get("type").map(Value::text).as_deref(), get("name").map(Value::text).as_deref()) {
            (Some("oneof"), _) => spell(&children[0], key, words),
            (Some("block") | None, _) => children.iter().for_each(|child| spell(child, key, words)),
            (Some("pure-token"), _) => {}
            (Some("key"), _) => words.push(key.into()),
            (_, Some("group")) => words.push("g".into()),
            _ => words.push("1".into()),
        }
    }
    let mut broker = Simulation::new("");
    let names: Vec<_> = broker.ask("COMMAND LIST").items().iter().map(Value::text).collect();
    let sample = |name: String| {
        let docs = broker.ask(&format!("COMMAND DOCS {name}")).items()[1].clone();
        let keys =
            [("stream", "s"), ("list", "l"), ("hash", "h"), ("set", "u"), ("sorted-set", "z")];
        let key = keys.into_iter().find(|(group, _)| docs.field("group").text() == *group);
        let mut words = vec![name.replace('|', " ")];
        spell(&docs, key.map_or("k", |(_, key)| key), &mut words);
        (words.join(" ") + "\n").into_bytes()
    };
    names.into_iter().map(sample).collect()
}

fn replies_are_whole(input: &[u8]) {
    let data = data() + "\n";
    let lines = input.split_inclusive(|&byte| byte == b'\n');
    let output = replies([data.as_bytes()].into_iter().chain(lines), Duration::from_millis(400));
    // SHUTDOWN, QUIT and a client that kills itself may end the replies anywhere, but not garble them.
    let mut rest = &output[..];
    while !rest.is_empty() {
        if let Err(error) = Value::read(&mut rest) {
            assert_eq!(error.kind(), std::io::ErrorKind::UnexpectedEof);
        }
    }
}

fn globs() -> Vec<Vec<u8>> {
    ["news.*\nnews.art", "*[a-c^]x?\\*\nzbxy*", "h[^e]llo*end\nhallo end"].map(Vec::from).into()
}

/// Subscriptions are found through an index, and PUBSUB CHANNELS matches directly.
fn glob_agrees_with_the_index_of_patterns(input: &[u8]) {
    let Some(end) = memchr::memchr(b'\n', input) else { return };
    let (pattern, channel) = (&input[..end], &input[end + 1..]);
    let mut broker = Simulation::new("");
    broker.send_words("a", &[b"PSUBSCRIBE", pattern]);
    broker.send_words("b", &[b"SUBSCRIBE", channel]);
    broker.send_words("c", &[b"PUBLISH", channel, b""]);
    broker.send_words("c", &[b"PUBSUB", &b"CHANNELS"[..], pattern]);
    let replies = broker.receive_all("c");
    assert_eq!(replies[0].number() - 1, replies[1].items().len() as i64);
}

fn configs() -> Vec<Vec<u8>> {
    let example = include_str!("../../redis.conf.example").lines();
    let lines = example.map(|line| line.trim_start_matches("#   "));
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Vec::from).collect()
}

fn config_reads_alike_however_it_is_saved(input: &[u8]) {
    let text = String::from_utf8_lossy(input).replace('\r', "");
    let read = |text: &str| Config::default().with(text).map_err(|error| error.to_string());
    // It must open no file of this machine.
    if ["include", "aclfile", "\\x"].iter().any(|word| text.to_lowercase().contains(word)) {
        return;
    }
    let config = read(&text);
    assert_eq!(
        config,
        read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).or_else(|error| {
            if text.starts_with('\u{feff}') { config.clone() } else { Err(error) }
        })
    );
    let outcome = config.and_then(|config| {
        Engine::new(config, Clock::starting_at(0), 0)
            .load_users()
            .map_err(|error| error.to_string())
    });
    assert!(outcome.err().is_none_or(|error| !error.contains(['\n', '\r'])));
}

/// A disk with ten entries in its log, and the contents of that log's one segment.
fn log() -> (SimulatedDisk, Vec<u8>) {
    thread_local! {
        static LOG: (SimulatedDisk, Vec<u8>) = {
            let disk = SimulatedDisk::new();
            let mut broker = Simulation::on_disk(&disk, "", START_MS, |_| true).unwrap();
            (1..=10).for_each(|n| broker.given(&format!("XADD s {n} f v")));
            broker.engine.close().unwrap();
            let segment = disk.files().into_iter().find(|(_, bytes)| bytes.starts_with(b"aeddylog"));
            (disk, segment.unwrap().1)
        };
    }
    LOG.with(|(disk, segment)| (disk.after_kill(), segment.clone()))
}

fn log_gives_a_prefix_or_is_refused(input: &[u8]) {
    let (disk, segment) = log();
    let (path, _) = disk.files().into_iter().find(|(_, bytes)| *bytes == segment).unwrap();
    disk.put(&path, input);
    let before = disk.files();
    match Simulation::on_disk(&disk, "", START_MS, |_| true) {
        Err(_) => assert!(disk.files() == before),
        Ok(mut broker) => {
            for (n, entry) in (1..).zip(broker.ask("XRANGE s - +").items()) {
                assert_eq!(entry.to_string(), format!("['{n}-0' ['f' 'v']]"));
            }
        }
    }
}

fn dump(broker: &mut Simulation, key: &str) -> Vec<u8> {
    let Value::Bulk(.., payload) = broker.ask(&format!("DUMP {key}")) else { panic!("no {key}") };
    payload
}

/// Payloads without their version and checksum: ours, and the packed forms that Redis writes.
fn dumps() -> Vec<Vec<u8>> {
    let mut broker = Simulation::new("");
    broker.given(&data());
    let own = ["k", "l", "h", "u", "z", "s"].map(|key| dump(&mut broker, key));
    let packed: [&[u8]; 7] = [
        b"\x00\xc3\x09\x1e\x01aa\xe0\x11\x00\x01aa",
        b"\x0b\x0c\x02\0\0\0\x02\0\0\0\x01\0\x02\0",
        b"\x10\x0c\x0c\0\0\0\x02\0\x81f\x02\x01\x01\xff",
        b"\x11\x0c\x0c\0\0\0\x02\0\x81f\x02\x01\x01\xff",
        b"\x12\x01\x02\x0c\x0c\0\0\0\x02\0\x81f\x02\x01\x01\xff",
        b"\x0d\x10\x10\0\0\0\x0d\0\0\0\x02\0\0\x01f\x03\xf2\xff",
        b"\x0e\x01\x10\x10\0\0\0\x0d\0\0\0\x02\0\0\x01f\x03\xf2\xff",
    ];
    own.iter().map(|payload| &payload[..payload.len() - 10]).chain(packed).map(Vec::from).collect()
}

fn what_is_restored_can_be_dumped_again(input: &[u8]) {
    let mut broker = Simulation::new("");
    let mut payload = [input, &[14, 0]].concat();
    payload.extend(crc_fast::checksum(Crc64Redis, &payload).to_le_bytes());
    let restore = |broker: &mut Simulation, key: &str, payload: &[u8]| {
        broker.send_words("a", &[b"RESTORE", key.as_bytes(), b"0", payload]);
        !broker.receive("a").unwrap().is_error()
    };
    if restore(&mut broker, "first", &payload) {
        let again = dump(&mut broker, "first");
        assert!(restore(&mut broker, "second", &again));
        for request in [
            "XINFO STREAM first FULL",
            "XAUTOCLAIM first g d 0 0",
            "XADD first * f v",
            "XTRIM first MAXLEN 0",
        ] {
            broker.ask(request);
        }
    }
    // The same as a file of Redis's, whose checksum may be left out.
    let disk = SimulatedDisk::new();
    let (kind, value) = input.split_at(input.len().min(1));
    disk.put("/dump.rdb", &[b"REDIS0014", kind, b"\x01k", value, b"\xff", &[0; 8]].concat());
    let before = disk.files();
    if Simulation::on_disk(&disk, "appendonly no", START_MS, |_| true).is_err() {
        assert!(disk.files() == before);
    }
}
