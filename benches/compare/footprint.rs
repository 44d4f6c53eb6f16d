//! Memory, as the kernel counts it, and how long one client can hold up the rest.

use crate::load::{body, expect, fill, subscribers};
use crate::machine::{ALWAYS, CONTENDERS, Contender, Mode, cpu_time, follow};
use crate::support::client::Client;
use crate::support::server::{IN_MEMORY, Server};
use crate::target::Bound::{self, *};
use std::time::{Duration, Instant};

pub struct Row {
    pub name: &'static str,
    pub bound: Bound,
    pub measure: fn(&Contender) -> f64,
}

const MEGABYTE: f64 = 1e6;
const ENTRIES: usize = 1_000_000;

pub static ROWS: &[Row] = &[
    Row {
        name: "idle process, MB",
        bound: AtMost(6.0),
        measure: |contender| resident_bytes(&contender.start(ALWAYS)) / MEGABYTE,
    },
    Row {
        name: "per stored entry, B",
        bound: TimesBetter(1.0),
        measure: |contender| per_stored_entry(&contender.start(IN_MEMORY)),
    },
    Row {
        name: "per pending entry, B",
        bound: AtMost(39.0),
        measure: |contender| per_pending_entry(&contender.start(IN_MEMORY)),
    },
    Row {
        name: "per string key with a 64 B value, B",
        bound: Unset,
        measure: |contender| per_key(contender, &format!("SET @ {:064}", 0)),
    },
    Row {
        name: "per hash of 5 short fields, B",
        bound: Unset,
        measure: |contender| {
            per_key(
                contender,
                "HSET @ name resize state waiting tries 0 at 1800000000000 by worker-7",
            )
        },
    },
    Row {
        name: "per sorted set of 5 short members, B",
        bound: Unset,
        measure: |contender| {
            per_key(contender, "ZADD @ 1 job:1 2.5 job:2 30 job:3 1800000000000 job:4 5 job:5")
        },
    },
    Row {
        name: "per idle subscriber with its own channel, B",
        bound: AtMost(1000.0),
        measure: |contender| per_subscriber(&contender.start(IN_MEMORY)),
    },
    Row {
        name: "200 stalled subscribers, 12 MB published in 1,000 B messages, MB",
        bound: AtMost(80.0),
        measure: |contender| stalled_subscribers(&contender.start(IN_MEMORY)),
    },
    Row {
        name: "longest pause, with nothing to do (the machine's noise), ms",
        bound: Unset,
        measure: |contender| longest_pause(&contender.start(IN_MEMORY), "XLEN jobs"),
    },
    Row {
        name: "longest pause, DEL of 3 million entries, ms",
        bound: AtMost(2.0),
        measure: |contender| longest_pause(&contender.start(IN_MEMORY), "DEL jobs"),
    },
    Row {
        name: "longest pause, XTRIM of 3 million entries, ms",
        bound: AtMost(2.0),
        measure: |contender| longest_pause(&contender.start(IN_MEMORY), "XTRIM jobs MAXLEN 10"),
    },
    Row {
        name: "longest pause, compaction of 3 million entries, ms",
        bound: AtMost(2.0),
        measure: |contender| longest_pause(&contender.start(UNCOMPACTED), "BGREWRITEAOF"),
    },
    Row {
        name: "idle CPU, a million overdue pending entries, %",
        bound: Unset,
        measure: |contender| {
            idle_percent(contender, |client| {
                fill(client, ENTRIES);
                client.call("XGROUP CREATE jobs crew 0");
                (0..100).for_each(|_| {
                    drop(client.call("XREADGROUP GROUP crew w COUNT 10000 STREAMS jobs >"))
                });
            })
        },
    },
    Row {
        name: "idle CPU, 100,000 streams with a pending entry each, %",
        bound: Unset,
        measure: |contender| {
            idle_percent(contender, |client| {
                for request in [
                    "XADD @ * f v",
                    "XGROUP CREATE @ crew 0",
                    "XREADGROUP GROUP crew w STREAMS @ >",
                ] {
                    repeat(client, request, 100_000);
                }
            })
        },
    },
    Row {
        name: "idle CPU, a million scheduled entries, %",
        bound: Unset,
        measure: |contender| match contender.name {
            "aeddy" => idle_percent(contender, |client| {
                repeat(client, "XSCHEDULE jobs IN 3600000 name @", ENTRIES)
            }),
            _ => f64::NAN,
        },
    },
    Row {
        name: "restart from a log of 1 million entries, ms",
        bound: TimesBetter(3.0),
        measure: restart,
    },
    Row {
        name: "start from Redis's snapshot of 1 million entries, ms",
        bound: Unset,
        measure: import,
    },
    Row {
        name: "full copy of 1 million entries to a replica, ms",
        bound: Unset,
        measure: full_copy,
    },
];

const UNCOMPACTED: Mode = &[
    "--save",
    "",
    "--appendonly",
    "yes",
    "--appendfsync",
    "always",
    "--auto-aof-rewrite-percentage",
    "0",
];

fn per_stored_entry(server: &Server) -> f64 {
    growth(server, || fill(&mut server.client(), ENTRIES)) / ENTRIES as f64
}

fn per_key(contender: &Contender, request: &str) -> f64 {
    let server = contender.start(IN_MEMORY);
    growth(&server, || repeat(&mut server.client(), request, ENTRIES)) / ENTRIES as f64
}

