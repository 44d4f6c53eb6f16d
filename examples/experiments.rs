//! The three experiments of docs/event-loop.md. Each sets a scene, and has the loop narrate it.

use aeddy::{Broker, Config};
use log::LevelFilter;
use std::error::Error;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let (experiment, only): (fn(&mut Broker) -> Outcome, &[&str]) =
        match std::env::args().nth(1).as_deref() {
            Some("read-before-write") => (read_before_write, &[""]),
            Some("late-timer") => (late_timer, &[""]),
            Some("slow-subscriber") => {
                (slow_subscriber, &["must wait", "write event", "Disconnecting", "leaves"])
            }
            _ => return Err("choose read-before-write, late-timer or slow-subscriber".into()),
        };
    env_logger::Builder::new()
        .filter(Some("aeddy"), LevelFilter::Warn)
        .filter(Some("aeddy::ae"), LevelFilter::Trace)
        .target(env_logger::Target::Stdout)
        .format(|out, record| match record.args().to_string() {
            line if only.iter().any(|part| line.contains(part)) => writeln!(out, "{line}"),
            _ => Ok(()),
        })
        .init();

    let settings = "hz 1\nclient-output-buffer-limit pubsub 1mb 0 0";
    let mut broker =
        Broker::start(Config::in_memory().listening_on(([127, 0, 0, 1], 0)).with(settings)?)?;
    narrate(false);
    let outcome = experiment(&mut broker);
    narrate(false);
    outcome
}

fn narrate(is_on: bool) {
    log::set_max_level(if is_on { LevelFilter::Trace } else { LevelFilter::Off });
}

/// Connects, sends `requests`, and lets the broker see to them.
fn client(broker: &mut Broker, requests: &str) -> Outcome<TcpStream> {
    let mut socket = TcpStream::connect(broker.tcp_address().ok_or("no address")?)?;
    socket.set_nodelay(true)?;
    socket.write_all(requests.as_bytes())?;
    (0..5).try_for_each(|_| broker.turn(Duration::from_millis(1)))?;
    Ok(socket)
}

/// A client has more coming than its socket holds. It makes room and sends a request, all in one go.
fn read_before_write(broker: &mut Broker) -> Outcome {
    let mut socket = client(broker, "SETRANGE big 50000000 x\r\nGET big\r\n")?;
    socket.set_read_timeout(Some(Duration::from_millis(50)))?;
    while socket.read(&mut [0; 1 << 16]).is_ok() {}
    socket.write_all(b"PING\r\n")?;
    narrate(true);
    Ok(broker.turn(Duration::MAX)?)
}

/// One client waits for 50 ms, and another runs a script for 200.
fn late_timer(broker: &mut Broker) -> Outcome {
    let (mut waiter, mut hog) = (client(broker, "")?, client(broker, "")?);
    narrate(true);
    waiter.write_all(b"BLPOP jobs 0.05\r\n")?;
    broker.turn(Duration::MAX)?;
    hog.write_all(b"EVAL 'local start = os.clock() repeat until os.clock() - start > 0.2' 0\r\n")?;
    Ok(broker.turn(Duration::MAX)?)
}

/// A subscriber never reads, and another client publishes until nobody gets its messages.
fn slow_subscriber(broker: &mut Broker) -> Outcome {
    let (_subscriber, mut publisher) = (client(broker, "SUBSCRIBE news\r\n")?, client(broker, "")?);
    let (request, mut reply) = (format!("PUBLISH news {}\r\n", "x".repeat(10_000)), *b":1\r\n");
    publisher.set_read_timeout(Some(Duration::from_millis(1)))?;
    narrate(true);
    while &reply != b":0\r\n" {
        publisher.write_all(request.as_bytes())?;
        broker.turn(Duration::MAX)?;
        while publisher.read_exact(&mut reply).is_err() {
            broker.turn(Duration::ZERO)?;
        }
    }
    Ok(())
}
