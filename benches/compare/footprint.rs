//! Memory, as the kernel counts it, and how long one client can hold up the rest.

use crate::load::{body, expect, fill, subscribers};
use crate::machine::resident_bytes;
use crate::support::server::Server;
use std::time::{Duration, Instant};

pub struct Row {
    pub name: &'static str,
    pub measure: fn(&Server) -> f64,
}

const MEGABYTE: f64 = 1e6;
const ENTRIES: usize = 1_000_000;

pub static ROWS: &[Row] = &[
    Row { name: "idle process, MB", measure: |server| resident_bytes(server) / MEGABYTE },
    Row {
        name: "per stored entry, B",
        measure: |server| growth(server, || fill(&mut server.client(), ENTRIES)) / ENTRIES as f64,
    },
    Row { name: "per pending entry, B", measure: per_pending_entry },
    Row {
        name: "per idle subscriber with its own channel, B",
        measure: |server| {
            growth(server, || subscribers(server, 5000, |index| format!("user:{index}"))) / 5000.0
        },
    },
    Row {
        name: "200 stalled subscribers, 12 MB published in 1,000 B messages, MB",
        measure: stalled_subscribers,
    },
    Row {
        name: "longest pause, DEL of 3 million entries, ms",
        measure: |server| longest_pause(server, "DEL jobs"),
    },
    Row {
        name: "longest pause, XTRIM of 3 million entries, ms",
        measure: |server| longest_pause(server, "XTRIM jobs MAXLEN 10"),
    },
];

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

/// The slowest PING from another client, during the request and for a while after it.
fn longest_pause(server: &Server, request: &str) -> f64 {
    let (mut client, mut bystander) = (server.client(), server.client());
    fill(&mut client, 3 * ENTRIES);
    client.send(&request.split(' ').collect::<Vec<_>>());
    let (start, mut longest) = (Instant::now(), Duration::ZERO);
    while start.elapsed() < Duration::from_millis(500) {
        let sent = Instant::now();
        assert_eq!(bystander.call("PING"), "+PONG");
        longest = longest.max(sent.elapsed());
    }
    assert!(client.receive().unwrap().number() > 0);
    longest.as_secs_f64() * 1000.0
}