/// Sends `request` so many times, each time with another name for its `@`.
fn repeat(client: &mut Client, request: &str, count: usize) {
    for batch in 0..count / 1000 {
        let line = |index| request.replace('@', &format!("key:{batch}:{index}")) + "\r\n";
        client.send_bytes((0..1000).map(line).collect::<String>().as_bytes());
        (0..1000).for_each(|_| assert!(!client.receive().unwrap().is_error()));
    }
}

/// With ten ticks a second, this is also the milliseconds in a tick. The peers refuse the policies.
fn idle_percent(contender: &Contender, prepare: fn(&mut Client)) -> f64 {
    const WINDOW: Duration = Duration::from_secs(3);
    let server = contender.start(IN_MEMORY);
    let mut client = server.client();
    client.call(
        "CONFIG SET group-policy '* * redeliver-after 100ms max-deliveries 5 consumer-ttl 1s'",
    );
    client.call("CONFIG SET stream-policy '* max-age 1d'");
    prepare(&mut client);
    std::thread::sleep(Duration::from_millis(500));
    let before = cpu_time(&server);
    std::thread::sleep(WINDOW);
    100.0 * (cpu_time(&server) - before).div_duration_f64(WINDOW)
}

fn per_subscriber(server: &Server) -> f64 {
    growth(server, || subscribers(server, 5000, |index| format!("user:{index}"))) / 5000.0
}

fn restart(contender: &Contender) -> f64 {
    let mut server = contender.start(UNCOMPACTED);
    fill(&mut server.client(), ENTRIES);
    server.signal(libc::SIGKILL);
    time_start(contender, &server, UNCOMPACTED)
}

fn time_start(contender: &Contender, stopped: &Server, mode: Mode) -> f64 {
    let start = Instant::now();
    let server = contender.start_in(&stopped.dir, mode);
    assert_eq!(server.client().call("XLEN jobs").number() as usize, ENTRIES);
    start.elapsed().as_secs_f64() * 1000.0
}

/// Valkey cannot read what Redis 8.8 writes.
fn import(contender: &Contender) -> f64 {
    if contender.name == "Valkey" {
        return f64::NAN;
    }
    let mut redis = CONTENDERS[1].start(IN_MEMORY);
    fill(&mut redis.client(), ENTRIES);
    assert_eq!(redis.client().call("SAVE"), "+OK");
    redis.signal(libc::SIGKILL);
    time_start(contender, &redis, &["--appendonly", "no"])
}

fn full_copy(contender: &Contender) -> f64 {
    let mode = [IN_MEMORY, &["--repl-diskless-sync-delay", "0"]].concat();
    let [primary, replica] = [(); 2].map(|()| contender.start(&mode));
    fill(&mut primary.client(), ENTRIES);
    let start = Instant::now();
    follow(&replica, &primary);
    assert_eq!(replica.client().call("XLEN jobs").number() as usize, ENTRIES);
    start.elapsed().as_secs_f64() * 1000.0
}

fn resident_bytes(server: &Server) -> f64 {
    server.memory_bytes("Rss") as f64
}

/// How much the server grows during `work`, measured while what that returns is still alive.
fn growth<T>(server: &Server, work: impl FnOnce() -> T) -> f64 {
    let before = resident_bytes(server);
    let _kept = work();
    resident_bytes(server) - before
}

fn per_pending_entry(server: &Server) -> f64 {
    let mut client = server.client();
    fill(&mut client, ENTRIES);
    client.call("XGROUP CREATE jobs crew 0");
    let read = |batch| {
        client.call(&format!("XREADGROUP GROUP crew worker-{} COUNT 100 STREAMS jobs >", batch % 8))
    };
    let bytes = growth(server, || (0..ENTRIES / 100).map(read).for_each(drop));
    assert_eq!(client.call("XPENDING jobs crew").items()[0].number() as usize, ENTRIES);
    bytes / ENTRIES as f64
}

fn stalled_subscribers(server: &Server) -> f64 {
    let (_stalled, mut publisher) = (subscribers(server, 200, |_| "news".into()), server.client());
    let publish = |number| {
        publisher.send(&[&b"PUBLISH"[..], b"news", &body(number, 1000)]);
        expect(&mut publisher, b":200\r\n");
    };
    growth(server, || (0..12_000).for_each(publish)) / MEGABYTE
}

/// The slowest answer to another client, during the request and all that it sets off.
fn longest_pause(server: &Server, request: &str) -> f64 {
    /// Time for two ticks of cron. Any longer only catches more of the machine's own stalls.
    const AFTERMATH: Duration = Duration::from_millis(200);
    let (mut client, mut bystander) = (server.client(), server.client());
    fill(&mut client, 3 * ENTRIES);
    client.send(&request.split(' ').collect::<Vec<_>>());
    let (mut busy_at, mut longest) = (Instant::now(), Duration::ZERO);
    while busy_at.elapsed() < AFTERMATH {
        let mut call = |line| {
            let (sent, reply) = (Instant::now(), bystander.call(line));
            longest = longest.max(sent.elapsed());
            reply
        };
        (0..200).for_each(|_| assert_eq!(call("PING"), "+PONG"));
        let info = call("INFO memory persistence");
        if ["lazyfree_pending_objects", "aof_rewrite_in_progress"]
            .iter()
            .any(|field| info.info(field) != "0")
        {
            busy_at = Instant::now();
        }
    }
    assert!(!client.receive().unwrap().is_error());
    longest.as_secs_f64() * 1000.0
}
