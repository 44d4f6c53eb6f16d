//! The time from publishing one 64-byte message until a subscriber has it, by each route.

use crate::load::expect;
use crate::machine::{CONTENDERS, SERVER_CORE};
use crate::support::client::{Client, PATIENCE};
use crate::support::server::IN_MEMORY;
use crate::support::value::encode;
use aeddy::{Broker, Commands, Config};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

const PAYLOAD: [u8; 64] = [b'x'; 64];
const BUSY_POLL: &str = "--busy-poll 200us";

pub struct Route {
    pub name: &'static str,
    /// The time of each of so many deliveries.
    run: fn(usize) -> Vec<Duration>,
}

pub static ROUTES: &[Route] = &[
    Route { name: "direct call", run: direct },
    Route { name: "across threads", run: |count| across_threads(count, "") },
    Route {
        name: "across threads, busy-poll",
        run: |count| across_threads(count, &BUSY_POLL[2..]),
    },
    Route { name: "Unix socket", run: |count| over_socket(count, 0, true, &[]) },
    Route {
        name: "Unix socket, busy-poll",
        run: |count| over_socket(count, 0, true, &[BUSY_POLL]),
    },
    Route { name: "Unix socket, Redis", run: |count| over_socket(count, 1, true, &[]) },
    Route { name: "TCP", run: |count| over_socket(count, 0, false, &[]) },
    Route { name: "TCP, busy-poll", run: |count| over_socket(count, 0, false, &[BUSY_POLL]) },
    Route { name: "TCP, Redis", run: |count| over_socket(count, 1, false, &[]) },
];

/// For each route, three percentiles in microseconds, over all its rounds. The routes take turns.
pub fn measure(routes: &[&Route], rounds: usize, scale: f64) -> Vec<[f64; 3]> {
    let mut times = vec![Vec::new(); routes.len()];
    for _ in 0..rounds.max(1) {
        for (route, times) in routes.iter().zip(&mut times) {
            times.extend((route.run)((2e4 * scale).ceil() as usize));
        }
    }
    let percentiles = |mut times: Vec<Duration>| {
        times.sort_unstable();
        [500, 990, 999].map(|permille| times[times.len() * permille / 1000].as_secs_f64() * 1e6)
    };
    times.into_iter().map(percentiles).collect()
}

fn timed(deliver: impl FnOnce()) -> Duration {
    let start = Instant::now();
    deliver();
    start.elapsed()
}

fn direct(count: usize) -> Vec<Duration> {
    let mut broker = Broker::start(Config::in_memory()).unwrap();
    let mut news = broker.subscribe(&["news"], &[]).unwrap();
    let mut deliver = || {
        broker.publish("news", PAYLOAD).unwrap();
        assert_eq!(broker.receive(&mut news, PATIENCE).unwrap().unwrap().payload, PAYLOAD);
    };
    (0..count).map(|_| timed(&mut deliver)).collect()
}

fn across_threads(count: usize, directive: &str) -> Vec<Duration> {
    let settings = format!("server-cpulist {SERVER_CORE}\n{directive}");
    let broker = Broker::spawn(Config::in_memory().with(&settings).unwrap()).unwrap();
    let mut handle = broker.handle();
    let mut news = handle.subscribe(&["news"], &[]).unwrap();
    let mut deliver = || {
        handle.publish("news", PAYLOAD).unwrap();
        assert_eq!(news.receive(PATIENCE).unwrap().unwrap().payload, PAYLOAD);
    };
    (0..count).map(|_| timed(&mut deliver)).collect()
}

fn over_socket(count: usize, contender: usize, is_unix: bool, extra: &[&str]) -> Vec<Duration> {
    let sockets = tempfile::tempdir().unwrap();
    let path = sockets.path().join("socket");
    let server = CONTENDERS[contender]
        .start(&[IN_MEMORY, &["--unixsocket", path.to_str().unwrap()], extra].concat());
    let connect = |()| {
        if is_unix { Client::over(UnixStream::connect(&path).unwrap()) } else { server.client() }
    };
    let [mut subscriber, mut publisher] = [(); 2].map(connect);
    subscriber.call("SUBSCRIBE news");
    let [request, message] = [b"PUBLISH", b"message"].map(|verb| {
        let mut bytes = Vec::new();
        encode(&mut bytes, &[&verb[..], b"news", &PAYLOAD]);
        bytes
    });
    let deliver = |_| {
        let time = timed(|| {
            publisher.send_bytes(&request);
            expect(&mut subscriber, &message);
        });
        expect(&mut publisher, b":1\r\n");
        time
    };
    (0..count).map(deliver).collect()
}
