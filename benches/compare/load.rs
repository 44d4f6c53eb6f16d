//! A load generator for what redis-benchmark cannot do. It knows every byte that it should
//! receive, so a message that is lost, repeated, reordered or damaged ends the run.

use crate::Sample;
use crate::machine::{await_compaction, cpu_time};
use crate::support::client::Client;
use crate::support::server::Server;
use crate::support::value::{Value, encode, words};
use hdrhistogram::Histogram;
use std::io::{BufRead, Read, Write};
use std::time::{Duration, Instant};

/// Calls `step` for `seconds`. It returns how many operations it did, and records their latency.
fn measure(
    server: &Server,
    seconds: f64,
    mut step: impl FnMut(&mut dyn FnMut(Instant)) -> usize,
) -> Sample {
    let mut latencies = Histogram::<u64>::new(3).unwrap();
    let (cpu_before, start, mut operations) = (cpu_time(server), Instant::now(), 0);
    while operations == 0 || start.elapsed().as_secs_f64() < seconds {
        operations +=
            step(&mut |since| latencies.record(since.elapsed().as_nanos() as u64).unwrap()) as u64;
    }
    let elapsed = start.elapsed();
    await_compaction(server);
    Sample {
        operations,
        elapsed,
        server_cpu: cpu_time(server) - cpu_before,
        latency: [0.5, 0.95, 0.99]
            .map(|quantile| Duration::from_nanos(latencies.value_at_quantile(quantile))),
    }
}

pub fn expect(client: &mut Client, expected: &[u8]) {
    let mut received = [0; 32 << 10];
    for part in expected.chunks(received.len()) {
        client.0.read_exact(&mut received[..part.len()]).unwrap();
        assert!(
            received[..part.len()] == *part,
            "received {}",
            received[..part.len()].escape_ascii()
        );
    }
}

/// A payload that says which one it is.
pub fn body(number: usize, bytes: usize) -> Vec<u8> {
    let mut body = vec![b'x'; bytes];
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(number).as_bytes();
    body[..digits.len()].copy_from_slice(digits);
    body
}

pub fn subscribers(
    server: &Server,
    count: usize,
    channel: impl Fn(usize) -> String,
) -> Vec<Client> {
    let subscribe = |index| {
        let mut client = server.client();
        assert_eq!(client.call(&format!("SUBSCRIBE {}", channel(index))).items()[2], ":1");
        client
    };
    (0..count).map(subscribe).collect()
}

/// Publishes `pipeline` messages at a time. `message` writes each one's request and its delivery.
fn publish(
    server: &Server,
    seconds: f64,
    audience: &mut [Client],
    pipeline: usize,
    message: impl Fn(usize, &mut Vec<u8>, &mut Vec<u8>),
) -> Sample {
    let (mut publisher, mut numbers) = (server.client(), 0..);
    let counts = format!(":{}\r\n", audience.len()).repeat(pipeline);
    let (mut requests, mut deliveries) = (Vec::new(), Vec::new());
    measure(server, seconds, |record_latency| {
        requests.clear();
        deliveries.clear();
        numbers
            .by_ref()
            .take(pipeline)
            .for_each(|number| message(number, &mut requests, &mut deliveries));
        let sent = Instant::now();
        publisher.send_bytes(&requests);
        expect(&mut publisher, counts.as_bytes());
        for subscriber in audience.iter_mut() {
            expect(subscriber, &deliveries);
            record_latency(sent);
        }
        pipeline * audience.len()
    })
}

/// An operation is one delivery.
pub fn fan_out(
    server: &Server,
    seconds: f64,
    audience: usize,
    bytes: usize,
    pipeline: usize,
) -> Sample {
    let mut audience = subscribers(server, audience, |_| "news".into());
    publish(server, seconds, &mut audience, pipeline, |number, requests, deliveries| {
        let body = body(number, bytes);
        encode(requests, &[&b"PUBLISH"[..], b"news", &body]);
        encode(deliveries, &[&b"message"[..], b"news", &body]);
    })
}

/// 10,000 patterns like `shape`, with `#` numbered. Each message has a new channel and one match.
pub fn patterns(server: &Server, seconds: f64, shape: &str) -> Sample {
    let patterns: Vec<_> =
        (0..10_000).map(|index| shape.replace('#', &index.to_string())).collect();
    let mut subscriber = server.client();
    for pattern in &patterns {
        subscriber.send(&["PSUBSCRIBE", pattern]);
        subscriber.receive().unwrap();
    }
    publish(server, seconds, &mut [subscriber], 64, |number, requests, deliveries| {
        let pattern = &patterns[number * 7919 % patterns.len()];
        let (channel, body) = (pattern.replace('*', &format!("n{number}")), body(number, 64));
        encode(requests, &[b"PUBLISH", channel.as_bytes(), &body]);
        encode(deliveries, &[b"pmessage", pattern.as_bytes(), channel.as_bytes(), &body]);
    })
}

