//! Sends the same random requests to aeddy and to Redis 8.8, and expects the same replies.
//!
//! `SEEDS=100..200` chooses other seeds than the usual ones.

use crate::generator::Generator;
use crate::journal::all_data;
use crate::mask::mask;
use crate::simulation::Simulation;
use crate::support::client::Client;
use crate::support::server::{Server, wait_until};
use crate::support::value::{Value, words};
use crate::templates::*;
use aeddy::testing::Clock;
use std::ops::Range;

/// The last one only listens.
const CLIENTS: [&str; 5] = ["a", "b", "c", "d", "e"];
const REQUESTS_PER_SEED: usize = 500;

pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let chosen = std::env::var("SEEDS").ok();
    chosen
        .as_ref()
        .and_then(|range| range.split_once(".."))
        .map_or(usual, |(a, b)| a.parse().unwrap()..b.parse().unwrap())
}

#[test]
#[ignore = "needs Redis 8.8"]
fn streams_and_groups() {
    compare(&[STREAMS], 0..200);
}

#[test]
#[ignore = "needs Redis 8.8"]
fn streams_with_keys_and_transactions() {
    compare(&[STREAMS, KEYS, TRANSACTIONS], 0..200);
}

#[test]
#[ignore = "needs Redis 8.8"]
fn strings_and_bits() {
    compare(&[STRINGS, BITS], 0..100);
}

#[test]
#[ignore = "needs Redis 8.8"]
fn lists() {
    compare(&[LISTS, KEYS, TRANSACTIONS], 0..100);
}

#[test]
#[ignore = "needs Redis 8.8"]
fn hashes_and_sets() {
    compare(&[HASHES, SETS], 0..100);
}

#[test]
#[ignore = "needs Redis 8.8"]
fn sorted_sets() {
    compare(&[SORTED_SETS, &SETS[..1]], 0..100);
}

#[test]
#[ignore = "needs Redis 8.8"]
fn every_type_with_scripts_and_notifications() {
    compare_with_events(&[ALL_TYPES, &[STREAMS, KEYS, TRANSACTIONS]].concat(), 0..200, "AEnoc");
}

#[test]
#[ignore = "needs Redis 8.8"]
fn publishing_and_subscribing() {
    compare(&[PUBSUB, &TRANSACTIONS[..2]], 0..100);
}

/// The blocks differ, so the counts do. Both must keep what they were told to, and heed LIMIT.
#[test]
#[ignore = "needs Redis 8.8"]
fn approximate_trims_keep_the_same_guarantees() {
    let (redis, mut random) = (Server::redis(&[]), fastrand::Rng::with_seed(0));
    let (mut aeddy, mut redis) = (Simulation::new(""), redis.client());
    for _ in 0..200 {
        let (len, keep, limit) =
            (random.i64(1..700), random.i64(0..400), random.i64(0..3) * random.i64(0..400));
        let threshold = if random.bool() {
            format!("MAXLEN ~ {keep}")
        } else {
            format!("MINID ~ {}", (len - keep + 1).max(0))
        };
        let body = "x".repeat(random.usize(1..200));
        let servers: [&mut dyn FnMut(&str) -> Value; 2] =
            [&mut |line| aeddy.ask(line), &mut |line| redis.call(line)];
        for call in servers {
            call("DEL s");
            (1..=len).for_each(|id| drop(call(&format!("XADD s {id} f {body}"))));
            let removed = call(&format!("XTRIM s {threshold} LIMIT {limit}")).number();
            let allowed = (len - keep).clamp(0, if limit == 0 { len } else { limit });
            assert!(
                (allowed - 100..=allowed).contains(&removed),
                "{removed} of {len} for {threshold} LIMIT {limit}"
            );
            assert_eq!(call("XLEN s").number(), len - removed);
            assert_eq!(call(&format!("XRANGE s - {removed}")), "[]");
        }
    }
}

fn compare(families: &[Templates], usual_seeds: Range<u64>) {
    compare_with_events(families, usual_seeds, "");
}

/// With `events`, one more client listens to the keyspace.
fn compare_with_events(families: &[Templates], usual_seeds: Range<u64>, events: &str) {
    let redis = Server::redis(&[]);
    let (mut compared, mut cut_short) = (0, 0);
    for seed in seeds(usual_seeds) {
        let mut generator = Generator::new(seed, families);
        let mut pair = Pair::new(&redis, seed);
        pair.send(0, &["CONFIG", "SET", "notify-keyspace-events", events].map(String::from));
        pair.send(CLIENTS.len() - 1, &words("PSUBSCRIBE __key*"));
        let finished = (0..REQUESTS_PER_SEED).all(|_| pair.step(&mut generator));
        if finished {
            pair.compare_all_data();
        }
        cut_short += usize::from(!finished);
        compared += pair.history.len();
    }
    println!(
        "{compared} requests compared; {cut_short} seeds ended early at a documented difference"
    );
}