/// Entries that have been added together.
struct Batch {
    sent: Instant,
    first_number: usize,
    ids: Vec<String>,
}

impl Batch {
    /// Sends the requests. [`confirm`](Self::confirm) reads their replies.
    fn add(producer: &mut Client, first_number: usize, len: usize) -> Self {
        let mut requests = Vec::new();
        for number in first_number..first_number + len {
            encode(
                &mut requests,
                &[&b"XADD"[..], b"jobs", b"*", b"type", b"job", b"body", &body(number, 64)],
            );
        }
        let batch = Self { sent: Instant::now(), first_number, ids: vec![String::new(); len] };
        producer.send_bytes(&requests);
        batch
    }

    fn confirm(&mut self, producer: &mut Client) {
        for id in &mut self.ids {
            let reply = producer.receive().unwrap();
            assert!(matches!(reply, Value::Bulk(..)), "{reply}");
            *id = reply.text();
        }
    }

    fn as_delivered(&self) -> Vec<u8> {
        let mut reply = format!("*1\r\n*2\r\n$4\r\njobs\r\n*{}\r\n", self.ids.len()).into_bytes();
        for (id, number) in self.ids.iter().zip(self.first_number..) {
            write!(reply, "*2\r\n${}\r\n{id}\r\n", id.len()).unwrap();
            encode(&mut reply, &[&b"type"[..], b"job", b"body", &body(number, 64)]);
        }
        reply
    }

    /// Takes the batch that a worker has been given out of those that are waiting.
    fn receive(worker: &mut Client, waiting: &mut Vec<Self>) -> Self {
        const LINES_TO_FIRST_ID: usize = 8;
        let mut start = String::new();
        (0..LINES_TO_FIRST_ID).for_each(|_| _ = worker.0.read_line(&mut start).unwrap());
        let index = waiting.iter().position(|batch| start.lines().last() == Some(&batch.ids[0]));
        let batch = waiting.swap_remove(index.unwrap_or_else(|| panic!("received {start:?}")));
        expect(worker, batch.as_delivered().strip_prefix(start.as_bytes()).unwrap());
        batch
    }
}

/// Fills the stream `jobs` with entries of two fields and a 64-byte body.
pub fn fill(producer: &mut Client, entries: usize) {
    (0..entries)
        .step_by(1000)
        .for_each(|first| Batch::add(producer, first, 1000).confirm(producer));
}

/// Each of eight workers reads a batch, and then acknowledges it, while a producer keeps a batch ahead
/// of each. Every request is a write of its own. An operation is one entry's whole way through.
pub fn work_queue(server: &Server, seconds: f64, batch_len: usize) -> Sample {
    const WORKERS: usize = 8;
    let mut producer = server.client();
    assert_eq!(producer.call("XGROUP CREATE jobs crew $ MKSTREAM"), "+OK");
    let mut workers = [(); WORKERS].map(|()| server.client());
    let reads: [_; WORKERS] = std::array::from_fn(|index| {
        words(&format!(
            "XREADGROUP GROUP crew worker-{index} COUNT {batch_len} BLOCK 0 STREAMS jobs >"
        ))
    });
    let mut numbers = (0..).step_by(batch_len);
    let mut add = |producer: &mut Client| -> Vec<_> {
        numbers.by_ref().take(WORKERS).map(|first| Batch::add(producer, first, batch_len)).collect()
    };
    let mut waiting = add(&mut producer);
    waiting.iter_mut().for_each(|batch| batch.confirm(&mut producer));

    let sample = measure(server, seconds, |record_latency| {
        workers.iter_mut().zip(&reads).for_each(|(worker, read)| worker.send(read));
        let mut added = add(&mut producer);
        for worker in &mut workers {
            let batch = Batch::receive(worker, &mut waiting);
            record_latency(batch.sent);
            let ids = batch.ids.iter().map(String::as_str);
            worker.send(&["XACK", "jobs", "crew"].into_iter().chain(ids).collect::<Vec<_>>());
        }
        added.iter_mut().for_each(|batch| batch.confirm(&mut producer));
        waiting = added;
        for worker in &mut workers {
            assert_eq!(worker.receive().unwrap().number() as usize, batch_len);
        }
        WORKERS * batch_len
    });
    assert_eq!(producer.call("XPENDING jobs crew").items()[0], ":0");
    sample
}