/// One client on each server.
struct Twin {
    redis: Client,
    number_on_redis: String,
    /// The request that is waiting for its reply.
    blocked: Option<Vec<String>>,
    queued: Vec<Vec<String>>,
}

struct Pair {
    aeddy: Simulation,
    twins: Vec<Twin>,
    control: Client,
    seed: u64,
    history: Vec<String>,
}

impl Pair {
    fn new(redis: &Server, seed: u64) -> Self {
        let mut control = redis.client();
        control.call("CLIENT KILL SKIPME yes");
        control.call("FLUSHALL");
        // Small blocks put block boundaries everywhere.
        let block_entries = [100, 3, 7][seed as usize % 3];
        let aeddy = Simulation::with_clock(
            &format!("stream-node-max-entries {block_entries}"),
            Clock::system(),
        );
        let twins = CLIENTS.map(|_| {
            let mut redis = redis.client();
            Twin {
                number_on_redis: redis.call("CLIENT ID").text(),
                redis,
                blocked: None,
                queued: Vec::new(),
            }
        });
        let mut pair = Self { aeddy, twins: twins.into(), control, seed, history: Vec::new() };
        for (index, protocol) in ["2", "3", "2", "3"].into_iter().enumerate() {
            pair.send(index, &["HELLO".into(), protocol.into()]);
        }
        pair
    }

    /// Returns `false` once the servers have parted ways for a documented reason.
    fn step(&mut self, generator: &mut Generator) -> bool {
        let index = generator.random.usize(..CLIENTS.len() - 1);
        if self.twins[index].blocked.is_some() {
            return generator.random.u8(..4) > 0 || self.unblock(index);
        }
        generator.requests().iter().filter(|request| is_comparable(request)).all(|request| {
            let replies = self.send(index, request);
            replies.iter().flatten().for_each(|reply| generator.observe(request, reply));
            replies.is_some()
        })
    }

    fn unblock(&mut self, index: usize) -> bool {
        assert_eq!(self.aeddy.ask(&format!("CLIENT UNBLOCK {}", index + 1)), ":1");
        assert_eq!(
            self.control.call(&format!("CLIENT UNBLOCK {}", self.twins[index].number_on_redis)),
            ":1"
        );
        self.history.push(format!("# {} is unblocked", CLIENTS[index]));
        self.compare_output(index).is_some()
    }

    fn send(&mut self, index: usize, request: &[String]) -> Option<Vec<Value>> {
        self.history.push(format!(
            "{}> {}",
            CLIENTS[index],
            shlex::try_join(request.iter().map(String::as_str)).unwrap()
        ));
        self.aeddy.send_words(CLIENTS[index], request);
        self.twins[index].redis.send(request);
        self.twins[index].blocked = Some(request.to_vec());
        let replies = self.compare_output(index)?;
        if replies.is_empty() {
            let blocked =
                self.twins.iter().filter(|twin| twin.blocked.is_some()).count().to_string();
            let what =
                format!("Redis blocks too, with seed {}:\n{}", self.seed, self.history.join("\n"));
            wait_until(&what, || {
                self.control.call("INFO clients").info("blocked_clients") == blocked
            });
        }
        for other in (0..CLIENTS.len()).filter(|&other| other != index) {
            self.compare_output(other)?;
        }
        Some(replies)
    }

    /// Reads from Redis as many values as aeddy sent. If Redis sent more, the next read shows it.
    fn compare_output(&mut self, index: usize) -> Option<Vec<Value>> {
        let (twin, replies) = (&mut self.twins[index], self.aeddy.receive_all(CLIENTS[index]));
        if replies.is_empty() {
            return Some(replies);
        }
        let request = twin.blocked.take().unwrap_or_default();
        let silence = |error| Value::Line(format!("!{error}"));
        let mut theirs: Vec<_> =
            replies.iter().map(|_| twin.redis.receive().unwrap_or_else(silence)).collect();
        if theirs.iter().any(repeats_an_entry) {
            return None;
        }
        let mut ours = replies.clone();
        for side in [&mut ours, &mut theirs] {
            side.iter_mut().for_each(|reply| mask(&request, reply));
            if request.first().is_some_and(|name| name == "EXEC") {
                mask_transaction(&twin.queued, side);
            }
            forget_order(side);
        }
        assert_eq!(
            ours,
            theirs,
            "for {}, with seed {}, after\n{}",
            CLIENTS[index],
            self.seed,
            self.history.join("\n")
        );

        if replies[0] == "+QUEUED" {
            twin.queued.push(request);
        } else if request == ["MULTI"] && !replies[0].is_error() {
            twin.queued.clear();
        }
        Some(replies)
    }

    fn compare_all_data(&mut self) {
        for index in 0..CLIENTS.len() {
            assert!(self.twins[index].blocked.is_none() || self.unblock(index));
            self.send(index, &words("RESET"));
        }
        all_data(|line| self.send(0, &words(line)).unwrap().remove(0), &["schedule"]);
    }
}

/// Leaves out what is random, and what docs/compatibility.md lists as different.
fn is_comparable(request: &[String]) -> bool {
    let words: Vec<_> = request.iter().map(String::as_str).collect();
    let has_pair = |is_it: fn(&[&str]) -> bool| words.windows(2).any(is_it);
    !match words[..] {
        ["SPOP", _] | ["SPOP", _, "1" | "9223372036854775807"] => true,
        ["HSCAN" | "SSCAN" | "ZSCAN", _, cursor, ..] => cursor != "0" || !words.contains(&"9999"),
        ["ZADD", "names", ref rest @ ..] => !matches!(rest, ["0", _] | ["0", _, "0", _]),
        ["SORT", ..] if words.contains(&"nosort") => {
            words.last_chunk().is_none_or(|[store, _]| *store != "STORE")
                && !["l", "m", "y", "z"].contains(&words[1])
        }
        // The same time twice is later or not by the millisecond.
        ["EXPIRE" | "PEXPIRE", ..] => words.contains(&"GT") || words.contains(&"LT"),
        ["LSET" | "LINDEX", _, index, ..] => index.len() > 18,
        ["BITFIELD", ..] if words.contains(&"OVERFLOW") => words.contains(&"-9223372036854775808"),
        _ => has_pair(|pair| {
            matches!(
                pair,
                ["ENTRIESADDED" | "CLAIM", "9223372036854775807"]
                    | ["AGGREGATE", "COUNT" | "count"]
            )
        }),
    }
}

/// On both servers a queued SUBSCRIBE answers once for each channel, which pushes later replies
/// along, and even out of EXEC's array.
fn mask_transaction(queued: &[Vec<String>], values: &mut [Value]) {
    let (exec, spilled) = values.split_at_mut(1);
    let is_confirmation = |reply: &Value| {
        reply.items().first().is_some_and(|kind| kind.text().ends_with("subscribe"))
    };
    let replies = exec[0]
        .items_mut()
        .iter_mut()
        .chain(spilled)
        .filter(|reply| !is_confirmation(reply) && !reply.text().contains("DENY"));
    let requests = queued.iter().filter(|request| !request[0].ends_with("SUBSCRIBE"));
    requests.zip(replies).for_each(|(request, reply)| mask(request, reply));
}

/// Redis's XREADGROUP CLAIM can return one entry twice, and aeddy's does not.
fn repeats_an_entry(value: &Value) -> bool {
    let is_claimed = |entry: &&Value| {
        matches!(entry.items(), [Value::Bulk(..), Value::Many(..), Value::Line(_), Value::Line(_)])
    };
    let mut ids: Vec<_> =
        value.items().iter().filter(is_claimed).map(|entry| &entry.items()[0]).collect();
    ids.sort();
    ids.windows(2).any(|pair| pair[0] == pair[1]) || value.items().iter().any(repeats_an_entry)
}

/// Neither server promises the order of one message's patterns, or of leaving all channels.
fn forget_order(values: &mut [Value]) {
    let kind = |value: &Value| value.items().first().map(Value::text).unwrap_or_default();
    let mut names = Vec::new();
    for run in values.chunk_by_mut(|a, b| kind(a) == "pmessage" && kind(b) == "pmessage") {
        run.sort();
        run.iter_mut().for_each(|value| find_names_left(value, &mut names));
    }
    let mut sorted: Vec<_> = names.iter().map(|name| (**name).clone()).collect();
    sorted.sort();
    names.into_iter().zip(sorted).for_each(|(name, sorted)| *name = sorted);
}

fn find_names_left<'a>(value: &'a mut Value, names: &mut Vec<&'a mut Value>) {
    if value.items().first().is_some_and(|kind| kind.text().ends_with("unsubscribe")) {
        names.push(&mut value.items_mut()[1]);
    } else {
        value.items_mut().iter_mut().for_each(|item| find_names_left(item, names));
    }
}
